//! Go's string literals.

use crate::bytes;

const ESCAPES: [(char, char); 8] = [
    ('a', '\x07'),
    ('b', '\x08'),
    ('f', '\x0c'),
    ('n', '\n'),
    ('r', '\r'),
    ('t', '\t'),
    ('v', '\x0b'),
    ('\\', '\\'),
];

pub(crate) fn is_printable(c: char) -> bool {
    let invisible = matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{e000}'..='\u{f8ff}' | '\u{feff}' | '\u{f0000}'..);
    c == ' ' || !(c.is_control() || c.is_whitespace() || invisible)
}

/// The literal for `text`, between two of `mark`.
pub(crate) fn quote(text: &str, mark: char, ascii_only: bool) -> String {
    let mut out = String::from(mark);
    for c in text.chars() {
        let code = u32::from(c);
        match (ESCAPES.iter().find(|(_, meant)| *meant == c), bytes::raw_byte(c)) {
            (Some((letter, _)), _) => out.extend(['\\', *letter]),
            (_, Some(byte)) => out += &format!("\\x{byte:02x}"),
            _ if c == mark => out.extend(['\\', c]),
            _ if is_printable(c) && (c.is_ascii() || !ascii_only) => out.push(c),
            _ if c.is_ascii() => out += &format!("\\x{code:02x}"),
            _ if code <= 0xffff => out += &format!("\\u{code:04x}"),
            _ => out += &format!("\\U{code:08x}"),
        }
    }
    out.push(mark);
    out
}

/// Takes `count` digits from the start of `rest`.
pub(crate) fn digits(rest: &mut &str, count: usize, radix: u32) -> Option<u32> {
    let (digits, after) = rest.split_at_checked(count)?;
    *rest = after;
    digits.chars().try_fold(0u32, |sum, digit| sum.checked_mul(radix)?.checked_add(digit.to_digit(radix)?))
}

/// What the inside of a literal means, or `None` if it has a bad escape.
pub(crate) fn unescape(mut rest: &str, mark: char) -> Option<String> {
    let mut out = Vec::new();
    while let Some((before, escape)) = rest.split_once('\\') {
        out.extend(bytes::encode(before).iter());
        let letter = escape.chars().next()?;
        rest = if letter.is_ascii_digit() { escape } else { escape.get(1..)? };
        let c = match letter {
            'x' | '0'..='7' => {
                let (count, radix) = if letter == 'x' { (2, 16) } else { (3, 8) };
                out.push(u8::try_from(digits(&mut rest, count, radix)?).ok()?);
                continue;
            }
            'u' | 'U' => char::from_u32(digits(&mut rest, if letter == 'u' { 4 } else { 8 }, 16)?)?,
            _ if letter == mark => mark,
            _ => ESCAPES.iter().find(|(known, _)| *known == letter)?.1,
        };
        out.extend(c.encode_utf8(&mut [0; 4]).as_bytes());
    }
    out.extend(bytes::encode(rest).iter());
    Some(bytes::decode(&out).into_owned())
}
