//! Describes the node to the servers.

pub(crate) mod consul;
mod network;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use yurta_config::AgentConfig;
use yurta_driver::{Driver, Drivers};
use yurta_model::{
    Cpu, Disk, DriverInfo, Memory, Node, NodeId, NodeResources, ReservedNetworks, ReservedResources,
    Timestamp,
};

pub(crate) use self::network::ranges;
use crate::StartError;
use crate::context::Context;
use crate::os::machine;

/// The release of Nomad whose jobs a node runs, for constraints on `nomad.version`.
pub const NOMAD_VERSION: &str = "1.11.3";
/// For processors that do not tell their speed, as many ARM ones.
const ASSUMED_MHZ: u64 = 1000;
const SIGNALS: &str = "SIGABRT,SIGALRM,SIGBUS,SIGCONT,SIGFPE,SIGHUP,SIGILL,SIGINT,SIGIO,SIGIOT,SIGKILL,\
    SIGPIPE,SIGPROF,SIGQUIT,SIGSEGV,SIGSTOP,SIGSYS,SIGTERM,SIGTRAP,SIGTSTP,SIGTTIN,SIGTTOU,SIGUSR1,SIGUSR2,\
    SIGWINCH,SIGXCPU,SIGXFSZ";
const DRIVER_INTERVAL: Duration = Duration::from_secs(30);
const DRIVER_TIMEOUT: Duration = Duration::from_secs(10);

type Fingerprinter = fn(&AgentConfig, &mut Node) -> Result<(), StartError>;

/// By the names that `fingerprint.allowlist` and `fingerprint.denylist` use.
const FINGERPRINTERS: [(&str, Fingerprinter); 10] = [
    ("arch", architecture),
    ("cgroup", cgroups),
    ("cpu", processor),
    ("host", host),
    ("memory", memory),
    ("network", network::fingerprint),
    ("nomad", versions),
    ("secrets_plugins", secrets),
    ("signal", signals),
    ("storage", storage),
];

/// The node as it is configured and found, without its drivers.
pub(crate) fn describe(config: &AgentConfig, id: NodeId, http_addr: String) -> Result<Node, StartError> {
    let (client, reserved) = (&config.client, &config.client.reserved);
    let mut node = Node {
        id,
        name: config.name.clone(),
        datacenter: config.datacenter.clone(),
        node_class: client.node_class.clone(),
        node_pool: client.node_pool.clone(),
        http_addr,
        tls_enabled: config.tls.http,
        meta: crate::connect::node_meta().chain(client.meta.clone()).collect(),
        node_resources: NodeResources {
            min_dynamic_port: client.min_dynamic_port,
            max_dynamic_port: client.max_dynamic_port,
            ..NodeResources::default()
        },
        reserved_resources: ReservedResources {
            cpu: Cpu { cpu_shares: reserved.cpu, ..Cpu::default() },
            memory: Memory { memory_mb: reserved.memory, ..Memory::default() },
            disk: Disk { disk_mb: reserved.disk },
            networks: ReservedNetworks { reserved_host_ports: network::ranges(&reserved.reserved_ports) },
        },
        ..Node::default()
    };
    for (name, fingerprint) in FINGERPRINTERS {
        if client.options.allows_fingerprint(name) {
            fingerprint(config, &mut node)?;
        }
    }
    node.attributes.retain(|_, value| !value.is_empty());
    Ok(node)
}

fn set(node: &mut Node, name: &str, value: impl ToString) {
    node.attributes.insert(name.to_owned(), value.to_string());
}

fn architecture(_: &AgentConfig, node: &mut Node) -> Result<(), StartError> {
    // Jobs constrain on Go's names.
    let name = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "x86" => "386",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        "loongarch64" => "loong64",
        other => other,
    };
    set(node, "cpu.arch", name);
    Ok(())
}

fn cgroups(_: &AgentConfig, node: &mut Node) -> Result<(), StartError> {
    if let Some(version) = machine::cgroups_version() {
        set(node, "os.cgroups.version", version);
    }
    Ok(())
}

fn processor(config: &AgentConfig, node: &mut Node) -> Result<(), StartError> {
    let machine::Processor { model, cores, mhz } = machine::processor();
    let client = &config.client;
    if mhz.is_none() && client.cpu_total_compute.is_none() {
        tracing::warn!(
            "assuming {ASSUMED_MHZ} MHz for each core; set client.cpu_total_compute to correct it"
        );
    }
    let total = client.cpu_total_compute.unwrap_or(mhz.unwrap_or(ASSUMED_MHZ).saturating_mul(cores.into()));
    let mut reservable = machine::usable_cores();
    reservable.retain(|core| client.reservable_cores.is_empty() || client.reservable_cores.contains(core));
    let kept = client.reserved.cores.iter().filter(|core| **core < cores).count() as u64;
    let reserved = client.reserved.cpu.saturating_add(total / u64::from(cores) * kept);
    set(node, "cpu.modelname", model);
    set(node, "cpu.frequency", mhz.map(|mhz| mhz.to_string()).unwrap_or_default());
    set(node, "cpu.numcores", cores);
    set(
        node,
        "cpu.reservablecores",
        reservable.iter().filter(|core| !client.reserved.cores.contains(core)).count(),
    );
    set(node, "cpu.totalcompute", total);
    set(node, "cpu.usablecompute", total.saturating_sub(reserved));
    node.node_resources.cpu =
        Cpu { cpu_shares: total, total_cpu_cores: cores, reservable_cpu_cores: reservable, ..Cpu::default() };
    node.reserved_resources.cpu.reserved_cpu_cores.clone_from(&client.reserved.cores);
    node.reserved_resources.cpu.cpu_shares = reserved;
    Ok(())
}

fn host(_: &AgentConfig, node: &mut Node) -> Result<(), StartError> {
    machine::system().into_iter().for_each(|(name, value)| set(node, name, value));
    Ok(())
}

fn bytes_or(configured_mb: Option<u64>, found: u64) -> u64 {
    configured_mb.map_or(found, |mb| mb.saturating_mul(1 << 20))
}

fn memory(config: &AgentConfig, node: &mut Node) -> Result<(), StartError> {
    let total = bytes_or(config.client.memory_total_mb, machine::memory().total);
    set(node, "memory.totalbytes", total);
    node.node_resources.memory.memory_mb = total >> 20;
    Ok(())
}

fn versions(_: &AgentConfig, node: &mut Node) -> Result<(), StartError> {
    set(node, "nomad.version", NOMAD_VERSION);
    set(node, "nomad.service_discovery", true);
    set(node, "yurta.version", env!("CARGO_PKG_VERSION"));
    set(node, "unique.advertise.address", node.http_addr.clone());
    Ok(())
}

fn secrets(_: &AgentConfig, node: &mut Node) -> Result<(), StartError> {
    for provider in ["nomad", "vault"] {
        set(node, &format!("plugins.secrets.{provider}.version"), "1.0.0");
    }
    Ok(())
}

fn signals(_: &AgentConfig, node: &mut Node) -> Result<(), StartError> {
    set(node, "os.signals", SIGNALS);
    Ok(())
}

fn storage(config: &AgentConfig, node: &mut Node) -> Result<(), StartError> {
    let disk = machine::disk(&config.alloc_dir())?;
    let total = bytes_or(config.client.disk_total_mb, disk.size);
    set(node, "unique.storage.volume", disk.device);
    set(node, "unique.storage.bytestotal", total);
    // Free space would count what allocations have written against them a second time after a restart.
    node.node_resources.disk.disk_mb = bytes_or(config.client.disk_free_mb, total) >> 20;
    Ok(())
}

/// Asks every driver whether it works.
pub(crate) async fn probe_drivers(drivers: &Drivers) -> BTreeMap<String, DriverInfo> {
    join_all(drivers.iter().cloned().map(probe)).await.into_iter().collect()
}

async fn probe(driver: Arc<dyn Driver>) -> (String, DriverInfo) {
    let info =
        tokio::time::timeout(DRIVER_TIMEOUT, driver.fingerprint()).await.unwrap_or_else(|_| DriverInfo {
            health_description: format!("No answer within {DRIVER_TIMEOUT:?}"),
            ..DriverInfo::default()
        });
    (driver.traits().name.to_owned(), info)
}

/// Puts the drivers' answers into `node`, and tells whether any is news.
pub(crate) fn set_drivers(node: &mut Node, found: BTreeMap<String, DriverInfo>) -> bool {
    let mut changed = false;
    for (name, info) in found {
        let old = node.drivers.get(&name);
        if old.is_some_and(|old| *old == DriverInfo { update_time: old.update_time, ..info.clone() }) {
            continue;
        }
        let flag = format!("driver.{name}");
        node.attributes
            .retain(|key, _| *key != flag && !old.is_some_and(|old| old.attributes.contains_key(key)));
        node.attributes.extend(info.attributes.clone());
        if info.detected {
            set(node, &flag, 1);
        }
        node.drivers.insert(name, DriverInfo { update_time: Some(Timestamp::now()), ..info });
        changed = true;
    }
    changed
}

/// Notices drivers that come and go, such as a Docker engine that is started after the agent.
pub(crate) async fn watch_drivers(context: Arc<Context>) {
    loop {
        tokio::time::sleep(DRIVER_INTERVAL).await;
        let found = probe_drivers(&context.drivers).await;
        context.node.send_if_modified(|node| set_drivers(node, found));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(edit: impl FnOnce(&mut yurta_config::ClientConfig)) -> Result<Node, StartError> {
        let folder = tempfile::tempdir().unwrap();
        let mut config = AgentConfig::dev();
        config.client.alloc_dir = Some(folder.path().to_owned());
        edit(&mut config.client);
        describe(&config, NodeId::default(), String::new())
    }

    #[test]
    fn configuration_overrides_what_is_found() {
        let node = described(|client| {
            (client.cpu_total_compute, client.memory_total_mb) = (Some(9000), Some(512));
            (client.reserved.cpu, client.reserved.reserved_ports) = (500, vec![22, 80, 81, 82]);
        })
        .unwrap();
        assert_eq!((node.node_resources.cpu.cpu_shares, node.node_resources.memory.memory_mb), (9000, 512));
        assert_eq!(node.attributes["cpu.usablecompute"], "8500");
        assert_eq!(node.attributes["kernel.name"], "linux");
        assert_eq!(node.attributes["unique.network.ip-address"], "127.0.0.1");
        assert_eq!(node.reserved_resources.networks.reserved_host_ports, "22,80-82");
    }

    #[test]
    fn a_denied_fingerprinter_adds_nothing() {
        let node = described(|client| client.options.fingerprint_denylist = vec!["host".into()]).unwrap();
        assert!(!node.attributes.contains_key("kernel.name") && node.attributes.contains_key("cpu.arch"));
    }

    #[test]
    fn an_interface_that_does_not_exist_is_refused() {
        let outcome = described(|client| client.network_interface = Some("absent0".into()));
        assert!(matches!(outcome, Err(StartError::NoInterface { .. })));
    }

    #[test]
    fn a_driver_that_goes_takes_its_attributes_along() {
        let attributes = [("driver.docker.version".to_owned(), "28".to_owned())].into();
        let there = BTreeMap::from([(
            "docker".into(),
            DriverInfo { attributes, detected: true, ..Default::default() },
        )]);
        let mut node = Node::default();
        assert!(set_drivers(&mut node, there.clone()));
        assert_eq!(node.attributes["driver.docker"], "1");
        assert!(!set_drivers(&mut node, there));
        assert!(set_drivers(&mut node, [("docker".into(), DriverInfo::default())].into()));
        assert!(node.attributes.is_empty());
    }
}
