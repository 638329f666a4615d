//! What the passes of a layout need to know of the input sections. They read this, and not the far larger sections.

use wes_core::parallel;

use super::gather::traits_of;
use super::script::Script;
use super::script::traits::THREAD_LOCAL;
use crate::linker::{Program, SectionRef};

#[derive(Clone, Copy)]
pub struct Shape {
    pub size: i64,
    pub align: u32,
    traits: u8,
}

pub struct Shapes {
    /// For each rule, those of its sections.
    pub inputs: Vec<Vec<Shape>>,
    /// For each output section: its traits, and the greatest alignment of its inputs.
    pub traits: Vec<u8>,
    pub alignments: Vec<u32>,
    /// The output sections that hold thread-local variables, in order.
    pub thread_local: Vec<usize>,
}

impl Shapes {
    pub fn of(script: &Script, program: &Program) -> Self {
        let shape = |&at: &SectionRef| Shape {
            size: program.section_size(at),
            align: program.section(at).header.align,
            traits: traits_of(program, at),
        };
        let of_part = |part: &[SectionRef]| part.iter().map(shape).collect::<Vec<_>>();
        let inputs: Vec<_> =
            script.rules.iter().map(|rule| parallel::map_chunks(&rule.sections, of_part).concat()).collect();
        let held = |output| script.rules_of(output).flat_map(|rule| &inputs[rule]);
        let outputs = 0..script.outputs.len();
        let traits_of_output = |output| script.traits_with(output, held(output).map(|shape| shape.traits));
        let traits: Vec<u8> = outputs.clone().map(traits_of_output).collect();
        let alignments = outputs.map(|output| held(output).map(|shape| shape.align).max().unwrap_or(1)).collect();
        let is_thread_local =
            |&output: &usize| traits[output] & THREAD_LOCAL != 0 && held(output).any(|shape| shape.size > 0);
        let thread_local = script.order().filter(is_thread_local).collect();
        Shapes { inputs, traits, alignments, thread_local }
    }
}
