//! The addresses that ports can be given out on.

use std::collections::BTreeMap;
use std::net::IpAddr;

use yurta_config::{AgentConfig, HostNetwork};
use yurta_model::{Node, NodeAddress, NodeNetwork};

use crate::StartError;
use crate::os::machine;

const ASSUMED_MBITS: u64 = 1000;

pub(super) fn fingerprint(config: &AgentConfig, node: &mut Node) -> Result<(), StartError> {
    let usable = if_addrs::get_if_addrs()?.into_iter().filter(|interface| !interface.is_link_local());
    let mut addresses: Vec<_> = usable.map(|interface| (interface.name.clone(), interface.ip())).collect();
    addresses.sort_by_key(|(_, ip)| rank(*ip, config.client.prefers_ipv6));
    let configured = config.client.network_interface.clone();
    let first = || addresses.first().map(|(name, _)| name.clone());
    let default = configured.or_else(machine::default_interface).or_else(first).unwrap_or_default();
    let Some((_, ip)) = addresses.iter().find(|(name, _)| *name == default) else {
        return Err(StartError::NoInterface { name: default });
    };
    super::set(node, "unique.network.ip-address", ip);
    node.node_resources.node_networks = networks(&addresses, &default, &config.client.host_networks);
    for network in &mut node.node_resources.node_networks {
        let (mac_address, speed) = machine::link(&network.device);
        network.mac_address = mac_address.unwrap_or_default();
        network.speed = speed.unwrap_or(ASSUMED_MBITS);
    }
    Ok(())
}

/// Of the addresses of an interface, tasks get the one that ranks first.
fn rank(ip: IpAddr, prefers_ipv6: bool) -> (bool, bool) {
    (ip.is_loopback(), ip.is_ipv6() != prefers_ipv6)
}

/// Names each address after the host networks that it is in. The default interface comes first.
fn networks(
    addresses: &[(String, IpAddr)],
    default: &str,
    named: &BTreeMap<String, HostNetwork>,
) -> Vec<NodeNetwork> {
    let mut by_device = BTreeMap::<_, Vec<_>>::new();
    for (device, ip) in addresses {
        let matching = named.iter().filter(|(_, network)| {
            network.cidr.is_none_or(|cidr| cidr.contains(ip))
                && network.interface.as_ref().is_none_or(|interface| interface == device)
        });
        let implied =
            (device == default && !named.contains_key("default")).then_some(("default", String::new()));
        let aliases = matching.map(|(alias, network)| (alias.as_str(), ranges(&network.reserved_ports)));
        for (alias, reserved_ports) in implied.into_iter().chain(aliases) {
            by_device.entry((device != default, device)).or_default().push(NodeAddress {
                family: if ip.is_ipv4() { "ipv4" } else { "ipv6" }.to_owned(),
                alias: alias.to_owned(),
                address: ip.to_string(),
                reserved_ports,
            });
        }
    }
    let network = |((_, device), addresses): ((bool, &String), _)| NodeNetwork {
        mode: "host".to_owned(),
        device: device.clone(),
        addresses,
        ..NodeNetwork::default()
    };
    by_device.into_iter().map(network).collect()
}

/// Sorted ports as in `22,8000-8100`.
pub(crate) fn ranges(ports: &[u16]) -> String {
    let run = |run: &[u16]| match run {
        [first, .., last] => format!("{first}-{last}"),
        single => single.iter().map(u16::to_string).collect(),
    };
    ports.chunk_by(|port, next| port.checked_add(1) == Some(*next)).map(run).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_preferred_family_comes_first_but_never_loopback() {
        let ips: [IpAddr; 4] = ["::1", "127.0.0.1", "2001:db8::1", "10.0.0.5"].map(|ip| ip.parse().unwrap());
        let first = |prefers_ipv6| ips.into_iter().min_by_key(|ip| rank(*ip, prefers_ipv6)).unwrap();
        assert_eq!([first(false), first(true)], [ips[3], ips[2]]);
    }

    #[test]
    fn addresses_take_the_names_of_their_host_networks() {
        let addresses = [("eth0", "10.0.0.5"), ("eth1", "192.0.2.7"), ("eth2", "198.51.100.1")]
            .map(|(device, ip)| (device.to_owned(), ip.parse().unwrap()));
        let private =
            HostNetwork { cidr: "10.0.0.0/8".parse().ok(), reserved_ports: vec![22], interface: None };
        let found = networks(&addresses, "eth1", &[("private".to_owned(), private)].into());
        let all = found.iter().flat_map(|network| &network.addresses);
        let all: Vec<_> = all.map(|one| (&*one.alias, &*one.address, &*one.reserved_ports)).collect();
        assert_eq!(all, [("default", "192.0.2.7", ""), ("private", "10.0.0.5", "22")]);
    }
}
