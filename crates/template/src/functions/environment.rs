//! Functions that read the task's environment.

use super::{Call, Function, Reads, function};
use crate::budget::fits;
use crate::bytes;
use crate::error::{Fallible, invalid};
use crate::value::Value;

const ENV: Function = function("env", 1..=1, |c| Ok(read(c)?.unwrap_or("".into()))).reading(Reads::Env);

pub(super) const PLAIN: &[Function] = &[
    ENV,
    function("envOrDefault", 2..=2, |c| Ok(read(c)?.unwrap_or(c.text(1)?.into()))).reading(Reads::Env),
    function("mustEnv", 1..=1, |c| {
        let name = c.text(0)?;
        read(c)?
            .filter(Value::is_true)
            .ok_or_else(|| invalid(format!("required environment variable {name} is empty")))
    })
    .reading(Reads::Env),
];

pub(super) const SPRIG: &[Function] = &[ENV, function("expandenv", 1..=1, expand).reading(Reads::EnvInText)];

fn read(call: &Call<'_>) -> Fallible<Option<Value>> {
    Ok(call.runtime.context.env.get(call.text(0)?).map(Value::from_bytes))
}

fn expand(call: &Call<'_>) -> Fallible {
    let mut out = String::new();
    for (text, name) in expand_variables(call.text(0)?) {
        out += text;
        out.extend(
            name.and_then(|name| call.runtime.context.env.get(name)).map(|v| bytes::decode(v.as_bytes())),
        );
        fits(1, out.len())?;
    }
    Ok(out.into())
}

/// Splits a text into literal parts, each with the `$NAME` or `${NAME}` that follows it.
pub(crate) fn expand_variables(mut rest: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    std::iter::from_fn(move || {
        let Some((text, after)) = rest.split_once('$') else {
            return Some((std::mem::take(&mut rest), None)).filter(|(text, _)| !text.is_empty());
        };
        let end = after.find(|c: char| c != '_' && !c.is_ascii_alphanumeric()).unwrap_or(after.len());
        let (name, after) = match after.strip_prefix('{') {
            Some(braced) => braced.split_once('}').unwrap_or((braced, "")),
            None => after.split_at(end),
        };
        let piece = if name.is_empty() { (rest.get(..=text.len())?, None) } else { (text, Some(name)) };
        rest = after;
        Some(piece)
    })
}
