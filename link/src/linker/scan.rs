//! Passes over all objects or all relocations. A large program has hundreds of thousands of those, so these take the
//! objects in parallel, and leave whatever needs more than a look-up to their caller.

use wes_core::{Definition, Evaluator, Expr, Field, Fixup, Id, IdVec, Object, Term, parallel, simple_value};

use super::values::ObjectView;
use super::{Addresses, Definer, Global, GlobalId, Linked, ObjectId, Program, SectionRef};

/// A relocation, by its section and its index in that.
pub type RelocationRef = (SectionRef, usize);

/// A relocation as a search sees it.
pub struct Site<'a> {
    pub program: &'a Program,
    pub section: SectionRef,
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

/// What one object's definitions are worth.
#[derive(Default)]
struct Exports {
    plain: Vec<(GlobalId, i64)>,
    /// Those that are defined by other symbols.
    derived: Vec<GlobalId>,
}

fn map_if_large<J: Send, R: Send>(is_large: bool, jobs: Vec<J>, work: impl Fn(J) -> R + Sync) -> Vec<R> {
    if is_large { parallel::map(jobs, work) } else { jobs.into_iter().map(work).collect() }
}

impl Program {
    /// Does jobs that take about as long as going through an object, and returns the results in order.
    pub fn map_if_large<J: Send, R: Send>(&self, jobs: Vec<J>, work: impl Fn(J) -> R + Sync) -> Vec<R> {
        map_if_large(self.is_large(), jobs, work)
    }

    /// Runs `work` on each object, and returns the results in order.
    pub fn map_objects<R: Send>(&self, work: impl Fn(ObjectId, &Linked) -> R + Sync) -> Vec<R> {
        self.map_if_large(self.objects.entries().collect(), |(id, linked)| work(id, linked))
    }

    /// The same for work that changes what is in the objects. It must add no section and no symbol.
    pub fn edit_objects<R: Send>(&mut self, work: impl Fn(ObjectId, &mut Object) -> R + Sync) -> Vec<R> {
        self.edit_linked(|id, linked, _| work(id, &mut linked.object))
    }

    fn edit_linked<R: Send>(
        &mut self,
        work: impl Fn(ObjectId, &mut Linked, &IdVec<GlobalId, Global>) -> R + Sync,
    ) -> Vec<R> {
        let is_large = self.is_large();
        let globals = &self.globals;
        let objects = self.objects.iter_mut().enumerate().collect();
        map_if_large(is_large, objects, |(index, linked)| work(ObjectId::from_index(index), linked, globals))
    }

    /// Notes the value of each global, so that other objects find it at once.
    pub fn settle_globals(&mut self) {
        if std::mem::replace(&mut self.has_settled_globals, true) {
            return;
        }
        let all = self.map_objects(|id, linked| self.exports(id, linked));
        for &(global, value) in all.iter().flat_map(|exports| &exports.plain) {
            self.globals[global].value = Some(value);
        }
        for &global in all.iter().flat_map(|exports| &exports.derived) {
            self.globals[global].value = self.global_value(global);
        }
    }

    fn exports(&self, id: ObjectId, linked: &Linked) -> Exports {
        let mut exports = Exports::default();
        let view = ObjectView::new(id, linked, &self.globals);
        for (symbol, &global) in linked.globals.entries() {
            let Some(global) = global else { continue };
            let Definition::Expr(expr) = linked.object.symbols[symbol].definition else { continue };
            if self.globals[global].definer != Definer::Object(id, symbol) {
                continue;
            }
            if matches!(expr.term, Term::Symbol(_) | Term::Node(_)) {
                exports.derived.push(global);
            } else if let Some(value) = simple_value(expr, &view).and_then(|value| value.as_absolute()) {
                exports.plain.push((global, value));
            }
        }
        exports
    }

    /// As [`Program::evaluate`], after [`Program::settle_globals`]. Each object needs an evaluator of its own.
    #[inline]
    pub fn settled_value(&self, object: ObjectId, expr: Expr, evaluator: &mut Evaluator) -> Option<i64> {
        evaluator.evaluate(expr, &ObjectView::new(object, &self.objects[object], &self.globals)).ok()?.as_absolute()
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
        self.settle_globals();
        let program = &*self;
        let search = |id, linked: &Linked| {
            let object = &linked.object;
            let accepted: Vec<bool> = object.fields.iter().map(&has_field).collect();
            let mut found = Vec::new();
            if !accepted.contains(&true) {
                return found;
            }
            let view = &ObjectView::new(id, linked, &program.globals);
            for ((section, contents), addresses) in object.sections.entries().zip(linked.addresses.iter()) {
                let Some(Addresses { run, .. }) = *addresses else { continue };
                let section = SectionRef { object: id, section };
                let addressing = object.cpu.addressing_in(contents.header.space);
                for (index, fixup) in contents.relocations.iter().enumerate() {
                    if accepted[fixup.field.index()] {
                        let address = run + addressing.units(fixup.offset);
                        let field = &object.fields[fixup.field];
                        if is_wanted(Site { program, section, field, fixup, address, view }) {
                            found.push((section, index));
                        }
                    }
                }
            }
            found
        };
        program.map_objects(search).concat()
    }

    /// Patches the relocations that are simple and fit their fields. Returns the others.
    pub(super) fn patch_simple_relocations(&mut self) -> Vec<RelocationRef> {
        self.settle_globals();
        let others = self.edit_linked(|id, linked, globals| {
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
        });
        others.concat()
    }
}
