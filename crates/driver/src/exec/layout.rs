//! Decides what lies where in a task's root.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::attachments::inside_root;
use crate::os::sandbox::Lent;
use crate::{DriverError, Propagation, VolumeMount};

const DEFAULT_CHROOT_ENV: [&str; 8] =
    ["/bin", "/etc", "/lib", "/lib32", "/lib64", "/run/resolvconf", "/sbin", "/usr"];

/// The entries of `chroot_env` that the host has, outermost first. `resolve` gives the real path of one.
pub(super) fn lent(
    chroot_env: &BTreeMap<String, String>,
    resolve: fn(&Path) -> Option<PathBuf>,
) -> Result<Vec<Lent>, DriverError> {
    let chosen = chroot_env.iter().map(|(from, to)| (from.as_str(), to.as_str()));
    let usual = DEFAULT_CHROOT_ENV.into_iter().filter(|_| chroot_env.is_empty()).map(|path| (path, path));
    let mut lent = Vec::new();
    for (from, to) in chosen.chain(usual) {
        let destination = inside_root(to.as_ref()).ok_or_else(|| {
            DriverError::Invalid(format!(
                "this node's `chroot_env` maps {from:?} to {to:?}: name a path below `/`"
            ))
        })?;
        lent.extend(resolve(from.as_ref()).map(|host_path| Lent { destination, host_path }));
    }
    lent.sort();
    Ok(lent)
}

/// Where in the task a folder of the host would show, because it lies in one that is lent.
pub(super) fn sightings(lent: &[Lent], folder: &Path) -> Vec<PathBuf> {
    lent.iter()
        .filter_map(|lent| Some(lent.destination.join(folder.strip_prefix(&lent.host_path).ok()?)))
        .collect()
}

/// The volumes with destinations relative to the root, outermost first.
pub(super) fn volumes(mounts: &[VolumeMount]) -> Result<Vec<VolumeMount>, DriverError> {
    let placed = mounts.iter().map(|mount| Ok(VolumeMount { destination: mount.place()?, ..mount.clone() }));
    let mut volumes = placed.collect::<Result<Vec<_>, DriverError>>()?;
    volumes.sort_by_key(|volume| volume.destination.iter().count());
    for (index, volume) in volumes.iter().enumerate() {
        // A mount inside such a volume would appear on the host, and stay there.
        let leaks = |outer: &VolumeMount| {
            outer.propagation == Propagation::Bidirectional
                && volume.destination.starts_with(&outer.destination)
        };
        let obstacle = match volumes.iter().take(index).any(leaks) {
            true => "a volume with bidirectional propagation",
            false if volume.destination.starts_with("proc") => "/proc",
            false => continue,
        };
        return Err(DriverError::Invalid(format!(
            "the volume at /{} would lie inside {obstacle}: change its `destination`",
            volume.destination.display()
        )));
    }
    Ok(volumes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn places(destinations: &[&str], propagation: Propagation) -> Result<Vec<PathBuf>, DriverError> {
        let mount = |to: &&str| VolumeMount { destination: to.into(), propagation, ..VolumeMount::default() };
        let placed = volumes(&destinations.iter().map(mount).collect::<Vec<_>>())?;
        Ok(placed.into_iter().map(|volume| volume.destination).collect())
    }

    #[test]
    fn volumes_stay_inside_the_root_and_outer_ones_come_first() {
        let placed = places(&["/srv/a/b", "../../srv/./x/../a/"], Propagation::Private).unwrap();
        assert_eq!(placed, [Path::new("srv/a"), Path::new("srv/a/b")]);
        for wrong in ["/", "", "a/..", "/proc/sys"] {
            assert!(places(&[wrong], Propagation::Private).is_err(), "{wrong}");
        }
        assert!(places(&["/a/b", "/a"], Propagation::Bidirectional).is_err());
    }

    #[test]
    fn a_chroot_env_replaces_the_default_and_what_the_host_lacks_is_skipped() {
        let resolve = |path: &Path| (!path.ends_with("lib32")).then(|| path.to_owned());
        assert_eq!(lent(&BTreeMap::new(), resolve).unwrap().len(), DEFAULT_CHROOT_ENV.len() - 1);
        let chosen = lent(&[("/opt".into(), "/tools".into())].into(), resolve).unwrap();
        assert_eq!(chosen, [Lent { destination: "tools".into(), host_path: "/opt".into() }]);
        assert_eq!(sightings(&chosen, "/opt/yurta/alloc".as_ref()), [Path::new("tools/yurta/alloc")]);
        assert!(sightings(&chosen, "/var/yurta".as_ref()).is_empty());
        assert!(lent(&[("/opt".into(), "/".into())].into(), resolve).is_err());
    }
}
