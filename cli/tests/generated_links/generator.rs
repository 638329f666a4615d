//! Random linker scripts, and sources whose sections they place.

mod constructs;

use fastrand::Rng;

use self::constructs::Constructs;

/// A link as the files that make it.
pub struct Link {
    pub sources: Vec<String>,
    pub script: String,
    /// A script with `INSERT`, which comes before the other.
    pub insertion: Option<String>,
    /// For every linker.
    pub options: &'static str,
    /// For those that take GNU ld's command line.
    pub gnu_options: &'static str,
}

/// Input sections of one kind: their names, and what follows the name in `.section`.
struct Family {
    stem: &'static str,
    flags: &'static str,
    /// The region that it runs in, and the one that it is loaded from.
    home: Home,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Home {
    Flash,
    Copied,
    Ram,
}

const ZEROS: &str = "\"aw\", %nobits";

/// In the order that scripts usually have them.
const FAMILIES: [Family; 14] = [
    Family { stem: ".head", flags: "\"a\"", home: Home::Flash },
    Family { stem: ".text", flags: "\"ax\"", home: Home::Flash },
    Family { stem: ".boot", flags: "\"ax\"", home: Home::Flash },
    Family { stem: ".rodata", flags: "\"a\"", home: Home::Flash },
    Family { stem: "table", flags: "\"a\"", home: Home::Flash },
    Family { stem: ".note.id", flags: "\"a\", %note", home: Home::Flash },
    Family { stem: ".init_array", flags: "\"aw\", %init_array", home: Home::Flash },
    Family { stem: ".fast", flags: "\"awx\"", home: Home::Copied },
    Family { stem: ".data", flags: "\"aw\"", home: Home::Copied },
    Family { stem: ".state", flags: "\"aw\"", home: Home::Copied },
    Family { stem: ".tdata", flags: "\"awT\"", home: Home::Copied },
    Family { stem: ".tbss", flags: "\"awT\", %nobits", home: Home::Ram },
    Family { stem: ".bss", flags: ZEROS, home: Home::Ram },
    Family { stem: ".buffers", flags: ZEROS, home: Home::Ram },
];

const SUFFIXES: [&str; 9] = ["", "", "", ".a", ".b", ".z", ".5", ".20", ".100"];
const SORTS: [&str; 7] = [
    "SORT(_)",
    "SORT_BY_NAME(_)",
    "SORT_BY_ALIGNMENT(_)",
    "SORT_BY_INIT_PRIORITY(_)",
    "SORT_BY_NAME(SORT_BY_ALIGNMENT(_))",
    "SORT_BY_ALIGNMENT(SORT_BY_NAME(_))",
    "SORT_NONE(_)",
];

/// How a script says where its sections go.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    NamedRegions,
    /// By the attributes of the regions.
    Attributes,
    /// By assignments to `.` and `AT(address)`.
    Addresses,
}

struct Generator {
    rng: Rng,
    style: Style,
    files: usize,
    /// The global labels so far, and those among them that are thread-local.
    labels: Vec<String>,
    thread_labels: Vec<String>,
    /// The script's symbols and output sections so far.
    symbols: Vec<String>,
    outputs: Vec<String>,
    is_in_ram: bool,
    /// The order of several notes is a listed difference.
    has_note: bool,
    /// The script has a rule for `.ARM.exidx`. What becomes of several such orphans is a listed difference.
    gathers_unwind_index: bool,
    has: Constructs,
    segment_count: usize,
    last_regions: &'static str,
}

pub fn generate(seed: u64) -> Link {
    let mut rng = Rng::with_seed(seed);
    let style = [Style::NamedRegions, Style::NamedRegions, Style::NamedRegions, Style::Attributes, Style::Addresses];
    let mut generator = Generator {
        style: style[rng.usize(..style.len())],
        files: rng.usize(1..=3),
        gathers_unwind_index: rng.bool(),
        rng,
        labels: Vec::new(),
        thread_labels: Vec::new(),
        symbols: Vec::new(),
        outputs: Vec::new(),
        is_in_ram: false,
        has_note: false,
        has: Constructs::default(),
        segment_count: 0,
        last_regions: "",
    };
    generator.choose_constructs();
    let mut sources: Vec<_> = (0..generator.files).map(|file| generator.source(file)).collect();
    let script = generator.script();
    let insertion = generator.insertion();
    sources[0] += &generator.start();
    let options = if generator.chance(15) { "--gc-sections" } else { "" };
    let rare = ["-Ttext-segment=0x800", "--sort-common", "--sort-section=name", "--sort-section=alignment"];
    let gnu_options = if generator.chance(20) { generator.pick(&rare) } else { "" };
    Link { sources, script, insertion, options, gnu_options }
}

impl Generator {
    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn boundary(&mut self) -> u32 {
        self.pick(&[1, 2, 4, 4, 4, 8, 8, 16, 64])
    }

    fn source(&mut self, file: usize) -> String {
        let mut source = String::from(".syntax unified\n.thumb\n");
        for number in 0..self.rng.usize(2..12) {
            source += &self.section(format!("label_{file}_{number}"));
        }
        if self.chance(30) {
            let suffix = if self.gathers_unwind_index { self.pick(&SUFFIXES) } else { "" };
            let action = self.pick(&[".cantunwind", ".save {r4, lr}"]);
            source += &format!(".section .handler{suffix}, \"ax\"\n.fnstart\n{action}\nbx lr\n.fnend\n");
        }
        if self.chance(20) {
            source += &format!(".section {}\n.ascii \"for tools\"\n", self.pick(&[".comment", ".info"]));
        }
        while self.chance(30) {
            let name = format!("common_{}", self.rng.u32(..12));
            if !source.contains(&format!("{name},")) {
                source += &format!(".comm {name}, {}, {}\n", self.rng.u32(1..20), self.boundary());
            }
        }
        source + &self.material(file)
    }

    fn section(&mut self, label: String) -> String {
        let mut family = &FAMILIES[self.rng.usize(..FAMILIES.len())];
        // Two orphans of this kind overlap, which is a listed difference.
        if family.stem == ".tbss" && !self.thread_labels.is_empty() && self.chance(70) {
            family = &FAMILIES[1];
        }
        // GNU ld does not align the thread's block unless a segment is declared for it.
        if family.flags.contains('T') && self.has.segments {
            family = &FAMILIES[1];
        }
        if family.flags.contains("note") && std::mem::replace(&mut self.has_note, true) {
            family = &FAMILIES[3];
        }
        let name = format!("{}{}", family.stem, self.pick(&SUFFIXES));
        let mut text = format!(".section {name}, {}\n", family.flags);
        // Offsets from an empty thread-local section are a listed difference.
        if self.chance(5) && !family.flags.contains('T') {
            return text;
        }
        let is_code = family.flags.contains('x');
        text += &format!(".balign {}\n.global {label}\n{label}:\n", self.boundary().max(1 + u32::from(is_code)));
        if family.flags.contains("nobits") {
            text += &format!(".space {}\n", self.rng.u32(1..40));
        } else if family.flags.contains("note") {
            text += &format!(".word 4, 4, 77, 0x736577, {}\n", self.rng.u32(..));
        } else if is_code {
            text += &format!("movs r0, #{}\n", self.rng.u8(..)).repeat(self.rng.usize(1..4));
        } else {
            if !self.labels.is_empty() && self.chance(30) {
                text += &format!(".word {}\n", self.pick(&self.labels.clone()));
            }
            text += &format!(".fill {}, 1, {}\n", self.rng.u32(1..10), self.rng.u8(1..));
        }
        if family.flags.contains('T') { &mut self.thread_labels } else { &mut self.labels }.push(label);
        text
    }

    /// The entry, which uses some of the labels and of the script's symbols.
    fn start(&mut self) -> String {
        let mut text = String::from(".text\n.balign 2\n.global _start\n_start: nop\n");
        text += ".global __aeabi_unwind_cpp_pr0\n__aeabi_unwind_cpp_pr0: nop\n";
        for name in [self.labels.clone(), self.symbols.clone()].concat() {
            if self.chance(50) {
                text += &format!(".word {name}\n");
            }
        }
        text + &self.thread_labels.iter().map(|name| format!(".word {name}(tpoff)\n")).collect::<String>()
    }

    fn script(&mut self) -> String {
        let mut script = String::from("ENTRY(_start)\n");
        if self.style != Style::Addresses {
            script += &format!(
                "MEMORY {{\n  FLASH (rx) : ORIGIN = {}, LENGTH = 16K\n  RAM ({}) : ORIGIN = 0x8000, LENGTH = 16K\n  \
                 FAR (rx) : ORIGIN = 0x6000, LENGTH = 4K\n  EXTRA (rw) : ORIGIN = 0xd000, LENGTH = 4K\n  \
                 BANKED : ORIGIN = 0xe000, LENGTH = 4K\n}}\n",
                self.pick(&["0", "0x100", "0x1004"]),
                self.pick(&["rw", "rwx", "w!rx"])
            );
        }
        let sections = self.sections();
        script + &self.declarations() + &sections
    }

    fn sections(&mut self) -> String {
        let mut script = String::from("SECTIONS {\n");
        if self.style == Style::Addresses {
            script += self.pick(&["  . = 0x400;\n", "  . = SEGMENT_START(\"text-segment\", 0x400);\n"]);
        }
        let mut families: Vec<&Family> = Vec::new();
        for family in &FAMILIES {
            let percent = if [".text", ".data", ".bss"].contains(&family.stem) { 85 } else { 40 };
            if self.chance(percent) {
                families.push(family);
            }
        }
        if families.is_empty() {
            families.push(&FAMILIES[1]);
        }
        if self.chance(15) {
            let other = self.rng.usize(..families.len());
            families.swap(self.rng.usize(..=other), other);
        }
        for (position, family) in families.into_iter().enumerate() {
            script += &self.output(family);
            if family.stem != ".tdata" || self.chance(10) {
                script += &self.between_outputs();
            }
            if self.gathers_unwind_index && position == 0 {
                let home = if self.is_in_ram { Home::Copied } else { Home::Flash };
                script += &format!("  .ARM.exidx : {{ *(.ARM.exidx*) }} {}\n", self.placement(home));
            }
        }
        if self.has.overlay {
            script += &self.overlay();
        }
        if self.chance(20) {
            script += self.pick(&["  .comment 0 : { *(.comment) }\n", "  .info (INFO) : { *(.info) }\n"]);
        }
        script + "}\n"
    }

    fn symbol(&mut self) -> String {
        self.symbols.push(format!("symbol_{}", self.symbols.len()));
        self.symbols[self.symbols.len() - 1].clone()
    }

    fn assignment(&mut self, value: &str) -> String {
        let symbol = self.symbol();
        if self.chance(20) { format!("PROVIDE({symbol} = {value}); ") } else { format!("{symbol} = {value}; ") }
    }

    fn between_outputs(&mut self) -> String {
        let mut text = String::new();
        while self.chance(40) {
            let output = self.pick(&self.outputs.clone());
            let name = format!(".extra{}", self.outputs.len());
            let statement = match self.rng.u32(..12) {
                0..3 => self.assignment("."),
                3..5 => format!(". = ALIGN({});", self.boundary()),
                5 => format!(". += {};", self.rng.u32(..20)),
                6..9 => {
                    let function = self.pick(&["ADDR", "LOADADDR", "LOADADDR", "SIZEOF", "ALIGNOF"]);
                    self.assignment(&format!("{function}({output})"))
                }
                9 => format!("/DISCARD/ : {{ *({}) }}", self.pick(&[".comment", ".ARM.exidx*", ".nothing"])),
                10 => {
                    let home = if self.is_in_ram { Home::Ram } else { Home::Flash };
                    let body = format!("{}. += {};", self.assignment("."), self.rng.u32(..32));
                    self.outputs.push(name.clone());
                    format!("{name} {} : {{ {body} }} {}", self.pick(&["", "(NOLOAD)", "(COPY)"]), self.placement(home))
                }
                _ => {
                    let home = if self.is_in_ram { Home::Copied } else { Home::Flash };
                    self.outputs.push(name.clone());
                    format!("{name} : {{ LONG({}) }} {}", self.rng.u32(..), self.placement(home))
                }
            };
            text += &format!("  {statement}\n");
        }
        text
    }

    fn placement(&mut self, home: Home) -> String {
        let regions = self.regions(home);
        format!("{regions} {}", self.segment(home, regions))
    }

    fn regions(&mut self, home: Home) -> &'static str {
        match (self.style, home) {
            (Style::Addresses, _) => "",
            (Style::Attributes, _) if self.chance(80) => "",
            (_, Home::Flash) => self.pick(&["> FLASH", "> FLASH", "> FLASH", "> FLASH", "> FAR", "> FLASH AT> FLASH"]),
            (_, Home::Copied) => {
                self.pick(&["> RAM AT> FLASH", "> RAM AT> FLASH", "> RAM", "> EXTRA AT> FLASH", "> RAM AT> FAR"])
            }
            (_, Home::Ram) => self.pick(&["> RAM", "> RAM", "> RAM", "> EXTRA", "> RAM AT> RAM", "> RAM AT> FLASH"]),
        }
    }

    fn output(&mut self, family: &Family) -> String {
        let name = if self.chance(80) { family.stem.to_owned() } else { format!(".out_{}", family.stem) };
        let mut head = name.clone();
        let enters_ram = family.home != Home::Flash && !self.is_in_ram;
        let regions = self.regions(family.home);
        if self.style == Style::Addresses && enters_ram {
            head = format!(". = 0x8000;\n  {name} {}", self.pick(&["", "0x8000", "0x8004"]));
        } else if self.style == Style::Addresses && self.chance(10) {
            head += &format!(" ALIGN({})", self.boundary());
        }
        self.is_in_ram |= enters_ram;
        // GNU ld loads a NOLOAD section once it has put a veneer there.
        if !self.has.far_calls && self.chance(if family.home == Home::Ram { 40 } else { 4 }) {
            head += self.pick(&[" (NOLOAD)", " (NOLOAD)", " (NOLOAD)", " (NOLOAD)", " (READONLY)"]);
        }
        head += " :";
        if enters_ram && !regions.contains("AT>") && self.chance(70) {
            head += &match self.outputs.last().cloned() {
                Some(last) if self.chance(50) => format!(" AT(LOADADDR({last}) + SIZEOF({last}) + 0x400)"),
                _ => " AT(0x5000)".into(),
            };
        }
        if self.chance(20) {
            head += &format!(" ALIGN({})", self.boundary());
        } else if regions.contains("AT>") && self.chance(15) {
            head += " ALIGN_WITH_INPUT";
        }
        if self.chance(6) {
            head += &format!(" SUBALIGN({})", self.boundary().max(2));
        }
        // The first output stays, so that there is one for others to speak of.
        let is_conditional = !self.outputs.is_empty() && self.chance(8);
        if is_conditional {
            head += self.pick(&[" ONLY_IF_RO", " ONLY_IF_RW"]);
        }
        // Assignments in a section that its condition leaves out are a listed difference.
        let mut body = if is_conditional { self.rule(family) } else { self.body(family) };
        let fill = if self.chance(12) {
            self.pick(&["=0xff", "=0x1234", "=0xa1b2c3d4", "=0x5a + 1", "=(0x1234)", "=0X123"])
        } else {
            ""
        };
        // A fill right before an aligned orphan is a listed difference.
        if (!fill.is_empty() || body.contains("FILL")) && body.ends_with("; ") {
            body += &self.assignment(".");
        }
        if !is_conditional {
            self.outputs.push(name);
        }
        format!("  {head} {{ {body}}} {regions} {} {fill}\n", self.segment(family.home, regions))
    }

    fn body(&mut self, family: &Family) -> String {
        let mut body = self.statements(family);
        for _ in 0..self.pick(&[1, 1, 1, 2, 3]) {
            body += &self.rule(family);
            body += &self.statements(family);
        }
        if family.stem == ".bss" && self.chance(70) {
            body += "*(COMMON) ";
        }
        if family.stem == ".text" && self.chance(15) {
            body = format!("*(.text) {body}*(.glue_7) *(.glue_7t) ");
        }
        body
    }

    fn statements(&mut self, family: &Family) -> String {
        let mut text = String::new();
        while self.chance(30) {
            text += &match self.rng.u32(..12) {
                0..4 => self.assignment("."),
                4 => self.assignment("ABSOLUTE(.) + 3"),
                5..8 => format!(". = ALIGN({}); ", self.boundary()),
                8 => format!(". += {}; ", self.rng.u32(..6) * 2),
                9 => format!("FILL({}) ", self.pick(&["0xee", "0xabcd", "1 + 1"])),
                _ if family.home == Home::Ram || family.flags.contains('T') || family.flags.contains("note") => {
                    String::new()
                }
                _ => format!("{}({}) ", self.pick(&["BYTE", "SHORT", "LONG", "QUAD"]), self.rng.u8(..)),
            };
        }
        text
    }

    fn rule(&mut self, family: &Family) -> String {
        let mut patterns = Vec::new();
        for _ in 0..self.pick(&[1, 1, 2, 2, 3]) {
            let stranger = &FAMILIES[self.rng.usize(..FAMILIES.len())];
            let is_mixed = !stranger.flags.contains('T') && !family.flags.contains('T') && self.chance(15);
            let stem = if is_mixed { stranger.stem } else { family.stem };
            let mut ending = self.pick(&["", "", "*", "*", "*", ".*", ".*", ".?", ".[a-b]", ".z"]);
            if family.flags.contains('T') && self.chance(70) {
                ending = "*";
            }
            let pattern = format!("{stem}{ending}");
            patterns.push(match self.rng.u32(..20) {
                0..6 => self.pick(&SORTS).replace("(_)", &format!("({pattern})")),
                6 => format!("EXCLUDE_FILE(*1.o) {pattern}"),
                _ => pattern,
            });
        }
        let files = match self.rng.u32(..20) {
            0 => format!("*{}.o", self.rng.usize(..self.files)),
            1 => format!("part{}.o", self.rng.usize(..self.files)),
            _ => "*".into(),
        };
        let rule = format!("{files}({})", patterns.join(" "));
        if self.chance(25) { format!("KEEP({rule}) ") } else { rule + " " }
    }
}
