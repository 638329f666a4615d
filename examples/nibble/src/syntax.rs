//! A syntax of words, in which an operand comes before its mnemonic: `again: 1 add  again jnz`.

use wes::core::{
    Assembled, Assembler, Cursor, Encoder, Expr, Fallible, Kind, Notation, Operand, OperandReader, Origin, RangeRule,
    Role, ScopeId, SectionHeader, SectionKind, Shortest, SourceFile, Span, Syntax, Token, Unit, Width, error,
};
use wes::syntax::shared::instruction::predefine;

pub struct Postfix;

impl Syntax for Postfix {
    fn assemble(&self, unit: &Unit, mut encoder: Box<dyn Encoder>) -> Assembled {
        let mut asm = Assembler::for_unit(unit, encoder.cpu(), Box::new(Shortest));
        let origin = unit.origin.map_or(Origin::Floating, Origin::At);
        let header = SectionHeader::new(asm.names.intern(b"code"), SectionKind::Contents, origin, Span::NONE);
        let section = asm.add_section(header);
        asm.switch_section(section);
        predefine(&mut asm, unit);
        for source in unit.sources {
            let outcome = read(source, &mut asm, encoder.as_mut());
            asm.diagnostics.check(outcome);
        }
        encoder.finish(&mut asm);
        asm.finish()
    }
}

fn read(source: &SourceFile, asm: &mut Assembler, encoder: &mut dyn Encoder) -> Fallible {
    let (text, mut span) = asm.sources.add_file(&source.path, source.text.clone(), None)?;
    let mut operands = Vec::new();
    for word in text.split(u8::is_ascii_whitespace) {
        span.end = span.start + word.len() as u32;
        if let Some(label) = word.strip_suffix(b":") {
            let symbol = asm.symbols.mention(ScopeId::GLOBAL, asm.names.intern(label), span);
            asm.define_label(symbol, span)?;
        } else if let Some(mnemonic) = encoder.lookup(word) {
            asm.begin_line(span);
            encoder.instruction(asm, mnemonic, span, &mut Cursor::new(&operands, span), &mut Postfix)?;
            operands.clear();
        } else if let Ok(value) = wes::parse_number(&String::from_utf8_lossy(word), 10) {
            operands.push(Token { kind: Kind::NUMBER, value, span });
        } else if !word.is_empty() {
            operands.push(Token::named(Kind::NAME, asm.names.intern(word), span));
        }
        span.start = span.end + 1;
    }
    match operands.first() {
        Some(left) => Err(error(left.span, "no instruction takes this operand").help("write a mnemonic after it")),
        None => Ok(()),
    }
}

impl OperandReader for Postfix {
    fn notation(&self) -> Notation {
        Notation::PLAIN
    }

    fn operand(&mut self, asm: &mut Assembler, cursor: &mut Cursor, _: Role) -> Fallible<Operand> {
        let token = cursor.take();
        let mut expr = Expr::number(token.value);
        if token.kind == Kind::NAME {
            let symbol = asm.symbols.mention(ScopeId::GLOBAL, token.name(), token.span);
            expr = asm.reference(symbol);
        }
        Ok(Operand { expr, span: token.span, width: Width::ByValue, rule: RangeRule::AsField })
    }
}
