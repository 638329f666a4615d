//! Sorting a build's inputs into jobs, each with its CPU and, for a source, its syntax.

use wes_core::{Cpu, SourceFile, error};
use wes_link::portable::{self, Identity};

use crate::{Arch, Context, Failure, SettingsLine, Target};

/// What objects and libraries are called. A source may be called so too, so the contents decide.
const BINARY_EXTENSIONS: [&str; 4] = ["o", "obj", "a", "lib"];
const LIBRARY_EXTENSIONS: [&str; 2] = ["a", "lib"];

/// Reading this many small objects, or one of this many bytes, takes about as long as starting a thread.
const MANY_JOBS: usize = 16;
const LARGE_OBJECT: usize = 128 << 10;

/// One input, or several that are read as one text.
pub enum Job<'a> {
    Source(&'a [SourceFile], Target),
    /// An object, a library or a linker script.
    Binary(&'a SourceFile, Arch),
}

impl Job<'_> {
    fn first_file_and_arch(&self) -> (&SourceFile, &Arch) {
        match self {
            Job::Source(sources, target) => (&sources[0], &target.arch),
            Job::Binary(file, arch) => (file, arch),
        }
    }

    /// A short source may include long ones. Of a library, only the index is read at first.
    fn may_be_slow(&self) -> bool {
        let Job::Binary(file, _) = self else { return true };
        let extension = file.path.extension().unwrap_or_default();
        file.text.len() >= LARGE_OBJECT && !LIBRARY_EXTENSIONS.iter().any(|library| extension == *library)
    }
}

pub struct Plan<'a> {
    pub jobs: Vec<Job<'a>>,
    /// The CPU of the whole program.
    pub arch: Arch,
    pub cpu: Cpu,
    pub context: Context<'a>,
}

impl<'a> Plan<'a> {
    pub fn new(inputs: &'a [SourceFile], context: Context<'a>) -> Result<Self, Failure> {
        let jobs = jobs(inputs, context)?;
        let first_source = jobs.iter().find(|job| matches!(job, Job::Source(..)));
        let arch = match (first_source, &context.options.arch, jobs.first()) {
            (Some(job), ..) | (None, None, Some(job)) => job.first_file_and_arch().1.clone(),
            (None, Some(name), _) => Arch::find(name, context)?,
            (None, None, None) => Arch::find(context.registry.default_cpu(), context)?,
        };
        if !context.options.objects_only {
            jobs.iter().try_for_each(|job| require_related(job, &arch))?;
        }
        Ok(Plan { jobs, cpu: arch.encoder(context.options)?.cpu(), arch, context })
    }

    /// Whether to load the jobs in parallel. A thread would add 9% to a link of two small objects with newlib.
    pub fn is_worth_threads(&self) -> bool {
        self.jobs.len() >= MANY_JOBS || self.jobs.iter().filter(|job| job.may_be_slow()).count() > 1
    }

    /// The first file of each job that is source, with what it is read as.
    pub fn sources(&self) -> impl Iterator<Item = (&SourceFile, &Target)> {
        self.jobs.iter().filter_map(|job| match job {
            Job::Source(sources, target) => Some((&sources[0], target)),
            Job::Binary(..) => None,
        })
    }
}

fn jobs<'a>(inputs: &'a [SourceFile], context: Context) -> Result<Vec<Job<'a>>, Failure> {
    let registry = context.registry;
    let fallback = if inputs.len() > 1 { inputs.iter().find_map(|input| cpu_named_by(input, context)) } else { None };
    let mut jobs = Vec::new();
    let mut rest = inputs;
    while let Some(first) = rest.first() {
        let mut taken = 1;
        if let Some(arch) = cpu_of_binary(first, context)? {
            jobs.push(Job::Binary(first, arch));
        } else {
            let target = Target::of(first, fallback.as_deref(), context)?;
            if target.joins_files() || context.options.joins_sources {
                taken = rest
                    .iter()
                    .take_while(|input| {
                        !registry.is_binary(&input.text) && registry.cpu_of_script(&input.path).is_none()
                    })
                    .count();
            }
            rest[..taken].iter().try_for_each(|input| require_source(input, context))?;
            jobs.push(Job::Source(&rest[..taken], target));
        }
        rest = &rest[taken..];
    }
    Ok(jobs)
}

/// The CPU of an object or a library. `None` for any other file.
fn cpu_of_binary(input: &SourceFile, context: Context) -> Result<Option<Arch>, Failure> {
    if !portable::recognize(&input.text) {
        let registry = context.registry;
        return registry
            .recognize(&input.text)
            .or_else(|| registry.cpu_of_script(&input.path))
            .map(|cpu| Arch::find(cpu, context))
            .transpose();
    }
    let identities = portable::identities(input).map_err(Failure::input)?;
    let arch = Arch::of_object(&identities[0], context)?;
    for member in &identities[1..] {
        let own = Arch::of_object(member, context)?;
        if !own.is_related_to(&arch) || own.fingerprint() != arch.fingerprint() {
            let message = format!("the objects in {} are not all for one CPU and description", input.path.display());
            return Err(Failure::input(error(None, message).help("assemble them again, and make a new archive")));
        }
    }
    Ok(Some(arch))
}

/// The CPU that an input itself says that it is for.
fn cpu_named_by(input: &SourceFile, Context { registry, .. }: Context) -> Option<String> {
    if portable::recognize(&input.text) {
        let Identity { cpu, provenance } = portable::identities(input).ok()?.swap_remove(0);
        return provenance.description.is_none().then(|| cpu.name.into_owned());
    }
    let by_extension = || registry.syntax_of_extension(&input.path)?.only_cpu;
    match registry.recognize(&input.text).or_else(by_extension).or_else(|| registry.cpu_of_script(&input.path)) {
        Some(cpu) => Some(cpu.to_owned()),
        None => SettingsLine::find(input).ok()?.arch,
    }
}

/// A failed build may leave an object empty, and as a source that would silently add nothing.
fn require_source(input: &SourceFile, context: Context) -> Result<(), Failure> {
    let extension = input.path.extension().unwrap_or_default();
    let has_binary_name = BINARY_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known));
    let is_damaged = has_binary_name && (input.text.is_empty() || input.text.contains(&0));
    if !is_damaged && !context.options.links_only {
        return Ok(());
    }
    let fault = if input.text.is_empty() { "is empty" } else { "is not an object or a library that wes knows" };
    let refusal = error(None, format!("{} {fault}", input.path.display()));
    Err(Failure::input(refusal.help("make it again from its source, for this CPU")))
}

fn require_related(job: &Job, arch: &Arch) -> Result<(), Failure> {
    let (file, own) = job.first_file_and_arch();
    let path = file.path.display();
    if !own.is_related_to(arch) {
        let message = format!("{path} is for {}, which cannot be linked with {}", own.name, arch.name);
        let lacks_description = own.fingerprint().is_some() && arch.fingerprint().is_none();
        let help = if lacks_description { "give its description with -a" } else { "name only inputs for one CPU" };
        return Err(Failure::input(error(None, message).help(help)));
    }
    // An opcode may have changed, and nothing else would show it.
    if matches!(job, Job::Binary(..)) && own.fingerprint() != arch.fingerprint() {
        let message = format!("{path} was assembled with another description of {} than the rest", own.name);
        return Err(Failure::input(error(None, message).help("assemble all the sources again with one description")));
    }
    Ok(())
}
