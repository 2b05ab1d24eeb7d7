//! Tests of the language as a user meets it: from a text to a tree, or to a message.

mod expressions;
mod hcl1;
mod limits;
mod structure;
mod variables;

use std::io;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::{Body, Diagnostics, Host, Inputs, Sources, Style, Value, evaluate};

/// A host with a few files.
struct Files;

const FILES: [(&str, &[u8]); 4] =
    [("a.txt", b"hello\r\n"), ("conf/b.txt", b"\xff"), ("conf/deep/c.yml", b""), ("/home/me/d", b"home")];

impl Host for Files {
    fn read_file(&self, path: &Path, _: u64) -> io::Result<Vec<u8>> {
        let found = FILES.iter().find(|(name, _)| Path::new(name) == path);
        found.map(|(_, bytes)| bytes.to_vec()).ok_or(io::ErrorKind::NotFound.into())
    }

    fn file_exists(&self, path: &Path) -> io::Result<bool> {
        Ok(self.read_file(path, 0).is_ok())
    }

    fn list_folder(&self, path: &Path) -> io::Result<Vec<(String, bool)>> {
        let folder = path.strip_prefix(".").unwrap_or(path);
        let relative = FILES.iter().filter(|(name, _)| !name.starts_with('/'));
        let inside = relative.filter_map(|(name, _)| Path::new(name).strip_prefix(folder).ok()?.to_str());
        Ok(inside.map(|rest| (rest.split('/').next().unwrap().to_owned(), rest.contains('/'))).collect())
    }

    fn working_folder(&self) -> io::Result<PathBuf> {
        Ok("/work".into())
    }

    fn home_folder(&self) -> io::Result<PathBuf> {
        Ok("/home/me".into())
    }

    fn random(&self) -> [u8; 16] {
        [7; 16]
    }
}

/// One evaluation, and what it reported.
struct Run {
    body: Option<Body>,
    diagnostics: Diagnostics,
    report: String,
}

impl Run {
    fn of(text: &str) -> Self {
        Self::with(text, Inputs::default(), &[])
    }

    fn with(text: &str, mut inputs: Inputs, var_files: &[&str]) -> Self {
        let (mut sources, mut diagnostics) = (Sources::new(), Diagnostics::new());
        let file = sources.add("job.hcl", text);
        inputs.var_files = var_files.iter().map(|text| sources.add("values", text)).collect();
        let body = evaluate(&sources, file, &inputs, &Files, &mut diagnostics);
        Self { body, report: diagnostics.render(&sources, Style::Plain), diagnostics }
    }

    #[track_caller]
    fn json(&self) -> serde_json::Value {
        assert!(!self.diagnostics.has_errors(), "{}", self.report);
        outline(self.body.as_ref().unwrap())
    }

    fn errors(&self) -> Vec<&str> {
        self.diagnostics.errors().map(|error| error.message.as_str()).collect()
    }

    #[track_caller]
    fn assert_says(&self, words: &str) {
        assert!(self.report.contains(words), "{words:?} is not in:\n{}", self.report);
    }
}

/// A body as JSON, in which the blocks of one kind and labels are a list under `kind label`.
fn outline(body: &Body) -> serde_json::Value {
    let mut map = serde_json::Map::new();
    for attribute in &body.attributes {
        map.insert(attribute.name.clone(), attribute.value.as_ref().map_or(json!("failed"), Value::to_json));
    }
    for block in &body.blocks {
        let name =
            block.labels.iter().fold(block.kind.clone(), |name, label| format!("{name} {}", label.text));
        map.entry(name).or_insert(json!([])).as_array_mut().unwrap().push(outline(&block.body));
    }
    map.into()
}
