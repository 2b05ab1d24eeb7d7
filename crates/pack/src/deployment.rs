//! The `pack.*` keys of a job's `meta`, which say what deployed it. They are those of nomad-pack.

use std::collections::BTreeMap;
use std::path::Path;

use yurta_job::JobDraft;

type Meta = BTreeMap<String, String>;

const DEPLOYMENT: &str = "pack.deployment_name";
const JOB: &str = "pack.job";
const NAME: &str = "pack.name";
const PATH: &str = "pack.path";
const REGISTRY: &str = "pack.registry";
const VERSION: &str = "pack.version";

const LOCAL_REGISTRY: &str = "<<local folder>>";
const LOCAL_VERSION: &str = "<<none>>";

/// What a job's `meta` says of the pack that it came from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    pub pack: String,
    pub registry: String,
    pub deployment: String,
    /// The ref of the registry.
    pub version: String,
    pub path: String,
}

impl Stamp {
    /// `None` if no pack deployed the job.
    pub fn read(meta: &Meta) -> Option<Self> {
        let text = |key| meta.get(key).cloned().unwrap_or_default();
        let deployment = meta.get(DEPLOYMENT)?.clone();
        Some(Self {
            pack: text(NAME),
            registry: text(REGISTRY),
            deployment,
            version: text(VERSION),
            path: text(PATH),
        })
    }

    /// Writes it into a job.
    pub fn put_on(&self, job: &mut JobDraft) {
        let name = job.name.clone().or(job.id.clone()).unwrap_or_default();
        let keys = [
            (NAME, &self.pack),
            (REGISTRY, &self.registry),
            (DEPLOYMENT, &self.deployment),
            (VERSION, &self.version),
            (PATH, &self.path),
            (JOB, &name),
        ];
        job.meta.get_or_insert_default().extend(keys.map(|(key, value)| (key.to_owned(), value.clone())));
    }

    /// Whether it is of a pack in a folder, deployed under that folder's name.
    fn is_named_by_folder(&self) -> bool {
        self.registry == LOCAL_REGISTRY && Path::new(&self.path).file_name() == Some(self.deployment.as_ref())
    }
}

/// One use of a pack in a cluster.
#[derive(Clone, Debug)]
pub struct Deployment {
    /// What a new job gets.
    pub stamp: Stamp,
    is_named: bool,
}

impl Deployment {
    /// Of the pack called `pack` in the absolute `folder`, whose name it takes unless it is given one.
    pub fn of_folder(pack: &str, folder: &Path, name: Option<&str>) -> Self {
        let by_folder = folder.file_name().map_or(pack.into(), |name| name.to_string_lossy());
        Self::new(pack, folder, (LOCAL_REGISTRY, LOCAL_VERSION), name, &by_folder)
    }

    /// Of a pack in a registry at a ref. It is called `PACK@REF` unless it is given a name.
    pub fn of_registry(
        pack: &str,
        folder: &Path,
        registry: &str,
        reference: &str,
        name: Option<&str>,
    ) -> Self {
        Self::new(pack, folder, (registry, reference), name, &format!("{pack}@{reference}"))
    }

    fn new(
        pack: &str,
        folder: &Path,
        (registry, version): (&str, &str),
        name: Option<&str>,
        default: &str,
    ) -> Self {
        let stamp = Stamp {
            pack: pack.into(),
            registry: registry.into(),
            deployment: name.unwrap_or(default).into(),
            version: version.into(),
            path: folder.to_string_lossy().into(),
        };
        Self { stamp, is_named: name.is_some() }
    }

    /// Takes the name that this same pack got from another folder, if `live`, the stamps of the jobs that it renders,
    /// shows that. The pack's name alone would not do: two copies of a pack that run other jobs are two deployments.
    pub fn recognise(&mut self, live: &[Stamp]) {
        if self.is_named || self.stamp.registry != LOCAL_REGISTRY || live.iter().any(|stamp| self.owns(stamp))
        {
            return;
        }
        if let Some(moved) = live.iter().find(|it| it.is_named_by_folder() && it.pack == self.stamp.pack) {
            self.stamp.deployment.clone_from(&moved.deployment);
        }
    }

    /// Whether a job with this stamp is a part of it.
    pub fn owns(&self, stamp: &Stamp) -> bool {
        stamp.deployment == self.stamp.deployment
    }

    /// Whether this very pack gave a job with this stamp. Other packs may be deployed under the same name, as they
    /// are from folders that are called alike. A pack that cannot be read is known by its folder.
    pub fn gave(&self, stamp: &Stamp) -> bool {
        let Stamp { pack, path, .. } = &self.stamp;
        let is_same_pack = match pack.is_empty() {
            true => stamp.path == *path || Path::new(path).file_name() == Some(stamp.pack.as_ref()),
            false => stamp.pack == *pack,
        };
        self.owns(stamp) && is_same_pack
    }

    /// The stamp for a new version of a job. A job of its own keeps its path, since on Nomad a change to any key
    /// replaces every allocation.
    pub fn stamp_after(&self, live: Option<&Stamp>) -> Stamp {
        let kept = live.filter(|live| self.owns(live) && live.registry == self.stamp.registry);
        Stamp { path: kept.unwrap_or(&self.stamp).path.clone(), ..self.stamp.clone() }
    }

    /// Gives `job` the very `pack.*` keys that its live version has, so that they do not count as a change.
    pub fn disregard(job: &mut JobDraft, live: &Meta) {
        let meta = job.meta.get_or_insert_default();
        for key in [DEPLOYMENT, JOB, NAME, PATH, REGISTRY, VERSION] {
            meta.remove(key);
            meta.extend(live.get(key).map(|value| (key.to_owned(), value.clone())));
        }
    }
}
