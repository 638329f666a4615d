//! Passes over all relocations. A large program has hundreds of thousands, so these take the objects in parallel and
//! leave whatever needs an evaluator to their caller.

use wes_core::{Expr, Field, Fixup, Id, IdVec, parallel, simple_value};

use super::values::ObjectView;
use super::{Addresses, Definer, Global, GlobalId, Linked, ObjectId, Program, SectionRef};

/// A relocation, by its section and its index in that.
pub type RelocationRef = (SectionRef, usize);

/// A relocation as a search sees it.
pub struct Site<'a> {
    pub field: &'a Field,
    pub fixup: &'a Fixup,
    /// Where its field is when the program runs.
    pub address: i64,
    view: &'a ObjectView<'a>,
}

impl Site<'_> {
    /// The value of its expression, if that is simple and has one.
    #[inline]
    pub fn target(&self) -> Option<i64> {
        simple_value(self.fixup.expr, self.view)?.as_absolute()
    }
}

impl Program {
    /// Notes the value of each global that is a plain place or number, so that other objects find it at once.
    fn settle_globals(&mut self) {
        if std::mem::replace(&mut self.has_settled_globals, true) {
            return;
        }
        for (id, linked) in self.objects.entries() {
            for (symbol, &global) in linked.globals.entries() {
                if let Some(global) = global
                    && linked.object.symbols[symbol].is_defined()
                    && self.globals[global].definer == Definer::Object(id, symbol)
                {
                    let value = simple_value(Expr::symbol(symbol), &ObjectView::new(id, linked, &self.globals));
                    self.globals[global].value = value.and_then(|value| value.as_absolute());
                }
            }
        }
    }

    /// Runs `work` on each object, and joins the results in order.
    fn on_each_object<R: Send>(
        &mut self,
        work: impl Fn(ObjectId, &mut Linked, &IdVec<GlobalId, Global>) -> Vec<R> + Sync,
    ) -> Vec<R> {
        self.settle_globals();
        let is_large = self.is_large();
        let globals = &self.globals;
        let work = |(index, linked)| work(ObjectId::from_index(index), linked, globals);
        let objects = self.objects.iter_mut().enumerate();
        if is_large {
            parallel::map(objects.collect(), work).into_iter().flatten().collect()
        } else {
            objects.flat_map(work).collect()
        }
    }

    /// The relocations of the placed sections whose field `has_field` accepts, and which `is_wanted` then accepts.
    pub fn find_relocations(
        &mut self,
        has_field: impl Fn(&Field) -> bool + Sync,
        is_wanted: impl Fn(Site) -> bool + Sync,
    ) -> Vec<RelocationRef> {
        if !self.objects.iter().any(|linked| linked.object.fields.iter().any(&has_field)) {
            return Vec::new();
        }
        self.on_each_object(|id, linked, globals| {
            let object = &linked.object;
            let accepted: Vec<bool> = object.fields.iter().map(&has_field).collect();
            let mut found = Vec::new();
            if !accepted.contains(&true) {
                return found;
            }
            let view = &ObjectView::new(id, linked, globals);
            for ((section, contents), addresses) in object.sections.entries().zip(linked.addresses.iter()) {
                let Some(Addresses { run, .. }) = *addresses else { continue };
                let addressing = object.cpu.addressing_in(contents.header.space);
                for (index, fixup) in contents.relocations.iter().enumerate() {
                    if accepted[fixup.field.index()] {
                        let address = run + addressing.units(fixup.offset);
                        if is_wanted(Site { field: &object.fields[fixup.field], fixup, address, view }) {
                            found.push((SectionRef { object: id, section }, index));
                        }
                    }
                }
            }
            found
        })
    }

    /// Patches the relocations that are simple and fit their fields. Returns the others.
    pub(super) fn patch_simple_relocations(&mut self) -> Vec<RelocationRef> {
        self.on_each_object(|id, linked, globals| {
            let mut others = Vec::new();
            for section in linked.addresses.ids() {
                let Some(Addresses { run, .. }) = linked.addresses[section] else { continue };
                let mut bytes = std::mem::take(&mut linked.object.sections[section].bytes);
                let view = ObjectView::new(id, linked, globals);
                let contents = &linked.object.sections[section];
                let addressing = linked.object.cpu.addressing_in(contents.header.space);
                for (index, fixup) in contents.relocations.iter().enumerate() {
                    let field = &linked.object.fields[fixup.field];
                    let target = simple_value(fixup.expr, &view).and_then(|value| value.as_absolute());
                    let value = target.map(|target| field.distance(target, run + addressing.units(fixup.offset)));
                    if value.is_none_or(|value| {
                        field.write(value, fixup.rule, &mut bytes[fixup.offset as usize..]).is_err()
                    }) {
                        others.push((SectionRef { object: id, section }, index));
                    }
                }
                linked.object.sections[section].bytes = bytes;
            }
            others
        })
    }
}
