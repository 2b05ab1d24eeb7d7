//! The format of a template with `env = true`: one `KEY=value` on each line.

use std::collections::BTreeMap;

use crate::go::quote::digits;

/// A line that cannot be read. The message never quotes a value, which may be secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line} of the rendered file: {problem}")]
pub struct EnvFileError {
    /// Counted from 1.
    pub line: usize,
    pub problem: EnvFileProblem,
}

/// The cause of an [`EnvFileError`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum EnvFileProblem {
    #[error("missing =; write KEY=value, and pipe a value of several lines through toJSON")]
    MissingEquals,
    #[error("a key must start with a letter or _, and hold only letters, digits, _, . and /")]
    BadKey,
    #[error("unmatched {0}; pipe the value through toJSON")]
    UnmatchedQuote(char),
    #[error("invalid escape sequence; inside double quotes, only those of JSON are known")]
    BadEscape,
    #[error("a value holds a control character or is not UTF-8; encode it, as with base64Encode")]
    NotText,
}

/// Reads the variables of a rendered file. Where a key repeats, the last value wins.
pub fn parse_env(file: &[u8]) -> Result<BTreeMap<String, String>, EnvFileError> {
    let lines = file.split(|byte| *byte == b'\n').zip(1..);
    lines
        .filter_map(|(text, line)| entry(text).map_err(|problem| EnvFileError { line, problem }).transpose())
        .collect()
}

fn entry(line: &[u8]) -> Result<Option<(String, String)>, EnvFileProblem> {
    if matches!(line.trim_ascii().first(), None | Some(b'#')) {
        return Ok(None);
    }
    let line = str::from_utf8(line).map_err(|_| EnvFileProblem::NotText)?;
    let (key, text) = line.split_once('=').ok_or(EnvFileProblem::MissingEquals)?;
    let key = key.trim().strip_prefix("export ").unwrap_or(key).trim();
    if !key.starts_with(|c: char| c == '_' || c.is_ascii_alphabetic())
        || !key.chars().all(|c| c.is_ascii_alphanumeric() || "_./".contains(c))
    {
        return Err(EnvFileProblem::BadKey);
    }
    match value(text.trim())? {
        value if value.contains('\0') => Err(EnvFileProblem::NotText),
        value => Ok(Some((key.into(), value))),
    }
}

/// Joins unquoted, single-quoted and double-quoted parts, up to a comment.
fn value(mut rest: &str) -> Result<String, EnvFileProblem> {
    let mut out = String::new();
    loop {
        let (bare, after) = rest.split_at(rest.find(['"', '\'', '#']).unwrap_or(rest.len()));
        if let Some(quoted) = after.strip_prefix('"') {
            out += bare;
            rest = double_quoted(quoted, &mut out)?;
        } else if let Some(quoted) = after.strip_prefix('\'') {
            let (literal, after) = quoted.split_once('\'').ok_or(EnvFileProblem::UnmatchedQuote('\''))?;
            out.extend([bare, literal]);
            rest = after;
        } else {
            return Ok(out + bare.trim_end());
        }
    }
}

/// Gives what follows the closing quote.
fn double_quoted<'a>(mut rest: &'a str, out: &mut String) -> Result<&'a str, EnvFileProblem> {
    loop {
        let (text, after) = rest.split_at(rest.find(['"', '\\']).ok_or(EnvFileProblem::UnmatchedQuote('"'))?);
        *out += text;
        if let Some(after) = after.strip_prefix('"') {
            return Ok(after);
        }
        rest = after;
        out.push(escape(&mut rest).ok_or(EnvFileProblem::BadEscape)?);
    }
}

fn escape(rest: &mut &str) -> Option<char> {
    let (escape, after) = rest.split_at_checked(2)?;
    *rest = after;
    if escape != "\\u" {
        return serde_json::from_str(&format!("\"{escape}\"")).ok();
    }
    let first = digits(rest, 4, 16)?;
    char::from_u32(first).or_else(|| {
        *rest = rest.strip_prefix("\\u")?;
        char::decode_utf16([first as u16, digits(rest, 4, 16)? as u16]).next()?.ok()
    })
}
