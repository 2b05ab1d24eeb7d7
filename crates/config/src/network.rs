//! The values of the `client` block's settings for networks.

use std::net::Ipv4Addr;
use std::path::PathBuf;

use ipnet::{IpNet, Ipv4Net};
use yurta_hcl::{Mismatch, Value};

use crate::ClientConfig;
use crate::reader::Reader;

pub(crate) const BRIDGE_SUBNET: IpNet = IpNet::V4(Ipv4Net::new_assert(Ipv4Addr::new(172, 26, 64, 0), 20));
/// Where the plugins' own releases go, and then where Debian's packages do.
pub(crate) const CNI_PATH: &str = "/opt/cni/bin:/usr/lib/cni";
/// The kernel's limit.
const MAX_INTERFACE_NAME: usize = 15;

pub(crate) fn folders(list: &str) -> Vec<PathBuf> {
    list.split(':').filter(|folder| !folder.is_empty()).map(PathBuf::from).collect()
}

pub(crate) fn search_path(value: &Value) -> Result<Vec<PathBuf>, Mismatch> {
    Ok(folders(&value.to_text()?))
}

pub(crate) fn check(client: &ClientConfig, reader: &mut Reader) {
    let name = &client.bridge_network_name;
    let is_name = name.len() <= MAX_INTERFACE_NAME
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    reader.require(
        is_name,
        "client.bridge_network_name",
        "must be 1 to 15 letters, digits, dashes, dots and underscores",
    );
    // A gateway and one allocation must fit.
    let is_subnet =
        |subnet: IpNet| subnet == subnet.trunc() && subnet.prefix_len() + 2 <= subnet.max_prefix_len();
    let subnet = client.bridge_network_subnet;
    let usable = subnet.addr().is_ipv4() && is_subnet(subnet);
    reader.require(
        usable,
        "client.bridge_network_subnet",
        "must be an IPv4 subnet, such as \"172.26.64.0/20\"",
    );
    let usable =
        client.bridge_network_subnet_ipv6.is_none_or(|subnet| subnet.addr().is_ipv6() && is_subnet(subnet));
    reader.require(
        usable,
        "client.bridge_network_subnet_ipv6",
        "must be an IPv6 subnet, such as \"fd00:a110::/80\"",
    );
}
