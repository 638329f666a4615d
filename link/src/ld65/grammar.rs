//! The shape of a configuration: blocks of entries, each with attributes. Expressions go into an object of their own.

use pest::Parser;
use pest_derive::Parser;
use wes_core::text::{alternatives, brief, nearest};
use wes_core::{BinaryOp, Binding, Expr, Fallible, Object, ScopeId, Span, SymbolId, UnaryOp, error};

use crate::parse::{self, DepthGuard, Document, GrammarRule};

#[derive(Parser)]
#[grammar = "ld65/config.pest"]
struct Grammar;

pub type Item<'a> = parse::Item<'a, Rule>;

pub fn document(bytes: &[u8], whole: Span) -> Document<'_> {
    let text = bytes.iter().map(|&byte| if byte.is_ascii() { char::from(byte) } else { '?' }).collect();
    Document::new(bytes, text, whole)
}

pub fn blocks<'a>(document: &'a Document) -> Fallible<Vec<Item<'a>>> {
    check_depth(document)?;
    document.parse::<Grammar, _>(Rule::config).map_err(|failure| {
        let help = if document.text[failure.offset..].starts_with("0x") {
            "a hexadecimal number starts with `$`"
        } else {
            "an entry is `NAME: attribute = value, ...;`, and a value may use `+ - * /` and parentheses"
        };
        let wanted = alternatives(failure.descriptions());
        error(document.span(failure.offset, 1), format!("expected {wanted} here")).help(help)
    })
}

fn check_depth(document: &Document) -> Fallible {
    let mut depth = DepthGuard::new("this expression");
    // The byte that ends the current comment or string.
    let mut closer = None;
    for (offset, byte) in document.text.bytes().enumerate() {
        match (closer, byte) {
            (Some(end), _) if byte == end || byte == b'\n' => closer = None,
            (None, b'#') => closer = Some(b'\n'),
            (None, b'"') => closer = Some(b'"'),
            (None, b'(' | b')') => depth.count(byte, document.span(offset, 1))?,
            _ => {}
        }
    }
    Ok(())
}

impl GrammarRule for Rule {
    const STRING: Self = Rule::text;

    fn is_punctuation(self) -> bool {
        matches!(self, Rule::open | Rule::close | Rule::colon | Rule::semicolon | Rule::parenthesis | Rule::EOI)
    }

    fn description(self) -> Option<&'static str> {
        Some(match self {
            Rule::open => "`{`",
            Rule::close => "`}`",
            Rule::colon => "`:`",
            Rule::semicolon => "`;`",
            Rule::parenthesis => "`)`",
            Rule::name | Rule::block | Rule::entry | Rule::attribute | Rule::config => "a name",
            Rule::number | Rule::factor | Rule::sum | Rule::product => "a value",
            _ => return None,
        })
    }

    fn trim(self, matched: &str) -> &str {
        if self == Rule::text {
            return matched;
        }
        matched.split('#').next().unwrap_or(matched).trim_end()
    }
}

/// Finds or adds the symbol that the configuration shares with the objects under this name.
pub fn shared_symbol(object: &mut Object, name: &str, span: Span) -> SymbolId {
    let id = object.symbols.mention(ScopeId::GLOBAL, object.names.intern(name.as_bytes()), span);
    object.symbols[id].binding = Binding::Global;
    id
}

/// Likewise, for a symbol that something must define.
pub fn required_symbol(object: &mut Object, name: &str, span: Span) -> SymbolId {
    let id = shared_symbol(object, name, span);
    object.symbols[id].is_referenced = true;
    id
}

impl<'a> Item<'a> {
    /// The name of a block, an entry or an attribute, and its entries, its attributes or its value.
    pub fn split(&self) -> (Item<'a>, impl Iterator<Item = Item<'a>> + use<'a>) {
        let mut parts = self.parts();
        (parts.next().unwrap_or_else(|| self.clone()), parts)
    }

    /// One of `choices`, in any case. `what` names them in the error.
    pub fn choice<T: Copy>(&self, what: &str, choices: &[(&str, T)]) -> Fallible<T> {
        let text = self.text();
        if let Some(&(_, value)) = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)) {
            return Ok(value);
        }
        let names = || choices.iter().map(|(name, _)| name);
        Err(error(self.span(), format!("`{}` is not {what}", brief(text.as_bytes())))
            .suggest(nearest(text.as_bytes(), names()))
            .help(format!("choose {}", alternatives(names()))))
    }

    pub fn switch(&self) -> Fallible<bool> {
        self.choice("a setting", &[("yes", true), ("no", false), ("true", true), ("false", false)])
    }

    pub fn name(&self) -> Fallible<&'a str> {
        let is_name = Grammar::parse(Rule::name, self.text()).is_ok_and(|name| name.as_str() == self.text());
        if is_name { Ok(self.text()) } else { Err(error(self.span(), "expected a name here")) }
    }

    /// The two names of `AREA: symbol`.
    pub fn pair(&self) -> Fallible<(Item<'a>, Item<'a>)> {
        if self.rule() != Rule::pair {
            return Err(error(self.span(), "expected `AREA: symbol` here"));
        }
        Ok(self.first_parts::<2>().into())
    }

    /// A file name, as the pieces between which the name of the main output goes.
    pub fn file_name(&self) -> Fallible<Vec<String>> {
        let text = match self.rule() {
            Rule::output => "%O".into(),
            Rule::text => String::from_utf8_lossy(self.word()),
            _ => {
                return Err(error(self.span(), "expected a file name here")
                    .help("write `%O`, `\"name\"`, or `\"\"` for no file"));
            }
        };
        // `%%` is a percent sign. A line feed holds its place, since no string contains one.
        Ok(text.replace("%%", "\n").split("%O").map(|piece| piece.replace('\n', "%")).collect())
    }

    /// `start` is the value of `%S`.
    pub fn expression(&self, object: &mut Object, start: i64) -> Fallible<Expr> {
        let (first, mut rest) = self.split();
        match self.rule() {
            Rule::sum | Rule::product => {
                let mut left = first.expression(object, start)?;
                while let Some((operator, right)) = rest.next().zip(rest.next()) {
                    let op = match operator.text() {
                        "+" => BinaryOp::Add,
                        "-" => BinaryOp::Subtract,
                        "*" => BinaryOp::Multiply,
                        _ => BinaryOp::Divide,
                    };
                    let right = right.expression(object, start)?;
                    left = object.exprs.binary(op, left, right, operator.span())?;
                }
                Ok(left)
            }
            Rule::factor => {
                let minus_signs = self.parts().filter(|part| part.rule() == Rule::sign && part.text() == "-").count();
                let value = rest.last().unwrap_or(first).expression(object, start)?;
                if minus_signs % 2 == 1 { object.exprs.unary(UnaryOp::Negate, value, self.span()) } else { Ok(value) }
            }
            Rule::number => {
                let value = match self.text().strip_prefix('$') {
                    Some(digits) => i64::from_str_radix(digits, 16),
                    None => self.text().parse(),
                };
                value.map(Expr::number).map_err(|_| error(self.span(), "this number does not fit in 63 bits"))
            }
            Rule::start => Ok(Expr::number(start)),
            Rule::name => Ok(Expr::symbol(required_symbol(object, self.text(), self.span()))),
            _ => Err(error(self.span(), "expected a number here")),
        }
    }
}
