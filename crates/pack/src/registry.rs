//! The registries on this machine, each at the refs that were fetched: `REGISTRY/REF/PACK`.

use std::fs;
use std::path::{Path, PathBuf};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use yurta_hcl::Style;

use crate::error::{Error, Result, cannot};
use crate::git::{Source, without_credentials};
use crate::load::{Pack, entries, read_text};
use crate::metadata::Metadata;

/// The registry of a pack for which none is named.
pub const DEFAULT_REGISTRY: &str = "default";
/// The ref that stands for the default branch, as it was when it was last fetched.
pub const LATEST: &str = "latest";

const RECORD: &str = ".registry.json";

/// The folder of fetched registries.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
}

/// A registry at one ref.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub registry: String,
    pub reference: String,
    pub commit: String,
    source: String,
    #[serde(skip)]
    folder: PathBuf,
}

impl Snapshot {
    /// Where it came from, as that may be shown.
    pub fn source(&self) -> String {
        without_credentials(&self.source)
    }

    /// The name and the folder of each pack.
    pub fn packs(&self) -> Result<Vec<(String, PathBuf)>> {
        packs_in(&self.folder)
    }
}

/// Whether `name` is one step of a path, and not a hidden one.
pub(crate) fn is_plain_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('.') && !name.contains(['/', '\\', '\0'])
}

fn checked(name: &str) -> Result<&str> {
    let refusal =
        || Error::Refused(format!("{name:?} cannot be a name: it must not start with a dot or hold a slash"));
    Some(name).filter(|name| is_plain_name(name)).ok_or_else(refusal)
}

fn packs_in(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let all = entries(folder)?.into_iter().map(|name| (name.clone(), folder.join(name)));
    Ok(all.filter(|(_, folder)| Pack::is_in(folder)).collect())
}

/// Puts `new` in the place of `old`, which goes to `bin` so that it is never seen half deleted.
fn replace(new: &Path, old: &Path, bin: &Path) -> Result<()> {
    if old.symlink_metadata().is_ok() {
        fs::rename(old, bin.join("replaced")).map_err(cannot("replace", old))?;
    }
    old.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::rename(new, old))
        .map_err(cannot("write", old))
}

impl Cache {
    /// The cache in `folder`, which need not exist.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Where a registry is or would be at a ref.
    pub fn folder_of(&self, registry: &str, reference: &str) -> Result<PathBuf> {
        let encoded = utf8_percent_encode(reference, NON_ALPHANUMERIC).to_string();
        Ok(self.folder.join(checked(registry)?).join(checked(&encoded)?))
    }

    /// Every registry at every ref.
    pub fn snapshots(&self) -> Result<Vec<Snapshot>> {
        let mut snapshots = Vec::new();
        for registry in entries(&self.folder)?.into_iter().map(|name| self.folder.join(name)) {
            for folder in entries(&registry)?.into_iter().map(|name| registry.join(name)) {
                let record =
                    read_text(&folder.join(RECORD)).ok().and_then(|text| serde_json::from_str(&text).ok());
                snapshots.extend(record.map(|snapshot| Snapshot { folder, ..snapshot }));
            }
        }
        Ok(snapshots)
    }

    /// Fetches a registry, or only its pack `target`, in place of what was there at that ref.
    pub fn add(
        &self,
        registry: &str,
        source: &str,
        reference: Option<&str>,
        target: Option<&str>,
    ) -> Result<Snapshot> {
        let source = Source::parse(source)?;
        let reference = reference.or(source.reference.as_deref()).unwrap_or(LATEST);
        let folder = self.folder_of(registry, reference)?;
        let checkout = source.fetch(Some(reference).filter(|name| *name != LATEST), &self.folder)?;
        let packs = checkout.folder.join("packs");
        if packs.is_symlink()
            || !packs_in(&packs)?.iter().any(|(name, _)| target.is_none_or(|target| target == name))
        {
            return Err(source.failed(format!("it has no packs/{}/metadata.hcl", target.unwrap_or("NAME"))));
        }
        let (registry, reference, commit) = (registry.into(), reference.into(), checkout.commit);
        let snapshot = Snapshot { registry, reference, commit, source: source.address(), folder };
        let (record, scratch) = (checkout.scratch.path().join(RECORD), checkout.scratch.path());
        fs::write(&record, serde_json::json!(snapshot).to_string()).map_err(cannot("write", &record))?;
        match target {
            Some(target) => replace(&packs.join(target), &snapshot.folder.join(target), scratch)?,
            None => replace(&packs, &snapshot.folder, scratch)?,
        }
        fs::rename(&record, snapshot.folder.join(RECORD)).map_err(cannot("write", &snapshot.folder))?;
        Ok(snapshot)
    }

    /// Fetches a registry from where it came from before.
    pub fn update(&self, registry: &str, reference: &str, target: Option<&str>) -> Result<Snapshot> {
        let known = self.snapshots()?.into_iter().filter(|it| it.registry == registry);
        let Some(known) = known.max_by_key(|it| (it.reference == reference, it.reference == LATEST)) else {
            let source = match registry {
                DEFAULT_REGISTRY => "github.com/hashicorp/nomad-pack-community-registry",
                _ => "SOURCE",
            };
            let help = format!("add it with `yurta pack registry add {registry} {source}`");
            return Err(Error::Refused(format!("there is no registry {registry:?}\nhelp: {help}")));
        };
        self.add(registry, &known.source, Some(reference), target)
    }

    /// The folder of a pack. A ref that has not been fetched is fetched now.
    pub fn find(&self, registry: &str, reference: &str, pack: &str) -> Result<PathBuf> {
        let folder = self.folder_of(registry, reference)?;
        if !folder.join(RECORD).exists() {
            self.update(registry, reference, None)?;
        }
        let packs = packs_in(&folder)?;
        let meant = yurta_hcl::suggest(pack, packs.iter().map(|(name, _)| name.as_str()));
        let hint = meant.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
        let missing =
            || Error::Refused(format!("the registry {registry:?} has no pack {pack:?} at {reference}{hint}"));
        packs.into_iter().find(|(name, _)| name == pack).map(|(_, folder)| folder).ok_or_else(missing)
    }

    /// Deletes a registry, or only one ref of it, or only one pack.
    pub fn delete(&self, registry: &str, reference: Option<&str>, target: Option<&str>) -> Result<()> {
        let target = target.map(checked).transpose()?;
        let chosen =
            |it: &Snapshot| it.registry == registry && reference.is_none_or(|name| name == it.reference);
        let folders = self.snapshots()?.into_iter().filter(chosen);
        let folders = folders.map(|it| target.map_or(it.folder.clone(), |target| it.folder.join(target)));
        let folders: Vec<_> = folders.filter(|folder| folder.exists()).collect();
        if folders.is_empty() {
            return Err(Error::Refused("there is nothing like that to delete; see `yurta pack list`".into()));
        }
        folders.iter().try_for_each(|folder| fs::remove_dir_all(folder).map_err(cannot("delete", folder)))
    }
}

/// Fetches the dependencies of the pack in `folder` into its `deps`, and gives their names. Those with no source,
/// or whose source is a pack on this machine, need no fetching.
pub fn vendor(folder: &Path, style: Style) -> Result<Vec<String>> {
    let (deps, mut fetched) = (folder.join("deps"), Vec::new());
    for dependency in Metadata::load(folder, style)?.dependencies {
        let is_local = dependency.source.is_empty() || Pack::is_in(&folder.join(&dependency.source));
        if is_local || fetched.contains(&dependency.name) {
            continue;
        }
        let source = Source::parse(&dependency.source)?;
        let reference = dependency.reference.as_deref().or(source.reference.as_deref());
        let checkout = source.fetch(reference.filter(|name| *name != LATEST), &deps)?;
        if !Pack::is_in(&checkout.folder) {
            return Err(source.failed("it has no metadata.hcl; name the pack's folder after `//`".into()));
        }
        replace(&checkout.folder, &deps.join(&dependency.name), checkout.scratch.path())?;
        fetched.push(dependency.name);
    }
    Ok(fetched)
}
