//! Rules for what is written or mounted into a task's folder.

use yurta_template::System;

use super::At;
use super::group::Surroundings;
use crate::path::quoted;
use crate::{Artifact, ChangeMode, Task, Template};

/// How many folders lie between the allocation's folder and the start of a destination.
pub(super) const TASK_FOLDER: usize = 1;
const LOCAL_FOLDER: usize = 2;

pub(super) fn check(task: &Task, around: &Surroundings<'_>, at: &At<'_>) {
    at.each("Artifacts", &task.artifacts).for_each(|(artifact, at)| check_artifact(artifact, &at));
    at.distinct("Templates", &task.templates, "destination", |template| &template.dest_path);
    at.each("Templates", &task.templates).for_each(|(template, at)| check_template(template, task, &at));
    if let Some(payload) = &task.dispatch_payload {
        check_destination(&payload.file, LOCAL_FOLDER, &at.field("DispatchPayload").field("File"));
    }
    for (mount, at) in at.each("VolumeMounts", &task.volume_mounts) {
        at.field("Volume").refers_to("volume", &mount.volume, &around.volumes);
        at.field("SELinuxLabel").one_of(&mount.selinux_label, &["", "z", "Z"]);
    }
}

/// An absolute path also starts at the task's folder.
pub(super) fn check_destination(path: &str, depth: usize, at: &At<'_>) {
    let end = path.split('/').try_fold(depth, |depth, part| match part {
        "" | "." => Some(depth),
        ".." => depth.checked_sub(1),
        _ => Some(depth + 1),
    });
    at.require(end.is_some(), format_args!("escapes the allocation's folder: {}", quoted(path)));
}

fn check_artifact(artifact: &Artifact, at: &At<'_>) {
    at.field("GetterSource").given(&artifact.getter_source);
    check_destination(&artifact.relative_dest, TASK_FOLDER, &at.field("RelativeDest"));
    if let Some(checksum) =
        artifact.getter_options.get("checksum").filter(|checksum| !checksum.contains("${"))
    {
        let message = "must be md5, sha1, sha256 or sha512, a colon, and the whole digest in hex";
        at.field("GetterOptions").key("checksum").require(is_checksum(checksum.trim()), message);
    }
}

fn is_checksum(checksum: &str) -> bool {
    let Some((kind, digest)) = checksum.split_once(':') else { return false };
    let is_whole =
        matches!((kind, digest.len()), ("md5", 32) | ("sha1", 40) | ("sha256", 64) | ("sha512", 128));
    is_whole && digest.bytes().all(|digit| digit.is_ascii_hexdigit())
}

fn check_template(template: &Template, task: &Task, at: &At<'_>) {
    at.require(
        !template.source_path.is_empty() || !template.embedded_tmpl.is_empty(),
        "needs `data` or a `source`",
    );
    at.field("DestPath").given(&template.dest_path);
    check_destination(&template.dest_path, TASK_FOLDER, &at.field("DestPath"));
    at.field("Splay").not_negative(template.splay);
    let is_mode = u32::from_str_radix(&template.perms, 8).is_ok_and(|mode| mode <= 0o7777);
    let message = format_args!("must be an octal mode such as \"644\", but is {}", quoted(&template.perms));
    at.field("Perms").require(is_mode, message);
    at.field("VaultGrace").warn_if(!template.vault_grace.is_zero(), "is deprecated and has no effect");
    let text = at.field("EmbeddedTmpl");
    match template.parse() {
        Err(mistake) => {
            text.warn_if(true, format_args!("cannot be rendered, so the task will fail: {mistake}"))
        }
        Ok(parsed) => text.warn_if(
            task.vault.is_none() && parsed.systems().contains(&System::Vault),
            "reads from Vault, and will wait for ever unless the task gets a `vault` block",
        ),
    }
    match template.change_mode {
        ChangeMode::Signal => {
            at.field("Envvars").require(!template.envvars, "cannot be combined with a signal")
        }
        ChangeMode::Script => {
            let has_command =
                template.change_script.as_ref().is_some_and(|script| !script.command.is_empty());
            at.field("ChangeMode").require(has_command, "needs a `change_script` with a `command`");
        }
        ChangeMode::Restart | ChangeMode::Noop => {}
    }
    if let Some((min, max)) = template.wait.as_ref().and_then(|wait| wait.min.zip(wait.max)) {
        at.field("Wait")
            .field("Min")
            .require(min <= max, format_args!("({min}) must not be more than `max` ({max})"));
    }
}
