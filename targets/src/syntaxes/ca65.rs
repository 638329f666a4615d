//! The syntax of ca65.

use wes_core::{Fallible, Place, Syntax};
use wes_driver::{Flag, FlagGroup, Frontend, Options, SourceStyle, choose};
use wes_syntax::ca65::{Ca65, FEATURES, SYSTEMS};
pub use wes_syntax::ca65::{PROCESSORS, Processor, Settings, System};

/// The syntax `ca65`. Its settings are a [`Settings`].
pub const FRONTEND: Frontend = Frontend {
    flags: &[FlagGroup::new("ca65 and ld65", FLAGS)],
    hexadecimal_prefix: "$",
    source_style: Some(&STYLE),
    ..Frontend::new("ca65", "that of ca65, the assembler of cc65", syntax)
};

const FLAGS: &[Flag] = &[
    Flag::text(
        "--target",
        "SYSTEM",
        "ca65's target system, such as c64 or nes: its CPU, character map and symbols",
        set_system,
    )
    .or_short('t'),
    Flag::text("--feature", "NAME", "Turn on what `.feature` does", enable_feature),
];

const STYLE: SourceStyle = SourceStyle {
    hexadecimal: Some("$"),
    needs_origin_option: true,
    select_cpu,
    gap: Some("    .res {}"),
    fill: Some("    .res #, {}"),
    widen: Some(["a:", "f:"]),
    ..SourceStyle::USUAL
};

fn syntax(options: &Options) -> Box<dyn Syntax> {
    Box::new(Ca65(options.settings.get::<Settings>().into_owned()))
}

fn select_cpu(arch: &str) -> Option<String> {
    let (name, _) = PROCESSORS.into_iter().find(|(_, processor)| processor.arch() == arch)?;
    Some(format!("    .setcpu \"{name}\"\n"))
}

/// The target system that ca65 knows by a name.
pub fn find_system(name: &str) -> Fallible<&'static System, Place> {
    choose("target system", name, SYSTEMS.iter().map(|system| (system.name, system)))
}

/// Chooses a target system and, unless the options name others, its CPU and this syntax.
pub fn set_system(options: &mut Options, name: &str) -> Fallible<(), Place> {
    let system = find_system(name)?;
    options.settings.get_mut::<Settings>().system = Some(system);
    options.arch.get_or_insert_with(|| system.processor.arch());
    options.syntax.get_or_insert_with(|| FRONTEND.name.into());
    Ok(())
}

/// Turns on what `.feature NAME` does.
pub fn enable_feature(options: &mut Options, name: &str) -> Fallible<(), Place> {
    let feature = choose("feature", name, FEATURES)?;
    options.settings.get_mut::<Settings>().features.set(feature, true);
    Ok(())
}
