fn main() {
    // A message about a missing instruction recommends the last CPU that has it.
    let names = ["6502", "6502dtv", "6502x", "huc6280", "45gs02", "4510", "65ce02", "65sc02", "65c02", "w65c02s"];
    wes_isa_defs::codegen::build_tables(&names, &|_| None);
}
