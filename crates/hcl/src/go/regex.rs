//! Go's regular expressions, where they differ from those of the `regex` crate.

/// Rewrites a pattern: Go's `\d`, `\s`, `\w` and `\b` are ASCII, it has `\Q...\E`, it has no nested classes or
/// set operations, and a brace that starts no repetition is literal.
pub fn translate(pattern: &str) -> String {
    let (mut out, mut rest, mut in_class) = (String::new(), pattern.chars(), false);
    while let Some(c) = rest.next() {
        match c {
            '\\' => escape(&mut rest, &mut out),
            '[' if in_class => match named_class(rest.as_str()) {
                Some((name, after)) => {
                    out.extend(["[:", name, ":]"]);
                    rest = after.chars();
                }
                None => out += "\\[",
            },
            '&' | '~' if in_class => out.extend(['\\', c]),
            '{' if !in_class && !starts_repetition(rest.as_str()) => out += "\\{",
            _ => {
                in_class = c == '[' || (in_class && (c != ']' || out.ends_with("[^") || opens_class(&out)));
                out.push(c);
            }
        }
    }
    out
}

/// The name in a class such as `[:alpha:]` whose first bracket has been read, and what follows the class.
fn named_class(rest: &str) -> Option<(&str, &str)> {
    let rest = rest.strip_prefix(':')?;
    let (name, after) = rest.split_at(rest.find(|c: char| c != '^' && !c.is_ascii_lowercase())?);
    Some((name, after.strip_prefix(":]")?))
}

fn opens_class(before: &str) -> bool {
    before.ends_with('[') && !before.ends_with("\\[")
}

fn starts_repetition(rest: &str) -> bool {
    rest.starts_with(|c: char| c.is_ascii_digit())
        && rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',').starts_with('}')
}

fn escape(rest: &mut std::str::Chars<'_>, out: &mut String) {
    match rest.next() {
        Some('d') => *out += "[0-9]",
        Some('D') => *out += "[^0-9]",
        Some('w') => *out += "[0-9A-Za-z_]",
        Some('W') => *out += "[^0-9A-Za-z_]",
        Some('s') => *out += r"[\t\n\f\r ]",
        Some('S') => *out += r"[^\t\n\f\r ]",
        Some('b') => *out += r"(?-u:\b)",
        Some(c @ ('<' | '>')) => out.push(c),
        Some('Q') => {
            let (literal, after) = rest.as_str().split_once("\\E").unwrap_or((rest.as_str(), ""));
            *out += &regex::escape(literal);
            *rest = after.chars();
        }
        Some(c @ ('p' | 'P' | 'x')) => out.extend(['\\', c].into_iter().chain(rest.next())),
        other => out.extend(['\\'].into_iter().chain(other)),
    }
}
