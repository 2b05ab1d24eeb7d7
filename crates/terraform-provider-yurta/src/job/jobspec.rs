//! Turns the `jobspec` argument into the job that is submitted.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::Value;
use yurta_hcl::{Host, Inputs, Sources, Style};
use yurta_model::JobSource;
use yurta_model::api::ParseRequest;

/// Decides what `uuidv4()` and `bcrypt()` give, so that a jobspec can be read twice with one result.
pub(super) type Seed = [u8; 16];

/// A job file and how to read it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Jobspec {
    pub text: String,
    pub json: bool,
    pub allow_fs: bool,
    pub vars: BTreeMap<String, String>,
}

/// A jobspec that has been read.
#[derive(Clone, Debug, Default)]
pub(super) struct Reading {
    /// The job to submit. It is JSON so that fields newer than our model reach the server.
    pub job: Value,
    /// Whether another seed may give another job.
    pub is_random: bool,
    /// What the reader warns of, or nothing.
    pub warnings: String,
}

impl Jobspec {
    /// Reads it with our own parser. The error shows each mistake at its place.
    pub(super) fn read(&self, seed: Seed) -> Result<Reading, String> {
        let mut sources = Sources::new();
        let file = sources.add("jobspec", &self.text);
        let host = Workspace { allow_fs: self.allow_fs, seed, draws: AtomicU64::new(0) };
        let parsed = if self.json {
            yurta_job::parse_json(&sources, file)
        } else {
            let inputs =
                Inputs { vars: self.vars.clone().into_iter().collect(), strict: true, ..Inputs::default() };
            yurta_job::parse_hcl(&sources, file, &inputs, &host)
        };
        let parsed = parsed.map_err(|mistakes| mistakes.render(&sources, Style::Plain))?;
        let mut job = serde_json::to_value(&parsed.draft).map_err(|error| error.to_string())?;
        if let Some(written) = self.as_written() {
            add_missing(&mut job, &written);
        }
        let warnings = match parsed.warnings.is_empty() {
            true => String::new(),
            false => parsed.warnings.render(&sources, Style::Plain),
        };
        Ok(Reading { job, is_random: host.draws.into_inner() > 0, warnings })
    }

    /// The job of a jobspec in JSON, which may be bare or under a `Job` key.
    fn as_written(&self) -> Option<Value> {
        let whole: Value = serde_json::from_str(&self.text).ok().filter(|_| self.json)?;
        let wrapped = whole.as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case("Job"));
        Some(wrapped.map_or(&whole, |(_, job)| job).clone())
    }

    /// The request that has a server read it instead.
    pub(super) fn parse_request(&self) -> ParseRequest {
        let variables =
            self.vars.iter().map(|(name, value)| format!("{name} = {}\n", literal(value))).collect();
        ParseRequest { job_hcl: self.text.clone(), variables, canonicalize: false }
    }

    /// What the server keeps to show in its web interface.
    pub(super) fn source(&self) -> JobSource {
        JobSource {
            source: self.text.clone(),
            format: if self.json { "json" } else { "hcl2" }.to_owned(),
            variable_flags: self.vars.clone(),
            variables: String::new(),
        }
    }
}

/// A variable's value as a variables file spells it. The server converts text to a number or a bool itself.
fn literal(value: &str) -> String {
    if value.starts_with(['[', '{']) {
        return value.to_owned();
    }
    Value::from(value).to_string().replace("${", "$${").replace("%{", "%%{")
}

/// Adds to `job` the fields of `written` that our model dropped.
fn add_missing(job: &mut Value, written: &Value) {
    match (job, written) {
        (Value::Object(fields), Value::Object(written)) => {
            for (key, value) in written {
                let spelling = fields.keys().find(|name| *name == key);
                let spelling = spelling.or_else(|| fields.keys().find(|name| name.eq_ignore_ascii_case(key)));
                let field = fields.entry(spelling.unwrap_or(key).clone()).or_insert_with(|| value.clone());
                add_missing(field, value);
            }
        }
        (Value::Array(items), Value::Array(written)) => {
            items.iter_mut().zip(written).for_each(|(item, written)| add_missing(item, written));
        }
        _ => {}
    }
}

/// Terraform's working folder, as a jobspec's functions see it.
struct Workspace {
    allow_fs: bool,
    seed: Seed,
    draws: AtomicU64,
}

impl Workspace {
    fn permit(&self) -> io::Result<()> {
        let refusal = "filesystem functions are disabled; set `allow_fs = true` in the `hcl2` block";
        self.allow_fs.then_some(()).ok_or_else(|| io::Error::new(io::ErrorKind::PermissionDenied, refusal))
    }
}

impl Host for Workspace {
    fn read_file(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        self.permit()?;
        let mut bytes = Vec::new();
        File::open(path)?.take(limit).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn file_exists(&self, path: &Path) -> io::Result<bool> {
        self.permit()?;
        match (path.try_exists()?, path.is_file()) {
            (true, false) => Err(io::Error::other("it is not a regular file")),
            (exists, _) => Ok(exists),
        }
    }

    fn list_folder(&self, path: &Path) -> io::Result<Vec<(String, bool)>> {
        let entries = self.working_folder()?.join(path).read_dir()?.collect::<io::Result<Vec<_>>>()?;
        Ok(entries
            .iter()
            .map(|entry| (entry.file_name().display().to_string(), entry.path().is_dir()))
            .collect())
    }

    fn working_folder(&self) -> io::Result<PathBuf> {
        self.permit().and_then(|()| std::env::current_dir())
    }

    fn home_folder(&self) -> io::Result<PathBuf> {
        self.permit()?;
        std::env::home_dir().ok_or_else(|| io::Error::other("this user has no home folder"))
    }

    fn random(&self) -> [u8; 16] {
        let draw = self.draws.fetch_add(1, Ordering::Relaxed);
        uuid::Uuid::new_v5(&uuid::Uuid::from_bytes(self.seed), &draw.to_be_bytes()).into_bytes()
    }
}
