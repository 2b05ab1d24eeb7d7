//! The stream of changes to the cluster, as one JSON object a line.

use axum::BoxError;
use bytes::Bytes;
use futures::stream;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use yurta_model::Index;
use yurta_server::{Event, EventError, EventFilter, Events, Row, Subscription};

use super::jobs;
use crate::call::{Call, Reply, typed};
use crate::error::{ApiError, Result};
use crate::query::{Namespaces, Query};

const TOPICS: &str = "* Allocation Deployment Evaluation Job Node NodePool Service";
/// Nomad's topics for things that do not happen here. Tools subscribe to them along with the others.
const QUIET_TOPICS: &str = "ACLAuthMethod ACLBindingRule ACLPolicy ACLRole ACLToken CSIPlugin CSIVolume HostVolume NodeDrain Operator";
const MAX_TOPICS: usize = 256;

pub(crate) async fn stream(call: Call) -> Reply {
    let (index, filter) = (call.query.number("index")?.unwrap_or(0), filter(&call.query)?);
    let subscription = call.server()?.subscribe(index, filter)?;
    let lines = stream::try_unfold(subscription, |mut subscription| async move {
        Ok(next_line(&mut subscription).await?.map(|line| (line, subscription)))
    });
    Ok(typed("application/json", call.endless(lines, "{}\n")))
}

fn filter(query: &Query) -> Result<EventFilter> {
    let topics: Vec<_> = query.all("topic").map(topic).collect::<Result<_>>()?;
    if topics.len() > MAX_TOPICS {
        return Err(ApiError::invalid(format!("a stream may have {MAX_TOPICS} topics at most")));
    }
    let namespace = match query.namespaces() {
        Namespaces::All => None,
        Namespaces::One(name) => Some(name.to_owned()),
    };
    Ok(EventFilter { namespace, topics })
}

fn topic(text: &str) -> Result<(String, String)> {
    let (topic, key) = text.split_once(':').unwrap_or((text, "*"));
    if !TOPICS.split(' ').chain(QUIET_TOPICS.split(' ')).any(|known| known == topic) {
        return Err(ApiError::invalid(format!("unknown topic \"{topic:.64}\": choose from {TOPICS}")));
    }
    Ok((topic.to_owned(), key.to_owned()))
}

async fn next_line(subscription: &mut Subscription) -> Result<Option<Bytes>, BoxError> {
    let Events { index, events } = match subscription.next().await {
        Err(EventError::Closed) => return Ok(None),
        outcome => outcome?,
    };
    let events = events.iter().map(|event| Shown::new(index, event)).collect();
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

/// The changed object, under the name of its topic.
struct Payload<'a>(&'a Event);

impl Serialize for Payload<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_key(self.0.topic())?;
        match &self.0.row {
            Row::Job(job) => map.serialize_value(&jobs::flat(job)),
            Row::Alloc(alloc) => map.serialize_value(alloc),
            Row::Eval(eval) => map.serialize_value(eval),
            Row::Deployment(deployment) => map.serialize_value(deployment),
            Row::Node(node) => map.serialize_value(node),
            Row::NodePool(pool) => map.serialize_value(pool),
            Row::Service(service) => map.serialize_value(service),
        }?;
        if self.0.deleted && matches!(self.0.row, Row::Job(_)) {
            map.serialize_entry("Deleted", &true)?;
        }
        map.end()
    }
}
