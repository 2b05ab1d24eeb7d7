//! Numbers as Go reads and writes them.

/// An integer with an optional sign, base prefix and underscores.
pub(crate) fn parse_literal(text: &str) -> Option<i64> {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text).replace('_', "").to_ascii_lowercase();
    let (digits, radix) = [("0x", 16), ("0b", 2), ("0o", 8), ("0", 8)]
        .into_iter()
        .find_map(|(prefix, radix)| {
            Some((digits.strip_prefix(prefix).filter(|rest| !rest.is_empty())?, radix))
        })
        .unwrap_or((&digits, 10));
    let size = i128::from(u64::from_str_radix(digits, radix).ok()?);
    i64::try_from(if text.starts_with('-') { -size } else { size }).ok()
}

/// The digits and the power of ten, with `decimals` digits after the point or as few as are exact.
fn split(value: f64, decimals: Option<usize>) -> (String, i64) {
    let text = decimals.map_or_else(|| format!("{value:e}"), |decimals| format!("{value:.decimals$e}"));
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.into(), exponent.parse().unwrap_or(0))
}

/// Formats for the verb `e`, `f` or `g`. With no precision, uses the fewest digits that are exact.
pub(crate) fn float(value: f64, verb: char, precision: Option<usize>) -> String {
    match (verb, precision) {
        _ if value.is_nan() => "NaN".into(),
        _ if value.is_infinite() => if value > 0.0 { "+Inf" } else { "-Inf" }.into(),
        ('f', Some(decimals)) => format!("{value:.decimals$}"),
        ('f', None) => value.to_string(),
        ('e', _) => {
            let (digits, exponent) = split(value, precision);
            format!("{digits}e{exponent:+03}")
        }
        _ => {
            let (digits, exponent) = split(value, precision.map(|digits| digits.saturating_sub(1)));
            let rounded = format!("{digits}e{exponent}").parse().unwrap_or(value);
            let plain = (-4..precision.unwrap_or(6).max(1) as i64).contains(&exponent);
            float(rounded, if plain { 'f' } else { 'e' }, None)
        }
    }
}
