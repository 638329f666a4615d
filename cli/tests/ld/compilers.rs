//! gcc, g++ and clang with nothing but `-B`, beside the same commands with GNU's tools.

use crate::support::elf::{assert_qemu_prints, refusal};
use crate::support::{Scratch, repository};
use crate::{assert_has, printed};

const PICOLIBC: &str = "--specs=picolibc.specs --oslib=semihost --crt0=semihost -Wl,--defsym=__flash=0 \
                        -Wl,--defsym=__flash_size=1M -Wl,--defsym=__ram=0x20000000 -Wl,--defsym=__ram_size=64K";
const CORES: [&str; 3] = ["cortex-m0", "cortex-m33 -mfloat-abi=hard", "cortex-m55 -mfloat-abi=hard"];

fn sources() -> Scratch {
    let scratch = Scratch::new();
    for name in ["greeting.c", "secure.c", "throw.cpp"] {
        scratch.write(name, std::fs::read(repository("cli/tests/ld").join(name)).unwrap());
    }
    scratch.run("wes shims tools");
    scratch
}

/// Leaves gnu.elf and wes.elf.
fn assert_same_image(scratch: &Scratch, command: &str) {
    let [expected, found] = [("gnu", ""), ("wes", "-Btools/")].map(|(name, tools)| {
        scratch.run(&format!("{command} {tools} -o {name}.elf"));
        scratch.run(&format!("arm-none-eabi-objcopy -O binary {name}.elf {name}.bin"));
        scratch.read(&format!("{name}.bin"))
    });
    assert!(scratch.read("gnu.elf") != scratch.read("wes.elf"), "{command}: wes has not been called");
    assert!(expected == found, "{command}");
}

#[test]
#[ignore = "needs arm-none-eabi-gcc, picolibc and QEMU"]
fn a_picolibc_program_is_the_same_and_runs() {
    let scratch = sources();
    for core in CORES.iter().chain(&["cortex-m3"]) {
        let flags = "-O2 -g -fcommon -DLOCAL=_Thread_local";
        assert_same_image(&scratch, &format!("arm-none-eabi-gcc -mcpu={core} {flags} {PICOLIBC} greeting.c"));
    }
    assert_qemu_prints(&scratch, "-M mps2-an385 -kernel wes.elf", "hello 6 1.414\n");
}

#[test]
#[ignore = "needs arm-none-eabi-gcc and newlib"]
fn newlib_programs_are_the_same_with_the_built_in_script() {
    let scratch = sources();
    let ways = ["-g --specs=rdimon.specs", "-fpic --specs=nano.specs --specs=nosys.specs -Wl,--gc-sections"];
    for (core, way) in CORES.iter().flat_map(|core| ways.map(|way| (core, way))) {
        assert_same_image(&scratch, &format!("arm-none-eabi-gcc -mcpu={core} -Os -DLOCAL= {way} greeting.c -lm"));
    }
}

#[test]
#[ignore = "needs arm-none-eabi-g++ and libstdc++"]
fn a_program_with_exceptions_is_the_same() {
    let flags = "-mcpu=cortex-m4 -O1 -g -ffunction-sections -Wl,--gc-sections --specs=rdimon.specs";
    assert_same_image(&sources(), &format!("arm-none-eabi-g++ {flags} throw.cpp"));
}

#[test]
#[ignore = "needs arm-none-eabi-gcc"]
fn gateways_and_their_import_library_are_the_same() {
    let scratch = sources();
    let flags = "-mcpu=cortex-m33 -mcmse -O2 -nostdlib -e first -Wl,--section-start=.gnu.sgstubs=0x9000";
    let command = format!("arm-none-eabi-gcc {flags} secure.c -lgcc -Wl,--cmse-implib,--out-implib=imports.o");
    let [expected, found] = ["", "-Btools/"].map(|tools| {
        scratch.run(&format!("{command} {tools}"));
        printed(&scratch, "arm-none-eabi-nm imports.o")
    });
    assert!(expected == found && found.lines().count() == 3, "{expected}{found}");
    assert_same_image(&scratch, &command);
}

#[test]
#[ignore = "needs clang and GNU ld"]
fn clang_calls_it_in_place_of_lld() {
    let scratch = sources();
    let clang = "clang --target=thumbv8m.main-none-eabi -mcmse -O2 -nostdlib -Wl,-e,first";
    scratch.run(&format!("{clang} -c secure.c"));
    let placement = "--section-start=.gnu.sgstubs=0x9000";
    scratch.run(&format!("{clang} -Btools/ secure.o -Wl,{placement},--oformat=binary -o wes.bin"));
    scratch.run(&format!("arm-none-eabi-ld -e first secure.o {placement} -o gnu.elf"));
    scratch.run("arm-none-eabi-objcopy -O binary gnu.elf gnu.bin");
    assert!(scratch.read("wes.bin") == scratch.read("gnu.bin"));
}

#[test]
#[ignore = "needs arm-none-eabi-gcc and newlib"]
fn the_advice_for_link_time_optimisation_works() {
    let scratch = sources();
    let command = "arm-none-eabi-gcc -Btools/ -mcpu=cortex-m4 -O2 -DLOCAL= --specs=nosys.specs greeting.c -lm -flto";
    assert_has(&refusal(&scratch, command), &["without -flto", "-ffat-lto-objects"]);
    scratch.run(&format!("{command} -ffat-lto-objects"));
}
