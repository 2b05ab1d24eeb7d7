//! Advertises the agent in Consul, and finds the servers there.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use yurta_config::AgentConfig;
use yurta_consul::{Check, Claim, Client, Probe, Registrar, Registration, Scope, SetupError, Wanted};

/// The key of the meta that tells this region's servers from other regions', and from Nomad's.
const REGION_KEY: &str = "yurta-region";
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How long a stop waits for Consul to hear of it.
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(2);
const CLAIM: &str = "agent";

/// The agent's own dealings with Consul.
pub(super) struct Presence {
    config: Arc<AgentConfig>,
    registrar: Arc<Registrar>,
    /// The same after a restart, and for no other agent on the machine.
    identity: String,
    work: JoinSet<()>,
}

impl Presence {
    /// Nothing is sent yet.
    pub(super) fn new(config: &Arc<AgentConfig>) -> Result<Self, SetupError> {
        let place =
            format!("{}\0{}\0{}", config.name, config.server_dir().display(), config.state_dir().display());
        let identity = uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_OID, place.as_bytes()).simple().to_string();
        let registrar = Registrar::new(Client::new(&config.consul.default)?, format!("agent-{identity}"));
        Ok(Self { config: config.clone(), registrar: Arc::new(registrar), identity, work: JoinSet::new() })
    }

    /// Registers the agent's services as soon as there is a Consul, and keeps them there.
    pub(super) fn advertise(&mut self) {
        if !self.config.consul.default.auto_advertise || !self.config.looks_for_consul() {
            return;
        }
        let wanted = |service| Wanted { scope: Scope::default(), service };
        let services = services(&self.config, &self.identity).into_iter().map(wanted).collect();
        let registrar = self.registrar.clone();
        self.work.spawn(async move {
            // Most machines have no Consul, which is no outage to warn of.
            let mut pause = FIRST_PAUSE;
            while !registrar.client().is_consul().await {
                wait(&mut pause).await;
            }
            registrar.claim(CLAIM, Claim { services, ..Claim::default() });
            match registrar.run().await {}
        });
    }

    /// For as long as the agent `is_alone`, passes the RPC addresses of the region's other servers to `join`.
    pub(super) fn discover<Joined: Future<Output = ()> + Send>(
        &mut self,
        is_alone: impl Fn() -> bool + Send + 'static,
        join: impl Fn(Vec<String>) -> Joined + Send + 'static,
    ) {
        if !self.config.looks_for_consul() {
            return;
        }
        let (client, config) = (self.registrar.client().clone(), self.config.clone());
        self.work.spawn(async move {
            let own = config.server.enabled.then(|| config.endpoints.advertise_rpc.to_string());
            let (mut pause, mut logged) = (FIRST_PAUSE, None);
            loop {
                if is_alone() {
                    let name = &client.config().server_service_name;
                    let mut found = client.addresses_of(name, "rpc", (REGION_KEY, &config.region)).await;
                    found.iter_mut().for_each(|all| all.retain(|address| Some(address) != own.as_ref()));
                    if logged.as_ref() != Some(&found) {
                        log_discovery(&config, &found);
                        logged = Some(found.clone());
                    }
                    if let Some(addresses) = found.ok().filter(|all| !all.is_empty()) {
                        join(addresses).await;
                    }
                    wait(&mut pause).await;
                } else {
                    pause = FIRST_PAUSE;
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        });
    }

    /// Takes the agent's services out of Consul, if it answers soon.
    pub(super) async fn withdraw(mut self) {
        self.registrar.claim(CLAIM, Claim::default());
        tokio::time::timeout(FAREWELL_TIMEOUT, self.registrar.settled()).await.ok();
        self.work.shutdown().await;
    }
}

async fn wait(pause: &mut Duration) {
    tokio::time::sleep(*pause).await;
    *pause = (*pause * 2).min(LONGEST_PAUSE);
}

fn log_discovery(config: &AgentConfig, found: &Result<Vec<String>, yurta_consul::Error>) {
    let has_other_way = config.server.enabled || !config.client.server_addresses().is_empty();
    match found {
        Ok(servers) if !servers.is_empty() => {
            tracing::info!(servers = servers.join(","), "found servers in Consul")
        }
        _ if has_other_way => tracing::debug!("found no server in Consul"),
        Ok(_) => tracing::warn!(
            "Consul knows no server of region {:?} yet, and `client.servers` names none",
            config.region
        ),
        Err(error) => tracing::warn!("`client.servers` names no server, and none can be looked up: {error}"),
    }
}

/// Nomad's services: `http` for each role, and `rpc` and `serf` for a server.
fn services(config: &AgentConfig, identity: &str) -> Vec<Registration> {
    let (consul, at) = (&config.consul.default, &config.endpoints);
    let http = at.http.first().copied().unwrap_or(at.advertise_http);
    let all = [
        ("server", "http", &consul.server_http_check_name, http, at.advertise_http),
        ("server", "rpc", &consul.server_rpc_check_name, at.rpc, at.advertise_rpc),
        ("server", "serf", &consul.server_serf_check_name, at.serf, at.advertise_serf),
        ("client", "http", &consul.client_http_check_name, http, at.advertise_http),
    ];
    let service =
        |(role, tag, check_name, bound, advertised): (&str, &str, &String, SocketAddr, SocketAddr)| {
            let (is_on, name, failures_before_warning, failures_before_critical) = if role == "server" {
                let (warning, critical) =
                    (consul.server_failures_before_warning, consul.server_failures_before_critical);
                (config.server.enabled, &consul.server_service_name, warning, critical)
            } else {
                let (warning, critical) =
                    (consul.client_failures_before_warning, consul.client_failures_before_critical);
                (config.client.enabled, &consul.client_service_name, warning, critical)
            };
            let target = if consul.checks_use_advertise { advertised } else { reachable(bound) };
            let check = probe(config, role, tag, target).map(|probe| Check {
                id: format!("_nomad-check-{identity}-{role}-{tag}"),
                name: check_name.clone(),
                probe,
                interval: "10s".to_owned(),
                timeout: "6s".to_owned(),
                failures_before_warning,
                failures_before_critical,
                ..Check::default()
            });
            let meta = [("external-source", "nomad"), (REGION_KEY, &config.region)];
            is_on.then(|| Registration {
                id: format!("_nomad-{role}-{identity}-{tag}"),
                name: name.clone(),
                tags: [tag.to_owned()].into_iter().chain(consul.tags.clone()).collect(),
                address: advertised.ip().to_string(),
                port: advertised.port(),
                meta: BTreeMap::from(meta.map(|(key, value)| (key.to_owned(), value.to_owned()))),
                checks: check.into_iter().collect(),
                ..Registration::default()
            })
        };
    all.into_iter().filter_map(service).collect()
}

/// There is none for an API that asks for a client certificate, since Consul has none to show.
fn probe(config: &AgentConfig, role: &str, tag: &str, target: SocketAddr) -> Option<Probe> {
    if tag != "http" {
        return Some(Probe { tcp: target.to_string(), ..Probe::default() });
    }
    let tls = &config.tls;
    let http = format!("{}://{target}/v1/agent/health?type={role}", if tls.http { "https" } else { "http" });
    (!(tls.http && tls.verify_https_client)).then(|| Probe {
        http,
        tls_skip_verify: tls.http,
        ..Probe::default()
    })
}

fn reachable(bound: SocketAddr) -> SocketAddr {
    match bound.ip() {
        IpAddr::V4(ip) if ip.is_unspecified() => (Ipv4Addr::LOCALHOST, bound.port()).into(),
        IpAddr::V6(ip) if ip.is_unspecified() => (Ipv6Addr::LOCALHOST, bound.port()).into(),
        _ => bound,
    }
}
