//! The catalog of services.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use yurta_model::api::NamespaceServices;
use yurta_model::{AllocId, ServiceRegistration, ServiceTags};
use yurta_server::Topic;
use yurta_state::{Op, ServiceKey, State};

use super::{allocations, jobs};
use crate::blocking::Stamp;
use crate::call::{Call, Reply};
use crate::error::Result;
use crate::paging::{Page, Pair, Sieve};
use crate::query::Query;

type Instance<'a> = &'a Arc<ServiceRegistration>;

fn stamp<'a>(state: &State, instances: impl Iterator<Item = Instance<'a>>) -> Stamp {
    Stamp::of(instances.map(|instance| instance.modify_index), state.services().index())
}

pub(crate) async fn list(call: Call) -> Reply {
    let reply = |call: &Call, state: &State| {
        let (query, sieve) = (&call.query, Sieve::of::<ServiceRegistration>(&call.query)?);
        let mut tags: BTreeMap<&str, BTreeMap<&str, BTreeSet<&String>>> = BTreeMap::new();
        for instance in state.services().values() {
            let (namespace, name) = (&instance.namespace, &instance.service_name);
            let is_asked_for = query.one_namespace().is_none_or(|asked| asked == namespace)
                && name.starts_with(query.prefix());
            if is_asked_for && call.permissions().reads_services(namespace) && sieve.passes(|| instance)? {
                tags.entry(namespace).or_default().entry(name).or_default().extend(&instance.tags);
            }
        }
        let entry = |(name, tags): (&str, BTreeSet<&String>)| ServiceTags {
            service_name: name.to_owned(),
            tags: tags.into_iter().cloned().collect(),
        };
        let rows = tags.into_iter().collect();
        let page = Page::cut(query, rows, |(namespace, _)| (*namespace).to_owned(), |_| Ok(true))?;
        page.reply(call, |(namespace, services)| NamespaceServices {
            namespace: namespace.to_owned(),
            services: services.into_iter().map(entry).collect(),
        })
    };
    call.read_many([Topic::Services], |state| state.services().index().into(), reply).await
}

pub(crate) async fn instances(call: Call) -> Reply {
    let (namespace, name) = (call.query.namespace().to_owned(), call.name().to_owned());
    let topic = Topic::Service { namespace: namespace.clone(), name: name.clone() };
    let reply =
        |call: &Call, state: &State| page(call, state.instances(call.query.namespace(), Some(call.name())));
    call.read_many([topic], |state| stamp(state, state.instances(&namespace, Some(&name))), reply).await
}

pub(crate) async fn of_job(call: Call) -> Reply {
    let key = call.job_key();
    let reply = |call: &Call, state: &State| {
        let key = call.job_key();
        jobs::find(state, &key)?;
        page(call, state.allocs_of_job(&key).flat_map(|alloc| state.services_of_alloc(alloc.id)))
    };
    let stamp = |state: &State| {
        stamp(state, state.allocs_of_job(&key).flat_map(|alloc| state.services_of_alloc(alloc.id)))
    };
    call.read_many([Topic::Services], stamp, reply).await
}

pub(crate) async fn of_alloc(call: Call) -> Reply {
    let id: AllocId = call.id()?;
    let reply = |call: &Call, state: &State| {
        allocations::find(state, id)?;
        page(call, state.services_of_alloc(id))
    };
    call.read([Topic::Services], |state| stamp(state, state.services_of_alloc(id)), reply).await
}

pub(crate) async fn delete(call: Call) -> Reply {
    let (namespace, name) = (call.query.namespace().to_owned(), call.name().to_owned());
    let id = call.captures.get(1).cloned().unwrap_or_default();
    call.write_only(Op::DeleteService(ServiceKey { namespace, name, id })).await
}

fn page<'a>(call: &Call, instances: impl Iterator<Item = Instance<'a>>) -> Reply {
    let (sieve, mut rows) = (Sieve::of::<ServiceRegistration>(&call.query)?, Vec::new());
    for instance in instances.filter(|instance| call.permissions().reads_services(&instance.namespace)) {
        if sieve.passes(|| instance)? {
            rows.push(instance);
        }
    }
    if let Some((count, key)) = choice(&call.query)? {
        choose(&mut rows, count, &key);
    }
    let position = |instance: &Instance| Pair(instance.namespace.clone(), instance.id.clone());
    rows.sort_by_cached_key(position);
    Page::cut(&call.query, rows, position, |_| Ok(true))?.reply(call, |instance| instance)
}

fn choice(query: &Query) -> Result<Option<(usize, String)>> {
    query.read("choose", "a number and a key, as in 2|web", |text| {
        let (count, key) = text.split_once('|').filter(|(_, key)| !key.is_empty())?;
        Some((count.parse().ok()?, key.to_owned()))
    })
}

/// Rendezvous hashing, with the ranks that `nomadService` uses in a template. An instance's rank for a key does
/// not depend on the others, so a choice changes only when a chosen instance goes or a better one comes.
fn choose(instances: &mut Vec<Instance<'_>>, count: usize, key: &str) {
    let rank = |id: &str| digest(&SHA256, format!("{key}\0{id}").as_bytes()).as_ref().to_vec();
    instances.sort_by_cached_key(|instance| rank(&instance.id));
    instances.truncate(count);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_outlasts_the_loss_of_any_other_instance() {
        let instance = |id: u8| Arc::new(ServiceRegistration { id: id.to_string(), ..Default::default() });
        let all: Vec<_> = (0..8).map(instance).collect();
        let chosen = |key: &str, without: &str| {
            let mut rest = all.iter().filter(|instance| instance.id != without).collect();
            choose(&mut rest, 2, key);
            rest.into_iter().map(|instance| instance.id.as_str()).collect::<Vec<_>>()
        };
        let first = chosen("a", "");
        for other in all.iter().filter(|instance| !first.contains(&instance.id.as_str())) {
            assert_eq!(chosen("a", &other.id), first);
        }
        assert!(["b", "c", "d"].into_iter().any(|key| chosen(key, "") != first));
    }
}
