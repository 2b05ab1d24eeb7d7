//! Pushes to a node the data that a template reads.

use std::collections::{BTreeMap, BTreeSet};

use yurta_model::{ServiceRegistration, ServiceTags, Variable, VariableMeta};
use yurta_rpc::{Channel, DataAnswer, DataQuery, Fault, FaultKind, Reply, Workload};
use yurta_state::State;

use super::access::Subject;
use crate::nodes::Caller;
use crate::{Server, Topic};

/// Answers at once and whenever the answer differs, until the node closes the channel. A slow node is sent only
/// the latest answer.
pub(crate) async fn serve_watch(
    server: &Server,
    caller: &Caller,
    channel: Channel,
    workload: &Workload,
    query: &DataQuery,
) {
    let (mut reader, mut writer) = channel.split();
    let mut session = caller.node.subscribe();
    let push = async {
        let namespace = server.snapshot().allocs().get(&workload.alloc).map(|alloc| alloc.namespace.clone());
        let mut watch = server.watch([Topic::Alloc(workload.alloc), Topic::Acl, topic(query, namespace)]);
        let mut told = None;
        loop {
            let answer = answer(server, caller, workload, query);
            if told.as_ref() != Some(&answer) && writer.send(told.insert(answer)).await.is_err() {
                return;
            }
            tokio::select! {
                () = watch.changed() => {}
                _ = session.changed() => {}
            }
        }
    };
    tokio::select! {
        () = push => {}
        _ = reader.receive::<()>() => {}
    }
}

fn topic(query: &DataQuery, own_namespace: Option<String>) -> Topic {
    match (query.clone(), own_namespace) {
        (DataQuery::Variable { namespace, path }, _) => Topic::Variable { namespace, path },
        (DataQuery::Variables { .. }, _) => Topic::Variables,
        (DataQuery::Service { name }, Some(namespace)) => Topic::Service { namespace, name },
        (DataQuery::Service { .. } | DataQuery::Services, _) => Topic::Services,
    }
}

fn answer(server: &Server, caller: &Caller, workload: &Workload, query: &DataQuery) -> Reply<DataAnswer> {
    let state = server.snapshot();
    let subject = Subject::of_caller(&state, caller, workload)?;
    let permissions = server.0.config.acl.enabled.then(|| server.0.authority.of_workload(&state, &subject).1);
    let may = |namespace: &str, path: &str, capability| {
        permissions.as_ref().is_none_or(|permissions| permissions.on_variable(namespace, path, capability))
    };
    let own = &subject.alloc.namespace;
    Ok(match query {
        DataQuery::Variable { namespace, path } if !may(namespace, path, yurta_acl::Variable::Read) => {
            let reason =
                "Permission denied: attach a policy that reads it to the job, with `acl policy apply -job`";
            return Err(Fault::new(FaultKind::Forbidden, reason));
        }
        DataQuery::Variable { namespace, path } => {
            let sealed = state.variables().get(&(namespace.clone(), path.clone()));
            let opened = sealed.map(|sealed| server.open(sealed)).transpose();
            let opened = opened.map_err(|error| Fault::new(FaultKind::Internal, error.to_string()))?;
            DataAnswer::Variable(
                opened.map(|variable| Variable { meta: unlocked(&variable.meta), ..variable }),
            )
        }
        DataQuery::Variables { namespace, prefix } => {
            let from = state.variables().range((namespace.clone(), prefix.clone())..);
            let rows = from.take_while(|(key, _)| key.0 == *namespace && key.1.starts_with(prefix));
            let rows = rows.filter(|((_, path), _)| may(namespace, path, yurta_acl::Variable::List));
            DataAnswer::Variables(rows.map(|(_, sealed)| unlocked(&sealed.meta)).collect())
        }
        DataQuery::Service { name } => DataAnswer::Service(
            state.instances(own, Some(name)).map(|instance| ServiceRegistration::clone(instance)).collect(),
        ),
        DataQuery::Services => DataAnswer::Services(service_tags(&state, own)),
    })
}

/// Whoever knows a lock's ID can release it.
fn unlocked(meta: &VariableMeta) -> VariableMeta {
    VariableMeta { lock: None, ..meta.clone() }
}

fn service_tags(state: &State, namespace: &str) -> Vec<ServiceTags> {
    let mut by_name = BTreeMap::<_, BTreeSet<_>>::new();
    for instance in state.instances(namespace, None) {
        by_name.entry(&instance.service_name).or_default().extend(&instance.tags);
    }
    let services = by_name.into_iter().map(|(name, tags)| ServiceTags {
        service_name: name.clone(),
        tags: tags.into_iter().cloned().collect(),
    });
    services.collect()
}
