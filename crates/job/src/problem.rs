//! Mistakes in a job, and where they are.

use std::fmt;

use crate::schema::Misfit;

/// The way to a field through a job's JSON, such as `TaskGroups[0].Tasks[1].Env[PORT]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(String);

impl Path {
    /// The field `name` of the struct here.
    pub fn field(&self, name: &str) -> Self {
        Self(if self.0.is_empty() { name.to_owned() } else { [&self.0, ".", name].concat() })
    }

    /// An item of the list here.
    pub fn index(&self, index: usize) -> Self {
        self.key(&index.to_string())
    }

    /// An entry of the map here.
    pub fn key(&self, key: &str) -> Self {
        Self([&self.0, "[", key, "]"].concat())
    }

    /// The path as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// One mistake in a job, or one thing to warn of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The field that it concerns.
    pub path: Path,
    /// What is wrong.
    pub message: String,
    /// The way out, where the message does not imply it.
    pub help: Option<String>,
}

impl Problem {
    pub(crate) fn error(path: Path, message: impl Into<String>) -> Self {
        Self { path, message: message.into(), help: None }
    }

    pub(crate) fn misfit(path: Path, misfit: &Misfit) -> Self {
        let help = match misfit {
            Misfit::Word { found, allowed } => suggestion(found, allowed.iter().copied()),
            Misfit::Range { .. } | Misfit::Base64 => None,
        };
        Self { path, message: misfit.to_string(), help }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.path, self.message)?;
        self.help.iter().try_for_each(|help| write!(f, " ({help})"))
    }
}

/// Offers the known name that is nearest to `found`, if one is near.
pub(crate) fn suggestion<'a>(found: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    const LONGEST_NAME: usize = 64;
    if found.len() > LONGEST_NAME {
        return None;
    }
    let found = found.to_lowercase();
    let (distance, name) = known
        .into_iter()
        .filter(|name| !name.is_empty() && name.len() <= LONGEST_NAME)
        .map(|name| (strsim::damerau_levenshtein(&found, &name.to_lowercase()), name))
        .min()?;
    (distance <= found.len().div_ceil(3).min(3)).then(|| format!("did you mean `{name}`?"))
}

pub(crate) fn quoted_list(words: &[&str]) -> String {
    let words = words.iter().filter(|word| !word.is_empty());
    words.map(|word| format!("{word:?}")).collect::<Vec<_>>().join(", ")
}
