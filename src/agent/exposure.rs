//! What an agent leaves open to the network.

use std::net::SocketAddr;

use yurta_config::AgentConfig;

/// One warning for each protection that is missing where the agent listens beyond loopback.
pub(super) fn warnings(config: &AgentConfig) -> Vec<String> {
    let endpoints = &config.endpoints;
    let rpc = if config.server.enabled { &[endpoints.rpc, endpoints.serf][..] } else { &[] };
    let mut warnings = Vec::new();
    for (service, addresses, gaps) in
        [("the API", &endpoints.http[..], api_gaps(config)), ("RPC", rpc, rpc_gaps(config))]
    {
        let open = addresses.iter().filter(|address| !address.ip().to_canonical().is_loopback());
        let open = open.map(SocketAddr::to_string).collect::<Vec<_>>().join(" and ");
        if !open.is_empty() {
            warnings.extend(gaps.iter().map(|gap| format!("INSECURE: {service} listens on {open} {gap}")));
        }
    }
    warnings
}

fn api_gaps(config: &AgentConfig) -> Vec<&'static str> {
    let tls = &config.tls;
    let acls = match (config.acl.enabled, tls.http && tls.verify_https_client) {
        (true, _) => None,
        (false, false) => {
            Some("without ACLs: whoever reaches it can run any program on any node. Set `acl.enabled`")
        }
        (false, true) => Some(
            "without ACLs: whoever holds any certificate of the cluster can run any program on any node. Set `acl.enabled`",
        ),
    };
    let plain = "without TLS: tokens, jobs and variables cross the network in the clear. Set `tls.http`";
    acls.into_iter().chain((!tls.http).then_some(plain)).collect()
}

fn rpc_gaps(config: &AgentConfig) -> Vec<&'static str> {
    let tls = &config.tls;
    let gaps = [
        (
            !tls.rpc,
            "without mutual TLS: whoever reaches it can register as a node and be given work and its secrets, with or without ACLs. Set `tls.rpc`",
        ),
        (
            tls.rpc && tls.rpc_upgrade_mode,
            "with TLS optional: whoever reaches it can register as a node and be given work and its secrets. Unset `tls.rpc_upgrade_mode`",
        ),
        (
            tls.rpc && !tls.verify_server_hostname,
            "without checking roles: a certificate of another region is let in, and a node's can pose as a server's. Set `tls.verify_server_hostname` on every agent",
        ),
        (
            !config.acl.enabled,
            "without ACLs: whoever it lets in can use the whole API through it. Set `acl.enabled`",
        ),
    ];
    gaps.into_iter().filter_map(|(is_open, gap)| is_open.then_some(gap)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The settings that the warnings ask for, after `weaken` has changed a secure server on all addresses.
    fn advice(weaken: impl FnOnce(&mut AgentConfig)) -> Vec<String> {
        let mut config = AgentConfig::default();
        let any = SocketAddr::from(([0, 0, 0, 0], 1));
        (config.endpoints.http, config.endpoints.rpc, config.endpoints.serf) = (vec![any], any, any);
        (config.server.enabled, config.acl.enabled) = (true, true);
        (config.tls.http, config.tls.rpc, config.tls.verify_server_hostname) = (true, true, true);
        weaken(&mut config);
        warnings(&config).iter().map(|warning| warning.split('`').nth(1).unwrap().to_owned()).collect()
    }

    #[test]
    fn exactly_what_is_missing_is_named() {
        assert_eq!(advice(|_| ()), [""; 0]);
        assert_eq!(advice(|c| c.tls.http = false), ["tls.http"]);
        assert_eq!(advice(|c| c.tls.rpc = false), ["tls.rpc"]);
        assert_eq!(advice(|c| c.tls.rpc_upgrade_mode = true), ["tls.rpc_upgrade_mode"]);
        assert_eq!(advice(|c| c.tls.verify_server_hostname = false), ["tls.verify_server_hostname"]);
        assert_eq!(advice(|c| c.acl.enabled = false), ["acl.enabled"; 2]);
    }

    #[test]
    fn loopback_and_ports_that_are_not_served_need_no_warning() {
        let local = "[::ffff:127.0.0.1]:1".parse().unwrap();
        assert_eq!(advice(|c| (c.endpoints.http, c.tls.http) = (vec![local], false)), [""; 0]);
        assert_eq!(advice(|c| (c.server.enabled, c.tls.rpc) = (false, false)), [""; 0]);
        assert_eq!(advice(|c| (c.endpoints.rpc, c.tls.rpc) = (local, false)), ["tls.rpc"]);
    }
}
