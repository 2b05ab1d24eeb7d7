//! Reads files and folders, and merges them in order.

use std::io::Read;
use std::path::{Path, PathBuf};

use yurta_hcl::{Diagnostic, Diagnostics, Sources, Span, Style};

use crate::machine::Network;
use crate::reader::Reader;
use crate::{AgentConfig, Overrides, check, legacy};

const MAX_FILE_BYTES: u64 = 8 << 20;

/// A configuration that is fit to run.
#[derive(Debug, Clone)]
pub struct Loaded {
    pub config: AgentConfig,
    /// One line for each thing that has no effect, for the agent to log once.
    pub warnings: Vec<String>,
}

/// Everything that is wrong with a configuration.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.render(Style::Plain))]
pub struct ConfigError {
    sources: Sources,
    errors: Diagnostics,
}

impl ConfigError {
    /// Each mistake with its file, line and snippet.
    pub fn render(&self, style: Style) -> String {
        self.errors.render(&self.sources, style)
    }
}

/// Merges `paths` in order, then `overrides`. A folder stands for its `.hcl` and `.json` files, by name.
pub fn load(paths: &[PathBuf], overrides: Overrides) -> Result<Loaded, ConfigError> {
    let mut loader = Loader::new(overrides);
    loader.inherit(|name| std::env::var(name).ok());
    for path in paths {
        match files_at(path) {
            Ok(files) if files.is_empty() => {
                let message = format!("{} holds no .hcl or .json file", path.display());
                loader.reader.diagnostics.push(Diagnostic::warning(message));
            }
            Ok(files) => files.iter().for_each(|file| match read(file) {
                Ok(text) => loader.add(&file.to_string_lossy(), &text),
                Err(error) => loader.unreadable(file, &error),
            }),
            Err(error) => loader.unreadable(path, &error),
        }
    }
    loader.finish(&Network::detect())
}

/// Reads one text over the defaults of `-dev`, and looks up no interface or name. The fuzz target needs this.
pub fn load_offline(name: &str, text: &str) -> Result<Loaded, ConfigError> {
    let mut loader = Loader::new(Overrides { dev: true, ..Overrides::default() });
    loader.add(name, text);
    loader.finish(&Network { interfaces: Vec::new(), look_up: |_| None })
}

fn files_at(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    if !path.metadata()?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let editors_lock = name.starts_with(".#");
        (name.ends_with(".hcl") || name.ends_with(".json")) && !editors_lock && !file.is_dir()
    });
    files.sort();
    Ok(files)
}

fn read(path: &Path) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    if std::fs::File::open(path)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes)? as u64 == MAX_FILE_BYTES {
        return Err(std::io::Error::other("a configuration file must be under 8 MiB"));
    }
    yurta_hcl::decode_text(bytes).map_err(std::io::Error::other)
}

/// A literal that HCL1 reads back as `text`. A `{` is escaped too, since after a `$` it would suspend all escapes.
fn hcl_string(text: &str) -> String {
    let spell = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c == '{' || c.is_control() => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(spell).collect::<String>())
}

/// The part of loading that does no I/O.
pub(crate) struct Loader {
    config: AgentConfig,
    overrides: Overrides,
    sources: Sources,
    reader: Reader,
    /// Whether a file was lost, so that what seems to be missing may well be there.
    partial: bool,
}

impl Loader {
    pub(crate) fn new(overrides: Overrides) -> Self {
        let config = if overrides.dev { AgentConfig::dev() } else { AgentConfig::default() };
        Self { config, overrides, sources: Sources::new(), reader: Reader::default(), partial: false }
    }

    /// Takes in the environment's variables, which come before every file.
    pub(crate) fn inherit(&mut self, variable: impl Fn(&str) -> Option<String>) {
        self.config.vault.inherit(&variable);
        self.config.consul.inherit(variable, &mut self.reader);
    }

    fn unreadable(&mut self, path: &Path, error: &std::io::Error) {
        self.reader.diagnostics.push(Diagnostic::error(format!("cannot read {}: {error}", path.display())));
        self.partial = true;
    }

    pub(crate) fn add(&mut self, name: &str, text: &str) {
        let file = self.sources.add(name, text);
        match yurta_hcl::read_hcl1(&self.sources, file, &mut self.reader.diagnostics) {
            Some(body) => self.reader.section(&mut self.config, &legacy::modernise(body)),
            None => self.partial = true,
        }
    }

    pub(crate) fn finish(mut self, network: &Network) -> Result<Loaded, ConfigError> {
        for (block, key, value) in std::mem::take(&mut self.overrides.blocks) {
            self.add(
                &format!("-{block}-{}", key.replace('_', "-")),
                &format!("{block} {{ {key} = {} }}", hcl_string(&value)),
            );
        }
        let Self { mut config, overrides, sources, mut reader, partial } = self;
        overrides.apply(&mut config, &mut reader);
        if !partial {
            check::finish(&mut config, network, &mut reader);
        }
        if reader.diagnostics.has_errors() {
            let mut errors = Diagnostics::new();
            errors.extend(reader.diagnostics.errors().cloned());
            return Err(ConfigError { sources, errors });
        }
        let line = |message: &str, span: Option<Span>| match span {
            Some(span) => format!("{}: {message}", sources.position(span)),
            None => message.to_owned(),
        };
        let inert = reader
            .inert
            .iter()
            .map(|(key, span)| line(&format!("`{key}` has no effect in Yurta"), Some(*span)));
        let others = reader.diagnostics.warnings().map(|warning| line(&warning.message, warning.span));
        Ok(Loaded { config, warnings: others.chain(inert).collect() })
    }
}
