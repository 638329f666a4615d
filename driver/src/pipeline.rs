//! The way from inputs to artifacts: assemble each unit, then write objects, or link and write the program.

use std::fmt;
use std::path::PathBuf;

use wes_core::{Assembled, Cpu, Files, Level, Report, SourceFile, Unit, error};
use wes_link::linker::{Input, Program};

use crate::family::{Context, Link};
use crate::file_cache::FileCache;
use crate::outputs::{self, Artifact};
use crate::registry::DEFAULT_CPU;
use crate::target::{self, Arch, SettingsLine, Target};
use crate::{MessageFormat, Options, other_syntax, parallel, registry, render};

/// What a successful build made.
#[derive(Clone, Debug, Default)]
pub struct Built {
    /// The main output comes first.
    pub artifacts: Vec<Artifact>,
    /// Warnings, and what the source printed.
    pub reports: Vec<Report>,
    /// Every file that was read besides the inputs.
    pub dependencies: Vec<PathBuf>,
}

/// Why a build made nothing.
#[derive(Clone, Debug)]
pub enum Failure {
    /// The options are wrong, whatever the input.
    Options(Box<Report>),
    /// The input is wrong. Warnings are among these.
    Input(Vec<Report>),
}

impl Failure {
    pub(crate) fn options(report: Box<Report>) -> Failure {
        Failure::Options(report)
    }

    pub(crate) fn input(report: Box<Report>) -> Failure {
        Failure::Input(vec![*report])
    }

    pub fn reports(&self) -> &[Report] {
        match self {
            Failure::Options(report) => std::slice::from_ref(report),
            Failure::Input(reports) => reports,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(render(self.reports(), MessageFormat::Human, false).trim_end())
    }
}

impl std::error::Error for Failure {}

/// One input, or several that are read as one text.
pub(crate) enum Job<'a> {
    Source(&'a [SourceFile], Target),
    Binary(&'a SourceFile, Arch),
}

pub(crate) struct Plan<'a> {
    pub jobs: Vec<Job<'a>>,
    pub arch: Arch,
    cpu: Cpu,
    context: Context<'a>,
}

/// The inputs of a link.
pub(crate) struct Loaded {
    pub inputs: Vec<Input>,
    pub reports: Vec<Report>,
    /// Every input was understood, so sizes and addresses are right even if some values were not.
    pub is_laid_out: bool,
    pub parses: bool,
}

/// Assembles and links sources, objects and libraries. `files` supplies whatever they or the options name.
pub fn build(inputs: &[SourceFile], options: &Options, files: &dyn Files) -> Result<Built, Failure> {
    let files = FileCache::new(files);
    let plan = Plan::new(inputs, Context { options, files: &files })?;
    outputs::check_options(plan.arch.family, options, plan.jobs.len()).map_err(Failure::options)?;
    let mut built = if options.objects_only { plan.objects()? } else { plan.program(options.views.need_lines())? };
    built.dependencies = files.into_paths();
    built.artifacts.extend(options.views.make_rule(inputs, &built).map_err(Failure::input)?);
    if options.deny_warnings && built.reports.iter().any(|report| report.level == Level::Warning) {
        built.reports.push(*error(None, "there are warnings, and they are denied"));
        return Err(Failure::Input(built.reports));
    }
    Ok(built)
}

impl<'a> Plan<'a> {
    pub fn new(inputs: &'a [SourceFile], context: Context<'a>) -> Result<Self, Failure> {
        let named = |input: &SourceFile| {
            let implied = || registry::syntax_of_extension(&input.path)?.cpu;
            target::recognize(input)
                .or_else(implied)
                .map(str::to_owned)
                .or_else(|| SettingsLine::find(input).ok()?.arch)
        };
        let fallback = (inputs.len() > 1).then(|| inputs.iter().find_map(named)).flatten();
        let (mut jobs, mut rest) = (Vec::new(), inputs);
        while let Some(first) = rest.first() {
            let mut taken = 1;
            jobs.push(match target::recognize(first) {
                Some(cpu) => Job::Binary(first, Arch::find(cpu, context)?),
                None => {
                    let target = Target::of(first, fallback.as_deref(), context)?;
                    if target.syntax.joins_files || context.options.joins_sources {
                        taken = rest.iter().take_while(|input| target::recognize(input).is_none()).count();
                    }
                    Job::Source(&rest[..taken], target)
                }
            });
            rest = &rest[taken..];
        }
        let of_source =
            jobs.iter().find_map(|job| if let Job::Source(_, target) = job { Some(target.arch.clone()) } else { None });
        let unnamed = || inputs.first().and_then(target::recognize).unwrap_or(DEFAULT_CPU);
        let arch = of_source
            .map_or_else(|| Arch::find(context.options.arch.as_deref().unwrap_or_else(unnamed), context), Ok)?;
        for job in &jobs {
            let (file, own) = match job {
                Job::Source(sources, target) => (&sources[0], &target.arch),
                Job::Binary(file, arch) => (*file, arch),
            };
            if !own.is_related_to(&arch) && !context.options.objects_only {
                let mixed = error(
                    None,
                    format!("{} is for {}, which cannot be linked with {}", file.path.display(), own.name, arch.name),
                );
                return Err(Failure::input(mixed.help("check -a")));
            }
        }
        Ok(Plan { jobs, cpu: arch.encoder(context.options)?.cpu(), arch, context })
    }

    fn assemble(
        &self,
        sources: &[SourceFile],
        target: &Target,
        origin: Option<i64>,
        record_lines: bool,
    ) -> Result<Assembled, Failure> {
        let mut assembled = self.assemble_as(sources, target, origin, record_lines)?;
        other_syntax::advise(&mut assembled, target, self.context, |other| {
            self.assemble_as(sources, other, origin, false).ok()
        });
        Ok(assembled)
    }

    fn assemble_as(
        &self,
        sources: &[SourceFile],
        target: &Target,
        origin: Option<i64>,
        record_lines: bool,
    ) -> Result<Assembled, Failure> {
        let Context { options, files } = self.context;
        let unit = Unit {
            sources,
            files,
            include_paths: &options.include_paths,
            defines: &options.defines,
            cpus: &|name| registry::find_cpu(name).and_then(|(family, cpu)| family.encoder(cpu.name, options).ok()),
            origin,
            is_whole_program: self.jobs.len() == 1 && !options.objects_only,
            record_lines: record_lines || options.debug_info && target.arch.family.debug_info_needs_lines(),
            debug_info: options.debug_info,
            message_limit: options.message_limit.unwrap_or(wes_core::limits::MESSAGES),
        };
        Ok((target.syntax.make)(options).assemble(&unit, target.arch.encoder(options)?))
    }

    fn objects(&self) -> Result<Built, Failure> {
        let options = self.context.options;
        let results = parallel::map(self.jobs.iter().collect(), |job| {
            let (sources, target) = match job {
                Job::Source(sources, target) => (sources, target),
                Job::Binary(file, _) => {
                    return Err(Failure::options(error(
                        None,
                        format!("{} is not a source, and -c does not link", file.path.display()),
                    )));
                }
            };
            let Assembled { mut object, mut reports, .. } =
                self.assemble(sources, target, None, options.views.need_lines())?;
            let mut artifacts = Vec::new();
            if !has_errors(&reports) {
                match outputs::of_object(&mut object, target.arch.family, options) {
                    Ok(made) => artifacts = made,
                    Err(report) => reports.push(*report),
                }
            }
            Ok((artifacts, reports))
        });
        let mut built = Built::default();
        for result in results {
            let (artifacts, reports) = result?;
            built.artifacts.extend(artifacts);
            built.reports.extend(reports);
        }
        if has_errors(&built.reports) { Err(Failure::Input(built.reports)) } else { Ok(built) }
    }

    pub fn load(&self, record_lines: bool) -> Result<Loaded, Failure> {
        let (family, options) = (self.arch.family, self.context.options);
        let results = parallel::map(self.jobs.iter().enumerate().collect(), |(index, job)| match job {
            Job::Source(sources, target) => {
                let origin = family.origin(options).filter(|_| index == 0);
                let Assembled { object, reports, is_laid_out, parses } =
                    self.assemble(sources, target, origin, record_lines)?;
                Ok((Some(Input::Object(Box::new(object))), reports, [is_laid_out, parses]))
            }
            Job::Binary(file, _) => Ok(match family.read(file, &self.cpu, self.context) {
                Ok(input) => (Some(input), Vec::new(), [true; 2]),
                Err(report) => (None, vec![*report], [false; 2]),
            }),
        });
        let mut loaded = Loaded { inputs: Vec::new(), reports: Vec::new(), is_laid_out: true, parses: true };
        for result in results {
            let (input, reports, [is_laid_out, parses]): (_, Vec<Report>, [bool; 2]) = result?;
            loaded.inputs.extend(input);
            loaded.reports.extend(reports);
            loaded.is_laid_out &= is_laid_out;
            loaded.parses &= parses;
        }
        Ok(loaded)
    }

    /// Links, and makes the outputs unless the inputs had errors. The reports are the link's own.
    pub fn link(&self, inputs: Vec<Input>, had_errors: bool) -> (Option<Program>, Vec<Artifact>, Vec<Report>) {
        match self.arch.family.link(self.cpu.clone(), inputs, self.context) {
            // After a wrong value only the placement is worth hearing about: an overflow may be its cause.
            Ok(link) if had_errors && link.program.is_placed() => (Some(link.program), Vec::new(), Vec::new()),
            Ok(mut link) => {
                let (artifacts, reports) = self.write(&mut link);
                (Some(link.program), artifacts, reports)
            }
            Err(reports) => (None, Vec::new(), reports),
        }
    }

    fn program(&self, record_lines: bool) -> Result<Built, Failure> {
        let Loaded { inputs, mut reports, is_laid_out, .. } = self.load(record_lines)?;
        if !is_laid_out {
            return Err(Failure::Input(reports));
        }
        let (program, artifacts, link_reports) = self.link(inputs, has_errors(&reports));
        let wants_lines = program.is_some_and(|program| program.wants_lines) || has_errors(&link_reports);
        // Recording lines costs time, so it is put off until an error turns out to need them.
        if wants_lines && !record_lines && self.jobs.iter().any(|job| matches!(job, Job::Source(..))) {
            return self.program(true);
        }
        reports.extend(link_reports);
        if has_errors(&reports) {
            Err(Failure::Input(reports))
        } else {
            Ok(Built { artifacts, reports, ..Built::default() })
        }
    }

    fn write(&self, link: &mut Link) -> (Vec<Artifact>, Vec<Report>) {
        let mut artifacts = Vec::new();
        if !link.program.diagnostics.has_errors() {
            let written = outputs::of_program(link, self.arch.family, self.context.options);
            artifacts = link.program.diagnostics.check(written).unwrap_or_default();
        }
        (artifacts, std::mem::take(&mut link.program.diagnostics).into_vec())
    }
}

pub(crate) fn has_errors(reports: &[Report]) -> bool {
    reports.iter().any(Report::is_error)
}
