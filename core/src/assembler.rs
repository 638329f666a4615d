//! The assembler that every syntax drives: its state, symbols, sections and what is known while reading.

use std::any::Any;

use crate::lines::LineLog;
use crate::section::{Fragment, FragmentKind, Section, StoredForm};
use crate::{
    Assertion, Base, Cpu, Definition, Diagnostic, Diagnostics, Environment, Evaluator, Expr, Exprs, Fallible, Field,
    FieldId, Fixup, Id, IdVec, Location, Meaning, Misfit, Names, Node, Origin, RangeAdvice, SectionHeader, SectionId,
    SizePolicy, Sources, Span, SymbolId, Symbols, Unit, Unknown, Value, error,
};

/// One unit on its way from source to [`crate::Object`].
///
/// A syntax must add a section and switch to it before it defines a label or emits anything.
pub struct Assembler {
    pub cpu: Cpu,
    pub sources: Sources,
    pub names: Names,
    pub symbols: Symbols,
    pub exprs: Exprs,
    pub diagnostics: Diagnostics,
    /// Checked as soon as layout or the linker can.
    pub assertions: Vec<Assertion>,
    /// The last label that [`Assembler::reference`] turned into a number. An encoder that has to tell labels from
    /// constants clears this before it reads an operand.
    pub last_fixed_label: Option<SymbolId>,
    pub range_advice: RangeAdvice,
    pub(crate) fields: IdVec<FieldId, Field>,
    pub(crate) sections: IdVec<SectionId, Section>,
    pub(crate) current: SectionId,
    pub(crate) forms: Vec<StoredForm>,
    pub(crate) form_bytes: Vec<u8>,
    pub(crate) form_fixups: Vec<Fixup>,
    /// Where in `forms` the choice under construction starts.
    pub(crate) open_choice: u32,
    pub(crate) policy: Option<Box<dyn SizePolicy>>,
    pub(crate) lines: Option<LineLog>,
    /// For values that are certain.
    pub(crate) evaluator: Evaluator,
    /// For values that depend on sizes as last decided.
    pub(crate) estimator: Evaluator,
    /// Bytes emitted in bulk, for the limit on the image.
    pub(crate) bulk_bytes: u64,
    pub(crate) annexes: Vec<Box<dyn Any + Send + Sync>>,
    unsettled_points: u32,
}

/// The unit's own view of its symbols.
pub(crate) struct View<'a, F> {
    pub exprs: &'a Exprs,
    pub symbols: &'a Symbols,
    pub address: F,
}

impl<F: Fn(Location) -> Value> Environment for View<'_, F> {
    #[inline]
    fn exprs(&self) -> &Exprs {
        self.exprs
    }

    #[inline(always)]
    fn symbol(&self, symbol: SymbolId) -> Meaning {
        match self.symbols[symbol].definition {
            Definition::Label(location) => Meaning::Value((self.address)(location)),
            Definition::Expr(expr) => Meaning::Expr(expr),
            Definition::Undefined | Definition::Common { .. } => {
                Meaning::Value(Value { base: Base::Symbol(symbol), offset: 0 })
            }
        }
    }

    #[inline]
    fn section(&self, section: SectionId) -> Value {
        (self.address)(Location { section, fragment: 0, offset: 0 })
    }

    #[inline]
    fn location(&self, location: Location) -> Value {
        (self.address)(location)
    }
}

impl Assembler {
    /// An assembler that keeps what a unit asks to have kept.
    pub fn for_unit(unit: &Unit, cpu: Cpu, policy: Box<dyn SizePolicy>) -> Self {
        let mut asm = Self::new(cpu, policy);
        asm.diagnostics = Diagnostics::with_limit(unit.message_limit);
        if unit.record_lines {
            asm.symbols.mentions = Some(Vec::new());
            asm.start_recording_lines();
        }
        asm
    }

    /// An assembler for code that has no source.
    pub fn new(cpu: Cpu, policy: Box<dyn SizePolicy>) -> Self {
        Self {
            cpu,
            sources: Sources::default(),
            names: Names::default(),
            symbols: Symbols::default(),
            exprs: Exprs::default(),
            diagnostics: Diagnostics::default(),
            assertions: Vec::new(),
            last_fixed_label: None,
            range_advice: |_, _, _| None,
            fields: IdVec::default(),
            sections: IdVec::default(),
            current: SectionId::default(),
            forms: Vec::new(),
            form_bytes: Vec::new(),
            form_fixups: Vec::new(),
            open_choice: 0,
            policy: Some(policy),
            lines: None,
            evaluator: Evaluator::default(),
            estimator: Evaluator::default(),
            bulk_bytes: 0,
            annexes: Vec::new(),
            unsettled_points: 0,
        }
    }

    /// The object's annex of this type, which is added if there is none yet. See [`crate::Object::annexes`].
    pub fn annex_mut<T: Any + Default + Send + Sync>(&mut self) -> &mut T {
        if !self.annexes.iter().any(|annex| annex.is::<T>()) {
            self.annexes.push(Box::new(T::default()));
        }
        self.annexes.iter_mut().find_map(|annex| annex.downcast_mut()).expect("there is one by now")
    }

    /// Registers a field, or finds the equal one. Keep the id: this searches.
    pub fn field(&mut self, field: Field) -> FieldId {
        match self.fields.iter().position(|known| *known == field) {
            Some(index) => FieldId::from_index(index),
            None => self.fields.push(field),
        }
    }

    #[inline]
    pub fn fields(&self) -> &IdVec<FieldId, Field> {
        &self.fields
    }

    pub fn add_section(&mut self, header: SectionHeader) -> SectionId {
        let id = self.sections.next_id();
        let origin = header.origin;
        let zero = Value::absolute(0);
        let start = Fragment {
            kind: FragmentKind::Start,
            at: 0,
            size: 0,
            end_offset: 0,
            end_address: zero,
            certain_address: zero,
        };
        self.sections.push(Section {
            header,
            bytes: Vec::new(),
            fixups: Vec::new(),
            fragments: vec![start],
            settled: 0,
            has_undecided_size: false,
        });
        self.set_origin(id, origin);
        id
    }

    /// Moves a section. It must have no fragments yet, and no label of it may have been used.
    pub fn set_origin(&mut self, id: SectionId, origin: Origin) {
        self.sections[id].header.origin = origin;
        let address = self.origin_address(id);
        let certain = if let Origin::After(_) = origin { self.unsettled_point() } else { address };
        let start = &mut self.sections[id].fragments[0];
        start.end_address = address;
        start.certain_address = certain;
        self.evaluator.forget();
    }

    pub(crate) fn origin_address(&self, id: SectionId) -> Value {
        match self.sections[id].header.origin {
            Origin::Floating => Value { base: Base::Section(id), offset: 0 },
            Origin::At(address) => Value::absolute(address),
            Origin::After(previous) => self.sections[previous].real_end(previous, &self.cpu),
        }
    }

    pub(crate) fn unsettled_point(&mut self) -> Value {
        self.unsettled_points += 1;
        Value { base: Base::Unsettled(self.unsettled_points), offset: 0 }
    }

    pub fn switch_section(&mut self, id: SectionId) {
        self.current = id;
        self.continue_line();
    }

    #[inline]
    pub fn current_section(&self) -> SectionId {
        self.current
    }

    #[inline]
    pub fn header(&self, id: SectionId) -> &SectionHeader {
        &self.sections[id].header
    }

    /// Change the origin through [`Assembler::set_origin`] only.
    #[inline]
    pub fn header_mut(&mut self, id: SectionId) -> &mut SectionHeader {
        &mut self.sections[id].header
    }

    /// Whether nothing has been emitted into a section.
    pub fn is_empty(&self, id: SectionId) -> bool {
        self.sections[id].bytes.is_empty() && self.sections[id].fragments.len() == 1
    }

    /// The end of the current section.
    #[inline]
    pub fn here(&self) -> Location {
        self.end_of(self.current)
    }

    #[inline]
    pub fn end_of(&self, id: SectionId) -> Location {
        self.sections[id].end(id)
    }

    pub fn start_of(&self, section: SectionId) -> Location {
        Location { section, fragment: 0, offset: 0 }
    }

    pub fn section_ids(&self) -> impl Iterator<Item = SectionId> + use<> {
        self.sections.ids()
    }

    /// How many bytes of its section lie before a location, by the sizes as last decided.
    #[inline]
    pub fn offset(&self, location: Location) -> u32 {
        self.sections[location.section].offset(location)
    }

    /// The address of a location, as far as no later decision can change it.
    #[inline]
    pub fn address(&self, location: Location) -> Value {
        self.sections[location.section].certain_address(location, &self.cpu)
    }

    /// The address of a location as an expression: a number, if it is certain already.
    #[inline]
    pub fn address_expr(&mut self, location: Location) -> Expr {
        match self.address(location).as_absolute() {
            Some(address) => Expr::number(address),
            None => self.exprs.node(Node::Location(location)),
        }
    }

    /// Defines a symbol as the current address.
    #[inline]
    pub fn define_label(&mut self, symbol: SymbolId, span: Span) -> Fallible {
        self.define(symbol, Definition::Label(self.here()), span)?;
        self.symbols[symbol].section = Some(self.current);
        Ok(())
    }

    /// Gives a symbol its only definition.
    #[inline]
    pub fn define(&mut self, symbol: SymbolId, definition: Definition, span: Span) -> Fallible {
        if self.symbols[symbol].is_defined() {
            return Err(self.defined_twice(symbol, span));
        }
        let symbol = &mut self.symbols[symbol];
        symbol.definition = definition;
        symbol.span = span;
        Ok(())
    }

    #[cold]
    fn defined_twice(&self, symbol: SymbolId, span: Span) -> Box<Diagnostic> {
        let symbol = &self.symbols[symbol];
        error(span, format!("`{}` is defined twice", self.names.show(symbol.name)))
            .label(symbol.span, "the first definition")
            .help(match symbol.span {
                Span::NONE => {
                    "it is predefined or given on the command line: rename it, or test whether it is defined first"
                }
                _ => "rename one of them",
            })
    }

    /// Gives a variable its next value and returns the version that holds it. Earlier uses keep theirs.
    pub fn assign(&mut self, mut id: SymbolId, value: Expr, span: Span) -> Fallible<SymbolId> {
        let symbol = &mut self.symbols[id];
        if symbol.is_variable {
            // A number that was assigned to a version with no earlier uses is folded into every use.
            if matches!(symbol.definition, Definition::Expr(old) if old.as_number().is_some()) && !symbol.is_captured {
                symbol.definition = Definition::Undefined;
            } else {
                let old = symbol.clone();
                symbol.binding = crate::Binding::Local;
                id = self.symbols.add_version(old.scope, old.name, span);
                self.symbols[id] = crate::Symbol { definition: Definition::Undefined, is_captured: false, ..old };
            }
        }
        self.define(id, Definition::Expr(value), span)?;
        self.symbols[id].is_variable = true;
        Ok(id)
    }

    /// Uses a symbol in an expression. One that is known to be a number becomes that number.
    #[inline(always)]
    pub fn reference(&mut self, id: SymbolId) -> Expr {
        let symbol = &mut self.symbols[id];
        symbol.is_referenced = true;
        let number = match symbol.definition {
            _ if symbol.binding == crate::Binding::Weak => None,
            Definition::Expr(expr) => expr.as_number(),
            Definition::Label(location) => {
                let address = self.sections[location.section].certain_address(location, &self.cpu).as_absolute();
                self.last_fixed_label = address.and(Some(id));
                address
            }
            _ => None,
        };
        symbol.is_captured |= number.is_none();
        number.map_or(Expr::symbol(id), Expr::number)
    }

    /// The value of an expression, as far as no later line or decision can change it.
    #[inline]
    pub fn value(&mut self, expr: Expr) -> Result<Value, Unknown> {
        let address = |location: Location| self.sections[location.section].certain_address(location, &self.cpu);
        self.evaluator.evaluate(expr, &View { exprs: &self.exprs, symbols: &self.symbols, address })
    }

    /// The value of an expression if every undecided size stays at its present guess.
    pub fn estimate(&mut self, expr: Expr) -> Result<Value, Unknown> {
        let address = |location: Location| self.sections[location.section].address(location, &self.cpu);
        self.estimator.evaluate(expr, &View { exprs: &self.exprs, symbols: &self.symbols, address })
    }

    /// The number that an expression certainly is, if there is one yet.
    #[inline(always)]
    pub fn number(&mut self, expr: Expr) -> Option<i64> {
        if expr.term == crate::Term::None { Some(expr.addend) } else { self.evaluate_number(expr) }
    }

    /// As [`Assembler::number`], for an encoder that can leave the value to layout. See [`Evaluator::evaluate_if_cheap`].
    #[inline(always)]
    pub fn number_if_cheap(&mut self, expr: Expr) -> Option<i64> {
        expr.as_number().or_else(|| self.evaluate_number_if_cheap(expr))
    }

    #[inline(never)]
    fn evaluate_number_if_cheap(&mut self, expr: Expr) -> Option<i64> {
        let address = |location: Location| self.sections[location.section].certain_address(location, &self.cpu);
        let view = View { exprs: &self.exprs, symbols: &self.symbols, address };
        self.evaluator.evaluate_if_cheap(expr, &view).ok()?.as_absolute()
    }

    #[inline(never)]
    fn evaluate_number(&mut self, expr: Expr) -> Option<i64> {
        self.value(expr).ok()?.as_absolute()
    }

    /// The value of an expression that a directive needs at once.
    #[inline]
    pub fn number_now(&mut self, expr: Expr, span: Span) -> Fallible<i64> {
        let value = self.value(expr);
        self.require_number(value, span)
    }

    /// Takes the result of [`Assembler::value`] or [`Assembler::estimate`] as a number, or says why it is none.
    #[inline]
    pub fn require_number(&self, value: Result<Value, Unknown>, span: Span) -> Fallible<i64> {
        let value = value.map_err(|why| self.explain(why, span))?;
        value.as_absolute().ok_or_else(|| self.explain(Unknown::Needs(value.base), span))
    }

    /// The error for a value that a fixup's field refused, with the syntax's own advice if it has any.
    #[cold]
    pub fn explain_misfit(&self, misfit: Misfit, value: i64, fixup: &Fixup) -> Box<Diagnostic> {
        let field = &self.fields[fixup.field];
        let mut diagnostic = field.explain(misfit, value, fixup.rule, fixup.span);
        if misfit == Misfit::Range
            && let Some(advice) = (self.range_advice)(field, value, self.sources.bytes(fixup.span))
        {
            diagnostic.help = vec![advice];
        }
        diagnostic
    }

    /// The error for an expression at `span` whose value is needed and not known.
    #[cold]
    pub fn explain(&self, why: Unknown, span: Span) -> Box<Diagnostic> {
        let diagnostic = why.explain(span, &self.symbols, &self.names);
        match why {
            Unknown::Needs(Base::Symbol(symbol)) => match self.symbols.similar(symbol, &self.names) {
                Some(name) => diagnostic.help(format!("did you mean `{name}`?")),
                None => diagnostic.help("define it above this line"),
            },
            _ => diagnostic,
        }
    }
}
