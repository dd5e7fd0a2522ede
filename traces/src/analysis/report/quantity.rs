//! Numbers with their units.

use crate::format::Unit;

/// A value in a unit that suits its size, as in "16.67 ms", "3.50 MiB" or "12%".
pub fn quantity(value: f64, unit: Unit) -> String {
    let (step, units) = match unit {
        _ if !value.is_finite() => return value.to_string(),
        Unit::Nanoseconds => (1000.0, [" ns", " µs", " ms", " s"]),
        Unit::Bytes => (1024.0, [" B", " KiB", " MiB", " GiB"]),
        Unit::Percent => (f64::INFINITY, ["%"; 4]),
        Unit::Count => (f64::INFINITY, [""; 4]),
    };
    let (mut value, mut scale) = (value, 0);
    while value.abs() >= step && scale + 1 < units.len() {
        value /= step;
        scale += 1;
    }
    let decimals = match value.abs() {
        size if scale == 0 && size.fract() == 0.0 => 0,
        100.0.. => 0,
        _ => 2,
    };
    format!("{value:.decimals$}{}", units[scale])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unit_follows_the_size() {
        let times = [0.0, 999.0, 1_500.0, 250_400.0, 16_666_667.0, -2e9, 5e12];
        assert_eq!(
            times.map(|time| quantity(time, Unit::Nanoseconds)),
            [
                "0 ns", "999 ns", "1.50 µs", "250 µs", "16.67 ms", "-2.00 s", "5000 s"
            ]
        );
        assert_eq!(quantity(3.5 * 1048576.0, Unit::Bytes), "3.50 MiB");
        assert_eq!(quantity(12.0, Unit::Percent), "12%");
        assert_eq!(quantity(123_456.0, Unit::Count), "123456");
        assert_eq!(quantity(f64::NAN, Unit::Bytes), "NaN");
    }
}
