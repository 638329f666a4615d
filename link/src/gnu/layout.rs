//! Running a script: each pass walks it from the top, and sees what comes later as the pass before left it.

use hashbrown::{HashMap, HashSet};
use wes_core::text::nearest;
use wes_core::{Definition, Diagnostic, Expr, Name, NameMap, Span, SymbolId, error, limits};
use wes_elf::SYMBOL_TYPE;

use super::expression::{Anchor, Environment, Expression, Fault, HEADERS_SIZE, Query, ScriptValue, align_up};
use super::script::traits::*;
use super::script::{Filler, OutputKind, Script, Statement};
use super::settings::Goal;
use super::shapes::Shapes;
use crate::linker::{Addresses, Definer, ObjectId, Program, SectionRef};

/// Each pass settles one more link of a chain of forward references.
const MOST_PASSES: u64 = 64;
/// However long the script is.
const FEWEST_PASSES: u64 = 3;

/// The addresses of a region.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Bounds {
    pub origin: i64,
    pub length: i64,
}

/// How far a region is filled.
pub struct RegionCursor {
    /// The next free address.
    pub next: i64,
    /// The section from which the next one takes the distance between its run and load addresses.
    pub last: Option<Placed>,
}

/// Where a pass has put an output section.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Placed {
    pub run: i64,
    pub load: i64,
    pub size: i64,
    pub align: i64,
    pub traits: u8,
    /// It is a section of the program, and no mere place for symbols.
    pub is_present: bool,
    pub region: Option<usize>,
    pub load_region: Option<usize>,
}

impl Placed {
    /// Zeroed thread-local variables are a pattern for each thread, and take up no memory where they stand.
    pub fn is_in_memory(&self) -> bool {
        self.traits & ALLOCATED != 0 && self.traits & (THREAD_LOCAL | CONTENTS) != THREAD_LOCAL
    }

    pub fn is_loaded(&self) -> bool {
        self.traits & LOADED == LOADED
    }

    /// Whether the start-up code has to copy it to where it runs.
    pub fn is_copied(&self) -> bool {
        self.is_loaded() && self.load != self.run
    }
}

/// Bytes of an output section that come from the script: a datum, or padding.
pub struct Fill {
    pub output: usize,
    pub offset: i64,
    pub size: i64,
    /// Repeated. Empty for padding with zeros.
    pub pattern: Vec<u8>,
    /// The statement that made it, if one did.
    pub span: Span,
    pub is_datum: bool,
}

/// What the expressions of an entry of `PHDRS` give.
pub struct SegmentValues {
    pub load: Option<i64>,
    pub flags: Option<i64>,
}

/// The result of a pass. The lists are in the order of the script's.
#[derive(Default)]
pub struct Layout {
    pub outputs: Vec<Placed>,
    pub regions: Vec<Bounds>,
    pub symbols: NameMap<ScriptValue>,
    pub fills: Vec<Fill>,
    /// The next free address of each region.
    pub region_ends: Vec<i64>,
    pub segments: Vec<SegmentValues>,
    /// The value of each assignment, which shows whether anything still changes.
    pub assigned: Vec<Option<ScriptValue>>,
    faults: Vec<(Fault, Span)>,
    /// The same for the bounds of regions, each with its region.
    region_faults: Vec<(usize, (Fault, Span))>,
}

/// The definitions that objects have for the script's names.
pub type Originals = NameMap<(ObjectId, SymbolId)>;

pub struct Pass<'a> {
    pub script: &'a Script,
    pub program: &'a mut Program,
    originals: &'a Originals,
    /// The output section of each input section that holds one of the `originals`.
    homes: &'a HashMap<SectionRef, usize>,
    pub shapes: &'a Shapes,
    pub previous: &'a Layout,
    pub goal: Goal,
    /// The bounds of a region are being worked out. They see all the script's symbols, wherever those are assigned.
    is_in_region: bool,
    pub now: Layout,
    /// An input section has another address than before.
    has_moved: bool,
    pub dot: i64,
    /// `.` as symbols see it, where that differs: the address of an empty output section moves only what is placed later.
    pub symbol_dot: Option<i64>,
    /// The output section whose body is running.
    pub output: Option<usize>,
    pub filler: Vec<u8>,
    /// One for each region, and a last one for the sections that have none.
    pub cursors: Vec<RegionCursor>,
}

impl Environment for Pass<'_> {
    fn output(&self) -> Option<usize> {
        self.output
    }

    fn start(&self, output: usize) -> i64 {
        self.now.outputs[output].run
    }

    fn size(&self, output: usize) -> i64 {
        self.now.outputs[output].size
    }

    fn dot(&self) -> i64 {
        self.dot
    }

    fn query(&mut self, query: Query, name: Name) -> Option<ScriptValue> {
        let output = self.script.output_names.get(name);
        let region = self.script.region_names.get(name);
        let number = |value| ScriptValue::new(Anchor::Number, value);
        Some(match query {
            Query::Symbol => {
                let value = match self.now.symbols.get(name) {
                    None if self.originals.get(name).is_some() => self.original(name),
                    value => value.or(self.previous.symbols.get(name)),
                }?;
                let is_number = value.base == Anchor::Absolute && self.output.is_some();
                let base = if is_number { Anchor::Number } else { value.base };
                ScriptValue { base, symbols: 1, ..value }
            }
            Query::IsDefined => {
                let is_assigned_later = self.is_in_region && self.previous.symbols.get(name).is_some();
                let is_assigned = self.now.symbols.get(name).is_some() || is_assigned_later;
                number((is_assigned || self.originals.get(name).is_some()).into())
            }
            Query::Constant => number(self.script.constants.get(name)?),
            Query::SegmentStart => number(self.script.segment_starts.get(name)?),
            Query::Address => ScriptValue::new(Anchor::Output(output?), 0),
            Query::LoadAddress => ScriptValue::new(Anchor::Absolute, self.now.outputs[output?].load),
            Query::Size => number(self.size(output?)),
            Query::Alignment if !self.script.exists(output?) => number(0),
            Query::Alignment => number(self.now.outputs[output?].align),
            Query::Origin => self.relative(self.now.regions[region?].origin),
            Query::Length => number(self.now.regions[region?].length),
        })
    }
}

impl Pass<'_> {
    fn original(&mut self, name: Name) -> Option<ScriptValue> {
        let (object, id) = self.originals.get(name)?;
        let symbol = &self.program.objects[object].object.symbols[id];
        let section = symbol.section;
        let symbol_type = symbol.attributes & SYMBOL_TYPE;
        let expr = if let Definition::Expr(expr) = symbol.definition { expr } else { Expr::symbol(id) };
        let address = self.program.evaluate(object, expr).ok()?;
        let (base, offset) = match section.and_then(|section| self.homes.get(&SectionRef { object, section })) {
            Some(&output) => (Anchor::Output(output), address.wrapping_sub(self.start(output))),
            None => (Anchor::Absolute, address),
        };
        Some(ScriptValue { base, offset, symbols: 1, symbol_type })
    }

    fn value(&mut self, expression: &Expression) -> Option<ScriptValue> {
        expression.evaluate(self).map_err(|fault| self.now.faults.push(fault)).ok()
    }

    /// What an assignment stores: inside an output section, a plain number is an offset into it.
    fn assigned(&mut self, expression: &Expression) -> Option<ScriptValue> {
        let mut value = self.value(expression)?;
        if value.base == Anchor::Number {
            value.base = self.output.map_or(Anchor::Absolute, Anchor::Output);
        }
        if value.symbols != 1 {
            value.symbol_type = 0;
        }
        Some(value)
    }

    /// The same with `.` as symbols see it.
    fn assigned_to_symbol(&mut self, expression: &Expression) -> Option<ScriptValue> {
        let dot = self.dot;
        self.dot = self.symbol_dot.unwrap_or(dot);
        let value = self.assigned(expression);
        self.dot = dot;
        value
    }

    fn within_memory(&mut self, number: i64, span: Span) -> Option<i64> {
        if (0..=self.program.cpu.memory_size()).contains(&number) {
            return Some(number);
        }
        self.now.faults.push((Fault::Arithmetic("this value is outside the 32-bit address space"), span));
        None
    }

    pub(super) fn number(&mut self, expression: Option<&Expression>) -> Option<i64> {
        let value = self.value(expression?)?;
        self.within_memory(self.address(value), expression?.span)
    }

    pub(super) fn boundary(&mut self, expression: Option<&Expression>) -> Option<i64> {
        self.number(expression).map(|boundary| (boundary as u64).next_power_of_two() as i64)
    }

    fn advance(&mut self, to: i64, pattern: Vec<u8>, span: Span) {
        if let Some(output) = self.output
            && to > self.dot
        {
            let offset = self.dot - self.start(output);
            let size = to - self.dot;
            self.now.fills.push(Fill { output, offset, size, pattern, span, is_datum: false });
        }
        self.dot = to;
    }

    pub(super) fn set_filler(&mut self, filler: &Filler) {
        self.filler = match filler {
            Filler::Bytes(bytes) => bytes.clone(),
            Filler::Word(value) => self.value(value).map_or(0, |value| value.offset as u32).to_be_bytes().into(),
        };
    }

    pub(super) fn statement(&mut self, statement: &Statement, subalignment: Option<i64>) {
        match statement {
            Statement::Assign(index) => self.assign(*index),
            Statement::Move(target) => self.move_dot(target),
            Statement::Check(condition) => {
                // A failed assertion is recorded as a fault.
                self.value(condition);
            }
            Statement::Region(index) => self.declare_region(*index),
            Statement::Output(index) if self.script.outputs[*index].kind == OutputKind::Discard => {}
            Statement::Output(index) => self.place(*index),
            Statement::Inputs(rule) => self.place_inputs(*rule, subalignment),
            Statement::Datum(size, expression) => self.store_datum(*size, expression),
            Statement::Fill(filler) => self.set_filler(filler),
            Statement::Block | Statement::Insert(..) => {}
        }
        if self.output.is_none() && matches!(statement, Statement::Assign(_) | Statement::Move(_) | Statement::Check(_))
        {
            self.cursors[self.script.regions.len()].next = self.dot;
        }
    }

    fn assign(&mut self, index: usize) {
        let assignment = &self.script.assignments[index];
        if !assignment.is_active {
            return;
        }
        let value = self.assigned_to_symbol(&assignment.value);
        self.now.assigned[index] = value;
        if let Some(value) = value {
            self.now.symbols.insert(assignment.name, value);
        }
    }

    fn move_dot(&mut self, target: &Expression) {
        if self.symbol_dot.is_some() {
            self.symbol_dot = self.assigned_to_symbol(target).map(|value| self.address(value));
        }
        let Some(value) = self.assigned(target) else { return };
        let Some(address) = self.within_memory(self.address(value), target.span) else { return };
        if address < self.dot && self.output.is_some() {
            self.now.faults.push((Fault::Backwards { from: self.dot, to: address }, target.span));
        } else {
            self.advance(address, self.filler.clone(), target.span);
        }
    }

    fn declare_region(&mut self, index: usize) {
        let region = &self.script.regions[index];
        let earlier_faults = self.now.faults.len();
        self.is_in_region = true;
        let origin = self.number(Some(&region.origin)).unwrap_or(0);
        let length = self.number(Some(&region.length)).unwrap_or(0);
        self.is_in_region = false;
        self.now.region_faults.extend(self.now.faults.drain(earlier_faults..).map(|fault| (index, fault)));
        let is_untouched = self.cursors[index].next == self.now.regions[index].origin;
        if is_untouched {
            self.cursors[index].next = origin;
        }
        self.now.regions[index] = Bounds { origin, length };
    }

    fn place_inputs(&mut self, rule: usize, subalignment: Option<i64>) {
        let shapes = &self.shapes.inputs[rule];
        let rule = &self.script.rules[rule];
        let Placed { run, load, .. } = self.now.outputs[rule.output];
        for (&at, shape) in rule.sections.iter().zip(shapes) {
            let start = align_up(self.dot, subalignment.unwrap_or(shape.align.into()));
            if start > self.dot {
                self.advance(start, self.filler.clone(), Span::NONE);
            }
            let addresses = Addresses { run: start, load: start - run + load };
            self.has_moved |= self.program.addresses(at) != Some(addresses);
            self.program.set_addresses(at, addresses);
            self.dot += shape.size;
        }
    }

    fn store_datum(&mut self, size: u8, expression: &Expression) {
        // Here `.` is an address, and no offset into the section.
        let output = self.output.take();
        let value = self.value(expression).map_or(0, |value| self.address(value));
        self.output = output;
        let bytes = value.to_le_bytes()[..usize::from(size)].into();
        self.advance(self.dot + i64::from(size), bytes, expression.span);
        if let Some(datum) = self.now.fills.last_mut() {
            datum.is_datum = true;
        }
    }

    fn run(&mut self) {
        let script = self.script;
        for statement in &script.statements {
            self.statement(statement, None);
        }
        for segment in &script.segments {
            let load = self.number(segment.load_address.as_ref());
            let flags = self.number(segment.flags.as_ref());
            self.now.segments.push(SegmentValues { load, flags });
        }
        self.now.region_ends = self.cursors.iter().map(|cursor| cursor.next).collect();
    }
}

impl Layout {
    /// Scripts assert that there is room for a stack or a heap, so a failure is an overflow too.
    pub fn has_failed_assertion(&self) -> bool {
        self.faults.iter().any(|(fault, _)| matches!(fault, Fault::Assertion(_) | Fault::Backwards { .. }))
    }

    fn has_same_values(&self, other: &Layout) -> bool {
        self.outputs == other.outputs && self.regions == other.regions && self.assigned == other.assigned
    }

    fn initial_cursors(&self) -> Vec<RegionCursor> {
        let origins = self.regions.iter().map(|region| region.origin).chain([0]);
        origins.map(|next| RegionCursor { next, last: None }).collect()
    }
}

impl Script {
    /// Gives the sections addresses, starting from the layout that there is. Returns the errors.
    pub(super) fn lay_out(
        &self,
        program: &mut Program,
        originals: &Originals,
        goal: Goal,
        layout: &mut Layout,
    ) -> Vec<Diagnostic> {
        let homes = self.homes(program, originals);
        let shapes = Shapes::of(self, program);
        layout.outputs.resize(self.outputs.len(), Placed::default());
        layout.regions.resize(self.regions.len(), Bounds::default());
        let work_per_pass = (self.statements.len() + self.rules.len()) as u64 + 1;
        let mut unsettled = Span::NONE;
        for _ in 0..(limits::LAYOUT_WORK / work_per_pass).clamp(FEWEST_PASSES, MOST_PASSES) {
            program.forget_values();
            let mut pass = Pass {
                script: self,
                program,
                originals,
                homes: &homes,
                shapes: &shapes,
                previous: layout,
                goal,
                is_in_region: false,
                now: Layout {
                    outputs: layout.outputs.clone(),
                    regions: layout.regions.clone(),
                    assigned: vec![None; self.assignments.len()],
                    ..Layout::default()
                },
                has_moved: false,
                dot: 0,
                symbol_dot: None,
                output: None,
                filler: Vec::new(),
                cursors: layout.initial_cursors(),
            };
            pass.run();
            let Pass { now, has_moved, .. } = pass;
            program.settle_stand_ins();
            let before = std::mem::replace(layout, now);
            if !has_moved && layout.has_same_values(&before) {
                return self.messages(program, layout);
            }
            unsettled = self.first_change(&before, layout).unwrap_or(unsettled);
        }
        vec![
            *error(unsettled, "this never settles: it depends on itself, or on a long chain of later values")
                .help("define each value before it is used"),
        ]
    }

    fn messages(&self, program: &Program, layout: &Layout) -> Vec<Diagnostic> {
        let mut messages = Vec::new();
        for &(region, (fault, span)) in layout.region_faults.iter().take(limits::MESSAGES) {
            let message = self.explain(program, fault, span);
            messages.push(if self.is_in_use(region, layout) { *message } else { *message.warning() });
        }
        let faults = layout.faults.iter().take(limits::MESSAGES);
        messages.extend(faults.map(|&(fault, span)| *self.explain(program, fault, span)));
        messages
    }

    /// Whether a section is in a region, or an expression that counts asks about it.
    fn is_in_use(&self, region: usize, layout: &Layout) -> bool {
        let holds = |placed: &Placed| placed.is_present && [placed.region, placed.load_region].contains(&Some(region));
        let active = self.assignments.iter().filter(|assignment| assignment.is_active);
        let expressions = self.other_expressions().chain(active.map(|assignment| &assignment.value));
        let mut asked = expressions.flat_map(|value| value.names(Query::Origin).chain(value.names(Query::Length)));
        layout.outputs.iter().any(holds) || asked.any(|name| self.region_names.get(name) == Some(region))
    }

    /// The output section of each input section that holds one of the `originals`.
    fn homes(&self, program: &Program, originals: &Originals) -> HashMap<SectionRef, usize> {
        let mut wanted = HashSet::new();
        for (_, (object, symbol)) in originals.iter() {
            if let Some(section) = program.object(object).symbols[symbol].section {
                wanted.insert(SectionRef { object, section });
            }
        }
        let mut homes = HashMap::new();
        if !wanted.is_empty() {
            for rule in &self.rules {
                homes.extend(rule.sections.iter().filter(|at| wanted.contains(*at)).map(|&at| (at, rule.output)));
            }
        }
        homes
    }

    /// The first assignment, or else the first output section, that differs between two passes.
    fn first_change(&self, before: &Layout, after: &Layout) -> Option<Span> {
        let has_changed = |name| before.symbols.get(name) != after.symbols.get(name);
        if let Some(assignment) = self.assignments.iter().find(|assignment| has_changed(assignment.name)) {
            return Some(assignment.span);
        }
        let output = self.order().find(|&index| before.outputs[index] != after.outputs[index])?;
        Some(self.outputs[output].span)
    }

    fn explain(&self, program: &Program, fault: Fault, span: Span) -> Box<Diagnostic> {
        let (query, name) = match fault {
            Fault::Arithmetic(why) => return error(span, why),
            Fault::Assertion(message) => return error(span, String::from_utf8_lossy(self.names.bytes(message))),
            Fault::Backwards { from, to } => {
                return error(
                    span,
                    format!("this would move `.` back by {} bytes, from {from:#x} to {to:#x}", from - to),
                )
                .help(
                    "what comes before it in this section is too large; a plain number counts from the section's start",
                );
            }
            Fault::Unknown(query, name) => (query, name),
        };
        let text = self.names.bytes(name);
        let shown = self.names.show(name);
        match query {
            Query::Origin | Query::Length => self.region((name, span)).err().unwrap_or_else(|| error(span, "")),
            Query::Constant if text == HEADERS_SIZE.as_bytes() => {
                error(span, "wes knows `SIZEOF_HEADERS` only in a script that has PHDRS")
                    .help("remove it, since firmware has no ELF headers in memory")
            }
            Query::Constant => {
                error(span, format!("there is no constant `{shown}`")).help("choose MAXPAGESIZE or COMMONPAGESIZE")
            }
            Query::Symbol if self.assignments.iter().any(|assignment| assignment.name == name) => {
                error(span, format!("`{shown}` has no value")).help("check its definition, which may depend on itself")
            }
            Query::Symbol
                if program
                    .find_global(text)
                    .is_some_and(|global| program.globals[global].definer != Definer::Nothing) =>
            {
                error(span, format!("`{shown}` is in a section that is discarded")).help("place that section")
            }
            Query::Symbol => {
                let globals = program.globals.iter().filter(|global| global.definer != Definer::Nothing);
                let assigned = self.assignments.iter().map(|assignment| self.names.bytes(assignment.name));
                error(span, format!("`{shown}` is not defined"))
                    .suggest(nearest(text, assigned.chain(globals.map(|global| program.names.bytes(global.name)))))
                    .help("assign it in the script, export it from a source, or define it on the command line")
            }
            _ => error(span, format!("there is no output section `{shown}`"))
                .suggest(nearest(text, self.outputs.iter().map(|output| self.names.bytes(output.name)))),
        }
    }
}
