//! Why a build made nothing.

use std::fmt;

use wes_core::Report;

use crate::{Colors, MessageFormat, render};

/// Why a build made nothing.
#[derive(Clone, Debug)]
pub enum Failure {
    /// The options are wrong, whatever the input.
    Options(Box<Report>),
    /// The input is wrong. Warnings are among these.
    Input(Vec<Report>),
}

impl Failure {
    /// A failure for one error in the input.
    pub fn input(report: Box<Report>) -> Failure {
        Failure::Input(vec![*report])
    }

    /// Its messages.
    pub fn reports(&self) -> &[Report] {
        match self {
            Failure::Options(report) => std::slice::from_ref(report),
            Failure::Input(reports) => reports,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(render(self.reports(), MessageFormat::Human, Colors::Off).trim_end())
    }
}

impl std::error::Error for Failure {}

pub fn has_errors(reports: &[Report]) -> bool {
    reports.iter().any(Report::is_error)
}
