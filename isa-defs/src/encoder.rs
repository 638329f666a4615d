//! The encoder that a [`Table`] drives.

use std::ops::Deref;

use wes_core::{
    Assembler, Cpu, Cursor, Diagnostic, Encoder, Expr, Fallible, Fixup, Form, Kind, Mnemonic, Notation, Operand,
    OperandReader, RangeRule, Span, Token, Width, error,
};

use crate::codegen::BuiltIn;
use crate::mismatch::{Mismatch, missing_mnemonic};
use crate::plan::{Candidate, OperandPlan, Plans, Statement};
use crate::table::{FormRow, Step, Table};

/// Encodes the instructions of one table. `T` is a reference or a shared pointer to it.
pub struct TableEncoder<T = &'static Table> {
    table: T,
    /// CPUs to name when this one lacks an instruction or a mode.
    relatives: &'static [BuiltIn],
    /// The flags that forms depend on; see [`Table::flag`].
    pub flags: u32,
    notation: Option<Notation>,
    plans: Plans,
    reading: Reading,
    fixups: Vec<Fixup>,
}

/// An instruction whose operands have been read.
#[derive(Default)]
pub struct Reading {
    /// Its expressions, in the order written.
    pub operands: Vec<Operand>,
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
                let (right, left) = (pop(), pop());
                asm.exprs.binary(op, left, right, span)?
            }
        };
        stack.push(value);
    }
    Ok(Operand { expr: stack[0], span, width: Width::ByValue, rule: RangeRule::AsField })
}

impl<T: Deref<Target = Table>> TableEncoder<T> {
    pub fn new(table: T, relatives: &'static [BuiltIn]) -> Self {
        let flags = table.initial_flags;
        Self {
            table,
            relatives,
            flags,
            notation: None,
            plans: Plans::default(),
            reading: Reading::default(),
            fixups: Vec::new(),
        }
    }

    pub fn table(&self) -> &Table {
        &self.table
    }

    /// The instruction that [`TableEncoder::read`] has read. A CPU's own rules may change its operands.
    pub fn reading(&mut self) -> &mut Reading {
        &mut self.reading
    }

    /// The narrowest form of that instruction.
    pub fn narrowest_form(&self) -> &FormRow {
        &self.table.forms[self.plans.all[self.reading.plan].candidates[0].form as usize]
    }

    /// The first half of [`Encoder::instruction`]: finds the forms that the operands suit, and reads the expressions.
    #[inline(always)]
    pub fn read(
        &mut self,
        asm: &mut Assembler,
        mnemonic: Mnemonic,
        span: Span,
        cursor: &mut Cursor,
        reader: &mut dyn OperandReader,
    ) -> Fallible {
        let (table, tokens) = (&*self.table, cursor.rest());
        let notation = &*self.notation.get_or_insert_with(|| reader.notation());
        let statement = Statement { table, mnemonic: mnemonic.0, flags: self.flags, tokens, notation };
        self.reading.plan = self.plans.find(statement, asm);
        let (plan, operands) = (&self.plans.all[self.reading.plan], &mut self.reading.operands);
        if plan.candidates.is_empty() {
            let name = table.mnemonic_name(mnemonic.0 as usize);
            return Err(
                Mismatch { table, relatives: self.relatives, name, span, operands: *cursor, notation }.explain(asm)
            );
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
        let (table, notation) = (&*self.table, &self.notation.unwrap_or_default());
        let (Reading { operands, registers, plan }, Plans { all, words, .. }) = (&mut self.reading, &mut self.plans);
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

    /// The second half: emits the narrowest form that certainly fits, or else leaves those that may fit to layout.
    #[inline(always)]
    pub fn emit(&mut self, asm: &mut Assembler) -> Fallible {
        let (Reading { operands, registers, plan }, fixups) = (&self.reading, &mut self.fixups);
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
                (has_offered, set) = (true, if is_certain { 0 } else { set });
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
    let (mut bits, mut is_certain) = (0, true);
    fixups.clear();
    for value in &candidate.values {
        let (Operand { expr, span, rule, .. }, field) = (&operands[usize::from(value.operand)], &value.field);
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
    let (mut enough, mut widest) = ((u8::MAX, 0), (0, 0));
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

impl<T: Deref<Target = Table>> Encoder for TableEncoder<T> {
    fn cpu(&self) -> Cpu {
        self.table.cpu()
    }

    fn lookup(&self, name: &[u8]) -> Option<Mnemonic> {
        self.table.find_mnemonic(name).map(|index| Mnemonic(index as u32))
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
        self.read(asm, mnemonic, span, operands, reader)?;
        self.emit(asm)
    }

    fn explain_missing(&self, name: &[u8], span: Span) -> Option<Box<Diagnostic>> {
        missing_mnemonic(&self.table, self.relatives, name, span)
    }

    /// `.setflag name` and `.clearflag name`
    fn directive(
        &mut self,
        asm: &mut Assembler,
        name: &[u8],
        _: Span,
        operands: &mut Cursor,
        _: &mut dyn OperandReader,
    ) -> Fallible<bool> {
        if !matches!(name, b"setflag" | b"clearflag") {
            return Ok(false);
        }
        let flag = operands.expect_kind(Kind::NAME, "the name of a flag", &asm.names)?;
        match self.table.flag(&asm.names.show(flag.name())) {
            0 => {
                return Err(
                    error(flag.span, "the CPU has no such flag").help("its description lists them under `[flags]`")
                );
            }
            bit if name == b"setflag" => self.flags |= bit,
            bit => self.flags &= !bit,
        }
        Ok(true)
    }

    fn mnemonics(&self) -> Vec<&str> {
        self.table.mnemonics.iter().map(|row| self.table.text(row.name)).collect()
    }
}
