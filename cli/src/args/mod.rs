//! The parts that wes's command lines are made of.

mod build;
mod messages;
pub mod target_flags;
pub mod values;

pub use self::build::{Build, RomArguments};
pub use self::messages::Messages;
