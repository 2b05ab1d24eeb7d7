//! Adds volumes, the group's network and the files that resolve names to the request for a container.

use std::path::Path;

use bollard::models::{
    ContainerCreateBody, HostConfig, Mount, MountBindOptions, MountBindOptionsPropagationEnum, MountType,
};

use super::config::TaskConfig;
use crate::{Dns, DriverError, GroupNetwork, Propagation, TaskLaunch, VolumeMount, resolver};

/// Files of `/etc` by name, and their text. The caller writes them into the task's state folder.
pub(super) type EtcFiles = Vec<(&'static str, String)>;

pub(super) fn apply(
    body: &mut ContainerCreateBody,
    launch: &TaskLaunch,
    task: &TaskConfig,
    selinux_label: Option<&str>,
) -> Result<EtcFiles, DriverError> {
    // As in Nomad, a task that names a `network_mode` stays out of the group's network.
    let group = launch.attachments.network.as_ref().filter(|_| task.host.network_mode.is_none());
    if let Some(group) = group {
        join(body, group, task)?;
    }
    let host = body.host_config.get_or_insert_default();
    for volume in &launch.attachments.mounts {
        add_volume(host, volume)?;
    }
    if group.is_none() && launch.attachments.network.is_some() {
        return Ok(Vec::new());
    }
    let mut files = etc_files(host, launch, task, group.is_some())?;
    files.retain(|(name, _)| !is_mounted(host, &format!("/etc/{name}")));
    for (name, _) in &files {
        let file = VolumeMount {
            host_path: std::path::absolute(launch.id.state_dir.join(name))
                .map_err(DriverError::unavailable("find the task's state folder"))?,
            destination: Path::new("etc").join(name),
            selinux_label: selinux_label.map(String::from),
            ..VolumeMount::default()
        };
        add_volume(host, &file)?;
    }
    Ok(files)
}

fn join(body: &mut ContainerCreateBody, group: &GroupNetwork, task: &TaskConfig) -> Result<(), DriverError> {
    let network = &task.network;
    let own = [
        ("hostname", network.hostname.is_some()),
        ("network_aliases", network.aliases.as_ref().is_some_and(|aliases| !aliases.is_empty())),
        ("ipv4_address", network.ipv4_address.is_some()),
        ("ipv6_address", network.ipv6_address.is_some()),
        ("mac_address", network.mac_address.is_some()),
    ];
    if let Some((key, _)) = own.iter().find(|(_, is_set)| *is_set) {
        return Err(DriverError::Invalid(format!(
            "`{key}` cannot be set for one task of a group that shares a network: remove it from the task's config"
        )));
    }
    let holder = group.container.as_ref().ok_or_else(|| {
        DriverError::Failed("a container cannot join a network namespace that Docker did not make".into())
    })?;
    // The group's network publishes the ports.
    (body.exposed_ports, body.networking_config) = (None, None);
    let host = body.host_config.get_or_insert_default();
    (host.network_mode, host.port_bindings) = (Some(format!("container:{holder}")), None);
    Ok(())
}

/// The engine writes neither file for a container that joins another's network, so the settings move here.
fn etc_files(
    host: &mut HostConfig,
    launch: &TaskLaunch,
    task: &TaskConfig,
    in_group: bool,
) -> Result<EtcFiles, DriverError> {
    let mut files = Vec::new();
    let listed = |list: &Option<Vec<String>>| list.clone().unwrap_or_default();
    let own = Dns {
        servers: listed(&task.host.dns),
        searches: listed(&task.host.dns_search),
        options: listed(&task.host.dns_options),
    };
    let is_asked = [&host.dns, &host.dns_search, &host.dns_options].iter().any(|list| list.is_some());
    if launch.attachments.resolv_conf.is_some() || (in_group && is_asked) {
        (host.dns, host.dns_search, host.dns_options) = (None, None, None);
        files.push((resolver::RESOLV_CONF, resolver::overlay(&resolver::resolv_conf(launch)?, &own)));
    }
    if launch.attachments.hosts.is_some() || in_group {
        let extra = host.extra_hosts.take().unwrap_or_default();
        let extra = extra.iter().map(|entry| extra_host(entry)).collect::<Result<Vec<_>, _>>()?;
        files.push((resolver::HOSTS, resolver::with_hosts(&resolver::hosts(launch)?, extra)));
    }
    Ok(files)
}

fn extra_host(entry: &str) -> Result<(&str, &str), DriverError> {
    entry.split_once(':').filter(|(_, address)| address.parse::<std::net::IpAddr>().is_ok()).ok_or_else(
        || {
            DriverError::Invalid(format!(
                "the entry {entry:?} of `extra_hosts` must have the form \"NAME:IP\""
            ))
        },
    )
}

/// Whether the task mounts something of its own there.
fn is_mounted(host: &HostConfig, target: &str) -> bool {
    let bound = host.binds.iter().flatten().filter_map(|bind| bind.split(':').nth(1));
    let mounted = host.mounts.iter().flatten().filter_map(|mount| mount.target.as_deref());
    bound.chain(mounted).any(|known| known == target)
}

fn add_volume(host: &mut HostConfig, volume: &VolumeMount) -> Result<(), DriverError> {
    let (source, target) = (volume.host_path.display(), format!("/{}", volume.place()?.display()));
    let propagation = match volume.propagation {
        Propagation::Private => MountBindOptionsPropagationEnum::RPRIVATE,
        Propagation::HostToTask => MountBindOptionsPropagationEnum::RSLAVE,
        Propagation::Bidirectional => MountBindOptionsPropagationEnum::RSHARED,
    };
    // Only the older form, which cannot have a colon in a path, takes a label.
    if let Some(label) = volume.selinux_label.as_deref().filter(|label| !label.is_empty()) {
        let access = if volume.read_only { "ro" } else { "rw" };
        host.binds.get_or_insert_default().push(format!("{source}:{target}:{access},{propagation},{label}"));
        return Ok(());
    }
    host.mounts.get_or_insert_default().push(Mount {
        typ: Some(MountType::BIND),
        source: Some(source.to_string()),
        target: Some(target),
        read_only: Some(volume.read_only),
        bind_options: Some(MountBindOptions {
            propagation: Some(propagation),
            ..MountBindOptions::default()
        }),
        ..Mount::default()
    });
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn attached(launch: &TaskLaunch, mut config: Value) -> Result<(Value, EtcFiles), DriverError> {
        config["image"] = json!("app:1");
        let task = TaskConfig::decode(config.as_object().unwrap())?;
        let mut body = ContainerCreateBody { host_config: Some(task.host.clone()), ..Default::default() };
        let files = apply(&mut body, launch, &task, None)?;
        Ok((serde_json::to_value(body.host_config).unwrap(), files))
    }

    fn in_group() -> TaskLaunch {
        let mut launch = TaskLaunch::default();
        launch.attachments.network = Some(GroupNetwork {
            container: Some("c".into()),
            hostname: Some("shop".into()),
            ..Default::default()
        });
        launch
    }

    #[test]
    fn in_a_group_the_settings_for_names_become_files() {
        let config = json!({"dns_servers": ["10.0.0.2"], "extra_hosts": ["db:fd00::3"]});
        let (host, files) = attached(&in_group(), config).unwrap();
        assert_eq!(host["NetworkMode"], "container:c");
        assert_eq!((&host["Dns"], &host["ExtraHosts"]), (&Value::Null, &Value::Null));
        assert_eq!(host["Mounts"][1]["Target"], "/etc/hosts");
        assert!(files[0].1.ends_with("nameserver 10.0.0.2\n"));
        assert!(files[1].1.ends_with("127.0.1.1\tshop\nfd00::3\tdb\n"));
    }

    #[test]
    fn a_task_with_its_own_network_mode_stays_out_and_one_inside_has_no_own_name() {
        let (host, files) = attached(&in_group(), json!({"network_mode": "host"})).unwrap();
        assert_eq!((&host["NetworkMode"], files.len()), (&json!("host"), 0));
        assert!(
            attached(&in_group(), json!({"hostname": "x"})).unwrap_err().to_string().contains("`hostname`")
        );
    }

    #[test]
    fn a_volume_keeps_its_access_propagation_and_label() {
        let mut launch = TaskLaunch::default();
        let plain = VolumeMount {
            host_path: "/v".into(),
            destination: "data".into(),
            read_only: true,
            propagation: Propagation::HostToTask,
            selinux_label: None,
        };
        launch.attachments.mounts =
            vec![plain.clone(), VolumeMount { selinux_label: Some("z".into()), ..plain }];
        let (host, _) = attached(&launch, json!({})).unwrap();
        let expected = json!({
            "Type": "bind", "Source": "/v", "Target": "/data", "ReadOnly": true,
            "BindOptions": {"Propagation": "rslave"},
        });
        assert_eq!((&host["Mounts"][0], &host["Binds"][0]), (&expected, &json!("/v:/data:ro,rslave,z")));
    }
}
