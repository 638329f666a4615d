//! How the original sizes `jbr` and its kin. The result is not the smallest, and no other method gives its bytes.

use std::cell::{Cell, RefCell};
use std::ops::RangeInclusive;
use std::rc::Rc;

use wes_core::{Choice, SizePolicy};

use super::Sweep;

/// Only this many jumps can be short.
const REMEMBERED: usize = 1024;
/// The distances that a branch can go, from its own address.
pub const REACH: RangeInclusive<i16> = -254..=256;
const SHORT: usize = 0;
const LONG: usize = 1;

/// What the reader and the policy both know.
#[derive(Default)]
pub struct Jumps {
    sweep: Cell<Option<Sweep>>,
    /// The last label's estimated address less its real one.
    pub drift: Cell<u16>,
    is_short: RefCell<Vec<bool>>,
    emitted: Cell<usize>,
}

impl Jumps {
    pub fn begin(&self, sweep: Sweep) {
        self.sweep.set(Some(sweep));
        self.drift.set(0);
    }

    /// In the last sweep: what was chosen for the next jump.
    pub fn take_is_short(&self) -> bool {
        self.emitted.set(self.emitted.get() + 1);
        self.was_short()
    }

    fn was_short(&self) -> bool {
        self.is_short.borrow().get(self.emitted.get().wrapping_sub(1)) == Some(&true)
    }
}

/// Settles each jump as it is read, since the reader does the sweeping.
pub struct JumpPolicy(pub Rc<Jumps>);

impl SizePolicy for JumpPolicy {
    fn first_guess(&mut self, choice: &mut Choice) -> usize {
        let jumps = &self.0;
        let here = choice.address();
        let mut distance = || {
            let target = choice.value(choice.fixups(SHORT)[0].expr).ok().filter(|target| target.base == here.base)?;
            Some((target.offset - here.offset) as i16)
        };
        let is_short = match jumps.sweep.get() {
            Some(Sweep::Estimate) => distance().is_some_and(|distance| (*REACH.start()..0).contains(&distance)),
            Some(Sweep::Fix) if jumps.is_short.borrow().len() < REMEMBERED => {
                let corrected = |distance: i16| match distance {
                    1.. => distance.wrapping_sub_unsigned(jumps.drift.get()),
                    _ => distance,
                };
                let is_short = distance().is_some_and(|distance| REACH.contains(&corrected(distance)));
                jumps.is_short.borrow_mut().push(is_short);
                is_short
            }
            Some(Sweep::Emit) => jumps.was_short(),
            _ => false,
        };
        choice.frozen = true;
        if is_short { SHORT } else { LONG }
    }

    fn choose(&mut self, choice: &mut Choice) -> usize {
        choice.current
    }
}
