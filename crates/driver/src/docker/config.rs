//! A Docker task's `config` block.

use std::collections::BTreeMap;
use std::time::Duration;

use bollard::auth::DockerCredentials;
use bollard::models::{
    DeviceMapping, HostConfig, HostConfigLogConfig, Mount, MountBindOptions, MountTmpfsOptions, MountType,
    MountVolumeOptions, MountVolumeOptionsDriverConfig, ResourcesUlimits,
};
use serde_json::{Map, Value};

use crate::DriverError;
use crate::block::{self, Block};

/// The most megabytes whose bytes fit the engine's numbers.
const MAX_MEGABYTES: i64 = i64::MAX >> 20;

pub(super) struct TaskConfig {
    pub(super) image: ImageConfig,
    pub(super) process: ProcessConfig,
    pub(super) network: NetworkConfig,
    /// The keys that the engine takes as they are written, before the node's policy has judged them.
    pub(super) host: HostConfig,
    pub(super) labels: BTreeMap<String, String>,
    pub(super) volumes: Vec<String>,
    pub(super) mounts: Vec<Mount>,
    pub(super) cap_add: Vec<String>,
    pub(super) cap_drop: Vec<String>,
    pub(super) memory_hard_limit_mb: Option<i64>,
    pub(super) cpu_hard_limit: bool,
    pub(super) cpu_cfs_period: Option<i64>,
    /// How often to try to remove a container that holds the task's name.
    pub(super) container_exists_attempts: i64,
}

/// Where the image comes from.
#[derive(Clone, Default)]
pub(super) struct ImageConfig {
    pub(super) name: String,
    pub(super) load: Option<String>,
    pub(super) force_pull: bool,
    pub(super) pull_timeout: Option<Duration>,
    pub(super) auth: Option<DockerCredentials>,
    pub(super) auth_soft_fail: bool,
}

pub(super) struct ProcessConfig {
    pub(super) entrypoint: Option<Vec<String>>,
    /// `command`, if there is one, and then `args`.
    pub(super) command: Vec<String>,
    pub(super) work_dir: Option<String>,
    pub(super) interactive: bool,
    pub(super) tty: bool,
    pub(super) disable_healthchecks: bool,
}

pub(super) struct NetworkConfig {
    pub(super) hostname: Option<String>,
    pub(super) ports: Vec<String>,
    pub(super) port_map: BTreeMap<String, u16>,
    pub(super) aliases: Option<Vec<String>>,
    pub(super) ipv4_address: Option<String>,
    pub(super) ipv6_address: Option<String>,
    pub(super) mac_address: Option<String>,
    pub(super) advertise_ipv6_address: bool,
}

impl TaskConfig {
    pub(super) fn decode(config: &Map<String, Value>) -> Result<Self, DriverError> {
        block::decode(super::NAME, config, Self::read)
    }

    pub(super) fn read(block: &mut Block<'_>) -> Self {
        Self {
            image: image(block),
            process: process(block),
            network: network(block),
            host: host(block),
            labels: block.get("labels"),
            volumes: block.get("volumes"),
            mounts: [block.blocks("mount", mount), block.blocks("mounts", mount)].concat(),
            cap_add: block.get("cap_add"),
            cap_drop: block.get("cap_drop"),
            memory_hard_limit_mb: block
                .within("memory_hard_limit", 0, MAX_MEGABYTES)
                .filter(|limit| *limit > 0),
            cpu_hard_limit: block.get("cpu_hard_limit"),
            cpu_cfs_period: block.within("cpu_cfs_period", 0, 1_000_000).filter(|period| *period > 0),
            container_exists_attempts: block.within("container_exists_attempts", 0, 1000).unwrap_or(5),
        }
    }
}

fn image(block: &mut Block<'_>) -> ImageConfig {
    let name = block.required("image");
    let name = name.strip_prefix("https://").unwrap_or(&name).to_owned();
    // The name becomes part of a URL.
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-/:@[]".contains(&byte));
    let rule = format!("must be a name such as \"redis:7\", not {name:?}");
    block.require(is_plain && !name.split('/').any(|part| part == ".."), "image", &rule);
    let auth = block.block("auth", |auth| DockerCredentials {
        username: auth.text("username"),
        password: auth.text("password"),
        email: auth.text("email"),
        serveraddress: auth.text("server_address"),
        ..DockerCredentials::default()
    });
    ImageConfig {
        name,
        load: block.text("load"),
        force_pull: block.get("force_pull"),
        pull_timeout: block.optional("image_pull_timeout"),
        auth: auth.filter(|auth| auth.username.is_some() || auth.password.is_some()),
        auth_soft_fail: block.get("auth_soft_fail"),
    }
}

fn process(block: &mut Block<'_>) -> ProcessConfig {
    ProcessConfig {
        entrypoint: block.optional("entrypoint").filter(|words: &Vec<String>| !words.is_empty()),
        command: block.text("command").into_iter().chain(block.get::<Vec<String>>("args")).collect(),
        work_dir: block.text("work_dir"),
        interactive: block.get("interactive"),
        tty: block.get("tty"),
        disable_healthchecks: block.block("healthchecks", |checks| checks.get("disable")).unwrap_or(false),
    }
}

fn network(block: &mut Block<'_>) -> NetworkConfig {
    NetworkConfig {
        hostname: block.text("hostname"),
        ports: block.get("ports"),
        port_map: block.get("port_map"),
        aliases: block.optional("network_aliases").filter(|names: &Vec<String>| !names.is_empty()),
        ipv4_address: block.text("ipv4_address"),
        ipv6_address: block.text("ipv6_address"),
        mac_address: block.text("mac_address"),
        advertise_ipv6_address: block.get("advertise_ipv6_address"),
    }
}

fn host(block: &mut Block<'_>) -> HostConfig {
    let isolation = block.text("isolation");
    block.require(isolation.is_none(), "isolation", "is for Windows containers, which Yurta does not run");
    let logging = block.block("logging", |logging| HostConfigLogConfig {
        typ: logging.text("type").or(logging.text("driver")),
        config: map(logging, "config"),
    });
    HostConfig {
        cgroupns_mode: word(block, "cgroupns", "\"host\" or \"private\""),
        cpuset_cpus: block.text("cpuset_cpus"),
        devices: Some(block.blocks("devices", device)),
        dns: block.optional("dns_servers"),
        dns_options: block.optional("dns_options"),
        dns_search: block.optional("dns_search_domains"),
        extra_hosts: block.optional("extra_hosts"),
        group_add: block.optional("group_add"),
        init: block.optional("init"),
        ipc_mode: block.text("ipc_mode"),
        log_config: logging,
        network_mode: block.text("network_mode"),
        oom_score_adj: block.within("oom_score_adj", 0, 1000),
        pid_mode: block.text("pid_mode"),
        pids_limit: block.within("pids_limit", 0, i64::MAX).filter(|limit| *limit > 0),
        privileged: block.optional("privileged"),
        readonly_rootfs: block.optional("readonly_rootfs"),
        runtime: block.text("runtime"),
        security_opt: block.optional("security_opt"),
        shm_size: block.optional("shm_size"),
        storage_opt: map(block, "storage_opt"),
        sysctls: map(block, "sysctl"),
        ulimits: Some(ulimits(block)),
        userns_mode: block.text("userns_mode"),
        uts_mode: block.text("uts_mode"),
        volume_driver: block.text("volume_driver"),
        ..HostConfig::default()
    }
}

fn device(block: &mut Block<'_>) -> DeviceMapping {
    let host_path = block.required("host_path");
    let permissions = block.text("cgroup_permissions").unwrap_or_else(|| "rwm".into());
    let is_valid = permissions.chars().all(|letter| "rwm".contains(letter));
    block.require(is_valid, "cgroup_permissions", "must be made of the letters r, w and m");
    DeviceMapping {
        path_in_container: block.text("container_path").or_else(|| Some(host_path.clone())),
        path_on_host: Some(host_path),
        cgroup_permissions: Some(permissions),
    }
}

fn ulimits(block: &mut Block<'_>) -> Vec<ResourcesUlimits> {
    let written: BTreeMap<String, String> = block.get("ulimit");
    let read = |(name, limit): (String, String)| {
        let (soft, hard) = limit.split_once(':').unwrap_or((&limit, &limit));
        let (soft, hard) = (soft.parse().ok(), hard.parse().ok());
        let rule = "must be a number or \"SOFT:HARD\"";
        block.require(soft.and(hard).is_some(), &format!("ulimit.{name}"), rule);
        ResourcesUlimits { name: Some(name), soft, hard }
    };
    written.into_iter().map(read).collect()
}

fn mount(block: &mut Block<'_>) -> Mount {
    let kind = match block.text("type").as_deref() {
        Some("bind") => MountType::BIND,
        Some("tmpfs") => MountType::TMPFS,
        other => {
            let rule = "must be \"bind\", \"volume\" or \"tmpfs\"";
            block.require(other.is_none_or(|kind| kind == "volume"), "type", rule);
            MountType::VOLUME
        }
    };
    Mount {
        typ: Some(kind),
        target: Some(block.required("target")),
        source: block.text("source"),
        read_only: block.optional("readonly"),
        bind_options: block.block("bind_options", |options| MountBindOptions {
            propagation: word(
                options,
                "propagation",
                "private, shared or slave, with or without an r before it",
            ),
            ..MountBindOptions::default()
        }),
        volume_options: block.block("volume_options", |options| MountVolumeOptions {
            no_copy: options.optional("no_copy"),
            labels: map(options, "labels"),
            driver_config: options.block("driver_config", |driver| MountVolumeOptionsDriverConfig {
                name: driver.text("name"),
                options: map(driver, "options"),
            }),
            ..MountVolumeOptions::default()
        }),
        tmpfs_options: block.block("tmpfs_options", |options| MountTmpfsOptions {
            size_bytes: options.optional("size"),
            mode: options.optional("mode"),
            ..MountTmpfsOptions::default()
        }),
        ..Mount::default()
    }
}

fn map<M: FromIterator<(String, String)>>(block: &mut Block<'_>, key: &'static str) -> Option<M> {
    block.optional::<BTreeMap<String, String>>(key).map(|entries| entries.into_iter().collect())
}

/// One of the engine's fixed words, which `choices` lists for people.
fn word<T: std::str::FromStr>(block: &mut Block<'_>, key: &'static str, choices: &str) -> Option<T> {
    let word = block.text(key)?.parse().ok();
    block.require(word.is_some(), key, &format!("must be {choices}"));
    word
}
