//! HCL's JSON syntax, in which blocks and their labels are nested objects, and strings are templates.

use std::collections::{BTreeMap, HashSet};

use super::{Attribute, Block, Body, Expr, Kind, Parser};
use crate::cursor::Parsed;
use crate::hcl1::{self, Data, Entry, Node};
use crate::{Diagnostic, Diagnostics, FileId, Label, Span, Value};

/// Which keys of a body are blocks. JSON writes them as it writes arguments, so it cannot be read without this.
#[derive(Debug, Clone, Default)]
pub struct Outline {
    /// How many labels the block itself takes.
    pub labels: usize,
    pub blocks: BTreeMap<&'static str, Outline>,
}

static NO_BLOCKS: Outline = Outline { labels: 0, blocks: BTreeMap::new() };
const COMMENT: &str = "//";

/// What a body is the body of.
#[derive(Clone, Copy)]
enum Place<'a> {
    File(&'a Outline),
    Block(&'a Outline),
    /// A `dynamic` block, with the outline of the block around it.
    Dynamic(&'a Outline),
    /// The same once its label is known, with the outline of its `content`.
    Repeating(&'a Outline),
    Variable,
    Variables,
}

/// What a string stands for.
#[derive(Clone, Copy)]
enum Strings {
    Templates,
    Themselves,
    Expressions,
}

impl Place<'_> {
    /// If `key` is a block here: how many labels it takes, and what its body is.
    fn block(self, key: &str) -> Option<(usize, Self)> {
        match (self, key) {
            (Self::File(_), "variable") => Some((1, Self::Variable)),
            (Self::File(_), "variables") => Some((0, Self::Variables)),
            (Self::File(_), "locals") | (Self::Variable, "validation") => Some((0, Self::Block(&NO_BLOCKS))),
            (Self::Block(outline), "dynamic") => Some((1, Self::Dynamic(outline))),
            (Self::Repeating(outline), "content") => Some((0, Self::Block(outline))),
            (Self::File(outline) | Self::Block(outline), _) => {
                outline.blocks.get(key).map(|inner| (inner.labels, Self::Block(inner)))
            }
            _ => None,
        }
    }

    fn labelled(self, label: &Label) -> Self {
        match self {
            Self::Dynamic(outer) => Self::Repeating(outer.blocks.get(&*label.text).unwrap_or(&NO_BLOCKS)),
            other => other,
        }
    }

    fn strings(self, key: &str) -> Strings {
        match (self, key) {
            (Self::Variable, "type") | (Self::Repeating(_), "iterator") => Strings::Expressions,
            (Self::Variable | Self::Variables, _) => Strings::Themselves,
            _ => Strings::Templates,
        }
    }
}

/// Parses a whole file. It also gives the text that the spans inside strings belong to: blanks, with each string
/// unescaped in the place that it has in the file.
pub(crate) fn parse_json(
    text: &str,
    file: FileId,
    outline: &Outline,
    diagnostics: &mut Diagnostics,
) -> Parsed<(Body, String)> {
    let entries = hcl1::entries(text, file)?;
    if let Some(entry) = entries.iter().find(|entry| matches!(&*entry.key.text, "Job" | "ID" | "TaskGroups"))
    {
        let error = Diagnostic::error("this job is in the API's JSON, not in HCL's").at(entry.key.span);
        return Err(error.help("pass -json").into());
    }
    let mut unescaped = String::with_capacity(text.len());
    entries.iter().for_each(|entry| unescape_entry(entry, &mut unescaped));
    let mut reader = Reader { parser: Parser::new("", file, diagnostics), unescaped: &unescaped };
    let body = reader.body(entries, Place::File(outline))?;
    Ok((body, unescaped))
}

fn unescape_entry(entry: &Entry, text: &mut String) {
    lay(&entry.key.text, entry.key.span, text);
    unescape(&entry.node, text);
}

fn unescape(node: &Node, text: &mut String) {
    match &node.data {
        Data::Scalar(Value::String(string)) => lay(string, node.span, text),
        Data::Scalar(_) => {}
        Data::List(items) => items.iter().for_each(|item| unescape(item, text)),
        Data::Object(entries) => entries.iter().for_each(|entry| unescape_entry(entry, text)),
    }
}

/// Puts `string` just after its opening quote. Unescaping never lengthens it, so it ends before the next begins.
fn lay(string: &str, quoted: Span, text: &mut String) {
    text.extend(std::iter::repeat_n(' ', (quoted.start + 1).saturating_sub(text.len())));
    text.push_str(string);
}

struct Reader<'a> {
    parser: Parser<'a>,
    unescaped: &'a str,
}

impl Reader<'_> {
    fn body(&mut self, entries: Vec<Entry>, place: Place<'_>) -> Parsed<Body> {
        let (mut body, mut names) = (Body::default(), HashSet::new());
        self.parser.cursor.depth += 1;
        for Entry { key, node, .. } in entries.into_iter().filter(|entry| entry.key.text != COMMENT) {
            if let Some((wanted, inner)) = place.block(&key.text) {
                self.blocks(&key, &[], wanted, node, inner, &mut body.blocks)?;
            } else if names.insert(key.text.clone()) {
                self.parser.locals_used.clear();
                let value = self.value(node, place.strings(&key.text))?;
                let locals_used = std::mem::take(&mut self.parser.locals_used);
                body.attributes.push(Attribute { name: key, value, locals_used });
            } else {
                return Err(Diagnostic::error(format!("`{}` is set twice", key.text)).at(key.span).into());
            }
        }
        self.parser.cursor.depth -= 1;
        Ok(body)
    }

    /// Adds the blocks under `node`, which has one level of objects for each label that is still `wanted`. A list
    /// may stand at any level.
    fn blocks(
        &mut self,
        kind: &Label,
        labels: &[Label],
        wanted: usize,
        node: Node,
        place: Place<'_>,
        into: &mut Vec<Block>,
    ) -> Parsed<()> {
        match (node.data, wanted.checked_sub(1)) {
            (Data::Scalar(Value::Null), _) => {}
            (Data::List(items), _) => {
                for item in items {
                    self.blocks(kind, labels, wanted, item, place, into)?;
                }
            }
            (Data::Object(entries), None) => {
                let body = self.body(entries, place)?;
                into.push(Block { kind: kind.clone(), labels: labels.to_vec(), body });
            }
            (Data::Object(entries), Some(wanted)) => {
                for Entry { key, node, .. } in entries {
                    let place = place.labelled(&key);
                    self.blocks(kind, &[labels, &[key]].concat(), wanted, node, place, into)?;
                }
            }
            (Data::Scalar(_), _) => {
                let error =
                    Diagnostic::error(format!("`{}` is a block, so this must be an object", kind.text));
                let name = format!(r#"a block's name is a key: "{}": {{"NAME": {{ ... }}}}"#, kind.text);
                let help = (!labels.is_empty()).then_some(name);
                return Err(Diagnostic { help, ..error.at(node.span) }.into());
            }
        }
        Ok(())
    }

    fn value(&mut self, Node { data, span }: Node, strings: Strings) -> Parsed<Expr> {
        self.parser.cursor.depth += 1;
        let kind = match data {
            Data::Scalar(Value::String(text)) => self.string(text, span, strings)?,
            Data::Scalar(other) => Kind::Literal(other),
            Data::List(items) => {
                Kind::List(items.into_iter().map(|item| self.value(item, strings)).collect::<Parsed<_>>()?)
            }
            Data::Object(entries) => {
                let pair = |Entry { key, node, .. }| {
                    let kind = self.string(key.text, key.span, strings)?;
                    Ok((Expr { kind, span: key.span }, self.value(node, strings)?))
                };
                Kind::Map(entries.into_iter().map(pair).collect::<Parsed<_>>()?)
            }
        };
        self.parser.cursor.depth -= 1;
        Ok(Expr { kind, span })
    }

    fn string(&mut self, text: String, quoted: Span, strings: Strings) -> Parsed<Kind> {
        let start = quoted.start + 1;
        self.parser.cursor.resume(self.unescaped.get(..start + text.len()).unwrap_or_default(), start);
        match strings {
            Strings::Themselves => Ok(Kind::Literal(text.into())),
            Strings::Templates => self.parser.bare_template(),
            Strings::Expressions => self.parser.lone_expression().map(|expression| expression.kind),
        }
    }
}
