//! Control ROMs, from the same description as the assembler.
//!
//! Steps are given by mnemonic, and the table says which opcodes those have, so the two cannot drift apart.

mod opcodes;
mod step;
mod wiring;

use wes_core::{Diagnostics, Fallible, Report, Span, error};

use self::step::Step;
use self::wiring::Wiring;
use crate::load::{Definition, Document};
use crate::pattern::Quoted;
use crate::reference::columns;
use crate::schema::{Description, Microcode};

/// The checked control logic of one CPU.
pub struct ControlStore<'a> {
    wiring: Wiring<'a>,
    fetch: Vec<Step<'a>>,
    end: Option<Step<'a>>,
    routines: Vec<Routine<'a>>,
    /// For each opcode, its routine.
    by_opcode: Vec<Option<usize>>,
}

struct Routine<'a> {
    key: Quoted<'a>,
    steps: Vec<Step<'a>>,
}

/// The `[microcode]` tables of a description and of those that it extends, the most basic first.
struct Layers<'a>(Vec<(&'a Document<Description>, &'a Microcode)>);

impl<'a> Layers<'a> {
    /// The last value given for a key, with its document.
    fn latest<T>(&self, key: impl Fn(&'a Microcode) -> &'a Option<T>) -> Option<(&'a Document<Description>, &'a T)> {
        self.0.iter().rev().find_map(|&(document, microcode)| Some((document, key(microcode).as_ref()?)))
    }

    fn strings(&self, key: impl Fn(&'a Microcode) -> &'a Option<Vec<crate::schema::At<String>>>) -> Vec<Quoted<'a>> {
        self.latest(key)
            .into_iter()
            .flat_map(|(document, list)| list.iter().map(|text| document.quoted(text)))
            .collect()
    }

    fn start(&self) -> Option<Span> {
        self.0.last().map(|(document, _)| document.start())
    }
}

impl Definition {
    pub fn has_microcode(&self) -> bool {
        self.layers.iter().any(|layer| layer.content.microcode.is_some())
    }

    pub fn control_store(&self) -> Result<ControlStore<'_>, Vec<Report>> {
        let layers =
            Layers(self.layers.iter().filter_map(|layer| Some((layer, layer.content.microcode.as_ref()?))).collect());
        let mut diagnostics = Diagnostics::default();
        let store = diagnostics
            .check(Wiring::new(&layers, &self.table))
            .map(|wiring| ControlStore::new(self, &layers, wiring, &mut diagnostics));
        store.filter(|_| !diagnostics.has_errors()).ok_or_else(|| diagnostics.into_reports(&self.sources))
    }
}

impl<'a> ControlStore<'a> {
    fn new(definition: &Definition, layers: &Layers<'a>, wiring: Wiring<'a>, diagnostics: &mut Diagnostics) -> Self {
        let mut step = |text: Quoted<'a>| diagnostics.check(Step::parse(text, &wiring));
        let fetch: Vec<_> = layers.strings(|microcode| &microcode.fetch).into_iter().filter_map(&mut step).collect();
        let end = layers.latest(|microcode| &microcode.end).and_then(|(document, text)| step(document.quoted(text)));
        let by_opcode = vec![None; 1 << wiring.opcode.len()];
        let mut store = Self { wiring, fetch, end, routines: Vec::new(), by_opcode };
        diagnostics.check(store.check_length(&[]));
        for (depth, &(document, microcode)) in
            layers.0.iter().enumerate().take(if diagnostics.has_errors() { 0 } else { usize::MAX })
        {
            let first_own = store.routines.len();
            for (key, steps) in &microcode.steps {
                let key = document.quoted(key);
                let opcodes = opcodes::of_key(&definition.table, key, &store.wiring);
                // What is inherited may have been removed since.
                let opcodes = if depth + 1 < layers.0.len() { opcodes.ok() } else { diagnostics.check(opcodes) };
                let Some(opcodes) = opcodes else { continue };
                let steps = steps
                    .iter()
                    .filter_map(|text| diagnostics.check(Step::parse(document.quoted(text), &store.wiring)))
                    .collect();
                diagnostics.check(store.add(Routine { key, steps }, &opcodes, first_own));
            }
        }
        if !diagnostics.has_errors() {
            store.check_complete(definition, diagnostics);
        }
        store
    }

    fn check_length(&self, steps: &[Step]) -> Fallible {
        let room = 1 << self.wiring.step.len();
        let needed = self.fetch.len() + steps.len();
        let Some(extra) = self.fetch.iter().chain(steps).nth(room) else { return Ok(()) };
        Err(error(
            extra.text.span,
            format!(
                "this takes {needed} steps with the fetch; the step counter's {} lines allow {room}",
                self.wiring.step.len()
            ),
        )
        .help("combine steps, or give the step counter another address line"))
    }

    /// A routine replaces inherited ones, which are those before `first_own`.
    fn add(&mut self, routine: Routine<'a>, opcodes: &[usize], first_own: usize) -> Fallible {
        self.check_length(&routine.steps)?;
        if let Some((opcode, earlier)) = opcodes
            .iter()
            .find_map(|&opcode| Some((opcode, self.by_opcode[opcode].filter(|&index| index >= first_own)?)))
        {
            return Err(error(routine.key.span, format!("opcode {opcode:#x} has steps already"))
                .label(self.routines[earlier].key.span, "these")
                .help("name a mode or registers after each mnemonic, so that they cover different opcodes"));
        }
        opcodes.iter().for_each(|&opcode| self.by_opcode[opcode] = Some(self.routines.len()));
        self.routines.push(routine);
        Ok(())
    }

    /// An instruction that assembles but does nothing is the fault that one description is meant to prevent.
    fn check_complete(&self, definition: &Definition, diagnostics: &mut Diagnostics) {
        let table = &definition.table;
        for spelling in table.spellings_by_form(false).into_iter().filter(|spelling| !table.form(spelling).is_alias) {
            if let Some(opcode) = opcodes::of_form(table, spelling, &[], &self.wiring)
                .into_iter()
                .find(|&opcode| self.by_opcode[opcode].is_none())
            {
                let name = table.mnemonic_name(table.form(spelling).mnemonic as usize);
                let missing = error(
                    definition.form_spans[spelling.form as usize],
                    format!("`{}`, opcode {opcode:#x}, has no steps", table.display(spelling)),
                );
                diagnostics.push(
                    missing.help(format!(
                        "add them under `[microcode.steps]`; `{name} = []` does nothing after the fetch"
                    )),
                );
            }
        }
    }

    fn steps_of(&self, routine: Option<usize>) -> impl Iterator<Item = &Step<'a>> {
        self.fetch.iter().chain(routine.into_iter().flat_map(|index| &self.routines[index].steps)).chain(&self.end)
    }

    /// One image for all chips if address lines pick the byte; otherwise one for each, the first signals' first.
    pub fn images(&self) -> Vec<Vec<u8>> {
        let wiring = &self.wiring;
        let gather =
            |address: usize, lines: &[u8]| lines.iter().rev().fold(0, |value, line| value << 1 | address >> line & 1);
        let image = |chip: usize| {
            let byte = |address: usize| {
                let step =
                    self.steps_of(self.by_opcode[gather(address, &wiring.opcode)]).nth(gather(address, &wiring.step));
                let levels = step.map_or(0, |step| step.signals(address)) ^ wiring.active_low;
                levels.to_be_bytes().get(chip + gather(address, &wiring.byte)).copied().unwrap_or(0)
            };
            (0..1 << wiring.line_count).map(byte).collect()
        };
        (0..if wiring.byte.is_empty() { wiring.signals.len().div_ceil(8) } else { 1 }).map(image).collect()
    }

    /// Every opcode's steps, for people.
    pub fn table(&self) -> String {
        let width = self.wiring.opcode.len();
        let mut rows = vec![["Opcode", "Instruction", "Step", "Control word", "Signals"].map(String::from).to_vec()];
        let mut add = |opcode: String, name: &str, steps: Vec<(usize, &Step)>| {
            let mut heading = [opcode, name.to_owned()];
            if steps.is_empty() {
                rows.push([heading.to_vec(), vec![String::new(); 3]].concat());
            }
            for (number, step) in steps {
                let levels = (step.all_signals() ^ self.wiring.active_low).to_be_bytes();
                let word: Vec<_> =
                    levels[..self.wiring.signals.len().div_ceil(8)].iter().map(|byte| format!("{byte:08b}")).collect();
                rows.push(
                    [
                        std::mem::take(&mut heading).to_vec(),
                        vec![number.to_string(), word.join(" "), step.text.text.to_owned()],
                    ]
                    .concat(),
                );
            }
        };
        add(String::new(), "(fetch)", self.fetch.iter().enumerate().collect());
        let opcodes: Vec<usize> = (0..self.by_opcode.len()).collect();
        for run in opcodes.chunk_by(|&left, &right| self.by_opcode[left] == self.by_opcode[right]) {
            let routine = self.by_opcode[run[0]];
            let range = if let [first, .., last] = run {
                format!("{first:0width$b}-{last:0width$b}")
            } else {
                format!("{:0width$b}", run[0])
            };
            let steps = self.steps_of(routine).enumerate().take(1 << self.wiring.step.len()).skip(self.fetch.len());
            add(range, routine.map_or("(unused)", |index| self.routines[index].key.text), steps.collect());
        }
        columns(&rows)
    }
}
