//! Turns `bind_addr`, `addresses`, `advertise` and `ports` into socket addresses.

pub(crate) mod template;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use crate::machine::Network;
use crate::{AgentConfig, Ports};

/// Where an agent listens, and where it tells others to find it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Endpoints {
    /// At least one.
    pub http: Vec<SocketAddr>,
    pub rpc: SocketAddr,
    pub serf: SocketAddr,
    pub advertise_http: SocketAddr,
    pub advertise_rpc: SocketAddr,
    pub advertise_serf: SocketAddr,
}

impl Default for Endpoints {
    /// The usual ports on loopback.
    fn default() -> Self {
        let Ports { http, rpc, serf } = Ports::default();
        let [http, rpc, serf] = [http, rpc, serf].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
        Self { http: vec![http], rpc, serf, advertise_http: http, advertise_rpc: rpc, advertise_serf: serf }
    }
}

/// Why an address in the configuration cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum AddressError {
    #[error(
        "Yurta does not know the template `{0}`; write the address itself, or use GetPrivateIP, GetPublicIP, \
         GetInterfaceIP, or a pipeline of `include`, `exclude`, `limit` and `attr`"
    )]
    Template(String),
    #[error("no interface of this machine matches `{0}`")]
    NoMatch(String),
    #[error("`{0}` is neither an IP address nor a host name that resolves")]
    Unresolved(String),
    #[error("expected one address, found {0}")]
    Count(usize),
    #[error("others cannot reach this agent at {0}; give one of its own addresses")]
    Unspecified(IpAddr),
    #[error(
        "the agent listens on every address, and has no private one to advertise; set `advertise` or `bind_addr`"
    )]
    NothingToAdvertise,
}

/// An error, and the key that it is about.
pub(crate) type Failure = (String, AddressError);

impl Endpoints {
    pub(crate) fn resolve(config: &AgentConfig, network: &Network) -> Result<Self, Failure> {
        let service = |name, bind: &Option<String>, advertise: &Option<String>, port| {
            let (key, text) = match bind {
                Some(text) => (format!("addresses.{name}"), text),
                None => ("bind_addr".to_owned(), &config.bind_addr),
            };
            let (first, all) =
                listeners(text, port, name == "http", network).map_err(|error| (key, error))?;
            let advertised = advertised(advertise.as_deref(), first, config.dev_mode, network);
            Ok::<_, Failure>((first, all, advertised.map_err(|error| (format!("advertise.{name}"), error))?))
        };
        let AgentConfig { addresses, advertise, ports, .. } = config;
        let (_, http, advertise_http) = service("http", &addresses.http, &advertise.http, ports.http)?;
        let (rpc, _, advertise_rpc) = service("rpc", &addresses.rpc, &advertise.rpc, ports.rpc)?;
        let (serf, _, advertise_serf) = service("serf", &addresses.serf, &advertise.serf, ports.serf)?;
        Ok(Self { http, rpc, serf, advertise_http, advertise_rpc, advertise_serf })
    }
}

/// The first of the addresses in `text`, and all of them.
fn listeners(
    text: &str,
    port: u16,
    several: bool,
    network: &Network,
) -> Result<(SocketAddr, Vec<SocketAddr>), AddressError> {
    let mut all = Vec::new();
    for host in template::expand(text, &network.interfaces)?.split_whitespace() {
        let address = SocketAddr::new(host_ip(host, network)?, port);
        if !all.contains(&address) {
            all.push(address);
        }
    }
    match all[..] {
        [first, ..] if several || all.len() == 1 => Ok((first, all)),
        _ => Err(AddressError::Count(all.len())),
    }
}

fn advertised(
    text: Option<&str>,
    bound: SocketAddr,
    dev: bool,
    network: &Network,
) -> Result<SocketAddr, AddressError> {
    let Some(text) = text else {
        if !bound.ip().is_unspecified() {
            return Ok(bound);
        }
        let private = network.interfaces.iter().map(|found| found.ip).find(|ip| template::is_private(*ip));
        let ip =
            private.or(dev.then_some(Ipv4Addr::LOCALHOST.into())).ok_or(AddressError::NothingToAdvertise)?;
        return Ok(SocketAddr::new(ip, bound.port()));
    };
    let text = template::expand(text, &network.interfaces)?;
    let (host, port) = split_port(text.trim());
    match host_ip(host, network)? {
        ip if ip.is_unspecified() => Err(AddressError::Unspecified(ip)),
        ip => Ok(SocketAddr::new(ip, port.unwrap_or(bound.port()))),
    }
}

fn host_ip(host: &str, network: &Network) -> Result<IpAddr, AddressError> {
    let literal = host.trim_matches(['[', ']']).parse().ok();
    literal.or_else(|| (network.look_up)(host)).ok_or_else(|| AddressError::Unresolved(host.to_owned()))
}

fn split_port(address: &str) -> (&str, Option<u16>) {
    match address.rsplit_once(':').map(|(host, port)| (host, port.parse())) {
        Some((host, Ok(port))) if address.parse::<IpAddr>().is_err() => (host, Some(port)),
        _ => (address, None),
    }
}

/// `address` as `host:port`, with `default` if it names no port.
pub(crate) fn with_port(address: &str, default: u16) -> String {
    let (host, port) = split_port(address);
    let port = port.unwrap_or(default);
    host.parse().map_or_else(|_| format!("{host}:{port}"), |ip| SocketAddr::new(ip, port).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::Interface;

    fn network() -> Network {
        let addresses =
            [("eth0", "203.0.113.7"), ("lo", "127.0.0.1"), ("eth1", "10.1.2.3"), ("eth1", "fe80::1")];
        let interface = |(name, ip): (&str, &str)| Interface {
            name: name.into(),
            ip: ip.parse().unwrap(),
            default: name == "eth0",
        };
        let look_up = |host: &str| (host == "known.test").then(|| [10, 9, 9, 9].into());
        Network { interfaces: addresses.map(interface).into(), look_up }
    }

    #[test]
    fn templates_pick_an_interface() {
        for (text, expected) in [
            ("{{ GetPrivateIP }}:80", "10.1.2.3:80"),
            ("{{GetPublicIP}}", "203.0.113.7"),
            ("127.0.0.1 {{ GetInterfaceIP \"eth1\" }}", "127.0.0.1 10.1.2.3"),
            ("{{ GetDefaultInterfaces | attr \"name\" }}", "eth0"),
            (
                "{{ GetAllInterfaces | include \"network\" \"9.0.0.0/8|10.0.0.0/8\" | attr `address` }}",
                "10.1.2.3",
            ),
            ("{{ GetAllInterfaces | exclude \"name\" \"^eth\" | limit 1 | attr \"address\" }}", "127.0.0.1"),
        ] {
            assert_eq!(template::expand(text, &network().interfaces).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn a_template_that_is_not_understood_is_never_guessed_at() {
        let expand = |text| template::expand(text, &network().interfaces);
        for text in [
            "{{ GetPrivateIP",
            "{{ GetAllInterfaces }}",
            "{{ GetAllInterfaces | sort \"size\" | attr \"address\" }}",
        ] {
            assert!(matches!(expand(text), Err(AddressError::Template(_))), "{text}");
        }
        assert!(matches!(expand("{{ GetInterfaceIP \"wg0\" }}"), Err(AddressError::NoMatch(_))));
    }

    #[test]
    fn an_agent_bound_to_everything_advertises_its_private_address() {
        let mut config = AgentConfig::default();
        config.addresses.http = Some("127.0.0.1 ::1".into());
        config.advertise.serf = Some("known.test:99".into());
        let found = Endpoints::resolve(&config, &network()).unwrap();
        assert_eq!(found.http, ["127.0.0.1:4646".parse().unwrap(), "[::1]:4646".parse().unwrap()]);
        let shown = [found.rpc, found.advertise_http, found.advertise_rpc, found.advertise_serf]
            .map(|a| a.to_string());
        assert_eq!(shown, ["0.0.0.0:4647", "127.0.0.1:4646", "10.1.2.3:4647", "10.9.9.9:99"]);
    }

    #[test]
    fn an_address_that_nobody_could_reach_is_refused() {
        let mut config = AgentConfig::default();
        let alone = Network { interfaces: Vec::new(), ..network() };
        assert_eq!(Endpoints::resolve(&config, &alone).unwrap_err().1, AddressError::NothingToAdvertise);
        config.advertise.rpc = Some("0.0.0.0".into());
        assert_eq!(Endpoints::resolve(&config, &network()).unwrap_err().0, "advertise.rpc");
    }

    #[test]
    fn a_server_without_a_port_gets_the_default() {
        let completed =
            ["a.test", "a.test:1", "::1", "[::1]:1", "[::1]"].map(|address| with_port(address, 4647));
        assert_eq!(completed, ["a.test:4647", "a.test:1", "[::1]:4647", "[::1]:1", "[::1]:4647"]);
    }
}
