//! A number and its unit, as people type them.

use std::fmt;
use std::str::FromStr;

use serde::de::{self, Deserialize, Deserializer, Visitor};

use crate::format::Unit;

const UNITS: &[(&[&str], Unit, f64)] = &[
    (&[""], Unit::Count, 1.0),
    (&["%"], Unit::Percent, 1.0),
    (&["ns", "nanoseconds"], Unit::Nanoseconds, 1.0),
    // The micro sign and the Greek mu look the same, and keyboards have either.
    (
        &["us", "\u{b5}s", "\u{3bc}s", "usec", "microseconds"],
        Unit::Nanoseconds,
        1e3,
    ),
    (&["ms", "msec", "milliseconds"], Unit::Nanoseconds, 1e6),
    (&["s", "sec", "second", "seconds"], Unit::Nanoseconds, 1e9),
    (&["b", "bytes"], Unit::Bytes, 1.0),
    (&["kb"], Unit::Bytes, 1e3),
    (&["mb"], Unit::Bytes, 1e6),
    (&["gb"], Unit::Bytes, 1e9),
    (&["kib"], Unit::Bytes, 1024.0),
    (&["mib"], Unit::Bytes, 1024.0 * 1024.0),
    (&["gib"], Unit::Bytes, 1024.0 * 1024.0 * 1024.0),
];

/// A limit. One that was typed with no unit is a count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Amount {
    pub value: f64,
    pub unit: Unit,
}

impl Amount {
    /// Its value, if it can be compared with values of `unit`; or else what to write instead.
    pub fn in_unit(self, unit: Unit) -> Result<f64, &'static str> {
        let needs_no_unit = self.unit == Unit::Count && (self.value == 0.0 || unit == Unit::Bytes);
        match unit {
            _ if unit == self.unit || needs_no_unit => Ok(self.value),
            Unit::Nanoseconds => Err("a time with its unit, such as \"16.6ms\""),
            Unit::Bytes => Err("a size, such as \"64MiB\""),
            Unit::Percent => Err("a percentage, such as \"80%\""),
            Unit::Count => Err("a plain number"),
        }
    }
}

/// A whole number, in quotes or not.
#[derive(Clone, Copy, Debug, Default, serde::Deserialize)]
#[serde(try_from = "Amount")]
pub(super) struct Whole(pub u32);

impl TryFrom<Amount> for Whole {
    type Error = &'static str;

    fn try_from(Amount { value, unit }: Amount) -> Result<Whole, Self::Error> {
        let is_whole = unit == Unit::Count && f64::from(value as u32) == value;
        is_whole
            .then_some(Whole(value as u32))
            .ok_or("expected a whole number")
    }
}

impl FromStr for Amount {
    type Err = String;

    fn from_str(text: &str) -> Result<Amount, String> {
        if text.contains(',') {
            return Err(format!(
                "\"{text}\" has a comma: write decimals with a point, and thousands with nothing"
            ));
        }
        let text = text.trim();
        let number = text.trim_end_matches(|c: char| c.is_alphabetic() || c == '%');
        let suffix = text[number.len()..].to_lowercase();
        let Some(number) = number
            .trim()
            .replace('_', "")
            .parse()
            .ok()
            .filter(|n: &f64| n.is_finite())
        else {
            return Err(format!(
                "\"{text}\" is not a number with a unit, such as \"16.6ms\""
            ));
        };
        let Some(&(_, unit, scale)) = UNITS.iter().find(|(names, ..)| names.contains(&&*suffix))
        else {
            return Err(format!(
                "\"{text}\" has an unknown unit: use ns, us, ms, s, %, B, kB, MB, GB, KiB, MiB or GiB"
            ));
        };
        // 8.2 × 1e6 is a hair under 8,200,000, and would fail a frame that is exactly on budget.
        let value = if scale > 1.0 {
            f64::round(number * scale)
        } else {
            number
        };
        Ok(Amount { value, unit })
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Amount, D::Error> {
        struct NumberOrText;
        impl Visitor<'_> for NumberOrText {
            type Value = Amount;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a number, or text such as \"16.6ms\"")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Amount, E> {
                text.parse().map_err(E::custom)
            }

            fn visit_i64<E: de::Error>(self, number: i64) -> Result<Amount, E> {
                self.visit_str(&number.to_string())
            }

            fn visit_f64<E: de::Error>(self, number: f64) -> Result<Amount, E> {
                self.visit_str(&number.to_string())
            }
        }
        deserializer.deserialize_any(NumberOrText)
    }
}
