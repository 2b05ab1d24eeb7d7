//! Arithmetic, and conversions to numbers. Integers wrap around, as in Go.

use super::call::{loose_float, loose_int};
use super::{Call, Function, MANY, function};
use crate::error::{Fallible, invalid};
use crate::go::print;
use crate::value::Value;

/// The operand that a pipe gives comes last, so `subtract 2 5` is 5 - 2.
pub(super) const PLAIN: &[Function] = &[
    function("add", 2..=2, |c| binary(c, |a, b| Ok(a.wrapping_add(b)), |a, b| a + b)),
    function("subtract", 2..=2, |c| binary(c, |a, b| Ok(a.wrapping_sub(b)), |a, b| a - b)),
    function("multiply", 2..=2, |c| binary(c, |a, b| Ok(a.wrapping_mul(b)), |a, b| a * b)),
    function("divide", 2..=2, |c| binary(c, |a, b| Ok(a.wrapping_div(divisor(b)?)), |a, b| a / b)),
    function("modulo", 2..=2, |c| Ok(c.int(1)?.wrapping_rem(divisor(c.int(0)?)?).into())),
    function("minimum", 2..=2, |c| binary(c, |a, b| Ok(a.min(b)), f64::min)),
    function("maximum", 2..=2, |c| binary(c, |a, b| Ok(a.max(b)), f64::max)),
    function("parseInt", 1..=1, |c| parse::<i64>(c, "a whole number")),
    function("parseUint", 1..=1, |c| match parse::<i64>(c, "a whole number")? {
        Value::Int(..0) => Err(invalid("the number is negative")),
        number => Ok(number),
    }),
    function("parseFloat", 1..=1, |c| parse::<f64>(c, "a number")),
    function("parseBool", 1..=1, |c| match c.text(0)? {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true.into()),
        "" | "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false.into()),
        _ => Err(invalid("the text is neither true nor false")),
    }),
];

pub(super) const SPRIG: &[Function] = &[
    function("int int64", 1..=1, |c| Ok(loose_int(c.any(0)).into())),
    function("float64", 1..=1, |c| Ok(loose_float(c.any(0)).into())),
    function("atoi", 1..=1, |c| Ok(c.text(0)?.parse::<i64>().unwrap_or(0).into())),
    function("toDecimal", 1..=1, |c| Ok(i64::from_str_radix(&print::plain(c.any(0)), 8).unwrap_or(0).into())),
    function("add", 0..=MANY, |c| integers(c, i64::wrapping_add)),
    function("add1", 1..=1, |c| Ok(loose_int(c.any(0)).wrapping_add(1).into())),
    function("sub", 2..=2, |c| integers(c, i64::wrapping_sub)),
    function("mul", 1..=MANY, |c| integers(c, i64::wrapping_mul)),
    function("div", 2..=2, |c| Ok(loose_int(c.any(0)).wrapping_div(divisor(loose_int(c.any(1)))?).into())),
    function("mod", 2..=2, |c| Ok(loose_int(c.any(0)).wrapping_rem(divisor(loose_int(c.any(1)))?).into())),
    function("max biggest", 1..=MANY, |c| integers(c, i64::max)),
    function("min", 1..=MANY, |c| integers(c, i64::min)),
    function("addf", 0..=MANY, |c| floats(c, sum)),
    function("add1f", 1..=1, |c| Ok(sum(loose_float(c.any(0)), 1.0).into())),
    function("subf", 1..=MANY, |c| floats(c, |a, b| sum(a, -b))),
    function("mulf", 1..=MANY, |c| floats(c, |a, b| to_decimals(a * b, decimals(a) + decimals(b)))),
    function("divf", 1..=MANY, |c| {
        c.rest(1).iter().try_for_each(|value| divisor((loose_float(value) != 0.0).into()).map(drop))?;
        floats(c, |a, b| to_decimals(a / b, 16))
    }),
    function("maxf", 1..=MANY, |c| floats(c, f64::max)),
    function("minf", 1..=MANY, |c| floats(c, f64::min)),
    function("floor", 1..=1, |c| Ok(loose_float(c.any(0)).floor().into())),
    function("ceil", 1..=1, |c| Ok(loose_float(c.any(0)).ceil().into())),
    function("round", 2..=3, |c| {
        let scale = 10f64.powf(c.int(1)? as f64);
        let scaled = loose_float(c.any(0)) * scale;
        let up = scaled.fract() >= c.any(2).as_float().unwrap_or(0.5);
        Ok((if up { scaled.ceil() } else { scaled.floor() } / scale).into())
    }),
    function("randInt", 2..=2, |c| {
        let (least, end) = (c.int(0)?, c.int(1)?);
        Ok(least.wrapping_add_unsigned(c.runtime.random_below(end.max(least).abs_diff(least))?).into())
    }),
];

fn divisor(number: i64) -> Fallible<i64> {
    if number == 0 { Err(invalid("division by zero")) } else { Ok(number) }
}

fn binary(call: &Call<'_>, integer: fn(i64, i64) -> Fallible<i64>, float: fn(f64, f64) -> f64) -> Fallible {
    match call.any(1).as_int().zip(call.any(0).as_int()) {
        Some((a, b)) => integer(a, b).map(Value::Int),
        None => Ok(float(call.float(1)?, call.float(0)?).into()),
    }
}

/// An empty string is zero.
fn parse<T: std::str::FromStr + Default + Into<Value>>(call: &Call<'_>, what: &str) -> Fallible {
    match call.text(0)? {
        "" => Ok(T::default().into()),
        text => text.parse().map(T::into).map_err(|_| invalid(format!("the text is not {what}"))),
    }
}

fn integers(call: &Call<'_>, combine: fn(i64, i64) -> i64) -> Fallible {
    Ok(call.arguments.iter().map(loose_int).reduce(combine).unwrap_or(0).into())
}

fn floats(call: &Call<'_>, combine: fn(f64, f64) -> f64) -> Fallible {
    Ok(call.arguments.iter().map(loose_float).reduce(combine).unwrap_or(0.0).into())
}

fn decimals(number: f64) -> usize {
    number.to_string().split_once('.').map_or(0, |(_, fraction)| fraction.len())
}

fn to_decimals(number: f64, decimals: usize) -> f64 {
    // Past these sizes rounding changes next to nothing, and writing out the digits is slow.
    if decimals > 32 || number.abs() > 1e17 {
        return number;
    }
    format!("{number:.decimals$}").parse().unwrap_or(number)
}

/// Sprig computes in decimal, so that 0.1 + 0.2 is 0.3.
fn sum(a: f64, b: f64) -> f64 {
    to_decimals(a + b, decimals(a).max(decimals(b)))
}
