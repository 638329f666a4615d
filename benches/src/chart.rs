//! A bar chart of ratios, as SVG.

use std::fmt::Write;

/// Each bar is a label and how many times longer than wes a peer takes. The scale is logarithmic.
pub fn svg(bars: &[(String, f64)]) -> String {
    const ROW: usize = 20;
    let height = bars.len() * ROW + 40;
    let x = |ratio: f64| 420.0 + 50.0 * ratio.log2();
    let mut text = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='840' height='{height}' font-family='sans-serif' font-size='12'>\n\
         <rect width='840' height='{height}' fill='white'/>\n"
    );
    for tick in [1, 2, 4, 8, 16, 32, 64] {
        let x = x(tick.into());
        let _ = writeln!(
            text,
            "<path d='M{x} 24V{}' stroke='#ddd'/><text x='{x}' y='18' text-anchor='middle'>{tick}x</text>",
            height - 10
        );
    }
    for (row, (label, ratio)) in bars.iter().enumerate() {
        let y = 30 + row * ROW;
        let left = x(ratio.min(1.0));
        let right = x(ratio.max(1.0));
        let colour = if *ratio < 1.0 { "#c66" } else { "#47a" };
        let baseline = y + 11;
        let _ = writeln!(
            text,
            "<text x='370' y='{baseline}' text-anchor='end'>{label}</text>\
             <rect x='{left:.0}' y='{y}' width='{:.0}' height='14' fill='{colour}'/><text x='{:.0}' y='{baseline}'>{ratio:.1}x</text>",
            right - left,
            right + 4.0
        );
    }
    text + "</svg>\n"
}
