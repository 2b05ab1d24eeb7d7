//! The stream of changes to the cluster, as one JSON object a line.

use std::sync::Arc;

use axum::BoxError;
use bytes::Bytes;
use futures::stream;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::Value;
use yurta_acl::{Area, Level, Namespace, Permissions};
use yurta_model::Index;
use yurta_server::{Event, EventError, EventFilter, Events, Row, Subscription};
use yurta_state::JobRecord;

use super::jobs;
use crate::call::{Call, Reply, typed};
use crate::error::{ApiError, Result};
use crate::query::Query;

const TOPICS: &str = "* ACLAuthMethod ACLBindingRule ACLPolicy ACLRole ACLToken Allocation Deployment Evaluation Job \
                      Node NodePool Service";
/// Nomad's topics for things that do not happen here. Tools subscribe to them along with the others.
const QUIET_TOPICS: &str = "CSIPlugin CSIVolume HostVolume NodeDrain Operator";
const MAX_TOPICS: usize = 256;

pub(crate) async fn stream(call: Call) -> Reply {
    let (index, filter) = (call.query.number("index")?.unwrap_or(0), filter(&call.query)?);
    if filter.topics.is_empty() {
        require_topic(&call, "*")?;
    }
    filter.topics.iter().try_for_each(|(topic, _)| require_topic(&call, topic))?;
    let start = (call.server()?.subscribe(index, filter)?, Arc::clone(&call.caller.principal.permissions));
    let lines = stream::try_unfold(start, |(mut subscription, permissions)| async move {
        Ok(next_line(&mut subscription, &permissions).await?.map(|line| (line, (subscription, permissions))))
    });
    Ok(typed("application/json", call.endless(lines, "{}\n")))
}

fn require_topic(call: &Call, topic: &str) -> Result<()> {
    match topic {
        "Allocation" | "Deployment" | "Evaluation" | "Job" | "Service" | "CSIPlugin" => {
            call.namespaces(Namespace::ReadJob).require_any()
        }
        "CSIVolume" => call.namespaces(Namespace::CsiReadVolume).require_any(),
        "HostVolume" => call.namespaces(Namespace::HostVolumeRead).require_any(),
        "Node" | "NodeDrain" => call.require_area(Area::Node, Level::Read),
        "Operator" => call.require_area(Area::Operator, Level::Read),
        _ => crate::access::require(
            call.permissions().is_management(),
            format_args!("a management token for the topic `{topic}`"),
        ),
    }
}

fn is_visible(event: &Event, permissions: &Permissions) -> bool {
    match event.row {
        Row::Node(_) => permissions.in_area(Area::Node, Level::Read),
        Row::NodePool(_) | Row::Acl(_) => permissions.is_management(),
        _ => permissions.in_namespace(event.namespace(), Namespace::ReadJob),
    }
}

fn filter(query: &Query) -> Result<EventFilter> {
    let topics: Vec<_> = query.all("topic").map(topic).collect::<Result<_>>()?;
    if topics.len() > MAX_TOPICS {
        return Err(ApiError::invalid(format!("a stream may have {MAX_TOPICS} topics at most")));
    }
    Ok(EventFilter { namespace: query.one_namespace().map(str::to_owned), topics })
}

fn topic(text: &str) -> Result<(String, String)> {
    let (topic, key) = text.split_once(':').unwrap_or((text, "*"));
    if !TOPICS.split(' ').chain(QUIET_TOPICS.split(' ')).any(|known| known == topic) {
        return Err(ApiError::invalid(format!("unknown topic \"{topic:.64}\": choose from {TOPICS}")));
    }
    Ok((topic.to_owned(), key.to_owned()))
}

async fn next_line(
    subscription: &mut Subscription,
    permissions: &Permissions,
) -> Result<Option<Bytes>, BoxError> {
    let Events { index, events } = loop {
        match subscription.next().await {
            Err(EventError::Closed) => return Ok(None),
            Ok(hidden) if !hidden.events.iter().any(|event| is_visible(event, permissions)) => {}
            outcome => break outcome?,
        }
    };
    let visible = events.iter().filter(|event| is_visible(event, permissions));
    let events = visible.map(|event| Shown::new(index, event)).collect();
    let mut line = serde_json::to_vec(&Line { index, events })?;
    line.push(b'\n');
    Ok(Some(line.into()))
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Line<'a> {
    index: Index,
    events: Vec<Shown<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Shown<'a> {
    topic: String,
    #[serde(rename = "Type")]
    kind: &'static str,
    key: String,
    namespace: String,
    filter_keys: Vec<String>,
    index: Index,
    payload: Payload<'a>,
}

impl<'a> Shown<'a> {
    fn new(index: Index, event: &'a Event) -> Self {
        Self {
            topic: event.topic().to_owned(),
            kind: event.kind,
            key: event.key(),
            namespace: event.namespace().to_owned(),
            filter_keys: event.filter_keys(),
            index,
            payload: Payload(event),
        }
    }
}

/// Events are often copied into logs, so the values of a job's `env` blocks are left out of them.
fn without_env(job: &JobRecord) -> serde_json::Result<Value> {
    fn mask(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(mask),
            Value::Object(members) => members.iter_mut().for_each(|member| match member {
                (name, Value::Object(env)) if name == "Env" => {
                    env.values_mut().for_each(|value| *value = "redacted".into())
                }
                (_, other) => mask(other),
            }),
            _ => {}
        }
    }
    let mut value = serde_json::to_value(jobs::flat(job))?;
    mask(&mut value);
    Ok(value)
}

/// The changed object, under the name of its topic.
struct Payload<'a>(&'a Event);

impl Serialize for Payload<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        // Nomad names this one payload otherwise.
        map.serialize_key(
            Some(self.0.topic()).filter(|topic| *topic != "ACLAuthMethod").unwrap_or("AuthMethod"),
        )?;
        match &self.0.row {
            Row::Job(job) => map.serialize_value(&without_env(job).map_err(serde::ser::Error::custom)?),
            Row::Alloc(alloc) => map.serialize_value(alloc),
            Row::Eval(eval) => map.serialize_value(eval),
            Row::Deployment(deployment) => map.serialize_value(deployment),
            Row::Node(node) => map.serialize_value(node),
            Row::NodePool(pool) => map.serialize_value(pool),
            Row::Service(service) => map.serialize_value(service),
            Row::Acl(row) => map.serialize_value(row),
        }?;
        if self.0.deleted && matches!(self.0.row, Row::Job(_)) {
            map.serialize_entry("Deleted", &true)?;
        }
        map.end()
    }
}
