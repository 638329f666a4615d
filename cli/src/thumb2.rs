//! The options for Thumb-2.

use clap::Args;
use wes::Arm;

pub const FLOAT_ABIS: [&str; 3] = ["soft", "softfp", "hard"];
pub const IMPLICIT_IT: [&str; 4] = ["never", "arm", "thumb", "always"];

#[derive(Args)]
#[command(next_help_heading = "Thumb-2")]
pub struct ArmArguments {
    /// The core, such as cortex-m0plus or cortex-m33 [default: any instruction but floating point]
    #[arg(long, value_name = "CORE")]
    mcpu: Option<String>,
    /// The architecture, such as armv7e-m or armv8-m.main+dsp+fp
    #[arg(long, value_name = "ARCH")]
    march: Option<String>,
    /// The floating-point unit: fpv4-sp-d16, fpv5-sp-d16 or fpv5-d16
    #[arg(long, value_name = "UNIT")]
    mfpu: Option<String>,
    /// As for GNU as, it changes nothing: `.eabi_attribute 28, 1` marks hard-float code
    #[arg(long, value_name = "ABI", value_parser = FLOAT_ABIS)]
    mfloat_abi: Option<String>,
    /// With `always` or `thumb`, a conditional instruction outside an IT block gets one
    #[arg(long, value_name = "WHEN", value_parser = IMPLICIT_IT)]
    mimplicit_it: Option<String>,
}

pub fn inserts_it(when: &str) -> bool {
    matches!(when, "thumb" | "always")
}

/// The options with nothing chosen.
pub fn defaults() -> Arm {
    let mut arm = Arm::default();
    arm.gas.object.folder = std::env::current_dir().unwrap_or_default();
    arm
}

impl ArmArguments {
    pub fn options(self) -> Arm {
        let implicit_it = self.mimplicit_it.as_deref().is_some_and(inserts_it);
        Arm { cpu: self.mcpu, architecture: self.march, fpu: self.mfpu, implicit_it, ..defaults() }
    }
}
