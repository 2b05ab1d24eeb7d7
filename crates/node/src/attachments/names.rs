//! How tasks in a network of their own resolve names.

use std::fs;
use std::net::IpAddr;

use yurta_driver::Dns;

/// Where systemd-resolved lists the servers that it asks.
const UPSTREAM: &str = "/run/systemd/resolve/resolv.conf";

/// The group's `dns` block, or else what the plugins suggest. If neither names a server, `fallback` may.
pub(super) fn resolver(
    asked: Option<Dns>,
    suggested: Option<&yurta_network::Dns>,
    fallback: impl FnOnce() -> Vec<String>,
) -> Option<Dns> {
    let suggested = suggested.cloned().unwrap_or_default();
    let mut dns = asked.unwrap_or(Dns {
        servers: suggested.nameservers,
        searches: suggested.search,
        options: suggested.options,
    });
    if dns.servers.is_empty() {
        dns.servers = fallback();
    }
    [&dns.servers, &dns.searches, &dns.options].iter().any(|list| !list.is_empty()).then_some(dns)
}

/// The real name servers of a host that asks a stub on loopback, which no other namespace can reach.
pub(super) fn servers_behind_stub() -> Vec<String> {
    let reachable = |path| reachable_servers(&fs::read_to_string(path).unwrap_or_default());
    if reachable("/etc/resolv.conf").is_empty() { reachable(UPSTREAM) } else { Vec::new() }
}

fn reachable_servers(resolv_conf: &str) -> Vec<String> {
    let servers =
        resolv_conf.lines().filter_map(|line| line.strip_prefix("nameserver")?.split_whitespace().next());
    servers
        .filter(|server| server.parse().is_ok_and(|ip: IpAddr| !ip.is_loopback()))
        .map(String::from)
        .collect()
}

/// The text of `/etc/hosts`.
pub(super) fn hosts(hostname: &str, address: Option<IpAddr>) -> String {
    let address = address.unwrap_or(IpAddr::from([127, 0, 1, 1]));
    format!("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n{address}\t{hostname}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_job_wins_over_the_plugins_and_they_over_the_host() {
        let suggested = yurta_network::Dns { nameservers: vec!["plugin".into()], ..Default::default() };
        let asked = Dns { servers: vec!["job".into()], ..Dns::default() };
        let servers = |asked, suggested| resolver(asked, suggested, || vec!["host".into()]).unwrap().servers;
        assert_eq!(servers(Some(asked), Some(&suggested)), ["job"]);
        assert_eq!(servers(None, Some(&suggested)), ["plugin"]);
        assert_eq!(servers(Some(Dns::default()), None), ["host"]);
        assert!(resolver(None, None, Vec::new).is_none());
    }

    #[test]
    fn a_server_on_loopback_is_out_of_reach() {
        let text =
            "# nameserver 10.0.0.9\nnameserver 127.0.0.53\nnameserver\t10.0.0.1 # main\nnameserver ::1";
        assert_eq!(reachable_servers(text), ["10.0.0.1"]);
    }
}
