fn main() {
    wes_isa_defs::codegen::build_tables(&["sap1"], &|_| None);
}
