//! The two ways to get a program into simh. Both write bss as zeros, since nothing else would clear it.

use super::placement::contents;
use crate::linker::Program;

/// The most data in one block of a tape.
const BLOCK_BYTES: usize = 31_000;
/// A header is this word, the size of the block, and its address.
const BLOCK_START: usize = 1;
const BLOCK_HEADER_BYTES: usize = 6;
/// As the address of the last block, this leaves the PC alone.
const NO_START: usize = 1;

/// A script for `do`: one deposit command for each word.
pub fn deposits(program: &Program) -> Vec<u8> {
    let mut text = Vec::new();
    for output in &program.outputs {
        text.reserve(8 * output.size as usize);
        for (index, &word) in contents(program, output).as_chunks().0.iter().enumerate() {
            text.push(b'D');
            push_octal(&mut text, output.addresses.run as u32 + 2 * index as u32);
            push_octal(&mut text, u16::from_le_bytes(word).into());
            text.push(b'\n');
        }
    }
    text
}

/// A blank and a number. `write!` would take as long as assembling does.
#[inline]
fn push_octal(text: &mut Vec<u8>, number: u32) {
    const MOST_DIGITS: u32 = 6;
    const DIGIT_BITS: u32 = 3;
    let length = (number | 1).ilog2() / DIGIT_BITS + 1;
    // Copying a fixed size and cutting it back is faster than copying the length.
    let aligned = number << (DIGIT_BITS * (MOST_DIGITS - length));
    let digit = |place: u32| b'0' + (aligned >> (DIGIT_BITS * place) & 7) as u8;
    text.extend_from_slice(&[b' ', digit(5), digit(4), digit(3), digit(2), digit(1), digit(0)]);
    text.truncate(text.len() - (MOST_DIGITS - length) as usize);
}

/// A paper tape for DEC's absolute loader, which `load` reads.
pub fn tape(program: &Program) -> Vec<u8> {
    let block_header = |size: usize, address: usize| {
        [BLOCK_START, size + BLOCK_HEADER_BYTES, address].map(|word| (word as u16).to_le_bytes()).concat()
    };
    let mut tape = Vec::new();
    for output in &program.outputs {
        for (index, data) in contents(program, output).chunks(BLOCK_BYTES).enumerate() {
            let header = block_header(data.len(), output.addresses.run as usize + index * BLOCK_BYTES);
            let checksum = header.iter().chain(data).fold(0u8, |sum, byte| sum.wrapping_sub(*byte));
            tape.extend(header.iter().chain(data).chain([&checksum]));
        }
    }
    tape.extend(block_header(0, NO_START));
    tape
}
