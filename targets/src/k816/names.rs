//! The names of a K816 unit, for an editor. The compiler resolves them before there is anything to assemble.

use wes_core::SourceFile;
use wes_driver::Context;
use wes_driver::analysis::{Analysis, EntityKind, Linkage, Mention, NameEnd, Symbol};
use wes_k816::analysis::{self as compiler, SymbolKind};

pub fn analyze(source: &SourceFile, context: Context) -> Analysis {
    let found = compiler::analyze(source, context.files, &context.options.settings.get());
    let symbols = found.symbols.iter().map(|symbol| symbol_of(symbol, &found.symbols)).collect();
    let mention = |occurrence: &compiler::Occurrence| Mention {
        symbol: occurrence.symbol,
        name: NameEnd { file: occurrence.file, offset: occurrence.range.end },
        is_definition: occurrence.is_definition,
    };
    let mentions = found.occurrences.iter().map(mention).collect();
    Analysis { files: found.files, symbols, mentions }
}

fn symbol_of(symbol: &compiler::Symbol, all: &[compiler::Symbol]) -> Symbol {
    let kind = match symbol.kind {
        SymbolKind::Function | SymbolKind::Data | SymbolKind::Label | SymbolKind::LocalLabel => EntityKind::Label,
        SymbolKind::Inline | SymbolKind::EvaluatorFunction => EntityKind::Macro,
        SymbolKind::Variable | SymbolKind::Field => EntityKind::Variable,
        SymbolKind::Constant => EntityKind::Constant,
        SymbolKind::Parameter => EntityKind::Parameter,
    };
    let linkage = match symbol.linkage {
        compiler::Linkage::None => Linkage::Private,
        compiler::Linkage::Extern => Linkage::Extern,
        _ => Linkage::Exported,
    };
    let mut name = symbol.name.clone();
    let mut prefix = String::new();
    if matches!(symbol.kind, SymbolKind::LocalLabel | SymbolKind::Field) {
        name = format!(".{}", name.trim_start_matches('.'));
        prefix.extend(symbol.container.map(|container| all[container].name.as_str()));
    }
    let definition = NameEnd { file: symbol.file, offset: symbol.range.end };
    Symbol { name, prefix, kind, linkage, description: symbol.description.clone(), definition }
}
