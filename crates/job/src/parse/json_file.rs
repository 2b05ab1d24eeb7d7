//! Job files in JSON.

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use yurta_hcl::{Diagnostic, Diagnostics, FileId, Sources, Span};

use super::{Parsed, SourceMap, conclude};
use crate::json::Decoder;
use crate::path::Step;
use crate::{JobDraft, Path};

/// Reads a job in JSON, either bare or as `{"Job": ...}`.
pub fn parse_json(sources: &Sources, file: FileId) -> Result<Parsed, Diagnostics> {
    let text = sources.text(file);
    let value: Value = serde_json::from_str(text).map_err(|error| syntax_error(&error, text, file))?;
    let wrapper =
        value.as_object().and_then(|keys| keys.iter().find(|(key, _)| key.eq_ignore_ascii_case("Job")));
    let (mut draft, mut decoder) = (JobDraft::default(), Decoder::default());
    decoder.decode(wrapper.map_or(&value, |(_, job)| job), &mut draft, &Path::default());

    let map = SourceMap::Json(JsonMap { file, text: text.to_owned(), wrapped: wrapper.is_some() });
    let diagnostics = map.diagnose(&decoder.findings.errors, &decoder.findings.warnings);
    let failed = decoder.findings.errors.into_iter().map(|problem| problem.path).collect();
    conclude(draft, map, diagnostics, &failed)
}

fn syntax_error(error: &serde_json::Error, text: &str, file: FileId) -> Diagnostic {
    let line: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let start = text.floor_char_boundary(line + error.column().saturating_sub(1));
    Diagnostic::error(format!("invalid JSON: {error}")).at(Span::new(file, start..start))
}

/// Finds fields in valid JSON on demand, since most files never need it.
#[derive(Clone, Debug)]
pub(super) struct JsonMap {
    file: FileId,
    text: String,
    wrapped: bool,
}

impl JsonMap {
    /// The value at `path`, or the nearest one around it.
    pub(super) fn span(&self, path: &Path) -> Span {
        let mut rest = self.text.trim_start();
        for step in self.wrapped.then_some(&Step::Field("Job")).into_iter().chain(path.steps()) {
            match descend(rest, step) {
                Some(inner) => rest = inner,
                None => break,
            }
        }
        let length = match read::<IgnoredAny>(rest) {
            Some((_, after)) if !rest.starts_with(['{', '[']) => rest.len() - after.len(),
            _ => 1,
        };
        let start = self.text.len() - rest.len();
        Span::new(self.file, start..start + length)
    }
}

/// Given text that starts with a list or an object, the text that starts with one of its values.
fn descend<'a>(text: &'a str, step: &Step) -> Option<&'a str> {
    let after_item = |text| read::<IgnoredAny>(text)?.1.trim_start().strip_prefix(',');
    let name = match step {
        Step::Index(index) => {
            return (0..*index)
                .try_fold(text.strip_prefix('[')?, |rest, _| after_item(rest))
                .map(str::trim_start);
        }
        Step::Field(name) => *name,
        Step::Key(key) => key,
    };
    let mut rest = text.strip_prefix('{')?;
    loop {
        let (key, after) = read::<String>(rest)?;
        let value = after.trim_start().strip_prefix(':')?.trim_start();
        if key.eq_ignore_ascii_case(name) {
            return Some(value);
        }
        rest = after_item(value)?;
    }
}

/// The first value of `text`, and what follows it.
fn read<T: DeserializeOwned>(text: &str) -> Option<(T, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let value = values.next()?.ok()?;
    Some((value, text.get(values.byte_offset()..)?))
}
