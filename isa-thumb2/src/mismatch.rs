//! Saying why no form fits, by finding the smallest change after which one would.

use wes_core::text::{alternatives, nearest, number};
use wes_core::{Diagnostic, Span, error};
use wes_isa_defs::engine::{Candidate, Miss};
use wes_isa_defs::table::{self, Input, NumberRow, Step};

use crate::Selection;
use crate::cores::{Lack, OF_CORE};
use crate::fit::{Fit, Pending, find, fit, store};
use crate::immediate::{as_word, expand_float};
use crate::operands::{Arg, Args, Detail, RRX};
use crate::reference::{Sketch, ranges, register_name, register_ranges};
use crate::request::{ANY_SIZE, Request};
use crate::shape::SHIFTS;
use crate::table::{Class, Features, Form, IN_IT, NARROW, NARROW_SIZE, QUIET, TABLE, UNIFIED, WIDE, stems};

/// The names of the table's types for which there is more to say than their range.
const MODIFIED: &str = "mod";
const FLOAT: &str = "float";
const FIELD_WIDTH: &str = "width";

/// The first thing that is wrong with the operands for one candidate.
#[derive(Clone)]
enum Fault {
    /// The register at a position, or one of the list there, is none of these.
    Register(usize, u32),
    /// The value or the list at a position is none of this type.
    Value(usize, &'static NumberRow),
    /// A requirement of the table, with the positions of the first and the last operand that it is about.
    Requirement { row: u32, first: usize, last: usize },
}

/// How far the operands get with a candidate: the position of the fault, or this if each is right by itself.
const ALL_RIGHT: usize = usize::MAX;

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
    let mismatch = Mismatch { request, args, span, name: request.entry.name(), selection };
    mismatch.of_context().unwrap_or_else(|| mismatch.of_operands())
}

/// For an instruction whose size was settled before its constant was known.
#[cold]
pub fn explain_late(request: Request, args: &Args, span: Span, selection: &Selection) -> Box<Diagnostic> {
    Mismatch { request, args, span, name: request.entry.name(), selection }.of_operands()
}

impl Mismatch<'_> {
    fn would_fit(&self, request: Request) -> Option<Form> {
        find(&request.plan(self.args), request, self.args).map(|found| found.fit.form)
    }

    /// The mnemonic with `s` added or taken away, if these operands fit that.
    fn other_flags(&self) -> Option<&'static str> {
        let is_other =
            |other: &str| other.strip_suffix('s') == Some(self.name) || self.name.strip_suffix('s') == Some(other);
        let entry = stems().find(|entry| is_other(entry.name()))?;
        self.would_fit(Request { entry, ..self.request }).map(|_| entry.name())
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
        let is_banned = self.request.entry.forms().all(|form| form.row().when.clear & IN_IT != 0);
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
        if request.entry.forms().all(|form| form.needs() & OF_CORE & !request.state != 0) {
            let needs = on_core(OF_CORE).or(request.entry.forms().next())?.needs();
            let Lack { subject, advice, flag } = self.selection.explain_lack(needs, suffices);
            return Some(error(self.span, format!("{subject} has no `{name}`")).advise_flag(advice, flag, &[]));
        }
        // The fewest features that do: those of the form, and those that a special register needs.
        let form = on_core(OF_CORE)?;
        let is_written = |member: &&table::Member| self.args.iter().any(|arg| arg.detail == Detail::Word(member.word));
        let needs = TABLE.members.iter().filter(is_written).fold(form.needs(), |needs, member| needs | member.when.set);
        let Lack { subject, advice, flag } = self.selection.explain_lack(needs, suffices);
        // A limit of the forms that this core does have is the more useful thing to hear.
        let has_near_miss = needs == form.needs() && self.other_flags().is_none() && self.of_near_miss().is_some();
        if has_near_miss {
            let advice = format!("that is the limit on {subject}; as written {advice}");
            return Some(self.of_operands().advise_flag(advice, flag, &[]));
        }
        let lacking = error(self.span, format!("{subject} has no `{name}` with these operands"));
        Some(self.with_flags_hint(lacking).advise_flag(advice, flag, &[]))
    }

    /// The first fault of a candidate, in the order of the operands.
    fn fault(&self, candidate: &Candidate, args: &Args) -> Option<Fault> {
        let miss = fit(candidate, args, self.request).err()?;
        let mut faults = Vec::new();
        for register in &candidate.registers {
            let position = register.position as usize;
            if register.allowed.wrapping_shr(args[position].expr.addend as u32) & 1 == 0 {
                faults.push((position, Fault::Register(position, register.allowed as u32)));
            }
        }
        let mut scratch = Fit { form: Form(candidate.form), bits: 0, size: candidate.size, pending: Pending::Nothing };
        for value in &candidate.values {
            let (Some(position), Some(number)) = (value.operand.map(usize::from), value.number) else { continue };
            let list = TABLE.lists.iter().find(|list| list.number == number);
            if let Some(list) = list.filter(|list| args[position].expr.addend & !list.all != 0) {
                faults.push((position, Fault::Register(position, list.all as u32)));
            } else if store(value, args, self.request, &mut scratch).is_none() {
                faults.push((position, Fault::Value(position, TABLE.number(number))));
            }
        }
        if let Some((_, fault)) = faults.into_iter().min_by_key(|(position, _)| *position) {
            return Some(fault);
        }
        let Miss::Condition(index) = miss else { return None };
        let condition = &candidate.conditions[index];
        let positions = condition.formula.iter().filter_map(|step| match *step {
            Step::Input(Input::Register(position)) => Some(position as usize),
            Step::Input(Input::Operand(position)) => Some(position.into()),
            _ => None,
        });
        let (first, last) = (positions.clone().min()?, positions.max()?);
        // The table asks for two registers in a list where other forms take one.
        if first == last && args.has(last, Class::List) && args[last].expr.addend.count_ones() == 1 {
            return Some(Fault::Value(last, TABLE.number(candidate.value_of(last)?.number?)));
        }
        Some(Fault::Requirement { row: condition.row?, first, last })
    }

    /// How far the operands get with any candidate, and the faults of those with which they get so far.
    fn nearest_faults(&self, args: &Args) -> (Option<usize>, Vec<Fault>) {
        let mut faults = Vec::new();
        for candidate in &self.request.plan(args).candidates {
            let fault = self.fault(candidate, args);
            let progress = match fault {
                Some(Fault::Register(position, _) | Fault::Value(position, _)) => position,
                // A 16-bit form that wants one register twice says little where a 32-bit form does not.
                Some(Fault::Requirement { row, last, .. })
                    if (is_tie(row) || args.has(last, Class::List) && has_reason(row))
                        && candidate.size == NARROW_SIZE
                        && self.request.state & NARROW == 0 =>
                {
                    0
                }
                _ => ALL_RIGHT,
            };
            faults.push((progress, fault));
        }
        let furthest = faults.iter().map(|(progress, _)| *progress).max();
        (
            furthest,
            faults
                .into_iter()
                .filter(|(progress, _)| Some(*progress) == furthest)
                .filter_map(|(_, fault)| fault)
                .collect(),
        )
    }

    fn of_operands(&self) -> Box<Diagnostic> {
        self.of_near_miss().unwrap_or_else(|| self.of_shape())
    }

    /// The error if some form has operands of these classes.
    fn of_near_miss(&self) -> Option<Box<Diagnostic>> {
        let (progress, faults) = self.nearest_faults(self.args);
        let is_unreached = |&position: &usize| progress.is_none_or(|progress| progress < position);
        if let Some(diagnostic) =
            (0..self.args.len()).filter(is_unreached).find_map(|position| self.of_word(position, position))
        {
            return Some(diagnostic);
        } else if progress.is_none() {
            return (0..self.args.len()).find_map(|position| self.of_word(position, 0));
        }
        let allowed =
            faults.iter().fold(0, |all, fault| if let Fault::Register(_, own) = fault { all | own } else { all });
        let rows: Vec<_> = faults
            .iter()
            .filter_map(|fault| if let Fault::Value(_, row) = fault { Some(*row) } else { None })
            .collect();
        Some(match *faults.last()? {
            Fault::Requirement { row, first, last } => self.of_requirement(row, first, last),
            Fault::Register(position, _) if rows.is_empty() || !is_list(self.args.class(position)) => {
                self.of_register(position, allowed)
            }
            Fault::Register(position, _) | Fault::Value(position, _) => self.of_operand(position, &rows),
        })
    }

    /// The error if the operands would get as far as `goal` with another word or kind of shift at a position.
    fn of_word(&self, position: usize, goal: usize) -> Option<Box<Diagnostic>> {
        let name = self.name;
        let arg = self.args[position];
        let gets_there = |other: Arg| {
            let mut args = Args::default();
            for (index, &own) in self.args.iter().enumerate() {
                args.push(self.args.class(index), if index == position { other } else { own });
            }
            self.nearest_faults(&args).0.is_some_and(|progress| progress >= goal)
        };
        if let Detail::Shift(shift) = arg.detail {
            let kinds = (0..=RRX).filter(|&kind| gets_there(Arg { detail: Detail::Shift(kind), ..arg }));
            let kinds: Vec<_> = kinds.map(|kind| format!("`{}`", SHIFTS[usize::from(kind)])).collect();
            let diagnostic =
                error(arg.span, format!("`{name}` cannot shift with `{}` here", SHIFTS[usize::from(shift)]));
            return (!kinds.is_empty()).then(|| diagnostic.help(format!("use {}", alternatives(kinds))));
        } else if !self.args.has(position, Class::Word) {
            return None;
        }
        let words = (0..TABLE.words.len() as u16)
            .filter(|&word| !TABLE.word(word).is_numeral && gets_there(Arg::word(word, arg.span)));
        let words: Vec<_> = words
            .map(|word| TABLE.word_text(word))
            .filter(|word| crate::shape::class_of_word(word) == Class::Word)
            .collect();
        let written = if let Detail::Word(word) = arg.detail { TABLE.word_text(word) } else { "" };
        let diagnostic = error(arg.span, format!("`{name}` cannot have this name here"))
            .suggest(nearest(written.as_bytes(), &words));
        (!words.is_empty()).then(|| diagnostic.help(format!("choose {}", alternatives(words))))
    }

    fn of_requirement(&self, row: u32, first: usize, last: usize) -> Box<Diagnostic> {
        let (earlier, span) = (self.args[first].span, self.args[last].span);
        match self.args.class(last) {
            Class::List if has_reason(row) => {
                TABLE.explain_condition(Some(row), span).label(earlier, "the first operand")
            }
            _ if has_reason(row) => TABLE.explain_condition(Some(row), span),
            _ if is_tie(row) => error(span, "this must have the same register as the first operand")
                .label(earlier, "the first operand")
                .help("move the value to the destination first"),
            Class::Value => self.of_field_width(self.args[last]),
            Class::List if first == last => {
                error(span, "one instruction cannot load both lr and pc").help("leave one of them out")
            }
            _ => error(span, "using one register in both places makes the result unpredictable")
                .label(earlier, "the other place")
                .help("use another register for one of them"),
        }
    }

    fn of_register(&self, position: usize, allowed: u32) -> Box<Diagnostic> {
        let Arg { expr, span, .. } = self.args[position];
        let class = self.args.class(position);
        let name = self.name;
        let message = if is_list(class) {
            format!(
                "the list of `{name}` cannot have {}",
                alternatives(register_ranges(class, expr.addend as u32 & !allowed))
            )
        } else {
            format!("`{name}` cannot have {} here", register_name(class, expr.addend as u32))
        };
        error(span, message).help(format!("use {}", alternatives(register_ranges(class, allowed))))
    }

    /// `rows` are the types, at least one, that the operand could have had.
    fn of_operand(&self, position: usize, rows: &[&NumberRow]) -> Box<Diagnostic> {
        let name = self.name;
        let arg = self.args[position];
        match (self.args.class(position), arg.detail) {
            (Class::List, _) => error(arg.span, format!("`{name}` cannot have this list here"))
                .help("add `!` after the base register, or use `ldr` or `str`"),
            (Class::SingleList | Class::DoubleList, _) => {
                error(arg.span, "the registers of this list must be consecutive").help("use one list for each run")
            }
            (_, Detail::Part(_)) => error(arg.span, format!("`{name}` cannot hold this part of an address"))
                .help("`movw` and `movt` take 16 bits of one, and the 16-bit `movs` and `adds` take 8"),
            _ => self.of_value(arg, rows),
        }
    }

    fn of_field_width(&self, arg: Arg) -> Box<Diagnostic> {
        error(arg.span, format!("a field of {} bits does not fit in the register there", arg.expr.addend))
            .help("the width is at least 1, and with the position at most 32")
    }

    fn of_value(&self, arg: Arg, rows: &[&NumberRow]) -> Box<Diagnostic> {
        let name = self.name;
        let row_of = |kind: &str| rows.iter().find(|row| TABLE.text(row.name) == kind);
        if row_of(FLOAT).is_some() {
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
                .help(format!("it takes {}", ranges(rows)));
        };
        if row_of(FIELD_WIDTH).is_some() {
            return self.of_field_width(arg);
        }
        if let Some(modified) = row_of(MODIFIED)
            && let Some(word) = as_word(value)
        {
            return error(arg.span, format!("`{name}` cannot encode {word:#x}"))
                .help(self.other_way(word as u32, modified))
                .help(
                    "an immediate is 8 bits shifted left, or a byte repeated as 0x00XY00XY, 0xXY00XY00 or 0xXYXYXYXY",
                );
        }
        let limit = ranges(rows);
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
    fn other_way(&self, value: u32, modified: &NumberRow) -> String {
        let name = self.name;
        let register = self.first_register();
        if name.starts_with("mov") {
            let low = value & 0xffff;
            let high = value >> 16;
            let top = if high == 0 { String::new() } else { format!(" and `movt {register}, #{high:#x}`") };
            return format!("write `ldr {register}, ={value:#x}`, or `movw {register}, #{low:#x}`{top}");
        }
        let low = value & 0xff << value.trailing_zeros();
        let encodable =
            || (0..1 << modified.field.bits).filter_map(|bits| TABLE.load(modified, bits)).map(|value| value as u32);
        if ["add", "sub", "orr", "eor", "bic"].contains(&name) && encodable().any(|high| high == value - low) {
            return format!("do it in two steps, with #{:#x} and then #{low:#x}", value - low);
        }
        let near = encodable().min_by_key(|near| near.abs_diff(value)).unwrap_or(0);
        format!("load it into a spare register, as in `ldr r12, ={value:#x}`; the nearest that fits is {near:#x}")
    }

    fn of_shape(&self) -> Box<Diagnostic> {
        let all: Vec<_> = self.request.entry.forms().map(|form| (form, Sketch::new(form))).collect();
        let mut forms: Vec<_> = all
            .iter()
            .filter(|(form, sketch)| self.request.admits(*form, sketch.size(), sketch.has_literal()))
            .collect();
        if forms.is_empty() {
            forms.extend(&all);
        }
        let mut usages: Vec<String> = Vec::new();
        for usage in forms.into_iter().map(|(_, sketch)| format!("`{}`", sketch.usage())) {
            if !usages.contains(&usage) {
                usages.push(usage);
            }
        }
        error(self.span, format!("`{}` does not take these operands", self.name))
            .help(format!("write {}", alternatives(usages)))
    }
}

fn is_list(class: Class) -> bool {
    matches!(class, Class::List | Class::SingleList | Class::DoubleList)
}

/// Whether a requirement is that two operands of one name are equal.
fn is_tie(row: u32) -> bool {
    TABLE.conditions[row as usize].written.is_empty()
}

fn has_reason(row: u32) -> bool {
    !TABLE.conditions[row as usize].reason.is_empty()
}
