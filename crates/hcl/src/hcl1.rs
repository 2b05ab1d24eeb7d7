//! Reads HCL1 and JSON, which are both plain data: nothing in them is evaluated.

use std::collections::BTreeMap;

use crate::cursor::{Cursor, Parsed, continues_name, unclosed};
use crate::{Attribute, Block, Body, Diagnostic, Diagnostics, FileId, Label, Number, Sources, Span, Value};

/// Reads a file of HCL1, or of JSON if it starts with `{`. Gives `None` after reporting a syntax error.
///
/// `a { }`, `a = { }` and `a = [{ }, { }]` all become blocks. JSON has no labels: it writes each as one
/// more level of blocks.
pub fn read_hcl1(sources: &Sources, file: FileId, diagnostics: &mut Diagnostics) -> Option<Body> {
    entries(sources.text(file), file).map(body).map_err(|error| diagnostics.push(*error)).ok()
}

pub(crate) fn is_json(text: &str) -> bool {
    text.trim_start().starts_with('{')
}

/// A key, its labels and its value.
pub(crate) struct Entry {
    pub(crate) key: Label,
    labels: Vec<Label>,
    pub(crate) node: Node,
}

pub(crate) struct Node {
    pub(crate) data: Data,
    pub(crate) span: Span,
}

pub(crate) enum Data {
    Scalar(Value),
    List(Vec<Node>),
    Object(Vec<Entry>),
}

/// The entries at the top of a file.
pub(crate) fn entries(text: &str, file: FileId) -> Parsed<Vec<Entry>> {
    let mut reader = Reader { cursor: Cursor::new(text, file), json: is_json(text) };
    reader.cursor.skip(true)?;
    let opening = reader.cursor.here();
    let opening = reader.cursor.eat("{").then_some(opening);
    let entries = reader.entries(opening)?;
    reader.cursor.skip(true)?;
    match reader.cursor.peek() {
        None => Ok(entries),
        Some(_) => Err(reader.cursor.unexpected("the end of the file").into()),
    }
}

fn body(entries: Vec<Entry>) -> Body {
    let mut result = Body::default();
    for Entry { key, labels, node } in entries {
        let objects = match node.data {
            Data::Object(_) => vec![node],
            Data::List(items) if !items.is_empty() && items.iter().all(Node::is_object) => items,
            _ => {
                let (value_span, value) = (node.span, Some(node.into_value()));
                result.attributes.push(Attribute { name: key.text, name_span: key.span, value, value_span });
                continue;
            }
        };
        for object in objects {
            if let Data::Object(inner) = object.data {
                let (kind, labels) = (key.text.clone(), labels.clone());
                result.blocks.push(Block { kind, labels, body: body(inner), span: key.span });
            }
        }
    }
    result
}

impl Node {
    pub(crate) fn is_object(&self) -> bool {
        matches!(self.data, Data::Object(_))
    }

    pub(crate) fn into_value(self) -> Value {
        match self.data {
            Data::Scalar(value) => value,
            Data::List(items) => items.into_iter().map(Self::into_value).collect(),
            Data::Object(entries) => Value::Map(entries.into_iter().map(Entry::into_pair).collect()),
        }
    }
}

impl Entry {
    fn into_pair(self) -> (String, Value) {
        let nest = |inner, label: Label| Value::Map(BTreeMap::from([(label.text, inner)]));
        (self.key.text, self.labels.into_iter().rfold(self.node.into_value(), nest))
    }
}

struct Reader<'a> {
    cursor: Cursor<'a>,
    json: bool,
}

impl Reader<'_> {
    /// Reads up to the brace that closes `opening`, or else to the end of the file.
    fn entries(&mut self, opening: Option<Span>) -> Parsed<Vec<Entry>> {
        let mut entries = Vec::new();
        loop {
            self.cursor.skip(true)?;
            match (self.cursor.peek(), opening) {
                (None, None) => return Ok(entries),
                (None, Some(opening)) => return Err(unclosed(opening, "block", "}").into()),
                (_, Some(_)) if self.cursor.eat("}") => return Ok(entries),
                _ => entries.push(self.entry()?),
            }
            self.separator(b'}', self.json)?;
        }
    }

    fn separator(&mut self, closer: u8, required: bool) -> Parsed<()> {
        self.cursor.skip(true)?;
        if self.cursor.eat(",") || !required || self.cursor.peek().is_none_or(|next| next == closer) {
            return Ok(());
        }
        Err(self.cursor.unexpected(&format!("`,` or `{}`", char::from(closer))).into())
    }

    fn entry(&mut self) -> Parsed<Entry> {
        let (depth, key) = (self.cursor.depth, self.key("a key")?);
        let mut labels = Vec::new();
        self.cursor.skip(true)?;
        if self.json {
            self.cursor.expect(":")?;
        } else if !self.cursor.eat("=") {
            while !self.cursor.sees("{") {
                self.cursor.descend()?;
                labels.push(self.key(if labels.is_empty() { "`=` or `{`" } else { "`{`" })?);
                self.cursor.skip(true)?;
            }
        }
        let node = self.node()?;
        self.cursor.depth = depth;
        Ok(Entry { key, labels, node })
    }

    fn key(&mut self, expected: &str) -> Parsed<Label> {
        let start = self.cursor.at;
        let text = if self.cursor.sees("\"") {
            self.string()?
        } else if !self.json && self.cursor.name().is_some() {
            self.cursor.take_chars(|c| continues_name(c) || c == '.');
            self.cursor.text_since(start).to_owned()
        } else {
            return Err(self.cursor.unexpected(expected).into());
        };
        self.cursor.label(text, start)
    }

    fn node(&mut self) -> Parsed<Node> {
        self.cursor.skip(true)?;
        self.cursor.count_term()?;
        self.cursor.descend()?;
        let opening = self.cursor.here();
        let data = if self.cursor.eat("{") {
            Data::Object(self.entries(Some(opening))?)
        } else if self.cursor.eat("[") {
            Data::List(self.items(opening)?)
        } else {
            Data::Scalar(self.scalar()?)
        };
        self.cursor.depth -= 1;
        Ok(Node { data, span: self.cursor.since(opening.start) })
    }

    fn items(&mut self, opening: Span) -> Parsed<Vec<Node>> {
        let mut items = Vec::new();
        loop {
            self.cursor.skip(true)?;
            if self.cursor.eat("]") {
                return Ok(items);
            } else if self.cursor.peek().is_none() {
                return Err(unclosed(opening, "list", "]").into());
            }
            items.push(self.node()?);
            self.separator(b']', true)?;
        }
    }

    fn scalar(&mut self) -> Parsed<Value> {
        let start = self.cursor.at;
        if self.cursor.sees("\"") {
            return self.string().map(Value::String);
        } else if !self.json && self.cursor.eat("<<") {
            return self.heredoc(start).map(Value::String);
        }
        let word = self.cursor.take_chars(|c| continues_name(c) || ".+:/".contains(c));
        let word = word.split("//").next().unwrap_or_default();
        self.cursor.at = start + word.len();
        match word {
            "true" | "false" => Ok(Value::Bool(word == "true")),
            "null" if self.json => Ok(Value::Null),
            "" => Err(self.cursor.unexpected("a value").into()),
            _ => number(word).map(Value::Number).ok_or_else(|| {
                let error = Diagnostic::error("this value needs quotes").at(self.cursor.since(start));
                error.help("write it as a string").fix(format!("\"{word}\"")).into()
            }),
        }
    }

    fn string(&mut self) -> Parsed<String> {
        let opening = self.cursor.here();
        self.cursor.eat("\"");
        if self.json {
            return self.json_string(opening);
        }
        // Inside `${ }`, which is kept as it stands, a quote does not end the string.
        let (mut text, mut braces) = (String::new(), 0_usize);
        loop {
            text += self.cursor.take_bytes(|byte| !matches!(byte, b'"' | b'\\' | b'\n' | b'{' | b'}'));
            match self.cursor.peek() {
                Some(b'"') if braces == 0 && self.cursor.eat("\"") => return Ok(text),
                Some(b'\\') if braces == 0 => text.push(self.cursor.escape()?),
                Some(byte) if byte != b'\n' || braces > 0 => {
                    braces += usize::from(byte == b'{' && (braces > 0 || text.ends_with('$')));
                    braces = braces.saturating_sub(usize::from(byte == b'}'));
                    text.extend(self.cursor.take_char());
                }
                _ => return Err(unclosed(opening, "string", "\"").into()),
            }
        }
    }

    fn json_string(&mut self, opening: Span) -> Parsed<String> {
        loop {
            self.cursor.take_bytes(|byte| !matches!(byte, b'"' | b'\\' | b'\n'));
            match self.cursor.take_char() {
                Some('"') => break,
                Some('\\') => self.cursor.take_char(),
                _ => return Err(unclosed(opening, "string", "\"").into()),
            };
        }
        serde_json::from_str(self.cursor.text_since(opening.start)).map_err(|_| {
            let error = Diagnostic::error(
                "this string has a control character or an escape that JSON does not allow",
            );
            error.at(self.cursor.since(opening.start)).into()
        })
    }

    /// With `<<-`, the lines lose the indentation of the closing marker, if they all have it.
    fn heredoc(&mut self, start: usize) -> Parsed<String> {
        let opening = self.cursor.since(start);
        let (marker, indented) = self.cursor.heredoc_start()?;
        let first = self.cursor.at;
        loop {
            let text = self.cursor.text_since(first);
            if let Some(margin) = self.cursor.heredoc_end(marker) {
                let lines: Option<String> =
                    text.split_inclusive('\n').map(|line| line.strip_prefix(margin)).collect();
                return Ok(lines.filter(|_| indented).unwrap_or_else(|| text.to_owned()));
            }
            self.cursor.take_bytes(|byte| byte != b'\n');
            if !self.cursor.eat("\n") {
                return Err(unclosed(opening, "heredoc", marker).into());
            }
        }
    }
}

/// HCL1 reads whole numbers as C does, so that `0644` is octal.
fn number(word: &str) -> Option<Number> {
    let (digits, radix) = match (word.strip_prefix("0x"), word.strip_prefix('0')) {
        (Some(digits), _) => (digits, 16),
        (_, Some(digits)) if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) => {
            (digits, 8)
        }
        _ => return Number::parse(word),
    };
    i64::from_str_radix(digits, radix).ok().map(Number::from)
}
