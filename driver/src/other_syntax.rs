//! Noticing that a source that failed is plainly in another syntax.
//!
//! The syntax is never guessed, since `lda 0` means different things in different ones. But trying the others tells
//! which `-x` to recommend.

use wes_core::text::alternatives;
use wes_core::{Assembled, Binding, Level, Report};

use crate::family::Context;
use crate::registry::SYNTAXES;
use crate::target::{Arch, Target};

fn errors(reports: &[Report]) -> impl Iterator<Item = &Report> {
    reports.iter().filter(|report| report.is_error())
}

/// The line of the main source at which reading first went wrong.
fn first_line(reports: &[Report]) -> Option<u32> {
    let place = errors(reports).next()?.place.as_ref()?;
    Some(place.calls.last().map_or(place.line, |call| call.line))
}

fn imports(assembled: &Assembled) -> usize {
    let symbols = assembled.object.symbols.all.iter();
    symbols.filter(|symbol| symbol.binding != Binding::Local && !symbol.is_defined()).count()
}

fn has_bytes(assembled: &Assembled) -> bool {
    assembled.object.sections.iter().any(|section| section.size > 0)
}

/// Adds the advice to the first error of `failed`, if `attempt` does much better in another syntax.
pub fn advise(
    failed: &mut Assembled,
    target: &Target,
    context: Context,
    attempt: impl Fn(&Target) -> Option<Assembled>,
) {
    // A file whose extension names its syntax is in no other.
    if failed.is_laid_out
        || crate::registry::syntax_of_extension(&failed.object.path).is_some()
        || errors(&failed.reports)
            .next()
            .is_none_or(|first| first.level == Level::Fatal && first.message.contains("limit"))
    {
        return;
    }
    let own_errors = errors(&failed.reports).count();
    let mut best = (usize::MAX, Vec::new());
    for syntax in SYNTAXES.iter().filter(|syntax| syntax.name != target.syntax.name) {
        let arch = match syntax.cpu {
            _ if target.arch.family.syntaxes(&target.arch.name).contains(&syntax.name) => Some(target.arch.clone()),
            // One mistake in a program that otherwise works is no reason to name another CPU.
            Some(cpu) if context.options.arch.is_none() && (own_errors > 1 || !has_bytes(failed)) => {
                Arch::find(cpu, context).ok()
            }
            _ => None,
        };
        let Some(other) = arch.and_then(|arch| attempt(&Target { arch, syntax })) else { continue };
        let complaints = other.reports.iter().filter(|report| report.level >= Level::Warning).count();
        let got_further = own_errors >= 3
            && (complaints + imports(&other) / 4) * 4 <= own_errors
            && first_line(&other.reports) > first_line(&failed.reports);
        // A syntax that imports what it cannot find has not done better for that.
        let score = errors(&other.reports).count() + imports(&other).saturating_sub(imports(failed));
        if (other.is_laid_out && has_bytes(&other) && score < own_errors || got_further) && score <= best.0 {
            best.1.retain(|_| score == best.0);
            best = (score, [best.1, vec![syntax.name]].concat());
        }
    }
    if let Some(first) = failed.reports.iter_mut().find(|report| report.is_error()).filter(|_| !best.1.is_empty()) {
        let flags = alternatives(best.1.iter().map(|name| format!("-x {name}")));
        // A lone mistake that has a fix may be just that.
        if own_errors > 1 || first.fix.is_none() {
            (first.help, first.fix) = (Vec::new(), None);
        }
        first.help.push(format!(
            "this file is not in the {} syntax: use {flags}, or start it with the comment `wes: -x {}`",
            target.syntax.name, best.1[0]
        ));
        // The other errors have the same cause.
        failed.reports = vec![first.clone()];
    }
}
