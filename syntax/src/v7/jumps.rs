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

/// The form of a jump. Its number is its index among the encoder's forms.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum JumpSize {
    /// A branch.
    Short,
    /// A `jmp`, after a branch around it if there is a condition.
    Long,
}

/// What the reader and the policy both know.
#[derive(Default)]
pub struct Jumps {
    sweep: Cell<Option<Sweep>>,
    /// The last label's estimated address less its real one.
    pub drift: Cell<u16>,
    /// What the second sweep chose, in source order.
    sizes: RefCell<Vec<JumpSize>>,
    /// How many jumps the last sweep has met.
    emitted: Cell<usize>,
}

impl Jumps {
    pub fn begin(&self, sweep: Sweep) {
        self.sweep.set(Some(sweep));
        self.drift.set(0);
    }

    /// In the last sweep: what was chosen for the next jump.
    pub fn next_size(&self) -> JumpSize {
        self.emitted.set(self.emitted.get() + 1);
        self.current_size()
    }

    fn current_size(&self) -> JumpSize {
        let index = self.emitted.get().wrapping_sub(1);
        self.sizes.borrow().get(index).copied().unwrap_or(JumpSize::Long)
    }

    /// In the first sweep, only a jump back to a near label is short.
    fn estimate(choice: &mut Choice) -> JumpSize {
        match distance(choice) {
            Some(distance) if distance < 0 && REACH.contains(&distance) => JumpSize::Short,
            _ => JumpSize::Long,
        }
    }

    /// In the second sweep, a label ahead still has its estimated address, which the drift so far corrects.
    fn fix(&self, choice: &mut Choice) -> JumpSize {
        if self.sizes.borrow().len() >= REMEMBERED {
            return JumpSize::Long;
        }
        let mut size = JumpSize::Long;
        if let Some(mut distance) = distance(choice) {
            if distance > 0 {
                distance = distance.wrapping_sub_unsigned(self.drift.get());
            }
            if REACH.contains(&distance) {
                size = JumpSize::Short;
            }
        }
        self.sizes.borrow_mut().push(size);
        size
    }
}

/// From a jump to its target, if that is in the same segment.
fn distance(choice: &mut Choice) -> Option<i16> {
    let here = choice.address();
    let target = choice.value(choice.fixups(JumpSize::Short as usize)[0].expr).ok()?;
    if target.base != here.base {
        return None;
    }
    Some((target.offset - here.offset) as i16)
}

/// Settles each jump as it is read, since the reader does the sweeping.
pub struct JumpPolicy(pub Rc<Jumps>);

impl SizePolicy for JumpPolicy {
    fn first_guess(&mut self, choice: &mut Choice) -> usize {
        let jumps = &self.0;
        let size = match jumps.sweep.get() {
            Some(Sweep::Estimate) => Jumps::estimate(choice),
            Some(Sweep::Fix) => jumps.fix(choice),
            Some(Sweep::Emit) => jumps.current_size(),
            None => JumpSize::Long,
        };
        choice.frozen = true;
        size as usize
    }

    fn choose(&mut self, choice: &mut Choice) -> usize {
        choice.current
    }
}
