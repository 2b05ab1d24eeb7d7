//! The services that a node asks for Consul tokens for, and their identities.

use yurta_job::{Job, Service};
use yurta_model::{Allocation, Claims, ConsulPlace, Holder, Timestamp};
use yurta_rpc::{Fault, FaultKind, Reply, ServiceRef, SignedIdentity};
use yurta_state::State;

use super::access::node_of;
use super::extra::extra_claims;
use super::identity::{common_claims, sign};
use crate::Server;
use crate::nodes::Caller;

/// A service of an allocation that may be running.
pub(crate) struct ServiceSubject<'a> {
    pub alloc: &'a Allocation,
    pub job: &'a Job,
    pub service: &'a Service,
    pub place: ConsulPlace<'a>,
}

impl<'a> ServiceSubject<'a> {
    /// The service, if the caller holds the session of its node.
    pub(crate) fn of_caller(state: &'a State, caller: &Caller, asked: &ServiceRef) -> Reply<Self> {
        let node = node_of(caller)?;
        Self::find(state, asked).filter(|subject| subject.alloc.node_id == node).ok_or_else(|| {
            let ServiceRef { alloc, name, .. } = asked;
            Fault::new(
                FaultKind::Forbidden,
                format!("this node has no live allocation {alloc} with a service {name:?}"),
            )
        })
    }

    fn find(state: &'a State, asked: &ServiceRef) -> Option<Self> {
        let alloc = state.allocs().get(&asked.alloc).filter(|alloc| !alloc.client_status.is_terminal())?;
        let job = &state.version_of(alloc)?.spec;
        let group = job.group(&alloc.task_group)?;
        let of_tasks =
            group.tasks.iter().flat_map(|task| task.services.iter().map(move |it| (it, Some(task))));
        let (service, task) = (group.services.iter().map(|it| (it, None)).chain(of_tasks))
            .find(|(it, _)| Holder::service_key(it) == asked.key && could_become(&it.name, &asked.name))?;
        let place = ConsulPlace::of(job, group, task, Some(service));
        Some(Self { alloc, job, service, place })
    }
}

/// Only the node can fill in `${...}`. It is held to what the job spells out around those.
fn could_become(written: &str, name: &str) -> bool {
    let Some((start, rest)) = written.split_once("${") else { return written == name };
    let mut literals: Vec<_> =
        rest.split("${").map(|part| part.split_once('}').map_or("", |it| it.1)).collect();
    let end = literals.pop().unwrap_or_default();
    let middle = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    middle
        .and_then(|middle| literals.iter().try_fold(middle, |left, it| Some(left.split_once(it)?.1)))
        .is_some()
}

pub(crate) async fn sign_service_identity(
    server: &Server,
    caller: &Caller,
    asked: &ServiceRef,
) -> Reply<SignedIdentity> {
    let (state, config) = (server.snapshot(), &server.0.config);
    let ServiceSubject { alloc, job, service, place } = ServiceSubject::of_caller(&state, caller, asked)?;
    let missing = || Fault::new(FaultKind::NotFound, format!("service {:?} has no identity", asked.name));
    let identity = service.identity.as_ref().ok_or_else(missing)?;
    let pattern = config.consul.get(place.cluster).and_then(|it| it.service_identity.as_ref());
    let claims = Claims {
        service: asked.name.clone(),
        consul_namespace: place.namespace.to_owned(),
        extra_claims: extra_claims(pattern, &state, alloc, job, None),
        ..common_claims(config, alloc, job, &asked.name, identity, Timestamp::now())
    };
    sign(server, claims).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_may_fill_in_a_name_but_not_choose_it() {
        for (written, name, fits) in [
            ("web", "web", true),
            ("web", "billing", false),
            ("web-${meta.rack}", "web-7", true),
            ("web-${meta.rack}", "billing", false),
            ("${a}-db-${b}.x", "1-db-2.x", true),
            ("${a}-db-${b}.x", "1-web-2.x", false),
            ("ab${x}ba", "aba", false),
        ] {
            assert_eq!(could_become(written, name), fits, "{written} {name}");
        }
    }
}
