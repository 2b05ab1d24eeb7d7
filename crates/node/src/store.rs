//! The node's own folder: who it is, and what it runs.
//!
//! ```text
//! lock
//! node.json                         the format version, the node's ID and its secret
//! meta.json                         changes to its metadata
//! consul-NAME.json, vault.json      what each cluster last said of itself
//! allocs/ID/record.json             the allocation and the state of its tasks
//! allocs/ID/job-INDEX.json          each spec that the record refers to
//! allocs/ID/tokens.json             its Consul and Vault tokens
//! allocs/ID/identities/TASK.json    a task's signed identities
//! allocs/ID/templates/TASK.json     what a task's templates last gave
//! allocs/ID/artifacts/TASK/         downloads that are under way
//! allocs/ID/network/                all that is known of the group's network
//! allocs/ID/DRIVER/TASK/            the driver's, for as long as a run exists
//! ```

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use yurta_model::{AllocId, NodeId};

use crate::StartError;
use crate::os::{at, folders};

const FORMAT: u32 = 1;

/// Who the node is. It is chosen at the first start and never changes.
#[derive(Serialize, Deserialize)]
pub(crate) struct Identity {
    format: u32,
    pub(crate) id: NodeId,
    pub(crate) secret: String,
}

/// The folder, locked against other agents.
pub(crate) struct Store {
    allocs: PathBuf,
    lock: File,
    pub(crate) identity: Identity,
}

impl Store {
    pub(crate) fn open(root: &Path) -> Result<Self, StartError> {
        if root.join("state.db").exists() {
            return Err(StartError::NomadState(root.to_owned()));
        }
        // Tasks of other users must be able to pass through the folders above to reach their own.
        root.parent().map_or(Ok(()), fs::create_dir_all).map_err(at(root))?;
        make_private(root)?;
        let lock = File::create(root.join("lock")).map_err(at(root))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(StartError::InUse(root.to_owned())),
            other => other.map_err(at(root))?,
        }
        let identity = identity(&root.join("node.json"))?;
        let allocs = root.join("allocs");
        make_private(&allocs)?;
        Ok(Self { allocs, lock, identity })
    }

    /// The folder of an allocation's record.
    pub(crate) fn folder(&self, id: AllocId) -> PathBuf {
        self.allocs.join(id.to_string())
    }

    /// Every allocation that has a folder here.
    pub(crate) fn list(&self) -> io::Result<Vec<AllocId>> {
        Ok(names_in(&self.allocs)?.iter().filter_map(|name| name.parse().ok()).collect())
    }

    /// Lets another agent in.
    pub(crate) fn unlock(&self) -> io::Result<()> {
        self.lock.unlock()
    }
}

fn identity(path: &Path) -> Result<Identity, StartError> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    let text = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let mut rng = rand::rng();
            let (id, secret) = (NodeId::random(&mut rng), NodeId::random(&mut rng).to_string());
            let identity = Identity { format: FORMAT, id, secret };
            write(path, &identity, Survives::PowerLoss)?;
            return Ok(identity);
        }
        other => other.map_err(at(path))?,
    };
    let damaged = |cause| StartError::Damaged { path: path.to_owned(), cause };
    match serde_json::from_slice(&text).map_err(damaged)? {
        Header { format: ..=FORMAT } => serde_json::from_slice(&text).map_err(damaged),
        Header { format } => {
            Err(StartError::NewerFormat { path: path.to_owned(), found: format, known: FORMAT })
        }
    }
}

/// The worst that a write outlasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Survives {
    /// The end of the agent, however sudden. It costs no wait for the disk.
    AgentCrash,
    PowerLoss,
}

/// Replaces a file as a whole.
pub(crate) fn write(path: &Path, value: &impl Serialize, survives: Survives) -> io::Result<()> {
    let replace = || {
        let draft = path.with_extension("new");
        let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.write_all(&serde_json::to_vec(value)?)?;
        if survives == Survives::AgentCrash {
            return folders::replace_lazily(&draft, path);
        }
        file.sync_data()?;
        fs::rename(&draft, path)?;
        path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
    };
    replace().map_err(at(path))
}

pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    serde_json::from_slice(&fs::read(path).map_err(at(path))?).map_err(at(path))
}

/// Makes a folder that only the agent's user can enter.
pub(crate) fn make_private(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(at(path))
}

/// The names in a folder. One that is missing has none.
pub(crate) fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries
            .map_err(at(folder))?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_keeps_its_identity_and_admits_one_agent_at_a_time() {
        let root = tempfile::tempdir().unwrap();
        let first = Store::open(root.path()).unwrap();
        assert!(matches!(Store::open(root.path()), Err(StartError::InUse(_))));
        first.unlock().unwrap();
        let second = Store::open(root.path()).unwrap().identity;
        assert_eq!((second.id, &second.secret), (first.identity.id, &first.identity.secret));
    }

    #[test]
    fn a_write_replaces_the_file_and_leaves_no_draft() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("record.json");
        for (text, survives) in
            [("first", Survives::AgentCrash), ("2nd", Survives::AgentCrash), ("last", Survives::PowerLoss)]
        {
            write(&path, &text, survives).unwrap();
            assert_eq!(read::<String>(&path).unwrap(), text);
            assert_eq!(names_in(root.path()).unwrap(), ["record.json"]);
        }
    }

    #[test]
    fn a_folder_that_cannot_be_understood_is_refused_and_left_alone() {
        let open = |name: &str, text: &str| {
            let root = tempfile::tempdir().unwrap();
            fs::write(root.path().join(name), text).unwrap();
            let error = Store::open(root.path()).err().unwrap();
            assert_eq!(fs::read_to_string(root.path().join(name)).unwrap(), text);
            error
        };
        assert!(matches!(open("node.json", r#"{"format":2}"#), StartError::NewerFormat { found: 2, .. }));
        assert!(matches!(open("node.json", "{"), StartError::Damaged { .. }));
        assert!(matches!(open("state.db", ""), StartError::NomadState(_)));
    }
}
