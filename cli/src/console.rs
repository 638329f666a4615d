//! Messages on standard error, and the exit status.

use std::io::{self, Write};
use std::process::ExitCode;

use anstream::{AutoStream, ColorChoice};
use wes::{Failure, MessageFormat, Report};

use crate::arguments::{MessageForm, Messages};

pub struct Console {
    format: MessageFormat,
    color: ColorChoice,
}

impl Console {
    pub fn new(messages: &Messages) -> Self {
        let format = match messages.message_format {
            MessageForm::Human => MessageFormat::Human,
            MessageForm::Compact => MessageFormat::Compact,
            MessageForm::Json => MessageFormat::Json,
        };
        let color = match messages.color {
            clap::ColorChoice::Auto => ColorChoice::Auto,
            clap::ColorChoice::Always => ColorChoice::Always,
            clap::ColorChoice::Never => ColorChoice::Never,
        };
        Self { format, color }
    }

    pub fn report(&self, reports: &[Report]) {
        if !reports.is_empty() {
            let mut stream = AutoStream::new(io::stderr().lock(), self.color);
            let text = wes::render(reports, self.format, stream.current_choice() != ColorChoice::Never);
            // If standard error is closed, there is nowhere left to say so.
            let _ = stream.write_all(text.as_bytes());
        }
    }

    pub fn conclude(&self, outcome: Result<(), Failure>) -> ExitCode {
        let Err(failure) = outcome else { return ExitCode::SUCCESS };
        self.report(failure.reports());
        ExitCode::from(if let Failure::Options(_) = failure { 2 } else { 1 })
    }
}
