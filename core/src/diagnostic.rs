//! The one type for errors and warnings.
//!
//! While a unit is read its places are [`Span`]s. [`Sources::report`] turns them into [`Place`]s, which stand alone.

use crate::text::{LONGEST_CHARACTER, alternatives, pasted_character};
use crate::{Expr, Exprs, Names, Place, Sources, Span, Symbols, limits};

/// How grave a message is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Text that the source asked to print.
    Note,
    /// The output is still written.
    Warning,
    /// Nothing is written, but reading goes on to find more.
    Error,
    /// An error after which reading on would only make noise or take long.
    Fatal,
}

/// A second place that explains a diagnostic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label<P> {
    /// Where it points.
    pub place: P,
    /// What is there.
    pub text: String,
}

/// A replacement for the text at a place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fix<P> {
    /// The text to replace.
    pub place: P,
    /// What is to stand there.
    pub replacement: String,
}

/// Advice to give a flag. It is kept apart from other help because each command spells its flags in its own way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FlagAdvice {
    /// The advice, with `{}` where the flag goes.
    pub sentence: String,
    /// The flag as the `wes` command spells it, such as `-a`.
    pub flag: &'static str,
    /// The values that would each help, the best first. Empty for a flag alone.
    pub values: Vec<String>,
}

impl FlagAdvice {
    /// The advice for the `wes` command.
    pub fn text(&self) -> String {
        let with_value = |value: &String| format!("{} {value}", self.flag);
        if self.values.is_empty() {
            return self.text_with(self.flag);
        }
        self.text_with(&alternatives(self.values.iter().map(with_value)))
    }

    /// The advice with another command's spelling of the flag.
    pub fn text_with(&self, spelling: &str) -> String {
        self.sentence.replacen("{}", spelling, 1)
    }
}

/// An error, a warning or a note. `P` is how it names places.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic<P = Span> {
    /// How grave it is.
    pub level: Level,
    /// The name of the rule, in a language whose rules have names.
    pub code: Option<&'static str>,
    /// What is wrong, in one line.
    pub message: String,
    /// Where, unless it is about the build as a whole.
    pub place: Option<P>,
    /// Further places that explain it.
    pub labels: Vec<Label<P>>,
    /// How to put it right.
    pub help: Vec<String>,
    /// How to put it right with a flag.
    pub flag_advice: Vec<FlagAdvice>,
    /// An edit that an editor may offer.
    pub fix: Option<Fix<P>>,
}

/// A diagnostic that no longer needs its [`Sources`].
pub type Report = Diagnostic<Place>;

/// The error is boxed so that success, which is all but every result, stays small.
pub type Fallible<T = (), P = Span> = Result<T, Box<Diagnostic<P>>>;

/// Starts an error at a place: a [`Span`], a [`Place`] or an optional one.
#[cold]
pub fn error<P>(place: impl Into<Option<P>>, message: impl Into<String>) -> Box<Diagnostic<P>> {
    let place = place.into();
    let message = message.into();
    Box::new(Diagnostic {
        level: Level::Error,
        code: None,
        message,
        place,
        labels: Vec::new(),
        help: Vec::new(),
        flag_advice: Vec::new(),
        fix: None,
    })
}

impl<P: Clone> Diagnostic<P> {
    /// Whether it fails the build.
    pub fn is_error(&self) -> bool {
        self.level >= Level::Error
    }

    /// Changes its level.
    pub fn at_level(mut self: Box<Self>, level: Level) -> Box<Self> {
        self.level = level;
        self
    }

    /// Makes it a warning.
    pub fn warning(self: Box<Self>) -> Box<Self> {
        self.at_level(Level::Warning)
    }

    /// Makes it an error that ends the work.
    pub fn fatal(self: Box<Self>) -> Box<Self> {
        self.at_level(Level::Fatal)
    }

    /// Names the rule that was broken.
    pub fn code(mut self: Box<Self>, code: &'static str) -> Box<Self> {
        self.code = Some(code);
        self
    }

    /// Points to a second place, if there is one.
    pub fn label(mut self: Box<Self>, place: impl Into<Option<P>>, text: impl Into<String>) -> Box<Self> {
        if let Some(place) = place.into() {
            self.labels.push(Label { place, text: text.into() });
        }
        self
    }

    /// Adds a way to put it right.
    pub fn help(mut self: Box<Self>, text: impl Into<String>) -> Box<Self> {
        self.help.push(text.into());
        self
    }

    /// Advises a flag of the `wes` command, with one of `values` if there are any. `{}` in `sentence` stands for it.
    pub fn advise_flag(
        mut self: Box<Self>,
        sentence: impl Into<String>,
        flag: &'static str,
        values: &[&str],
    ) -> Box<Self> {
        let values = values.iter().map(|&value| value.to_owned()).collect();
        self.flag_advice.push(FlagAdvice { sentence: sentence.into(), flag, values });
        self
    }

    /// All of its help, with flags as the `wes` command spells them.
    pub fn all_help(&self) -> impl Iterator<Item = String> {
        self.help.iter().cloned().chain(self.flag_advice.iter().map(FlagAdvice::text))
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
    /// Enough bytes from a span's start to hold one character.
    fn first_bytes(&self, span: Span) -> &[u8] {
        self.bytes(Span { end: span.start.saturating_add(LONGEST_CHARACTER as u32), ..span })
    }

    /// Turns a diagnostic's spans into places.
    pub fn report(&self, diagnostic: Diagnostic) -> Report {
        let Diagnostic { level, code, message, place, labels, mut help, flag_advice, fix } = diagnostic;
        // A character pasted from a web page is the cause, whichever parser has stumbled over it.
        if level >= Level::Error
            && let Some(span) = place
            && let Some(explanation) = pasted_character(self.first_bytes(span))
            && explanation != message
        {
            help.push(explanation);
        }
        let label = |Label { place, text }| Some(Label { place: self.place(place)?, text });
        Report {
            level,
            code,
            message,
            place: place.and_then(|span| self.place(span)),
            labels: labels.into_iter().filter_map(label).collect(),
            help,
            flag_advice,
            fix: fix.and_then(|Fix { place, replacement }| Some(Fix { place: self.place(place)?, replacement })),
        }
    }
}

/// The messages of one unit or one link, up to a limit.
#[derive(Clone, Debug)]
pub struct Diagnostics<P = Span> {
    list: Vec<Diagnostic<P>>,
    /// The most errors, and likewise warnings.
    limit: usize,
    errors: usize,
    warnings: usize,
    stopped: bool,
}

impl<P> Default for Diagnostics<P> {
    fn default() -> Self {
        Self::with_limit(limits::MESSAGES)
    }
}

impl<P> Diagnostics<P> {
    /// Keeps up to `limit` errors and as many warnings, where the default is [`limits::MESSAGES`].
    pub fn with_limit(limit: usize) -> Self {
        Self { list: Vec::new(), limit, errors: 0, warnings: 0, stopped: false }
    }
}

impl<P: Clone + PartialEq> Diagnostics<P> {
    /// Records a message, unless it repeats an earlier one or work has stopped.
    #[cold]
    #[allow(clippy::boxed_local, reason = "every diagnostic is made in a box")]
    pub fn push(&mut self, diagnostic: Box<Diagnostic<P>>) {
        if self.stopped {
            return;
        }
        match diagnostic.level {
            Level::Note if self.list.len() < limits::PRINTED_LINES => self.list.push(*diagnostic),
            Level::Note => {}
            Level::Warning => self.push_warning(*diagnostic),
            Level::Error | Level::Fatal => self.push_error(*diagnostic),
        }
    }

    fn push_warning(&mut self, warning: Diagnostic<P>) {
        if self.warnings > self.limit || self.is_repeat(&warning) {
            return;
        }
        self.warnings += 1;
        self.list.push(if self.warnings > self.limit { self.limit_note("warnings") } else { warning });
    }

    fn push_error(&mut self, error: Diagnostic<P>) {
        // A repeated error counts, so that a long repeat of a bad line ends early.
        self.errors += 1;
        self.stopped = error.level == Level::Fatal || self.errors > self.limit;
        if !self.is_repeat(&error) {
            self.list.push(if self.errors > self.limit { self.limit_note("errors") } else { error });
        }
    }

    /// Looks back only as far as the default limits reach, so that a higher limit does not take quadratic time.
    fn is_repeat(&self, diagnostic: &Diagnostic<P>) -> bool {
        let complaints = self.list.iter().rev().filter(|earlier| earlier.level != Level::Note);
        complaints.take(2 * limits::MESSAGES).any(|earlier| earlier == diagnostic)
    }

    fn limit_note(&self, kind: &str) -> Diagnostic<P> {
        *error(None, format!("only the first {} {kind} are shown", self.limit)).at_level(Level::Note)
    }

    /// Records the error, if there is one.
    #[inline]
    pub fn check<T>(&mut self, result: Fallible<T, P>) -> Option<T> {
        result.map_err(|diagnostic| self.push(diagnostic)).ok()
    }

    /// Whether the build has failed.
    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    /// Whether work should end: after a fatal error, or too many errors.
    #[inline]
    pub fn stopped(&self) -> bool {
        self.stopped
    }

    /// The messages, in the order in which they were pushed.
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
