//! Makes a group's network, finds it again, and removes it.

use std::collections::BTreeMap;
use std::io;
use std::net::IpAddr;
use std::path::PathBuf;

use yurta_config::ClientConfig;
use yurta_driver::{Driver, GroupNetwork, NetworkId, NetworkOwner, Progress};
use yurta_model::{AllocId, Allocation, PortMapping};
use yurta_network::{Endpoint, Forward, Lock, Network, Request, namespace};

use super::{Attached, Error, Fill};
use crate::alloc::Spec;
use crate::context::Context;
use crate::store;

/// The kernel's limit.
const MAX_HOSTNAME: usize = 64;

pub(super) fn folder(context: &Context, id: AllocId) -> PathBuf {
    context.store.folder(id).join("network")
}

fn endpoint(context: &Context, id: AllocId) -> Endpoint {
    let (boot_id, search_path) = (context.host.boot_id.clone(), context.config.cni_path.clone());
    Endpoint::new(id.to_string(), folder(context, id), boot_id, search_path)
}

/// Who keeps the namespace alive.
enum Holder<'a> {
    Driver(&'a dyn NetworkOwner, NetworkId),
    File(PathBuf),
}

impl<'a> Holder<'a> {
    /// Each of `drivers` that can hold one, and then the node itself.
    fn all(context: &Context, alloc: AllocId, drivers: impl Iterator<Item = &'a dyn Driver>) -> Vec<Self> {
        let of_driver = |driver: &'a dyn Driver| {
            let state_dir = folder(context, alloc).join(driver.traits().name);
            Some(Self::Driver(driver.network_owner()?, NetworkId { alloc, state_dir }))
        };
        drivers.filter_map(of_driver).chain([Self::File(namespace::path(&alloc.to_string()))]).collect()
    }

    async fn find(&self, hostname: Option<&str>) -> Result<Option<GroupNetwork>, Error> {
        match self {
            Self::Driver(owner, id) => Ok(owner.recover(id).await?),
            Self::File(path) => Ok(namespace::exists(path).then(|| own(path.clone(), hostname))),
        }
    }

    async fn create(&self, hostname: Option<&str>, progress: Progress<'_>) -> Result<GroupNetwork, Error> {
        match self {
            Self::Driver(owner, id) => Ok(owner.create(id, hostname, progress).await?),
            Self::File(path) => Ok(namespace::create(path).map(|()| own(path.clone(), hostname))?),
        }
    }

    async fn destroy(&self) -> io::Result<()> {
        match self {
            Self::Driver(owner, id) => owner.destroy(id).await.map_err(io::Error::other),
            Self::File(path) => namespace::remove(path).map_err(io::Error::other),
        }
    }
}

fn own(path: PathBuf, hostname: Option<&str>) -> GroupNetwork {
    GroupNetwork { path, container: None, hostname: hostname.map(String::from) }
}

/// Finds the allocation's network, or makes it if it was never finished or has gone. It is safe to cancel, and to
/// call for several tasks at once.
pub(crate) async fn set_up(
    context: &Context,
    allocation: &Allocation,
    spec: &Spec,
    fill: Fill<'_>,
    progress: Progress<'_>,
) -> Result<Attached, Error> {
    let (id, group) = (allocation.id, spec.group());
    let Some(block) = group.networks.iter().find(|network| !network.is_host()) else {
        return Ok(Attached::default());
    };
    let hostname = hostname(fill(&block.hostname))?;
    store::make_private(&folder(context, id))?;
    let _lock = Lock::take(&folder(context, id).join("lock")).await?;

    let is_used = |driver: &&dyn Driver| group.tasks.iter().any(|task| task.driver == driver.traits().name);
    let holder = Holder::all(context, id, context.drivers.iter().map(|it| &**it).filter(is_used)).remove(0);
    let endpoint = endpoint(context, id);
    let network = match holder.find(hostname.as_deref()).await? {
        Some(network) => network,
        None => {
            // First, so that a crash cannot leave the old connection on record beside the new namespace.
            endpoint.disconnect().await?;
            holder.create(hostname.as_deref(), progress).await?
        }
    };
    let mut connection = endpoint.connection()?;
    if connection.is_none() && block.mode != "none" {
        let own = block.cni.iter().flat_map(|cni| &cni.args).map(|(name, value)| (name.clone(), fill(value)));
        let ports = &allocation.allocated_resources.shared.ports;
        let request = Request {
            network: Network::of(&context.config, &block.mode)?,
            namespace: network.path.clone(),
            arguments: own.chain(identity(allocation, spec)).collect(),
            forwards: ports.iter().map(|port| forward(port, &context.config)).collect(),
        };
        connection = Some(endpoint.connect(&request).await?);
    }
    Ok(Attached { network: Some(network), connection })
}

/// Removes all of the allocation's network, however far it got. It needs no record of the allocation.
pub(crate) async fn tear_down(context: &Context, id: AllocId) -> io::Result<()> {
    let folder = folder(context, id);
    if !folder.try_exists()? {
        return Ok(());
    }
    let _lock = Lock::take(&folder.join("lock")).await?;
    endpoint(context, id).disconnect().await.map_err(io::Error::other)?;
    for holder in Holder::all(context, id, context.drivers.iter().map(|it| &**it)) {
        holder.destroy().await?;
    }
    crate::os::folders::remove(&folder)
}

fn hostname(name: String) -> Result<Option<String>, Error> {
    if name.len() > MAX_HOSTNAME || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
        return Err(Error::Hostname(name));
    }
    Ok(Some(name).filter(|name| !name.is_empty()))
}

/// Tells plugins whose network it is. A job cannot pose as another by setting these itself.
fn identity(allocation: &Allocation, spec: &Spec) -> BTreeMap<String, String> {
    let all = [
        ("NOMAD_REGION", &spec.job().region),
        ("NOMAD_NAMESPACE", &allocation.namespace),
        ("NOMAD_JOB_ID", &spec.job().id),
        ("NOMAD_GROUP_NAME", &allocation.task_group),
        ("NOMAD_ALLOC_ID", &allocation.id.to_string()),
    ];
    all.into_iter().map(|(name, value)| (name.to_owned(), value.replace([';', '='], "_"))).collect()
}

/// A node that names no host networks forwards from all of its addresses, as Nomad does. One that gives out ports
/// on loopback, as in development, keeps them there.
fn forward(port: &PortMapping, config: &ClientConfig) -> Forward {
    let everywhere = config.bind_wildcard_default_host_network && config.host_networks.is_empty();
    let host_ip =
        port.host_ip.parse().ok().filter(|ip: &IpAddr| !everywhere || ip.is_loopback() || ip.is_ipv6());
    Forward { host_ip, host_port: port.value, inner_port: port.inner() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_keeps_to_its_address_once_the_node_tells_its_networks_apart() {
        let bound = |ip: &str, config: &ClientConfig| {
            let port = PortMapping { host_ip: ip.into(), value: 8080, ..PortMapping::default() };
            forward(&port, config).host_ip.is_some()
        };
        let mut config = ClientConfig::default();
        assert!(!bound("192.0.2.1", &config) && bound("127.0.0.1", &config));
        assert!(bound(
            "192.0.2.1",
            &ClientConfig { bind_wildcard_default_host_network: false, ..config.clone() }
        ));
        config.host_networks.insert("private".into(), Default::default());
        assert!(bound("192.0.2.1", &config));
    }

    #[test]
    fn a_hostname_is_checked_after_it_is_filled_in() {
        assert_eq!(hostname(String::new()).unwrap(), None);
        assert_eq!(hostname("db-0.shop".into()).unwrap().unwrap(), "db-0.shop");
        for bad in ["db-${unset}", "a\n10.0.0.1 b", &"a".repeat(65)] {
            assert!(hostname(bad.into()).is_err(), "{bad}");
        }
    }
}
