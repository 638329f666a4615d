//! Running a script: each pass walks it from the top, and sees what comes later as the pass before left it.

use hashbrown::HashMap;
use wes_core::text::nearest;
use wes_core::{Definition, Diagnostic, Expr, Name, NameMap, Span, SymbolId, error, limits};
use wes_elf::SYMBOL_TYPE;

use super::expression::{Base, Expression, Fault, Query, Scope, Value, align_up};
use super::script::traits::*;
use super::script::{Filler, OutputKind, Script, Statement};
use crate::linker::{Addresses, Definer, ObjectId, Program, SectionRef};

/// References ahead that one value may wait for, one after another.
const PASSES: u64 = 64;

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
        self.traits & (ALLOCATED | CONTENTS) == ALLOCATED | CONTENTS
    }
}

/// Bytes of an output section that come from the script: a datum, or padding.
pub struct Piece {
    pub output: usize,
    pub offset: i64,
    pub size: i64,
    /// Repeated. Empty for padding with zeros.
    pub pattern: Vec<u8>,
    /// The statement that made it, if one did.
    pub span: Span,
}

/// The result of a pass. The lists are in the order of the script's.
#[derive(Default)]
pub struct Layout {
    pub outputs: Vec<Placed>,
    /// Origin and length.
    pub regions: Vec<(i64, i64)>,
    pub symbols: NameMap<Value>,
    pub pieces: Vec<Piece>,
    assigned: Vec<Option<Value>>,
    faults: Vec<(Fault, Span)>,
}

/// The definitions that objects have for the script's names.
pub type Originals = NameMap<(ObjectId, SymbolId)>;

struct Pass<'a> {
    script: &'a Script,
    program: &'a mut Program,
    originals: &'a Originals,
    homes: &'a HashMap<SectionRef, usize>,
    /// The output sections that hold thread-local variables, in order.
    thread_local: &'a [usize],
    previous: &'a Layout,
    now: Layout,
    has_moved: bool,
    dot: i64,
    /// `.` as symbols see it, where that differs: the address of an empty output section moves only what is placed later.
    symbol_dot: Option<i64>,
    output: Option<usize>,
    filler: Vec<u8>,
    /// For each region, and last for the sections that have none: its next free address, and the section from which
    /// the next one takes the distance between its run and load addresses.
    cursors: Vec<(i64, Option<Placed>)>,
}

impl Scope for Pass<'_> {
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

    fn query(&mut self, query: Query, name: Name) -> Option<Value> {
        let output = self.script.output_names.get(name);
        let region = self.script.region_names.get(name);
        let number = |value| Value::new(Base::Number, value);
        Some(match query {
            Query::Symbol => {
                let value = match self.now.symbols.get(name) {
                    None if self.originals.get(name).is_some() => self.original(name),
                    value => value.or(self.previous.symbols.get(name)),
                }?;
                let is_number = value.base == Base::Absolute && self.output.is_some();
                Value { base: if is_number { Base::Number } else { value.base }, symbols: 1, ..value }
            }
            Query::IsDefined => {
                number((self.now.symbols.get(name).is_some() || self.originals.get(name).is_some()).into())
            }
            Query::Address => Value::new(Base::Output(output?), 0),
            Query::LoadAddress => Value::new(Base::Absolute, self.now.outputs[output?].load),
            Query::Size => number(self.size(output?)),
            Query::Alignment if !self.script.exists(output?) => number(0),
            Query::Alignment => number(self.now.outputs[output?].align),
            Query::Origin => self.relative(self.now.regions[region?].0),
            Query::Length => number(self.now.regions[region?].1),
        })
    }
}

impl Pass<'_> {
    fn original(&mut self, name: Name) -> Option<Value> {
        let (object, id) = self.originals.get(name)?;
        let symbol = &self.program.objects[object].object.symbols[id];
        let section = symbol.section;
        let symbol_type = symbol.attributes & SYMBOL_TYPE;
        let expr = if let Definition::Expr(expr) = symbol.definition { expr } else { Expr::symbol(id) };
        let address = self.program.evaluate(object, expr).ok()?;
        let (base, offset) = match section.and_then(|section| self.homes.get(&SectionRef { object, section })) {
            Some(&output) => (Base::Output(output), address.wrapping_sub(self.start(output))),
            None => (Base::Absolute, address),
        };
        Some(Value { base, offset, symbols: 1, symbol_type })
    }

    fn value(&mut self, expression: &Expression) -> Option<Value> {
        expression.evaluate(self).map_err(|fault| self.now.faults.push(fault)).ok()
    }

    /// What an assignment stores: inside an output section, a plain number is an offset into it.
    fn assigned(&mut self, expression: &Expression) -> Option<Value> {
        let value = self.value(expression)?;
        let base =
            if value.base == Base::Number { self.output.map_or(Base::Absolute, Base::Output) } else { value.base };
        Some(Value { base, symbol_type: if value.symbols == 1 { value.symbol_type } else { 0 }, ..value })
    }

    /// The same with `.` as symbols see it.
    fn assigned_to_symbol(&mut self, expression: &Expression) -> Option<Value> {
        let dot = self.dot;
        self.dot = self.symbol_dot.unwrap_or(dot);
        let value = self.assigned(expression);
        self.dot = dot;
        value
    }

    fn within_memory(&mut self, number: i64, span: Span) -> Option<i64> {
        let is_within = (0..=self.program.cpu.memory_size()).contains(&number);
        if !is_within {
            self.now.faults.push((Fault::Arithmetic("this value is outside the 32-bit address space"), span));
        }
        is_within.then_some(number)
    }

    fn number(&mut self, expression: Option<&Expression>) -> Option<i64> {
        let value = self.value(expression?)?;
        self.within_memory(self.address(value), expression?.span)
    }

    fn boundary(&mut self, expression: Option<&Expression>) -> Option<i64> {
        self.number(expression).map(|boundary| (boundary as u64).next_power_of_two() as i64)
    }

    fn advance(&mut self, to: i64, pattern: Vec<u8>, span: Span) {
        if let Some(output) = self.output.filter(|_| to > self.dot) {
            let offset = self.dot - self.start(output);
            let size = to - self.dot;
            self.now.pieces.push(Piece { output, offset, size, pattern, span });
        }
        self.dot = to;
    }

    fn set_filler(&mut self, filler: &Filler) {
        self.filler = match filler {
            Filler::Bytes(bytes) => bytes.clone(),
            Filler::Word(value) => self.value(value).map_or(0, |value| value.offset as u32).to_be_bytes().into(),
        };
    }

    fn statement(&mut self, statement: &Statement, subalignment: Option<i64>) {
        let script = self.script;
        match statement {
            Statement::Assign(index) if script.assignments[*index].is_active => {
                let value = self.assigned_to_symbol(&script.assignments[*index].value);
                self.now.assigned.push(value);
                value.into_iter().for_each(|value| self.now.symbols.insert(script.assignments[*index].name, value));
            }
            Statement::Assign(_) => {}
            Statement::Move(target) => {
                if self.symbol_dot.is_some() {
                    self.symbol_dot = self.assigned_to_symbol(target).map(|value| self.address(value));
                }
                let address = self.assigned(target).map(|value| self.address(value));
                match address.and_then(|address| self.within_memory(address, target.span)) {
                    Some(address) if address < self.dot && self.output.is_some() => {
                        self.now.faults.push((Fault::Backwards(self.dot, address), target.span))
                    }
                    Some(address) => self.advance(address, self.filler.clone(), target.span),
                    None => {}
                }
            }
            Statement::Check(condition) => drop(self.value(condition)),
            Statement::Region(index) => {
                let region = &script.regions[*index];
                let [origin, length] = [&region.origin, &region.length].map(|it| self.number(Some(it)).unwrap_or(0));
                if self.cursors[*index].0 == self.now.regions[*index].0 {
                    self.cursors[*index].0 = origin;
                }
                self.now.regions[*index] = (origin, length);
            }
            Statement::Output(index) if script.outputs[*index].kind == OutputKind::Discard => {}
            Statement::Output(index) => self.place(*index),
            Statement::Inputs(rule) => {
                let Placed { run, load, .. } = self.now.outputs[script.rules[*rule].output];
                for &at in &script.rules[*rule].sections {
                    let start =
                        align_up(self.dot, subalignment.unwrap_or(self.program.section(at).header.align.into()));
                    if start > self.dot {
                        self.advance(start, self.filler.clone(), Span::NONE);
                    }
                    let addresses = Addresses { run: start, load: start - run + load };
                    self.has_moved |= self.program.addresses(at) != Some(addresses);
                    self.program.set_addresses(at, addresses);
                    self.dot += self.program.section_size(at);
                }
            }
            Statement::Datum(size, expression) => {
                // Here `.` is an address, and no offset into the section.
                let output = self.output.take();
                let value = self.value(expression).map_or(0, |value| self.address(value));
                self.output = output;
                let bytes = value.to_le_bytes()[..usize::from(*size)].into();
                self.advance(self.dot + i64::from(*size), bytes, expression.span);
            }
            Statement::Fill(filler) => self.set_filler(filler),
        }
        if let (None, Statement::Assign(_) | Statement::Move(_) | Statement::Check(_)) = (self.output, statement) {
            self.cursors[script.regions.len()].0 = self.dot;
        }
    }

    /// The greatest alignment that an output section or any of its inputs asks for.
    fn alignment(&mut self, index: usize) -> i64 {
        let asked = self.boundary(self.script.outputs[index].alignment.as_ref()).unwrap_or(1);
        let inputs = self.script.sections_of(index).map(|at| i64::from(self.program.section(at).header.align));
        inputs.chain(self.script.outputs[index].placeholder.and(Some(4))).fold(asked, i64::max)
    }

    fn place(&mut self, index: usize) {
        let script = self.script;
        let output = &self.script.outputs[index];
        let has = |test: &dyn Fn(&Statement) -> bool| output.body.iter().any(test);
        let has_move = has(&|statement| matches!(statement, Statement::Move(_)));
        let aligns = has(&|statement| matches!(statement, Statement::Move(target) if target.aligns()));
        let has_symbol =
            has(&|statement| matches!(statement, Statement::Assign(it) if script.assignments[*it].is_active));
        let may_allocate = has_move && output.kind != OutputKind::Unallocated;
        let mut traits = script.traits(self.program, index);
        if traits != 0 && script.names.find(b".text").and_then(|name| script.output_names.get(name)) == Some(index) {
            traits |= READ_ONLY;
        }
        if may_allocate {
            // Once `.` has moved in it, a section is part of memory.
            traits |= self.previous.outputs[index].traits & ALLOCATED;
        }

        let [region, load_region] = [output.region, output.load_region].map(|it| script.region_names.get(it?.0));
        let address = self.number(output.address.as_ref());
        let region = region.or_else(|| script.suitable_region(traits).filter(|_| output.address.is_none()));
        let cursor = region.unwrap_or(script.regions.len());
        let asked = self.boundary(output.alignment.as_ref());
        let subalignment = self.boundary(output.subalignment.as_ref());
        let mut align = self.alignment(index);
        let has_inputs = script.sections_of(index).next().is_some();
        let own_align = align;
        if has_inputs {
            align = align.max(subalignment.unwrap_or(1));
        }
        if self.thread_local.first() == Some(&index) {
            // Offsets from the thread pointer keep their alignment only if the whole block starts aligned.
            align = self.thread_local.iter().map(|&output| self.alignment(output)).fold(align, i64::max);
        }
        let is_metadata = traits != 0 && traits & ALLOCATED == 0 && output.kind == OutputKind::Normal && !has_move;
        let (unaligned, boundary) = match address {
            Some(address) => (address, asked.unwrap_or(1)),
            None if is_metadata && output.region.is_none() => (0, 1),
            None => (self.cursors[cursor].0, align),
        };
        let run = align_up(unaligned, boundary);
        let before = self.previous.outputs[index];
        let load = match (self.number(output.load_address.as_ref()), load_region, self.cursors[cursor].1) {
            (Some(load), ..) => load,
            (_, Some(other), _) if output.aligns_with_input => self.cursors[other].0 + run - unaligned,
            (_, Some(other), _) => {
                align_up(self.cursors[other].0, if Some(other) == region { boundary } else { asked.unwrap_or(1) })
            }
            (_, _, Some(last)) if traits & ALLOCATED != 0 && (before.size == 0 || run + before.size > last.run) => {
                align_up(run + last.load - last.run, boundary)
            }
            _ => run,
        };
        self.now.outputs[index] = Placed { run, load, align, region, load_region, ..before };

        let outside = address.unwrap_or(self.dot);
        let symbol_dot = self.symbol_dot.take().or(address.and(Some(self.dot)));
        let pieces = self.now.pieces.len();
        self.dot = run;
        self.output = Some(index);
        output.filler.iter().for_each(|filler| self.set_filler(filler));
        output.body.iter().for_each(|statement| self.statement(statement, subalignment));
        self.output = None;
        self.filler = Vec::new();
        if may_allocate && self.now.pieces[pieces..].iter().any(|piece| piece.span != Span::NONE) {
            traits |= ALLOCATED;
        }
        let size = self.dot - run;
        let placed = Placed { size, traits, is_present: size > 0 || aligns, ..self.now.outputs[index] };
        self.now.outputs[index] = placed;

        let is_kept = || script.sections_of(index).any(|at| script.kept.contains(&at));
        let is_padded = has_inputs && address.is_none() && align_up(unaligned, own_align) != run;
        let is_ignored = !placed.is_present && !has_symbol && !is_padded && !is_kept();
        let reached = if is_ignored { outside } else { run };
        let leads = size > 0 || self.cursors[cursor].1.map_or(run != load, |last| reached >= last.run);
        if placed.is_in_memory() && load_region.is_none() && leads {
            // A placeholder takes no room, so the next section may start below it.
            let back = if output.placeholder.is_some() && size == 0 { run - unaligned } else { 0 };
            self.cursors[cursor].1 = Some(Placed { run: run - back, load: load - back, ..placed });
        }
        if is_ignored || is_metadata && address.is_none() && output.region.is_none() {
            self.dot = outside;
            self.symbol_dot = symbol_dot;
        } else if traits & (ALLOCATED | DATA | CODE) != 0 {
            // A `COPY` of contents that were allocated still moves its region on.
            self.dot = if placed.is_in_memory() || traits & ALLOCATED == 0 { self.dot } else { run };
            self.cursors[cursor].0 = self.dot;
            if let Some(other) = load_region.filter(|&other| Some(other) != region)
                && (placed.is_loaded() || output.aligns_with_input)
            {
                self.cursors[other].0 = load + self.dot - run;
            }
        }
    }
}

impl Script {
    /// Gives the sections addresses, starting from the layout that there is. Returns the errors.
    pub(super) fn lay_out(&self, program: &mut Program, originals: &Originals, layout: &mut Layout) -> Vec<Diagnostic> {
        let mut homes = HashMap::new();
        let wanted = originals.iter().filter_map(|(_, (object, symbol))| {
            Some(SectionRef { object, section: program.objects[object].object.symbols[symbol].section? })
        });
        let wanted: hashbrown::HashSet<_> = wanted.collect();
        for rule in self.rules.iter().filter(|_| !wanted.is_empty()) {
            homes.extend(rule.sections.iter().filter(|at| wanted.contains(*at)).map(|&at| (at, rule.output)));
        }
        let is_thread_local = |&index: &usize| self.traits(program, index) & THREAD_LOCAL != 0;
        let mut thread_local: Vec<_> = self.order().filter(is_thread_local).collect();
        thread_local.retain(|&index| self.sections_of(index).any(|at| program.section(at).size > 0));
        layout.outputs.resize(self.outputs.len(), Placed::default());
        layout.regions.resize(self.regions.len(), (0, 0));
        let work = self.statements.len() + self.rules.len();
        let mut unsettled = Span::NONE;
        for _ in 0..PASSES.min(limits::LAYOUT_WORK / (work as u64 + 1)).max(3) {
            program.forget_values();
            let now = Layout { outputs: layout.outputs.clone(), regions: layout.regions.clone(), ..Layout::default() };
            let cursors =
                layout.regions.iter().map(|(origin, _)| *origin).chain([0]).map(|next| (next, None)).collect();
            let script = self;
            let homes = &homes;
            let previous = &*layout;
            let filler = Vec::new();
            let mut pass = Pass {
                script,
                program,
                originals,
                homes,
                thread_local: &thread_local,
                previous,
                now,
                has_moved: false,
                dot: 0,
                symbol_dot: None,
                output: None,
                filler,
                cursors,
            };
            self.statements.iter().for_each(|statement| pass.statement(statement, None));
            let Pass { now, has_moved, .. } = pass;
            program.settle_stand_ins();
            let before = std::mem::replace(layout, now);
            if !has_moved
                && (&before.outputs, &before.regions, &before.assigned)
                    == (&layout.outputs, &layout.regions, &layout.assigned)
            {
                return layout
                    .faults
                    .iter()
                    .take(limits::MESSAGES)
                    .map(|&(fault, span)| *self.explain(program, fault, span))
                    .collect();
            }
            let symbol = self.assignments.iter().find(|it| before.symbols.get(it.name) != layout.symbols.get(it.name));
            let output = || self.order().find(|&index| before.outputs[index] != layout.outputs[index]);
            unsettled = symbol.map(|it| it.span).or_else(|| Some(self.outputs[output()?].span)).unwrap_or(unsettled);
        }
        vec![
            *error(unsettled, "this never settles: it depends on itself, or on a long chain of later values")
                .help("define each value before it is used"),
        ]
    }

    fn explain(&self, program: &Program, fault: Fault, span: Span) -> Box<Diagnostic> {
        let (query, name) = match fault {
            Fault::Arithmetic(why) => return error(span, why),
            Fault::Assertion(message) => return error(span, String::from_utf8_lossy(self.names.bytes(message))),
            Fault::Backwards(from, to) => {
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
            Query::Symbol if self.assignments.iter().any(|it| it.name == name) => {
                error(span, format!("`{shown}` has no value")).help("check its definition, which may depend on itself")
            }
            Query::Symbol
                if program.find_global(text).is_some_and(|it| program.globals[it].definer != Definer::Nothing) =>
            {
                error(span, format!("`{shown}` is in a section that is discarded")).help("place that section")
            }
            Query::Symbol => {
                let globals = program.globals.iter().filter(|global| global.definer != Definer::Nothing);
                let own = self.assignments.iter().map(|assignment| self.names.bytes(assignment.name));
                error(span, format!("`{shown}` is not defined"))
                    .suggest(nearest(text, own.chain(globals.map(|global| program.names.bytes(global.name)))))
                    .help("assign it in the script, export it from a source, or give it with -D")
            }
            _ => error(span, format!("there is no output section `{shown}`"))
                .suggest(nearest(text, self.outputs.iter().map(|output| self.names.bytes(output.name)))),
        }
    }
}
