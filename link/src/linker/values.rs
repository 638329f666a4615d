//! Final values: of expressions across objects, of relocations and of assertions.

use std::path::PathBuf;
use std::sync::PoisonError;

use wes_core::text::nearest;
use wes_core::{
    Base, Diagnostic, Environment, Expr, Exprs, Fallible, Fixup, IdVec, Location, Meaning, Misfit, Object, Place,
    ScopeId, SectionId, Span, SymbolId, Unknown, Value, error,
};

use super::{Addresses, Definer, Global, GlobalId, Linked, ObjectId, Program, SectionRef};
use crate::elf::Reference;

/// One object's view of the program.
pub(super) struct ObjectView<'a> {
    id: ObjectId,
    object: &'a Object,
    addresses: &'a IdVec<SectionId, Option<Addresses>>,
    links: &'a IdVec<SymbolId, Option<GlobalId>>,
    globals: &'a IdVec<GlobalId, Global>,
}

impl<'a> ObjectView<'a> {
    #[inline]
    pub fn new(id: ObjectId, linked: &'a Linked, globals: &'a IdVec<GlobalId, Global>) -> Self {
        Self { id, object: &linked.object, addresses: &linked.addresses, links: &linked.globals, globals }
    }
}

impl Environment for ObjectView<'_> {
    fn exprs(&self) -> &Exprs {
        &self.object.exprs
    }

    #[inline]
    fn symbol(&self, symbol: SymbolId) -> Meaning {
        match self.links[symbol].map(|global| &self.globals[global]) {
            Some(global) if global.definer != Definer::Object(self.id, symbol) => {
                Meaning::Value(global.value.map_or(Value { base: Base::Symbol(symbol), offset: 0 }, Value::absolute))
            }
            _ => self.object.symbol(symbol),
        }
    }

    #[inline]
    fn section(&self, section: SectionId) -> Value {
        self.addresses[section].map_or_else(|| self.object.section(section), |addresses| Value::absolute(addresses.run))
    }

    fn location(&self, location: Location) -> Value {
        self.object.location(location)
    }
}

/// An annex of an object whose relocations have no spans: it finds the file and line that made a byte of a section.
pub struct LineTable(pub fn(&Object, SectionId, u32) -> Option<(PathBuf, u32)>);

/// Why an expression has no final value: the cause, and the object in whose terms it is given.
pub type Unresolved = (ObjectId, Unknown);

/// An expression whose value waits for that of a global.
#[derive(Clone, Copy)]
struct Waiting {
    /// The global that it defines. `None` for the expression that was asked for.
    global: Option<GlobalId>,
    object: ObjectId,
    expr: Expr,
}

impl Program {
    /// The value of one object's expression, with the sections placed so far.
    #[inline]
    pub fn evaluate(&mut self, object: ObjectId, expr: Expr) -> Result<i64, Unresolved> {
        self.evaluate_locally(object, expr).or_else(|why| self.evaluate_across_objects(object, expr, why))
    }

    #[inline]
    fn evaluate_locally(&mut self, id: ObjectId, expr: Expr) -> Result<i64, Unknown> {
        let Linked { object, addresses, globals: links, evaluator, .. } = &mut self.objects[id];
        let value = evaluator.evaluate(expr, &ObjectView { id, object, addresses, links, globals: &self.globals })?;
        value.as_absolute().ok_or(Unknown::Needs(value.base))
    }

    /// Works out the globals that an expression waits for, and those that they wait for, without recursion.
    fn evaluate_across_objects(&mut self, object: ObjectId, expr: Expr, why: Unknown) -> Result<i64, Unresolved> {
        let mut waiting = vec![Waiting { global: None, object, expr }];
        let mut outcome = Err(why);
        while let Some(&Waiting { global, object, .. }) = waiting.last() {
            match (outcome, global) {
                (Ok(value), None) => return Ok(value),
                (Ok(value), Some(global)) => {
                    self.globals[global].value = Some(value);
                    waiting.pop();
                }
                (Err(why @ Unknown::Needs(Base::Symbol(symbol))), _) => {
                    let needed: GlobalId = self.objects[object].globals[symbol].ok_or((object, why))?;
                    match self.globals[needed].definer {
                        Definer::Object(..) if waiting.len() > self.globals.len() => {
                            return Err((object, Unknown::Circular(symbol)));
                        }
                        Definer::Object(definer, symbol) => {
                            waiting.push(Waiting { global: Some(needed), object: definer, expr: Expr::symbol(symbol) })
                        }
                        // A weak reference to nothing is 0.
                        Definer::Nothing if self.is_placed && !self.globals[needed].is_required => {
                            self.globals[needed].value = Some(0)
                        }
                        _ => return Err((object, why)),
                    }
                }
                (Err(why), _) => return Err((object, why)),
            }
            if let Some(&Waiting { object, expr, .. }) = waiting.last() {
                outcome = self.evaluate_locally(object, expr);
            }
        }
        outcome.map_err(|why| (object, why))
    }

    /// The value of a global, if it has one with the sections placed so far.
    pub fn global_value(&mut self, global: GlobalId) -> Option<i64> {
        match self.globals[global].definer {
            Definer::Object(object, symbol) => self.evaluate(object, Expr::symbol(symbol)).ok(),
            _ => self.globals[global].value,
        }
    }

    /// Drops the values worked out so far. A placement calls this before it moves sections that it has placed.
    pub fn forget_values(&mut self) {
        self.has_settled_globals = false;
        for global in self.globals.iter_mut().filter(|global| global.definer != Definer::Placement) {
            global.value = None;
        }
        for linked in self.objects.iter_mut() {
            linked.evaluator.forget();
            linked.own_evaluator.get_mut().unwrap_or_else(PoisonError::into_inner).forget();
        }
    }

    /// One object's expression as a single target plus a number. What its symbols are worth is worked out only once.
    pub fn reference(&self, object: ObjectId, expr: Expr) -> Option<Reference> {
        let linked = &self.objects[object];
        Reference::of(expr, &linked.object, &mut linked.own_evaluator.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The error for an expression of `user`, written at `span`, that has no value.
    #[cold]
    pub fn explain(&self, (owner, why): Unresolved, user: ObjectId, span: Span) -> Box<Diagnostic<Place>> {
        let object = &self.objects[owner].object;
        let place = self.place_of(user, span);
        let within = if place.is_none() {
            format!(", but {} uses it", self.objects[user].object.path.display())
        } else {
            String::new()
        };
        match why {
            Unknown::Needs(Base::Symbol(symbol)) => {
                let name = (self.spelling)(object.names.bytes(object.symbols[symbol].name));
                error(place, format!("`{name}` is not defined{within}")).help(self.how_to_define(object, symbol))
            }
            Unknown::Needs(Base::Section(section)) => {
                let name = object.names.show(object.sections[section].header.name);
                error(place, format!("section `{name}` of {} has no address{within}", object.path.display()))
                    .help("place the section")
            }
            _ => {
                let span = if owner == user { span } else { Span::NONE };
                let mut report =
                    object.sources.report(*why.explain(span, &object.exprs, &object.symbols, &object.names));
                report.place = report.place.or(place);
                Box::new(report)
            }
        }
    }

    /// The advice for a symbol of `user` that nothing exports.
    #[cold]
    fn how_to_define(&self, user: &Object, symbol: SymbolId) -> String {
        let name = user.names.bytes(user.symbols[symbol].name);
        if let Some(member) = self.passed_member(name) {
            return format!("{} defines it: name that library after the files that use it", member.display());
        }
        if let Some(advice) = (self.advice)(name) {
            return advice.into();
        }
        for Linked { object, .. } in self.objects.iter() {
            let local = object.names.find(name).and_then(|name| object.symbols.find(ScopeId::GLOBAL, name));
            if local.is_some_and(|local| object.symbols[local].is_defined()) {
                return format!("{} defines it, but does not export it", object.path.display());
            }
        }
        let defined = self.globals.iter().filter(|global| global.definer != Definer::Nothing);
        let exported = nearest(name, defined.map(|global| self.names.bytes(global.name)));
        match exported.or_else(|| user.symbols.similar(symbol, &user.names)) {
            Some(similar) => format!("did you mean `{similar}`?"),
            None => "define it, or add the file that does; a library must come after the files that use it".into(),
        }
    }

    /// Where a relocation was written, as far as its object knows.
    #[cold]
    pub fn span_of(&mut self, at: SectionRef, relocation: &Fixup) -> Span {
        let object = &mut self.objects[at.object].object;
        if relocation.span == Span::NONE
            && let Some(LineTable(find)) = object.annex()
            && let Some((file, line)) = find(object, at.section, relocation.offset)
        {
            return object.sources.add_line_reference(&file, line).unwrap_or(Span::NONE);
        }
        relocation.span
    }

    pub(super) fn relocate(&mut self) {
        self.is_placed = true;
        let mut reported = Vec::new();
        for (at, index) in self.patch_simple_relocations() {
            let relocation = self.section(at).relocations[index];
            let patched = match self.evaluate(at.object, relocation.expr) {
                Ok(value) => self.patch(at, relocation, value),
                Err(cause) if reported.contains(&cause) => continue,
                Err(cause) => {
                    reported.push(cause);
                    let span = self.span_of(at, &relocation);
                    Err(self.explain(cause, at.object, span))
                }
            };
            if self.diagnostics.check(patched).is_none() && self.diagnostics.stopped() {
                return;
            }
        }
        for object in self.objects.ids() {
            self.check_assertions(object);
        }
    }

    #[inline]
    fn patch(&mut self, at: SectionRef, relocation: Fixup, target: i64) -> Fallible<(), Place> {
        let address = self.run_address(at).unwrap_or(0) + self.addressing(at).units(relocation.offset);
        let object = &mut self.objects[at.object].object;
        let field = &object.fields[relocation.field];
        let value = field.distance(target, address);
        let bytes = &mut object.sections[at.section].bytes[relocation.offset as usize..];
        field
            .write(value, relocation.rule, bytes)
            .map_err(|misfit| self.explain_misfit(at, relocation, misfit, target, value))
    }

    #[cold]
    fn explain_misfit(
        &mut self,
        at: SectionRef,
        mut relocation: Fixup,
        misfit: Misfit,
        target: i64,
        value: i64,
    ) -> Box<Diagnostic<Place>> {
        relocation.span = self.span_of(at, &relocation);
        let Linked { object, globals, .. } = &self.objects[at.object];
        let field = &object.fields[relocation.field];
        let misaligned = field.misaligned_target(value, Value::absolute(target), relocation.span);
        let misfit = misaligned.unwrap_or_else(|| {
            let mut misfit = field.explain_on(&object.cpu, misfit, value, relocation.rule, relocation.span);
            if let Some(advice) = object.field_advice.of(relocation.field) {
                misfit.help = vec![advice.to_owned()];
            }
            misfit
        });
        let misfit = misfit.trace(relocation.expr, &object.exprs, &object.symbols, &object.names);
        let mut report = Box::new(object.sources.report(*misfit));
        if report.place.is_none() {
            let section = object.names.show(object.sections[at.section].header.name);
            report.message +=
                &format!(" (in {}, section `{section}`, offset {:#x})", object.path.display(), relocation.offset);
        }
        let global =
            object.exprs.first_symbol(relocation.expr).and_then(|symbol| globals[object.symbols.behind_alias(symbol)]);
        match global.map(|global| &self.globals[global]) {
            Some(&Global { name, definer: Definer::Object(definer, symbol), .. }) if definer != at.object => {
                let place = self.place_of(definer, self.objects[definer].object.symbols[symbol].span);
                report.label(place, format!("`{}` is defined here", self.names.show(name)))
            }
            _ => report,
        }
    }

    fn check_assertions(&mut self, id: ObjectId) {
        for assertion in std::mem::take(&mut self.objects[id].object.assertions) {
            match self.evaluate(id, assertion.condition) {
                Ok(0) => self.diagnostics.push(Box::new(self.objects[id].object.sources.report(*assertion.failure()))),
                Ok(_) => {}
                Err(cause) => self.diagnostics.push(self.explain(cause, id, assertion.span)),
            }
        }
    }
}
