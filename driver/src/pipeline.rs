//! The way from inputs to artifacts: assemble each unit, then write objects, or link and write the program.

use std::fmt;
use std::path::PathBuf;

use wes_core::{Assembled, Files, Level, Report, SourceFile, Unit, error};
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
enum Job<'a> {
    Source(&'a [SourceFile], Target),
    Binary(&'a SourceFile, Arch),
}

struct Plan<'a> {
    jobs: Vec<Job<'a>>,
    arch: Arch,
    context: Context<'a>,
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

/// Assembles and links one source as far as that goes, errors or not.
pub(crate) fn trial(
    source: &SourceFile,
    context: Context,
    record_lines: bool,
) -> Result<(Program, Vec<Report>), Failure> {
    let (sources, target) = (std::slice::from_ref(source), Target::of(source, None, context)?);
    let plan = Plan { jobs: vec![Job::Source(sources, target.clone())], arch: target.arch.clone(), context };
    let Assembled { object, mut reports, .. } =
        plan.assemble_as(sources, &target, plan.arch.family.origin(context.options), record_lines)?;
    let mut program = plan
        .arch
        .family
        .link(object.cpu.clone(), vec![Input::Object(Box::new(object))], context)
        .map_err(Failure::Input)?
        .program;
    reports.extend(std::mem::take(&mut program.diagnostics).into_vec());
    Ok((program, reports))
}

impl<'a> Plan<'a> {
    fn new(inputs: &'a [SourceFile], context: Context<'a>) -> Result<Self, Failure> {
        let named = |input: &SourceFile| {
            target::recognize(input).map(str::to_owned).or_else(|| SettingsLine::find(input).ok()?.arch)
        };
        let fallback = (inputs.len() > 1).then(|| inputs.iter().find_map(named)).flatten();
        let (mut jobs, mut rest) = (Vec::new(), inputs);
        while let Some(first) = rest.first() {
            let mut taken = 1;
            jobs.push(match target::recognize(first) {
                Some(cpu) => Job::Binary(first, Arch::find(cpu, context)?),
                None => {
                    let target = Target::of(first, fallback.as_deref(), context)?;
                    if target.syntax.joins_files {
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
        Ok(Plan { jobs, arch, context })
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
            record_lines: record_lines || options.debug_info,
            debug_info: options.debug_info,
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

    fn program(&self, record_lines: bool) -> Result<Built, Failure> {
        let (family, options) = (self.arch.family, self.context.options);
        let cpu = self.arch.encoder(options)?.cpu();
        let loaded = parallel::map(self.jobs.iter().enumerate().collect(), |(index, job)| match job {
            Job::Source(sources, target) => {
                let origin = family.origin(options).filter(|_| index == 0);
                let Assembled { object, reports, is_laid_out } =
                    self.assemble(sources, target, origin, record_lines)?;
                Ok((is_laid_out.then(|| Input::Object(Box::new(object))), reports))
            }
            Job::Binary(file, _) => Ok(match family.read(file, &cpu, self.context) {
                Ok(input) => (Some(input), Vec::new()),
                Err(report) => (None, vec![*report]),
            }),
        });
        let (inputs, reports): (Vec<Option<Input>>, Vec<Vec<Report>>) =
            loaded.into_iter().collect::<Result<_, Failure>>()?;
        let mut reports = reports.concat();
        let Some(inputs) = inputs.into_iter().collect() else { return Err(Failure::Input(reports)) };

        let (artifacts, link_reports) = match family.link(cpu, inputs, self.context) {
            // After a wrong value only the placement is worth hearing about: an overflow may be its cause.
            Ok(link) if has_errors(&reports) && link.program.is_placed() => (Vec::new(), Vec::new()),
            Ok(link) => self.write(link),
            Err(reports) => (Vec::new(), reports),
        };
        // Recording lines costs time, so it is put off until an error turns out to need them.
        if has_errors(&link_reports) && !record_lines && self.jobs.iter().any(|job| matches!(job, Job::Source(..))) {
            return self.program(true);
        }
        reports.extend(link_reports);
        if has_errors(&reports) {
            Err(Failure::Input(reports))
        } else {
            Ok(Built { artifacts, reports, ..Built::default() })
        }
    }

    fn write(&self, mut link: Link) -> (Vec<Artifact>, Vec<Report>) {
        let mut artifacts = Vec::new();
        if !link.program.diagnostics.has_errors() {
            let written = outputs::of_program(&mut link, self.arch.family, self.context.options);
            artifacts = link.program.diagnostics.check(written).unwrap_or_default();
        }
        (artifacts, link.program.diagnostics.into_vec())
    }
}

fn has_errors(reports: &[Report]) -> bool {
    reports.iter().any(Report::is_error)
}
