//! Go's built-in escapers.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use super::{Call, Function, MANY, function};
use crate::bytes;
use crate::go::{print, quote};
use crate::value::Value;

pub(super) const URL_RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub(super) const PLAIN: &[Function] = &[
    function("html", 0..=MANY, |c| Ok(escaped(c, html))),
    function("js", 0..=MANY, |c| Ok(escaped(c, javascript))),
    function("urlquery", 0..=MANY, |c| {
        Ok(percent_encode(&bytes::encode(&joined(c)), URL_RESERVED).to_string().replace("%20", "+").into())
    }),
];

fn joined(call: &Call<'_>) -> String {
    let shown = |value: &Value| if let Value::Nil = value { "<no value>".into() } else { value.clone() };
    print::sprint(&call.arguments.iter().map(shown).collect::<Vec<_>>())
}

fn escaped(call: &Call<'_>, escape: fn(char, &mut String)) -> Value {
    let mut out = String::new();
    joined(call).chars().for_each(|c| escape(c, &mut out));
    out.into()
}

fn html(c: char, out: &mut String) {
    match c {
        '"' => *out += "&#34;",
        '\'' => *out += "&#39;",
        '&' => *out += "&amp;",
        '<' => *out += "&lt;",
        '>' => *out += "&gt;",
        '\0' => out.push('\u{fffd}'),
        _ => out.push(c),
    }
}

fn javascript(c: char, out: &mut String) {
    match c {
        '\\' | '\'' | '"' => out.extend(['\\', c]),
        _ if "<>&=".contains(c) || !quote::is_printable(c) => *out += &format!("\\u{:04X}", u32::from(c)),
        _ => out.push(c),
    }
}
