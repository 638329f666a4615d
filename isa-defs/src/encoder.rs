//! The encoder that a [`Table`] drives.

use std::sync::Arc;

use wes_core::{
    Assembler, Cpu, Cursor, Diagnostic, Encoder, Expr, Fallible, Fixup, Form, Kind, Mnemonic, Notation, Operand,
    OperandReader, RangeRule, Span, Token, Width, error,
};

use crate::Hooks;
use crate::codegen::BuiltIn;
use crate::mismatch::{Mismatch, missing_mnemonic};
use crate::plan::{Candidate, OperandPlan, Plans, Statement};
use crate::table::{Step, Table};

/// Encodes the instructions of one table. `H` adds what the table cannot say.
pub struct TableEncoder<H = ()> {
    hooks: H,
    state: EncoderState,
}

/// What a [`TableEncoder`] lets its [`Hooks`] see and change: the table, its flags, and the instruction at hand.
pub struct EncoderState {
    table: Arc<Table>,
    /// The flags that forms depend on; see [`Table::flag`].
    flags: u32,
    notation: Option<Notation>,
    plans: Plans,
    reading: Reading,
    fixups: Vec<Fixup>,
}

/// An instruction whose operands have been read.
#[derive(Default)]
struct Reading {
    /// Its expressions, in the order written.
    operands: Vec<Operand>,
    /// In [`Plans::all`].
    plan: usize,
    /// For each of the plan's candidates, the bits of its registers, if any has some.
    registers: Vec<u128>,
}

/// A set of a plan's candidates, one bit each.
type Candidates = u64;

/// The members of a set, narrowest first.
#[inline]
fn members(mut set: Candidates) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        index
    })
}

/// The value of one of a pseudo-instruction's formulas. An error is placed at the last operand that it uses.
#[inline(never)]
fn work_out(formula: &[Step], operands: &[Operand], mut span: Span, asm: &mut Assembler) -> Fallible<Operand> {
    let mut stack = Vec::new();
    for &step in formula {
        let mut pop = || stack.pop().expect("a formula is well formed");
        let value = match step {
            Step::Constant(value) => Expr::number(value),
            Step::Operand(index) => {
                span = operands[usize::from(index)].span;
                operands[usize::from(index)].expr
            }
            Step::Here => asm.address_expr(asm.here()),
            Step::Unary(op) => asm.exprs.unary(op, pop(), span)?,
            Step::Binary(op) => {
                let right = pop();
                let left = pop();
                asm.exprs.binary(op, left, right, span)?
            }
        };
        stack.push(value);
    }
    Ok(Operand { expr: stack[0], span, width: Width::ByValue, rule: RangeRule::AsField })
}

impl<H: Hooks> TableEncoder<H> {
    /// An encoder with the flags at their starting values.
    pub fn new(table: Arc<Table>) -> Self {
        let hooks = H::new(&table);
        let state = EncoderState {
            flags: table.initial_flags,
            table,
            notation: None,
            plans: Plans::default(),
            reading: Reading::default(),
            fixups: Vec::new(),
        };
        Self { hooks, state }
    }
}

impl EncoderState {
    /// The CPU's table.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// Whether one of the table's flags is set.
    pub fn has_flag(&self, name: &str) -> bool {
        self.flags & self.table.flag(name) != 0
    }

    /// Sets one of the table's flags. A name that it lacks changes nothing.
    pub fn set_flag(&mut self, name: &str) {
        self.flags |= self.table.flag(name);
    }

    /// Clears one of the table's flags. A name that it lacks changes nothing.
    pub fn clear_flag(&mut self, name: &str) {
        self.flags &= !self.table.flag(name);
    }

    /// How the syntax spells operands. It is known once an instruction has been read.
    pub fn notation(&self) -> Notation {
        self.notation.unwrap_or_default()
    }

    /// The expressions of the instruction that has been read, in the order written.
    pub fn operands(&mut self) -> &mut [Operand] {
        &mut self.reading.operands
    }

    /// The key of that instruction's mode, by its narrowest form. Empty if the form has a format of its own.
    pub fn mode(&self) -> &str {
        let form = self.plans.all[self.reading.plan].candidates[0].form;
        self.table.text(self.table.forms[form as usize].mode)
    }

    /// Finds the forms that the operands suit, and reads the expressions.
    #[inline(always)]
    fn read(
        &mut self,
        asm: &mut Assembler,
        mnemonic: Mnemonic,
        span: Span,
        cursor: &mut Cursor,
        reader: &mut dyn OperandReader,
        relatives: &[BuiltIn],
    ) -> Fallible {
        let table = &*self.table;
        let tokens = cursor.rest();
        let notation = &*self.notation.get_or_insert_with(|| reader.notation());
        let statement = Statement { table, mnemonic: mnemonic.0, flags: self.flags, tokens, notation };
        self.reading.plan = self.plans.find(statement, asm);
        let plan = &self.plans.all[self.reading.plan];
        let operands = &mut self.reading.operands;
        if plan.candidates.is_empty() {
            let name = table.mnemonic_name(mnemonic.0 as usize);
            return Err(Mismatch { table, relatives, name, span, operands: *cursor, notation }.explain(asm));
        }
        operands.clear();
        for &OperandPlan { tokens: run, role } in &plan.operands {
            reader.whole_operand(asm, run.of(tokens), role, operands)?;
        }
        if plan.has_registers || !plan.formulas.is_empty() {
            self.read_registers_and_formulas(asm, tokens, span)?;
        }
        cursor.skip(tokens.len());
        Ok(())
    }

    #[inline(never)]
    fn read_registers_and_formulas(&mut self, asm: &mut Assembler, tokens: &[Token], span: Span) -> Fallible {
        let table = &*self.table;
        let notation = &self.notation.unwrap_or_default();
        let Reading { operands, registers, plan } = &mut self.reading;
        let Plans { all, words, .. } = &mut self.plans;
        for formula in &all[*plan].formulas {
            operands.push(work_out(formula.of(&table.formulas), operands, span, asm)?);
        }
        registers.clear();
        for candidate in &all[*plan].candidates {
            registers.push(candidate.registers.iter().fold(0, |bits, slot| {
                let word = words.get(&tokens[slot.token as usize], table, &asm.names, notation).index;
                let number = word.and_then(|word| table.member(slot.members, word)).map_or(0, |member| member.number);
                bits | table.fields[usize::from(slot.field)].spread(number)
            }));
        }
        Ok(())
    }

    /// Emits the narrowest form that certainly fits, or else leaves those that may fit to layout.
    #[inline(always)]
    fn emit(&mut self, asm: &mut Assembler) -> Fallible {
        let Reading { operands, registers, plan } = &self.reading;
        let fixups = &mut self.fixups;
        let plan = &self.plans.all[*plan];
        let mut set = Candidates::MAX >> (64 - plan.candidates.len());
        if operands.iter().any(|operand| operand.width != Width::ByValue) {
            set = narrow_by_widths(&plan.candidates, set, operands)?;
        }
        let mut has_offered = false;
        loop {
            let index = set.trailing_zeros() as usize;
            set &= set - 1;
            let candidate = &plan.candidates[index];
            let fixed = candidate.bits | if plan.has_registers { registers[index] } else { 0 };
            // If nothing fits, the widest form gives the most useful error.
            let encoded = match set == 0 && !has_offered {
                true => encode(candidate, operands, fixups, None),
                false => encode(candidate, operands, fixups, Some(asm)),
            };
            if let Some((bits, is_certain)) = encoded {
                if is_certain && !has_offered {
                    asm.emit_packed(fixed | bits, candidate.size, fixups, candidate.cycles);
                    return Ok(());
                }
                offer(asm, fixed | bits, candidate, fixups);
                has_offered = true;
                set = if is_certain { 0 } else { set };
            }
            if set == 0 {
                asm.emit_choice();
                return Ok(());
            }
        }
    }
}

/// The bits of a form's known values, and whether it certainly fits; `None` if it certainly does not. The other values
/// become `fixups`. With no assembler to ask, the form is taken whatever they are.
#[inline(always)]
fn encode(
    candidate: &Candidate,
    operands: &[Operand],
    fixups: &mut Vec<Fixup>,
    mut asm: Option<&mut Assembler>,
) -> Option<(u128, bool)> {
    let mut bits = 0;
    let mut is_certain = true;
    fixups.clear();
    for value in &candidate.values {
        let Operand { expr, span, rule, .. } = &operands[usize::from(value.operand)];
        let field = &value.field;
        let fits = |number| field.check(number, *rule).is_ok();
        if field.relative.is_none() && expr.as_number().is_some_and(fits) {
            bits |= field.spread(expr.addend);
            continue;
        }
        if let Some(asm) = &mut asm {
            match field.relative.map_or_else(|| asm.number_if_cheap(*expr), |_| None) {
                Some(number) if !fits(number) => return None,
                known => is_certain &= known.is_some(),
            }
        }
        fixups.push(Fixup { expr: *expr, span: *span, offset: value.offset.into(), field: value.id, rule: *rule });
    }
    Some((bits, is_certain))
}

#[inline(never)]
fn offer(asm: &mut Assembler, bits: u128, candidate: &Candidate, fixups: &[Fixup]) {
    asm.offer_form(Form { bytes: &bits.to_le_bytes()[..candidate.size.into()], fixups, cycles: candidate.cycles });
}

#[inline(never)]
fn narrow_by_widths(candidates: &[Candidate], set: Candidates, operands: &[Operand]) -> Fallible<Candidates> {
    operands.iter().enumerate().try_fold(set, |set, (index, operand)| narrow_by_width(candidates, set, index, operand))
}

#[inline]
fn narrow_by_width(
    candidates: &[Candidate],
    set: Candidates,
    operand: usize,
    &Operand { width, span, .. }: &Operand,
) -> Fallible<Candidates> {
    let (Width::Forced(wanted) | Width::Needs(wanted) | Width::Prefers(wanted)) = width else { return Ok(set) };
    // The narrowest width that is enough and the widest of all, each with the forms that have it.
    let mut enough = (u8::MAX, 0);
    let mut widest = (0, 0);
    for index in members(set) {
        let field = candidates[index].field_of(operand);
        if field.relative.is_some() {
            return Ok(set);
        }
        let joined =
            |(bits, forms): (u8, Candidates)| (field.bits, 1 << index | if bits == field.bits { forms } else { 0 });
        if (wanted..=enough.0).contains(&field.bits) {
            enough = joined(enough);
        }
        if field.bits >= widest.0 {
            widest = joined(widest);
        }
    }
    match (width, enough) {
        (Width::Forced(_), (bits, _)) if bits != wanted => {
            Err(error(span, format!("this instruction has no form with an operand of {wanted} bits in this mode"))
                .help("leave out the size prefix"))
        }
        (Width::Prefers(_), (_, 0)) => Ok(widest.1),
        (_, (_, 0)) => {
            Err(error(span, format!("this operand is {wanted} bits wide; the instruction takes {}", widest.0)).help(
                "take a part of it, as `<` takes the low byte, or declare the symbol with a smaller address size",
            ))
        }
        (_, (_, forms)) => Ok(forms),
    }
}

impl<H: Hooks> Encoder for TableEncoder<H> {
    fn cpu(&self) -> Cpu {
        self.state.table.cpu()
    }

    fn lookup(&self, name: &[u8]) -> Option<Mnemonic> {
        self.state.table.mnemonic(name)
    }

    #[inline]
    fn instruction(
        &mut self,
        asm: &mut Assembler,
        mnemonic: Mnemonic,
        span: Span,
        operands: &mut Cursor,
        reader: &mut dyn OperandReader,
    ) -> Fallible {
        let Self { hooks, state } = self;
        let tokens = operands.rest();
        hooks.before_operands(state, asm, mnemonic, reader);
        state.read(asm, mnemonic, span, operands, reader, H::relatives())?;
        hooks.before_emitting(state, asm, mnemonic, tokens)?;
        state.emit(asm)?;
        hooks.after_emitting(asm, mnemonic);
        Ok(())
    }

    fn explain_missing(&self, name: &[u8], span: Span) -> Option<Box<Diagnostic>> {
        missing_mnemonic(&self.state.table, H::relatives(), name, span)
    }

    /// `.setflag name`, `.clearflag name`, and those of the hooks.
    fn directive(
        &mut self,
        asm: &mut Assembler,
        name: &[u8],
        _: Span,
        operands: &mut Cursor,
        reader: &mut dyn OperandReader,
    ) -> Fallible<bool> {
        let change = match name {
            b"setflag" => EncoderState::set_flag,
            b"clearflag" => EncoderState::clear_flag,
            _ => return self.hooks.directive(&mut self.state, asm, name, operands, reader),
        };
        let flag = operands.expect_kind(Kind::NAME, "the name of a flag", &asm.names)?;
        let flag_name = asm.names.show(flag.name());
        if self.state.table.flag(&flag_name) == 0 {
            return Err(error(flag.span, "the CPU has no such flag").help("its description lists them under `[flags]`"));
        }
        change(&mut self.state, &flag_name);
        Ok(true)
    }

    fn mnemonics(&self) -> Vec<&str> {
        let table = &self.state.table;
        table.mnemonics.iter().map(|row| table.text(row.name)).collect()
    }

    fn finish(&mut self, asm: &mut Assembler) {
        self.hooks.finish(asm);
    }
}
