//! Turns `service` blocks into the instances and probes that they stand for, whatever their provider.

use aws_lc_rs::digest::{SHA256, digest};
use yurta_job::{AddressMode, Check, CheckKind, Service};
use yurta_model::Allocation;

use super::address::{self, Addresses, Endpoint};
use super::probe::{Probe, Request};

/// The group or task that services belong to.
pub(super) struct Owner<'a> {
    pub(super) allocation: &'a Allocation,
    /// Empty for the group.
    pub(super) task: &'a str,
    pub(super) addresses: Addresses,
    /// Fills in `${...}`.
    pub(super) fill: &'a dyn Fn(&str) -> String,
}

/// A service as it is advertised.
#[derive(Debug)]
pub(super) struct Instance {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) tags: Vec<String>,
    pub(super) endpoint: Endpoint,
    pub(super) checks: Vec<Planned>,
}

/// A check as it is run.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Planned {
    /// The same for as long as its service keeps its ID and the check its name.
    pub(super) id: String,
    pub(super) name: String,
    pub(super) service: String,
    pub(super) probe: Probe,
    pub(super) block: Check,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("service {service:?} cannot be registered: {cause}")]
    Address { service: String, cause: address::Error },
    #[error("service {0:?} cannot be registered: a name is up to 63 letters, digits and inner dashes")]
    Name(String),
}

fn is_dns_label(name: &str) -> bool {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    is_plain && (1..64).contains(&name.len()) && name.trim_matches('-') == name
}

impl Owner<'_> {
    pub(super) fn resolve(&self, service: &Service) -> Result<Instance, Error> {
        let (fill, allocation) = (self.fill, self.allocation);
        let (name, port) = (fill(&service.name), fill(&service.port_label));
        if !self.task.is_empty() && !is_dns_label(&name) {
            return Err(Error::Name(name));
        }
        let endpoint = self.addresses.find(service.address_mode, &fill(&service.address), &port);
        let endpoint = endpoint.map_err(|cause| Error::Address { service: name.clone(), cause })?;
        let id = match self.task {
            "" => format!("_nomad-task-{}-group-{}-{name}-{port}", allocation.id, allocation.task_group),
            task => format!("_nomad-task-{}-{task}-{name}-{port}", allocation.id),
        };
        let uses_canary_tags = allocation.is_canary() && !service.canary_tags.is_empty();
        let tags = if uses_canary_tags { &service.canary_tags } else { &service.tags };
        let plan = |(place, check): (usize, &Check)| {
            let namesakes = service.checks.iter().take(place).filter(|it| it.name == check.name).count();
            let identity = format!("{id}\0{}\0{}\0{namesakes}", service.task_name, check.name);
            Planned {
                id: hex::encode(digest(&SHA256, identity.as_bytes())).chars().take(32).collect(),
                name: fill(&check.name),
                service: name.clone(),
                probe: self.probe(service, check),
                block: check.clone(),
            }
        };
        let checks = service.checks.iter().enumerate().map(plan).collect();
        Ok(Instance { id, name, tags: tags.iter().map(|tag| fill(tag)).collect(), endpoint, checks })
    }

    /// Where a check is aimed.
    pub(super) fn target(&self, service: &Service, check: &Check) -> Result<Endpoint, address::Error> {
        let port = if check.port_label.is_empty() { &service.port_label } else { &check.port_label };
        let (mode, address) = match check.address_mode {
            Some(mode) => (mode, String::new()),
            None => (AddressMode::Host, (self.fill)(&service.address)),
        };
        self.addresses.find(mode, &address, &(self.fill)(port))
    }

    fn probe(&self, service: &Service, check: &Check) -> Probe {
        match (self.target(service, check), check.kind) {
            (Err(error), _) => Probe::Impossible(error.to_string()),
            (Ok(endpoint), CheckKind::Tcp) => Probe::Tcp(endpoint),
            (Ok(endpoint), CheckKind::Http) => Probe::Http(self.request(check, &endpoint)),
            (Ok(_), kind) => Probe::Impossible(format!("only Consul runs {} checks", kind.as_str())),
        }
    }

    pub(super) fn request(&self, check: &Check, endpoint: &Endpoint) -> Request {
        let fill = self.fill;
        let or = |text: &str, default: &str| fill(if text.is_empty() { default } else { text });
        let path = fill(&check.path);
        let path = path.strip_prefix('/').unwrap_or(&path);
        let headers = check.header.iter().flat_map(|(name, all)| all.iter().map(move |value| (name, value)));
        Request {
            method: or(&check.method, "GET").to_uppercase(),
            url: format!("{}://{endpoint}/{path}", or(&check.protocol, "http")),
            headers: headers.map(|(name, value)| (fill(name), fill(value))).collect(),
            body: fill(&check.body),
            skips_verification: check.tls_skip_verify,
        }
    }
}

#[cfg(test)]
mod tests {
    use yurta_model::PortMapping;

    use super::*;

    fn resolve(task: &str, service: &Service) -> Instance {
        let allocation = Allocation { task_group: "app".into(), ..Default::default() };
        let http = PortMapping { label: "http".into(), value: 80, to: 0, host_ip: "10.0.0.2".into() };
        let addresses = Addresses { ports: vec![http], ..Default::default() };
        let fill = |text: &str| text.replace("${x}", "blue");
        Owner { allocation: &allocation, task, addresses, fill: &fill }.resolve(service).unwrap()
    }

    fn web(checks: Vec<Check>) -> Service {
        Service { name: "web-${x}".into(), port_label: "http".into(), checks, ..Default::default() }
    }

    fn tcp() -> Check {
        Check { kind: CheckKind::Tcp, ..Default::default() }
    }

    #[test]
    fn the_id_names_the_owner_the_service_and_the_port() {
        assert!(resolve("", &web(vec![])).id.ends_with("-group-app-web-blue-http"));
        assert!(resolve("main", &web(vec![])).id.ends_with("0-main-web-blue-http"));
    }

    #[test]
    fn a_check_follows_the_services_address_unless_it_has_a_mode() {
        let checks = vec![tcp(), Check { address_mode: Some(AddressMode::Host), ..tcp() }];
        let checks = resolve("", &Service { address: "${x}.example".into(), ..web(checks) }).checks;
        let at = |host: &str| Probe::Tcp(Endpoint { host: host.into(), port: 80 });
        assert_eq!([&checks[0].probe, &checks[1].probe], [&at("blue.example"), &at("10.0.0.2")]);
        assert_ne!(checks[0].id, checks[1].id, "checks of one name are told apart");
    }

    #[test]
    fn a_path_cannot_change_the_host() {
        let check =
            Check { kind: CheckKind::Http, path: "@${x}?a=b".into(), protocol: "https".into(), ..tcp() };
        let url = "https://10.0.0.2:80/@blue?a=b".to_owned();
        let expected = Probe::Http(Request { method: "GET".into(), url, ..Default::default() });
        assert_eq!(resolve("", &web(vec![check])).checks[0].probe, expected);
    }
}
