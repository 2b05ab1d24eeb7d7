//! Rules for a group, its volumes and its scaling.

use std::collections::HashSet;

use super::{At, connect, network, placement, policies, service, task};
use crate::{Context, Job, JobKind, Network, ScalingPolicy, TaskGroup, Volume, VolumeKind};

/// A group, with the names that its parts may refer to.
pub(super) struct Surroundings<'a> {
    pub kind: JobKind,
    pub context: &'a Context,
    pub group: &'a TaskGroup,
    pub tasks: HashSet<&'a str>,
    pub volumes: HashSet<&'a str>,
    /// Those of the group's own network.
    pub ports: HashSet<&'a str>,
    pub connect_services: HashSet<&'a str>,
}

pub(super) fn check(group: &TaskGroup, job: &Job, context: &Context, at: &At<'_>) {
    at.meta(&group.meta);
    let connect_services = group.services.iter().filter(|service| service.connect.is_some());
    let around = Surroundings {
        kind: job.kind,
        context,
        group,
        tasks: group.tasks.iter().map(|task| task.name.as_str()).collect(),
        volumes: group.volumes.keys().map(String::as_str).collect(),
        ports: group.networks.iter().flat_map(Network::ports).map(|port| port.label.as_str()).collect(),
        connect_services: connect_services.map(|service| service.name.as_str()).collect(),
    };
    at.field("Name").given(&group.name);
    at.field("Name").require(!group.name.contains('\0'), "must not contain a null character");
    at.field("Count")
        .require(job.kind != JobKind::System || group.count <= 1, "must be 0 or 1 in a system job");
    at.field("EphemeralDisk").field("SizeMB").at_least(group.ephemeral_disk.size_mb, 10);
    group.shutdown_delay.into_iter().for_each(|delay| at.field("ShutdownDelay").not_negative(delay));
    placement::check(&group.constraints, &group.affinities, &group.spreads, job.kind, at);
    policies::check(group, job.kind, at);
    network::check(group, at);
    service::check_group(&around, at);
    connect::check(&around, at);
    for (name, volume) in &group.volumes {
        check_volume(volume, &around, &at.field("Volumes").key(name));
    }
    if let Some(scaling) = &group.scaling {
        check_scaling(scaling, &around, at);
    }

    at.require(!group.tasks.is_empty(), "needs at least one task");
    at.distinct("Tasks", &group.tasks, "name", |task| &task.name);
    for (_, at) in at.each("Tasks", &group.tasks).filter(|(task, _)| task.leader).skip(1) {
        at.field("Leader").error("may be set on only one task of a group", None);
    }
    at.each("Tasks", &group.tasks).for_each(|(it, at)| task::check(it, &around, &at));
}

fn check_scaling(scaling: &ScalingPolicy, around: &Surroundings<'_>, group: &At<'_>) {
    let (at, ScalingPolicy { min, max, .. }) = (group.field("Scaling"), scaling);
    at.require(around.kind != JobKind::System, "is not for system jobs");
    at.field("Type").one_of(&scaling.kind, &["horizontal"]);
    at.field("Policy").settings(&scaling.policy);
    at.field("Min").at_least(*min, 0);
    if *max < 0 {
        return at.field("Max").error("is required, and must not be negative", None);
    }
    at.field("Max").require(max >= min, format_args!("must be at least `min` ({min}), but is {max}"));
    let count = i64::from(around.group.count);
    let message = format_args!("must be within the scaling policy's {min} to {max}, but is {count}");
    group.field("Count").require(max < min || (*min..=*max).contains(&count), message);
}

fn check_volume(volume: &Volume, around: &Surroundings<'_>, at: &At<'_>) {
    const READER: &str = "single-node-reader-only";
    const WRITER: &str = "single-node-writer";
    let (access, mode) = (at.field("AccessMode"), volume.access_mode.as_str());
    at.field("Source").given(&volume.source);
    if volume.per_alloc {
        let has_canaries = around.group.update.as_ref().is_some_and(|update| update.canary > 0);
        at.field("PerAlloc").require(!has_canaries, "cannot be combined with canaries");
        at.field("PerAlloc").require(!around.kind.is_system(), "is not for system and sysbatch jobs");
        at.field("PerAlloc").require(!volume.sticky, "cannot be combined with `sticky`");
    }
    at.field("ReadOnly")
        .require(volume.read_only || !mode.ends_with("reader-only"), "must be set for this access mode");
    match volume.kind {
        VolumeKind::Host => {
            at.field("MountOptions").require(volume.mount_options.is_none(), "is only for CSI volumes");
            access
                .one_of(mode, &["", READER, WRITER, "single-node-single-writer", "single-node-multi-writer"]);
        }
        VolumeKind::Csi => {
            at.field("Sticky").require(!volume.sticky, "is only for host volumes");
            at.field("AttachmentMode").given(&volume.attachment_mode);
            access.given(mode);
            let is_shared = around.group.count > 1 && !volume.per_alloc;
            let message = "allows only one allocation: set `per_alloc`, or a count of 1";
            access.require(!is_shared || ![READER, WRITER].contains(&mode), message);
        }
    }
}
