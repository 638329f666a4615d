//! What only some scripts have: overlays, segments, insertions, bans on references, and calls that need veneers.

use super::{Generator, Home, Style};

/// How many sections an overlay may have, and how many functions are out of a call's reach.
const OVERLAID: usize = 3;
const FAR_FUNCTIONS: usize = 4;

/// Which of them a link has.
#[derive(Clone, Copy, Default)]
pub struct Constructs {
    pub overlay: bool,
    pub segments: bool,
    pub insertion: bool,
    pub far_calls: bool,
}

impl Generator {
    pub(super) fn choose_constructs(&mut self) {
        self.has = Constructs {
            overlay: self.chance(20),
            segments: self.chance(20),
            insertion: self.chance(20),
            far_calls: self.chance(25),
        };
    }

    /// What a source adds for them.
    pub(super) fn material(&mut self, file: usize) -> String {
        let mut text = String::new();
        for number in 0..OVERLAID {
            if self.has.overlay && self.chance(60) {
                text += &format!(".section .bank{number}, \"ax\"\n.balign {}\n", self.boundary().max(2));
                text += &format!(".global bank_{file}_{number}\nbank_{file}_{number}:\n");
                text += &format!("movs r1, #{}\n", self.rng.u8(..)).repeat(self.rng.usize(1..6));
            }
        }
        if self.has.insertion && self.chance(70) {
            text += &format!(".section .plugin, \"a\"\n.fill {}, 1, {}\n", self.rng.u32(1..10), self.rng.u8(1..));
        }
        while self.has.far_calls && self.chance(70) {
            text += &format!(".section {}, \"ax\"\n.balign 2\n", self.pick(&[".text", ".text.a", ".boot"]));
            text += &format!("{} far_{}\n", self.pick(&["bl", "bl", "b.w"]), self.rng.usize(..FAR_FUNCTIONS));
        }
        if self.has.far_calls && file == 0 {
            for number in 0..FAR_FUNCTIONS {
                text += &format!(".global far_{number}\n.type far_{number}, %function\n");
                text += &format!(".set far_{number}, {:#x}\n", 0x1000_0001 + number * 0x100);
            }
        }
        text
    }

    pub(super) fn overlay(&mut self) -> String {
        let has_regions = self.style != Style::Addresses;
        let address = if has_regions && self.chance(60) { "" } else { "0xe000" };
        let ban = self.pick(&["", "NOCROSSREFS"]);
        let (load, regions) = match (has_regions, self.rng.bool()) {
            (false, _) => ("AT(0x7000)", ""),
            (true, true) if address.is_empty() => ("", "> BANKED AT> FLASH"),
            (true, _) => ("AT(0x7000)", "> BANKED"),
        };
        let mut text = format!("  OVERLAY {address} : {ban} {load} {{\n");
        for number in 0..self.rng.usize(1..=OVERLAID) {
            let padding = self.pick(&["", "", ". = ALIGN(4);"]);
            text += &format!("    .bank{number} {{ *(.bank{number}) {padding} }} {}\n", self.new_segment());
            self.symbols.extend(["start", "stop"].map(|edge| format!("__load_{edge}_bank{number}")));
        }
        text + &format!("  }} {regions}\n  {}\n", self.assignment("."))
    }

    fn new_segment(&mut self) -> String {
        if !self.has.segments {
            return String::new();
        }
        self.segment_count += 1;
        format!(":segment{}", self.segment_count - 1)
    }

    /// What follows an output's regions. Neighbours in flash may share a segment.
    pub(super) fn segment(&mut self, home: Home, regions: &'static str) -> String {
        let follows_its_like = std::mem::replace(&mut self.last_regions, regions) == regions;
        if self.has.segments && follows_its_like && home == Home::Flash && regions == "> FLASH" && self.chance(60) {
            let again = format!(":segment{}", self.segment_count - 1);
            return self.pick(&[again, String::new()]);
        }
        self.new_segment()
    }

    /// The commands that stand before `SECTIONS`, and speak of what it has.
    pub(super) fn declarations(&mut self) -> String {
        let mut text = String::new();
        if self.has.segments {
            text += "PHDRS {\n";
            for number in 0..self.segment_count {
                text += &format!("  segment{number} PT_LOAD {};\n", self.pick(&["", "", "FLAGS(5)"]));
            }
            text += "}\n";
        }
        if self.chance(10) {
            let [first, second] = [(); 2].map(|()| self.pick(&self.outputs.clone()));
            if first != second {
                text += &format!("{}({first} {second})\n", self.pick(&["NOCROSSREFS", "NOCROSSREFS_TO"]));
            }
        }
        text
    }

    /// A script that adds a section to the main one.
    pub(super) fn insertion(&mut self) -> Option<String> {
        if !self.has.insertion {
            return None;
        }
        let body = format!("{}*(.plugin) {}", self.assignment("."), self.assignment("."));
        let side = self.pick(&["AFTER", "BEFORE"]);
        Some(format!("SECTIONS {{ .plugin : {{ {body}}} }} INSERT {side} {};\n", self.pick(&self.outputs.clone())))
    }
}
