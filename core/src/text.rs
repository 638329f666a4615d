//! Small helpers for the wording of messages.

use std::borrow::Cow;

/// In bytes of UTF-8.
pub(crate) const LONGEST_CHARACTER: usize = 4;

/// Source bytes as text for a message, cut short if they are very long.
pub fn brief(bytes: &[u8]) -> Cow<'_, str> {
    const LONGEST: usize = 200;
    match bytes.get(..LONGEST) {
        Some(start) if bytes.len() > LONGEST => format!("{}...", String::from_utf8_lossy(start)).into(),
        _ => String::from_utf8_lossy(bytes),
    }
}

/// "1 byte", "2 bytes".
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A value in decimal, and in hexadecimal too where that tells the reader more.
pub fn number(value: i64) -> String {
    if value > 255 { format!("{value} ({value:#x})") } else { value.to_string() }
}

/// "a", "a or b", "a, b or c".
pub fn alternatives<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.as_ref().to_owned()).collect();
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} or {last}", items.join(", ")) }
}

/// The candidate that `typo` most likely stands for. The first of equally near ones wins.
pub fn nearest<T: AsRef<[u8]>>(typo: &[u8], candidates: impl IntoIterator<Item = T>) -> Option<String> {
    let wanted = brief(typo).to_lowercase();
    // One edit for each three letters, up to three. A single letter is near only to itself in another case.
    let allowed = if wanted.len() <= 1 { 0 } else { (wanted.len() / 3).clamp(1, 3) };
    candidates
        .into_iter()
        .filter(|name| name.as_ref() != typo && name.as_ref().len().abs_diff(typo.len()) <= allowed)
        .map(|name| brief(name.as_ref()).into_owned())
        .map(|name| (strsim::osa_distance(&wanted, &name.to_lowercase()), name))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

/// `None` if the bytes do not start with UTF-8.
pub fn first_character(bytes: &[u8]) -> Option<char> {
    bytes[..bytes.len().min(LONGEST_CHARACTER)].utf8_chunks().next()?.valid().chars().next()
}

/// What to say if the bytes start with a character that looks like another, or like nothing.
pub fn pasted_character(bytes: &[u8]) -> Option<String> {
    let pasted = |what: &str, plain: &str| {
        format!("this is {what}, as pasted from a web page or a word processor; type {plain} instead")
    };
    // A byte that is not UTF-8 is most likely Windows-1252.
    Some(match (first_character(bytes), *bytes.first()?) {
        (Some('\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{3000}'), _) | (None, 0xa0) => {
            pasted("a no-break space", "a space")
        }
        (Some('‘' | '’' | '′'), _) | (None, 0x91 | 0x92) => pasted("a typographic quote", "`'`"),
        (Some('“' | '”' | '„' | '″'), _) | (None, 0x93 | 0x94) => pasted("a typographic quote", "`\"`"),
        (Some('‐'..='―' | '−'), _) | (None, 0x96 | 0x97) => pasted("a typographic dash", "`-`"),
        (Some('\u{feff}'), _) => "this is a byte-order mark, left from joining files; delete it".into(),
        (Some('\u{200b}'..='\u{200f}' | '\u{2060}'), _) => {
            "this is an invisible character of zero width; delete it".into()
        }
        _ => return None,
    })
}
