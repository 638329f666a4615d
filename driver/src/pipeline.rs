//! The way from inputs to artifacts: assemble each unit, then write objects, or link and write the program.

use wes_core::{Assembled, Files, Level, Report, SourceFile, Unit, error, limits, parallel};
use wes_link::linker::{Input, Program};
use wes_link::portable::Provenance;

use crate::failure::has_errors;
use crate::plan::{Job, Plan};
use crate::{Artifact, Built, Context, Failure, FileCache, Options, Registry, Target, other_target, outputs};

/// Whether to record which line made which bytes. That costs time, so it is done only when something needs it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lines {
    /// They are recorded.
    Recorded,
    /// They are not.
    Skipped,
}

/// The inputs of a link.
pub struct Loaded {
    pub inputs: Vec<Input>,
    pub reports: Vec<Report>,
    /// Every input was understood, so sizes and addresses are right even if some values were not.
    pub is_laid_out: bool,
    /// No error came before the end of a source. Names may still be undefined.
    pub parses: bool,
}

/// What came of a link.
#[derive(Default)]
pub struct Linked {
    /// `None` if the link could not start.
    pub program: Option<Program>,
    /// After an error, only accounts of the link.
    pub artifacts: Vec<Artifact>,
    /// The link's own.
    pub reports: Vec<Report>,
}

impl Linked {
    /// Whether line records would put some message at its line.
    pub fn wants_lines(&self) -> bool {
        has_errors(&self.reports) || self.program.as_ref().is_some_and(|program| program.wants_lines)
    }
}

impl Registry {
    /// Assembles and links sources, objects and libraries. `files` supplies whatever they or the options name.
    pub fn build(&self, inputs: &[SourceFile], options: &Options, files: &dyn Files) -> Result<Built, Failure> {
        let files = FileCache::new(files);
        let plan = Plan::new(inputs, Context { registry: self, options, files: &files })?;
        outputs::check_options(&plan).map_err(Failure::Options)?;
        let lines = if options.views.need_lines() { Lines::Recorded } else { Lines::Skipped };
        let mut built = match if options.objects_only { plan.objects(lines) } else { plan.program(lines) } {
            Ok(built) => built,
            Err(Failure::Link(reports, accounts)) => {
                return Err(Failure::Link(reports, Box::new(Built { dependencies: files.into_paths(), ..*accounts })));
            }
            Err(failure) => return Err(failure),
        };
        built.reports.splice(..0, plan.arch.warnings().iter().cloned());
        built.dependencies = files.into_paths();
        built.artifacts.extend(options.views.make_rule(inputs, &built).map_err(Failure::input)?);
        if options.deny_warnings && built.reports.iter().any(|report| report.level == Level::Warning) {
            built.reports.push(*error(None, "there are warnings, and they are denied"));
            return Err(Failure::Input(built.reports));
        }
        Ok(built)
    }
}

impl Plan<'_> {
    /// `origin` is where the unit's first section will be, if that is known.
    fn assemble(
        &self,
        sources: &[SourceFile],
        target: &Target,
        origin: Option<i64>,
        lines: Lines,
    ) -> Result<Assembled, Failure> {
        let mut assembled = self.assemble_as(sources, target, origin, lines)?;
        let attempt = |other: &Target| self.assemble_as(sources, other, origin, Lines::Skipped).ok();
        other_target::advise(&mut assembled, target, self.context, attempt);
        Ok(assembled)
    }

    fn assemble_as(
        &self,
        sources: &[SourceFile],
        target: &Target,
        origin: Option<i64>,
        lines: Lines,
    ) -> Result<Assembled, Failure> {
        let Context { registry, options, files } = self.context;
        let encoder_for = |name: &str| {
            let (family, cpu) = registry.find_cpu(name)?;
            family.encoder(&cpu, options).ok()
        };
        let debugger_needs_lines = options.debug_info && target.arch.family.debug_info_needs_lines();
        let unit = Unit {
            sources,
            files,
            include_paths: &options.include_paths,
            defines: &options.defines,
            cpus: &encoder_for,
            origin,
            is_whole_program: self.jobs.len() == 1 && !options.objects_only,
            record_lines: lines == Lines::Recorded || debugger_needs_lines,
            debug_info: options.debug_info,
            message_limit: options.message_limit.unwrap_or(limits::MESSAGES),
        };
        Ok(target.syntax(options).assemble(&unit, target.arch.encoder(options)?))
    }

    fn objects(&self, lines: Lines) -> Result<Built, Failure> {
        let mut all = Built::default();
        for built in parallel::map(self.jobs.iter().collect(), |job| self.object(job, lines)) {
            let built = built?;
            all.artifacts.extend(built.artifacts);
            all.reports.extend(built.reports);
        }
        if has_errors(&all.reports) { Err(Failure::Input(all.reports)) } else { Ok(all) }
    }

    /// Errors in the source are among the reports, so that those of every source are shown.
    fn object(&self, job: &Job, lines: Lines) -> Result<Built, Failure> {
        let (sources, target) = match job {
            Job::Source(sources, target) => (sources, target),
            Job::Binary(file, _) => {
                let message = format!("{} is not a source, and nothing is being linked", file.path.display());
                return Err(Failure::Options(error(None, message)));
            }
        };
        let Assembled { mut object, reports, .. } = self.assemble(sources, target, None, lines)?;
        let origin = target.usual_origin(&object.cpu);
        object.annexes.push(Box::new(Provenance { description: target.arch.fingerprint(), origin }));
        let mut built = Built { reports, ..Built::default() };
        if !has_errors(&built.reports) {
            match outputs::of_object(&mut object, target.arch.family.as_ref(), self.context.options) {
                Ok(artifacts) => built.artifacts = artifacts,
                Err(report) => built.reports.push(*report),
            }
        }
        Ok(built)
    }

    pub fn load(&self, lines: Lines) -> Result<Loaded, Failure> {
        let mut all = Loaded { inputs: Vec::new(), reports: Vec::new(), is_laid_out: true, parses: true };
        let indices = 0..self.jobs.len();
        let load = |index| self.load_job(index, lines);
        let results =
            if self.is_worth_threads() { parallel::map(indices.collect(), load) } else { indices.map(load).collect() };
        for loaded in results {
            let loaded = loaded?;
            all.inputs.extend(loaded.inputs);
            all.reports.extend(loaded.reports);
            all.is_laid_out &= loaded.is_laid_out;
            all.parses &= loaded.parses;
        }
        Ok(all)
    }

    fn load_job(&self, index: usize, lines: Lines) -> Result<Loaded, Failure> {
        let options = self.context.options;
        Ok(match &self.jobs[index] {
            Job::Source(sources, target) => {
                let comes_first = index == 0 && !self.arch.family.has_placement_file(options);
                let origin = comes_first.then(|| options.origin.unwrap_or(target.usual_origin(&self.cpu)));
                let Assembled { object, reports, is_laid_out, parses } =
                    self.assemble(sources, target, origin, lines)?;
                Loaded { inputs: vec![Input::Object(Box::new(object))], reports, is_laid_out, parses }
            }
            Job::Binary(file, _) => match self.arch.family.read(file, &self.cpu, self.context) {
                Ok(input) => Loaded { inputs: vec![input], reports: Vec::new(), is_laid_out: true, parses: true },
                Err(report) => Loaded { inputs: Vec::new(), reports: vec![*report], is_laid_out: false, parses: false },
            },
        })
    }

    /// Links, and makes the outputs unless there are errors. `earlier` are the reports on the inputs.
    pub fn link(&self, inputs: Vec<Input>, earlier: &[Report]) -> Linked {
        let mut link = match self.arch.family.link(self.cpu.clone(), inputs, self.context) {
            Ok(link) => link,
            Err(report) => return Linked { reports: vec![*report], ..Linked::default() },
        };
        // After a wrong value only a failed placement is worth hearing about: an overflow may be its cause.
        if has_errors(earlier) && link.program.is_placed() {
            return Linked { program: Some(link.program), ..Linked::default() };
        }
        let artifacts = if link.program.diagnostics.has_errors() {
            outputs::of_failure(&mut link, self)
        } else {
            let written = outputs::of_program(&mut link, self);
            link.program.diagnostics.check(written).unwrap_or_default()
        };
        let reports = std::mem::take(&mut link.program.diagnostics).into_vec();
        Linked { program: Some(link.program), artifacts, reports }
    }

    fn program(&self, lines: Lines) -> Result<Built, Failure> {
        let Loaded { inputs, mut reports, is_laid_out, .. } = self.load(lines)?;
        if !is_laid_out {
            return Err(Failure::Input(reports));
        }
        let linked = self.link(inputs, &reports);
        if linked.wants_lines() && lines == Lines::Skipped && self.sources().next().is_some() {
            drop(linked);
            return self.program(Lines::Recorded);
        }
        reports.extend(linked.reports);
        if let Some(program) = linked.program.filter(Program::is_large) {
            parallel::drop_in_background(program);
        }
        let built = Built { artifacts: linked.artifacts, ..Built::default() };
        match (has_errors(&reports), built.artifacts.is_empty()) {
            (false, _) => Ok(Built { reports, ..built }),
            (true, true) => Err(Failure::Input(reports)),
            (true, false) => Err(Failure::Link(reports, Box::new(built))),
        }
    }
}
