//! Functions on numbers.

use super::{Arguments, Function, MANY, Outcome, failed};
use crate::{Number, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    ("abs", 1..=1, |a| a.number(0).map(|number| number.max(-number).into())),
    ("ceil", 1..=1, |a| Ok((-(-a.number(0)?).floor()).into())),
    ("floor", 1..=1, |a| Ok(a.number(0)?.floor().into())),
    ("log", 2..=2, |a| finite(a.number(0)?.as_f64().ln() / a.number(1)?.as_f64().ln())),
    ("max", 1..=MANY, |a| pick(&a, Number::max)),
    ("min", 1..=MANY, |a| pick(&a, Number::min)),
    ("parseint", 2..=2, parseint),
    ("pow", 2..=2, |a| finite(a.number(0)?.as_f64().powf(a.number(1)?.as_f64()))),
    ("signum", 1..=1, |a| Ok((a.number(0)?.cmp(&0.into()) as i64).into())),
];

fn finite(float: f64) -> Outcome {
    Number::from_f64(float).map(Value::Number).ok_or_else(|| failed("the result is not a finite number"))
}

fn pick(arguments: &Arguments<'_>, better: fn(Number, Number) -> Number) -> Outcome {
    let best = arguments
        .indices()
        .try_fold(arguments.number(0)?, |best, index| Ok(better(best, arguments.number(index)?)));
    best.map(Value::Number)
}

/// Above base 36, capital letters are digits of their own, after the small ones.
fn parseint(arguments: Arguments<'_>) -> Outcome {
    let (text, base) = (arguments.text(0)?, arguments.integer::<u32>(1)?);
    if !(2..=62).contains(&base) {
        return Err(arguments.wrong(1, "a base from 2 to 62"));
    }
    let digits = text.strip_prefix(['-', '+']).unwrap_or(&text);
    let size = digits.chars().try_fold(0_i128, |so_far, c| {
        let digit = c.to_digit(36)? + if base > 36 && c.is_ascii_uppercase() { 26 } else { 0 };
        so_far.checked_mul(base.into())?.checked_add(Some(digit).filter(|digit| *digit < base)?.into())
    });
    let size = size.filter(|_| !digits.is_empty()).and_then(|size| Number::parse(&size.to_string()));
    let size =
        size.ok_or_else(|| arguments.wrong(0, &format!("a whole number in base {base}, of up to 127 bits")))?;
    Ok(if text.starts_with('-') { -size } else { size }.into())
}
