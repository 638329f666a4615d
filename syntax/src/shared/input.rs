//! The stack of things being read: files, and macros and repeats as text or as tokens.
//!
//! Everything that can multiply input passes through here, so this is where the limits on depth and work are kept.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use wes_core::{Assembler, Fallible, Kind, Span, Text, Token, Via, error, limits};

use super::conditional::Conditionals;
use super::token_block::{Arguments, TokenBlock};
use super::window::line_end;

/// Whole lines of some text.
#[derive(Clone, Debug, Default)]
pub struct TextBlock {
    pub text: Text,
    pub range: Range<usize>,
    pub span: Span,
}

impl TextBlock {
    pub fn bytes(&self) -> &[u8] {
        &self.text[self.range.clone()]
    }
}

enum Content {
    Text(Text),
    Tokens(Rc<TokenBlock>),
}

/// One file, macro call or repeat.
pub struct Frame {
    content: Content,
    /// In the text or the tokens.
    range: Range<usize>,
    at: usize,
    /// Added to an offset in the text, or to a stored token's span, to give a position.
    shift: u32,
    iterations: u64,
    /// Counted from 0.
    pub iteration: u64,
    /// `None` for a file named on the command line.
    pub via: Option<Via>,
    /// The call or include.
    pub call: Span,
    pub arguments: Arguments,
    /// How many conditionals were open when it began.
    pub conditionals: usize,
    /// For the syntax's own use.
    pub tag: u32,
    path: Option<PathBuf>,
}

/// What [`Input::next`] found.
pub enum Next {
    /// A line of the text that was passed in, without its line end.
    Text(Range<usize>, Span),
    /// A line whose tokens were appended to the vector that was passed in.
    Tokens(Span),
    /// The top frame is a repeat, and starts over.
    Iteration,
    /// A frame has ended.
    End(Box<Frame>),
    /// Nothing is left, or reading has stopped.
    Done,
}

/// How a line changes the nesting of the block that is being collected.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nest {
    Opens,
    Closes,
    Neither,
}

#[derive(Default)]
pub struct Input {
    frames: Vec<Frame>,
    work: u64,
    included: HashSet<PathBuf>,
    pub conditionals: Conditionals,
}

// Work is counted in tokens read.

/// The work of starting a frame or an iteration.
const FRAME_WORK: u64 = 12;
/// The work of opening a file again.
const FILE_WORK: u64 = 200;
/// The work of each token of a long copy, which costs memory as well as time.
pub const COPIED_TOKEN_WORK: u64 = 8;
/// An argument of more tokens than this is a long copy.
const LONG_ARGUMENT: usize = 64;
/// The work of each local label of a macro or repeat, which is a new symbol every time.
pub const LOCAL_WORK: u64 = 16;
const BYTES_PER_TOKEN: u64 = 4;

/// The work of reading so many bytes of text.
#[inline]
pub fn text_work(bytes: usize) -> u64 {
    bytes as u64 / BYTES_PER_TOKEN
}

impl Input {
    /// Starts a source file. `included_at` is `None` for one named on the command line.
    pub fn push_file(&mut self, asm: &mut Assembler, path: &Path, text: Text, included_at: Option<Span>) -> Fallible {
        let (text, span) = asm.sources.add_file(path, text, included_at)?;
        // Only reading a file again multiplies input.
        let again = included_at.is_some() && !self.included.insert(path.to_owned());
        let work = if again { FILE_WORK + text_work(text.len()) } else { 0 };
        let range = 0..text.len();
        let via = included_at.map(|_| Via::Include);
        let frame = self.push(Content::Text(text), range, span.start, via, included_at.unwrap_or(Span::NONE), work)?;
        frame.path = Some(path.to_owned());
        Ok(())
    }

    /// Starts the text that a call made from a macro's `body`, line for line.
    pub fn push_expansion(
        &mut self,
        asm: &mut Assembler,
        text: Vec<u8>,
        body: Span,
        via: Via,
        call: Span,
    ) -> Fallible<&mut Frame> {
        let length = text.len();
        let text = Text::from(text);
        let span = asm.sources.add_expansion(text.clone(), body, via, call)?;
        self.push(Content::Text(text), 0..length, span.start, Some(via), call, FRAME_WORK + text_work(length))
    }

    /// Starts `times` readings, at least one, of a block of text as it is.
    pub fn push_text(
        &mut self,
        asm: &mut Assembler,
        block: &TextBlock,
        times: u64,
        via: Via,
        call: Span,
    ) -> Fallible<&mut Frame> {
        let replay = asm.sources.add_replay(block.span, via, call)?;
        let shift = replay.start.wrapping_sub(block.range.start as u32);
        let work = times.saturating_mul(FRAME_WORK + text_work(block.range.len()));
        let frame = self.push(Content::Text(block.text.clone()), block.range.clone(), shift, Some(via), call, work)?;
        frame.iterations = times;
        Ok(frame)
    }

    /// Starts `times` readings, at least one, of a block of tokens. Give the frame its arguments next.
    pub fn push_tokens(
        &mut self,
        asm: &mut Assembler,
        block: Rc<TokenBlock>,
        times: u64,
        via: Via,
        call: Span,
    ) -> Fallible<&mut Frame> {
        let replay = asm.sources.add_replay(block.span, via, call)?;
        let shift = replay.start.wrapping_sub(block.span.start);
        let range = 0..block.tokens.len();
        let work = times.saturating_mul(FRAME_WORK + block.tokens.len() as u64);
        let frame = self.push(Content::Tokens(block), range, shift, Some(via), call, work)?;
        frame.iterations = times;
        Ok(frame)
    }

    fn push(
        &mut self,
        content: Content,
        range: Range<usize>,
        shift: u32,
        via: Option<Via>,
        call: Span,
        work: u64,
    ) -> Fallible<&mut Frame> {
        if self.frames.len() >= limits::INPUT_DEPTH && via.is_some() {
            let (what, cause) = match via {
                Some(Via::Include) => ("includes", "does the file include itself, directly or through another?"),
                _ => ("macros and repeats", "does the macro call itself with nothing to end that?"),
            };
            return Err(error(call, format!("{what} nest deeper than the limit of {}", limits::INPUT_DEPTH))
                .help(cause)
                .fatal());
        }
        self.charge(work, call)?;
        let at = range.start;
        let conditionals = self.conditionals.depth();
        let arguments = Arguments::default();
        let index = self.frames.len();
        self.frames.push(Frame {
            content,
            range,
            at,
            shift,
            iterations: 1,
            iteration: 0,
            via,
            call,
            arguments,
            conditionals,
            tag: 0,
            path: None,
        });
        Ok(&mut self.frames[index])
    }

    /// Counts the reading of a block's tokens. Only those that come from an include, a macro or a repeat can multiply.
    pub fn charge_body(&mut self, tokens: usize, span: Span) -> Fallible {
        let work = if self.frames.len() > 1 { tokens as u64 } else { 0 };
        self.charge(work, span)
    }

    /// Counts work, in tokens, against the limit on expansion.
    #[inline]
    pub fn charge(&mut self, work: u64, span: Span) -> Fallible {
        self.work = self.work.saturating_add(work);
        if self.work > limits::EXPANSION_WORK {
            let millions = limits::EXPANSION_WORK / 1_000_000;
            let message = format!("macros, repeats and includes pass the limit of {millions} million tokens");
            return Err(error(span, message)
                .help("check the repeat counts, and that each recursive macro ends")
                .fatal());
        }
        Ok(())
    }

    /// The next line. A line of text comes as a range of `text`, which is replaced if need be.
    #[inline(always)]
    pub fn next(&mut self, asm: &mut Assembler, text: &mut Text, tokens: &mut Vec<Token>) -> Next {
        match self.next_in_frame(asm, text, tokens) {
            Some(line) => line,
            None => self.end_of_frame(asm),
        }
    }

    /// The next line of the top frame, as [`Next::Text`] or [`Next::Tokens`].
    #[inline(always)]
    pub fn next_in_frame(&mut self, asm: &mut Assembler, text: &mut Text, tokens: &mut Vec<Token>) -> Option<Next> {
        let frame = self.frames.last_mut()?;
        if frame.at >= frame.range.end || asm.diagnostics.stopped() {
            return None;
        }
        match &frame.content {
            Content::Text(frame_text) => {
                if !std::ptr::eq(&frame_text[..], &text[..]) {
                    *text = frame_text.clone();
                }
                let (range, span) = frame.take_text_line(text);
                Some(Next::Text(range, span))
            }
            Content::Tokens(_) => {
                let budget = limits::EXPANSION_WORK.saturating_sub(self.work);
                let (span, substituted) = frame.take_token_line(tokens, budget);
                asm.diagnostics.check(self.charge(substituted, span))?;
                Some(Next::Tokens(span))
            }
        }
    }

    /// What comes when the top frame has no more lines.
    #[inline]
    pub fn end_of_frame(&mut self, asm: &Assembler) -> Next {
        if asm.diagnostics.stopped() {
            return Next::Done;
        }
        if let Some(frame) = self.frames.last_mut()
            && frame.iteration + 1 < frame.iterations
        {
            frame.iteration += 1;
            frame.at = frame.range.start;
            return Next::Iteration;
        }
        self.pop().map_or(Next::Done, Next::End)
    }

    #[inline(never)]
    fn pop(&mut self) -> Option<Box<Frame>> {
        self.frames.pop().map(Box::new)
    }

    /// Takes the lines of text up to the one that closes a block, and gives that line's span too.
    ///
    /// `nest` sees each line. `None` means that the frame ended first.
    pub fn collect_text(&mut self, mut nest: impl FnMut(&[u8]) -> Nest) -> Option<(TextBlock, Span)> {
        let frame = self.frames.last_mut()?;
        let Content::Text(text) = &frame.content else { return None };
        let text = text.clone();
        let start = frame.at;
        let mut depth = 0u32;
        while frame.at < frame.range.end {
            let (line, span) = frame.take_text_line(&text);
            match nest(&text[line.clone()]) {
                Nest::Opens => depth += 1,
                Nest::Closes if depth > 0 => depth -= 1,
                Nest::Closes => {
                    let whole = Span { start: frame.shift.wrapping_add(start as u32), end: span.start };
                    return Some((TextBlock { text, range: start..line.start, span: whole }, span));
                }
                Nest::Neither => {}
            }
        }
        None
    }

    /// Outermost first.
    #[inline]
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    pub fn top(&mut self) -> Option<&mut Frame> {
        self.frames.last_mut()
    }

    /// The file that is being read, or from which the running macro was called.
    pub fn current_file(&self) -> Option<&Path> {
        self.frames.iter().rev().find_map(|frame| frame.path.as_deref())
    }

    /// Skips what is left of the innermost macro. The frames still end as usual. Returns false outside any macro.
    pub fn exit_macro(&mut self) -> bool {
        let Some(depth) = self.frames.iter().rposition(|frame| frame.via == Some(Via::Macro)) else { return false };
        self.skip_frames(depth);
        true
    }

    /// Skips what is left of every frame from `depth` inward.
    pub fn skip_frames(&mut self, depth: usize) {
        for frame in self.frames.iter_mut().skip(depth).rev() {
            frame.at = frame.range.end;
            frame.iterations = 0;
            self.conditionals.abandon(frame.conditionals);
        }
    }
}

impl Frame {
    /// Where its text ends, for a syntax that finds the ends of lines itself.
    pub fn end(&self) -> usize {
        self.range.end
    }

    /// Makes the next line start at this offset of its text.
    pub fn seek(&mut self, offset: usize) {
        self.at = offset;
    }

    #[inline(always)]
    fn take_text_line(&mut self, text: &[u8]) -> (Range<usize>, Span) {
        let start = self.at;
        let feed = line_end(text, self.at).min(self.range.end);
        self.at = feed + 1;
        let has_carriage_return = feed > start && text[feed - 1] == b'\r';
        let end = feed - usize::from(has_carriage_return);
        (start..end, Span { start: self.shift.wrapping_add(start as u32), end: self.shift.wrapping_add(end as u32) })
    }

    /// Returns the line's span and how many tokens its arguments added. It gives up once those pass `budget`.
    #[inline(never)]
    fn take_token_line(&mut self, out: &mut Vec<Token>, budget: u64) -> (Span, u64) {
        let Content::Tokens(block) = &self.content else { return (Span::NONE, 0) };
        let mut span = Span::NONE;
        let mut substituted = 0;
        for token in &block.tokens[self.at..] {
            self.at += 1;
            // A token that an outer call's argument put into the block keeps its own place.
            let shift = if block.span.contains(token.span.start) { self.shift } else { 0 };
            span = Span { start: token.span.start.wrapping_add(shift), end: token.span.end.wrapping_add(shift) };
            match token.kind {
                Kind::END => break,
                Kind::PARAMETER => {
                    let argument = self.arguments.get(token.value as usize);
                    let work_per_token = if argument.len() > LONG_ARGUMENT { COPIED_TOKEN_WORK } else { 1 };
                    substituted += work_per_token * argument.len() as u64;
                    if substituted > budget {
                        break;
                    }
                    let placed =
                        |given: &Token| if given.span == Span::NONE { Token { span, ..*given } } else { *given };
                    out.extend(argument.iter().map(placed));
                }
                _ => out.push(Token { span, ..*token }),
            }
        }
        (span, substituted)
    }
}
