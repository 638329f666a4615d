//! The shape of a configuration: blocks of entries, each with attributes. Expressions go into an object of their own.

use pest::Parser;
use pest::error::{ErrorVariant, InputLocation};
use pest::iterators::Pair;
use pest_derive::Parser;
use wes_core::text::{alternatives, nearest};
use wes_core::{BinaryOp, Binding, Expr, Fallible, Object, ScopeId, Span, SymbolId, UnaryOp, error, limits};

#[derive(Parser)]
#[grammar = "ld65/config.pest"]
struct Grammar;

/// A piece of the configuration.
#[derive(Clone)]
pub struct Item<'a> {
    pair: Pair<'a, Rule>,
    /// The whole file, and the position at which it starts.
    file: &'a [u8],
    start: u32,
}

/// The text with a stand-in for each byte that is not ASCII, which keeps every offset.
pub fn ascii(file: &[u8]) -> String {
    file.iter().map(|&byte| if byte.is_ascii() { char::from(byte) } else { '?' }).collect()
}

pub fn blocks<'a>(text: &'a str, file: &'a [u8], span: Span) -> Fallible<impl Iterator<Item = Item<'a>>> {
    let at = |offset: usize| Span { start: span.start + offset as u32, end: span.start + offset as u32 + 1 };
    if let Some(offset) = too_deep(text) {
        return Err(error(
            at(offset),
            format!("this expression nests deeper than the limit of {}", limits::EXPRESSION_DEPTH),
        ));
    }
    let pairs = Grammar::parse(Rule::config, text).map_err(|failure| {
        let (InputLocation::Pos(offset) | InputLocation::Span((offset, _))) = failure.location;
        let rules =
            if let ErrorVariant::ParsingError { positives, .. } = failure.variant { positives } else { Vec::new() };
        let mut wanted: Vec<_> = rules.into_iter().filter_map(describe).collect();
        wanted.sort_unstable();
        wanted.dedup();
        let help = if text[offset..].starts_with("0x") {
            "a hexadecimal number starts with `$`"
        } else {
            "an entry is `NAME: attribute = value, ...;`, and a value may use `+ - * /` and parentheses"
        };
        error(at(offset), format!("expected {} here", alternatives(wanted))).help(help)
    })?;
    Ok(pairs.filter(|pair| pair.as_rule() == Rule::block).map(move |pair| Item { pair, file, start: span.start }))
}

fn describe(rule: Rule) -> Option<&'static str> {
    Some(match rule {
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

/// Where parentheses nest too deep for a parser that recurses.
fn too_deep(text: &str) -> Option<usize> {
    let mut depth = 0u32;
    let mut closer = None;
    text.bytes().position(|byte| {
        match (closer, byte) {
            (Some(end), _) if byte == end || byte == b'\n' => closer = None,
            (Some(_), _) => {}
            (_, b'#') => closer = Some(b'\n'),
            (_, b'"') => closer = Some(b'"'),
            (_, b'(') => depth += 1,
            (_, b')') => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > limits::EXPRESSION_DEPTH
    })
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
    pub fn span(&self) -> Span {
        let start = self.start + self.pair.as_span().start() as u32;
        Span { start, end: start + self.text().len() as u32 }
    }

    pub fn text(&self) -> &'a str {
        // An expression takes the blanks and comments after it with it.
        let text = self.pair.as_str();
        if self.pair.as_rule() == Rule::text { text } else { text.split('#').next().unwrap_or(text).trim_end() }
    }

    fn parts(&self) -> impl Iterator<Item = Item<'a>> + use<'a> {
        let file = self.file;
        let start = self.start;
        let is_mark = |pair: &Pair<Rule>| {
            matches!(pair.as_rule(), Rule::open | Rule::close | Rule::colon | Rule::semicolon | Rule::parenthesis)
        };
        self.pair.clone().into_inner().filter(move |pair| !is_mark(pair)).map(move |pair| Item { pair, file, start })
    }

    /// The name of a block, an entry or an attribute, and its entries, its attributes or its value.
    pub fn split(&self) -> (Item<'a>, impl Iterator<Item = Item<'a>> + use<'a>) {
        let mut parts = self.parts();
        (parts.next().unwrap_or_else(|| self.clone()), parts)
    }

    /// One of `choices`, in any case. `what` names them in the error.
    pub fn choice<T: Copy>(&self, what: &str, choices: &[(&str, T)]) -> Fallible<T> {
        let text = self.text();
        let names = || choices.iter().map(|(name, _)| name);
        choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|&(_, value)| value).ok_or_else(|| {
            error(self.span(), format!("`{}` is not {what}", wes_core::text::brief(text.as_bytes())))
                .suggest(nearest(text.as_bytes(), names()))
                .help(format!("choose {}", alternatives(names())))
        })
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
        let (first, mut rest) = self.split();
        let second = rest.next().filter(|_| self.pair.as_rule() == Rule::pair);
        Ok((first, second.ok_or_else(|| error(self.span(), "expected `AREA: symbol` here"))?))
    }

    /// A file name, as the pieces between which the name of the main output goes.
    pub fn file_name(&self) -> Fallible<Vec<String>> {
        let range = self.pair.as_span();
        let text = match self.pair.as_rule() {
            Rule::output => "%O".into(),
            Rule::text => String::from_utf8_lossy(&self.file[range.start() + 1..range.end() - 1]),
            _ => {
                return Err(error(self.span(), "expected a file name here")
                    .help("write `%O`, `\"name\"`, or `\"\"` for no file"));
            }
        };
        Ok(text.replace("%%", "\n").split("%O").map(|piece| piece.replace('\n', "%")).collect())
    }

    /// `start` is the value of `%S`.
    pub fn expression(&self, object: &mut Object, start: i64) -> Fallible<Expr> {
        let (first, mut rest) = self.split();
        match self.pair.as_rule() {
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
                let is_negated =
                    self.parts().filter(|part| part.pair.as_rule() == Rule::sign && part.text() == "-").count() % 2
                        == 1;
                let value = rest.last().unwrap_or(first).expression(object, start)?;
                if is_negated { object.exprs.unary(UnaryOp::Negate, value, self.span()) } else { Ok(value) }
            }
            Rule::number => {
                let value = self
                    .text()
                    .strip_prefix('$')
                    .map_or_else(|| self.text().parse(), |digits| i64::from_str_radix(digits, 16));
                value.map(Expr::number).map_err(|_| error(self.span(), "this number does not fit in 63 bits"))
            }
            Rule::start => Ok(Expr::number(start)),
            Rule::name => Ok(Expr::symbol(required_symbol(object, self.text(), self.span()))),
            _ => Err(error(self.span(), "expected a number here")),
        }
    }
}
