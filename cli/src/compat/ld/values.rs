//! The values that GNU ld's flags take.

use wes::Failure;
use wes::link::gnu::BuildId;
use wes::text::alternatives;

use super::Line;
use crate::compat::flags::c_number;
use crate::io::wrong_option;

/// What `-z` takes that means nothing without a dynamic linker or an operating system.
const KEYWORDS_WITHOUT_EFFECT: &str = "execstack noexecstack relro norelro now lazy defs text notext combreloc \
    nocombreloc nocopyreloc noseparate-code nostart-stop-gc nounique-symbol stack-size";

pub fn choice<T: Copy>(flag: &str, name: &str, choices: &[(&str, T)]) -> Result<T, Failure> {
    let found = choices.iter().find(|(known, _)| *known == name).map(|&(_, value)| value);
    let names = choices.iter().map(|&(known, _)| known);
    found.ok_or_else(|| wrong_option(format!("{flag} takes {}, not `{name}`", alternatives(names))))
}

/// An address is hexadecimal, with or without `0x`.
pub fn address(flag: &str, text: &str) -> Result<i64, Failure> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
    let wrong = |_| wrong_option(format!("{flag} takes an address of up to eight hexadecimal digits, not `{text}`"));
    u32::from_str_radix(digits, 16).map(i64::from).map_err(wrong)
}

pub fn build_id(style: &str) -> Result<Option<BuildId>, Failure> {
    let Some(digits) = style.strip_prefix("0x") else {
        let styles = [("sha1", Some(&BuildId::Sha1)), ("md5", Some(&BuildId::Md5)), ("none", None)];
        return Ok(choice("--build-id", style, &styles)?.cloned());
    };
    let digits: Option<Vec<u32>> =
        digits.chars().filter(|mark| !"-:".contains(*mark)).map(|digit| digit.to_digit(16)).collect();
    match digits.filter(|digits| !digits.is_empty() && digits.len() % 2 == 0) {
        Some(digits) => Ok(Some(BuildId::Given(digits.chunks(2).map(|pair| (pair[0] << 4 | pair[1]) as u8).collect()))),
        None => Err(wrong_option(format!("--build-id={style} needs two hexadecimal digits for each byte"))),
    }
}

fn page_size(keyword: &str, text: &str) -> Result<Option<i64>, Failure> {
    match c_number::<u32>(&format!("-z {keyword}"), Some(text))? {
        Some(size) if size.is_power_of_two() => Ok(Some(size.into())),
        _ => Err(wrong_option(format!("-z {keyword} takes a power of two, not `{text}`"))),
    }
}

/// `-z KEYWORD`
pub fn keyword(line: &mut Line, text: &str) -> Result<(), Failure> {
    let settings = &mut line.ld.link;
    match text.split_once('=').unwrap_or((text, "")) {
        ("muldefs", _) => settings.allows_duplicates = true,
        (name @ "max-page-size", size) => settings.page_size = page_size(name, size)?,
        (name @ "common-page-size", size) => settings.common_page_size = page_size(name, size)?,
        (name, _) if KEYWORDS_WITHOUT_EFFECT.split_whitespace().any(|known| known == name) => {}
        _ => return Err(wrong_option(format!("`wes ld` does not support -z {text}"))),
    }
    Ok(())
}
