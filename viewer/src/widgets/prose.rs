//! The analysis's sentences, set for the screen.

use egui::text::LayoutJob;
use egui::{Color32, FontId, TextFormat, TextStyle, Ui};

const UNITS: [&str; 9] = ["ns", "µs", "ms", "s", "B", "KiB", "MiB", "GiB", "fps"];

/// Sets what is between backticks as code, and keeps each number on one line with its unit.
pub fn prose(ui: &Ui, text: &str, color: Color32) -> LayoutJob {
    let body = TextStyle::Body.resolve(ui.style());
    let code = FontId::monospace(body.size - 1.0);
    let text = with_units_tied(text);
    let mut job = LayoutJob::default();
    let mut add =
        |text, font: &FontId| job.append(text, 0.0, TextFormat::simple(font.clone(), color));
    let mut rest = text.as_str();
    while let Some((before, (inside, after))) = first_code(rest) {
        add(before, &body);
        add(inside, &code);
        rest = after;
    }
    add(rest, &body);
    job
}

/// Backticks in an engine's own names, which stand in quotes, are left as they are.
fn first_code(text: &str) -> Option<(&str, (&str, &str))> {
    let mut quoted = false;
    let opens = |letter| {
        quoted ^= letter == '"';
        letter == '`' && !quoted
    };
    let (before, rest) = text.split_once(opens)?;
    Some((before, rest.split_once('`')?))
}

fn with_units_tied(text: &str) -> String {
    let mut tied = String::with_capacity(text.len());
    for (index, word) in text.split(' ').enumerate() {
        let is_unit = UNITS.contains(&word.trim_end_matches(['.', ',', ';', ':', ')']));
        if is_unit && tied.ends_with(|last: char| last.is_ascii_digit()) {
            tied.push('\u{a0}');
        } else if index > 0 {
            tied.push(' ');
        }
        tied.push_str(word);
    }
    tied
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_loses_its_backticks_and_a_number_keeps_its_unit() {
        egui::__run_test_ui(|ui| {
            let text = "\"a`b`\" took 2.5 ms, in 3 items. Wrap it in `blocking`, or `not.";
            assert_eq!(
                prose(ui, text, Color32::WHITE).text,
                "\"a`b`\" took 2.5\u{a0}ms, in 3 items. Wrap it in blocking, or `not."
            );
        });
    }
}
