//! What tasks get from outside their folders: a group's network, the settings that resolve names, and volumes.
//!
//! All that is known of an allocation's network is in `network/` beside its record, so tearing it down needs
//! only the allocation's ID.

mod fingerprint;
mod names;
mod network;
mod volumes;

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, SocketAddr};

use yurta_driver::{DriverError, GroupNetwork, TaskLaunch};
use yurta_model::{Allocation, NetworkStatus, Resolver};
use yurta_network::Connection;

pub(crate) use self::fingerprint::{offer_networks, offer_volumes};
pub(crate) use self::network::{set_up, tear_down};
use crate::alloc::TaskSpec;
use crate::context::Context;

/// Fills in the `${...}` of a text.
pub(crate) type Fill<'a> = &'a (dyn Fn(&str) -> String + Sync);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot set up the group's network: {0}")]
    Network(#[from] yurta_network::Error),
    #[error("cannot set up the group's network: {0}")]
    Owner(#[from] DriverError),
    #[error("cannot write the files of the group's network: {0}")]
    Files(#[from] io::Error),
    #[error("the network's `hostname` comes to {0:?}, which is no DNS name of at most 64 characters")]
    Hostname(String),
    #[error("a `volume_mount` names the volume {0:?}, which the group does not have")]
    NoVolume(String),
    #[error("this node has no host volume {0:?}: add a `host_volume` block to its configuration")]
    NoHostVolume(String),
    #[error("the path of the host volume {name:?} cannot be used: {cause}")]
    VolumePath { name: String, cause: io::Error },
}

impl Error {
    /// Whether another start may go better.
    pub(crate) fn is_retryable(&self) -> bool {
        match self {
            Self::Network(error) => error.is_retryable(),
            Self::Owner(error) => error.is_retryable(),
            Self::Files(_) | Self::VolumePath { .. } => true,
            Self::Hostname(_) | Self::NoVolume(_) | Self::NoHostVolume(_) => false,
        }
    }
}

/// An allocation's network, ready for tasks. The default is the host's.
#[derive(Clone, Debug, Default)]
pub(crate) struct Attached {
    network: Option<GroupNetwork>,
    /// `None` in the modes `host` and `none`.
    connection: Option<Connection>,
}

impl Attached {
    /// What the servers are told.
    pub(crate) fn status(&self) -> Option<NetworkStatus> {
        let Connection { interface, addresses, dns } = self.connection.clone()?;
        let text = |address: Option<IpAddr>| address.map(|address| address.to_string()).unwrap_or_default();
        let resolver = Resolver { servers: dns.nameservers, searches: dns.search, options: dns.options };
        Some(NetworkStatus {
            interface_name: interface,
            address: text(self.address()),
            address_ipv6: text(addresses.into_iter().find(IpAddr::is_ipv6)),
            dns: Some(resolver).filter(|resolver| *resolver != Resolver::default()),
        })
    }

    /// The variables that say where each port is inside the network.
    pub(crate) fn env(&self, allocation: &Allocation) -> BTreeMap<String, String> {
        let Some((connection, address)) = self.connection.as_ref().zip(self.address()) else {
            return BTreeMap::new();
        };
        let mut variables = BTreeMap::new();
        for port in &allocation.allocated_resources.shared.ports {
            let values = [
                ("INTERFACE", connection.interface.clone()),
                ("IP", address.to_string()),
                ("ADDR", SocketAddr::new(address, port.inner()).to_string()),
            ];
            let label = crate::task::clean(&port.label);
            variables.extend(values.map(|(kind, value)| (format!("NOMAD_ALLOC_{kind}_{label}"), value)));
        }
        variables
    }

    /// Gives a task its volumes and the network, and completes its `dns`.
    pub(crate) fn apply(
        &self,
        launch: &mut TaskLaunch,
        context: &Context,
        allocation: &Allocation,
        task: &TaskSpec,
        fill: Fill<'_>,
    ) -> Result<(), Error> {
        let (group, offered) = (task.spec.group(), &context.config.host_volumes);
        launch.attachments.mounts = volumes::mounts(group, task, allocation.name_index(), offered, fill)?;
        launch.attachments.network = self.network.clone();
        let driver = context.drivers.get(&task.driver).filter(|driver| driver.traits().own_root);
        if let Some((network, driver)) = self.network.as_ref().zip(driver) {
            let suggested = self.connection.as_ref().map(|connection| &connection.dns);
            launch.dns = names::resolver(launch.dns.take(), suggested, names::servers_behind_stub);
            // Docker names a host that was given no name after the container that holds its network.
            let made_up =
                driver.network_owner().and(network.container.as_deref()).and_then(|id| id.get(..12));
            if let Some(hostname) = network.hostname.as_deref().or(made_up) {
                let file = network::folder(context, allocation.id).join(format!("hosts-{}", task.name));
                std::fs::write(&file, names::hosts(hostname, self.address()))?;
                launch.attachments.hosts = Some(file);
            }
        }
        Ok(())
    }

    /// The IPv4 address, or else any.
    fn address(&self) -> Option<IpAddr> {
        self.connection.as_ref()?.addresses.iter().copied().min_by_key(IpAddr::is_ipv6)
    }
}

#[cfg(test)]
mod tests {
    use yurta_model::PortMapping;

    use super::*;

    #[test]
    fn a_connection_shows_in_the_status_and_in_each_ports_variables() {
        let addresses = ["fd00::2", "10.0.0.2"].map(|text| text.parse().unwrap()).into();
        let connection = Connection { interface: "eth0".into(), addresses, ..Connection::default() };
        let attached = Attached { network: None, connection: Some(connection) };
        let status = attached.status().unwrap();
        assert_eq!((&*status.address, &*status.address_ipv6, status.dns), ("10.0.0.2", "fd00::2", None));

        let mut allocation = Allocation::default();
        let port = PortMapping { label: "web-ui".into(), value: 20_000, to: 80, host_ip: "192.0.2.1".into() };
        std::sync::Arc::make_mut(&mut allocation.allocated_resources).shared.ports.push(port);
        assert_eq!(attached.env(&allocation)["NOMAD_ALLOC_ADDR_web_ui"], "10.0.0.2:80");
        assert!(Attached::default().env(&allocation).is_empty() && Attached::default().status().is_none());
    }
}
