//! Why a symbol is in the program: the chain of references that keeps it.

use std::fmt::Write;

use wes_core::text::nearest;
use wes_core::{Fallible, Place, Term, error};

use super::Gnu;
use super::live::{Cause, Live, Root, Step};
use super::references::describe;
use crate::linker::{Definer, ObjectId, Program, SectionRef};

/// One end of a chain: a symbol of an object.
type Subject = (ObjectId, wes_core::SymbolId);

fn reason(root: Root) -> &'static str {
    match root {
        Root::Entry => "is the entry",
        Root::Kept => "is in a KEEP of the script",
        Root::Vital => "is read by the CPU itself",
        Root::Retained => "is a note, or has the flag R",
        Root::Requested => "is asked for by the command line or by EXTERN",
        Root::UsedByScript => "is used by the script",
        Root::Exported => "is there for other programs to call",
        Root::Customary => "is run by start-up code",
        Root::First => "comes first in a program that names no entry",
    }
}

fn symbol_name(program: &Program, (object, symbol): Subject) -> String {
    let object = program.object(object);
    format!("`{}`", (program.spelling)(object.names.bytes(object.symbols[symbol].name)))
}

/// The definitions of a name, which may be mangled or not. If there are none, the imports of it.
fn subjects(program: &Program, name: &str) -> Vec<Subject> {
    let is_named = |own: &[u8]| {
        let spelled = || (program.spelling)(own);
        own == name.as_bytes() || own.starts_with(b"_") && spelled().strip_prefix(name).is_some_and(is_end_of_name)
    };
    let mut definitions = Vec::new();
    let mut imports = Vec::new();
    for (id, linked) in program.objects.entries() {
        for (symbol, declared) in linked.object.symbols.all.entries() {
            if !is_named(linked.object.names.bytes(declared.name)) {
                continue;
            }
            match program.definition(id, symbol) {
                Some(definition) if definition == (id, symbol) && declared.is_defined() => definitions.push(definition),
                _ => imports.push((id, symbol)),
            }
        }
    }
    if definitions.is_empty() { imports } else { definitions }
}

/// A function of C++ may be named without its parameters.
fn is_end_of_name(rest: &str) -> bool {
    rest.is_empty() || rest.starts_with('(')
}

/// One line for each section on the way from a step back to its root.
fn write_chain(program: &Program, live: &Live, mut step: Step, mut subject: String, text: &mut String) {
    // The section that `subject` lies in is no user of it.
    let mut is_own_section = matches!(step.term, Term::Section(_));
    loop {
        match step.term {
            Term::Symbol(symbol) if !symbol_name(program, (step.object, symbol)).starts_with("`.L") => {
                subject = symbol_name(program, (step.object, symbol))
            }
            Term::Section(section) => {
                let user = describe(program, SectionRef { object: step.object, section });
                if !std::mem::take(&mut is_own_section) {
                    let _ = writeln!(text, "  {subject} is used by {user}");
                }
                subject = user;
            }
            _ => {}
        }
        match step.cause {
            Cause::Step(earlier) => step = live.steps[earlier as usize],
            Cause::Root(root) => {
                let _ = writeln!(text, "  {subject} {}", reason(root));
                return;
            }
        }
    }
}

/// One line for each library member on the way from an object back to the command line.
fn write_members(program: &Program, mut object: ObjectId, text: &mut String) {
    let users = program.first_users();
    while let Some(global) = program.objects[object].wanted_for {
        let user = users[global].filter(|&user| user < object);
        let member = program.object(object).path.display();
        let needer =
            user.map_or("the command line or the script".into(), |user| program.object(user).path.to_string_lossy());
        let _ = writeln!(text, "  {member} came in for `{}`, which {needer} needs", program.spelled(global));
        let Some(user) = user else { return };
        object = user;
    }
}

impl Gnu<'_> {
    /// The answer to one `--why`.
    pub(super) fn explain(&self, program: &Program, live: &Live, name: &str) -> Fallible<String, Place> {
        let assigned = self.script.names.find(name.as_bytes());
        let mut assignments = self.script.assignments.iter().filter(|assignment| assignment.is_active);
        if let Some(assignment) = assignments.rfind(|assignment| Some(assignment.name) == assigned) {
            let line = self.script.sources.line(assignment.span.start);
            let place = line.map_or("the linker".into(), |(file, line)| format!("{}:{line}", file.display()));
            return Ok(format!("`{name}` is defined by {place}\n"));
        }
        let subjects = subjects(program, name);
        let Some(&first) = subjects.first() else {
            let defined = program.globals.iter().filter(|global| global.definer != Definer::Nothing);
            return Err(error(None, format!("--why asks about `{name}`, but no file of the link has that symbol"))
                .suggest(nearest(name.as_bytes(), defined.map(|global| program.names.bytes(global.name))))
                .help("a library member that nothing needs is no part of the link")
                .warning());
        };
        if program.object(first.0).symbols[first.1].is_defined() {
            return Ok(subjects.into_iter().map(|subject| self.explain_definition(program, live, subject)).collect());
        }
        let mut text = format!("`{name}` is not defined by any object\n");
        let is_use =
            |step: &&Step| subjects.iter().any(|&(id, symbol)| (step.object, step.term) == (id, Term::Symbol(symbol)));
        match live.steps.iter().find(is_use) {
            Some(&step) => write_chain(program, live, step, format!("`{name}`"), &mut text),
            None => {
                let _ = writeln!(
                    text,
                    "  {} names it, in no section that is in use",
                    program.object(first.0).path.display()
                );
                write_members(program, first.0, &mut text);
            }
        }
        Ok(text)
    }

    fn explain_definition(&self, program: &Program, live: &Live, (object, symbol): Subject) -> String {
        let name = symbol_name(program, (object, symbol));
        let path = program.object(object).path.display();
        let home = program.object(object).symbols[symbol].section.map(|section| SectionRef { object, section });
        let mut text = match home {
            Some(at) => format!("{name} is in {}\n", describe(program, at)),
            None => format!("{name} is a number that {path} defines\n"),
        };
        let step_at = |term| live.steps.iter().find(|step| step.object == object && step.term == term);
        match step_at(Term::Symbol(symbol)).or_else(|| step_at(Term::Section(home?.section))) {
            Some(&step) => write_chain(program, live, step, name, &mut text),
            None => {
                text += match (home, self.settings.collects_garbage) {
                    (None, _) => "  nothing that is in use refers to it\n",
                    (Some(_), true) => "  nothing that is in use refers to it, so it is dropped\n",
                    (Some(_), false) => "  nothing that is in use refers to it, so --gc-sections would drop it\n",
                };
                write_members(program, object, &mut text);
            }
        }
        text
    }
}
