fn main() {
    let ancestor = |name: &str| wes_isa_6502::CPUS.iter().find(|cpu| cpu.table.name == name).map(|cpu| cpu.toml);
    wes_isa_defs::codegen::build_tables(&["65816"], &ancestor);
}
