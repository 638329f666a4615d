//! Operands drawn for every row of the Thumb-2 tables, against GNU as and against the disassembler.

mod support;

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use support::{Scratch, hex, stderr};
use toml::{Table, Value};

/// Each sample has this many bytes to itself.
const SLOT: usize = 16;
const CONDITIONS: [&str; 14] = ["eq", "ne", "cs", "cc", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le"];

struct Sample {
    row: usize,
    /// Statements on one line.
    text: String,
    /// Some operand is outside what its row takes.
    is_wild: bool,
}

struct Drawer<'a> {
    types: &'a Table,
    rng: Rng,
    /// Counts the draws for one mnemonic: the first two take the lowest and the highest of everything.
    round: usize,
    is_wild: bool,
}

fn text<'a>(table: &'a Value, key: &str) -> &'a str {
    table.get(key).and_then(Value::as_str).unwrap_or_default()
}

impl Drawer<'_> {
    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[match self.round {
            0 => 0,
            1 => items.len() - 1,
            _ => self.rng.usize(..items.len()),
        }]
        .clone()
    }

    fn goes_wild(&mut self) -> bool {
        let goes = self.round > 3 && self.rng.u8(..8) == 0;
        self.is_wild |= goes;
        goes
    }

    fn allowed(kind: &Value) -> Vec<i64> {
        let bounds = |range: &str| range.split('-').map(|bound| bound.parse().unwrap()).collect::<Vec<i64>>();
        text(kind, "allow").split(' ').map(bounds).flat_map(|bounds| bounds[0]..=bounds[bounds.len() - 1]).collect()
    }

    fn range(kind: &Value) -> (i64, i64) {
        let bound = |index: usize| kind.get("range").and_then(|range| range[index].as_integer());
        (bound(0).unwrap_or(0), bound(1).unwrap_or(0))
    }

    fn number(&mut self, kind: &Value) -> i64 {
        let (min, max) = Self::range(kind);
        let step = kind.get("step").and_then(Value::as_integer).unwrap_or(1);
        match self.goes_wild() {
            true => self.pick(&[min - step, max + step, min + 1, max - 1]),
            false if self.round < 2 => self.pick(&[min, max]),
            false => min + step * self.rng.i64(0..=(max - min) / step),
        }
    }

    fn register(&mut self, kind: &Value) -> i64 {
        if self.goes_wild() { self.rng.i64(0..16) } else { self.pick(&Self::allowed(kind)) }
    }

    fn list(&mut self, kind: &Value, prefix: char) -> String {
        let mut members = Self::allowed(kind);
        let (least, most) = Self::range(kind);
        let count = self.pick(&(least as usize..=members.len().min(most as usize)).collect::<Vec<_>>());
        if prefix != 'r' {
            let first = self.rng.usize(..=members.len() - count);
            return format!(
                "{{{prefix}{first}{}}}",
                if count > 1 { format!("-{prefix}{}", first + count - 1) } else { String::new() }
            );
        }
        self.rng.shuffle(&mut members);
        let mut members: BTreeSet<i64> = members[..count].iter().copied().collect();
        members.extend(self.goes_wild().then(|| self.rng.i64(0..16)));
        format!("{{{}}}", members.iter().map(|number| format!("r{number}")).collect::<Vec<_>>().join(", "))
    }

    fn value(&mut self, kind: &Value) -> String {
        let byte = self.rng.u32(1..256);
        let modified = [byte, byte * 0x1_0001, byte * 0x100_0100, byte * 0x101_0101, byte << self.rng.u32(1..25)];
        let modified = self.pick(&modified).wrapping_add(self.goes_wild().into());
        let float = f64::from(self.rng.u8(16..32)) * 2f64.powi(self.rng.i32(-7..1)) * self.pick(&[1.0, -1.0]);
        match text(kind, "store") {
            "modified" => format!("{modified:#x}"),
            "modified-negated" => format!("-{modified:#x}"),
            "modified-inverted" => format!("{:#x}", !modified),
            "float" => format!("{float:?}"),
            "single-bits" => format!("{:#x}", (float as f32).to_bits()),
            "double-bits" => format!("{:#x}", float.to_bits()),
            _ => self.number(kind).to_string(),
        }
    }

    /// `previous` is the operand before it.
    fn operand(&mut self, kind: &Value, previous: &str) -> String {
        let shift = |index: i64| ["lsl", "lsr", "asr", "ror", "rrx"][index as usize];
        match text(kind, "class") {
            _ if text(kind, "store") == "successor" => format!("s{}", previous[1..].parse::<u8>().unwrap() + 1),
            _ if kind.get("target").is_some() => format!(".+4+{}", self.number(kind)),
            "core" => format!("r{}", self.register(kind)),
            "single" => format!("s{}", self.register(kind)),
            "double" => format!("d{}", self.register(kind)),
            "list" => self.list(kind, 'r'),
            "single-list" => self.list(kind, 's'),
            "double-list" => self.list(kind, 'd'),
            "shift" => match shift(self.pick(&Self::allowed(kind))) {
                "rrx" => "rrx".into(),
                name => format!("{name} #{}", self.number(kind)),
            },
            "shift-register" => {
                let index = if kind.get("range").is_some() { Self::range(kind).0 } else { self.rng.i64(0..4) };
                format!("{} r{}", shift(index), self.register(kind))
            }
            "word" => {
                let words: Vec<&str> = text(kind, "words").split_whitespace().collect();
                self.pick(&words).split('=').next().unwrap().into()
            }
            "option" => format!("{{{}}}", self.number(kind)),
            "literal" => format!("={}", self.value(kind)),
            _ => format!("#{}", self.value(kind)),
        }
    }

    fn operands(&mut self, pattern: &str) -> String {
        let mut out = String::new();
        let mut drawn = BTreeMap::new();
        let mut previous = String::new();
        for (index, part) in pattern.split(['(', ')']).enumerate() {
            if index % 2 == 1 && self.pick(&[true, false]) {
                continue;
            }
            for (index, piece) in part.split(['{', '}']).enumerate() {
                if index % 2 == 0 {
                    out += piece;
                    continue;
                }
                let (name, kind) = piece.split_once(':').unwrap();
                let types = self.types;
                previous = drawn.entry(name).or_insert_with(|| self.operand(&types[kind], &previous)).clone();
                out += &previous;
            }
        }
        out.replace("[#", "[")
    }

    fn sample(&mut self, row: &Value, name: &str) -> String {
        let operands = self.operands(text(row, "args"));
        let needs = text(row, "needs").split(' ').collect::<Vec<_>>();
        let (base, types) = name.split_at(name.find('.').unwrap_or(name.len()));
        if text(row, "flow") == "it" {
            let condition = self.rng.usize(..14);
            let block = base[1..]
                .bytes()
                .map(|letter| format!("; mov{} r1, r2", CONDITIONS[condition ^ usize::from(letter == b'e')]));
            return format!("{name} {}{}", CONDITIONS[condition], block.collect::<String>());
        }
        let is_divided = needs.contains(&"!unified") || self.round > 3 && self.rng.u8(..8) == 0;
        let is_in_it = needs.contains(&"it") || !is_divided && self.round > 1 && self.rng.u8(..3) == 0;
        let sets_flags = match text(row, "s") {
            "it" => !is_in_it && !is_divided,
            suffix => suffix == "bit" && self.rng.bool(),
        };
        let condition = if is_in_it || needs.contains(&"conditional") { self.pick(&CONDITIONS) } else { "" };
        let width = match self.rng.u8(..6) {
            _ if needs.contains(&"wide") => ".w",
            _ if is_divided || self.round < 2 => "",
            0 => ".w",
            1 if !text(row, "bits").contains(',') => ".n",
            _ => "",
        };
        let syntax = if is_divided { "divided" } else { "unified" };
        let it = if is_in_it { format!("it {condition}; ") } else { String::new() };
        format!(".syntax {syntax}; {it}{base}{}{condition}{width}{types} {operands}", if sets_flags { "s" } else { "" })
    }
}

/// The samples, and the rows that should yield an instruction.
fn samples(rounds: usize) -> (Vec<Sample>, BTreeMap<usize, String>) {
    let tables: Table = wes::cortex_m::thumb2::TOML.parse().unwrap();
    let mut drawer =
        Drawer { types: tables["types"].as_table().unwrap(), rng: Rng::with_seed(5), round: 0, is_wild: false };
    let rows = tables["groups"].as_table().unwrap().values().flat_map(|group| group["rows"].as_array().unwrap());
    let mut samples = Vec::new();
    let mut expected = BTreeMap::new();
    for (index, row) in rows.enumerate().filter(|(_, row)| row.get("refuse").is_none()) {
        expected.insert(index, format!("{} {}", text(row, "is"), text(row, "args")));
        let names: Vec<&str> = text(row, "is").split(' ').map(|name| name.split('=').next().unwrap()).collect();
        for (name, round) in
            names.iter().flat_map(|name| (0..rounds / names.len().isqrt()).map(move |round| (name, round)))
        {
            drawer.round = round;
            drawer.is_wild = false;
            samples.push(Sample { row: index, text: drawer.sample(row, name), is_wild: drawer.is_wild });
        }
    }
    (samples, expected)
}

fn line(sample: &Sample) -> String {
    format!(".syntax unified; .thumb; {}; .ltorg; .balign {SLOT}, 0\n", sample.text)
}

fn options(core: &str, unit: &str) -> wes::Options {
    let arm = wes::cortex_m::Arm { cpu: Some(core.into()), fpu: Some(unit.into()), ..Default::default() };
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
        let output = scratch.attempt(&format!("arm-none-eabi-as -mcpu={core} -mfpu={unit} in.s -o out.o"));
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

/// What wes says where it refuses on purpose something that GNU as takes.
const STRICTER: &[&str] = &[
    "unpredictable",
    "is not a multiple of 2",
    "floating-point unit",
    "has no `mrs` with",
    "has no `msr` with",
    "changes the base register",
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

fn agrees_with_gnu_as(core: &str, unit: &str) {
    let (mut samples, _) = samples(48);
    let options = options(core, unit);
    // GNU as gives these a `blx` that the core lacks, half of the offset, and a `push`.
    let is_spoilt = |text: &str| {
        text.contains("blx") && text.contains(".+")
            || text.contains(" p9,")
            || text.contains("stm") && text.contains("r13!")
    };
    samples.retain(|sample| !is_spoilt(&sample.text));
    let mut faults = Vec::new();
    let mut equal = 0;
    for (sample, theirs) in samples.iter().zip(by_gnu(&samples, core, unit)) {
        let ours = wes::assemble(line(sample), &options).map_err(|failure| failure.reports()[0].message.clone());
        match (&ours, &theirs) {
            (Ok(ours), Ok(theirs)) if ours == theirs => equal += 1,
            (Err(_), Err(_)) => {}
            (Err(why), Ok(_)) if sample.is_wild || STRICTER.iter().any(|known| why.contains(known)) => {}
            // It makes `ldr` of `ldrb`, drops the `s` of `movs`, and gives Cortex-M23 a 32-bit `mov` and `b` that it lacks.
            (Err(_), Ok(_))
                if sample.text.contains("divided")
                    && ["; ldrb", "; ldrh", "; movs", "; udf"].iter().any(|name| sample.text.contains(name)) => {}
            (Err(_), Ok(theirs))
                if core == "cortex-m23"
                    && theirs[1] >= 0xe8
                    && ["; mov", "; b"].iter().any(|name| sample.text.contains(name)) => {}
            (Ok(_), Err(why)) if LAXER.iter().any(|known| why.contains(known)) => {}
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
fn every_row_assembles_and_disassembles_to_an_instruction() {
    let (samples, mut rows) = samples(24);
    let options = options("cortex-m33", "fpv5-d16");
    let mut image = Vec::new();
    for sample in samples.iter().filter(|sample| !sample.is_wild) {
        if let Ok(bytes) = wes::assemble(line(sample), &options) {
            rows.remove(&sample.row);
            // `nop.w {n}` can make any hint, and most have no name.
            image.extend(bytes.into_iter().filter(|_| !sample.text.contains("nop")));
        }
    }
    assert!(rows.is_empty(), "no sample of these rows assembles: {rows:#?}");
    let text = wes::disassemble(&wes::SourceFile { path: "rows.bin".into(), text: image.into() }, &options, &wes::Disk)
        .unwrap();
    // Only divided syntax can say `adds r0, r0, #0` in three bits.
    let has_no_name = |line: &str| line.contains(".inst.n 0x1c");
    let unnamed: Vec<&str> =
        text.lines().filter(|line| (line.contains(".inst") || line.contains(".short")) && !has_no_name(line)).collect();
    assert!(unnamed.is_empty(), "{unnamed:#?}");
}
