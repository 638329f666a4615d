fn main() {
    wes_isa_defs::codegen::build_tables(&["pdp11"], &|_| None);
}
