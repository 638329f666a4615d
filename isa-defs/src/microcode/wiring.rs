//! What is connected to the control ROMs: signals to their outputs, and counters and flags to their address lines.

use wes_core::text::nearest;
use wes_core::{Fallible, Span, error};

use super::Layers;
use crate::pattern::Quoted;
use crate::schema::AddressLines;
use crate::table::Table;

/// A set of signals, one bit each.
pub type Signals = u128;
const FIRST_SIGNAL: Signals = 1 << (Signals::BITS - 1);
/// The name of an output that is not connected.
const UNUSED: &str = "-";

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
        check_signals(&signals)?;
        let (document, lines) =
            layers.latest(|microcode| &microcode.address).ok_or_else(|| missing("`[microcode.address]`"))?;
        let span = document.span(lines);
        let lines = lines.get_ref();
        let line_count = count_lines(lines, span)?;
        check_byte_lines(lines, signals.len(), span)?;

        let mut wiring = Self {
            signals: signals.iter().map(|signal| signal.text).collect(),
            active_low: 0,
            buses: Vec::new(),
            step: lines.step.clone(),
            opcode: lines.opcode.clone(),
            byte: lines.byte.clone(),
            flags: lines.flags.iter().map(|(name, line)| (name.get_ref().as_str(), *line)).collect(),
            line_count,
            opcode_bits: opcode_bits(lines, table, span)?,
        };
        wiring.active_low = wiring.set_of(layers.strings(|microcode| &microcode.active_low))?;
        if let Some((document, buses)) = layers.latest(|microcode| &microcode.buses) {
            for (name, drivers) in buses {
                let drivers = wiring.set_of(drivers.iter().map(|driver| document.quoted(driver)))?;
                wiring.buses.push((name.get_ref(), drivers));
            }
        }
        Ok(wiring)
    }

    /// The size of the control word.
    pub fn word_bytes(&self) -> usize {
        self.signals.len().div_ceil(8)
    }

    pub fn set_of<'n>(&self, names: impl IntoIterator<Item = Quoted<'n>>) -> Fallible<Signals> {
        let mut set = 0;
        for name in names {
            let Some(index) = self.signals.iter().position(|signal| *signal == name.text && *signal != UNUSED) else {
                let similar = nearest(name.text.as_bytes(), &self.signals);
                return Err(error(name.span, format!("there is no signal `{}`", name.text)).suggest(similar));
            };
            set |= FIRST_SIGNAL >> index;
        }
        Ok(set)
    }

    /// Refuses signals of which two drive one bus.
    pub fn check_buses(&self, acting: Signals, span: Span) -> Fallible {
        let Some((bus, drivers)) = self.buses.iter().find(|(_, drivers)| (drivers & acting).count_ones() > 1) else {
            return Ok(());
        };
        let clashing = (0..self.signals.len()).filter(|index| drivers & acting & FIRST_SIGNAL >> index != 0);
        let names: Vec<&str> = clashing.map(|index| self.signals[index]).collect();
        Err(error(span, format!("{} drive the {bus} bus in the same step", names.join(" and ")))
            .help("move one of them to a step of its own"))
    }
}

fn check_signals(signals: &[Quoted]) -> Fallible {
    for (index, signal) in signals.iter().enumerate() {
        if index >= Signals::BITS as usize {
            return Err(error(signal.span, format!("the limit is {} signals", Signals::BITS)));
        }
        if signal.text != UNUSED && signals[..index].iter().any(|earlier| earlier.text == signal.text) {
            return Err(
                error(signal.span, "an earlier signal has this name").help("rename one; an unused output is `-`")
            );
        }
    }
    Ok(())
}

/// How many address lines a ROM needs. No line may be used twice.
fn count_lines(lines: &AddressLines, span: Span) -> Fallible<u8> {
    let mut all = [&lines.step[..], &lines.opcode, &lines.byte].concat();
    all.extend(lines.flags.values());
    all.sort_unstable();
    if let Some(pair) = all.windows(2).find(|pair| pair[0] == pair[1]) {
        return Err(error(span, format!("address line {} is used twice", pair[0])));
    }
    let count = all.last().map_or(0, |last| last.saturating_add(1));
    if count > LINES {
        return Err(error(span, format!("the highest address line allowed is {}", LINES - 1)));
    }
    Ok(count)
}

fn check_byte_lines(lines: &AddressLines, signals: usize, span: Span) -> Fallible {
    let bytes = signals.div_ceil(8);
    let choices = 1 << lines.byte.len();
    if lines.byte.is_empty() || bytes <= choices {
        return Ok(());
    }
    Err(error(span, format!("{signals} signals take {bytes} bytes, and `byte` can pick only {choices}"))
        .help("add a line to `byte`, or leave it out to get one image for each chip"))
}

/// See [`Wiring::opcode_bits`].
fn opcode_bits(lines: &AddressLines, table: &Table, span: Span) -> Fallible<Vec<u32>> {
    let width = lines.opcode.len() as u32;
    let lowest = lines.opcode_from_bit.map_or(table.unit_bits.saturating_sub(width), u32::from);
    if lowest + width > table.unit_bits {
        let message = format!("the opcode must lie within the first {} bits of an instruction", table.unit_bits);
        return Err(error(span, message));
    }
    Ok((lowest..lowest + width).map(|bit| table.cpu().bit_position(1, bit)).collect())
}
