//! Go's durations, such as `1h30m`, in nanoseconds.

pub(crate) const SECOND: i64 = 1_000_000_000;

pub(crate) fn parse(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let is_digit = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0i64;
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !is_digit(c))?);
        let (unit, after) = after.split_at(after.find(is_digit).unwrap_or(after.len()));
        let unit = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1_000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => 60 * SECOND,
            "h" => 3600 * SECOND,
            _ => return None,
        };
        let nanos = (number.parse::<f64>().ok()? * unit as f64).round() as i128;
        total = total.checked_add(i64::try_from(nanos).ok()?)?;
        rest = after;
        if rest.is_empty() {
            return Some(if text.starts_with('-') { -total } else { total });
        }
    }
}

pub(crate) fn display(nanos: i64) -> String {
    let (sign, size) = (if nanos < 0 { "-" } else { "" }, nanos.unsigned_abs());
    let seconds = size / SECOND.unsigned_abs();
    let last = (size % (60 * SECOND.unsigned_abs())) as f64 / 1e9;
    match (size, seconds) {
        (0, _) => "0s".into(),
        (..1_000, _) => format!("{sign}{size}ns"),
        (..1_000_000, _) => format!("{sign}{}µs", size as f64 / 1e3),
        (_, 0) => format!("{sign}{}ms", size as f64 / 1e6),
        (_, ..60) => format!("{sign}{last}s"),
        (_, ..3600) => format!("{sign}{}m{last}s", seconds / 60),
        _ => format!("{sign}{}h{}m{last}s", seconds / 3600, seconds / 60 % 60),
    }
}
