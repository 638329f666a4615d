//! Why a build made nothing.

use std::fmt;

use wes_core::Report;

use crate::{Built, Colors, MessageFormat, render};

/// Why a build made nothing.
#[derive(Clone, Debug)]
pub enum Failure {
    /// The options are wrong, whatever the input.
    Options(Box<Report>),
    /// The input is wrong. Warnings are among these.
    Input(Vec<Report>),
    /// The same, for a link that has gone far enough to show what is wrong. The artifacts of the second part are accounts
    /// of it, such as the map after an overflow.
    Link(Vec<Report>, Box<Built>),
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
            Failure::Input(reports) | Failure::Link(reports, _) => reports,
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
