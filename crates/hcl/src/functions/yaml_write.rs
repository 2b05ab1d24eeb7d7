//! `yamlencode`. Its layout is Nomad's to the byte, since a changed template restarts a task.

use super::{Arguments, Outcome};
use crate::Value;
use crate::limits::{Budget, Limit};

/// A quoted string is folded at the first space beyond this column.
const WIDTH: usize = 80;
/// A longer key needs a `?` before it.
const MAX_SIMPLE_KEY: usize = 128;

pub(super) fn encode(arguments: Arguments<'_>) -> Outcome {
    let mut writer = Writer { out: String::new(), column: 0, budget: arguments.budget };
    let value = arguments.get(0);
    writer.value(value, if matches!(value, Value::String(_)) { 2 } else { 0 })?;
    writer.line(0)?;
    if matches!(value, Value::Null | Value::Bool(_) | Value::Number(_)) {
        writer.put("...\n");
    }
    Ok(writer.out.into())
}

struct Writer<'a> {
    out: String,
    column: usize,
    budget: &'a Budget,
}

impl Writer<'_> {
    fn put(&mut self, text: &str) {
        self.out += text;
        self.column += text.chars().count();
    }

    /// Ends the current line, if it has begun, and indents the next.
    fn line(&mut self, indent: usize) -> Result<(), Limit> {
        self.budget.work(1)?;
        self.budget.allocate(indent)?;
        self.out.extend((std::mem::take(&mut self.column) > 0).then_some('\n'));
        self.put(&" ".repeat(indent));
        Ok(())
    }

    /// Writes `value` from the current place. Its further lines start at `indent`.
    fn value(&mut self, value: &Value, indent: usize) -> Result<(), Limit> {
        match (value, value.to_list()) {
            (Value::String(text), _) if fits_block(text) => self.block(text, indent)?,
            (Value::String(text), _) => self.quoted(text, Some(indent))?,
            (Value::Map(entries), _) if entries.is_empty() => self.put("{}"),
            (Value::Map(entries), _) => {
                for (index, (key, item)) in entries.iter().enumerate() {
                    if index > 0 {
                        self.line(indent)?;
                    }
                    self.entry(key, item, indent)?;
                }
            }
            (_, Ok(items)) if items.is_empty() => self.put("[]"),
            (_, Ok(items)) => {
                for (index, item) in items.into_iter().enumerate() {
                    if index > 0 {
                        self.line(indent)?;
                    }
                    self.put("- ");
                    self.value(item, indent + 2)?;
                }
            }
            (scalar, _) => self.put(&scalar.to_text().unwrap_or_else(|_| "null".to_owned())),
        }
        Ok(())
    }

    fn entry(&mut self, key: &str, item: &Value, indent: usize) -> Result<(), Limit> {
        if key.len() > MAX_SIMPLE_KEY || key.contains(['\n', '\r']) {
            self.put("? ");
            self.value(&key.into(), indent + 2)?;
            self.line(indent)?;
            self.put(": ");
            return self.value(item, indent + 2);
        }
        self.quoted(key, None)?;
        self.put(":");
        let is_list = item.to_list().is_ok_and(|items| !items.is_empty());
        let inner = if is_list { indent } else { indent + 2 };
        if is_list || matches!(item, Value::Map(entries) if !entries.is_empty()) {
            self.line(inner)?;
        } else {
            self.put(" ");
        }
        self.value(item, inner)
    }

    fn block(&mut self, text: &str, indent: usize) -> Result<(), Limit> {
        self.budget.work(text.len() / 8)?;
        self.put(if text.starts_with([' ', '\n']) { "|2" } else { "|" });
        if !text.ends_with('\n') {
            self.put("-");
        } else if text == "\n" || text.ends_with("\n\n") {
            self.put("+");
        }
        for line in text.split_terminator('\n') {
            self.line(if line.is_empty() { 0 } else { indent })?;
            if line.is_empty() { self.out.push('\n') } else { self.put(line) }
        }
        Ok(())
    }

    /// Folds long text only if it is given an `indent` to go on at.
    fn quoted(&mut self, text: &str, indent: Option<usize>) -> Result<(), Limit> {
        self.budget.work(1 + text.len() / 2)?;
        self.put("\"");
        for (at, c) in text.char_indices() {
            let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
            let folds = c == ' '
                && self.column > WIDTH
                && !before.is_empty()
                && !before.ends_with(' ')
                && !after.is_empty();
            match indent.filter(|_| folds) {
                Some(indent) => {
                    self.line(indent)?;
                    self.put(if after.starts_with(' ') { "\\" } else { "" });
                }
                None => self.put(&escaped(c)),
            }
        }
        self.put("\"");
        Ok(())
    }
}

fn is_printable(c: char) -> bool {
    matches!(c, ' '..='~' | '\u{a0}'..='\u{fffd}') && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}')
}

fn fits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.contains(" \n")
        && !text.ends_with(' ')
        && text.chars().all(|c| c == '\n' || is_printable(c))
}

fn escaped(c: char) -> String {
    let specials = "\0\u{7}\u{8}\t\n\u{b}\u{c}\r\u{1b}\"\\\u{85}\u{2028}\u{2029}";
    if is_printable(c) && c != '"' && c != '\\' {
        return c.into();
    }
    match (specials.chars().zip("0abtnvfre\"\\NLP".chars()).find(|(special, _)| *special == c), u32::from(c))
    {
        (Some((_, letter)), _) => format!("\\{letter}"),
        (None, code @ ..=0xff) => format!("\\x{code:02X}"),
        (None, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (None, code) => format!("\\U{code:08X}"),
    }
}
