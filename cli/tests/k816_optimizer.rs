//! The optimizer changes nothing that a program can see. Random programs run with it and without it in an emulator of
//! the 65816, and must end with the same registers and flags after the same reads and writes of their variables.

use std::fmt::Write;

use fastrand::Rng;
use w65c816::{AddressType, CPU, Signals, System};
use wes::k816::Settings;

const ORIGIN: usize = 0x8000;
const FUNCTIONS: usize = 4;

/// Widths in bytes, of the accumulator and of the index registers.
type Widths = [usize; 2];

fn spell(widths: Widths) -> [&'static str; 2] {
    [["@a8", "@a16"][widths[0] - 1], ["@i8", "@i16"][widths[1] - 1]]
}

struct Generator {
    rng: Rng,
    text: String,
    /// The exit widths of the functions so far, which are those that may be called.
    functions: Vec<Widths>,
    /// Those of the function at hand.
    exit: Widths,
    labels: usize,
}

impl Generator {
    fn pick<'a>(&mut self, choices: &'a str) -> &'a str {
        let choices: Vec<_> = choices.split(';').collect();
        choices[self.rng.usize(..choices.len())]
    }

    fn widths(&mut self) -> Widths {
        [self.rng.usize(1..3), self.rng.usize(1..3)]
    }

    /// Few values, so that they repeat.
    fn value(&mut self, bytes: usize) -> &'static str {
        self.pick(if bytes == 1 { "0;0;1;$80;$FF" } else { "0;0;1;$80;$100;$8000;$FF00" })
    }

    fn condition(&mut self, widths: Widths) -> String {
        let test = |this: &mut Self| {
            let before = match this.rng.u8(..4) {
                0 => format!("a?{} ", this.value(widths[0])),
                1 => format!("x?{} ", this.value(widths[1])),
                _ => String::new(),
            };
            before + this.pick("==;!=;<;>=;<0;>=0;v;!v;>;<=")
        };
        let joiner = self.pick(" | ; & ");
        (0..self.rng.usize(1..3)).map(|_| test(self)).collect::<Vec<_>>().join(joiner)
    }

    fn simple(&mut self, widths: Widths) -> String {
        let place = self.pick("near;near+2;away;away+2");
        let register = self.pick("x;y");
        match self.rng.u8(..16) {
            0..3 => format!("a = {}", self.value(widths[0])),
            3 | 4 => format!("{register} = {}", self.value(widths[1])),
            5 | 6 => format!("{place} = {}", self.pick("a;a;x;y")),
            7 => format!("{} = {place}", self.pick("a;x;y")),
            8 => format!(
                "a{}{}",
                self.pick("+;-;&;|;^;?;&?"),
                if self.rng.bool() { self.value(widths[0]) } else { place }
            ),
            9 => self.pick("c+;c-;c+;c-;v-;i+;i-;d-;rep #$01;sep #$41;rep #0;sep #$82").into(),
            10 => self.pick("a++;a--;a<<;a>>;a<<<;a>>>;x++;y--;a~b;x = y;y = x;a = dpr").into(),
            11 if widths[0] == widths[1] => self.pick("x = a;y = a;a = x;a = y").into(),
            12 => format!("{place}{}", self.pick("++;--;<<;>>>")),
            13 => self.pick("table,x = a;table,y = a;a = table,x;a+table,y;tsb away;near = 0").into(),
            14 => "nop".into(),
            _ => ["push a; pull a", "push x; pull y"][self.rng.usize(..2)].into(),
        }
    }

    /// A block that ends at the widths that it began with.
    fn block(&mut self, widths: Widths, depth: usize) {
        let mut now = widths;
        for _ in 0..self.rng.usize(..7) {
            self.statement(&mut now, depth);
        }
        if now != widths {
            self.line(&spell(widths).join(" "));
        }
    }

    fn line(&mut self, text: &str) {
        let _ = writeln!(self.text, "{text};");
    }

    fn nested(&mut self, head: &str, widths: Widths, depth: usize) {
        let _ = writeln!(self.text, "{head} {{");
        self.block(widths, depth + 1);
        self.text.push_str("} ");
    }

    fn statement(&mut self, now: &mut Widths, depth: usize) {
        let condition = self.condition(*now);
        match self.rng.u8(..if depth > 3 { 20 } else { 32 }) {
            0..18 => {
                let simple = self.simple(*now);
                self.line(&simple);
            }
            18 | 19 => {
                let axis = self.rng.usize(..2);
                now[axis] = self.rng.usize(1..3);
                let native = format!("{} #{}", ["sep", "rep"][now[axis] - 1], ["$20", "$10"][axis]);
                let is_native = self.rng.bool();
                self.line(if is_native { &native } else { spell(*now)[axis] });
            }
            20 | 21 => self.nested(&format!("if {condition}"), *now, depth),
            22 => {
                self.nested(&format!("if {condition}"), *now, depth);
                self.nested("else", *now, depth);
            }
            23 | 24 => {
                let inner = self.widths();
                self.nested(&spell(inner).join(" "), inner, depth);
            }
            25 => {
                // Each loop counts in a variable of its own, so every program ends.
                self.labels += 1;
                let counter = format!("counters+{}", 2 * self.labels);
                let inner = self.widths();
                self.line(&format!("{counter} = a = 2"));
                self.text.push_str("loop {\n");
                self.block(*now, depth + 1);
                let leave = self.pick("break;continue");
                let _ = writeln!(self.text, "{} {{ if c {leave} }}", spell(inner).join(" "));
                self.line(&format!("}} while {counter}--"));
            }
            26 => {
                self.labels += 1;
                let label = self.labels;
                let [open, close] = if self.rng.bool() { ["{", "}"] } else { ["", ""] };
                self.line(&format!("if {condition} {open} goto .skip{label} {close}"));
                self.block(*now, depth + 1);
                let _ = writeln!(self.text, "nop; .skip{label}:");
            }
            27 => self.line(&format!("if {condition} {{ {}; return }}", spell(self.exit).join(" "))),
            28 => {
                self.text.push_str("when x {\n");
                ["0, 1", "$80", "else"].iter().for_each(|arm| self.nested(arm, *now, depth));
                self.line("}");
            }
            29 => {
                let count = self.rng.usize(1..70);
                self.line(&format!("if {condition} {{ unroll {count} {{ away++ }} }}"));
            }
            _ if self.functions.is_empty() => {}
            _ => {
                let callee = self.rng.usize(..self.functions.len());
                self.line(&format!("call f{callee}"));
                *now = self.functions[callee];
            }
        }
    }
}

fn program(seed: u64) -> String {
    let text = "var near = $10, away = $0300, counters = $0400, table = $1000\n".to_owned();
    let mut generator = Generator { rng: Rng::with_seed(seed), text, functions: Vec::new(), exit: [1, 1], labels: 0 };
    let _ = writeln!(
        generator.text,
        "naked start {{ c-; xce; @a16 @i16; s = x = $01FF; a = $A55A; y = x = $1234; call f{}; stp }}",
        FUNCTIONS - 1
    );
    for index in 0..FUNCTIONS {
        let entry = generator.widths();
        let exit = generator.widths();
        let _ = writeln!(generator.text, "func f{index} {} {{", spell(entry).join(" "));
        let mut now = entry;
        generator.exit = exit;
        (0..generator.rng.usize(1..14)).for_each(|_| generator.statement(&mut now, 0));
        let _ = writeln!(generator.text, "{}\n}}", spell(exit).join(" "));
        generator.functions.push(exit);
    }
    generator.text
}

/// The program is in a ROM of its own, so that no store can reach it.
struct Board {
    rom: Vec<u8>,
    ram: Vec<u8>,
    is_in_reset: bool,
    /// Each access to data outside the stack: its address, its value, and whether it is a write.
    traffic: Vec<(u32, u8, bool)>,
}

impl Board {
    fn note(&mut self, address: u32, value: u8, kind: AddressType, is_write: bool) {
        if kind == AddressType::Data && !(0x100..0x200).contains(&address) {
            self.traffic.push((address, value, is_write));
        }
    }
}

impl System for Board {
    fn read(&mut self, address: u32, kind: AddressType, _: &Signals) -> u8 {
        let value = match kind {
            AddressType::Vector => ORIGIN.to_le_bytes()[address as usize & 1],
            AddressType::Opcode | AddressType::Program => {
                self.rom.get((address as usize).wrapping_sub(ORIGIN)).copied().unwrap_or(0)
            }
            _ => self.ram[address as usize % self.ram.len()],
        };
        self.note(address, value, kind, false);
        value
    }

    fn write(&mut self, address: u32, value: u8, kind: AddressType, _: &Signals) {
        let size = self.ram.len();
        self.ram[address as usize % size] = value;
        self.note(address, value, kind, true);
    }

    fn res(&mut self) -> bool {
        self.is_in_reset
    }
}

/// What running a program shows.
struct Run {
    size: usize,
    final_registers: [u16; 7],
    traffic: Vec<(u32, u8, bool)>,
}

fn run(source: &str, seed: u64, settings: Settings) -> Run {
    let mut options = wes::Options { syntax: Some("k816".into()), origin: Some(ORIGIN as i64), ..Default::default() };
    options.settings.set(settings);
    let rom = wes::assemble(source, &options).unwrap_or_else(|failure| panic!("seed {seed}: {failure}\n{source}"));
    let mut board = Board { rom, ram: vec![0; 1 << 17], is_in_reset: true, traffic: Vec::new() };
    Rng::with_seed(seed).fill(&mut board.ram[..0x1200]);
    let mut cpu = CPU::new();
    cpu.cycle(&mut board);
    board.is_in_reset = false;
    let has_stopped = (0..5_000_000).any(|cycle| {
        cpu.cycle(&mut board);
        cycle > 10 && cpu.stopped()
    });
    assert!(has_stopped, "seed {seed} does not end:\n{source}");
    let final_registers = [cpu.c(), cpu.x(), cpu.y(), cpu.s(), cpu.d(), cpu.dbr().into(), cpu.p().into()];
    Run { size: board.rom.len(), final_registers, traffic: board.traffic }
}

#[test]
fn optimized_programs_do_what_unoptimized_ones_do() {
    let seeds = std::env::var("SEEDS").map_or(1_000, |count| count.parse().unwrap());
    let mut saved = 0;
    let mut accesses = 0;
    for seed in 0..seeds {
        let source = program(seed);
        let plain = run(&source, seed, Settings { no_optimizer: true, ..Settings::default() });
        let optimized = run(&source, seed, Settings::default());
        assert_eq!(plain.final_registers, optimized.final_registers, "the registers differ for seed {seed}:\n{source}");
        assert!(plain.traffic == optimized.traffic, "the traffic differs for seed {seed}:\n{source}");
        saved = saved + plain.size - optimized.size;
        accesses += plain.traffic.len();
    }
    assert!(
        saved as u64 > 10 * seeds && accesses as u64 > 5 * seeds,
        "{saved} bytes saved and {accesses} accesses prove little"
    );
}
