//! The patterns of `denied_envvars` and `extra_labels`.

/// Whether `text` fits `pattern`, in which `*` stands for any text.
pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    wildmatch::WildMatchPattern::<'*', '\0'>::new(pattern).matches(text)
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
