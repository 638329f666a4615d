//! The one layout engine.
//!
//! It sweeps the fragments in source order. During a sweep, labels behind have their new addresses and labels ahead
//! their old ones. A [`SizePolicy`] gives the first guess for each choice, the form to take
//! and when to stop, because each original assembler settles differently and only its own way gives its bytes.

use std::ops::Range;

use crate::assembler::View;
use crate::emit::too_large;
use crate::policy::Position;
use crate::section::{Extent, Fragment, FragmentKind, Padding, indices};
use crate::text::count;
use crate::{
    Assembler, Base, Choice, Expr, Fallible, Fixup, Location, Origin, Role, SectionId, SectionKind, SizePolicy, Span,
    Unknown, Value, error, limits,
};

/// Real programs settle in far fewer sweeps than this, and so exactly as their policy says.
const PATIENCE: u32 = 32;

impl Assembler {
    /// The form, and whether it is frozen.
    #[inline]
    pub(crate) fn first_guess(&mut self, forms: Range<u32>) -> (u8, bool) {
        let location = self.here();
        let address = self.sections[location.section].address(location, &self.cpu);
        let position = Position { location, address, drift: 0, growth: 0 };
        let Some(mut policy) = self.policy.take() else { return (0, false) };
        let mut choice = Choice { asm: self, forms, position, current: 0, sweep: 0, frozen: false };
        let guess = (policy.first_guess(&mut choice) as u8, choice.frozen);
        self.policy = Some(policy);
        guess
    }

    #[inline]
    pub(crate) fn value_at(&mut self, expr: Expr, position: Position) -> Result<Value, Unknown> {
        let address = |location: Location| {
            let address = self.sections[location.section].address(location, &self.cpu);
            if position.is_ahead(location) { address.plus(position.growth) } else { address }
        };
        self.estimator.evaluate_if_cheap(expr, &View { exprs: &self.exprs, symbols: &self.symbols, address })
    }

    /// Decides the size of every fragment so far, for good. Afterwards [`Assembler::value`] knows every label.
    ///
    /// [`Assembler::finish`] calls this. Call it earlier to emit sections that describe the final addresses.
    pub fn lay_out(&mut self) {
        self.lay_out_where(|_| true);
    }

    /// Lays out some sections. No size in them may depend on another that is still undecided.
    pub fn lay_out_where(&mut self, is_wanted: impl Fn(&crate::SectionHeader) -> bool) {
        let Some(mut policy) = self.policy.take() else { return };
        let is_open = |id: &SectionId| {
            let section = &self.sections[*id];
            (section.has_undecided_size || matches!(section.header.origin, Origin::After(_)))
                && is_wanted(&section.header)
        };
        let open: Vec<SectionId> = self.sections.ids().filter(is_open).collect();
        let work: u64 = open.iter().map(|&id| self.sections[id].fragments.len() as u64).sum();
        // Sweep 0 chooses nothing: it brings padding in line with the first guesses.
        let is_padded = |&id: &SectionId| {
            let section = &self.sections[id];
            let is_choice = |fragment: &Fragment| matches!(fragment.kind, FragmentKind::Choice { .. });
            matches!(section.header.origin, Origin::After(_)) || !section.fragments[1..].iter().all(is_choice)
        };
        for sweep in u32::from(!open.iter().any(is_padded)).. {
            if sweep > 0 && sweep % PATIENCE == 0 {
                for &id in &open {
                    self.grow_backward(id);
                    self.sweep(id, 0, policy.as_mut());
                }
            }
            self.estimator.forget();
            let moved = open.iter().filter_map(|&id| self.sweep(id, sweep, policy.as_mut())).last();
            match moved {
                _ if sweep == 0 => {}
                Some(span) if sweep > 100 && u64::from(sweep) * work.max(400) > limits::LAYOUT_WORK => {
                    let message = format!("the size of this statement has not settled after {sweep} sweeps");
                    let help = "its size depends on an address that depends on its size: break the circle";
                    self.diagnostics.push(error(span, message).help(help).fatal());
                    break;
                }
                Some(_) if policy.sweeps_again(sweep) => {}
                _ => break,
            }
        }
        self.policy = Some(policy);
        self.settle(&open);
    }

    /// Widens the relative forms that are out of reach, from the last to the first. One pass settles a chain of branches
    /// that each grow only after the next has, which would take a sweep for each link.
    fn grow_backward(&mut self, id: SectionId) {
        let first = self.sections[id].settled.max(1);
        let mut growth = 0;
        for index in (first..self.sections[id].fragments.len()).rev() {
            // Each address is stored less the growth after it, so that adding the growth so far corrects those ahead.
            let fragment = &mut self.sections[id].fragments[index];
            fragment.end_address = fragment.end_address.plus(-growth);
            let FragmentKind::Choice { forms, chosen, frozen: false } = fragment.kind.clone() else { continue };
            let location = Location { section: id, fragment: index as u32 - 1, offset: fragment.at };
            let old_size = fragment.size;
            let address = self.sections[id].address(location, &self.cpu);
            let position = Position { location, address, drift: 0, growth };
            self.estimator.forget_if_cheap();
            let mut choice =
                Choice { asm: self, forms: forms.clone(), position, current: chosen.into(), sweep: 0, frozen: false };
            let is_branch = |fixup: &Fixup| {
                let field = &choice.asm.fields[fixup.field];
                field.relative.is_some_and(|relative| relative.align == 1 || field.role == Role::Branch)
            };
            if choice.fixups(choice.current).iter().any(is_branch) {
                let chosen = choice.first_that_fits(choice.current);
                let size = self.forms[forms.start as usize + chosen].bytes.len() as u32;
                growth += self.cpu.units(size) - self.cpu.units(old_size);
                let fragment = &mut self.sections[id].fragments[index];
                fragment.size = size;
                fragment.kind = FragmentKind::Choice { forms, chosen: chosen as u8, frozen: false };
            }
        }
        for fragment in self.sections[id].fragments.iter_mut().skip(first) {
            fragment.end_address = fragment.end_address.plus(growth);
        }
    }

    /// Returns the span of a statement whose size changed, if there is one.
    fn sweep(&mut self, id: SectionId, sweep: u32, policy: &mut dyn SizePolicy) -> Option<Span> {
        let start = self.origin_address(id);
        let mut changed = (self.sections[id].start() != start).then(|| self.header(id).span);
        self.sections[id].fragments[0].end_address = start;
        for index in self.sections[id].settled.max(1)..self.sections[id].fragments.len() {
            let section = &self.sections[id];
            let fragment = &section.fragments[index];
            let location = Location { section: id, fragment: index as u32 - 1, offset: fragment.at };
            let offset = section.offset(location);
            let address = section.address(location, &self.cpu);
            let drift =
                address.offset.wrapping_sub(fragment.end_address.offset).wrapping_add(self.cpu.units(fragment.size));
            let position = Position { location, address, drift, growth: 0 };
            let old_size = fragment.size;
            let old_end = fragment.end_address;

            let size = self.size_in_sweep(position, sweep, policy).unwrap_or(old_size);
            let end_address = match self.sections[id].fragments[index].kind {
                FragmentKind::Phase(phase) => phase.map_or(start.plus(self.cpu.units(offset)), Value::absolute),
                _ => address.plus(self.cpu.units(size)),
            };
            if size != old_size {
                changed = Some(self.fragment_span(id, index));
            }
            // A sweep that moves anything is followed by another, which starts afresh.
            if end_address != old_end {
                self.estimator.forget_if_cheap();
            }
            let fragment = &mut self.sections[id].fragments[index];
            (fragment.size, fragment.end_offset, fragment.end_address) =
                (size, offset.saturating_add(size), end_address);
        }
        changed
    }

    /// The new size of the fragment at a position, or `None` if it stays.
    #[inline]
    fn size_in_sweep(&mut self, position: Position, sweep: u32, policy: &mut dyn SizePolicy) -> Option<u32> {
        let id = position.location.section;
        let index = position.location.fragment as usize + 1;
        match &self.sections[id].fragments[index].kind {
            FragmentKind::Choice { forms, chosen, frozen: false } if sweep > 0 => {
                let forms = forms.clone();
                let current = usize::from(*chosen);
                let mut choice = Choice { asm: self, forms: forms.clone(), position, current, sweep, frozen: false };
                let chosen = policy.choose(&mut choice);
                let frozen = choice.frozen;
                let size = self.forms[forms.start as usize + chosen].bytes.len() as u32;
                self.sections[id].fragments[index].kind = FragmentKind::Choice { forms, chosen: chosen as u8, frozen };
                Some(size)
            }
            FragmentKind::Padding(padding) => {
                let padding = Padding::clone(padding);
                let goal = padding.extent.expr().map_or(Ok(Value::absolute(0)), |expr| self.value_at(expr, position));
                Some(
                    padding
                        .extent
                        .size(goal.ok()?, position.address, self.cpu.unit_bytes())
                        .map_or(0, |size| size.clamp(0, u32::MAX.into()) as u32),
                )
            }
            FragmentKind::Computed(computed) => {
                let expr = computed.expr;
                let encode = computed.encode;
                let value = self.value_at(expr, position).ok()?.offset;
                // The section's own buffer lends the room.
                let bytes = &mut self.sections[id].bytes;
                let end = bytes.len();
                encode(value, bytes);
                Some(bytes.drain(end..).len() as u32)
            }
            _ => None,
        }
    }

    pub(crate) fn fragment_span(&self, id: SectionId, index: usize) -> Span {
        match &self.sections[id].fragments[index].kind {
            FragmentKind::Choice { forms, .. } => {
                let fixups = &self.form_fixups[indices(&self.forms[forms.start as usize].fixups)];
                fixups.first().map_or(Span::NONE, |fixup| fixup.span)
            }
            FragmentKind::Padding(padding) => padding.span,
            FragmentKind::Computed(computed) => computed.span,
            FragmentKind::Start | FragmentKind::Phase(_) => self.header(id).span,
        }
    }

    fn settle(&mut self, open: &[SectionId]) {
        for &id in open {
            let section = &mut self.sections[id];
            for fragment in &mut section.fragments {
                fragment.certain_address = fragment.end_address;
            }
            if let (Origin::After(_), Some(start)) = (section.header.origin, section.start().as_absolute()) {
                section.header.origin = Origin::At(start);
            }
            section.settled = section.fragments.len();
            section.has_undecided_size = false;
        }
        self.evaluator.forget();
        self.estimator.forget();
    }

    /// The size in bytes of padding at `address`, or why it cannot be had. `goal` is the value of its expression.
    pub(crate) fn padding_size(
        &self,
        padding: &Padding,
        goal: Result<Value, Unknown>,
        address: Value,
    ) -> Fallible<u32> {
        let span = padding.span;
        let goal = goal.map_err(|why| self.explain(why, span))?;
        let size = padding.extent.size(goal, address, self.cpu.unit_bytes()).map_err(|why| self.explain(why, span))?;
        let most = match self.header(self.current).kind {
            SectionKind::Reserved | SectionKind::Offsets => u64::from(u32::MAX),
            SectionKind::Contents | SectionKind::Metadata => limits::IMAGE_BYTES,
        };
        match padding.extent {
            Extent::Until(_) if size < 0 => {
                let over = count(address.offset.abs_diff(goal.offset), self.cpu.unit_name());
                Err(error(span, format!("this goes backwards, to {:#x} from {:#x}", goal.offset, address.offset))
                    .help(format!("what comes before is {over} too long: shorten it, or move this further on")))
            }
            _ if size < 0 => Err(error(span, format!("the count is {}; it cannot be negative", goal.offset))),
            _ => u32::try_from(size).ok().filter(|&size| u64::from(size) <= most).ok_or_else(|| too_large(span)),
        }
    }
}

impl Extent {
    /// In bytes; negative if the goal lies behind.
    fn size(self, goal: Value, address: Value, unit_bytes: u32) -> Result<i64, Unknown> {
        let units = match self {
            Extent::Items { size, .. } => {
                return Ok(goal.as_absolute().ok_or(Unknown::Needs(goal.base))?.saturating_mul(size.into()));
            }
            Extent::Until(_) if goal.base == address.base => goal.offset.saturating_sub(address.offset),
            Extent::Until(_) => {
                return Err(Unknown::Needs(if goal.base == Base::Absolute { address.base } else { goal.base }));
            }
            Extent::Align { boundary, most } => Some(address.offset.wrapping_neg().rem_euclid(boundary.into()))
                .filter(|&gap| gap <= most.into())
                .unwrap_or(0),
        };
        Ok(units.saturating_mul(unit_bytes.into()))
    }
}
