//! Keeps text from a trace from being taken for anything else.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serialize;

/// `text` on one line, with each character that a terminal would obey spelt out, as in `\u{1b}`.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_obeyed) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::new();
    for character in text.chars() {
        if is_obeyed(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    Cow::Owned(shown)
}

/// Control characters, line separators, and the marks and overrides of writing direction.
fn is_obeyed(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}')
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// For use after the start of a line, or at the start of one that begins with our own words.
pub(super) fn markdown(text: &str) -> String {
    let mut escaped = String::new();
    for character in printable(text).chars() {
        match character {
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => {
                escaped.extend(['\\', character]);
            }
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            // A backslash does not stop a mention from notifying someone. A word joiner does.
            '@' => escaped += "@&#8288;",
            _ => escaped.push(character),
        }
    }
    escaped
}

/// Writes `value` as JSON on one line. It also escapes the characters that JSON allows as they are
/// but a terminal would obey.
pub fn write_json(out: impl Write, value: &impl Serialize) -> io::Result<()> {
    struct Inert;
    impl serde_json::ser::Formatter for Inert {
        fn write_string_fragment<W: ?Sized + Write>(
            &mut self,
            out: &mut W,
            mut text: &str,
        ) -> io::Result<()> {
            while let Some((at, obeyed)) = text.char_indices().find(|&(_, c)| is_obeyed(c)) {
                write!(out, "{}\\u{:04x}", &text[..at], u32::from(obeyed))?;
                text = &text[at + obeyed.len_utf8()..];
            }
            out.write_all(text.as_bytes())
        }
    }
    Ok(value.serialize(&mut serde_json::Serializer::with_formatter(out, Inert))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminal_gets_no_commands() {
        assert_eq!(
            printable("a\x1b[2J\r\n\u{9b}\u{202e}"),
            r"a\u{1b}[2J\r\n\u{9b}\u{202e}"
        );
        assert_eq!(printable(r#"C:\größe "日本" 👩‍💻"#), r#"C:\größe "日本" 👩‍💻"#);
    }

    #[test]
    fn markdown_gets_no_markup() {
        assert_eq!(
            markdown("a\\|b\n<b>![x](y)"),
            r"a\\\|b\\n&lt;b&gt;!\[x\](y)"
        );
        assert_eq!(markdown("`*_ &lt; @all"), r"\`\*\_ &amp;lt; @&#8288;all");
    }
}
