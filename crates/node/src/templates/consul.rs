//! Answers from Consul, kept current by blocking queries.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::watch;
use tokio::time::Instant;
use yurta_config::TemplateConfig;
use yurta_consul::{Client, Error, Fault, Scope};
use yurta_model::ConsulPlace;
use yurta_template::{Answer, ConsulQuery, ConsulTopic as Topic};

use super::feeds::{Reading, with_each};
use crate::alloc::TaskSpec;
use crate::backoff::Backoff;
use crate::context::{Context, lock};
use crate::credentials::{self, Offer};
use crate::task::Handle;

/// The least time between two requests for one query, so that busy data cannot keep Consul busy.
const PACE: Duration = Duration::from_millis(100);
/// How often a route that cannot block is asked.
const POLL: Duration = Duration::from_secs(15);
const NO_TOKEN: &str =
    "; give the task an identity for Consul, or set `client.template.use_client_consul_token`";

/// What an answer depends on. Without a token in the scope, the agent's settings decide.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    cluster: String,
    scope: Scope,
    query: ConsulQuery,
}

/// Each takes one of the few hundred connections that Consul allows a client, so tasks share them.
pub(super) type Watches = Mutex<HashMap<Key, watch::Sender<Reading>>>;

/// Answers `query` with whichever token the task has.
pub(super) async fn follow(task: Handle, spec: TaskSpec, mut query: ConsulQuery, to: watch::Sender<Reading>) {
    let context = &task.alloc.context;
    let block = spec.consul.as_ref().or(spec.spec.group().consul.as_ref());
    let ConsulPlace { cluster, namespace } =
        ConsulPlace::of(spec.spec.job(), spec.spec.group(), Some(&spec), None);
    let Some(client) = context.consul.client(cluster) else {
        return Reading::excuse(&to, format!("this node has no `consul` block named {cluster:?}"));
    };
    let namespace =
        query.parameters.remove("ns").or_else(|| (!namespace.is_empty()).then(|| namespace.to_owned()));
    let partition = query.parameters.remove("partition").or(block.map(|block| block.partition.clone()));
    let key = |token| {
        let scope = Scope { token, namespace: namespace.clone(), partition: partition.clone() };
        Key { cluster: cluster.to_owned(), scope, query: query.clone() }
    };
    let offers = credentials::consul_of_task(&task.alloc, &task.name);
    with_each(offers, |offer| {
        let from = match offer {
            Offer::Pending => None,
            Offer::Unneeded => Some(join(context, client, key(None))),
            Offer::Token(token) => Some(join(context, client, key(Some(token.to_string())))),
        };
        forward(from, &to)
    })
    .await;
}

/// The answer under an earlier token stands until there is one under this.
async fn forward(from: Option<watch::Receiver<Reading>>, to: &watch::Sender<Reading>) {
    let Some(mut from) = from else { return Reading::excuse(to, "the task has no Consul token yet") };
    loop {
        let Reading { answer, trouble } = from.borrow_and_update().clone();
        let answer = answer.or_else(|| to.borrow().answer.clone());
        Reading { answer, trouble }.publish(to);
        if from.changed().await.is_err() {
            return;
        }
    }
}

fn join(context: &Arc<Context>, client: &Client, key: Key) -> watch::Receiver<Reading> {
    let mut open = lock(&context.watches.of_consul);
    if let Some(shared) = open.get(&key) {
        return shared.subscribe();
    }
    let (shared, reading) = watch::channel(Reading::default());
    open.insert(key.clone(), shared.clone());
    let own =
        if context.config.template.use_client_consul_token { client.clone() } else { client.without_token() };
    context.workers.spawn(maintain(context.clone(), own.within(&key.scope), key, shared));
    reading
}

/// Keeps the watch open for as long as it has listeners.
async fn maintain(context: Arc<Context>, client: Client, key: Key, shared: watch::Sender<Reading>) {
    loop {
        tokio::select! {
            () = shared.closed() => {}
            never = persist(&client, &key.query, &context.config.template, &shared) => match never {},
        }
        // Listeners join under this lock, and one may just have.
        let mut open = lock(&context.watches.of_consul);
        if shared.is_closed() {
            open.remove(&key);
            return;
        }
    }
}

async fn persist(
    client: &Client,
    query: &ConsulQuery,
    config: &TemplateConfig,
    shared: &watch::Sender<Reading>,
) -> Infallible {
    let fresh = || Backoff::between(config.consul_retry.backoff, config.consul_retry.max_backoff);
    let (mut index, mut backoff) = (0, fresh());
    loop {
        let began = Instant::now();
        match read(client, query, index, config.block_query_wait).await {
            Ok((json, next)) => {
                Reading::of(Answer::Document(json.into())).publish(shared);
                (index, backoff) = (next.unwrap_or(0), fresh());
                tokio::time::sleep_until(began + if next.is_some() { PACE } else { POLL }).await;
            }
            Err(error) => {
                let is_anonymous = error.fault == Fault::Denied && !client.has_token();
                Reading::excuse(shared, format!("{error}{}", if is_anonymous { NO_TOKEN } else { "" }));
                // A Consul that comes back may count from the start again.
                index = 0;
                backoff.wait().await;
            }
        }
    }
}

/// The answer, and the index to wait on next if the route can block.
async fn read(
    client: &Client,
    query: &ConsulQuery,
    index: u64,
    wait: Duration,
) -> Result<(Value, Option<u64>), Error> {
    let mut request = match query.topic {
        Topic::LiveDatacenters => return Ok((live_datacenters(client).await?, None)),
        Topic::Node if query.name.is_empty() => {
            let agent: Value = client.get("/v1/agent/self").read().await?;
            client.get(&path(Topic::Node, agent["Config"]["NodeName"].as_str().unwrap_or_default()))
        }
        Topic::Keys => client.get(&path(query.topic, &query.name)).query("recurse", "true"),
        _ => client.get(&path(query.topic, &query.name)),
    };
    for (name, value) in &query.parameters {
        request = request.query(name, value);
    }
    let reply = request.blocking(index, wait).answer().await?;
    let next = (reply.index > 0).then(|| reply.next_index(index));
    match (query.topic, reply.status) {
        // A proxy that has lost Consul may say 404 too, but without an index.
        (Topic::Key | Topic::Keys, 404) if next.is_some() => Ok((Value::Null, next)),
        _ => Ok((reply.success()?.json()?, next)),
    }
}

fn path(topic: Topic, name: &str) -> String {
    let route = match topic {
        Topic::Key | Topic::Keys => "kv/",
        Topic::Service => "health/service/",
        Topic::MeshService => "health/connect/",
        Topic::Services => "catalog/services",
        Topic::Node => "catalog/node/",
        Topic::Nodes => "catalog/nodes",
        Topic::Datacenters | Topic::LiveDatacenters => "catalog/datacenters",
        Topic::Roots => "agent/connect/ca/roots",
        Topic::Leaf => "agent/connect/ca/leaf/",
        Topic::Partitions => "partitions",
        Topic::Peerings => "peerings",
        Topic::ExportedServices => "exported-services",
        Topic::ImportedServices => "imported-services",
    };
    format!("/v1/{route}{name}")
}

async fn live_datacenters(client: &Client) -> Result<Value, Error> {
    let mut live = Vec::new();
    for name in client.get(&path(Topic::Datacenters, "")).read::<Vec<String>>().await? {
        match client.get(&path(Topic::Services, "")).query("dc", &name).send().await {
            Ok(_) => live.push(name),
            // It is our own agent that is gone, which says nothing of that datacenter.
            Err(error) if error.status.is_none() => return Err(error),
            Err(_) => {}
        }
    }
    Ok(live.into())
}
