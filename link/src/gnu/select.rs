//! Which sections go into the program, and into which output section.

use std::ops::Range;

use hashbrown::HashSet;
use wes_core::{Fallible, error, parallel};
use wes_elf::{SHF_ALLOC, SHF_GROUP, VISIBILITY};

use super::collect::{self, Standing, described_section};
use super::live::{Live, Root, Roots};
use super::references::describe;
use super::script::OutputKind;
use super::{Gnu, Goal, OrphanHandling};
use crate::linker::{Definer, Discard, GlobalId, Program, SectionRef};

impl Gnu<'_> {
    /// Fills the script's rules. Returns the output sections that it has had to add.
    pub(super) fn select(&mut self, program: &mut Program) -> Fallible<Range<usize>> {
        let mut candidates = Vec::new();
        let mut notices = Vec::new();
        let mut discarded = Vec::new();
        let settings = self.settings;
        let standings = program.map_objects(|object, linked| {
            let standing = |section| collect::standing(program, SectionRef { object, section }, settings);
            linked.object.sections.ids().map(standing).collect::<Vec<_>>()
        });
        for (at, standing) in program.sections().zip(standings.into_iter().flatten()) {
            match standing {
                Standing::Candidate => candidates.push(at),
                Standing::Warning => notices.push(at),
                Standing::Duplicate => discarded.push((at, Discard::Duplicate)),
                Standing::Ignored => {}
            }
        }
        let mut orphans = self.take(program, &candidates);
        self.script.splice(program, self.own_statements)?;
        self.report(program, self.script.missing_files(program));
        for rule in &mut self.script.rules {
            if self.script.outputs[rule.output].kind == OutputKind::Discard {
                for at in rule.sections.drain(..) {
                    self.script.kept.remove(&at);
                    discarded.push((at, Discard::ByRule));
                }
            }
        }
        if self.settings.orphans == OrphanHandling::Discard {
            discarded.extend(orphans.drain(..).map(|at| (at, Discard::ByRule)));
        }

        let used = self.script.activate(program);
        let mut unused = self.collect_garbage(program, &used, &candidates, &mut orphans);
        unused.extend(self.drop_stray_descriptions(program, &mut orphans));
        discarded.extend(unused.into_iter().map(|at| (at, Discard::Unused)));
        discarded.sort_by_key(|&(at, _)| at);
        program.discarded = discarded;

        self.report_orphans(program, &orphans);
        let added = self.script.adopt(program, &orphans, self.keeps_groups(), self.settings.goal);
        self.script.inherit_load_regions();
        self.script.pass_on_load_addresses(program);
        self.script.give_warnings(program, &notices);
        Ok(added)
    }

    /// In an object, each member of a group stays a section of its own, so that a later link can drop the group.
    pub(super) fn keeps_groups(&self) -> bool {
        self.settings.goal == Goal::Object && !self.settings.dissolves_groups && !self.script.dissolves_groups
    }

    /// Gives the sections to the rules, and returns the orphans.
    fn take(&mut self, program: &Program, candidates: &[SectionRef]) -> Vec<SectionRef> {
        if !self.keeps_groups() {
            return self.script.take(program, candidates);
        }
        let (mut orphans, others): (Vec<_>, Vec<_>) =
            candidates.iter().partition(|&&at| program.has_flag(at, SHF_GROUP));
        orphans.extend(self.script.take(program, &others));
        orphans.sort_unstable();
        orphans
    }

    /// Answers `--why`, and returns the sections that `--gc-sections` drops. `used` are the globals that the script uses.
    fn collect_garbage(
        &mut self,
        program: &mut Program,
        used: &[GlobalId],
        candidates: &[SectionRef],
        orphans: &mut Vec<SectionRef>,
    ) -> Vec<SectionRef> {
        if !self.settings.collects_garbage && self.settings.questions.is_empty() {
            return Vec::new();
        }
        let live = Live::find(program, &self.roots(program, used, candidates));
        for name in &self.settings.questions {
            let answer = self.explain(program, &live, name);
            self.answers.extend(program.diagnostics.check(answer));
        }
        if !self.settings.collects_garbage {
            return Vec::new();
        }
        let linker_object = self.linker_object;
        self.remove_sections(orphans, |at| !live.contains(at) && at.object != linker_object)
    }

    fn remove_sections(
        &mut self,
        orphans: &mut Vec<SectionRef>,
        is_unwanted: impl Fn(SectionRef) -> bool,
    ) -> Vec<SectionRef> {
        let mut removed = Vec::new();
        for list in self.script.rules.iter_mut().map(|rule| &mut rule.sections).chain([orphans]) {
            removed.extend(list.extract_if(.., |at| is_unwanted(*at)));
        }
        removed
    }

    /// Drops each section that describes one which is left out, such as the unwind table of unused code.
    fn drop_stray_descriptions(&mut self, program: &Program, orphans: &mut Vec<SectionRef>) -> Vec<SectionRef> {
        let taken = || self.script.taken_sections().chain(orphans.iter().copied());
        let described: HashSet<_> = taken().filter_map(|at| described_section(program, at)).collect();
        if described.is_empty() {
            return Vec::new();
        }
        let present: HashSet<_> = taken().filter(|at| described.contains(at)).collect();
        self.remove_sections(orphans, |at| described_section(program, at).is_some_and(|code| !present.contains(&code)))
    }

    fn roots(&self, program: &Program, used: &[GlobalId], candidates: &[SectionRef]) -> Roots {
        let script = &self.script;
        let mut roots = Roots::default();
        let mut add_names = |globals: &mut dyn Iterator<Item = GlobalId>, root| {
            roots.names.extend(globals.map(|global| (global, root)))
        };
        add_names(&mut self.entry(program).into_iter(), Root::Entry);
        add_names(
            &mut script.externs.iter().filter_map(|&name| program.find_global(script.names.bytes(name))),
            Root::Requested,
        );
        add_names(&mut used.iter().copied(), Root::UsedByScript);
        add_names(&mut self.backend.exported().into_iter(), Root::Exported);
        add_names(&mut [b"_init", b"_fini"].into_iter().filter_map(|name| program.find_global(name)), Root::Customary);
        if self.settings.keeps_exported {
            add_names(&mut program.globals.ids().filter(|&global| is_visible(program, global)), Root::Exported);
        }

        let mut kept: Vec<_> = script.kept.iter().copied().collect();
        kept.sort_unstable();
        roots.sections.extend(kept.into_iter().map(|at| (at, Root::Kept)));
        let has_no_root = self.entry(program).is_none() && roots.sections.is_empty();
        let is_vital = script.conventions.is_vital;
        let goal = self.settings.goal;
        for at in parallel::filter(candidates, |at| is_vital(program, at) || collect::is_retained(program, at, goal)) {
            roots.sections.push((at, if is_vital(program, at) { Root::Vital } else { Root::Retained }));
        }
        if self.settings.goal == Goal::Program && (script.outputs.is_empty() || has_no_root) {
            let mut in_order = script.taken_sections().chain(candidates.iter().copied());
            let first = in_order.find(|&at| program.has_flag(at, SHF_ALLOC) && program.section(at).size > 0);
            roots.sections.extend(first.map(|at| (at, Root::First)));
        }
        roots
    }

    fn report_orphans(&self, program: &mut Program, orphans: &[SectionRef]) {
        if !matches!(self.settings.orphans, OrphanHandling::Warn | OrphanHandling::Error) {
            return;
        }
        for &at in orphans {
            if program.section(at).size == 0 {
                continue;
            }
            let name = String::from_utf8_lossy(program.section_name(at));
            let place = program.place_of(at.object, program.section(at).header.span);
            let orphan =
                error(place, format!("{} is an orphan: no rule of the script takes it", describe(program, at)))
                    .help(format!("add `*({name})` to an output section, or to /DISCARD/"));
            program.diagnostics.push(if self.settings.orphans == OrphanHandling::Warn {
                orphan.warning()
            } else {
                orphan
            });
        }
    }
}

fn is_visible(program: &Program, global: GlobalId) -> bool {
    let Definer::Object(object, symbol) = program.globals[global].definer else { return false };
    program.object(object).symbols[symbol].attributes & VISIBILITY == 0
}
