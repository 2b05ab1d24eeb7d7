//! The `client` block.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use ipnet::IpNet;
use yurta_hcl::{Mismatch, Value};

use crate::artifact::ArtifactConfig;
use crate::network;
use crate::reader::{Item, Reader, Setting, section};
use crate::scalar::{comma_list, interval, minutes, percentage, port_list, seconds, unless_zero, words};
use crate::template::TemplateConfig;

section! {
    /// The settings of an agent that runs tasks.
    pub struct ClientConfig {
        enabled: bool = false,
        /// As written. [`ClientConfig::server_addresses`] has the result.
        servers: Vec<String> = Vec::new(),
        server_join: ClientJoin = ClientJoin::default(),
        /// See [`crate::AgentConfig::state_dir`].
        state_dir: Option<PathBuf> = None,
        /// See [`crate::AgentConfig::alloc_dir`].
        alloc_dir: Option<PathBuf> = None,
        node_class: String = String::new(),
        node_pool: String = "default".into(),
        meta: BTreeMap<String, String> = BTreeMap::new(),
        options: ClientOptions = ClientOptions::default(),
        /// The interface whose address tasks get. `None` is that of the default route.
        network_interface: Option<String> = None,
        /// Whether tasks get an IPv6 address of an interface that has both kinds.
        prefers_ipv6 as "preferred_address_family": bool = false => is_ipv6,
        /// In MHz, in place of what is detected.
        cpu_total_compute: Option<u64> = None => unless_zero,
        /// In place of what is detected.
        memory_total_mb: Option<u64> = None => unless_zero,
        /// In place of what is detected.
        disk_total_mb: Option<u64> = None => unless_zero,
        /// In place of what is detected.
        disk_free_mb: Option<u64> = None => unless_zero,
        artifact: ArtifactConfig = ArtifactConfig::default(),
        template: TemplateConfig = TemplateConfig::default(),
        /// The cores that tasks may reserve. By default, all that the agent may run on.
        reservable_cores: Vec<u16> = Vec::new() => port_list,
        reserved: Reserved = Reserved::default(),
        min_dynamic_port: u16 = 20_000,
        max_dynamic_port: u16 = 32_000,
        /// The cap on a task's `kill_timeout`.
        max_kill_timeout: Duration = seconds(30),
        /// Paths of the host, and where `exec` tasks see them. Empty stands for the system's usual folders.
        chroot_env: BTreeMap<String, String> = BTreeMap::new(),
        disable_remote_exec: bool = false,
        drain_on_shutdown: Option<DrainOnShutdown> = None,
        gc_interval: Duration = minutes(1) => interval,
        /// The percentage of the disk in use above which ended allocations are removed.
        gc_disk_usage_threshold: f64 = 80.0 => percentage,
        /// The percentage of inodes in use above which ended allocations are removed.
        gc_inode_usage_threshold: f64 = 70.0 => percentage,
        /// The number of allocations above which ended ones are removed.
        gc_max_allocs: usize = 50,
        /// The folders that are searched for CNI plugins, in order.
        cni_path: Vec<PathBuf> = network::folders(network::CNI_PATH) => network::search_path,
        cni_config_dir: PathBuf = "/opt/cni/config".into(),
        bridge_network_name: String = "nomad".into(),
        bridge_network_subnet: IpNet = network::BRIDGE_SUBNET,
        bridge_network_subnet_ipv6: Option<IpNet> = None,
        bridge_network_hairpin_mode: bool = false,
        /// Whether mapped ports answer on every address, unless there are `host_networks`.
        bind_wildcard_default_host_network: bool = true,
        host_volumes as "host_volume": BTreeMap<String, HostVolume> = BTreeMap::new(),
        host_networks as "host_network": BTreeMap<String, HostNetwork> = BTreeMap::new(),
    }
}

fn is_ipv6(family: &Value) -> Result<bool, Mismatch> {
    match family.to_text()?.as_str() {
        "ipv4" => Ok(false),
        "ipv6" => Ok(true),
        _ => Err(family.mismatch("\"ipv4\" or \"ipv6\"")),
    }
}

impl ClientConfig {
    /// Every server to try, from `servers` and `server_join`, as `host:port`.
    pub fn server_addresses(&self) -> Vec<String> {
        let all = self.servers.iter().chain(&self.server_join.retry_join);
        all.map(|address| crate::rpc_address(address)).collect()
    }
}

section! {
    /// The drain that a node asks for when its agent leaves.
    pub struct DrainOnShutdown {
        /// Zero is no limit.
        deadline: Duration = minutes(60),
        force: bool = false,
        ignore_system_jobs: bool = false,
    }
}

impl Setting for Option<DrainOnShutdown> {
    #[cfg(test)]
    fn keys(path: &str) -> Vec<String> {
        DrainOnShutdown::keys(path)
    }

    fn set(&mut self, item: Item<'_>, reader: &mut Reader) {
        if let Some(body) = reader.body(item) {
            reader.section(self.get_or_insert_default(), body);
        }
    }
}

section! {
    /// How a client finds its servers.
    pub struct ClientJoin {
        retry_join: Vec<String> = Vec::new(),
    }
}

section! {
    /// The `options` map. An empty allowlist allows everything.
    pub struct ClientOptions {
        driver_allowlist as "driver.allowlist": Vec<String> = Vec::new() => comma_list,
        driver_denylist as "driver.denylist": Vec<String> = Vec::new() => comma_list,
        fingerprint_allowlist as "fingerprint.allowlist": Vec<String> = Vec::new() => comma_list,
        fingerprint_denylist as "fingerprint.denylist": Vec<String> = Vec::new() => comma_list,
        /// Variables of the agent's environment that tasks do not inherit.
        env_denylist as "env.denylist": Vec<String> = words(
            "CONSUL_TOKEN CONSUL_HTTP_TOKEN CONSUL_HTTP_TOKEN_FILE NOMAD_TOKEN VAULT_TOKEN CONSUL_LICENSE \
             NOMAD_LICENSE VAULT_LICENSE CONSUL_LICENSE_PATH NOMAD_LICENSE_PATH VAULT_LICENSE_PATH \
             AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_METADATA_URL \
             GOOGLE_APPLICATION_CREDENTIALS GOOGLE_OAUTH_ACCESS_TOKEN"
        ) => comma_list,
        /// Users that a task of one of `user_checked_drivers` may not run as.
        user_denylist as "user.denylist": Vec<String> = words("root Administrator") => comma_list,
        user_checked_drivers as "user.checked_drivers": Vec<String> = words("exec qemu java") => comma_list,
    }
}

impl ClientOptions {
    /// Whether the node may look for and use the driver `name`.
    pub fn allows_driver(&self, name: &str) -> bool {
        allows(&self.driver_allowlist, &self.driver_denylist, name)
    }

    /// Whether the node may run the fingerprinter `name`.
    pub fn allows_fingerprint(&self, name: &str) -> bool {
        allows(&self.fingerprint_allowlist, &self.fingerprint_denylist, name)
    }

    /// Whether a task of `driver` may run as `user`.
    pub fn allows_user(&self, driver: &str, user: &str) -> bool {
        !self.user_checked_drivers.iter().any(|checked| checked == driver)
            || allows(&[], &self.user_denylist, user)
    }
}

fn allows(allowed: &[String], denied: &[String], name: &str) -> bool {
    let lists = |list: &[String]| list.iter().any(|listed| listed == name);
    (allowed.is_empty() || lists(allowed)) && !lists(denied)
}

section! {
    /// What the node keeps back from tasks.
    pub struct Reserved {
        /// In MHz.
        cpu: u64 = 0,
        /// In MB.
        memory: u64 = 0,
        /// In MB.
        disk: u64 = 0,
        /// The IDs of cores, in order.
        cores: Vec<u16> = Vec::new() => port_list,
        /// In order.
        reserved_ports: Vec<u16> = Vec::new() => port_list,
    }
}

section! {
    /// A path of the host that jobs may mount by name.
    pub struct HostVolume {
        path: PathBuf = PathBuf::new(),
        read_only: bool = false,
    }
}

section! {
    /// Addresses of the host that a job's ports may ask for by name.
    pub struct HostNetwork {
        cidr: Option<IpNet> = None,
        interface: Option<String> = None,
        /// In order.
        reserved_ports: Vec<u16> = Vec::new() => port_list,
    }
}
