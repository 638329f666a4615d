//! The text of a disassembly.

use wes_core::{Cpu, Shown, Text};
use wes_link::image::Image;
use wes_link::image::formats::push_digits;

use super::items::{Content, Item, Items};
use super::spelling::Spelling;

const COMMENT_COLUMN: usize = 32;
const DATA_ROW: usize = 8;

pub struct Heading<'a> {
    pub arch: &'a str,
    pub preamble: &'a str,
}

pub struct Rendered {
    pub text: Text,
    /// The number of each instruction's line, with the index of its item.
    pub instructions: Vec<(u32, usize)>,
}

impl Rendered {
    pub fn into_string(self) -> String {
        String::from_utf8(self.text.into()).unwrap_or_else(|odd| String::from_utf8_lossy(odd.as_bytes()).into_owned())
    }
}

struct Writer<'a> {
    out: Vec<u8>,
    items: &'a Items,
    image: &'a Image,
    cpu: &'a Cpu,
    spelling: &'a Spelling,
}

/// Only a text that `is_tried` needs [`Rendered::instructions`].
pub fn render(
    items: &Items,
    image: &Image,
    cpu: &Cpu,
    spelling: &Spelling,
    heading: &Heading,
    is_tried: bool,
) -> Rendered {
    let mut writer = Writer { out: Vec::with_capacity(items.list.len() * 64), items, image, cpu, spelling };
    // A `wes:` line cannot quote a path.
    let arch = if heading.arch.chars().all(|part| part.is_ascii_graphic() && part != '=') {
        format!(" -a {}", heading.arch)
    } else {
        String::new()
    };
    writer.text(&format!("{} wes:{arch} -x {}\n", spelling.comment, spelling.syntax));
    if spelling.origin.is_none() && image.start != 0 {
        writer.text(&format!("{} The addresses are those of --org {:#x}.\n", spelling.comment, image.start));
    }
    writer.text(&(spelling.select_cpu)(&cpu.name).unwrap_or_default());
    writer.text(heading.preamble);

    let (mut starts, mut labels, mut index) = (Vec::new(), items.labels.keys().peekable(), 0);
    while let Some(item) = items.list.get(index) {
        if index == 0 || items.list[index - 1].block != item.block {
            writer.begin_block(item.block as usize);
        }
        if labels.next_if_eq(&&item.address).is_some() {
            writer.label(item.address);
            writer.text(":\n");
        }
        let mut count = 1;
        match item.content {
            Content::Instruction => {
                starts.extend(is_tried.then_some((writer.out.len(), index)));
                writer.instruction(item);
            }
            Content::Fill => writer.fill(item),
            Content::Data => {
                let joins = |pair: &&[Item]| {
                    pair[1].content == Content::Data
                        && pair[1].block == item.block
                        && pair[0].directives.is_empty()
                        && labels.peek() != Some(&&pair[1].address)
                };
                count += items.list[index..].windows(2).take_while(joins).count();
                writer.data(&items.list[index..index + count], index + count == items.list.len());
            }
        }
        index += count;
        let directives = &items.list[index - 1].directives;
        for directive in &items.decoded.directives[directives.start as usize..directives.end as usize] {
            writer.text(&format!("    .{directive}\n"));
        }
    }
    let (mut line, mut counted) = (1, 0);
    let number = |(start, index): (usize, usize)| {
        line += writer.out[std::mem::replace(&mut counted, start)..start].iter().filter(|&&byte| byte == b'\n').count()
            as u32;
        (line, index)
    };
    Rendered { instructions: starts.into_iter().map(number).collect(), text: writer.out.into() }
}

impl Writer<'_> {
    fn text(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    fn digits(&mut self, value: u64, bits: u32) {
        let digit_bits = if self.spelling.hexadecimal.is_some() { 4 } else { 3 };
        push_digits(&mut self.out, value, digit_bits, bits.div_ceil(digit_bits).max(1), b"0123456789abcdef");
    }

    /// With digits for `bits`. A field of a few bits and a negative value read better in decimal.
    fn number(&mut self, value: i64, bits: u32) {
        self.text(if value < 0 { "-" } else { "" });
        match self.spelling.hexadecimal {
            None => self.digits(value.unsigned_abs(), 0),
            Some(_) if value < 0 || bits < 8 && value < 256 => {
                self.text(itoa::Buffer::new().format(value.unsigned_abs()))
            }
            Some(prefix) => {
                self.text(prefix);
                self.digits(value.unsigned_abs(), bits);
            }
        }
    }

    /// A line in which `#` stands for `count` and `{}` for `value`.
    fn template(&mut self, template: &str, count: usize, value: i64, bits: u32) {
        let template = template.replace('#', &count.to_string());
        let (before, after) = template.split_once("{}").unwrap_or_default();
        self.text(before);
        self.number(value, bits);
        self.text(after);
    }

    fn begin_block(&mut self, index: usize) {
        let (block, bits) = (&self.image.blocks[index], self.cpu.address_bits);
        let previous = index.checked_sub(1).map(|index| &self.image.blocks[index]);
        match (previous.zip(self.spelling.gap), self.spelling.origin) {
            (Some((previous, gap)), _) => {
                self.template(gap, 0, block.address - previous.address - self.cpu.units(previous.bytes.len() as u32), 0)
            }
            (None, Some(origin)) => self.template(origin, index, block.address, bits),
            (None, None) => return,
        }
        self.text("\n");
    }

    fn label(&mut self, address: i64) {
        if let Some(Some(name)) = self.items.labels.get(&address) {
            return self.text(name);
        }
        self.text("L");
        self.digits(address as u64, self.cpu.address_bits.min(16));
    }

    fn instruction(&mut self, item: &Item) {
        let (start, mut text) = (self.out.len(), &self.items.decoded.text[item.text_start as usize..]);
        self.text("    ");
        for &part in &self.items.decoded.parts[item.parts.start as usize..item.parts.end as usize] {
            let has_label = |address| self.items.labels.contains_key(&address);
            match (part, self.spelling.here) {
                (Shown::Text(length), _) => {
                    self.text(&text[..length.into()]);
                    text = &text[length.into()..];
                }
                (Shown::Widen(bits), _) => {
                    self.text(self.spelling.widen.map_or("", |prefixes| prefixes[usize::from(bits > 16)]))
                }
                (Shown::Target(address), _) if has_label(address) => self.label(address),
                (Shown::Target(address), Some(here)) => {
                    self.text(here);
                    self.text(if address < item.address { "" } else { "+" });
                    self.number(address - item.address, 0);
                }
                (Shown::Target(address), None) => self.number(address, self.cpu.address_bits),
                (Shown::Address { value, bits }, _) if u32::from(bits) == self.cpu.address_bits && has_label(value) => {
                    self.label(value)
                }
                (Shown::Address { value, bits } | Shown::Number { value, bits }, _) => self.number(value, bits.into()),
            }
        }
        self.comment(start, item.address, item.bytes(self.image));
    }

    /// Ends the line that began at `start` with an address and bytes.
    fn comment(&mut self, start: usize, address: i64, bytes: &[u8]) {
        self.out.resize((start + COMMENT_COLUMN).max(self.out.len() + 1), b' ');
        self.text(self.spelling.comment);
        self.text(" ");
        self.digits(address as u64, self.cpu.address_bits);
        self.text(if bytes.is_empty() { "" } else { " " });
        let size = if self.spelling.pairs.is_some() { 2 } else { self.image.unit_bytes() };
        for group in bytes.chunks(size) {
            self.text(" ");
            self.digits(self.image.value_of(group), group.len() as u32 * 8);
        }
        self.text("\n");
    }

    fn fill(&mut self, item: &Item) {
        let (start, bytes, unit) = (self.out.len(), item.bytes(self.image), self.image.unit_bytes());
        match (self.spelling.fill, self.spelling.gap) {
            (Some(fill), _) => {
                self.template(fill, bytes.len() / unit, self.image.value_of(&bytes[..unit]) as i64, self.cpu.unit_bits)
            }
            (None, gap) => self.template(gap.unwrap_or_default(), 0, (bytes.len() / unit) as i64, 0),
        }
        self.comment(start, item.address, &[]);
    }

    fn data(&mut self, items: &[Item], ends_image: bool) {
        let bytes: Vec<u8> = items.iter().flat_map(|item| item.bytes(self.image)).copied().collect();
        let (mut address, mut rest, unit) = (items[0].address, &bytes[..], self.image.unit_bytes());
        while !rest.is_empty() {
            let (directive, size, most) = match self.spelling.pairs {
                Some(pairs) if address % 2 == 0 && rest.len() > 1 => {
                    (pairs, 2, if pairs.is_empty() { 1 } else { DATA_ROW / 2 })
                }
                Some(_) => (".byte ", 1, 1),
                None => (".byte ", unit, DATA_ROW.div_ceil(unit)),
            };
            let (row, later) = rest.split_at((rest.len() / size).min(most) * size);
            self.text(if ends_image && later.is_empty() && size == 1 && address % 2 == 0 {
                self.spelling.before_odd_end
            } else {
                ""
            });
            let start = self.out.len();
            self.text("    ");
            for (index, value) in row.chunks(size).enumerate() {
                self.text(if index == 0 { directive } else { ", " });
                self.number(self.image.value_of(value) as i64, size as u32 * 8);
            }
            self.comment(start, address, &[]);
            (address, rest) = (address + (row.len() / unit) as i64, later);
        }
    }
}
