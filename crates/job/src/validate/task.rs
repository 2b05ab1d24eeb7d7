//! Rules for a task, its resources and its credentials.

use super::group::Surroundings;
use super::{At, files, placement, service};
use crate::path::quoted;
use crate::{ChangeMode, Identity, JobKind, LogConfig, Resources, Secret, Task, Vault};

pub(super) fn check(task: &Task, around: &Surroundings<'_>, at: &At<'_>) {
    at.meta(&task.meta);
    let name = at.field("Name");
    name.given(&task.name);
    name.require(!task.name.contains(['/', '\\', '\0']), "must not contain a slash or a null character");
    name.require(
        !matches!(task.name.as_str(), "alloc" | "." | ".."),
        "is taken by another of the allocation's folders",
    );
    at.field("Driver").given(&task.driver);
    at.field("Config").settings(&task.config);
    at.field("ShutdownDelay").not_negative(task.shutdown_delay);
    check_kill_timeout(task, around, &at.field("KillTimeout"));
    check_resources(&task.resources, &at.field("Resources"));
    check_logs(&task.log_config, around.group.ephemeral_disk.size_mb, &at.field("LogConfig"));
    placement::check(&task.constraints, &task.affinities, &[], around.kind, at);
    placement::refuse_distinct(&task.constraints, at);
    service::check_task(task, around, at);
    files::check(task, around, at);
    check_credentials(task, around, at);
    if let Some(service) = task.kind.strip_prefix("connect-proxy:") {
        at.field("Kind").refers_to("Connect service", service, &around.connect_services);
        at.field("Leader").require(!task.leader, "is not for a Connect proxy");
    }
    at.distinct("Actions", &task.actions, "name", |action| &action.name);
    for (action, at) in at.each("Actions", &task.actions) {
        let is_name = (1..=128).contains(&action.name.chars().count())
            && !action.name.contains(|c: char| c.is_whitespace() || c == '\0');
        at.field("Name").require(is_name, "must be 1 to 128 characters without spaces");
        at.field("Command").given(&action.command);
    }
    for (policy, at) in at.each("ScalingPolicies", &task.scaling_policies) {
        at.field("Policy").settings(&policy.policy);
    }
}

fn check_kill_timeout(task: &Task, around: &Surroundings<'_>, at: &At<'_>) {
    let timeout = task.kill_timeout;
    at.not_negative(timeout);
    if let Some(deadline) = around.group.update.as_ref().map(|update| update.progress_deadline) {
        let message =
            format_args!("({timeout}) must not be more than the group's `progress_deadline` ({deadline})");
        at.require(deadline.is_zero() || timeout <= deadline, message);
    }
}

fn check_resources(resources: &Resources, at: &At<'_>) {
    let Resources { cpu, cores, memory_mb, memory_max_mb, secrets_mb, .. } = *resources;
    match cores {
        0 => at.field("CPU").at_least(cpu, 1),
        _ => at.field("Cores").require(cpu == 0, "cannot be combined with `cpu`"),
    }
    at.field("MemoryMB").at_least(memory_mb, 10);
    at.field("MemoryMaxMB").require(
        matches!(memory_max_mb, -1 | 0) || u64::try_from(memory_max_mb).is_ok_and(|most| most >= memory_mb),
        format_args!("({memory_max_mb}) must be at least `memory` ({memory_mb}), or -1 for no limit"),
    );
    let message = format_args!("({secrets_mb}) must not be more than `memory` ({memory_mb})");
    at.field("SecretsMB").require(secrets_mb <= memory_mb, message);
    at.field("IOPS").warn_if(resources.iops > 0, "is deprecated and has no effect");
    for (device, at) in at.each("Devices", &resources.devices) {
        at.field("Name").given(&device.name);
        placement::check(&device.constraints, &device.affinities, &[], JobKind::Service, &at);
        placement::refuse_distinct(&device.constraints, &at);
    }
}

fn check_logs(logs: &LogConfig, disk_mb: u64, at: &At<'_>) {
    at.field("MaxFiles").at_least(logs.max_files, 1);
    at.field("MaxFileSizeMB").at_least(logs.max_file_size_mb, 1);
    let needed = u64::from(logs.max_files) * u64::from(logs.max_file_size_mb);
    if needed >= disk_mb {
        let message =
            format_args!("may take {needed} MB, which must be less than the ephemeral disk's {disk_mb} MB");
        at.error(
            message,
            Some("keep fewer logs, or raise `size` in the group's `ephemeral_disk`".to_owned()),
        );
    }
}

fn check_credentials(task: &Task, around: &Surroundings<'_>, at: &At<'_>) {
    check_identity(&task.identity, &at.field("Identity"));
    at.field("Identity")
        .field("TTL")
        .require(task.identity.ttl.is_zero(), "is only for identities with a `name`");
    for (identity, at) in at.each("Identities", &task.identities) {
        at.field("Name").simple_name(&identity.name, "-_");
        check_identity(identity, &at);
        warn_of_weak_identity(identity, &at);
    }
    task.vault.iter().for_each(|vault| check_vault(vault, task, around, &at.field("Vault")));
    at.distinct("Secrets", &task.secrets, "name", |secret| &secret.name);
    at.each("Secrets", &task.secrets).for_each(|(secret, at)| check_secret(secret, task, &at));
}

fn check_identity(identity: &Identity, at: &At<'_>) {
    let signals = identity.change_mode == Some(ChangeMode::Signal);
    at.field("Audience").require(!identity.audience.contains(&String::new()), "must not have an empty item");
    at.field("ChangeMode").require(identity.change_mode != Some(ChangeMode::Script), "cannot be \"script\"");
    let message = "must be given exactly when `change_mode` is \"signal\"";
    at.field("ChangeSignal").require(signals != identity.change_signal.is_empty(), message);
    at.field("Filepath").require(identity.file || identity.filepath.is_empty(), "needs `file = true`");
    files::check_destination(&identity.filepath, files::TASK_FOLDER, &at.field("Filepath"));
    at.field("TTL").not_negative(identity.ttl);
}

pub(super) fn warn_of_weak_identity(identity: &Identity, at: &At<'_>) {
    at.warn_if(identity.audience.len() != 1, "is safer with exactly one audience in `aud`");
    at.warn_if(identity.ttl.is_zero(), "never expires: give it a `ttl`");
}

fn check_vault(vault: &Vault, task: &Task, around: &Surroundings<'_>, at: &At<'_>) {
    at.field("ChangeMode").require(vault.change_mode != ChangeMode::Script, "cannot be \"script\"");
    let name = format!("vault_{}", vault.cluster);
    let can_log_in = around.context.vault_identities.contains_key(&vault.cluster)
        || task.identities.iter().any(|identity| identity.name == name);
    at.warn_if(
        !can_log_in,
        format_args!("needs an identity named {}, or a server's `default_identity`", quoted(&name)),
    );
}

fn check_secret(secret: &Secret, task: &Task, at: &At<'_>) {
    at.field("Name").simple_name(&secret.name, "_");
    at.field("Provider").given(&secret.provider);
    at.field("Provider").require(secret.provider != "vault" || task.vault.is_some(), "needs a `vault` block");
    at.field("Path").given(&secret.path);
    at.field("Config").settings(&secret.config);
    match secret.provider.as_str() {
        "nomad" | "vault" => at.field("Env").require(secret.env.is_empty(), "is only for plugins"),
        _ => at
            .field("Config")
            .require(secret.config.is_empty(), "is only for the providers \"nomad\" and \"vault\""),
    }
}
