//! What the node's plugin block lets a container have.

use std::path::{Component, Path, PathBuf};

use bollard::models::{HostConfig, Mount, MountType};
use yurta_config::{DockerConfig, DockerVolumes};

use crate::capabilities::{self, ALL, Grant};
use crate::{DriverError, Folders};

fn forbidden(what: impl std::fmt::Display, way_out: &str) -> DriverError {
    DriverError::Invalid(format!("this node does not allow {what}: {way_out} in its docker plugin block"))
}

/// Refuses privileges, namespaces, runtimes and process counts that the node does not grant.
pub(super) fn check(host: &HostConfig, node: &DockerConfig) -> Result<(), DriverError> {
    let shares = |mode: &Option<String>| {
        mode.as_deref().is_some_and(|mode| !["none", "private", "shareable"].contains(&mode))
    };
    let privileges = [
        ("privileged", host.privileged == Some(true)),
        ("pid_mode", shares(&host.pid_mode)),
        ("ipc_mode", shares(&host.ipc_mode)),
        ("uts_mode", shares(&host.uts_mode)),
    ];
    if let Some((key, _)) = privileges.iter().find(|(_, asked)| *asked && !node.allow_privileged) {
        return Err(forbidden(format!("`{key}`"), "set `allow_privileged = true`"));
    }
    if let Some(runtime) = host.runtime.as_ref().filter(|runtime| !node.allow_runtimes.contains(runtime)) {
        return Err(forbidden(format!("the runtime {runtime:?}"), "add it to `allow_runtimes`"));
    }
    match host.pids_limit.zip(node.pids_limit) {
        Some((asked, most)) if asked > most && most > 0 => {
            Err(forbidden(format!("a `pids_limit` above {most}"), "raise `pids_limit`"))
        }
        _ => Ok(()),
    }
}

/// The capabilities for the engine to add and to drop.
pub(super) fn capabilities(
    add: &[String],
    drop: &[String],
    allowed: &[String],
) -> Result<(Vec<String>, Vec<String>), DriverError> {
    Ok(match capabilities::grant(super::NAME, add, drop, allowed)? {
        Grant::Only(names) => (names.into_iter().collect(), vec![ALL.into()]),
        Grant::AllBut(names) => (vec![ALL.into()], names.into_iter().collect()),
    })
}

/// Turns what a task asks to mount into what the engine is told.
pub(super) struct Mounter<'a> {
    pub(super) folders: &'a Folders,
    pub(super) node: &'a DockerVolumes,
    /// Follows symbolic links, or gives `None` for a path that it cannot follow.
    pub(super) resolve: fn(&Path) -> Option<PathBuf>,
}

impl Mounter<'_> {
    /// The task's three folders, and then its `volumes`.
    pub(super) fn binds(&self, volumes: &[String], driver: Option<&str>) -> Result<Vec<String>, DriverError> {
        if driver.is_some() {
            self.require_volumes("`volume_driver`")?;
        }
        let Folders { shared, local, secrets, .. } = self.folders;
        let own = [(shared, "/alloc"), (local, "/local"), (secrets, "/secrets")];
        let own = own.into_iter().map(|(source, target)| Ok(self.bind(&source.to_string_lossy(), target)));
        let asked = volumes.iter().map(|volume| {
            let parts =
                volume.split_once(':').filter(|(source, rest)| !source.is_empty() && !rest.is_empty());
            let (source, rest) = parts.ok_or_else(|| {
                DriverError::Invalid(format!(
                    "the volume {volume:?} must have the form \"SOURCE:TARGET[:MODE]\""
                ))
            })?;
            let is_named = driver.is_some() && !source.contains('/') && !source.starts_with('.');
            Ok(self.bind(&if is_named { source.to_owned() } else { self.host_path(source)? }, rest))
        });
        own.chain(asked).collect()
    }

    pub(super) fn mount(&self, mut mount: Mount) -> Result<Mount, DriverError> {
        match mount.typ {
            Some(MountType::BIND) => mount.source = Some(self.host_path(&mount.source.unwrap_or_default())?),
            Some(MountType::TMPFS) => {}
            _ => self.require_volumes("mounts of type \"volume\"")?,
        }
        Ok(mount)
    }

    /// `source`, counted from the task's folder, if it really lies in the allocation's.
    pub(super) fn inside_allocation(&self, source: &Path) -> Option<PathBuf> {
        let allocation = (self.resolve)(self.folders.task.parent()?)?;
        (self.resolve)(&normalize(&self.folders.task.join(source)))
            .filter(|real| real.starts_with(allocation))
    }

    fn host_path(&self, source: &str) -> Result<String, DriverError> {
        let path = match self.inside_allocation(source.as_ref()) {
            Some(path) => path,
            None => {
                self.require_volumes(&format!(
                    "mounting {source:?}, which is outside the allocation's folder"
                ))?;
                normalize(&self.folders.task.join(source))
            }
        };
        Ok(path.to_string_lossy().into_owned())
    }

    /// `rest` is the target, and perhaps a mode after a colon.
    fn bind(&self, source: &str, rest: &str) -> String {
        match self.node.selinuxlabel.as_deref().filter(|label| !label.is_empty()) {
            Some(label) => format!("{source}:{rest}{}{label}", if rest.contains(':') { ',' } else { ':' }),
            None => format!("{source}:{rest}"),
        }
    }

    fn require_volumes(&self, what: &str) -> Result<(), DriverError> {
        if self.node.enabled { Ok(()) } else { Err(forbidden(what, "set `volumes { enabled = true }`")) }
    }
}

/// Follows the links in the part of `path` that exists: the engine makes the rest. A link that leads
/// nowhere cannot be followed.
pub(super) fn resolve_links(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok())?;
    let mut real = existing.canonicalize().ok()?;
    real.extend(path.strip_prefix(existing).ok()?);
    Some(real)
}

fn normalize(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut clean, part| {
        match part {
            Component::ParentDir => drop(clean.pop()),
            other => clean.push(other),
        }
        clean
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn granted(add: &str, drop: &str, allowed: &str) -> Result<String, DriverError> {
        let [add, drop, allowed] =
            [add, drop, allowed].map(|names| names.split_whitespace().map(String::from).collect::<Vec<_>>());
        capabilities(&add, &drop, &allowed)
            .map(|(add, drop)| format!("+{} -{}", add.join(","), drop.join(",")))
    }

    #[test]
    fn a_container_gets_only_capabilities_that_the_node_allows() {
        assert_eq!(granted("", "", "chown kill net_raw").unwrap(), "+CHOWN,KILL -ALL");
        assert_eq!(granted("CAP_NET_RAW", "kill", "chown kill net_raw").unwrap(), "+CHOWN,NET_RAW -ALL");
        assert_eq!(granted("kill", "all", "all").unwrap(), "+KILL -ALL");
        assert_eq!(granted("all", "mknod", "all").unwrap(), "+ALL -MKNOD");
        assert!(granted("sys_admin", "", "chown").unwrap_err().to_string().contains("sys_admin"));
        assert!(granted("all", "", "chown").is_err());
    }

    #[test]
    fn a_link_does_not_lead_a_mount_out_of_the_allocation() {
        let dir = tempfile::tempdir().unwrap();
        let folders = Folders { task: dir.path().join("a/t"), ..Folders::default() };
        std::fs::create_dir_all(&folders.task).unwrap();
        std::fs::write(folders.task.join("file"), "").unwrap();
        std::os::unix::fs::symlink(dir.path(), folders.task.join("out")).unwrap();
        std::os::unix::fs::symlink(dir.path().join("unmade"), folders.task.join("dangling")).unwrap();
        let mounter = Mounter { folders: &folders, node: &DockerVolumes::default(), resolve: resolve_links };
        assert!(mounter.host_path("file").unwrap().ends_with("/a/t/file"));
        assert!(mounter.host_path("../alloc/new").unwrap().ends_with("/a/alloc/new"));
        for source in ["out", "out/new", "dangling", "../..", "new/../../../b", "/"] {
            assert!(mounter.host_path(source).is_err(), "{source}");
        }
    }
}
