//! What plugins say of a connection.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::Deserialize;
use serde_json::Value;

use crate::plugin::INTERFACE;

/// How a namespace is connected.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Connection {
    /// The interface inside the namespace.
    pub interface: String,
    /// Its addresses. A network may give none.
    pub addresses: Vec<IpAddr>,
    pub dns: Dns,
}

/// How a network wants names resolved.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Dns {
    pub nameservers: Vec<String>,
    pub search: Vec<String>,
    pub options: Vec<String>,
}

impl Connection {
    /// Reads a result of any version of the protocol.
    pub(crate) fn of(result: &Value) -> Self {
        let interface_of =
            |ip: &Value| result["interfaces"].get(usize::try_from(ip["interface"].as_u64()?).ok()?);
        let is_inside =
            |interface: &Value| interface["sandbox"].as_str().is_some_and(|path| !path.is_empty());
        let address = |text: &Value| Some(text.as_str()?.parse::<IpNet>().ok()?.addr());
        let listed = result["ips"].as_array().into_iter().flatten();
        let mut found: Vec<_> = listed
            .filter(|ip| interface_of(ip).is_none_or(is_inside))
            .map(|ip| (interface_of(ip).and_then(|interface| interface["name"].as_str()), &ip["address"]))
            .chain(["ip4", "ip6"].map(|family| (None, &result[family]["ip"])))
            .filter_map(|(name, text)| Some((name.unwrap_or(INTERFACE), address(text)?)))
            .filter(|(_, address)| !address.is_loopback())
            .collect();
        found.sort_by_key(|(name, _)| *name != INTERFACE);
        let interface = found.first().map_or(INTERFACE, |(name, _)| name);
        Self {
            interface: interface.to_owned(),
            addresses: found.iter().filter(|(name, _)| *name == interface).map(|(_, ip)| *ip).collect(),
            dns: Dns::deserialize(&result["dns"]).unwrap_or_default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn addresses_of_the_host_and_of_loopback_are_not_the_allocations() {
        let found = Connection::of(&json!({
            "interfaces": [{"name": "br0"}, {"name": "lo", "sandbox": "/n"}, {"name": "net1", "sandbox": "/n"}],
            "ips": [
                {"interface": 0, "address": "10.0.0.1/24"}, {"interface": 1, "address": "127.0.0.1/8"},
                {"interface": 2, "address": "10.0.0.2/24"}, {"interface": 2, "address": "fd00::2/64"},
            ],
            "dns": {"nameservers": ["10.0.0.53"]},
        }));
        assert_eq!(format!("{} {:?}", found.interface, found.addresses), "net1 [10.0.0.2, fd00::2]");
        assert_eq!(found.dns.nameservers, ["10.0.0.53"]);
    }

    #[test]
    fn old_and_odd_results_are_read() {
        let addresses = |result| format!("{:?}", Connection::of(&result).addresses);
        assert_eq!(addresses(json!({"ip4": {"ip": "10.0.0.2/24"}})), "[10.0.0.2]");
        assert_eq!(addresses(json!({"ips": [{"interface": 9, "address": "10.0.0.3/8"}, 4]})), "[10.0.0.3]");
        assert_eq!(addresses(json!({"ips": "none", "interfaces": 1, "dns": []})), "[]");
    }
}
