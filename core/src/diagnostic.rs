//! The one type for errors and warnings.
//!
//! While a unit is read its places are [`Span`]s. [`Sources::report`] turns them into [`Place`]s, which stand alone.

use crate::text::pasted_character;
use crate::{Expr, Exprs, Names, Place, Sources, Span, Symbols, limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Text that the source asked to print.
    Note,
    Warning,
    Error,
    /// An error after which reading on would only make noise or take long.
    Fatal,
}

/// A second place that explains a diagnostic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label<P> {
    pub place: P,
    pub text: String,
}

/// A replacement for the text at a place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fix<P> {
    pub place: P,
    pub replacement: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic<P = Span> {
    pub level: Level,
    /// The name of the rule, in a language whose rules have names.
    pub code: Option<&'static str>,
    pub message: String,
    pub place: Option<P>,
    pub labels: Vec<Label<P>>,
    /// How to put it right.
    pub help: Vec<String>,
    pub fix: Option<Fix<P>>,
}

/// A diagnostic that no longer needs its [`Sources`].
pub type Report = Diagnostic<Place>;

/// The error is boxed so that success, which is all but every result, stays small.
pub type Fallible<T = (), P = Span> = Result<T, Box<Diagnostic<P>>>;

/// Starts an error at a place: a [`Span`], a [`Place`] or an optional one.
#[cold]
pub fn error<P>(place: impl Into<Option<P>>, message: impl Into<String>) -> Box<Diagnostic<P>> {
    let (place, message) = (place.into(), message.into());
    Box::new(Diagnostic {
        level: Level::Error,
        code: None,
        message,
        place,
        labels: Vec::new(),
        help: Vec::new(),
        fix: None,
    })
}

impl<P: Clone> Diagnostic<P> {
    pub fn is_error(&self) -> bool {
        self.level >= Level::Error
    }

    pub fn at_level(mut self: Box<Self>, level: Level) -> Box<Self> {
        self.level = level;
        self
    }

    pub fn warning(self: Box<Self>) -> Box<Self> {
        self.at_level(Level::Warning)
    }

    pub fn fatal(self: Box<Self>) -> Box<Self> {
        self.at_level(Level::Fatal)
    }

    pub fn code(mut self: Box<Self>, code: &'static str) -> Box<Self> {
        self.code = Some(code);
        self
    }

    pub fn label(mut self: Box<Self>, place: impl Into<Option<P>>, text: impl Into<String>) -> Box<Self> {
        self.labels.extend(place.into().map(|place| Label { place, text: text.into() }));
        self
    }

    pub fn help(mut self: Box<Self>, text: impl Into<String>) -> Box<Self> {
        self.help.push(text.into());
        self
    }

    /// Offers the name that the one at this diagnostic's place is probably a typo for.
    pub fn suggest(mut self: Box<Self>, name: Option<String>) -> Box<Self> {
        let Some(replacement) = name else { return self };
        self.help.push(format!("did you mean `{replacement}`?"));
        self.fix = self.place.clone().map(|place| Fix { place, replacement });
        self
    }
}

impl Diagnostic {
    /// Points to the definition of the symbol that an expression's value comes from, if there is one.
    #[cold]
    pub fn trace(self: Box<Self>, expr: Expr, exprs: &Exprs, symbols: &Symbols, names: &Names) -> Box<Self> {
        let Some(symbol) = exprs.first_symbol(expr).map(|id| &symbols[symbols.behind_alias(id)]) else { return self };
        let verb = if symbol.is_defined() { "defined" } else { "declared" };
        match names.show(symbol.name) {
            name if name.is_empty() => self,
            name => self.label(symbol.span, format!("`{name}` is {verb} here")),
        }
    }
}

impl Sources {
    pub fn report(&self, diagnostic: Diagnostic) -> Report {
        let Diagnostic { level, code, message, place, labels, mut help, fix } = diagnostic;
        // Whichever parser has stumbled over such a character, it is the cause.
        let pasted =
            place.and_then(|span| pasted_character(self.bytes(Span { end: span.start.saturating_add(4), ..span })));
        help.extend(pasted.filter(|explanation| level >= Level::Error && *explanation != message));
        let label = |Label { place, text }| Some(Label { place: self.place(place)?, text });
        Report {
            level,
            code,
            message,
            place: place.and_then(|span| self.place(span)),
            labels: labels.into_iter().filter_map(label).collect(),
            help,
            fix: fix.and_then(|Fix { place, replacement }| Some(Fix { place: self.place(place)?, replacement })),
        }
    }
}

/// The messages of one unit or one link, kept within [`limits::MESSAGES`].
#[derive(Clone, Debug)]
pub struct Diagnostics<P = Span> {
    list: Vec<Diagnostic<P>>,
    errors: usize,
    warnings: usize,
    stopped: bool,
}

impl<P> Default for Diagnostics<P> {
    fn default() -> Self {
        Self { list: Vec::new(), errors: 0, warnings: 0, stopped: false }
    }
}

impl<P: Clone + PartialEq> Diagnostics<P> {
    #[cold]
    pub fn push(&mut self, diagnostic: Box<Diagnostic<P>>) {
        let is_repeat = || self.list.contains(&diagnostic);
        match diagnostic.level {
            _ if self.stopped => return,
            Level::Note if self.list.len() >= 100_000 => return,
            Level::Note => {}
            Level::Warning if self.warnings > limits::MESSAGES || is_repeat() => return,
            Level::Warning => self.warnings += 1,
            Level::Error | Level::Fatal => {
                // A repeated error counts, so that a long repeat of a bad line ends early.
                self.errors += 1;
                self.stopped = diagnostic.level == Level::Fatal || self.errors > limits::MESSAGES;
                if is_repeat() {
                    return;
                }
            }
        }
        let (seen, kind) = if diagnostic.is_error() { (self.errors, "errors") } else { (self.warnings, "warnings") };
        self.list.push(if diagnostic.level != Level::Note && seen > limits::MESSAGES {
            *error(None, format!("only the first {} {kind} are shown", limits::MESSAGES)).at_level(Level::Note)
        } else {
            *diagnostic
        });
    }

    /// Records the error, if there is one.
    #[inline]
    pub fn check<T>(&mut self, result: Fallible<T, P>) -> Option<T> {
        result.map_err(|diagnostic| self.push(diagnostic)).ok()
    }

    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    /// Whether work should end: after a fatal error, or too many errors.
    #[inline]
    pub fn stopped(&self) -> bool {
        self.stopped
    }

    pub fn into_vec(self) -> Vec<Diagnostic<P>> {
        self.list
    }
}

impl Diagnostics {
    /// Resolves the messages and puts them in reading order.
    pub fn into_reports(mut self, sources: &Sources) -> Vec<Report> {
        self.list.sort_by_cached_key(|diagnostic| {
            let position = diagnostic.place.map_or(u32::MAX, |span| span.start);
            let mut path: Vec<u32> = sources.callers(position).map(|(_, call)| call.start).collect();
            path.reverse();
            path.push(position);
            (diagnostic.place.is_none(), path)
        });
        self.list.into_iter().map(|diagnostic| sources.report(diagnostic)).collect()
    }
}
