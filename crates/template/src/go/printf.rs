//! Go's `Sprintf`. A mistake in the format is written to the output, as Go does it.

use super::print::{composite, plain, stringer};
use super::{number, quote};
use crate::budget::{Budget, ELEMENT, fits};
use crate::bytes;
use crate::error::Fallible;
use crate::value::Value;

/// Rust's formatter takes no larger precision.
const MAX_PRECISION: usize = u16::MAX as usize - 1;

#[derive(Default)]
struct Directive {
    flags: String,
    width: usize,
    precision: Option<usize>,
    verb: char,
}

struct Reader<'a> {
    rest: &'a str,
    arguments: &'a [Value],
    next: usize,
    reordered: bool,
}

pub(crate) fn sprintf(format: &str, arguments: &[Value], budget: &Budget) -> Fallible<String> {
    let mut reader = Reader { rest: format, arguments, next: 0, reordered: false };
    let mut out = String::new();
    while let Some((text, rest)) = reader.rest.split_once('%') {
        out += text;
        reader.rest = rest;
        match reader.directive() {
            None => out += "%!(NOVERB)",
            Some(Directive { verb: '%', .. }) => out.push('%'),
            Some(directive) => match reader.argument() {
                None if reader.reordered => out += &format!("%!{}(BADINDEX)", directive.verb),
                None => out += &format!("%!{}(MISSING)", directive.verb),
                Some(value) => {
                    let padding = directive.width.saturating_add(directive.precision.unwrap_or(0));
                    let most_elements = if let Value::Text(_) = value {
                        budget.inspect(value).map(|_| 1)?
                    } else {
                        budget.inspect(value)? / ELEMENT
                    };
                    fits(most_elements, padding)?;
                    out += &directive.show(value);
                }
            },
        }
        fits(1, out.len())?;
    }
    out += reader.rest;
    if let (Some(extra @ [_, ..]), false) = (arguments.get(reader.next..), reader.reordered) {
        out += &format!("%!(EXTRA {})", extra.iter().map(typed).collect::<Vec<_>>().join(", "));
    }
    Ok(out)
}

fn typed(value: &Value) -> String {
    if let Value::Nil = value { plain(value) } else { format!("{}={}", value.type_name(), plain(value)) }
}

impl<'a> Reader<'a> {
    fn eat(&mut self, c: char) -> bool {
        self.rest.strip_prefix(c).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn argument(&mut self) -> Option<&'a Value> {
        self.arguments.get(self.next).inspect(|_| self.next += 1)
    }

    /// Follows a `[n]`, if there is one.
    fn index(&mut self) {
        if self.eat('[') {
            self.next = self.take(|c| c != ']').parse().unwrap_or(0usize).wrapping_sub(1);
            self.reordered = true;
            self.eat(']');
        }
    }

    fn count(&mut self) -> i64 {
        self.index();
        if self.eat('*') {
            return self.argument().and_then(Value::as_int).unwrap_or(0);
        }
        self.take(|c| c.is_ascii_digit()).parse().unwrap_or(0)
    }

    fn directive(&mut self) -> Option<Directive> {
        let given = self.take(|c| "+-# 0".contains(c));
        let mut flags: String = "+-# 0".chars().filter(|flag| given.contains(*flag)).collect();
        let width = self.count();
        flags.extend((width < 0).then_some('-'));
        let precision = self.eat('.').then(|| self.count()).and_then(|count| usize::try_from(count).ok());
        self.index();
        let verb = self.rest.chars().next()?;
        self.eat(verb);
        Some(Directive {
            flags,
            width: usize::try_from(width.unsigned_abs()).unwrap_or(usize::MAX),
            precision,
            verb,
        })
    }
}

impl Directive {
    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn show(&self, value: &Value) -> String {
        let shown = match (self.verb, value) {
            ('T', _) => Some(self.pad("", value.type_name(), true)),
            ('v' | 't', Value::Bool(_)) | ('v', Value::Nil | Value::Scratch) => {
                Some(self.pad("", &plain(value), true))
            }
            (_, Value::Int(number)) | ('d', Value::Nanos(number)) => self.integer(*number),
            (_, Value::Float(number)) => self.float(*number),
            _ => match stringer(value) {
                Some(text) => self.text(&text),
                None => composite(value, self.has('+'), &mut |item| self.show(item)),
            },
        };
        shown.unwrap_or_else(|| format!("%!{}({})", self.verb, typed(value)))
    }

    fn pad(&self, prefix: &str, body: &str, may_zero: bool) -> String {
        let gap = self.width.saturating_sub(prefix.len() + body.chars().count());
        if self.has('-') {
            [prefix, body, &" ".repeat(gap)].concat()
        } else if self.has('0') && may_zero {
            [prefix, &"0".repeat(gap), body].concat()
        } else {
            [&" ".repeat(gap), prefix, body].concat()
        }
    }

    fn sign(&self, negative: bool) -> &'static str {
        match (negative, self.has('+') && self.verb != 'v', self.has(' ')) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (.., true) => " ",
            _ => "",
        }
    }

    fn integer(&self, number: i64) -> Option<String> {
        let size = number.unsigned_abs();
        let character =
            || u32::try_from(number).ok().and_then(char::from_u32).unwrap_or('\u{fffd}').to_string();
        let (base, digits) = match self.verb {
            'd' | 'v' => ("", size.to_string()),
            'b' => ("0b", format!("{size:b}")),
            'o' => ("0", format!("{size:o}")),
            'O' => ("0o", format!("{size:o}")),
            'x' => ("0x", format!("{size:x}")),
            'X' => ("0X", format!("{size:X}")),
            'c' => return Some(self.pad("", &character(), true)),
            'q' => return Some(self.pad("", &quote::quote(&character(), '\'', self.has('+')), true)),
            'U' => return Some(self.pad("", &format!("U+{number:04X}"), false)),
            _ => return None,
        };
        let base = if self.has('#') || self.verb == 'O' { base } else { "" };
        let zeros = "0".repeat(self.precision.unwrap_or(0).saturating_sub(digits.len()));
        Some(self.pad(&[self.sign(number < 0), base].concat(), &(zeros + &digits), self.precision.is_none()))
    }

    fn float(&self, number: f64) -> Option<String> {
        let precision = self.precision.map(|digits| digits.min(MAX_PRECISION));
        let text = match self.verb.to_ascii_lowercase() {
            verb @ ('e' | 'f') => number::float(number, verb, precision.or(Some(6))),
            'g' | 'v' => number::float(number, 'g', precision),
            _ => return None,
        };
        let text = if matches!(self.verb, 'E' | 'G') { text.replace('e', "E") } else { text };
        let sign = if text.starts_with('+') { "" } else { self.sign(text.starts_with('-')) };
        Some(self.pad(sign, text.trim_start_matches('-'), number.is_finite()))
    }

    fn text(&self, text: &str) -> Option<String> {
        let text: String = text.chars().take(self.precision.unwrap_or(usize::MAX)).collect();
        let shown = match self.verb {
            'q' if self.has('#') && !text.contains(|c: char| c == '`' || c.is_control()) => {
                format!("`{text}`")
            }
            'q' => quote::quote(&text, '"', self.has('+')),
            'v' if self.has('#') => quote::quote(&text, '"', false),
            's' | 'v' => text,
            'x' => hex::encode(bytes::encode(&text)),
            'X' => hex::encode_upper(bytes::encode(&text)),
            _ => return None,
        };
        Some(self.pad("", &shown, true))
    }
}
