//! Saying why no form fits, by finding the smallest change after which one would.

use wes_core::text::{alternatives, nearest, number};
use wes_core::{Diagnostic, Span, error};

use crate::Selection;
use crate::cores::{Lack, OF_CORE};
use crate::data::{ENTRIES, WORDS, text};
use crate::immediate::{expand_float, expand_modified, modified};
use crate::matcher::{ANY_SIZE, Miss, Request, find, fit, operand_of};
use crate::operands::{Arg, Args, Detail, IP, LSL, ROR, SHIFTS};
use crate::store::{WORD_BITS, as_word};
use crate::table::{
    Class, Features, Form, IN_IT, NARROW, NARROW_SIZE, QUIET, Rule, Source, Store, Type, UNIFIED, WIDE, Word,
};

pub const REGISTERS: [&str; 16] =
    ["r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12", "sp", "lr", "pc"];

pub fn register_name(class: Class, number: u32) -> String {
    match class {
        Class::Single | Class::SingleList => format!("s{number}"),
        Class::Double | Class::DoubleList => format!("d{number}"),
        _ => REGISTERS[number as usize & 15].to_owned(),
    }
}

/// The runs of registers in a set: `r0-r7`, `lr`.
pub fn register_ranges(class: Class, mut set: u32) -> Vec<String> {
    let mut ranges = Vec::new();
    while set != 0 {
        let first = set.trailing_zeros();
        let mut last = first + (set >> first).trailing_ones() - 1;
        if matches!(class, Class::Core | Class::List | Class::ShiftRegister) {
            // sp, lr and pc are each named alone.
            last = last.min(first.max(IP.into()));
        }
        let [from, to] = [first, last].map(|number| register_name(class, number));
        ranges.push(if first == last { from } else { format!("{from}-{to}") });
        set &= !(u32::MAX >> (31 - last));
    }
    ranges
}

struct Mismatch<'a> {
    request: Request,
    args: &'a Args,
    /// The whole instruction.
    span: Span,
    name: &'static str,
    selection: &'a Selection,
}

#[cold]
pub fn explain(request: Request, args: &Args, span: Span, selection: &Selection) -> Box<Diagnostic> {
    let span = args.last().map_or(span, |last| span.to(last.span));
    let mismatch = Mismatch { request, args, span, name: text(request.entry.text), selection };
    mismatch.of_context().unwrap_or_else(|| mismatch.of_operands())
}

/// For an instruction whose size was settled before its constant was known.
#[cold]
pub fn explain_late(request: Request, args: &Args, span: Span, selection: &Selection) -> Box<Diagnostic> {
    Mismatch { request, args, span, name: text(request.entry.text), selection }.of_operands()
}

impl Mismatch<'_> {
    fn would_fit(&self, request: Request) -> Option<&'static Form> {
        find(request, self.args).map(|found| found.fit.form)
    }

    /// The mnemonic with `s` added or taken away, if these operands fit that.
    fn other_flags(&self) -> Option<&'static str> {
        let is_other =
            |other: &str| other.strip_suffix('s') == Some(self.name) || self.name.strip_suffix('s') == Some(other);
        let entry = ENTRIES.iter().find(|entry| is_other(text(entry.text)))?;
        self.would_fit(Request { entry, ..self.request }).map(|_| text(entry.text))
    }

    fn with_flags_hint(&self, diagnostic: Box<Diagnostic>) -> Box<Diagnostic> {
        match self.other_flags() {
            Some(other) if other.len() > self.name.len() => {
                diagnostic.help(format!("`{other}` fits, if the flags may change"))
            }
            Some(other) => diagnostic.help(format!("`{other}` fits, if the flags need not be set")),
            None => diagnostic,
        }
    }

    /// The error if the operands are right for another width, syntax, place or core.
    fn of_context(&self) -> Option<Box<Diagnostic>> {
        self.of_width().or_else(|| self.of_syntax()).or_else(|| self.of_it_block()).or_else(|| self.of_core())
    }

    fn of_width(&self) -> Option<Box<Diagnostic>> {
        let Request { state, size, .. } = self.request;
        if size == ANY_SIZE {
            return None;
        }
        // Divided syntax asks for narrow forms by itself.
        let asked = if state & UNIFIED != 0 { NARROW | WIDE } else { WIDE };
        self.would_fit(Request { size: ANY_SIZE, state: state & !asked, ..self.request })?;
        let suffix = if size == NARROW_SIZE { ".n" } else { ".w" };
        let message = format!("`{}` has no {}-bit form with these operands here", self.name, 8 * size);
        Some(self.with_flags_hint(error(self.span, message).help(format!("remove `{suffix}`"))))
    }

    /// The state that the instruction would have in unified syntax.
    fn unified_state(&self) -> Features {
        let state = self.request.state | UNIFIED;
        if state & IN_IT == 0 { state & !QUIET } else { state }
    }

    fn of_syntax(&self) -> Option<Box<Diagnostic>> {
        if self.request.state & UNIFIED != 0 {
            return None;
        }
        self.would_fit(Request { state: self.unified_state(), ..self.request })?;
        let divided = error(self.span, "this instruction exists only in unified syntax, and the default is divided");
        Some(divided.help("put `.syntax unified` at the top of the file"))
    }

    fn of_it_block(&self) -> Option<Box<Diagnostic>> {
        let is_banned = self.request.entry.forms().iter().all(|form| form.unless & IN_IT != 0);
        if self.request.state & IN_IT == 0 || !is_banned {
            return None;
        }
        Some(error(self.span, format!("`{}` cannot be in an IT block", self.name)).help("branch around it instead"))
    }

    fn of_core(&self) -> Option<Box<Diagnostic>> {
        let Self { request, name, .. } = *self;
        let on_core =
            |features| self.would_fit(Request { state: self.unified_state() & !OF_CORE | features, ..request });
        let suffices = |features| on_core(features).is_some();
        let forms = request.entry.forms();
        if forms.iter().all(|form| form.needs & OF_CORE & !request.state != 0) {
            let needs = on_core(OF_CORE).unwrap_or(&forms[0]).needs;
            let Lack { subject, advice, flag } = self.selection.explain_lack(needs, suffices);
            return Some(error(self.span, format!("{subject} has no `{name}`")).advise_flag(advice, flag, &[]));
        }
        // The fewest features that do: those of the form, and those that a special register needs.
        let form = on_core(OF_CORE)?;
        let is_written = |word: &&Word| self.args.iter().any(|arg| arg.detail == Detail::Word(word.text));
        let needs = WORDS.iter().filter(is_written).fold(form.needs, |needs, word| needs | word.needs);
        let Lack { subject, advice, flag } = self.selection.explain_lack(needs, suffices);
        // A limit of the forms that this core does have is the more useful thing to hear.
        let has_near_miss = needs == form.needs && self.other_flags().is_none() && !self.misses().is_empty();
        if has_near_miss {
            let advice = format!("that is the limit on {subject}; as written {advice}");
            return Some(self.of_operands().advise_flag(advice, flag, &[]));
        }
        let lacking = error(self.span, format!("{subject} has no `{name}` with these operands"));
        Some(self.with_flags_hint(lacking).advise_flag(advice, flag, &[]))
    }

    /// The forms of the right shape that came nearest, each with its fault.
    fn misses(&self) -> Vec<(&'static Form, Miss)> {
        let candidates = self.request.entry.forms().iter();
        let candidates = candidates.filter(|form| form.shape == self.args.shape && self.request.admits(form));
        let mut misses: Vec<_> =
            candidates.filter_map(|form| Some((form, fit(form, self.args, self.request).err()?))).collect();
        let progress = |(form, miss): &(&Form, Miss)| match *miss {
            Miss::Operand(index) => match form.pieces()[index].source {
                Source::Operand(position) => position,
                Source::First(_) => 0,
            },
            // A 16-bit form that wants one register twice says little where a 32-bit form does not.
            Miss::Rule(Rule::Share(..)) if form.size == NARROW_SIZE && self.request.state & NARROW == 0 => 0,
            Miss::Rule(_) | Miss::TwoReturns(_) => u8::MAX,
        };
        let furthest = misses.iter().map(progress).max();
        misses.retain(|miss| Some(progress(miss)) == furthest);
        misses
    }

    fn of_operands(&self) -> Box<Diagnostic> {
        let misses = self.misses();
        let Some(&(form, miss)) = misses.last() else { return self.of_shape() };
        let operand = |index: usize| operand_of(&form.pieces()[index], self.args);
        match miss {
            Miss::TwoReturns(index) => {
                error(operand(index).span, "one instruction cannot load both lr and pc").help("leave one of them out")
            }
            Miss::Rule(Rule::Differ(first, second) | Rule::Lead(first, second)) => {
                error(operand(second.into()).span, "using one register in both places makes the result unpredictable")
                    .label(operand(first.into()).span, "the other place")
                    .help("use another register for one of them")
            }
            Miss::Rule(Rule::Share(first, second)) => {
                let help = match form.pieces()[usize::from(second)].kind().class {
                    Class::List => "add `!` after the base register",
                    _ => "move the value to the destination first",
                };
                error(operand(second.into()).span, "this must have the same register as the first operand")
                    .label(operand(first.into()).span, "the first operand")
                    .help(help)
            }
            Miss::Operand(index) => {
                let kind = |&(form, miss): &(&Form, Miss)| match miss {
                    Miss::Operand(index) => Some(form.pieces()[index].kind()),
                    _ => None,
                };
                self.of_operand(operand(index), &misses.iter().filter_map(kind).collect::<Vec<_>>())
            }
        }
    }

    /// `kinds` are the types, at least one, that the operand could have had.
    fn of_operand(&self, arg: Arg, kinds: &[&Type]) -> Box<Diagnostic> {
        let name = self.name;
        let last = kinds[kinds.len() - 1];
        let allowed = kinds.iter().fold(0, |allowed, kind| allowed | kind.allow);
        let registers = || alternatives(register_ranges(last.class, allowed));
        match (last.class, arg.detail) {
            _ if last.store == Store::Successor => {
                error(arg.span, "this must be the register after the one before it").help("use two moves instead")
            }
            (Class::Core | Class::Single | Class::Double | Class::ShiftRegister, _) => {
                let register = register_name(last.class, arg.expr.addend as u32);
                error(arg.span, format!("`{name}` cannot have {register} here")).help(format!("use {}", registers()))
            }
            (Class::List | Class::SingleList | Class::DoubleList, _) => match arg.expr.addend as u32 & !allowed {
                0 if last.class == Class::List => error(arg.span, format!("`{name}` cannot have this list here"))
                    .help("add `!` after the base register, or use `ldr` or `str`"),
                0 => {
                    error(arg.span, "the registers of this list must be consecutive").help("use one list for each run")
                }
                wrong => {
                    let wrong = alternatives(register_ranges(last.class, wrong));
                    error(arg.span, format!("the list of `{name}` cannot have {wrong}"))
                        .help(format!("use {}", registers()))
                }
            },
            (Class::Word, _) => {
                let words = kinds.iter().flat_map(|kind| &WORDS[kind.words.range()]);
                let words: Vec<_> =
                    words.filter(|word| word.needs & !self.request.state == 0).map(|word| text(word.text)).collect();
                let written = if let Detail::Word(word) = arg.detail { text(word) } else { "" };
                error(arg.span, format!("`{name}` cannot have this name here"))
                    .suggest(nearest(written.as_bytes(), &words))
                    .help(format!("choose {}", alternatives(words)))
            }
            (_, Detail::Shift(shift)) if allowed >> shift & 1 == 0 => {
                let shifts = SHIFTS.iter().enumerate().filter(|(index, _)| allowed >> index & 1 != 0);
                error(arg.span, format!("`{name}` cannot shift with `{}` here", SHIFTS[usize::from(shift)]))
                    .help(format!("use {}", alternatives(shifts.map(|(_, shift)| format!("`{shift}`")))))
            }
            (_, Detail::Part(_)) => error(arg.span, format!("`{name}` cannot hold this part of an address"))
                .help("`movw` and `movt` take 16 bits of one, and the 16-bit `movs` and `adds` take 8"),
            _ => self.of_value(arg, kinds),
        }
    }

    fn of_value(&self, arg: Arg, kinds: &[&Type]) -> Box<Diagnostic> {
        let name = self.name;
        let has = |store| kinds.iter().any(|kind| kind.store == store);
        if has(Store::Float) {
            let value = if arg.detail == Detail::Float {
                f64::from_bits(arg.expr.addend as u64)
            } else {
                arg.expr.addend as f64
            };
            let near = (0..256).map(expand_float).min_by(|a, b| (a - value).abs().total_cmp(&(b - value).abs()));
            let bits = if name.ends_with("64") { value.to_bits() } else { (value as f32).to_bits().into() };
            return error(arg.span, format!("`{name}` cannot encode {value:?}")).help(format!(
                "the nearest that it can is {:?}; `vldr` with `={bits:#x}` loads the exact value",
                near.unwrap_or(0.0)
            ));
        }
        let integer = if arg.detail == Detail::Float { None } else { arg.expr.as_number() };
        let Some(value) = integer else {
            return error(arg.span, format!("`{name}` needs an integer here that is known above this line"))
                .help(format!("it takes {}", ranges(kinds)));
        };
        if has(Store::FieldWidth) || has(Store::FieldEnd) {
            return error(arg.span, format!("a field of {value} bits does not fit in the register there"))
                .help("the width is at least 1, and with the position at most 32");
        }
        if has(Store::Modified)
            && let Some(word) = as_word(value)
        {
            return error(arg.span, format!("`{name}` cannot encode {word:#x}"))
                .help(self.other_way(word as u32))
                .help(
                    "an immediate is 8 bits shifted left, or a byte repeated as 0x00XY00XY, 0xXY00XY00 or 0xXYXYXYXY",
                );
        }
        let is_whole_turn = matches!(arg.detail, Detail::Shift(LSL | ROR)) && value == WORD_BITS;
        let limit = if is_whole_turn { "0 to 31".into() } else { ranges(kinds) };
        let help = match arg.detail {
            Detail::Shift(_) => "change the shift".into(),
            _ if name.starts_with("mov") => format!("load it with `ldr {}, ={value:#x}`", self.first_register()),
            _ => "bring it into range, or put it in a register and use an instruction that takes one".into(),
        };
        error(arg.span, format!("`{name}` cannot have {} here; it takes {limit}", number(value))).help(help)
    }

    fn first_register(&self) -> String {
        register_name(Class::Core, self.args[0].expr.addend as u32)
    }

    /// The shortest way to the effect of an immediate that cannot be encoded.
    fn other_way(&self, value: u32) -> String {
        let name = self.name;
        let register = self.first_register();
        if name.starts_with("mov") {
            let low = value & 0xffff;
            let high = value >> 16;
            let top = if high == 0 { String::new() } else { format!(" and `movt {register}, #{high:#x}`") };
            return format!("write `ldr {register}, ={value:#x}`, or `movw {register}, #{low:#x}`{top}");
        }
        let low = value & 0xff << value.trailing_zeros();
        if ["add", "sub", "orr", "eor", "bic"].contains(&name) && modified(value - low).is_some() {
            return format!("do it in two steps, with #{:#x} and then #{low:#x}", value - low);
        }
        let near = (0..1 << 12).map(expand_modified).min_by_key(|near| near.abs_diff(value)).unwrap_or(0);
        format!("load it into a spare register, as in `ldr r12, ={value:#x}`; the nearest that fits is {near:#x}")
    }

    fn of_shape(&self) -> Box<Diagnostic> {
        let all = self.request.entry.forms();
        let mut forms: Vec<_> = all.iter().filter(|form| self.request.admits(form)).collect();
        if forms.is_empty() {
            forms.extend(all);
        }
        let mut usages: Vec<String> = Vec::new();
        for usage in forms.into_iter().map(|form| format!("`{}`", form.usage())) {
            if !usages.contains(&usage) {
                usages.push(usage);
            }
        }
        error(self.span, format!("`{}` does not take these operands", self.name))
            .help(format!("write {}", alternatives(usages)))
    }
}

/// The multiples of `step` from `min` to `max`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Values {
    step: u8,
    min: i32,
    max: i32,
}

impl Values {
    /// Whether `later`, which sorts after this, continues it or lies within it.
    fn can_absorb(&self, later: Values) -> bool {
        if self.step == later.step {
            return later.min <= self.max.saturating_add(self.step.into());
        }
        self.min <= later.min && later.max <= self.max
    }

    fn describe(self) -> String {
        let Values { step, min, max } = self;
        match step {
            _ if min == max => min.to_string(),
            _ if max == i32::MAX => "32 bits".into(),
            1 => format!("{min} to {max}"),
            _ => format!("a multiple of {step} from {min} to {max}"),
        }
    }
}

/// The values that some types take together.
pub fn ranges(kinds: &[&Type]) -> String {
    let mut all: Vec<_> = kinds.iter().map(|kind| Values { step: kind.step, min: kind.min, max: kind.max }).collect();
    all.sort_unstable();
    let mut merged: Vec<Values> = Vec::new();
    for values in all {
        match merged.iter_mut().find(|earlier| earlier.can_absorb(values)) {
            Some(earlier) => earlier.max = earlier.max.max(values.max),
            None => merged.push(values),
        }
    }
    alternatives(merged.into_iter().map(Values::describe))
}
