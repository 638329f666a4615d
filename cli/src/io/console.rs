//! Messages on standard error, and the exit status.

use std::io::{self, Write};
use std::process::ExitCode;

use anstream::{AutoStream, ColorChoice};
use wes::{Colors, Failure, FlagAdvice, MessageFormat, Report};

const WRONG_INPUT: u8 = 1;
const WRONG_COMMAND_LINE: u8 = 2;

/// Words advice to give a flag, for one command.
pub type Spelling = fn(&FlagAdvice) -> String;

pub struct Console {
    format: MessageFormat,
    color: ColorChoice,
    spell: Spelling,
}

impl Default for Console {
    fn default() -> Self {
        Self::new(MessageFormat::Human, ColorChoice::Auto)
    }
}

impl Console {
    pub fn new(format: MessageFormat, color: ColorChoice) -> Self {
        Self { format, color, spell: FlagAdvice::text }
    }

    pub fn with_spelling(self, spell: Spelling) -> Self {
        Self { spell, ..self }
    }

    pub fn report(&self, reports: &[Report]) {
        if reports.is_empty() {
            return;
        }
        let mut reports = reports.to_vec();
        for report in &mut reports {
            report.help.extend(report.flag_advice.drain(..).map(|advice| (self.spell)(&advice)));
        }
        let mut stream = AutoStream::new(io::stderr().lock(), self.color);
        let colors = if stream.current_choice() == ColorChoice::Never { Colors::Off } else { Colors::On };
        // If standard error is closed, there is nowhere left to say so.
        let _ = stream.write_all(wes::render(&reports, self.format, colors).as_bytes());
    }

    pub fn conclude(&self, outcome: Result<(), Failure>) -> ExitCode {
        let Err(failure) = outcome else { return ExitCode::SUCCESS };
        self.report(failure.reports());
        match failure {
            Failure::Input(_) | Failure::Link(..) => WRONG_INPUT.into(),
            Failure::Options(_) => WRONG_COMMAND_LINE.into(),
        }
    }
}
