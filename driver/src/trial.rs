//! A build that goes as far as it can and keeps what it made, errors or not: for tools that study a program.

use wes_core::{Binding, Object, Origin, Report, SourceFile};
use wes_link::linker::{Input, Program};

use crate::Failure;
use crate::family::Context;
use crate::pipeline::{Job, Loaded, Plan, has_errors};
use crate::target::Target;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Linking {
    Always,
    /// Not a lone source that needs others, or that says nothing of where it goes.
    IfWhole,
    Never,
}

pub enum Made {
    Program(Box<Program>),
    Objects(Vec<Object>),
}

pub struct Trial {
    pub result: Made,
    pub reports: Vec<Report>,
    pub parses: bool,
    /// Every input was understood, so sizes and addresses are right even if some values were not.
    pub is_laid_out: bool,
    /// The first file of each unit that is source, with what it was read as.
    pub targets: Vec<(SourceFile, Target)>,
}

impl Made {
    pub fn into_program(self) -> Option<Program> {
        if let Made::Program(program) = self { Some(*program) } else { None }
    }

    /// Empty if they have been linked.
    pub fn into_objects(self) -> Vec<Object> {
        if let Made::Objects(objects) = self { objects } else { Vec::new() }
    }

    pub fn objects(&self) -> Vec<&Object> {
        match self {
            Made::Program(program) => program.objects.iter().map(|linked| &linked.object).collect(),
            Made::Objects(objects) => objects.iter().collect(),
        }
    }
}

fn is_whole(object: &Object, has_placement: bool) -> bool {
    let imports = object.symbols.all.iter().any(|symbol| symbol.binding != Binding::Local && !symbol.is_defined());
    let floats = object.sections.iter().any(|section| section.size > 0 && section.header.origin == Origin::Floating);
    !imports && (has_placement || !floats)
}

impl Trial {
    pub fn run(inputs: &[SourceFile], context: Context, linking: Linking, record_lines: bool) -> Result<Self, Failure> {
        let plan = Plan::new(inputs, context)?;
        let source = |job: &Job| match job {
            Job::Source(sources, target) => Some((sources[0].clone(), target.clone())),
            Job::Binary(..) => None,
        };
        let targets: Vec<_> = plan.jobs.iter().filter_map(source).collect();
        let Loaded { inputs: loaded, mut reports, is_laid_out, parses } = plan.load(record_lines)?;
        let has_placement = context.options.origin.is_some()
            || context.options.has_placement_file()
            || targets.iter().any(|(_, target)| target.syntax.joins_files);
        let links = match (linking, &loaded[..]) {
            (Linking::IfWhole, [Input::Object(object)]) => is_laid_out && is_whole(object, has_placement),
            (Linking::IfWhole, _) => is_laid_out,
            _ => linking == Linking::Always,
        };
        if !links {
            let object = |input| if let Input::Object(object) = input { Some(*object) } else { None };
            let result = Made::Objects(loaded.into_iter().filter_map(object).collect());
            return Ok(Trial { result, reports, parses, is_laid_out, targets });
        }
        match plan.link(loaded, has_errors(&reports)) {
            // Only line records can put such an error at its line.
            (Some(_), _, more) if has_errors(&more) && !record_lines => Self::run(inputs, context, linking, true),
            (Some(program), _, more) => {
                reports.extend(more);
                Ok(Trial { result: Made::Program(Box::new(program)), reports, parses, is_laid_out, targets })
            }
            (None, _, more) => {
                let mut unlinked = Self::run(inputs, context, Linking::Never, record_lines)?;
                unlinked.reports.extend(more);
                Ok(unlinked)
            }
        }
    }
}
