//! A var with fields for each `.struct`.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

use super::debug_file::DebugFile;
use super::{Binding, declare, is_name};

struct Member<'a> {
    name: &'a str,
    /// In a structure with an `.org`, this is the member's address.
    offset: i64,
    size: i64,
}

impl Member<'_> {
    fn suffix(&self) -> String {
        match crate::size_suffix(self.size) {
            Some(suffix) => suffix.to_owned(),
            None => format!(":byte[{}]", self.size),
        }
    }
}

/// The lines of a field list, with fields for the gaps.
struct Fields {
    text: String,
    /// The offset after the last field.
    end: i64,
}

impl Fields {
    fn new(start: i64, members: &[Member]) -> Fields {
        let mut fields = Fields { text: String::new(), end: start };
        for member in members {
            fields.add(member);
        }
        fields
    }

    fn pad_to(&mut self, offset: i64) {
        if offset > self.end {
            let _ = writeln!(self.text, "    ._gap_{:X} :byte[{}]", self.end, offset - self.end);
        }
    }

    fn add(&mut self, member: &Member) {
        let Member { name, offset, size } = *member;
        self.pad_to(offset);
        let overlaps = offset < self.end;
        if overlaps || size < 1 {
            let _ = writeln!(self.text, "    // .{name} overlaps the field above, at ${offset:X}");
        } else {
            let _ = writeln!(self.text, "    .{name} {}", member.suffix());
        }
        if !overlaps {
            self.end = offset.saturating_add(size);
        }
    }
}

/// `members` is not empty.
fn declare_structure(out: &mut String, name: &str, size: i64, members: &[Member], binding: &Binding) {
    // Only `.org` can put a member past the structure's own size.
    let is_pinned = members.iter().any(|member| member.offset >= size.max(1));
    if !is_pinned {
        let mut fields = Fields::new(0, members);
        fields.pad_to(size);
        declare(out, name, &format!("abstract var {name}[\n{}]", fields.text));
    } else if binding.is_flat {
        for member in members {
            let var = format!("{name}_{}", member.name);
            declare(out, &var, &format!("var {var}{} = ${:04X}", member.suffix(), member.offset));
        }
    } else {
        let address = members[0].offset;
        let fields = Fields::new(address, members);
        declare(out, name, &format!("var {name}[\n{}] = ${address:04X}", fields.text));
    }
}

impl DebugFile {
    /// The members of each scope, in order of offset.
    fn members(&self) -> HashMap<i64, Vec<Member<'_>>> {
        let mut by_scope = HashMap::<_, Vec<_>>::new();
        for symbol in self.all("sym") {
            let name = symbol.text("name");
            if is_name(name)
                && let Some(scope) = symbol.number("scope")
                && let Some(offset) = symbol.number("val")
            {
                let size = symbol.number("size").unwrap_or(1);
                by_scope.entry(scope).or_default().push(Member { name, offset, size });
            }
        }
        for members in by_scope.values_mut() {
            members.sort_by_key(|member| (member.offset, member.name));
        }
        by_scope
    }

    /// The structures of the module `importer`, or of all. Of several with one name, the first counts.
    pub fn layouts(&self, importer: Option<i64>, binding: &Binding) -> String {
        let mut out = String::new();
        let mut seen = BTreeSet::new();
        let members_by_scope = self.members();
        for scope in self.all("scope").filter(|scope| scope.text("type") == "struct") {
            if importer.is_some() && scope.number("mod") != importer {
                continue;
            }
            let Some(members) = scope.number("id").and_then(|id| members_by_scope.get(&id)) else { continue };
            let name = scope.text("name");
            if seen.insert(name) {
                out.push('\n');
                declare_structure(&mut out, name, scope.number("size").unwrap_or(0), members, binding);
            }
        }
        out
    }
}
