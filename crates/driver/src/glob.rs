//! The patterns of `denied_envvars` and `extra_labels`.

/// Whether `text` fits `pattern`, in which `*` stands for any text.
pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(head).and_then(|text| text.strip_suffix(tail));
    inner
        .and_then(|inner| middle.split('*').try_fold(inner, |left, part| Some(left.split_once(part)?.1)))
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        for pattern in ["A_TOKEN", "*", "*_TOKEN", "A*", "*TOK*", "A*O*E*N", "A_TOKEN*"] {
            assert!(matches(pattern, "A_TOKEN"), "{pattern}");
        }
        for pattern in ["", "A", "*A", "A_TO*OKEN", "A*E*O*"] {
            assert!(!matches(pattern, "A_TOKEN"), "{pattern}");
        }
    }
}
