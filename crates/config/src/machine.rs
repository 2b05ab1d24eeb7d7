//! What the configuration needs to know about the machine.

use std::net::{IpAddr, ToSocketAddrs};

/// One address of a network interface.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Interface {
    pub(crate) name: String,
    pub(crate) ip: IpAddr,
    /// Whether the default route leaves through it.
    pub(crate) default: bool,
}

/// The machine's network, as far as addresses in the configuration depend on it.
pub(crate) struct Network {
    /// That of the default route first, then IPv4 before IPv6.
    pub(crate) interfaces: Vec<Interface>,
    pub(crate) look_up: fn(&str) -> Option<IpAddr>,
}

impl Network {
    /// If the interfaces cannot be listed there are none, which an address that needs one reports.
    pub(crate) fn detect() -> Self {
        let routes = std::fs::read_to_string("/proc/net/route").unwrap_or_default();
        let default = default_route(&routes);
        let describe = |found: if_addrs::Interface| Interface {
            ip: found.ip(),
            default: Some(found.name.as_str()) == default,
            name: found.name,
        };
        let mut interfaces: Vec<_> =
            if_addrs::get_if_addrs().unwrap_or_default().into_iter().map(describe).collect();
        interfaces.sort_by_key(|interface| (!interface.default, interface.ip.is_ipv6()));
        Self { interfaces, look_up }
    }
}

fn default_route(table: &str) -> Option<&str> {
    table.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        // The destination and the mask. A VPN often adds a route to 0.0.0.0/1.
        [interface, "00000000", _, _, _, _, _, "00000000", ..] => Some(interface),
        _ => None,
    })
}

fn look_up(host: &str) -> Option<IpAddr> {
    (host, 0).to_socket_addrs().ok()?.map(|address| address.ip()).min_by_key(IpAddr::is_ipv6)
}

pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_route_to_half_of_all_addresses_is_not_the_default() {
        let table = "tun0 00000000 0100080A 0003 0 0 0 00000080 0 0 0\n\
                     eth0 00000000 0102A8C0 0003 0 0 0 00000000 0 0 0";
        assert_eq!(super::default_route(table), Some("eth0"));
    }
}
