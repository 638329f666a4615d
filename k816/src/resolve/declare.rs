//! The pass over a unit's nodes that makes its symbols. It can stop after any declaration and go on later.

use std::rc::Rc;

use hashbrown::HashSet;
use wes_core::{Fallible, Name, error};

use super::conditional::Conditionals;
use super::expression::Scope;
use super::storage::{PreviousVar, SegmentUse};
use super::{Header, Meaning, Program, ROOT, Section, SectionKind, already_reported, violation, widths};
use crate::evaluator;
use crate::ir::{Label, LabelId, SectionId, SymbolId, Widths, fits};
use crate::sizes;
use crate::sizes::{ABSOLUTE, FAR, UNSTATED};
use crate::syntax::dialect::{self, Extensions};
use crate::syntax::{Node, Rule, UnitId, errors};

/// How far the declarations of a unit have been read, and what they have set for those below.
pub struct Progress<'a> {
    /// The next node to read.
    cursor: Node<'a>,
    /// Something imports it, so it counts.
    is_wanted: bool,
    is_being_read: bool,
    /// Sorted.
    pub imports: Vec<UnitId>,
    pub conditionals: Conditionals<'a>,
    /// What its `declared` nodes name, once that has been asked.
    declared: Option<HashSet<Name>>,
    pub segment: Name,
    pub segment_use: SegmentUse,
    pub previous_var: PreviousVar,
    /// The file's default for the headers below.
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
            conditionals: Conditionals::default(),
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
        while let Some(unit) = self.first_unread_unit() {
            self.advance(unit, None);
            if self.diagnostics.stopped() {
                return;
            }
        }
        self.check_namesakes();
    }

    fn first_unread_unit(&self) -> Option<UnitId> {
        self.units.ids().find(|&unit| self.units[unit].is_wanted && !self.units[unit].is_read())
    }

    /// Checks the syntax of a unit, and says whether that is sound.
    pub fn check_syntax(&mut self, unit: UnitId) -> bool {
        let file = &self.loaded.files[unit];
        let is_sound = errors::check(&file.tree, &mut self.diagnostics);
        if is_sound {
            let is_strict = self.settings.strict_k65 && unit == ROOT;
            let extensions = if is_strict { Extensions::Refused } else { Extensions::Allowed };
            dialect::check(&file.tree, file.dialect, extensions, &mut self.diagnostics);
        }
        is_sound
    }

    pub fn is_wanted(&self, unit: UnitId) -> bool {
        self.units[unit].is_wanted
    }

    /// Reads on in the imports of a unit until one defines a name.
    #[cold]
    pub(super) fn find_unread(&mut self, name: Name, unit: UnitId) -> Option<SymbolId> {
        let mut unread = self.units[unit].imports.clone();
        unread.retain(|&import| !self.units[import].is_read());
        let (likely, others): (Vec<_>, Vec<_>) =
            unread.into_iter().partition(|&import| self.units[import].declares(name));
        for import in likely.into_iter().chain(others) {
            self.advance(import, Some(name));
            if let Some(symbol) = self.defined_in(name, import) {
                return Some(symbol);
            }
        }
        None
    }

    /// Reads on in a unit, to its end or until it has defined a name. In a cycle of imports, it reads nothing.
    fn advance(&mut self, unit: UnitId, until: Option<Name>) {
        if let Err(too_deep) = self.budget.enter(self.units[unit].cursor.tree.root().head()) {
            return self.report(too_deep);
        }
        if !self.units[unit].is_being_read {
            self.units[unit].is_being_read = true;
            while !self.units[unit].is_read() && !self.diagnostics.stopped() {
                if until.is_some_and(|name| self.defined_in(name, unit).is_some()) {
                    break;
                }
                let node = self.units[unit].cursor;
                let next = self.visit(node);
                self.units[unit].cursor = node.at(next);
                self.close_conditionals(unit, next);
            }
            self.units[unit].is_being_read = false;
        }
        self.budget.leave();
    }

    /// Returns the index of the node to visit next.
    fn visit(&mut self, node: Node<'a>) -> u32 {
        let conditionals = &mut self.units[node.unit()].conditionals;
        if conditionals.is_skipping() && !node.is(Rule::directive) {
            conditionals.skip(node);
            return node.end();
        }
        let first_inside = node.index + 1;
        let declared = match node.rule() {
            Rule::directive => self.directive(node),
            Rule::import => self.import(node),
            Rule::widths | Rule::segment if node.parent().is(Rule::unit) => self.set_default(node),
            Rule::evalfunc => self.define_function(node),
            Rule::constant => self.constant(node),
            Rule::variable => self.variable(node),
            Rule::section | Rule::signature => {
                self.units[node.unit()].section = Some(self.section(node));
                return first_inside;
            }
            Rule::data | Rule::binary_item => {
                let declared = self.data(node);
                self.check(declared);
                return first_inside;
            }
            Rule::label | Rule::data_label if node.first().is(Rule::declared) => self.label(node.first()),
            // These run for each value, when their data block is lowered.
            Rule::bracket if matches!(node.parent().rule(), Rule::for_eval | Rule::evaluator) => Ok(()),
            Rule::bracket => self.settle(node),
            _ => return first_inside,
        };
        self.check(declared);
        node.end()
    }

    fn set_default(&mut self, node: Node) -> Fallible {
        let progress = &mut self.units[node.unit()];
        if node.is(Rule::widths) {
            progress.widths = widths(node)?.or(progress.widths);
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
        if !self.units[import].is_wanted {
            self.units[import].is_wanted = true;
            self.has_unsound_import |= !self.check_syntax(import);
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
        if node.parent().is(Rule::unit) || (evaluator::assigns(node) && !self.is_in_inline(node)) {
            let result = self.evaluate_and_define(node);
            self.settled.insert(node.key(), result.as_ref().ok().cloned());
            result?;
        }
        Ok(())
    }

    fn constant(&mut self, node: Node<'a>) -> Fallible {
        let name = node.first();
        let mut rest = name.next();
        let size = rest.take(Rule::size).map_or(UNSTATED, super::layout::size);
        if node.parent().parent().is(Rule::externs) {
            if rest.exists() {
                return Err(error(rest.span(), "an extern const gets its value from the linker")
                    .help("remove the value, or `extern`"));
            }
            let label =
                self.pools.labels.push(Label { address_size: sizes::stated_or(size, ABSOLUTE), ..Label::default() });
            return self.define_extern(name, Meaning::ExternConst { label, size }, label);
        }
        let value = self.constant_value(node, rest, size);
        let value = self.check(value);
        self.units[node.unit()].previous_const = value.unwrap_or(0);
        self.define(name, value.map_or(Meaning::Broken, |value| Meaning::Const { value, size }))?;
        Ok(())
    }

    /// Without an expression, a const counts on from the one before it in its list.
    fn constant_value(&mut self, node: Node<'a>, expression: Node<'a>, size: u8) -> Fallible<i32> {
        let is_first = node.parent().first().index == node.index;
        let value = if expression.exists() {
            self.number(expression, &mut Scope::declaring())?
        } else if !is_first {
            self.units[node.unit()].previous_const.wrapping_add(1)
        } else if node.next().exists() {
            0
        } else {
            let name = node.first();
            return Err(error(name.span(), format!("`{}` has no value", name.show()))
                .help(format!("write `const {} = 0`; only a list counts by itself", name.show())));
        };
        if size != UNSTATED && !fits(value, size) {
            return Err(violation("K816-E0178", node.span(), format!("{value} does not fit in {} bits", 8 * size))
                .help("give the const a larger size, or none"));
        }
        Ok(value)
    }

    pub(super) fn define_extern(&mut self, name: Node<'a>, meaning: Meaning, label: LabelId) -> Fallible {
        if let Some(first) = self.defined_in(name.name(), name.unit()).map(|first| &self.symbols[first]) {
            if first.is_extern && self.is_same_extern(&first.meaning, &meaning) {
                return Ok(());
            }
            let (code, what) =
                if first.is_extern { ("K816-E0165", "declared differently") } else { ("K816-E0164", "defined") };
            let message = format!("`{}` is declared extern, but is {what} above", name.show());
            return Err(violation(code, name.span(), message)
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
        let address_size = if header.is_far { FAR } else { ABSOLUTE };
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
