//! `format` and `formatlist`, whose verbs are those of Go's `fmt`.

use super::strings::characters;
use super::{Arguments, Blame, CallError, Function, MANY, Outcome, encoding};
use crate::{Number, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    ("format", 1..=MANY, |a| format(&a, &a.values.iter().skip(1).collect::<Vec<_>>())),
    ("formatlist", 1..=MANY, format_list),
];

/// Formats once for each element of the lists among the arguments, repeating those that are not lists.
fn format_list(arguments: Arguments<'_>) -> Outcome {
    let columns: Vec<_> =
        arguments.values.iter().skip(1).map(|value| (value, value.to_list().ok())).collect();
    let mut lengths =
        (1..).zip(&columns).filter_map(|(index, (_, list))| Some((index, list.as_ref()?.len())));
    let rows = lengths.next().map_or(1, |(_, length)| length);
    if let Some((index, length)) = lengths.find(|(_, length)| *length != rows) {
        return Err(CallError::Argument(
            index,
            format!("its length is {length}, but an earlier list's is {rows}"),
        ));
    }
    let row = |row: usize| {
        let cells =
            columns.iter().map(|(value, list)| list.as_ref().and_then(|list| list.get(row)).unwrap_or(value));
        format(&arguments, &cells.copied().collect::<Vec<_>>())
    };
    (0..rows).map(row).collect()
}

fn format(arguments: &Arguments<'_>, values: &[&Value]) -> Outcome {
    let pattern = arguments.text(0)?;
    arguments.budget.work(1 + values.len() + pattern.len() / 32)?;
    arguments.budget.allocate(pattern.len())?;
    let (mut result, mut rest, mut next, mut highest) = (String::new(), &*pattern, 1, 0);
    while let Some((before, after)) = rest.split_once('%') {
        result += before;
        rest = after;
        if let Some(after) = after.strip_prefix('%') {
            result.push('%');
            rest = after;
            continue;
        }
        let verb = Verb::parse(&mut rest)
            .ok_or("a `%` must start a verb such as `%s`; write `%%` to mean itself")
            .blame(0)?;
        let index = verb.index.unwrap_or(next);
        let value = index.checked_sub(1).and_then(|index| values.get(index));
        let value = value
            .ok_or_else(|| format!("it needs value {index}, and there are {}", values.len()))
            .blame(0)?;
        arguments.budget.work(2)?;
        arguments.budget.hold(value)?;
        arguments.budget.allocate(verb.width)?;
        result += &verb.apply(arguments, value, index)?;
        (next, highest) = (index + 1, highest.max(index));
    }
    if highest < values.len() {
        return Err("the format has no verb for it").blame(highest + 1);
    }
    Ok((result + rest).into())
}

/// `%[flags][width][.precision][[index]]letter`.
struct Verb<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    index: Option<usize>,
    letter: char,
}

/// More digits than a number has, and few enough for Rust's formatter.
const MAX_PRECISION: usize = 10_000;

impl<'a> Verb<'a> {
    fn parse(rest: &mut &'a str) -> Option<Self> {
        fn digits(rest: &mut &str) -> Option<usize> {
            let (digits, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
            *rest = after;
            (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
        }
        fn eat(rest: &mut &str, mark: char) -> bool {
            rest.strip_prefix(mark).map(|after| *rest = after).is_some()
        }
        let flags;
        (flags, *rest) = rest.split_at(rest.find(|c| !"#0+- ".contains(c))?);
        let width = digits(rest).unwrap_or(0);
        let precision = eat(rest, '.').then(|| digits(rest).unwrap_or(0));
        let index = if eat(rest, '[') { Some(digits(rest).filter(|_| eat(rest, ']'))?) } else { None };
        let letter =
            rest.chars().next().filter(|letter| "vtbdoxXeEfgGsq".contains(*letter) && eat(rest, *letter))?;
        Some(Self { flags, width, precision, index, letter })
    }

    fn apply(&self, arguments: &Arguments<'_>, value: &Value, index: usize) -> Outcome<String> {
        let text = match (self.letter, value) {
            ('v', Value::String(text)) if !self.flags.contains('#') => text.clone(),
            ('v', Value::Number(number)) if !self.flags.contains('#') => {
                format!("{}{}", if *number < 0.into() { "-" } else { "" }, general(*number, None))
            }
            ('v', _) => encoding::json(value, arguments.budget)?,
            ('t', _) => return Ok(value.to_bool().blame(index)?.to_string()),
            ('s' | 'q', _) => {
                let mut text = value.to_text().blame(index)?;
                if let Some(most) = self.precision.filter(|most| *most > 0) {
                    text = characters(arguments, &text)?.into_iter().take(most).collect();
                }
                if self.letter == 'q' { encoding::json(&text.into(), arguments.budget)? } else { text }
            }
            _ if self.precision > Some(MAX_PRECISION) => {
                return Err(format!("a precision is at most {MAX_PRECISION}")).blame(0);
            }
            ('b' | 'd' | 'o' | 'x' | 'X', _) => return Ok(self.integer(value.to_integer().blame(index)?)),
            _ => return Ok(self.float(value.to_number().blame(index)?)),
        };
        let length = if self.width == 0 { 0 } else { characters(arguments, &text)?.len() };
        let padding =
            if self.flags.contains('0') { "0" } else { " " }.repeat(self.width.saturating_sub(length));
        Ok(if self.flags.contains('-') { text + &padding } else { padding + &text })
    }

    fn integer(&self, whole: i128) -> String {
        let size = whole.unsigned_abs();
        let (prefix, digits) = match self.letter {
            'b' => ("0b", format!("{size:b}")),
            'o' => ("0", format!("{size:o}")),
            'x' => ("0x", format!("{size:x}")),
            'X' => ("0X", format!("{size:X}")),
            _ => ("", size.to_string()),
        };
        let digits = format!("{digits:0>least$}", least = self.precision.unwrap_or(0));
        self.signed(
            whole < 0,
            if self.flags.contains('#') { prefix } else { "" },
            &digits,
            self.precision.is_none(),
        )
    }

    fn float(&self, number: Number) -> String {
        let digits = match self.letter {
            'f' => fixed(number, self.precision.unwrap_or(6)),
            'e' | 'E' => scientific(&format!("{:.*e}", self.precision.unwrap_or(6), number.as_f64().abs())),
            _ => general(number, self.precision),
        };
        let digits = if self.letter.is_ascii_uppercase() { digits.to_uppercase() } else { digits };
        self.signed(number < 0.into(), "", &digits, true)
    }

    fn signed(&self, negative: bool, prefix: &str, digits: &str, zeros_allowed: bool) -> String {
        let sign = if negative {
            "-"
        } else {
            ["+", " "].into_iter().find(|sign| self.flags.contains(sign)).unwrap_or("")
        };
        let lacking = self.width.saturating_sub(sign.len() + prefix.len() + digits.len());
        if self.flags.contains('-') {
            [sign, prefix, digits, &" ".repeat(lacking)].concat()
        } else if self.flags.contains('0') && zeros_allowed {
            [sign, prefix, &"0".repeat(lacking), digits].concat()
        } else {
            [&" ".repeat(lacking), sign, prefix, digits].concat()
        }
    }
}

/// `%f` of the number's size, exact for a whole number of any length.
fn fixed(number: Number, decimals: usize) -> String {
    match number.as_i128() {
        Some(whole) if decimals > 0 => format!("{}.{}", whole.unsigned_abs(), "0".repeat(decimals)),
        _ => format!("{:.decimals$}", number.as_f64().abs()),
    }
}

/// Rust's `1.5e3` as Go's `1.5e+03`.
fn scientific(text: &str) -> String {
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    format!("{mantissa}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
}

/// `%g` of the number's size: with an exponent only if it is very large or very small.
fn general(number: Number, precision: Option<usize>) -> String {
    let mut size = number.as_f64().abs();
    let digits = precision.map(|digits| digits.max(1));
    if let Some(digits) = digits {
        size = format!("{size:.*e}", digits - 1).parse().unwrap_or(size);
    }
    let shortest = format!("{size:e}");
    let exponent: i64 = shortest.rsplit('e').next().and_then(|exponent| exponent.parse().ok()).unwrap_or(0);
    let plain = -4..digits.and_then(|digits| digits.try_into().ok()).unwrap_or(6);
    if plain.contains(&exponent) { size.to_string() } else { scientific(&shortest) }
}
