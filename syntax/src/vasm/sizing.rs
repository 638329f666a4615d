//! How vasm picks between zero page and absolute.

use wes_core::{Choice, SizePolicy};

/// Sweeps in which anything may change, not counting those in which nothing grew.
const FREE_SWEEPS: u32 = 200;

/// Starts from what is known while reading, then shrinks and grows until nothing moves. A source that keeps changing
/// gets only one change a sweep, which ends most oscillation.
#[derive(Default)]
pub struct Settling {
    sweeps_with_growth: u32,
    has_changed: bool,
    has_grown: bool,
}

impl SizePolicy for Settling {
    fn first_guess(&mut self, choice: &mut Choice) -> usize {
        choice.first_that_fits(0)
    }

    fn choose(&mut self, choice: &mut Choice) -> usize {
        if self.has_changed && self.sweeps_with_growth >= FREE_SWEEPS {
            return choice.current;
        }
        let form = choice.first_that_fits(0);
        self.has_changed |= form != choice.current;
        self.has_grown |= form > choice.current;
        form
    }

    fn sweeps_again(&mut self, _: u32) -> bool {
        self.sweeps_with_growth += u32::from(self.has_grown);
        self.has_changed = false;
        self.has_grown = false;
        true
    }
}
