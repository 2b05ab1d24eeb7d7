//! Turns a task's `volume_mount` blocks into paths of the host.

use std::collections::BTreeMap;

use yurta_config::HostVolume;
use yurta_driver::{Propagation, VolumeMount};
use yurta_job::{PropagationMode, Task, TaskGroup};

use super::{Error, Fill};

/// A mount is read-only if the node, the group or the task says so.
pub(super) fn mounts(
    group: &TaskGroup,
    task: &Task,
    alloc_index: u32,
    offered: &BTreeMap<String, HostVolume>,
    fill: Fill<'_>,
) -> Result<Vec<VolumeMount>, Error> {
    let resolve = |mount: &yurta_job::VolumeMount| {
        let label = fill(&mount.volume);
        let volume = group.volumes.get(&label).ok_or(Error::NoVolume(label))?;
        let name = volume.source_for(alloc_index);
        let host = offered.get(&name).ok_or_else(|| Error::NoHostVolume(name.clone()))?;
        Ok(VolumeMount {
            host_path: host.path.canonicalize().map_err(|cause| Error::VolumePath { name, cause })?,
            destination: fill(&mount.destination).into(),
            read_only: host.read_only || volume.read_only || mount.read_only,
            propagation: match mount.propagation_mode {
                PropagationMode::Private => Propagation::Private,
                PropagationMode::HostToTask => Propagation::HostToTask,
                PropagationMode::Bidirectional => Propagation::Bidirectional,
            },
            selinux_label: Some(mount.selinux_label.clone()).filter(|label| !label.is_empty()),
        })
    };
    task.volume_mounts.iter().map(resolve).collect()
}

#[cfg(test)]
mod tests {
    use yurta_job::Volume;

    use super::*;

    fn mounted(
        [of_node, of_group, of_task]: [bool; 3],
        index: u32,
        path: &str,
    ) -> Result<VolumeMount, Error> {
        let volume =
            Volume { source: "disk".into(), per_alloc: true, read_only: of_group, ..Volume::default() };
        let group = TaskGroup { volumes: [("data".into(), volume)].into(), ..TaskGroup::default() };
        let mount = yurta_job::VolumeMount {
            volume: "data".into(),
            destination: "${NOMAD_TASK_DIR}/data".into(),
            read_only: of_task,
            ..Default::default()
        };
        let task = Task { volume_mounts: vec![mount], ..Task::default() };
        let offered = [("disk[1]".into(), HostVolume { path: path.into(), read_only: of_node })].into();
        let fill = |text: &str| text.replace("${NOMAD_TASK_DIR}", "/local");
        Ok(mounts(&group, &task, index, &offered, &fill)?.remove(0))
    }

    #[test]
    fn any_level_makes_a_mount_read_only() {
        for bits in 0..8 {
            let mount = mounted([1, 2, 4].map(|bit| bits & bit != 0), 1, "/").unwrap();
            assert_eq!((mount.read_only, mount.destination.to_str()), (bits != 0, Some("/local/data")));
        }
    }

    #[test]
    fn a_volume_that_has_gone_is_named() {
        assert!(mounted([false; 3], 0, "/").unwrap_err().to_string().contains("no host volume \"disk[0]\""));
        assert!(matches!(mounted([false; 3], 1, "/dev/null/gone"), Err(Error::VolumePath { .. })));
    }
}
