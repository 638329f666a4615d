//! What some programs of a workspace build to, to tell whether an edit changes them.

use std::path::PathBuf;

use wes_core::{Level, Report};
use wes_driver::trial::{Lines, Linking, Made};
use wes_link::comparison::{Difference, FormerNames, Snapshot};

use crate::Workspace;

pub(crate) struct Outcome {
    /// The messages that fail the build.
    failures: Vec<Report>,
    /// Of the link that the user makes, if the workspace knows enough to make it.
    linked: Snapshot,
    /// Of a link with made-up addresses, which any objects allow.
    probed: Snapshot,
}

impl Workspace<'_> {
    /// Each of `programs` is a list of inputs. They are linked together, since they may share names.
    pub(crate) fn outcome(&self, programs: &[Vec<PathBuf>]) -> Outcome {
        let mut reports = Vec::new();
        let mut objects = Vec::new();
        for inputs in programs {
            match self.trial(inputs, Linking::Never, Lines::Skipped) {
                Ok((trial, _)) => {
                    reports.extend(trial.reports);
                    objects.extend(trial.result.into_objects());
                }
                Err(failure) => reports.extend_from_slice(failure.reports()),
            }
        }
        let mut linked = Snapshot::default();
        let is_link_known = programs.len() == 1 || self.registry.has_placement_file(&self.options);
        if is_link_known && let Ok((trial, _)) = self.trial(&programs.concat(), Linking::IfWhole, Lines::Skipped) {
            reports.extend(trial.reports);
            if let Made::Program(program) = &trial.result {
                linked = Snapshot::of(program);
            }
        }
        reports.retain(|report| report.is_error() || (report.level == Level::Warning && self.options.deny_warnings));
        Outcome { failures: reports, linked, probed: Snapshot::probe(objects, &FormerNames::new()) }
    }
}

impl Outcome {
    /// How `after` differs, if it does. `renamed` is an export that is meant to go.
    pub(crate) fn change_to(&self, after: &Outcome, renamed: Option<&str>) -> Option<String> {
        let is_new = |report: &&Report| self.failures.iter().all(|old| old.message != report.message);
        if after.failures.len() > self.failures.len() {
            let cause = after.failures.iter().find(is_new).unwrap_or(&after.failures[0]);
            return Some(cause.message.clone());
        }
        if after.failures.len() < self.failures.len() {
            return Some("a name that is in error now would mean something else".to_owned());
        }
        let is_meant =
            |difference: &Difference| matches!(difference, Difference::Export(name) if Some(&**name) == renamed);
        let differences = [self.probed.differences(&after.probed), self.linked.differences(&after.linked)];
        differences.iter().flatten().find(|difference| !is_meant(difference)).map(Difference::to_string)
    }
}
