//! Reads a pack and its dependencies from their folders.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use yurta_hcl::{Diagnostic, Diagnostics, FileId, Inputs, Sandbox, Sources, Span, Style};

use crate::error::{Error, Result, cannot};
use crate::metadata::{Dependency, Metadata};

pub(crate) const METADATA: &str = "metadata.hcl";
/// A pack's own files are plain data: they read no other file and draw no random values.
pub(crate) const NO_HOST: Sandbox = Sandbox { random: || [0; 16] };

const MAX_FILE: u64 = 32 << 20;
/// Of a pack with all of its dependencies, which links can make endless.
const MAX_FILES: usize = 10_000;
const MAX_DEPTH: usize = 16;

/// A pack with all of its dependencies.
#[derive(Debug)]
pub struct Pack {
    pub(crate) root: Part,
    pub(crate) sources: Sources,
    pub(crate) style: Style,
}

/// One pack of the tree.
#[derive(Debug)]
pub(crate) struct Part {
    pub(crate) folder: PathBuf,
    /// The aliases that lead to it. The root has none.
    pub(crate) path: Vec<String>,
    pub(crate) metadata: Metadata,
    pub(crate) variables: Option<FileId>,
    /// By their paths under `templates`, in order.
    pub(crate) templates: Vec<(String, FileId)>,
    pub(crate) outputs: Option<FileId>,
    pub(crate) dependencies: Vec<Part>,
}

impl Part {
    /// Its dependencies, and theirs before them, and then itself.
    pub(crate) fn all(&self) -> Vec<&Self> {
        self.dependencies.iter().flat_map(Self::all).chain([self]).collect()
    }

    /// What the names of its variables start with.
    pub(crate) fn prefix(&self) -> String {
        self.path.iter().flat_map(|alias| [alias, "."]).collect()
    }
}

impl Pack {
    /// Reads the pack in `folder`. Its mistakes, now and later, are rendered in `style`.
    pub fn load(folder: &Path, style: Style) -> Result<Self> {
        let mut loader = Loader::new(style);
        let root = loader.part(folder, Vec::new())?;
        Ok(Self { root, sources: loader.sources, style })
    }

    /// Whether `folder` is meant to be a pack.
    pub fn is_in(folder: &Path) -> bool {
        folder.join(METADATA).exists()
    }

    /// What it says about itself.
    pub fn metadata(&self) -> &Metadata {
        &self.root.metadata
    }

    /// Fails if there is an error among `found`.
    pub(crate) fn check(&self, found: &Diagnostics) -> Result<()> {
        if found.has_errors() { Err(Error::Invalid(found.render(&self.sources, self.style))) } else { Ok(()) }
    }
}

impl Metadata {
    /// Reads only the metadata of the pack in `folder`.
    pub fn load(folder: &Path, style: Style) -> Result<Self> {
        Loader::new(style).metadata(folder)
    }
}

/// The text of a file of a reasonable size.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let read = || {
        let mut bytes = Vec::new();
        if File::open(path)?.take(MAX_FILE + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE {
            return Err(io::Error::other("it is over the limit of 32 MiB"));
        }
        yurta_hcl::decode_text(bytes).map_err(io::Error::other)
    };
    read().map_err(cannot("read", path))
}

/// The names in a folder that are not hidden, in order. A folder that is not there is empty.
pub(crate) fn entries(folder: &Path) -> Result<Vec<String>> {
    let listed = folder.read_dir().and_then(|entries| entries.collect::<io::Result<Vec<_>>>());
    let listed = match listed {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        listed => listed.map_err(cannot("list", folder))?,
    };
    let mut names: Vec<_> =
        listed.iter().map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    Ok(names)
}

struct Loader {
    sources: Sources,
    style: Style,
    visited: usize,
}

impl Loader {
    fn new(style: Style) -> Self {
        Self { sources: Sources::new(), style, visited: 0 }
    }

    fn visit(&mut self, path: &Path) -> Result<()> {
        self.visited += 1;
        match self.visited > MAX_FILES {
            true => Err(Error::Refused(format!(
                "the pack is past the limit of {MAX_FILES} files at {}",
                path.display()
            ))),
            false => Ok(()),
        }
    }

    fn file(&mut self, path: &Path) -> Result<FileId> {
        self.visit(path)?;
        Ok(self.sources.add(path.display().to_string(), &read_text(path)?))
    }

    fn optional(&mut self, path: &Path) -> Result<Option<FileId>> {
        path.symlink_metadata().is_ok().then(|| self.file(path)).transpose()
    }

    fn metadata(&mut self, folder: &Path) -> Result<Metadata> {
        let (file, mut found) = (self.file(&folder.join(METADATA))?, Diagnostics::new());
        let body = yurta_hcl::evaluate(&self.sources, file, &Inputs::default(), &NO_HOST, &mut found);
        let metadata = body.map(|body| Metadata::read(&body, Span::new(file, 0..0), &mut found));
        metadata
            .filter(|_| !found.has_errors())
            .ok_or_else(|| Error::Invalid(found.render(&self.sources, self.style)))
    }

    fn part(&mut self, folder: &Path, path: Vec<String>) -> Result<Part> {
        let metadata = self.metadata(folder)?;
        let mut dependencies = Vec::new();
        for dependency in &metadata.dependencies {
            let folder = self.locate(folder, dependency, path.len())?;
            dependencies
                .push(self.part(&folder, [&path[..], std::slice::from_ref(&dependency.alias)].concat())?);
        }
        Ok(Part {
            variables: self.optional(&folder.join("variables.hcl"))?,
            templates: self.templates(&folder.join("templates"), "")?,
            outputs: self.optional(&folder.join("outputs.tpl"))?,
            folder: folder.to_owned(),
            path,
            metadata,
            dependencies,
        })
    }

    fn locate(&self, parent: &Path, dependency: &Dependency, depth: usize) -> Result<PathBuf> {
        let Dependency { name, source, span, .. } = dependency;
        let local = (!source.is_empty()).then(|| parent.join(source));
        let error = match [parent.join("deps").join(name)].into_iter().chain(local).find(|it| Pack::is_in(it))
        {
            Some(folder) if depth < MAX_DEPTH => return Ok(folder),
            Some(_) => Diagnostic::error(format!("dependencies are nested more than {MAX_DEPTH} deep"))
                .help("look for a pack that depends on itself"),
            None => Diagnostic::error(format!("the dependency `{name}` is not in deps/{name}"))
                .help("copy it there, or fetch it with `yurta pack deps vendor`"),
        };
        Err(Error::Invalid(error.at(*span).render(&self.sources, self.style)))
    }

    fn templates(&mut self, folder: &Path, prefix: &str) -> Result<Vec<(String, FileId)>> {
        self.visit(folder)?;
        let mut templates = Vec::new();
        for name in entries(folder)? {
            let path = folder.join(&name);
            if path.is_dir() {
                templates.extend(self.templates(&path, &format!("{prefix}{name}/"))?);
            } else if name.ends_with(".tpl") {
                templates.push((format!("{prefix}{name}"), self.file(&path)?));
            }
        }
        Ok(templates)
    }
}
