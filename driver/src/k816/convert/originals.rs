//! Assembling the inputs, for the CPU that they were written for.

use wes_core::{Files, Object, Report, SourceFile, error};

use crate::comparison::{Difference, FormerNames, Snapshot};
use crate::family::Context;
use crate::trial::{Linking, Trial};
use crate::{Failure, Options};

/// What a program that does not build for ca65's default, the 6502, may be for.
const OTHER_CPUS: [&str; 3] = ["65816", "w65c02s", "6502x"];

pub struct Originals<'a> {
    inputs: &'a [SourceFile],
    options: Options,
    files: &'a dyn Files,
}

fn error_count(trial: &Trial) -> usize {
    trial.reports.iter().filter(|report| report.is_error()).count()
}

impl<'a> Originals<'a> {
    /// Unless the options name a CPU, the first for which all inputs assemble is taken. Gives that build too.
    pub fn new(inputs: &'a [SourceFile], options: &Options, files: &'a dyn Files) -> Result<(Self, Trial), Failure> {
        if let Some(binary) = inputs.iter().find(|input| crate::target::recognize(input).is_some()) {
            let message = format!("{} is an object or a library", binary.path.display());
            return Err(Failure::input(error(None, message).help("name its source, or declare it with `bind`")));
        }
        let options = Options { syntax: Some("ca65".into()), objects_only: true, debug_info: true, ..options.clone() };
        let may_guess = options.arch.is_none();
        let mut originals = Originals { inputs, options, files };
        let mut best = originals.trial()?;
        if may_guess && error_count(&best) == 0 {
            best.reports.extend(originals.warn_of_doubt()?);
        } else if may_guess {
            for cpu in OTHER_CPUS {
                originals.options.arch = Some(cpu.into());
                let trial = originals.trial()?;
                if error_count(&trial) < error_count(&best) {
                    best = trial;
                }
                if error_count(&best) == 0 {
                    break;
                }
            }
        }
        if error_count(&best) > 0 { Err(Failure::Input(best.reports)) } else { Ok((originals, best)) }
    }

    fn trial(&self) -> Result<Trial, Failure> {
        Trial::run(self.inputs, Context { options: &self.options, files: self.files }, Linking::Never, true)
    }

    /// A new object for each input. A link uses its objects up.
    pub fn objects(&self) -> Result<Vec<Object>, Failure> {
        Ok(self.trial()?.result.into_objects())
    }

    /// All the inputs, linked together.
    pub fn snapshot(&self) -> Result<Snapshot, Failure> {
        Ok(Snapshot::probe(self.objects()?, &FormerNames::new()))
    }

    /// A source that asks for the CPU, as with `.ifp816`, may assemble for both and give other bytes for each.
    fn warn_of_doubt(&self) -> Result<Option<Report>, Failure> {
        let options = Options { arch: Some(OTHER_CPUS[0].into()), ..self.options.clone() };
        let other = Originals { options, ..*self }.trial()?;
        if error_count(&other) > 0 {
            return Ok(None);
        }
        let other = Snapshot::probe(other.result.into_objects(), &FormerNames::new());
        if self.snapshot()?.differences(&other).iter().all(|difference| *difference == Difference::Operands) {
            return Ok(None);
        }
        let doubt = error(None, "the inputs are read as ca65 reads them by default, and would differ for the 65816");
        Ok(Some(*doubt.help("if you assemble them with `--cpu 65816`, add that here too").warning()))
    }
}
