//! Finding the one object that a prefix of an ID or name means.

use std::fmt::Display;

use serde::de::DeserializeOwned;
use yurta_client::{ALL_NAMESPACES, Call, Client, StatusCode};
use yurta_model::api::{AllocStub, FullAllocation, JobStub, NodeStub};
use yurta_model::{
    AllocId, DEFAULT_NAMESPACE, Deployment, Evaluation, Namespace, NodeId, NodePool, RootKeyMeta,
};

use crate::error::{Error, Result};
use crate::render::{self, View};

/// How many candidates to ask for. An exact match sorts before all others of its namespace.
const CANDIDATES: u32 = 20;

/// An entry of a list that can be searched by prefix.
pub(crate) trait Entry: DeserializeOwned + 'static {
    const KIND: &'static str;

    /// Its ID or name.
    fn key(&self) -> impl Display;

    /// A table in which a person can tell the entries apart.
    fn table(entries: Vec<Self>) -> String;
}

macro_rules! entry {
    ($type:ty, $kind:literal, $key:ident, $table:expr) => {
        impl Entry for $type {
            const KIND: &'static str = $kind;

            fn key(&self) -> impl Display {
                &self.$key
            }

            fn table(entries: Vec<Self>) -> String {
                $table(entries, &View::current(true))
            }
        }
    };
}

entry!(JobStub, "job", id, |jobs, view| render::job::list(jobs, true, view));
entry!(AllocStub, "allocation", id, render::alloc::list);
entry!(Evaluation, "evaluation", id, render::eval::list);
entry!(Deployment, "deployment", id, render::deployment::list);
entry!(NodeStub, "node", id, |nodes: Vec<_>, view| render::node::list(&nodes, false, None, view));
entry!(Namespace, "namespace", name, |namespaces, _| render::scope::namespaces(namespaces));
entry!(NodePool, "node pool", name, |pools, _| render::scope::pools(pools));
entry!(yurta_model::Revocation, "revocation", id, render::revocation::list);
entry!(RootKeyMeta, "key", key_id, |keys: Vec<_>, view| render::operating::keys(&keys, view));

/// The entry whose key is `prefix`, or else the only one whose key starts with it.
fn choose<T: Entry>(prefix: &str, mut entries: Vec<T>) -> Result<T> {
    let is_exact = |entry: &T| entry.key().to_string() == prefix;
    let has_exact = entries.iter().any(is_exact);
    entries.retain(
        |entry| if has_exact { is_exact(entry) } else { entry.key().to_string().starts_with(prefix) },
    );
    if entries.len() > 1 {
        return Err(Error::Ambiguous { kind: T::KIND, prefix: prefix.into(), matches: T::table(entries) });
    }
    entries.pop().ok_or_else(|| Error::NotFound { kind: T::KIND, prefix: prefix.into() })
}

/// Finds an entry of `list` by a prefix of its name.
pub(crate) async fn by_name<T: Entry>(list: Call<Vec<T>>, prefix: &str) -> Result<T> {
    if prefix.is_empty() {
        return Err(Error::refused(format!("the {}'s name is empty", T::KIND)));
    }
    choose(prefix, list.prefix(prefix).await?)
}

/// Finds an entry of `list` by a prefix of its UUID.
async fn by_id<T: Entry>(list: Call<Vec<T>>, prefix: &str) -> Result<T> {
    let prefix = prefix.to_lowercase();
    if prefix.len() < 2 || AllocId::with_prefix(&prefix).is_none() {
        let reason = format!("{prefix:?} names no {}: give two or more characters of its ID", T::KIND);
        return Err(Error::Refused(reason));
    }
    choose(&prefix, list.prefix(whole_bytes(&prefix)).await?)
}

/// Nomad searches only by an even number of digits.
fn whole_bytes(prefix: &str) -> &str {
    let odd = prefix.chars().filter(char::is_ascii_hexdigit).count() % 2;
    let prefix = prefix.trim_end_matches('-');
    prefix.get(..prefix.len().saturating_sub(odd)).unwrap_or(prefix)
}

/// UUIDs are unique across namespaces, so the search is narrowed only if the user chose one.
fn anywhere(client: &Client) -> Client {
    client.in_namespace(client.chosen_namespace().unwrap_or(ALL_NAMESPACES))
}

/// A client in a job's namespace, and the job's whole ID.
pub(crate) async fn job(client: &Client, prefix: &str) -> Result<(Client, String)> {
    job_where(client, prefix, None).await
}

/// The same among the jobs that pass `filter`, so that a parent's children do not make its prefix ambiguous.
pub(crate) async fn job_where(
    client: &Client,
    prefix: &str,
    filter: Option<&str>,
) -> Result<(Client, String)> {
    let namespace = client.chosen_namespace().unwrap_or(DEFAULT_NAMESPACE);
    let list = client
        .jobs()
        .maybe("filter", filter)
        .maybe("per_page", (namespace != ALL_NAMESPACES).then_some(CANDIDATES));
    match by_name(list, prefix).await {
        Ok(job) => Ok((client.in_namespace(job.namespace), job.id)),
        // A token may be allowed to act on a job without being allowed to list jobs.
        Err(Error::Api(error)) if error.status() == Some(StatusCode::FORBIDDEN) => {
            Ok((client.clone(), prefix.into()))
        }
        Err(error) => Err(error),
    }
}

/// A client in an allocation's namespace, and the allocation.
pub(crate) async fn allocation(client: &Client, prefix: &str) -> Result<(Client, FullAllocation)> {
    let full = client.allocation(allocation_id(client, prefix).await?).await?;
    Ok((client.in_namespace(&full.alloc.namespace), full))
}

pub(crate) async fn allocation_id(client: &Client, prefix: &str) -> Result<AllocId> {
    match prefix.parse() {
        Ok(id) => Ok(id),
        Err(_) => Ok(by_id(anywhere(client).allocations().param("task_states", false), prefix).await?.id),
    }
}

/// A client in an evaluation's namespace, and the evaluation.
pub(crate) async fn evaluation(client: &Client, prefix: &str) -> Result<(Client, Evaluation)> {
    let eval = by_id(anywhere(client).evaluations(), prefix).await?;
    Ok((client.in_namespace(&eval.namespace), eval))
}

/// A client in a deployment's namespace, and the deployment.
pub(crate) async fn deployment(client: &Client, prefix: &str) -> Result<(Client, Deployment)> {
    let deployment = by_id(anywhere(client).deployments(), prefix).await?;
    Ok((client.in_namespace(&deployment.namespace), deployment))
}

/// The node with this prefix, or without one the node of the agent that answers.
pub(crate) async fn node(client: &Client, prefix: Option<&str>) -> Result<NodeId> {
    if let Some(prefix) = prefix {
        return Ok(by_id(client.nodes(), prefix).await?.id);
    }
    let agent = client.agent().await?;
    let id = agent.stats.get("client").and_then(|stats| stats.get("node_id")?.parse().ok());
    id.ok_or_else(|| {
        Error::refused(format!("the agent at {} runs no node: give a node's ID", client.address()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn jobs(keys: &[(&str, &str)]) -> Vec<JobStub> {
        let job = |&(namespace, id): &(&str, &str)| JobStub {
            namespace: namespace.into(),
            id: id.into(),
            ..JobStub::default()
        };
        keys.iter().map(job).collect()
    }

    #[test]
    fn an_exact_match_beats_longer_ones() {
        let listed = jobs(&[("a", "web-2"), ("b", "web")]);
        assert_eq!(choose("web", listed.clone()).unwrap().namespace, "b");
        assert_eq!(choose("web-", listed.clone()).unwrap().id, "web-2");
        assert!(matches!(choose("we", listed.clone()), Err(Error::Ambiguous { .. })));
        assert!(matches!(choose("webs", listed), Err(Error::NotFound { .. })));
    }

    #[test]
    fn the_same_id_in_two_namespaces_is_ambiguous() {
        assert!(matches!(choose("web", jobs(&[("a", "web"), ("b", "web")])), Err(Error::Ambiguous { .. })));
    }

    #[test]
    fn an_odd_digit_is_left_out_of_the_search() {
        for (given, sent) in
            [("ab", "ab"), ("abc", "ab"), ("5456bd7a-", "5456bd7a"), ("5456bd7a-9", "5456bd7a-")]
        {
            assert_eq!(whole_bytes(given), sent);
        }
    }
}
