//! Values in units that fit them, and round ticks.

use framewise_trace::analysis::report;
use framewise_trace::format::Unit;

type Prefix = (f64, &'static str);

const TIME: &[Prefix] = &[(1.0, " ns"), (1e3, " µs"), (1e6, " ms"), (1e9, " s")];
const COUNT: &[Prefix] = &[(1.0, ""), (1e3, "k"), (1e6, "M"), (1e9, "G"), (1e12, "T")];
const PERCENT: &[Prefix] = &[(1.0, "%")];
const BYTES: &[Prefix] = &[
    (1.0, " B"),
    ((1u64 << 10) as f64, " KiB"),
    ((1u64 << 20) as f64, " MiB"),
    ((1u64 << 30) as f64, " GiB"),
    ((1u64 << 40) as f64, " TiB"),
];

/// The largest prefix that leaves `magnitude` at 1 or more.
fn prefix(magnitude: f64, unit: Unit) -> Prefix {
    let prefixes = match unit {
        Unit::Nanoseconds => TIME,
        Unit::Bytes => BYTES,
        Unit::Percent => PERCENT,
        // Small counts read better whole.
        _ if magnitude < 10_000.0 => &COUNT[..1],
        _ => COUNT,
    };
    let fitting = prefixes.iter().rfind(|(size, _)| magnitude >= *size);
    *fitting.unwrap_or(&prefixes[0])
}

/// The decimals needed to show multiples of `step`.
fn decimals(step: f64) -> usize {
    (-(step.log10() + 1e-9).floor()).clamp(0.0, 9.0) as usize
}

fn is_extreme(scaled: f64) -> bool {
    scaled != 0.0 && !(1e-6..1e9).contains(&scaled.abs())
}

/// `value` as the command prints it, unless that would lose it or run on.
pub fn quantity(value: f64, unit: Unit) -> String {
    if value.is_normal() && !(0.01..1e18).contains(&value.abs()) {
        return format!("{value:.2e}{}", prefix(0.0, unit).1);
    }
    report::quantity(value, unit)
}

/// A length of time.
pub fn duration(nanos: u64) -> String {
    quantity(nanos as f64, Unit::Nanoseconds)
}

/// A moment, in seconds from the start of the recording.
pub fn moment(nanos: u64) -> String {
    format!("{:.6} s", nanos as f64 / 1e9)
}

/// A count with its thousands marked.
pub fn count(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", self::count(count / 1000), count % 1000),
    }
}

/// The smallest of 1, 2 and 5 times a power of ten that is at least `least`.
pub fn round_up(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    let mut candidates = [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power);
    let fitting = candidates.find(|step| *step >= least * (1.0 - 1e-9));
    fitting.unwrap_or(10.0 * power)
}

/// Round values between two bounds, which share one unit.
#[derive(Clone, Copy, Debug)]
pub struct Ticks {
    low: f64,
    high: f64,
    prefix: Prefix,
    /// The distance between two ticks.
    pub step: f64,
}

impl Ticks {
    /// Ticks that cut `low..high` into at most `intervals` parts.
    pub fn new(low: f64, high: f64, intervals: f64, unit: Unit) -> Self {
        let prefix = prefix(low.abs().max(high.abs()), unit);
        let step = round_up((high - low) / intervals.max(1.0) / prefix.0) * prefix.0;
        let indivisible = matches!(unit, Unit::Nanoseconds | Unit::Bytes) && high - low >= 1.0;
        let step = if indivisible { step.max(1.0) } else { step };
        Self {
            low,
            high,
            prefix,
            step,
        }
    }

    /// The ticks, rising.
    pub fn values(self) -> impl Iterator<Item = f64> {
        let first = (self.low / self.step - 1e-6).ceil();
        let last = (self.high / self.step + 1e-6).floor();
        let count = (last - first + 1.0).clamp(0.0, 256.0) as u32;
        (0..count).map(move |n| (first + f64::from(n)) * self.step)
    }

    /// The text of one tick, precise enough to differ from its neighbours'.
    pub fn label(self, value: f64) -> String {
        let (size, suffix) = self.prefix;
        match value / size {
            0.0 => "0".to_owned(),
            scaled if is_extreme(scaled) => format!("{scaled:.1e}{suffix}"),
            scaled => format!("{scaled:.*}{suffix}", decimals(self.step / size)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(low: f64, high: f64, unit: Unit) -> Vec<String> {
        let ticks = Ticks::new(low, high, 3.0, unit);
        ticks.values().map(|value| ticks.label(value)).collect()
    }

    #[test]
    fn quantities_take_a_fitting_unit() {
        for (value, unit, text) in [
            (0.0, Unit::Nanoseconds, "0 ns"),
            (870.0, Unit::Nanoseconds, "870 ns"),
            (1_500.0, Unit::Nanoseconds, "1.50 µs"),
            (16_666_667.0, Unit::Nanoseconds, "16.67 ms"),
            (-2.5e9, Unit::Nanoseconds, "-2.50 s"),
            (1536.0, Unit::Bytes, "1.50 KiB"),
            (3.0 * 1024f64.powi(3), Unit::Bytes, "3.00 GiB"),
            (4096.0, Unit::Count, "4096"),
            (0.004, Unit::Count, "4.00e-3"),
            (1e300, Unit::Percent, "1.00e300%"),
            (f64::NAN, Unit::Count, "NaN"),
        ] {
            assert_eq!(quantity(value, unit), text);
        }
        assert_eq!(count(10_002_030), "10,002,030");
    }

    #[test]
    fn ticks_are_round_in_the_unit_shown() {
        assert_eq!(
            labels(0.0, 43e6, Unit::Nanoseconds),
            ["0", "20 ms", "40 ms"]
        );
        assert_eq!(labels(0.0, 5.3e6, Unit::Bytes), ["0", "2 MiB", "4 MiB"]);
        assert_eq!(labels(0.0, 1.0, Unit::Bytes), ["0", "1 B"]);
        assert_eq!(labels(-6.0, 6.0, Unit::Count), ["-5", "0", "5"]);
        assert_eq!(
            labels(0.0, 0.3, Unit::Percent),
            ["0", "0.1%", "0.2%", "0.3%"]
        );
    }

    #[test]
    fn close_ticks_keep_distinct_labels() {
        assert_eq!(
            labels(12.0e9, 12.000_002_5e9, Unit::Nanoseconds),
            ["12.000000 s", "12.000001 s", "12.000002 s"]
        );
    }
}
