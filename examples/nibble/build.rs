fn main() {
    wes_isa_defs::codegen::build_tables(&["nibble"], &|_| None);
}
