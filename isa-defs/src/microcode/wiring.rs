//! What is connected to the control ROMs: signals to their outputs, and counters and flags to their address lines.

use wes_core::text::nearest;
use wes_core::{Fallible, error};

use super::Layers;
use crate::pattern::Quoted;
use crate::table::Table;

/// The first signal is the highest bit.
pub type Signals = u128;

/// The most address lines, which makes 1 MiB.
const LINES: u8 = 20;

pub struct Wiring<'a> {
    pub signals: Vec<&'a str>,
    pub active_low: Signals,
    pub buses: Vec<(&'a str, Signals)>,
    /// Address lines, the one for the lowest bit first.
    pub step: Vec<u8>,
    pub opcode: Vec<u8>,
    pub byte: Vec<u8>,
    pub flags: Vec<(&'a str, u8)>,
    pub line_count: u8,
    /// The positions of the opcode's bits in an instruction's bytes, lowest first.
    pub opcode_bits: Vec<u32>,
}

impl<'a> Wiring<'a> {
    pub fn new(layers: &Layers<'a>, table: &Table) -> Fallible<Self> {
        let missing = |what: &str| {
            error(layers.start(), format!("the description of {} has no {what}", table.name))
                .help("docs/cpu-description.md shows how to write it")
        };
        let signals = layers.strings(|microcode| &microcode.signals);
        if signals.is_empty() {
            return Err(missing("`signals` under `[microcode]`"));
        }
        for (index, signal) in signals.iter().enumerate() {
            if index >= Signals::BITS as usize {
                return Err(error(signal.span, format!("the limit is {} signals", Signals::BITS)));
            }
            if signal.text != "-" && signals[..index].iter().any(|earlier| earlier.text == signal.text) {
                return Err(
                    error(signal.span, "an earlier signal has this name").help("rename one; an unused output is `-`")
                );
            }
        }
        let (document, lines) =
            layers.latest(|microcode| &microcode.address).ok_or_else(|| missing("`[microcode.address]`"))?;
        let span = document.span(lines);
        let lines = lines.get_ref();
        let mut all: Vec<u8> = [&lines.step, &lines.opcode, &lines.byte]
            .into_iter()
            .flatten()
            .chain(lines.flags.values())
            .copied()
            .collect();
        all.sort_unstable();
        if let Some(pair) = all.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(error(span, format!("address line {} is used twice", pair[0])));
        }
        let line_count = all.last().map_or(0, |last| last.saturating_add(1));
        if line_count > LINES {
            return Err(error(span, format!("the highest address line allowed is {}", LINES - 1)));
        }
        if !lines.byte.is_empty() && signals.len().div_ceil(8) > 1 << lines.byte.len() {
            let message = format!(
                "{} signals take {} bytes, and `byte` can pick only {}",
                signals.len(),
                signals.len().div_ceil(8),
                1 << lines.byte.len()
            );
            return Err(
                error(span, message).help("add a line to `byte`, or leave it out to get one image for each chip")
            );
        }
        let width = lines.opcode.len() as u32;
        let lowest = lines.opcode_from_bit.map_or(table.unit_bits.checked_sub(width), |bit| Some(bit.into()));
        let lowest = lowest.filter(|lowest| lowest + width <= table.unit_bits);
        let lowest = lowest.ok_or_else(|| {
            error(span, format!("the opcode must lie within the first {} bits of an instruction", table.unit_bits))
        })?;

        let mut wiring = Self {
            signals: signals.iter().map(|signal| signal.text).collect(),
            active_low: 0,
            buses: Vec::new(),
            step: lines.step.clone(),
            opcode: lines.opcode.clone(),
            byte: lines.byte.clone(),
            flags: lines.flags.iter().map(|(name, line)| (name.get_ref().as_str(), *line)).collect(),
            line_count,
            opcode_bits: (lowest..lowest + width).map(|bit| table.cpu().bit_position(1, bit)).collect(),
        };
        wiring.active_low = wiring.set_of(layers.strings(|microcode| &microcode.active_low))?;
        if let Some((document, buses)) = layers.latest(|microcode| &microcode.buses) {
            for (name, drivers) in buses {
                wiring
                    .buses
                    .push((name.get_ref(), wiring.set_of(drivers.iter().map(|driver| document.quoted(driver)))?));
            }
        }
        Ok(wiring)
    }

    pub fn set_of<'n>(&self, names: impl IntoIterator<Item = Quoted<'n>>) -> Fallible<Signals> {
        names.into_iter().try_fold(0, |set, name| {
            let unknown = || {
                error(name.span, format!("there is no signal `{}`", name.text))
                    .suggest(nearest(name.text.as_bytes(), &self.signals))
            };
            let index =
                self.signals.iter().position(|signal| *signal == name.text && *signal != "-").ok_or_else(unknown)?;
            Ok(set | 1 << (Signals::BITS - 1) >> index)
        })
    }

    pub fn names_of(&self, set: Signals) -> Vec<&'a str> {
        self.signals
            .iter()
            .enumerate()
            .filter(|(index, _)| (set << index).leading_zeros() == 0)
            .map(|(_, name)| *name)
            .collect()
    }
}
