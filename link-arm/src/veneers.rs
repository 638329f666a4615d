//! Veneers: a few instructions through which a branch reaches a target that is out of its range.
//!
//! The code of an output section is divided into groups that a branch can cross. The veneers of a group form an island
//! behind it. Their places and their order are those of GNU ld.

use hashbrown::HashMap;
use wes_core::{Expr, SectionKind, Term};
use wes_elf::{SHF_ALLOC, SHF_EXECINSTR, STT_FUNC, STT_NOTYPE};
use wes_link::gnu::{Insertion, InsertionPlace, SectionNumbers, symbol_number, walk_order};
use wes_link::linker::{ObjectId, OutputSection, Program, SectionRef};

use crate::attributes::Attributes;
use crate::branches::Branch;
use crate::object::SHF_ARM_PURECODE;
use crate::veneer_code::{self, VeneerKind};
use crate::{Settings, add_label, definition, identity};

const ISLAND_ALIGNMENT: u32 = 8;
/// How much code shares an island on each side of it. The oldest Thumb branches reach a little further than this.
const GROUP_BYTES: i64 = 4_170_000;

/// What a veneer is for. Branches with the same share one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Purpose {
    /// The last section before the island.
    leader: SectionRef,
    object: ObjectId,
    target: Expr,
    kind: VeneerKind,
}

struct Veneer {
    purpose: Purpose,
    /// What GNU ld calls it in its table.
    key: String,
}

#[derive(Default)]
pub struct Veneers {
    linker_object: ObjectId,
    /// For ordinary code, and for code in memory that can only be executed.
    usual_kind: VeneerKind,
    pure_kind: VeneerKind,
    /// The leader of each section of code. It is found when the first veneer is needed.
    leaders: HashMap<SectionRef, SectionRef>,
    /// The island behind each leader.
    islands: HashMap<SectionRef, SectionRef>,
    /// In the order in which they were first needed.
    veneers: Vec<Veneer>,
    numbers: HashMap<Purpose, usize>,
    /// The branches that are out of range in the latest layout, each with the number of its veneer.
    detours: Vec<(Branch, usize)>,
}

/// Divides the code of an output section into groups, and gives each section the one that its island follows.
fn find_leaders(program: &Program, output: &OutputSection, leaders: &mut HashMap<SectionRef, SectionRef>) {
    let is_code = |at: &SectionRef| program.has_flag(*at, SHF_EXECINSTR);
    let code: Vec<SectionRef> = output.inputs.iter().copied().filter(is_code).collect();
    let start = |at| program.run_address(at).unwrap_or(0);
    let end = |at| start(at) + program.section_size(at);
    let mut rest = &code[..];
    while let Some(&first) = rest.first() {
        let before = 1 + rest[1..].iter().take_while(|&&at| end(at) - start(first) < GROUP_BYTES).count();
        let leader = rest[before - 1];
        let behind = rest[before..].iter().take_while(|&&at| end(at) - end(leader) < GROUP_BYTES).count();
        let group = rest.split_off(..before + behind).unwrap_or_default();
        leaders.extend(group.iter().map(|&at| (at, leader)));
    }
}

impl Purpose {
    fn key(&self, program: &Program, numbers: &SectionNumbers) -> String {
        let group = numbers.of(program, self.leader);
        let object = program.object(self.object);
        let target = match self.target.term {
            Term::Symbol(symbol) if program.objects[self.object].globals[symbol].is_some() => {
                String::from_utf8_lossy(object.names.bytes(object.symbols[symbol].name)).into_owned()
            }
            Term::Symbol(symbol) => {
                let home = object.symbols[symbol].section.map(|section| SectionRef { object: self.object, section });
                let home = home.map_or(ABSOLUTE_SECTION, |at| numbers.of(program, at));
                format!("{home:x}:{:x}", symbol_number(object, symbol))
            }
            _ => String::new(),
        };
        format!("{group:08x}_{target}+0_{}", self.kind.number_in_gnu_ld())
    }
}

/// GNU ld's number for the section of plain numbers.
const ABSOLUTE_SECTION: u32 = 2;

impl Veneers {
    pub fn new(linker_object: ObjectId, attributes: &Attributes, settings: &Settings) -> Self {
        let usual_kind = if settings.has_movable_veneers {
            VeneerKind::Movable
        } else if attributes.is_mainline() {
            VeneerKind::Mainline
        } else {
            VeneerKind::Baseline
        };
        let pure_kind = if attributes.has_wide_moves() { VeneerKind::WithoutData } else { usual_kind };
        Self { linker_object, usual_kind, pure_kind, ..Self::default() }
    }

    /// Adds veneers for the branches that are out of range now, and says whether it has added any.
    pub fn extend(
        &mut self,
        program: &mut Program,
        irregular: &[Branch],
        numbers: &SectionNumbers,
        insertions: &mut Vec<Insertion>,
    ) -> bool {
        let before = self.veneers.len();
        let branches: Vec<Branch> = irregular.iter().copied().filter(|branch| branch.needs_veneer(program)).collect();
        if !branches.is_empty() && self.leaders.is_empty() {
            for output in &program.outputs {
                find_leaders(program, output, &mut self.leaders);
            }
        }
        self.detours.clear();
        for branch in branches {
            let (object, term) = identity(program, branch.section.object, branch.target);
            let is_pure = program.has_flag(branch.section, SHF_ARM_PURECODE);
            let purpose = Purpose {
                // Code in a section that is not marked as such gets an island of its own.
                leader: self.leaders.get(&branch.section).copied().unwrap_or(branch.section),
                object,
                target: Expr { term, addend: branch.addend },
                kind: if is_pure { self.pure_kind } else { self.usual_kind },
            };
            let number = *self.numbers.entry(purpose).or_insert(self.veneers.len());
            if number == self.veneers.len() {
                self.veneers.push(Veneer { purpose, key: purpose.key(program, numbers) });
                let island = self.island(program, purpose.leader, insertions);
                program.section_mut(island).size += purpose.kind.size().next_multiple_of(ISLAND_ALIGNMENT);
            }
            self.detours.push((branch, number));
        }
        self.veneers.len() > before
    }

    fn island(&mut self, program: &mut Program, leader: SectionRef, insertions: &mut Vec<Insertion>) -> SectionRef {
        *self.islands.entry(leader).or_insert_with(|| {
            let flags = SHF_ALLOC | SHF_EXECINSTR;
            let section = program.add_section(self.linker_object, b".veneers", SectionKind::Contents, flags);
            program.section_mut(section).header.align = ISLAND_ALIGNMENT;
            insertions.push(Insertion { section, place: InsertionPlace::After(leader) });
            section
        })
    }

    /// Fills in the veneers, and sends the branches that need one there.
    pub fn finish(&self, program: &mut Program) {
        let mut addresses = vec![None; self.veneers.len()];
        // Each island has room for its veneers at steps of 8 bytes, but they follow one another without gaps.
        let mut ends = HashMap::new();
        let mut placed = Vec::new();
        for number in walk_order(self.veneers.iter().map(|veneer| &veneer.key)) {
            let purpose = self.veneers[number].purpose;
            let island = self.islands[&purpose.leader];
            let Some(start) = program.run_address(island) else { continue };
            let end: &mut u32 = ends.entry(island).or_default();
            let offset = end.next_multiple_of(purpose.kind.alignment());
            *end = offset + purpose.kind.size();
            let address = start + i64::from(offset);
            addresses[number] = Some(address);
            let target = program.evaluate(purpose.object, purpose.target).unwrap_or(0) as u32 | 1;
            name_veneer(program, island, offset, purpose, target);
            placed.push((island, offset, veneer_code::Order { kind: purpose.kind, address: address as u32, target }));
        }
        let codes = veneer_code::veneers(placed.iter().map(|&(_, _, order)| order));
        for ((island, offset, _), code) in placed.into_iter().zip(program.diagnostics.check(codes).unwrap_or_default())
        {
            // An island in a section without contents has no bytes.
            if let Some(place) =
                program.section_mut(island).bytes.get_mut(offset as usize..offset as usize + code.len())
            {
                place.copy_from_slice(&code);
            }
        }
        for &(branch, number) in &self.detours {
            if let Some(address) = addresses[number] {
                branch.redirect(program, address);
            }
        }
    }
}

/// Adds the symbols by which a debugger or a disassembler knows a veneer.
fn name_veneer(program: &mut Program, island: SectionRef, offset: u32, purpose: Purpose, target: u32) {
    let name = match definition(program, purpose.object, purpose.target.term) {
        Some((definer, symbol)) => [b"__", program.object(definer).names.bytes(symbol.name), b"_veneer"].concat(),
        None => format!("__{target:x}_veneer").into_bytes(),
    };
    let function = add_label(program, island, &name, offset, STT_FUNC);
    program.elf_facts(island.object).sizes.insert(function, purpose.kind.size());
    add_label(program, island, b"$t", offset, STT_NOTYPE);
    if let Some(data) = purpose.kind.data_offset() {
        add_label(program, island, b"$d", offset + data, STT_NOTYPE);
    }
}
