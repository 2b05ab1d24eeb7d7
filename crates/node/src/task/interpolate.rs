//! Fills in `${...}` in what a task is given.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::Value;
use yurta_model::Node;

/// How much filling in may add to one task's values. Values that name each other can double at each step.
const MAX_ADDED_BYTES: usize = 8 << 20;
/// The longest chain of values that name each other.
const MAX_CHAIN: usize = 16;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Error {
    #[error(
        "the task's config names ${{{0}}}, which is not set: define it, or drop the braces if it is meant for a shell"
    )]
    Unknown(String),
    #[error(
        "filling in ${{...}} adds more than {MAX_ADDED_BYTES} bytes: look for values that repeat each other"
    )]
    TooLarge,
}

/// The values that a task's text can name.
pub(super) struct Scope<'a> {
    pub(super) env: Cow<'a, BTreeMap<String, String>>,
    /// What `secret` blocks gave, which can be named but is in no environment.
    pub(super) secrets: Option<&'a BTreeMap<String, String>>,
    node: &'a Node,
    region: &'a str,
    room: usize,
}

/// The next `${...}`: the text before it, what it holds, and the text after it.
fn split(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once("${")?;
    let (name, after) = rest.split_once('}')?;
    Some((before, name, after))
}

/// A name as variables spell it, with `_` for each character that they cannot have.
pub(crate) fn clean(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '.' { c } else { '_' }).collect()
}

impl<'a> Scope<'a> {
    pub(super) fn new(env: &'a BTreeMap<String, String>, node: &'a Node, region: &'a str) -> Self {
        Self { env: Cow::Borrowed(env), secrets: None, node, region, room: MAX_ADDED_BYTES }
    }

    fn get(&mut self, name: &str) -> Result<Option<String>, Error> {
        let name = name.trim();
        let name = match name.strip_suffix("\"]").and_then(|name| name.split_once("[\"")) {
            Some(("env", key)) => key.to_owned(),
            Some((map, key)) => format!("{map}.{key}"),
            None => name.to_owned(),
        };
        let of_node =
            if name == "node.region" { Some(self.region.to_owned()) } else { self.node.property(&name) };
        let cleaned = || self.env.get(&clean(&name)).filter(|_| name.starts_with("NOMAD_"));
        let value = of_node
            .or_else(|| self.env.get(&name).or_else(cleaned).or_else(|| self.secrets?.get(&name)).cloned());
        self.room = self.room.checked_sub(value.as_ref().map_or(0, String::len)).ok_or(Error::TooLarge)?;
        Ok(value)
    }

    /// Fills in `text`, leaving alone what is not set.
    pub(super) fn text(&mut self, mut text: &str) -> Result<String, Error> {
        let mut filled = String::new();
        while let Some((before, name, after)) = split(text) {
            filled += before;
            filled += &self.get(name)?.unwrap_or_else(|| format!("${{{name}}}"));
            text = after;
        }
        Ok(filled + text)
    }

    /// Adds variables that may name each other. One that names itself gets the value that it replaces.
    pub(super) fn define(&mut self, mut waiting: BTreeMap<String, String>) -> Result<(), Error> {
        for round in 1..=MAX_CHAIN {
            let is_ready = |(key, text): &(&String, &String)| {
                let mut names = std::iter::successors(split(text), |(_, _, after)| split(after));
                round == MAX_CHAIN || names.all(|(_, name, _)| name == *key || !waiting.contains_key(name))
            };
            let ready: Vec<_> = waiting.iter().filter(is_ready).map(|(key, _)| key.clone()).collect();
            for (key, text) in ready.iter().filter_map(|key| waiting.remove_entry(key)) {
                let value = self.text(&text)?;
                self.env.to_mut().insert(key, value);
            }
        }
        Ok(())
    }

    /// Fills in a driver's settings. There, as in Nomad, `$${` is an escape and an unset name is an error.
    pub(super) fn config(&mut self, value: &Value) -> Result<Value, Error> {
        Ok(match value {
            Value::String(text) => Value::String(self.strict(text)?),
            Value::Array(items) => items.iter().map(|item| self.config(item)).collect::<Result<_, _>>()?,
            Value::Object(map) => map
                .iter()
                .map(|(key, item)| Ok((self.strict(key)?, self.config(item)?)))
                .collect::<Result<_, _>>()?,
            other => other.clone(),
        })
    }

    fn strict(&mut self, text: &str) -> Result<String, Error> {
        let mut pieces = Vec::new();
        for mut piece in text.replace("%%{", "%{").split("$${") {
            let mut filled = String::new();
            while let Some((before, name, after)) = split(piece) {
                filled += before;
                filled += &self.get(name)?.ok_or_else(|| Error::Unknown(name.to_owned()))?;
                piece = after;
            }
            pieces.push(filled + piece);
        }
        Ok(pieces.join("${"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn map(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
        pairs.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())).collect()
    }

    #[test]
    fn variables_name_each_other_in_any_order_and_unset_names_stay() {
        let node = Node::default();
        let env = map(&[("PATH", "/bin")]);
        let mut scope = Scope::new(&env, &node, "eu");
        scope.define(map(&[("A", "${PATH} ${none}"), ("PATH", "${PATH}:/${node.region}")])).unwrap();
        assert_eq!(*scope.env, map(&[("A", "/bin:/eu ${none}"), ("PATH", "/bin:/eu")]));
    }

    #[test]
    fn config_has_escapes_and_refuses_unset_names() {
        let node = Node::default();
        let env = map(&[("a-b", "1")]);
        let mut scope = Scope::new(&env, &node, "");
        assert_eq!(scope.strict(r#"$${X:-${ a-b }} $$ ${env["a-b"]}"#).unwrap(), "${X:-1} $$ 1");
        assert_eq!(scope.strict("${X}"), Err(Error::Unknown("X".into())));
    }

    #[test]
    fn values_that_multiply_are_refused() {
        let chain = (0..14).map(|n| (format!("V{n}"), format!("${{V{}}}", n + 1).repeat(9))).collect();
        assert_eq!(Scope::new(&BTreeMap::new(), &Node::default(), "").define(chain), Err(Error::TooLarge));
    }
}
