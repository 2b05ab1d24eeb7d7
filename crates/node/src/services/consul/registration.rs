//! Writes a service and its checks in Consul's terms.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use yurta_consul::{Probe, Registration, TaggedAddress, Weights};
use yurta_job::{Check, CheckKind, Service};

use crate::services::address;
use crate::services::resolve::{Instance, Owner, Planned};

/// What a script check's TTL allows beyond one run, so that a restart of the agent does not fail it.
const TTL_SLACK: Duration = Duration::from_secs(30);

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Error {
    #[error("check {check:?} has no address: {cause}")]
    Check { check: String, cause: address::Error },
    #[error("the tagged address {0:?} is neither a host nor a host and a port")]
    TaggedAddress(String),
}

/// Its checks are in the order of the instance's.
pub(super) fn of(owner: &Owner<'_>, service: &Service, instance: &Instance) -> Result<Registration, Error> {
    let (fill, port) = (owner.fill, instance.endpoint.port);
    let uses_canary_meta = owner.allocation.is_canary() && !service.canary_meta.is_empty();
    let meta = if uses_canary_meta { &service.canary_meta } else { &service.meta };
    let mut meta: BTreeMap<_, _> = meta.iter().map(|(key, value)| (fill(key), fill(value))).collect();
    // Consul's web UI shows where a service comes from by this.
    meta.insert("external-source".to_owned(), "nomad".to_owned());
    let tagged =
        service.tagged_addresses.iter().map(|(key, text)| Ok((fill(key), tagged(&fill(text), port)?)));
    Ok(Registration {
        id: instance.id.clone(),
        name: instance.name.clone(),
        kind: service.kind.clone(),
        tags: instance.tags.clone(),
        enable_tag_override: service.enable_tag_override,
        address: instance.endpoint.host.clone(),
        port,
        meta,
        tagged_addresses: tagged.collect::<Result<_, _>>()?,
        weights: service.weights.as_ref().map(|it| Weights { passing: it.passing, warning: it.warning }),
        checks: instance
            .checks
            .iter()
            .map(|planned| check(owner, service, planned))
            .collect::<Result<_, _>>()?,
        ..Registration::default()
    })
}

/// An address with no port has the service's.
fn tagged(text: &str, port: u16) -> Result<TaggedAddress, Error> {
    let bare = |host: &str| host.trim_matches(['[', ']']).to_owned();
    match text.rsplit_once(':').filter(|_| bare(text).parse::<IpAddr>().is_err()) {
        None => Ok(TaggedAddress { address: bare(text), port }),
        Some((host, port)) => {
            let port = port.parse().map_err(|_| Error::TaggedAddress(text.to_owned()))?;
            Ok(TaggedAddress { address: bare(host), port })
        }
    }
}

fn check(owner: &Owner<'_>, service: &Service, planned: &Planned) -> Result<yurta_consul::Check, Error> {
    let block = &planned.block;
    let probe =
        probe(owner, service, block).map_err(|cause| Error::Check { check: planned.name.clone(), cause })?;
    // Consul keeps a result for as long as the ID stays. So the ID covers what is probed, and not how often.
    let identity = serde_json::json!([planned.id, probe, block.command, block.args, block.task_name]);
    let hash = hex::encode(digest(&SHA256, identity.to_string().as_bytes()));
    let mut check = yurta_consul::Check {
        id: format!("_nomad-check-{hash:.40}"),
        name: planned.name.clone(),
        probe,
        notes: (owner.fill)(&block.notes),
        status: block.initial_status.clone(),
        success_before_passing: block.success_before_passing,
        failures_before_warning: block.failures_before_warning,
        failures_before_critical: block.failures_before_critical,
        ..Default::default()
    };
    if block.kind == CheckKind::Script {
        let ttl = block.interval.to_std().max(block.timeout.to_std()).saturating_add(TTL_SLACK);
        check.ttl = format!("{}s", ttl.as_secs());
    } else {
        (check.interval, check.timeout) = (block.interval.to_string(), block.timeout.to_string());
    }
    Ok(check)
}

fn probe(owner: &Owner<'_>, service: &Service, check: &Check) -> Result<Probe, address::Error> {
    let (fill, target) = (owner.fill, || owner.target(service, check));
    let tls = || Probe {
        tls_server_name: fill(&check.tls_server_name),
        tls_skip_verify: check.tls_skip_verify,
        ..Probe::default()
    };
    Ok(match check.kind {
        CheckKind::Script => Probe::default(),
        CheckKind::Tcp => Probe { tcp: target()?.to_string(), ..Probe::default() },
        CheckKind::Grpc => {
            let grpc = format!("{}/{}", target()?, fill(&check.grpc_service));
            Probe { grpc, grpc_use_tls: check.grpc_use_tls, ..tls() }
        }
        CheckKind::Http => {
            let request = owner.request(check, &target()?);
            let mut header = BTreeMap::<_, Vec<_>>::new();
            request.headers.into_iter().for_each(|(name, value)| header.entry(name).or_default().push(value));
            Probe { http: request.url, method: request.method, header, body: request.body, ..tls() }
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use yurta_model::{Allocation, PortMapping};

    use super::*;
    use crate::services::address::Addresses;

    fn written(check: Check) -> Result<Value, Error> {
        let http = PortMapping { label: "http".into(), value: 80, to: 0, host_ip: "10.0.0.2".into() };
        let addresses = Addresses { ports: vec![http], ..Default::default() };
        let fill = |text: &str| text.replace("${x}", "blue");
        let owner = Owner { allocation: &Allocation::default(), task: "", addresses, fill: &fill };
        let service = Service {
            name: "web".into(),
            port_label: "http".into(),
            checks: vec![check],
            ..Default::default()
        };
        of(&owner, &service, &owner.resolve(&service).unwrap()).map(|it| json!(it.checks[0]))
    }

    fn every(seconds: u64, kind: CheckKind) -> Check {
        let interval = Duration::from_secs(seconds).into();
        Check { kind, interval, timeout: Duration::from_secs(2).into(), ..Default::default() }
    }

    #[test]
    fn each_kind_of_check_has_its_own_keys() {
        assert_eq!(written(every(5, CheckKind::Tcp)).unwrap()["TCP"], "10.0.0.2:80");
        let grpc = Check { grpc_service: "${x}".into(), grpc_use_tls: true, ..every(5, CheckKind::Grpc) };
        let grpc = written(grpc).unwrap();
        assert_eq!(
            json!([grpc["GRPC"], grpc["GRPCUseTLS"], grpc["Interval"]]),
            json!(["10.0.0.2:80/blue", true, "5s"])
        );
        let header = [("X".into(), vec!["${x}".into(), "b".into()])].into();
        let http = written(Check { path: "/up".into(), header, ..every(5, CheckKind::Http) }).unwrap();
        assert_eq!(
            json!([http["HTTP"], http["Header"]]),
            json!(["http://10.0.0.2:80/up", {"X": ["blue", "b"]}])
        );
        let script = written(every(5, CheckKind::Script)).unwrap();
        assert_eq!(json!([script["TTL"], script["Interval"]]), json!(["35s", null]));
    }

    #[test]
    fn a_check_keeps_its_id_until_it_probes_something_else() {
        let id = |seconds, path: &str| {
            written(Check { path: path.into(), ..every(seconds, CheckKind::Http) }).unwrap()["CheckID"].take()
        };
        assert_eq!(id(5, "/a"), id(9, "/a"));
        assert_ne!(id(5, "/a"), id(5, "/b"));
    }

    #[test]
    fn a_check_without_an_address_is_named() {
        let outcome = written(Check { port_label: "htp".into(), ..every(5, CheckKind::Tcp) });
        assert!(matches!(outcome, Err(Error::Check { .. })));
    }

    #[test]
    fn a_tagged_address_may_have_a_port_of_its_own() {
        let parts = |text| tagged(text, 80).map(|it| (it.address, it.port)).ok();
        for (text, host, port) in
            [("a", "a", 80), ("a:1", "a", 1), ("fd00::1", "fd00::1", 80), ("[::1]:2", "::1", 2)]
        {
            assert_eq!(parts(text), Some((host.to_owned(), port)));
        }
        assert_eq!(parts("a:b"), None);
    }
}
