//! The options for how messages look.

use clap::{Args, ColorChoice, ValueEnum};
use wes::MessageFormat;

use crate::io::console::Console;

#[derive(Args)]
#[command(next_help_heading = "Messages")]
pub struct Messages {
    /// The form of errors and warnings
    #[arg(long, global = true, value_enum, default_value_t, value_name = "FORM")]
    message_format: MessageForm,
    /// When to colour them
    #[arg(long, global = true, value_enum, default_value_t, value_name = "WHEN", num_args = 0..=1, default_missing_value = "always")]
    color: ColorChoice,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum MessageForm {
    #[default]
    Human,
    Compact,
    Json,
}

impl Messages {
    pub fn console(&self) -> Console {
        let format = match self.message_format {
            MessageForm::Human => MessageFormat::Human,
            MessageForm::Compact => MessageFormat::Compact,
            MessageForm::Json => MessageFormat::Json,
        };
        let color = match self.color {
            ColorChoice::Auto => anstream::ColorChoice::Auto,
            ColorChoice::Always => anstream::ColorChoice::Always,
            ColorChoice::Never => anstream::ColorChoice::Never,
        };
        Console::new(format, color)
    }
}
