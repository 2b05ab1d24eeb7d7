//! What the node attaches a task to: volumes, a group's network, and the files that resolve names.

use std::path::{Component, Path, PathBuf};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use yurta_model::AllocId;

use crate::{DriverError, Progress};

/// What a task gets from outside its own folders. No task may be able to replace a path named here.
#[derive(Clone, Debug, Default)]
pub struct Attachments {
    /// The task's `volume_mount` blocks. A driver with no root of its own refuses them.
    pub mounts: Vec<VolumeMount>,
    /// The group's network, unless it is the host's.
    pub network: Option<GroupNetwork>,
    /// What a task with its own root sees as `/etc/resolv.conf`. It wins over [`crate::TaskLaunch::dns`].
    pub resolv_conf: Option<PathBuf>,
    /// What a task with its own root sees as `/etc/hosts`.
    pub hosts: Option<PathBuf>,
}

/// A file or folder of the host, inside a task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VolumeMount {
    /// It is absolute and exists.
    pub host_path: PathBuf,
    /// Counted from the task's root, with or without a leading slash.
    pub destination: PathBuf,
    pub read_only: bool,
    pub propagation: Propagation,
    /// The mount's `selinux_label`, which only Docker applies.
    pub selinux_label: Option<String>,
}

impl VolumeMount {
    /// The destination, relative to the task's root.
    pub(crate) fn place(&self) -> Result<PathBuf, DriverError> {
        inside_root(&self.destination).ok_or_else(|| {
            DriverError::Invalid(format!(
                "a volume cannot be mounted at {:?}: give it a `destination` below `/`",
                self.destination
            ))
        })
    }
}

/// A path inside a task as plain names below its root, unless it is the root itself.
pub(crate) fn inside_root(path: &Path) -> Option<PathBuf> {
    let mut names = PathBuf::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => names.push(name),
            Component::ParentDir => drop(names.pop()),
            _ => {}
        }
    }
    names.file_name().is_some().then_some(names)
}

/// Which way later mounts below a volume travel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Propagation {
    #[default]
    Private,
    HostToTask,
    Bidirectional,
}

/// A network namespace that the tasks of an allocation share.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GroupNetwork {
    /// The namespace's file.
    pub path: PathBuf,
    /// The container that holds the namespace, if a [`NetworkOwner`] made it. Docker tasks need one.
    pub container: Option<String>,
    /// The host name that tasks with their own root see. `None` leaves an `exec` task with the host's.
    pub hostname: Option<String>,
}

/// Names the network of an allocation.
#[derive(Clone, Debug, Default)]
pub struct NetworkId {
    pub alloc: AllocId,
    /// A folder for the driver alone, outside the allocation's. It exists for as long as the network may.
    pub state_dir: PathBuf,
}

/// A driver whose tasks can only join a network namespace that it made itself.
#[async_trait]
pub trait NetworkOwner: Send + Sync {
    /// Makes a namespace with only a loopback interface, after removing any earlier one of the allocation.
    ///
    /// After an error, or if the future is dropped, call [`NetworkOwner::destroy`].
    async fn create(
        &self,
        id: &NetworkId,
        hostname: Option<&str>,
        progress: Progress<'_>,
    ) -> Result<GroupNetwork, DriverError>;

    /// Finds the namespace that was created. `None` means that it is certainly gone, as after a reboot.
    async fn recover(&self, id: &NetworkId) -> Result<Option<GroupNetwork>, DriverError>;

    /// Removes all that was made for the namespace. Destroying one that does not exist is no error.
    async fn destroy(&self, id: &NetworkId) -> Result<(), DriverError>;
}
