//! Where a service is advertised, and where a check is aimed.

use std::collections::BTreeMap;
use std::net::IpAddr;

use yurta_job::AddressMode;
use yurta_model::{NetworkStatus, PortMapping};

/// The addresses by which a group or a task can be reached.
#[derive(Clone, Default)]
pub(super) struct Addresses {
    /// The node's own.
    pub(super) host: String,
    pub(super) ports: Vec<PortMapping>,
    /// The allocation's network, unless it is the host's.
    pub(super) network: Option<NetworkStatus>,
    /// The one that the task's driver reports.
    pub(super) driver: Option<IpAddr>,
    /// Whether the driver wants that one advertised.
    pub(super) prefers_driver: bool,
    /// The ports that the driver maps itself, which win over `to`.
    pub(super) driver_ports: BTreeMap<String, u16>,
}

/// A host and a port. The port is zero if none was asked for.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Endpoint {
    pub(super) host: String,
    pub(super) port: u16,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(super) enum Error {
    #[error("port {0:?} is neither a number nor a label of the `network` block")]
    UnknownPort(String),
    #[error("address_mode \"alloc\" needs a `network` whose mode is \"bridge\" or \"cni/NAME\"")]
    NoNetwork,
    #[error("address_mode \"alloc_ipv6\" needs a `network` that gives the allocation an IPv6 address")]
    NoIpv6,
    #[error("address_mode \"driver\" needs a task with an address of its own; use \"host\"")]
    NoDriverAddress,
}

impl Addresses {
    /// Resolves `port`, a label or a number. An `address` that is not empty takes the place of the host.
    pub(super) fn find(&self, mode: AddressMode, address: &str, port: &str) -> Result<Endpoint, Error> {
        let follows_driver = mode == AddressMode::Auto && address.is_empty() && self.prefers_driver;
        let own = self.own(if follows_driver { AddressMode::Driver } else { mode })?;
        let mapping = self.ports.iter().find(|mapping| mapping.label == port);
        let number = match mapping {
            Some(mapping) if own.is_some() => self.driver_ports.get(port).copied().unwrap_or(mapping.inner()),
            Some(mapping) => mapping.value,
            None if port.is_empty() => 0,
            None => {
                port.parse().ok().filter(|it| *it > 0).ok_or_else(|| Error::UnknownPort(port.to_owned()))?
            }
        };
        let on_host = || mapping.map_or(&self.host, |mapping| &mapping.host_ip).clone();
        let host = if address.is_empty() { own.unwrap_or_else(on_host) } else { address.to_owned() };
        Ok(Endpoint { host, port: number })
    }

    /// The address that `mode` asks for, unless that is the host's.
    fn own(&self, mode: AddressMode) -> Result<Option<String>, Error> {
        let inside = |pick: fn(&NetworkStatus) -> &String| {
            self.network.as_ref().map(pick).filter(|address| !address.is_empty()).cloned()
        };
        let found = match mode {
            AddressMode::Auto | AddressMode::Host => return Ok(None),
            AddressMode::Alloc => inside(|it| &it.address).ok_or(Error::NoNetwork),
            AddressMode::AllocIpv6 => inside(|it| &it.address_ipv6).ok_or(Error::NoIpv6),
            AddressMode::Driver => self.driver.map(|ip| ip.to_string()).ok_or(Error::NoDriverAddress),
        };
        found.map(Some)
    }
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

#[cfg(test)]
mod tests {
    use AddressMode::{Alloc, AllocIpv6, Auto, Driver, Host};

    use super::*;

    fn on_host() -> Addresses {
        let http = PortMapping { label: "http".into(), value: 20080, to: 80, host_ip: "10.0.0.2".into() };
        Addresses { host: "10.0.0.1".into(), ports: vec![http], ..Addresses::default() }
    }

    #[test]
    fn each_mode_picks_its_address_and_its_side_of_the_port() {
        let network = NetworkStatus {
            address: "172.26.0.5".into(),
            address_ipv6: "fd00::5".into(),
            ..Default::default()
        };
        let all = Addresses { network: Some(network), driver: Some([172, 17, 0, 9].into()), ..on_host() };
        for (mode, address, port, expected) in [
            (Auto, "", "http", "10.0.0.2:20080"),
            (Host, "", "http", "10.0.0.2:20080"),
            (Host, "", "8080", "10.0.0.1:8080"),
            (Auto, "db.example", "http", "db.example:20080"),
            (Auto, "db.example", "5432", "db.example:5432"),
            (Auto, "db.example", "", "db.example:0"),
            (Alloc, "", "http", "172.26.0.5:80"),
            (Alloc, "", "81", "172.26.0.5:81"),
            (AllocIpv6, "", "http", "[fd00::5]:80"),
            (Driver, "", "http", "172.17.0.9:80"),
        ] {
            assert_eq!(all.find(mode, address, port).unwrap().to_string(), expected);
        }
    }

    #[test]
    fn auto_follows_a_driver_that_asks_for_it() {
        let (driver, driver_ports) = (Some([172, 18, 0, 2].into()), [("http".into(), 8080)].into());
        let all = Addresses { driver, prefers_driver: true, driver_ports, ..on_host() };
        let find = |mode, address| all.find(mode, address, "http").unwrap().to_string();
        assert_eq!(
            [find(Auto, ""), find(Auto, "a"), find(Host, "")],
            ["172.18.0.2:8080", "a:20080", "10.0.0.2:20080"]
        );
    }

    #[test]
    fn what_is_missing_is_named() {
        for port in ["htp", "0", "65536", "-1"] {
            assert_eq!(on_host().find(Auto, "", port), Err(Error::UnknownPort(port.into())));
        }
        assert_eq!(on_host().find(Alloc, "", "http"), Err(Error::NoNetwork));
        assert_eq!(on_host().find(AllocIpv6, "", "http"), Err(Error::NoIpv6));
        assert_eq!(on_host().find(Driver, "", "http"), Err(Error::NoDriverAddress));
    }
}
