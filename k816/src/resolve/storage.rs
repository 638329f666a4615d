//! Where a var goes that has no address of its own.
//!
//! In K816 it is allocated in the current segment. In K65 it takes the address after the previous var.

use wes_core::{Fallible, error};

use super::{Program, ROOT};
use crate::syntax::dialect::Dialect;
use crate::syntax::{Node, Rule};

/// The var before, since the last `segment` line.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum PreviousVar {
    #[default]
    None,
    /// With the address after it.
    Pinned(i32),
    InDirectPage,
    InSegment,
}

/// What has come since the last `segment` line.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum SegmentUse {
    OnlyVars,
    Data,
    Code,
    /// There has been no such line.
    #[default]
    NotChosen,
}

pub enum Storage {
    At(i32),
    DirectPage,
    Segment,
}

impl Program<'_> {
    /// `variable` has no address and no `dp`.
    pub(super) fn storage(&mut self, variable: Node, name: Node) -> Fallible<Storage> {
        let progress = &self.units[name.unit()];
        if self.loaded.files[name.unit()].dialect == Dialect::K65 {
            match progress.previous_var {
                PreviousVar::Pinned(next) => return Ok(Storage::At(next)),
                PreviousVar::InDirectPage => return Ok(Storage::DirectPage),
                PreviousVar::None if progress.segment_use == SegmentUse::NotChosen => return self.first_k65_var(name),
                PreviousVar::None | PreviousVar::InSegment => {}
            }
        }
        if name.unit() == ROOT {
            self.check_for_rom(variable, name)?;
        }
        Ok(Storage::Segment)
    }

    /// K65 starts at 0, and counts on from one file to the next in the order of its project file.
    fn first_k65_var(&mut self, name: Node) -> Fallible<Storage> {
        let help = format!("give it an address, as in `var {} = 0x80`", name.show());
        if !self.units[name.unit()].imports.is_empty() {
            let message = format!("`{}` has no address, and no var above it in this file to follow", name.show());
            return Err(error(name.span(), message).help(help));
        }
        if name.unit() == ROOT {
            let message = format!("`{}` has no var above it to follow, so it is at address 0", name.show());
            self.report(error(name.span(), message).help(help).warning());
        }
        Ok(Storage::At(0))
    }

    /// Only the linker's configuration knows what is ROM, and a program that is loaded into RAM may keep vars with its
    /// code. So this goes by whether the source chose the place.
    fn check_for_rom(&mut self, variable: Node, name: Node) -> Fallible {
        let progress = &self.units[ROOT];
        let segment = self.show(progress.segment);
        let has_read_only_name = ["CODE", "RODATA"].contains(&&*segment);
        if !has_read_only_name && progress.segment_use != SegmentUse::Code {
            return Ok(());
        }
        let name_text = name.show();
        let message = format!("`{name_text}` is allocated in the segment {segment}, which is usually ROM");
        let in_rom = error(name.span(), message);
        let continues_list = variable.parent().first().index != variable.index && !variable.first().is(Rule::prefix);
        match progress.previous_var {
            PreviousVar::InDirectPage if continues_list => {
                Err(in_rom.help(format!("`dp` is for one name only: write `dp {name_text}`")))
            }
            PreviousVar::Pinned(next) if continues_list => {
                Err(in_rom.help(format!("an address is for one name only: give it its own, `= ${next:04X}`")))
            }
            _ if progress.segment_use == SegmentUse::OnlyVars => Ok(()),
            _ => {
                let warning = in_rom
                    .help("write `dp` before it, give it an address, or put it under `segment BSS`")
                    .help(format!("if the program runs in RAM, write `segment {segment}` above it"));
                self.report(warning.warning());
                Ok(())
            }
        }
    }
}
