//! Advice names a flag that the command has, and following it helps.

mod support;

use support::{Scratch, stderr};

/// What a command says of a source that it refuses.
fn complaint(command: &str, source: &str) -> String {
    let scratch = Scratch::new();
    scratch.write("a.s", source);
    let output = scratch.attempt(&format!("{command} a.s -o out"));
    assert!(!output.status.success(), "`{command}` takes it");
    stderr(&output)
}

/// `command` refuses the source with `advice`, and `cured` takes it.
fn advises(command: &str, source: &str, advice: &str, cured: &str) {
    let said = complaint(command, source);
    assert!(said.contains(advice), "{said}");
    let scratch = Scratch::new();
    scratch.write("a.s", source);
    scratch.run(&format!("{cured} a.s -o out"));
}

#[test]
fn a_range_error_is_not_blamed_on_the_syntax() {
    advises("wes ca65", " lda #-1\n", "force_range", "wes ca65 --feature force_range");
    assert!(!complaint("wes -x ca65", " lda #-1\n").contains("vasm"));
}

#[test]
fn missing_indentation_is_not_blamed_on_the_syntax() {
    let said = complaint("wes -x vasm", "  .org $9000\ntop:\njmp top\n");
    assert!(said.contains("indent") && !said.contains("ca65"), "{said}");
}

#[test]
fn a_stand_in_names_its_own_flag() {
    advises("wes -a 6502 -x vasm", " phy\n", "use -a w65c02s", "wes -a w65c02s -x vasm");
    advises("wes vasm -Fbin", " phy\n", "use -wdc02", "wes vasm -Fbin -wdc02");
    advises("wes ca65", " phy\n", "use --cpu W65C02", "wes ca65 --cpu W65C02");
    advises("wes ca65", " .a16\n", "use --cpu 65816", "wes ca65 --cpu 65816");
    let conditional = ".syntax unified\n.thumb\nmoveq r0, r1\n";
    advises("wes gas", conditional, "with -mimplicit-it=always", "wes gas -mimplicit-it=always");
    advises(
        "wes gas -mcpu=cortex-m0",
        ".syntax unified\n.thumb\nudiv r0, r1, r2\n",
        " -mcpu",
        "wes gas -mcpu=cortex-m3",
    );
}

#[test]
fn a_stand_in_without_such_a_flag_names_another_command() {
    let source = ".segment \"CODE\"\n.proc main\n lda #1\n@loop: jmp @loop\n.endproc\n";
    advises("wes vasm -Fbin", source, "`wes ca65`", "wes ca65");
}

#[test]
fn another_cpus_program_names_that_cpu() {
    advises("wes", "ldi 1\nout\nhlt\n", "-a sap1", "wes -a sap1");
}

#[test]
fn another_tools_flag_names_its_stand_in() {
    advises("wes -Fbin -dotdir", " nop\n", "`wes vasm`", "wes vasm -Fbin -dotdir");
    advises("wes --cpu 65816", " nop\n", "`wes ca65`", "wes ca65 --cpu 65816");
    advises("wes -a thumb2 -mcpu=cortex-m3", " nop\n", "--mcpu=cortex-m3", "wes -a thumb2 --mcpu=cortex-m3");
    advises("wes -a thumb2 -mthumb", " nop\n", "`wes gas`", "wes gas -mthumb");
}

#[test]
fn an_instruction_of_the_65816_names_that_cpu() {
    advises("wes", "clc\nxce\n", "use -a 65816", "wes -a 65816");
    advises("wes ca65", " rep #$30\n jsl $10000\n", "use --cpu 65816", "wes ca65 --cpu 65816");
    advises("wes vasm -Fbin", "start: xba\n", "use -816", "wes vasm -Fbin -816");
    for operand in ["[2],y", "3,s", "(3,s),y", "f:$10000"] {
        advises("wes ca65", &format!(" lda {operand}\n"), "use --cpu 65816", "wes ca65 --cpu 65816");
    }
}

#[test]
fn a_flag_that_the_source_would_override_is_not_advised() {
    for (command, source, directive) in [
        ("wes ca65", " .p02\n stz 1\n", ".setcpu \"W65C02\""),
        ("wes vasm -Fbin", " .cpu 6502\n stz 1\n", ".cpu wdc02"),
    ] {
        let said = complaint(command, source);
        assert!(said.contains(directive) && !said.contains("use -"), "{said}");
        let scratch = Scratch::new();
        scratch.write("a.s", source.replace("stz", &format!("{directive}\n stz")));
        scratch.run(&format!("{command} a.s -o out"));
    }
    assert!(!complaint("wes ca65", " .p02\n xce\n").contains("--cpu"));
}

#[test]
fn advice_to_use_another_command_keeps_the_syntax() {
    advises("wes vasm -Fbin", " lda #1\n phz\n", "`wes -a 65ce02 -x vasm`", "wes -a 65ce02 -x vasm");
}
