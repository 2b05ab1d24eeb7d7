//! Finds the keys of `meta` that a text names.
//!
//! The text may be for any interpreter, so every `NOMAD_META_` counts, whatever surrounds it. Names are compared
//! with `_` in place of punctuation, since tasks are given both spellings.

use std::collections::BTreeSet;

const STEM: &str = "NOMAD_META";
/// A longer name is taken to be any.
const MAX_NAME: usize = 256;

/// The keys that some text names.
#[derive(Debug, Default)]
pub(super) struct Mentions {
    /// What follows `NOMAD_META_`.
    pub names: BTreeSet<String>,
    /// Whether a name is put together at run time, and so could be any.
    pub computed: bool,
}

impl Mentions {
    pub(super) fn in_text(text: &str) -> Self {
        let mut mentions = Self::default();
        mentions.scan(text, |_| true);
        mentions
    }

    /// The variables that a template's output refers to, as a script would. One that it only defines is left out.
    pub(super) fn passed_on_by(template: &yurta_template::Template) -> Self {
        let mut mentions = Self::default();
        for text in template.verbatim() {
            mentions.scan(text, |before| before.ends_with(['$', '{', '"', '\'', '%', '.', '!']));
        }
        mentions
    }

    /// Whether `other` names no key that this does not.
    pub(super) fn covers(&self, other: &Self) -> bool {
        self.computed || (!other.computed && other.names.is_subset(&self.names))
    }

    /// Adds the names in `text` whose preceding text `counts`.
    fn scan(&mut self, text: &str, counts: impl Fn(&str) -> bool) {
        for (at, _) in text.match_indices(STEM) {
            let (before, after) = (&text[..at], &text[at + STEM.len()..]);
            if !counts(before) {
                continue;
            }
            match after.strip_prefix('_') {
                Some(rest) => self.add(rest, before.ends_with("${")),
                None => self.computed |= !after.starts_with(is_word),
            }
        }
    }

    /// Adds the whole name of a variable.
    pub(super) fn add_variable(&mut self, variable: &str) {
        let name = variable.strip_prefix(STEM).and_then(|rest| rest.strip_prefix('_'));
        self.names.extend(name.map(plain));
    }

    /// Punctuation may be part of the name or end it, so both readings are kept.
    fn add(&mut self, rest: &str, braced: bool) {
        let mut name = String::new();
        for next in rest.chars().chain([' ']).take(MAX_NAME) {
            let may_go_on = next.is_alphanumeric() || "_.-/:".contains(next);
            if !(is_word(next) || braced && next == '.') {
                self.computed |= name.is_empty() || (name.ends_with('_') && "$\"'*{%".contains(next));
                self.names.insert(plain(&name));
            }
            if !may_go_on {
                return;
            }
            name.push(next);
        }
        self.computed = true;
    }
}

/// The names under which a task is given `key`.
pub(super) fn spellings(key: &str) -> [String; 2] {
    [plain(key), plain(&key.to_uppercase())]
}

fn plain(name: &str) -> String {
    name.chars().map(|c| if is_word(c) { c } else { '_' }).collect()
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str, key: &str) -> bool {
        let mentions = Mentions::in_text(text);
        mentions.computed || spellings(key).iter().any(|name| mentions.names.contains(name))
    }

    #[test]
    fn a_key_is_found_in_every_spelling() {
        for text in [
            "${NOMAD_META_app-v}",
            "$NOMAD_META_app_v/bin",
            "${NOMAD_META_APP_V:-1}",
            "%NOMAD_META_app_v%",
            "os.environ['NOMAD_META_app_v']",
            "$NOMAD_META_app_v.conf",
        ] {
            assert!(names(text, "app-v") && !names(text, "other"), "{text}");
        }
    }

    #[test]
    fn a_longer_or_differently_cased_name_is_another_key() {
        for text in
            ["$NOMAD_META_apps", "${NOMAD_META_app.v}", "$NOMAD_META_App", "$NOMAD_METADATA", "${meta.app}"]
        {
            assert!(!names(text, "app"), "{text}");
        }
    }

    #[test]
    fn a_computed_name_is_every_key() {
        let long = format!("NOMAD_META_{}", "a".repeat(MAX_NAME));
        for text in ["printenv NOMAD_META_$k", "env | grep NOMAD_META", "NOMAD_META_db_${n}", &long] {
            assert!(names(text, "any"), "{text}");
        }
    }
}
