//! The examples for both breadboard machines, run on models of those machines.

mod support;

use mos6502::cpu::CPU;
use mos6502::instruction::W65C02S;
use mos6502::memory::Bus;
use sha2::{Digest, Sha256};
use support::{Scratch, hex, repository};

fn build(arguments: &str, example: &str) -> Vec<u8> {
    Scratch::new().run(&format!("wes {arguments} '{}'", repository("examples").join(example).display()))
}

fn sha256(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes)).replace(' ', "")
}

/// RAM, a 65C22 with a display or LEDs on its ports, and a 32 KiB ROM.
#[derive(Default)]
struct Board {
    ram: Vec<u8>,
    rom: Vec<u8>,
    via: [u8; 16],
    port_b: Vec<u8>,
    /// What the display took at each falling edge of E: whether it was a character, and its value.
    display: Vec<(bool, u8)>,
    busy_reads: u32,
    is_button_pending: bool,
}

impl Bus for Board {
    fn get_byte(&mut self, address: u16) -> u8 {
        match address {
            0x8000.. => self.rom[usize::from(address - 0x8000)],
            0x6000 if self.busy_reads > 0 => {
                self.busy_reads -= 1;
                0x80
            }
            0x6001 => {
                self.is_button_pending = false;
                0
            }
            0x4000.. => 0,
            _ => self.ram[usize::from(address)],
        }
    }

    fn set_byte(&mut self, address: u16, value: u8) {
        match address {
            0x6000 => self.port_b.push(value & self.via[2]),
            0x6001 if self.via[1] & 0xc0 == 0x80 && value & 0x80 == 0 => {
                assert_eq!(
                    (self.busy_reads, self.via[2], self.via[3] & 0xe0),
                    (0, 0xff, 0xe0),
                    "the display is not ready"
                );
                self.display.push((value & 0x20 != 0, self.via[0]));
                self.busy_reads = 3;
            }
            0x6001..0x6010 => {}
            _ => return self.ram[usize::from(address)] = value,
        }
        self.via[usize::from(address & 15)] = value;
    }

    fn irq_pending(&mut self) -> bool {
        self.is_button_pending && self.via[14] == 0x82
    }
}

/// Runs an example, pressing the button every 500 steps.
fn run_6502(example: &str, steps: u32) -> Board {
    let rom = build("--base 0x8000 --size 32K", example);
    assert_eq!(rom.len(), 32768);
    let mut cpu = CPU::new(Board { ram: vec![0x55; 0x4000], rom, ..Board::default() }, W65C02S);
    cpu.reset();
    for step in 1..steps {
        cpu.memory.is_button_pending |= step % 500 == 0;
        cpu.single_step();
    }
    cpu.memory
}

#[test]
fn blink_moves_one_light_along() {
    assert_eq!(run_6502("6502/blink.s", 100).port_b[..10], [1, 2, 4, 8, 16, 32, 64, 128, 1, 2]);
}

#[test]
fn hello_sets_the_display_up_and_greets() {
    let commands = [0x38, 0x0c, 0x06, 0x01].map(|command| (false, command));
    let expected: Vec<_> =
        commands.into_iter().chain("Hello, breadboard!".bytes().map(|character| (true, character))).collect();
    assert_eq!(run_6502("6502/hello.s", 5000).display, expected);
}

#[test]
fn interrupts_count_the_presses() {
    assert_eq!(run_6502("6502/interrupts.asm", 1800).port_b, [0, 1, 2, 3]);
}

#[test]
fn the_display_rom_is_ben_eaters() {
    assert_eq!(
        sha256(&build("", "sap1/display.asm")),
        "646593a1c3511b167fd6e6568a943289c1121d9a7466f6935270791088f60f91"
    );
}

#[test]
fn the_control_rom_is_ben_eaters_also_from_a_dumped_description() {
    let scratch = Scratch::new();
    scratch.write("mine.toml", scratch.run("wes isa dump sap1"));
    for arch in ["sap1", "mine.toml"] {
        let rom = scratch.run(&format!("wes microcode -a {arch}"));
        assert_eq!(sha256(&rom), "e405e87f15b00258a7424222d490eda73c5e767ba17cb525cda72c901fbe6335");
    }
}

/// The signals of both breadboard CPUs, in the order of their ROMs' bits.
const SIGNALS: [&str; 21] = [
    "HLT", "MI", "RI", "RO", "IO", "II", "AI", "AO", "EO", "SU", "BI", "OI", "CE", "CO", "J", "FI", "BO", "PO", "PU",
    "PD", "NXT",
];

/// Clocks a SAP-1 that knows no instructions, only its control word, and returns what it displayed.
fn run_sap1(program: &[u8], address_mask: u8, control: impl Fn(usize, u8, [bool; 2]) -> u32, most: usize) -> Vec<u8> {
    let mut memory = [0; 256];
    memory[..program.len()].copy_from_slice(program);
    let [mut a, mut b, mut counter, mut address, mut instruction, mut stack] = [0u8; 6];
    let mut step = 0;
    let mut flags = [false; 2];
    let mut shown = Vec::new();
    for _ in 0..20_000 {
        let word = control(step, instruction, flags);
        let on = |name: &str| word << SIGNALS.iter().position(|own| *own == name).unwrap() >> 31 == 1;
        let sum = u16::from(a) + if on("SU") { u16::from(!b) + 1 } else { b.into() };
        let sources = [
            ("RO", memory[usize::from(address)]),
            ("IO", instruction & 15),
            ("AO", a),
            ("EO", sum as u8),
            ("CO", counter),
            ("BO", b),
            ("PO", stack),
        ];
        let bus = sources.iter().filter(|(name, _)| on(name)).fold(0, |bus, (_, value)| bus | value);
        if on("HLT") || shown.len() == most {
            return shown;
        }
        counter = counter.wrapping_add(on("CE").into()) & address_mask;
        stack = stack.wrapping_add(on("PU").into()).wrapping_sub(on("PD").into());
        for (name, register) in
            [("RI", &mut memory[usize::from(address)]), ("II", &mut instruction), ("AI", &mut a), ("BI", &mut b)]
        {
            *register = if on(name) { bus } else { *register };
        }
        for (name, register) in [("MI", &mut address), ("J", &mut counter)] {
            *register = if on(name) { bus & address_mask } else { *register };
        }
        flags = if on("FI") { [sum > 255, sum as u8 == 0] } else { flags };
        shown.extend(on("OI").then_some(bus));
        step = if on("NXT") { 0 } else { (step + 1) % 8 };
    }
    panic!("the machine does not halt");
}

fn run_original_sap1(example: &str, most: usize) -> Vec<u8> {
    let rom = Scratch::new().run("wes microcode -a sap1");
    let control = |step: usize, instruction: u8, [carry, zero]: [bool; 2]| {
        let address = step | usize::from(instruction >> 4) << 3 | usize::from(carry) << 8 | usize::from(zero) << 9;
        u32::from_be_bytes([rom[address], rom[address | 0x80], 0, 0])
    };
    run_sap1(&build("-a sap1", example), 15, control, most)
}

#[test]
fn the_counting_example_counts() {
    assert_eq!(run_original_sap1("sap1/count.asm", 999), (0..=255).step_by(3).collect::<Vec<u8>>());
}

#[test]
fn the_fibonacci_example_starts_over_after_233() {
    assert_eq!(run_original_sap1("sap1/fibonacci.asm", 16), [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 0, 1]);
}

#[test]
fn the_extended_machine_calls_a_subroutine_from_its_three_roms() {
    let scratch = Scratch::new();
    scratch.run(&format!("wes microcode -a '{}' -o control.bin", repository("examples/cpus/sap1x.toml").display()));
    let roms = [0, 1, 2].map(|chip| scratch.read(&format!("control.{chip}.bin")));
    let control = |step: usize, instruction: u8, [carry, zero]: [bool; 2]| {
        let address = step | usize::from(instruction) << 3 | usize::from(carry) << 11 | usize::from(zero) << 12;
        u32::from_be_bytes([
            roms[0][address] ^ 0b0101_0111,
            roms[1][address] ^ 0b1010_0111,
            roms[2][address] ^ 0b1100_1000,
            0,
        ])
    };
    assert_eq!(run_sap1(&build("", "cpus/sap1x-powers.asm"), 255, control, 99), [1, 2, 4, 8, 16, 32, 64, 128]);
}

#[test]
fn faults_in_microcode_point_into_the_description() {
    let faults = [
        ("", "5:21", "`adi number`, opcode 0x9, has no steps"),
        ("adi = ['IO BI', 'EO AO AI']", "7:18", "AO and EO drive the main bus in the same step"),
        ("adi = ['IO BI if carry; RO BI if zero']", "7:9", "RO and IO drive"),
        ("adi = ['IO BX']", "7:12", "there is no signal `BX`"),
        ("adi = ['J if cary']", "7:14", "did you mean `carry`?"),
        ("adi = ['', '', '', '', '', '', 'CE']", "7:33", "9 steps with the fetch; the step counter's 3 lines allow 8"),
        ("adi = []\n'0x9' = []", "8:2", "opcode 0x9 has steps already"),
    ];
    let scratch = Scratch::new();
    let describe = |steps: &str| {
        scratch.write("cpu.toml", format!("schema = 1\nname = 'x'\nextends = 'sap1'\n[instructions]\nadi = {{ immediate = 9 }}\n[microcode.steps]\n{steps}\n"));
    };
    for (steps, place, message) in faults {
        describe(steps);
        let said = support::stderr(&scratch.attempt("wes isa check cpu.toml"));
        assert!(said.contains(&format!("cpu.toml:{place}")) && said.contains(message), "{said}");
    }
    describe("adi = ['IO BI if carry; RO BI if !carry', '', '', '', '', 'CE']");
    assert_eq!(scratch.run("wes microcode -a cpu.toml")[9 << 3..][..8], [0x40, 0x14, 0x10, 0, 0, 0, 0, 0]);
}
