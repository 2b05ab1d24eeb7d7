//! What only a job itself can tell about who may submit it.

use yurta_acl::{Namespace, Volume};
use yurta_job::{Job, JobDraft, VolumeKind};
use yurta_model::DEFAULT_NAMESPACE;

use crate::access::{Rule, require};
use crate::call::Call;
use crate::error::Result;

/// Requires the route's capability in the namespace that the job has been put in.
pub(super) fn namespace(call: &Call, draft: &JobDraft) -> Result<()> {
    let namespace = draft.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE);
    call.trail.place(namespace);
    call.trail.name(draft.id.as_deref().unwrap_or_default());
    match call.route.rule {
        Rule::Somewhere(capability) => call.require_in(namespace, capability),
        _ => call.require_management(),
    }
}

/// Requires what the job's volumes and plugins need, unless it is only being validated.
pub(super) fn attachments(call: &Call, job: &Job) -> Result<()> {
    if call.route.rule == Rule::Somewhere(Namespace::ReadJob) {
        return Ok(());
    }
    for group in &job.task_groups {
        for volume in group.volumes.values() {
            if volume.kind == VolumeKind::Csi {
                call.require_in(&job.namespace, Namespace::CsiMountVolume)?;
                continue;
            }
            let needed = if volume.read_only { Volume::MountReadOnly } else { Volume::MountReadWrite };
            let allowed = call.permissions().on_volume(&volume.source, needed);
            require(allowed, format_args!("`{needed}` on host volume {:?}", volume.source))?;
        }
        if group.tasks.iter().any(|task| task.csi_plugin_config.is_some()) {
            call.require_in(&job.namespace, Namespace::CsiRegisterPlugin)?;
        }
    }
    Ok(())
}
