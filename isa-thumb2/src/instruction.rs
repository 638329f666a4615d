//! From one instruction's operands to its bytes, fixups and choices.
//!
//! A constant that is not known when its line is read gets a placeholder of the size that GNU as would give it. After
//! layout the forms are tried again with the value, so a late constant has every encoding that an early one has.

use wes_core::{
    Assembler, Base, BinaryOp, Cursor, Cycles, Expr, Fallible, Field, FieldId, Fixup, Form, Node, NodeId,
    OperandReader, RangeRule, Role, Span, Symbol, Term, Unknown, Value, error,
};
use wes_elf::is_function;

use crate::fit::{Fit, Found, Pending, find};
use crate::it::Slot;
use crate::mnemonic::{ALWAYS, HELIUM_HELP, ParsedMnemonic, VECTORISER_HELP};
use crate::operands::{Arg, Args, Detail, Keyword, built_in};
use crate::pool::LiteralSize;
use crate::request::{ANY_SIZE, Request};
use crate::table::{Class, NARROW, NARROW_SIZE, TABLE, TAG_CALL, TAG_FUTURE, TAG_IT, TAG_JUMP, WIDE};
use crate::{Thumb, fields, mismatch};

/// An instruction whose bits wait for a constant.
pub struct Late {
    request: Request,
    args: Args,
    span: Span,
    /// Stands for the bits.
    node: NodeId,
}

/// The target of an `adr` that gets bit 0 if it turns out to be a function.
pub struct Address {
    target: Expr,
    node: NodeId,
}

/// An expression that stands for `expr` until its node is given another.
pub fn changeable(asm: &mut Assembler, expr: Expr) -> (Expr, NodeId) {
    let node = asm.exprs.nodes.push(Node::Alias(expr));
    (Expr { term: Term::Node(node), addend: 0 }, node)
}

/// A fixup that supplies all of an instruction of `size` bytes.
pub fn whole_fixup(asm: &mut Assembler, expr: Expr, size: u8, span: Span) -> Fixup {
    let field = asm.field(asm.cpu.data_field(u32::from(size) * 8));
    Fixup { expr, span, offset: 0, field, rule: RangeRule::AsField }
}

impl Thumb {
    #[inline]
    pub(crate) fn assemble(
        &mut self,
        asm: &mut Assembler,
        spelling: ParsedMnemonic,
        span: Span,
        cursor: &mut Cursor,
        reader: &mut dyn OperandReader,
    ) -> Fallible {
        let (request, slot) = self.begin(asm, spelling, span)?;
        self.keywords.read(asm, request.entry, cursor, reader, &mut self.args)?;
        self.encode(asm, request, slot, span)
    }

    /// Does what comes before the operands. An `it` may be put in, which moves the address that `.` stands for.
    #[inline(always)]
    pub(crate) fn begin(
        &mut self,
        asm: &mut Assembler,
        spelling: ParsedMnemonic,
        span: Span,
    ) -> Fallible<(Request, Slot)> {
        self.mapping.begin_code(asm, span);
        let slot = self.it.take_slot(asm, spelling, self.state, span)?;
        let request = Request {
            entry: spelling.entry(),
            state: self.state | slot.state,
            size: ANY_SIZE,
            condition: spelling.condition,
        };
        self.args.clear();
        Ok((request.at_width(spelling.width), slot))
    }

    /// Emits the instruction whose operands are in [`Thumb::args`].
    #[inline(always)]
    pub(crate) fn encode(&mut self, asm: &mut Assembler, request: Request, slot: Slot, span: Span) -> Fallible {
        let (found, is_literal) = match find(request.known_plan(&self.args, &mut self.plans), request, &self.args) {
            Some(found) => (found, false),
            None if self.args.len() == 2 && self.args.has(1, Class::Literal) => {
                (self.load_literal(asm, request, span)?, true)
            }
            None => return Err(self.refusal(asm, request, span)),
        };
        let form = found.fit.form;
        let rule = form.rule();
        if let Some(objection) = rule.objection {
            TABLE.raise(objection, asm, span)?;
        }
        if found.fit.pending == Pending::Label
            && let Some(&Arg { expr: Expr { term: Term::None, addend }, span, .. }) = self.args.last()
            && fields::of_form(form, None).role != Role::Branch
        {
            return Err(error(span, "this must be a label nearby, and is a plain number").help(format!(
                "`ldr r0, ={addend:#x}` loads the number, and `ldr r0, [r0]` then what is at that address"
            )));
        }
        let leaves = rule.tags & TAG_JUMP != 0 || found.fit.writes_pc(&self.args);
        if leaves || rule.tags & TAG_CALL != 0 {
            self.it.check_branch(slot, span)?;
        }
        self.used |= form.needs();
        self.may_have_relaxed = found.relaxes;
        if rule.tags & TAG_FUTURE != 0 {
            self.emit_future(asm, &found.fit);
            return Ok(());
        }
        if rule.tags & TAG_IT != 0 {
            asm.emit_bytes(&self.it.open(found.fit.bits as u16, asm.current_section(), span).to_le_bytes());
            return Ok(());
        }
        if is_literal {
            let field = found.fit.has_fixup().then(|| self.field(asm, &found.fit));
            self.args[1].expr = self.pools.note_load(asm, self.args[1], field, span);
        }
        self.emit_found(asm, found, request, span);
        // `tbb [pc, r0]` is followed by its table, so no pool may come there.
        let is_table_branch = self.args.has(0, Class::Open);
        if leaves && request.condition == ALWAYS && !is_table_branch {
            self.pools.note_barrier(asm, span);
        }
        Ok(())
    }

    #[cold]
    fn refusal(&self, asm: &Assembler, request: Request, span: Span) -> Box<wes_core::Diagnostic> {
        let is_vector_register = |arg: &&Arg| matches!(asm.sources.bytes(arg.span), [b'q' | b'Q', b'0'..=b'7']);
        match self.args.iter().find(is_vector_register) {
            Some(vector) => error(vector.span, "wes does not assemble the vector instructions of Helium (MVE)")
                .help(HELIUM_HELP)
                .help(VECTORISER_HELP),
            None => mismatch::explain(request, &self.args, span, &self.selection),
        }
    }

    /// `bf` and its kin, whose operands start with one label or more.
    #[cold]
    fn emit_future(&mut self, asm: &mut Assembler, fit: &Fit) {
        /// The label of `bfcsel` that follows its branch, and counts from the first label.
        const BRANCH_END: usize = 2;
        let mut fixups = Vec::new();
        for (position, mut field) in fields::of_labels(fit.form).enumerate() {
            let Arg { mut expr, span, .. } = self.args[position];
            if position == BRANCH_END {
                let node = asm.exprs.nodes.push(Node::Binary(BinaryOp::Subtract, expr, self.args[0].expr, span));
                expr = Expr { term: Term::Node(node), addend: 0 };
                field = Field { relative: None, role: Role::Immediate, ..field };
            }
            fixups.push(Fixup { expr, span, offset: 0, field: asm.field(field), rule: RangeRule::AsField });
        }
        asm.emit_form(Form { bytes: &fit.bits.to_le_bytes(), fixups: &fixups, cycles: Cycles::default() });
    }

    /// As the search in [`Thumb::encode`], for the rare second one.
    #[inline(never)]
    fn find_again(&mut self, request: Request, args: Args) -> Option<Found> {
        find(request.known_plan(&args, &mut self.plans), request, &args)
    }

    /// Turns `=value` into the address of a slot in the pool.
    fn load_literal(&mut self, asm: &mut Assembler, request: Request, span: Span) -> Fallible<Found> {
        let literal = self.args[1];
        let takes_literal = request.entry.expects[1] >> Class::Literal as u16 & 1 != 0;
        if takes_literal && matches!(literal.detail, Detail::None | Detail::MinusZero) {
            self.args.pop();
            let size = if self.args.has(0, Class::Double) { LiteralSize::Doubleword } else { LiteralSize::Word };
            let slot = self.pools.slot(asm, literal, size)?;
            self.args.push(Class::Value, Arg { expr: slot, ..literal });
        }
        self.find_again(request, self.args).ok_or_else(|| mismatch::explain(request, &self.args, span, &self.selection))
    }

    #[inline(always)]
    fn emit_found(&mut self, asm: &mut Assembler, found: Found, request: Request, span: Span) {
        let Found { fit, narrow, relaxes } = found;
        let size = fit.size;
        if fit.pending == Pending::Label && request.entry.name() == "adr" {
            self.prepare_thumb_bit(asm, &found);
        }
        let fixup = match fit.pending {
            Pending::Label | Pending::Part => Some(self.fixup(asm, &fit)),
            Pending::Constant => {
                let (expr, node) = changeable(asm, Expr::number(0));
                let request = request.at_width(if size == NARROW_SIZE { NARROW } else { WIDE });
                self.late.push(Late { request, args: self.args, span, node });
                Some(whole_fixup(asm, expr, size, span))
            }
            Pending::Nothing => None,
        };
        let bytes = fit.bits.to_le_bytes();
        let form = Form { bytes: &bytes[..size.into()], fixups: fixup.as_slice(), cycles: Cycles::default() };
        if size == NARROW_SIZE || !relaxes {
            return asm.emit_form(form);
        }
        // GNU as starts this at 16 bits even where a constant rules that form out, and the growth in its first sweep
        // decides the sizes of other instructions. So that form is offered here too, with no fixup.
        let narrow_fixup = narrow.map(|narrow| self.fixup(asm, &narrow));
        let narrow_bytes = narrow.map_or(0, |narrow| narrow.bits as u16).to_le_bytes();
        asm.offer_form(Form { bytes: &narrow_bytes, fixups: narrow_fixup.as_slice(), ..form });
        asm.offer_form(form);
        asm.emit_choice();
    }

    /// The `adr` of a function gives an odd address, as a pointer to Thumb code must be.
    fn prepare_thumb_bit(&mut self, asm: &mut Assembler, found: &Found) {
        let target = self.args[1].expr;
        if found.narrow.is_some() {
            let (expr, node) = changeable(asm, target);
            self.args[1].expr = expr;
            self.addresses.push(Address { target, node });
        } else if found.fit.size != NARROW_SIZE && names_function(asm, target, Symbol::is_defined) {
            // Where the size is not left to layout, GNU as knows only the functions above.
            self.args[1].expr.addend |= 1;
        }
    }

    /// The field for the last operand.
    #[inline]
    fn field(&mut self, asm: &mut Assembler, fit: &Fit) -> FieldId {
        let part = if let Some(&Arg { detail: Detail::Part(part), .. }) = self.args.last() { Some(part) } else { None };
        *self.fields.entry((fit.form.row().rule, part)).or_insert_with(|| asm.field(fields::of_form(fit.form, part)))
    }

    #[inline]
    fn fixup(&mut self, asm: &mut Assembler, fit: &Fit) -> Fixup {
        let Arg { mut expr, span, .. } = self.args[self.args.len() - 1];
        let field = self.field(asm, fit);
        if expr.term == Term::None && asm.fields()[field].role == Role::Branch {
            // The address of a function in ROM comes with its Thumb bit.
            expr.addend &= !1;
        }
        Fixup { expr, span, offset: 0, field, rule: RangeRule::AsField }
    }

    pub(crate) fn set_thumb_bits(&self, asm: &mut Assembler) {
        for &Address { target, node } in &self.addresses {
            if names_function(asm, target, |_| true) {
                asm.exprs.nodes[node] = Node::Alias(Expr { addend: target.addend | 1, ..target });
            }
        }
    }

    pub(crate) fn settle_late(&mut self, asm: &mut Assembler) {
        for late in std::mem::take(&mut self.late) {
            let node = late.node;
            let bits = self.late_bits(asm, late);
            if let Some(bits) = asm.diagnostics.check(bits) {
                asm.exprs.nodes[node] = Node::Alias(Expr::number(bits.into()));
            }
        }
    }

    fn late_bits(&mut self, asm: &mut Assembler, Late { request, mut args, span, .. }: Late) -> Fallible<u32> {
        for arg in args.iter_mut() {
            arg.expr = Expr::number(match asm.value(arg.expr) {
                Ok(Value { base: Base::Absolute, offset }) => offset,
                Ok(Value { base, .. }) | Err(Unknown::Needs(base)) => return Err(not_a_constant(asm, base, arg.span)),
                Err(why) => return Err(asm.explain(why, arg.span)),
            });
        }
        let found = self.find_again(request, args);
        let explain = || mismatch::explain_late(request, &args, span, &self.selection);
        let Found { fit, .. } = found.ok_or_else(explain)?;
        if let Some(objection) = fit.form.rule().objection {
            TABLE.raise(objection, asm, span)?;
        }
        Ok(fit.bits)
    }
}

fn names_function(asm: &Assembler, target: Expr, is_known: impl Fn(&Symbol) -> bool) -> bool {
    matches!(target.term, Term::Symbol(id) if is_function(&asm.symbols[id]) && is_known(&asm.symbols[id]))
}

#[cold]
fn not_a_constant(asm: &Assembler, base: Base, span: Span) -> Box<wes_core::Diagnostic> {
    let load = "load an address with `ldr r0, =name`, or with `movw` and `movt` and `:lower16:` and `:upper16:`";
    let Base::Symbol(symbol) = base else {
        return error(span, "this must be a constant, and is an address that the linker decides").help(load);
    };
    let name = asm.symbols[symbol].name;
    if let Keyword::Register(..) = built_in(asm.names.bytes(name)) {
        return error(span, format!("a constant must stand here, not the register `{}`", asm.names.show(name)))
            .help("use an instruction that takes such a register here");
    }
    let undefined = error(span, format!("`{}` is no register and no constant of this file", asm.names.show(name)));
    match asm.symbols.similar(symbol, &asm.names) {
        Some(similar) => undefined.help(format!("did you mean `{similar}`?")),
        None => undefined.help("define it with `.equ` or `.req`").help(load),
    }
}
