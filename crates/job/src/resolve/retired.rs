//! Settings that Nomad accepts and drops. They are dropped here too, but with a warning.

use crate::{
    Findings, JobDraft, NetworkDraft, Path, Problem, ServiceDraft, TaskDraft, TaskGroupDraft, VolumeKind,
};

pub(super) fn drop_retired(job: &mut JobDraft) -> Findings {
    let mut retired = Retired(Findings::default());
    for (index, group) in job.task_groups.iter_mut().flatten().enumerate() {
        retired.group(group, &Path::default().field("TaskGroups").index(index));
    }
    retired.0
}

struct Retired(Findings);

impl Retired {
    fn drop<T: Default + PartialEq>(&mut self, value: &mut Option<T>, path: Path, help: &str) {
        if value.take().is_some_and(|value| value != T::default()) {
            self.0.warn(Problem { help: Some(help.to_owned()), ..Problem::new(path, "has no effect") });
        }
    }

    fn group(&mut self, group: &mut TaskGroupDraft, path: &Path) {
        let help = "use the `disconnect` block";
        self.drop(&mut group.stop_after_client_disconnect, path.field("StopAfterClientDisconnect"), help);
        self.drop(&mut group.max_client_disconnect, path.field("MaxClientDisconnect"), help);
        self.drop(&mut group.prevent_reschedule_on_lost, path.field("PreventRescheduleOnLost"), help);
        if let Some(volumes) = &mut group.volumes {
            volumes.retain(|name, volume| {
                let is_known = volume.kind.as_ref().is_some_and(|kind| kind.parse::<VolumeKind>().is_ok());
                if !is_known {
                    let message = "is ignored, because its `type` is neither \"host\" nor \"csi\"";
                    self.0.warn(Problem::new(path.field("Volumes").key(name), message));
                }
                is_known
            });
        }
        self.networks(&mut group.networks, path);
        self.services(&mut group.services, path);
        for (index, task) in group.tasks.iter_mut().flatten().enumerate() {
            self.task(task, &path.field("Tasks").index(index));
        }
    }

    fn task(&mut self, task: &mut TaskDraft, path: &Path) {
        if let Some(resources) = &mut task.resources {
            let path = path.field("Resources");
            self.drop(&mut resources.disk_mb, path.field("DiskMB"), "use the group's `ephemeral_disk`");
            self.networks(&mut resources.networks, &path);
        }
        if let Some(logs) = &mut task.log_config {
            let mut turned_off = logs.enabled.take().map(|enabled| !enabled);
            self.drop(&mut turned_off, path.field("LogConfig").field("Enabled"), "write `disabled = true`");
        }
        if let Some(vault) = &mut task.vault {
            self.drop(
                &mut vault.policies,
                path.field("Vault").field("Policies"),
                "the `role` decides the policies",
            );
        }
        self.services(&mut task.services, path);
    }

    fn networks(&mut self, networks: &mut Option<Vec<NetworkDraft>>, owner: &Path) {
        for (index, network) in networks.iter_mut().flatten().enumerate() {
            let path = owner.field("Networks").index(index).field("Device");
            self.drop(&mut network.device, path, "give a port a `host_network`");
        }
    }

    fn services(&mut self, services: &mut Option<Vec<ServiceDraft>>, owner: &Path) {
        for (index, service) in services.iter_mut().flatten().enumerate() {
            let checks = owner.field("Services").index(index).field("Checks");
            for (index, check) in service.checks.iter_mut().flatten().enumerate() {
                self.drop(&mut check.advertise, checks.index(index).field("Advertise"), "use `address_mode`");
            }
        }
    }
}
