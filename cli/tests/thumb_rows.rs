//! Operands drawn for every form of the Thumb-2 table, against GNU as and against the disassembler.

mod support;

use std::collections::BTreeMap;

use fastrand::Rng;
use support::{Scratch, hex, stderr};
use wes::core::Shown;
use wes::isa_defs::table::{Class, FormRow, Objection, Rule};
use wes::isa_defs::{Example, OperandStyle, Table, examples};

/// Each sample has this many bytes to itself.
const SLOT: usize = 16;
const CONDITIONS: [&str; 14] = ["eq", "ne", "cs", "cc", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le"];
/// Where the examples lie, so that every branch target is an address.
const ORIGIN: i64 = 0x1000_0000;
const EVERY_FEATURE: &str = "base main v8 dsp fp fp3 fp4 fp5 dp hints fpregs halves fp16 v8_1 mve pacbti";
/// The flags for each place at which an instruction can stand.
const PLACES: [&str; 6] =
    ["unified", "unified it quiet", "unified conditional", "unified wide", "unified narrow", "quiet narrow"];

struct Sample {
    form: usize,
    /// Statements on one line.
    text: String,
    /// Some operand may be outside what its form takes.
    is_wild: bool,
}

struct Drawer {
    table: Table,
    rng: Rng,
    is_wild: bool,
}

fn table() -> &'static Table {
    &wes::cortex_m::thumb2::CPUS[0].table
}

impl Drawer {
    fn is(&self, flag: &str) -> bool {
        self.table.initial_flags & self.table.flag(flag) != 0
    }

    fn goes_wild(&mut self) -> bool {
        let goes = self.rng.u8(..16) == 0;
        self.is_wild |= goes;
        goes
    }

    /// A number of a form. The table leaves the floating-point ones to their codecs.
    fn number(&mut self, rule: &Rule, value: i64) -> String {
        let table = table();
        let codec = rule.operands.of(&table.operands).iter().find_map(|operand| match operand.class {
            Class::Number(number) => Some(table.text(table.number(number).codec)),
            _ => None,
        });
        let sign = if self.rng.bool() { 1.0 } else { -1.0 };
        let float = f64::from(self.rng.u8(16..32)) * 2f64.powi(self.rng.i32(-7..1)) * sign;
        match codec {
            Some("float") => format!("{float:?}"),
            Some("single bits") => format!("{:#x}", (float as f32).to_bits()),
            Some("double bits") => format!("{:#x}", float.to_bits()),
            _ if self.goes_wild() => (value + self.rng.choice([-4, -1, 1, 4]).unwrap()).to_string(),
            _ => value.to_string(),
        }
    }

    /// Some text, in which a register may have become another.
    fn text(&mut self, text: &str) -> String {
        let mut out = String::new();
        for part in text.split_inclusive(|mark: char| !mark.is_ascii_alphanumeric()) {
            let word = part.trim_end_matches(|mark: char| !mark.is_ascii_alphanumeric());
            let is_register = word.strip_prefix('r').is_some_and(|digits| digits.parse::<u8>().is_ok());
            if is_register && self.goes_wild() {
                out += &format!("r{}{}", self.rng.u8(..16), &part[word.len()..]);
            } else {
                out += part;
            }
        }
        out
    }

    fn statement(&mut self, Example { form, line }: &Example) -> String {
        let rule = table().rule(table().forms[*form].rule);
        let mut rest = line.text.as_str();
        let mut out = String::new();
        for &part in &line.parts {
            out += &match part {
                Shown::Text(length) => {
                    let text;
                    (text, rest) = rest.split_at(length.into());
                    self.text(text)
                }
                Shown::Target(target) => format!(".+{}", self.number(rule, target - ORIGIN)),
                Shown::Number { value, .. } | Shown::Address { value, .. } => self.number(rule, value),
                Shown::Widen(_) => String::new(),
            };
        }
        out
    }

    fn sample(&mut self, example: &Example) -> Sample {
        self.is_wild = false;
        let table = table();
        let statement = self.statement(example);
        let statement = with_special_registers(statement);
        let (name, operands) = statement.split_once(' ').unwrap_or((&statement, ""));
        let (base, types) = name.split_at(name.find('.').unwrap_or(name.len()));
        let text = if table.rule(table.forms[example.form].rule).tags & table.tag("it") != 0 {
            let condition = self.rng.usize(..CONDITIONS.len());
            let follower = |letter: u8| format!("; mov{} r1, r2", CONDITIONS[condition ^ usize::from(letter == b'e')]);
            format!("{name} {}{}", CONDITIONS[condition], base[1..].bytes().map(follower).collect::<String>())
        } else {
            let condition = if self.is("it") { self.rng.choice(CONDITIONS).unwrap() } else { "" };
            let it = if self.is("it") { format!("it {condition}; ") } else { String::new() };
            let is_narrow = self.is("narrow") && self.is("unified") && table.flat(example.form as u32).size == 2;
            let width = if self.is("wide") {
                ".w"
            } else if is_narrow {
                ".n"
            } else {
                ""
            };
            let syntax = if self.is("unified") { "unified" } else { "divided" };
            format!(".syntax {syntax}; {it}{base}{condition}{width}{types} {operands}")
        };
        Sample { form: example.form, text, is_wild: self.is_wild }
    }
}

/// The table has `apsr` of `clrm` as pc, and leaves the `vpr` of `vscclrm` to the code.
fn with_special_registers(statement: String) -> String {
    match statement.split(' ').next() {
        Some("clrm") => statement.replace("lr-pc", "lr, apsr").replace("pc", "apsr"),
        Some("vscclrm") => statement.replace('}', ", vpr}").replace("{0, ", "{"),
        // GNU as knows these registers only in capitals here.
        Some("vldr" | "vstr") => ["fpscr", "vpr", "p0", "fpcxtns", "fpcxts"]
            .iter()
            .fold(statement.replace("fpcxt_", "fpcxt"), |text, name| text.replace(name, &name.to_uppercase())),
        _ => statement,
    }
}

/// The usual place has samples from so many seeds, and each other place from one.
fn samples(seeds: u64) -> Vec<Sample> {
    let mut drawer = Drawer { table: table().clone(), rng: Rng::with_seed(5), is_wild: false };
    let mut samples = Vec::new();
    for (place, seed) in PLACES.into_iter().chain([PLACES[0]].repeat(seeds as usize - 1)).zip(0..) {
        let flags = EVERY_FEATURE.split(' ').chain(place.split(' '));
        drawer.table.initial_flags = flags.map(|flag| table().flag(flag)).sum();
        for example in examples(&drawer.table, seed, ORIGIN) {
            let form = &table().forms[example.form];
            let size = table().flat(example.form as u32).size;
            let is_elsewhere = drawer.is("conditional") && form.when.set & table().flag("conditional") == 0
                || drawer.is("wide") && size == 2
                || drawer.is("narrow") && drawer.is("unified") && size == 4;
            if !is_elsewhere {
                samples.push(drawer.sample(&example));
            }
        }
    }
    samples
}

fn line(sample: &Sample) -> String {
    format!(".syntax unified; .thumb; {}; .ltorg; .balign {SLOT}, 0\n", sample.text)
}

/// GNU as 2.40 knows the newest cores only by their architecture.
fn is_architecture(core: &str) -> bool {
    core.starts_with("arm")
}

fn options(core: &str, unit: &str) -> wes::Options {
    let mut arm = wes::cortex_m::Arm { fpu: Some(unit.into()), ..Default::default() };
    if is_architecture(core) {
        arm.architecture = Some(core.into());
    } else {
        arm.cpu = Some(core.into());
    }
    let mut options = wes::Options { arch: Some("thumb2".into()), ..Default::default() };
    options.settings.set(arm);
    options
}

/// What GNU as makes of each sample: its bytes, or its complaint.
fn by_gnu(samples: &[Sample], core: &str, unit: &str) -> Vec<Result<Vec<u8>, String>> {
    let scratch = Scratch::new();
    let mut refused = BTreeMap::new();
    loop {
        // After an error, the state of an IT block would spill into the next sample of the same section.
        let kept = |(index, sample)| match refused.len() {
            0 => format!(".section s{index}, \"ax\"; {}", line(sample)),
            _ if refused.contains_key(&index) => format!(".space {SLOT}\n"),
            _ => line(sample),
        };
        scratch.write("in.s", samples.iter().enumerate().map(kept).collect::<String>());
        let flag = if is_architecture(core) { "-march" } else { "-mcpu" };
        let output = scratch.attempt(&format!("arm-none-eabi-as {flag}={core} -mfpu={unit} in.s -o out.o"));
        if output.status.success() {
            break;
        }
        let said = stderr(&output);
        let known = refused.len();
        let errors = said.lines().filter_map(|line| line.strip_prefix("in.s:")?.split_once(": Error: "));
        refused.extend(errors.map(|(line, why)| (line.parse::<usize>().unwrap() - 1, why.to_owned())));
        assert!(refused.len() > known, "{said}");
    }
    scratch.run("arm-none-eabi-objcopy -O binary out.o out.bin");
    let bytes = scratch.read("out.bin");
    assert_eq!(bytes.len(), samples.len() * SLOT);
    bytes
        .chunks(SLOT)
        .enumerate()
        .map(|(index, bytes)| refused.remove(&index).map_or(Ok(bytes.to_vec()), Err))
        .collect()
}

/// What llvm-mc makes of a sample for ARMv8.1-M, for which GNU as 2.40 has gaps and faults.
fn by_llvm(sample: &Sample) -> Option<Vec<u8>> {
    let scratch = Scratch::new();
    scratch.write("in.s", sample.text.replace(".w", "").replace("divided", "unified"));
    let line = "llvm-mc -triple=thumbv8.1m.main -mattr=+mve.fp,+fp64,+pacbti,+8msecext,+ras -show-encoding in.s";
    let listing = String::from_utf8(scratch.attempt(line).stdout).unwrap();
    let encodings = listing.lines().filter_map(|line| line.split_once("encoding: [")?.1.strip_suffix(']'));
    encodings
        .flat_map(|bytes| bytes.split(','))
        .map(|byte| u8::from_str_radix(byte.strip_prefix("0x")?, 16).ok())
        .collect()
}

/// What wes says where it refuses on purpose something that GNU as takes.
const STRICTER: &[&str] = &[
    "unpredictable",
    "is not a multiple of 2",
    "odd address",
    "floating-point unit",
    "has no `mrs` with",
    "has no `msr` with",
    "changes the base register",
    // Half precision on a core with Helium's integers alone.
    ".f16`",
    // The registers of Helium, and those of the A profile's floating point, on a core that has neither.
    "armv8.1-m.main has no `vldr` with",
    "armv8.1-m.main has no `vstr` with",
    "`vmrs` cannot have this name",
    "`vmsr` cannot have this name",
];

/// What GNU as says where it refuses something that the architecture has.
const LAXER: &[&str] = &[
    // Operands that the manual lets one leave out or add.
    "ARM register expected",
    "garbage following",
    "undefined symbol rrx",
    "bad arguments to instruction",
    "always unconditional",
    // 32-bit instructions in divided syntax.
    "only valid in unified syntax",
    "not supported in Thumb16 mode",
    "lo register required",
    "does not support this addressing mode",
    // The old names of instructions that Helium has without a floating-point unit.
    "does not support `fldm",
    "does not support `fstm",
    // Encodings that it does not think of.
    "branch out of range",
    "cannot honor width suffix",
    "after fixup",
    "must be 4-byte aligned",
    "wide variant",
    "does not support rotation",
    // Halves of a double register on a single-precision unit.
    "selected FPU does not support",
    "does not support `fm",
];

/// GNU as refuses `{r5-r5}`, whose meaning is plain.
fn has_range_of_one_register(text: &str) -> bool {
    text.split(['{', ',', '}']).filter_map(|item| item.split_once('-')).any(|(first, last)| first == last)
}

fn agrees_with_gnu_as(core: &str, unit: &str) {
    let mut samples = samples(3);
    let options = options(core, unit);
    // GNU as gives these a `blx` that the core lacks, half of the offset, and a `push`.
    let is_spoilt = |text: &str| {
        text.contains("blx") && text.contains(".+")
            || text.contains(" p9,")
            || text.contains("stm") && (text.contains("r13!") || text.contains("sp!"))
    };
    samples.retain(|sample| !is_spoilt(&sample.text));
    // A pooled doubleword moves all later pools of its section, and only GNU as gets the samples in one.
    samples.sort_by_key(|sample| {
        sample.text.split_once("vldr").is_some_and(|(_, operands)| operands.contains(" d") && operands.contains('='))
    });
    let mut faults = Vec::new();
    let mut equal = 0;
    for (sample, theirs) in samples.iter().zip(by_gnu(&samples, core, unit)) {
        let ours = wes::assemble(line(sample), &options).map_err(|failure| failure.reports()[0].message.clone());
        match (&ours, &theirs) {
            (Ok(ours), Ok(theirs)) if ours == theirs => equal += 1,
            (Err(_), Err(_)) => {}
            (Err(why), Ok(_)) if sample.is_wild || STRICTER.iter().any(|known| why.contains(known)) => {}
            // It makes `ldr` of `ldrb` and `str` of `strh`, drops the `s` of `movs`, and gives Cortex-M23 a 32-bit `mov` and `b` that it lacks.
            (Err(_), Ok(_))
                if sample.text.contains("divided")
                    && ["; ldrb", "; ldrh", "; strb", "; strh", "; movs", "; udf"]
                        .iter()
                        .any(|name| sample.text.contains(name)) => {}
            (Err(_), Ok(theirs))
                if core == "cortex-m23"
                    && theirs[1] >= 0xe8
                    && ["; mov", "; b"].iter().any(|name| sample.text.contains(name)) => {}
            (Ok(_), Err(why)) if why.contains("bad range") && has_range_of_one_register(&sample.text) => {}
            (Ok(_), Err(why)) if LAXER.iter().any(|known| why.contains(known)) => {}
            (Ok(ours), _)
                if is_architecture(core)
                    && by_llvm(sample).is_some_and(|bytes| bytes.len() >= 4 && ours.starts_with(&bytes)) => {}
            _ => {
                let [ours, theirs] = [ours, theirs].map(|outcome| outcome.map(|bytes| hex(&bytes[..6])));
                faults.push(format!("{core} | {} | wes {ours:?} | GNU {theirs:?}", sample.text));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(equal > 1000, "{equal}");
    println!("{core}: {equal} of {} samples assemble, to the same bytes", samples.len());
}

#[test]
#[ignore = "needs binutils-arm-none-eabi"]
fn baseline_cores_agree_with_gnu_as() {
    agrees_with_gnu_as("cortex-m0", "softvfp");
    agrees_with_gnu_as("cortex-m23", "softvfp");
}

#[test]
#[ignore = "needs binutils-arm-none-eabi"]
fn mainline_cores_agree_with_gnu_as() {
    agrees_with_gnu_as("cortex-m3", "softvfp");
    agrees_with_gnu_as("cortex-m4", "fpv4-sp-d16");
    agrees_with_gnu_as("cortex-m7", "fpv5-d16");
    agrees_with_gnu_as("cortex-m33", "fpv5-sp-d16");
}

#[test]
#[ignore = "needs binutils-arm-none-eabi and llvm"]
fn the_newest_cores_agree_with_gnu_as() {
    agrees_with_gnu_as("armv8.1-m.main+mve.fp+fp.dp+pacbti", "fpv5-d16");
    agrees_with_gnu_as("armv8.1-m.main+mve", "softvfp");
    agrees_with_gnu_as("armv8.1-m.main", "softvfp");
}

#[test]
fn every_form_assembles_and_disassembles_to_an_instruction() {
    let samples = samples(2);
    let is_refused = |form: &FormRow| matches!(table().rule(form.rule).objection, Some(Objection::Refuse(_)));
    // These are for cores that lack something.
    let is_for_less = |form: &FormRow| form.when.clear & table().flag("main") != 0;
    // Its labels depend on one another, which samples do not heed. The cases have it.
    let is_bfcsel = |form: &FormRow| table().mnemonic_name(form.mnemonic as usize) == "bfcsel";
    let forms = table().forms.iter().enumerate();
    let forms = forms.filter(|(_, form)| !is_refused(form) && !is_for_less(form) && !is_bfcsel(form));
    let mut rows: BTreeMap<usize, String> =
        forms.map(|(index, form)| (index, table().display(form, OperandStyle::Plain))).collect();
    let options = options("cortex-m85", "fpv5-d16");
    let mut image = Vec::new();
    for sample in samples.iter().filter(|sample| !sample.is_wild) {
        if let Ok(bytes) = wes::assemble(line(sample), &options) {
            rows.remove(&sample.form);
            // `nop.w {n}` can make any hint, and most have no name.
            // The disassembler leaves `bf` and its kin as numbers.
            let is_future = table().rule(table().forms[sample.form].rule).tags & table().tag("future") != 0;
            image.extend(bytes.into_iter().filter(|_| !sample.text.contains("nop") && !is_future));
        }
    }
    assert!(rows.is_empty(), "no sample of these forms assembles: {rows:#?}");
    let text = wes::disassemble(&wes::SourceFile { path: "rows.bin".into(), text: image.into() }, &options, &wes::Disk)
        .unwrap();
    // Only divided syntax can say `adds r0, r0, #0` in three bits.
    let has_no_name = |line: &str| line.contains(".inst.n 0x1c");
    let unnamed: Vec<&str> =
        text.lines().filter(|line| (line.contains(".inst") || line.contains(".short")) && !has_no_name(line)).collect();
    assert!(unnamed.is_empty(), "{unnamed:#?}");
}
