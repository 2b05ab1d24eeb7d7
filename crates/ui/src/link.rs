//! Addresses of pages and of API routes, in which no name can be taken for syntax.

use std::fmt::{self, Display};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b'@');

#[derive(Clone, Debug, Default)]
pub(crate) struct Link {
    path: String,
    query: Vec<(String, String)>,
}

impl Link {
    /// `path` is taken as it is.
    pub(crate) fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), query: Vec::new() }
    }

    /// With one more segment.
    pub(crate) fn then(&self, segment: impl Display) -> Self {
        let path = format!("{}/{}", self.path, utf8_percent_encode(&segment.to_string(), ESCAPED));
        Self { path, query: self.query.clone() }
    }

    /// With a segment for each part of `path`.
    pub(crate) fn along(&self, path: &str) -> Self {
        path.split('/').filter(|part| !part.is_empty()).fold(self.clone(), |link, part| link.then(part))
    }

    /// With this parameter in place of any of its name. An empty value takes it away.
    pub(crate) fn with(&self, name: &str, value: impl Display) -> Self {
        let (mut link, value) = (self.clone(), value.to_string());
        link.query.retain(|(other, _)| other != name);
        link.query.extend((!value.is_empty()).then(|| (name.to_owned(), value)));
        link
    }
}

impl Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.query).finish();
        write!(f, "{}{}{query}", self.path, if query.is_empty() { "" } else { "?" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_in_their_place() {
        let link = Link::new("/ui").with("q", "a&b").then("x/y?z#").along("/a b//c").with("gone", 1);
        assert_eq!(link.with("gone", "").to_string(), "/ui/x%2Fy%3Fz%23/a%20b/c?q=a%26b");
    }
}
