//! The shape of ca65's lines.

use wes_core::Encoder;
use wes_core::outline::{Effect, FirstColumn, Outline};

use super::keywords::{KEYWORDS, Keyword};
use super::lexer::Lexer;
use super::{Feature, Settings};
use crate::shared::outline::LineRules;

fn effect(word: &[u8]) -> Option<Effect> {
    let (_, keyword) = KEYWORDS.iter().find(|(name, _)| name.as_bytes().eq_ignore_ascii_case(word))?;
    Some(match keyword {
        Keyword::If(..) => Effect::Opens,
        Keyword::Repeat => Effect::OpensBody,
        Keyword::Proc | Keyword::Scope | Keyword::Enum | Keyword::Record(_) => Effect::OpensScope,
        Keyword::Macro => Effect::OpensMacro,
        Keyword::Define => Effect::DefinesMacro,
        Keyword::Else | Keyword::ElseIf => Effect::Divides,
        Keyword::EndMacro | Keyword::EndRepeat => Effect::ClosesBody,
        Keyword::EndIf | Keyword::EndProc | Keyword::EndScope | Keyword::EndEnum | Keyword::EndRecord(_) => {
            Effect::Closes
        }
        Keyword::Set => Effect::Assigns,
        _ => Effect::None,
    })
}

pub fn outline(settings: &Settings, text: &[u8], encoder: &dyn Encoder) -> Outline {
    // An including file may have turned these on, and they give meaning only to what is otherwise an error.
    let mut features = settings.features;
    for feature in [Feature::AtInIdentifiers, Feature::UnderlineInNumbers, Feature::DollarIsPc] {
        features.set(feature, true);
    }
    features.set(Feature::LineContinuations, false);
    let rules = LineRules { first_column: FirstColumn::MaybeLabel, has_block_comments: true, ..LineRules::new(effect) };
    rules.outline(text, &Lexer::new(&Settings { features, ..Settings::default() }), encoder)
}

pub fn directives() -> Vec<String> {
    KEYWORDS.iter().map(|(name, _)| (*name).into()).collect()
}
