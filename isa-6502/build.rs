fn main() {
    // A message about a missing instruction recommends the last CPU that has it.
    wes_isa_defs::codegen::build_tables(&["6502", "6502x", "65sc02", "65c02", "w65c02s"], &|_| None);
}
