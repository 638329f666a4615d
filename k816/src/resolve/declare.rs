//! The pass over a unit's nodes that makes its symbols. It can stop after any declaration and go on later.

use std::rc::Rc;

use hashbrown::HashSet;
use wes_core::{Fallible, Name, error};

use super::expression::Scope;
use super::storage::{PreviousVar, SegmentUse};
use super::{Header, Meaning, Program, ROOT, Section, SectionKind, already_reported, broken, widths};
use crate::evaluator;
use crate::ir::{Label, SectionId, SymbolId, Widths, fits};
use crate::syntax::{Node, Rule, UnitId, dialect, errors, literal};

/// An `#if` whose `#endif` has not come yet.
struct Condition<'a> {
    node: Node<'a>,
    is_selected: bool,
    /// No later branch can be selected.
    is_decided: bool,
    has_else: bool,
}

pub struct Progress<'a> {
    /// The next node to read.
    cursor: Node<'a>,
    /// Something imports it, so it counts.
    is_wanted: bool,
    is_being_read: bool,
    /// Sorted.
    pub imports: Vec<UnitId>,
    conditions: Vec<Condition<'a>>,
    skipped: HashSet<u32>,
    /// What its `declared` nodes name, once that has been asked.
    declared: Option<HashSet<Name>>,
    pub segment: Name,
    pub segment_use: SegmentUse,
    pub previous_var: PreviousVar,
    pub widths: Widths,
    pub direct_page_bytes: u32,
    /// The one that the cursor is in.
    section: Option<SectionId>,
    /// The value of the const before, in the same list.
    previous_const: i32,
}

impl<'a> Progress<'a> {
    pub fn new(root: Node<'a>, segment: Name) -> Self {
        Progress {
            cursor: root.at(root.index + 1),
            is_wanted: false,
            is_being_read: false,
            imports: Vec::new(),
            conditions: Vec::new(),
            skipped: HashSet::new(),
            declared: None,
            segment,
            segment_use: SegmentUse::default(),
            previous_var: PreviousVar::default(),
            widths: Widths::default(),
            direct_page_bytes: 0,
            section: None,
            previous_const: 0,
        }
    }

    fn is_read(&self) -> bool {
        self.cursor.index >= self.cursor.tree.root().end()
    }

    pub fn unread(&self) -> impl Iterator<Item = Node<'a>> + use<'a> {
        let cursor = self.cursor;
        (cursor.index..cursor.tree.root().end()).map(move |index| cursor.at(index))
    }

    fn declares(&mut self, name: Name) -> bool {
        let nodes = self.cursor.tree.root().descendants().filter(|node| node.is(Rule::declared));
        self.declared.get_or_insert_with(|| nodes.map(Node::name).collect()).contains(&name)
    }
}

impl<'a> Program<'a> {
    /// Reads the declarations of the root and of all that it imports.
    pub fn declare_all(&mut self) {
        self.units[ROOT].is_wanted = true;
        while let Some(unit) = self.units.ids().find(|&unit| self.units[unit].is_wanted && !self.units[unit].is_read())
        {
            self.advance(unit, None);
            if self.diagnostics.stopped() {
                return;
            }
        }
        self.check_namesakes();
    }

    /// Checks the syntax of a unit, and says whether that is sound.
    pub fn check_syntax(&mut self, unit: UnitId) -> bool {
        let file = &self.loaded.files[unit];
        let is_sound = errors::check(&file.tree, &mut self.diagnostics);
        if is_sound {
            dialect::check(&file.tree, file.dialect, self.settings.strict_k65 && unit == ROOT, &mut self.diagnostics);
        }
        is_sound
    }

    /// Whether `#if` leaves a member of a list in.
    pub fn is_selected(&self, node: Node) -> bool {
        let skipped = &self.units[node.unit()].skipped;
        !node.is(Rule::directive) && (skipped.is_empty() || !skipped.contains(&node.index))
    }

    pub fn is_wanted(&self, unit: UnitId) -> bool {
        self.units[unit].is_wanted
    }

    /// Reads on in the imports of a unit until one defines a name.
    #[cold]
    pub(super) fn find_unread(&mut self, name: Name, unit: UnitId) -> Option<SymbolId> {
        let (likely, others): (Vec<_>, Vec<_>) = (self.units[unit].imports.clone().into_iter())
            .filter(|&import| !self.units[import].is_read())
            .collect::<Vec<_>>()
            .into_iter()
            .partition(|&import| self.units[import].declares(name));
        likely.into_iter().chain(others).find_map(|import| {
            self.advance(import, Some(name));
            self.own(name, import)
        })
    }

    fn advance(&mut self, unit: UnitId, until: Option<Name>) {
        let deeper = self.deeper(self.units[unit].cursor.tree.root().head());
        if self.check(deeper).is_none() {
            return;
        }
        if !std::mem::replace(&mut self.units[unit].is_being_read, true) {
            while !self.units[unit].is_read()
                && !self.diagnostics.stopped()
                && until.is_none_or(|name| self.own(name, unit).is_none())
            {
                let node = self.units[unit].cursor;
                let next = self.visit(node);
                self.units[unit].cursor = node.at(next);
                while let Some(open) = self.units[unit].conditions.pop_if(|open| open.node.parent().end() <= next) {
                    let unclosed = broken("K816-E0152", open.node.span(), "this `#if` has no `#endif` in its own list");
                    self.report(unclosed.help("add `#endif` before the closing brace, or before the end of the file"));
                }
            }
            self.units[unit].is_being_read = false;
        }
        self.shallower();
    }

    /// Returns the index of the node to visit next.
    fn visit(&mut self, node: Node<'a>) -> u32 {
        let progress = &mut self.units[node.unit()];
        let inside = node.index + 1;
        let (result, next) = match node.rule() {
            Rule::directive => (self.directive(node), node.end()),
            _ if progress.conditions.last().is_some_and(|open| !open.is_selected) => {
                progress.skipped.insert(node.index);
                return node.end();
            }
            Rule::import => (self.import(node), node.end()),
            Rule::widths | Rule::segment if node.parent().is(Rule::unit) => (self.set_default(node), node.end()),
            Rule::evalfunc => (self.define_function(node), node.end()),
            Rule::constant => (self.constant(node), node.end()),
            Rule::variable => (self.variable(node), node.end()),
            Rule::section | Rule::signature => {
                (self.section(node).map(|id| self.units[node.unit()].section = Some(id)), inside)
            }
            Rule::data | Rule::binary_item => (self.data(node), inside),
            Rule::label | Rule::data_label if node.first().is(Rule::declared) => (self.label(node.first()), node.end()),
            Rule::bracket if !matches!(node.parent().rule(), Rule::for_eval | Rule::evaluator) => {
                (self.settle(node), node.end())
            }
            Rule::bracket => return node.end(),
            _ => return inside,
        };
        self.check(result);
        next
    }

    fn set_default(&mut self, node: Node) -> Fallible {
        let progress = &mut self.units[node.unit()];
        if node.is(Rule::widths) {
            progress.widths = widths(node, 0)?.or(progress.widths);
        } else {
            progress.segment = node.name();
            progress.segment_use = SegmentUse::OnlyVars;
            progress.previous_var = PreviousVar::None;
            self.mention_segment(node.name(), node.unit());
        }
        Ok(())
    }

    fn mention_segment(&mut self, name: Name, unit: UnitId) {
        if unit == ROOT {
            self.segments.push(name);
        }
    }

    fn import(&mut self, node: Node) -> Fallible {
        let import = self.loaded.imports.get(&node.key()).cloned().unwrap_or_else(|| Err(already_reported()))?;
        let imports = &mut self.units[node.unit()].imports;
        if let Err(at) = imports.binary_search(&import) {
            imports.insert(at, import);
        }
        if !std::mem::replace(&mut self.units[import].is_wanted, true) && !self.check_syntax(import) {
            self.has_unsound_import = true;
        }
        Ok(())
    }

    fn directive(&mut self, node: Node<'a>) -> Fallible {
        let word = node.tree.token_text(node.tokens().start + 1);
        let conditions = &mut self.units[node.unit()].conditions;
        let is_live = conditions.last().is_none_or(|open| open.is_selected);
        match word {
            b"error" | b"warn" if !is_live => return Ok(()),
            b"error" => return Err(error(node.span(), format!("#error: {}", literal::string(node.first())?))),
            b"warn" if node.unit() != ROOT => return Ok(()),
            b"warn" => return Err(error(node.span(), format!("#warn: {}", literal::string(node.first())?)).warning()),
            b"if" => conditions.push(Condition { node, is_selected: false, is_decided: !is_live, has_else: false }),
            _ => {}
        }
        let wrong = |why: &str| broken("K816-E0152", node.span(), format!("this `#{}` {why}", word.escape_ascii()));
        let Some(open) = conditions.last_mut().filter(|open| open.node.parent().index == node.parent().index) else {
            return Err(wrong("has no `#if` in its own list")
                .help("a conditional must close inside the braces in which it opened"));
        };
        if word == b"endif" {
            conditions.pop();
            return Ok(());
        }
        if std::mem::replace(&mut open.has_else, word == b"else") {
            return Err(wrong("comes after `#else`").help("`#else` is the last branch"));
        }
        open.is_selected = false;
        if std::mem::replace(&mut open.is_decided, true) {
            return Ok(());
        }
        let mut operand = node.first();
        let is_negated = operand.take(Rule::not).is_some();
        let holds =
            word == b"else" || (evaluator::integer(&self.evaluate_for_good(operand)?, operand)? != 0) != is_negated;
        if let Some(open) = self.units[node.unit()].conditions.last_mut() {
            open.is_selected = holds;
            open.is_decided = holds;
        }
        Ok(())
    }

    fn enclosing_section(&self, node: Node) -> Option<SectionId> {
        self.units[node.unit()].section.filter(|&section| node.index < self.sections[section].node.end())
    }

    fn is_in_inline(&self, node: Node) -> bool {
        self.enclosing_section(node).is_some_and(|section| self.sections[section].kind == SectionKind::Inline)
    }

    /// Runs a bracket now, if later ones may depend on it.
    fn settle(&mut self, node: Node<'a>) -> Fallible {
        if node.parent().is(Rule::unit) || evaluator::assigns(node) && !self.is_in_inline(node) {
            let result = self.evaluate_for_good(node);
            self.settled.insert(node.key(), result.as_ref().ok().cloned());
            result?;
        }
        Ok(())
    }

    fn constant(&mut self, node: Node<'a>) -> Fallible {
        let name = node.first();
        let list = node.parent();
        let mut rest = name.next();
        let size = rest.take(Rule::size).map_or(0, super::layout::size);
        if list.parent().is(Rule::externs) {
            if rest.exists() {
                return Err(error(rest.span(), "an extern const gets its value from the linker")
                    .help("remove the value, or `extern`"));
            }
            let label =
                self.pools.labels.push(Label { address_size: if size == 0 { 2 } else { size }, ..Label::default() });
            return self.define_extern(name, Meaning::ExternConst { label, size }, label);
        }
        let is_first = list.first().index == node.index;
        let value = match rest.exists() {
            true => self.number(rest, &mut Scope::declaring()),
            false if is_first && !node.next().exists() => {
                Err(error(name.span(), format!("`{}` has no value", name.show()))
                    .help(format!("write `const {} = 0`; only a list counts by itself", name.show())))
            }
            false => Ok(if is_first { 0 } else { self.units[node.unit()].previous_const.wrapping_add(1) }),
        };
        let value = value.and_then(|value| match size {
            1.. if !fits(value, size) => {
                Err(broken("K816-E0178", node.span(), format!("{value} does not fit in {} bits", 8 * size))
                    .help("give the const a larger size, or none"))
            }
            _ => Ok(value),
        });
        let value = self.check(value);
        self.units[node.unit()].previous_const = value.unwrap_or(0);
        self.define(name, value.map_or(Meaning::Broken, |value| Meaning::Const { value, size })).map(drop)
    }

    pub(super) fn define_extern(&mut self, name: Node<'a>, meaning: Meaning, label: crate::ir::LabelId) -> Fallible {
        if let Some(first) = self.own(name.name(), name.unit()).map(|first| &self.symbols[first]) {
            let (code, what) = match first.is_extern {
                true if self.is_same_extern(&first.meaning, &meaning) => return Ok(()),
                true => ("K816-E0165", "declared differently"),
                false => ("K816-E0164", "defined"),
            };
            return Err(broken(
                code,
                name.span(),
                format!("`{}` is declared extern, but is {what} above", name.show()),
            )
            .label(first.node.span(), "here")
            .help("remove one of the two"));
        }
        let symbol = self.define(name, meaning)?;
        self.symbols[symbol].is_extern = true;
        self.pools.labels[label].symbol = Some(symbol);
        Ok(())
    }

    pub(super) fn add_section(&mut self, kind: SectionKind, node: Node<'a>, name: Name, header: Header) -> SectionId {
        let added = match kind {
            SectionKind::Func | SectionKind::Naked => SegmentUse::Code,
            SectionKind::Data => SegmentUse::Data,
            _ => SegmentUse::OnlyVars,
        };
        let segment_use = &mut self.units[node.unit()].segment_use;
        *segment_use = added.max(*segment_use);
        let address_size = 2 + u8::from(header.is_far);
        let label = Label { section: Some(self.sections.next_id()), is_head: true, address_size, ..Label::default() };
        self.sections.push(Section {
            kind,
            node,
            name,
            label: self.pools.labels.push(label),
            header: Rc::new(header),
            segment: self.units[node.unit()].segment,
            address: None,
            is_entry_point: false,
            ops: Vec::new(),
            blocks: 0,
            is_lowered: false,
            summary: None,
            bytes: None,
        })
    }

    pub(super) fn name_section(&mut self, section: SectionId, name: Node<'a>, meaning: Meaning) -> Fallible {
        let symbol = self.define(name, meaning)?;
        self.pools.labels[self.sections[section].label].symbol = Some(symbol);
        Ok(())
    }

    fn data(&mut self, node: Node<'a>) -> Fallible {
        let name = node.child(Rule::declared);
        if !node.parent().is(Rule::unit) {
            return name.map_or(Ok(()), |name| self.label(name));
        }
        let section =
            self.add_section(SectionKind::Data, node, name.map(Node::name).unwrap_or_default(), Header::default());
        self.units[node.unit()].section = Some(section);
        if let Some(segment) = node.child(Rule::entries).and_then(|entries| entries.child(Rule::segment)) {
            self.mention_segment(segment.name(), node.unit());
        }
        name.map_or(Ok(()), |name| self.name_section(section, name, Meaning::Section(section)))
    }

    fn label(&mut self, name: Node<'a>) -> Fallible {
        if self.is_in_inline(name) {
            return Err(error(name.span(), "a label in an inline must be local, since each use makes a copy")
                .help(format!("write `.{}`", name.show())));
        }
        let section = self.enclosing_section(name).ok_or_else(already_reported)?;
        let label = self.pools.new_label(section);
        self.pools.labels[label].symbol = Some(self.define(name, Meaning::Label(label))?);
        Ok(())
    }
}
