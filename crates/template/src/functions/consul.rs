//! Functions that read Consul.

mod layouts;
mod selector;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value as Json;

use super::documents::{self, Layout, Shape, entries, items, sorted, text};
use super::{Body, Call, Function, MANY, Reads, function};
use crate::error::Fallible;
use crate::value::{RecordKind, Value};
use crate::{ConsulQuery, ConsulTopic as Topic, Query, System};

pub(super) const PLAIN: &[Function] = &[
    reader("key", 1..=1, |c| Ok(key(c, true)?.map_or("".into(), content))),
    reader("keyExists", 1..=1, |c| Ok(key(c, false)?.is_some().into())),
    reader("keyOrDefault", 2..=2, |c| {
        let (found, default) = (key(c, false)?.map(content), c.text(1)?);
        Ok(found.filter(Value::is_true).unwrap_or_else(|| default.into()))
    }),
    reader("ls", 1..=1, |c| keys(c, Depth::Top, 0)),
    reader("safeLs", 1..=1, |c| keys(c, Depth::Top, 1)),
    reader("tree", 1..=1, |c| keys(c, Depth::All, 0)),
    reader("safeTree", 1..=1, |c| keys(c, Depth::All, 1)),
    reader("service", 0..=MANY, |c| service(c, Topic::Service)),
    reader("connect", 0..=MANY, |c| service(c, Topic::MeshService)),
    reader("services", 0..=MANY, services),
    reader("node", 0..=MANY, node),
    reader("nodes", 0..=MANY, nodes),
    reader("datacenters", 0..=1, |c| {
        let topic = if c.any(0).is_true() { Topic::LiveDatacenters } else { Topic::Datacenters };
        Ok(Shape::Tags.of(ask(c, selector::parse(topic, "")?)?))
    }),
    reader("caRoots", 0..=0, |c| {
        Ok(Shape::List(&layouts::ROOT).of(&ask(c, selector::parse(Topic::Roots, "")?)?["Roots"]))
    }),
    reader("caLeaf", 1..=1, |c| match c.text(0)? {
        "" => Ok(Value::Nil),
        name => Ok(Shape::Optional(&layouts::LEAF).of(ask(c, selector::parse(Topic::Leaf, name)?)?)),
    }),
    reader("partitions", 0..=0, |c| named(c, selector::parse(Topic::Partitions, "")?, &layouts::PARTITION)),
    reader("peerings", 0..=MANY, |c| named(c, selected(c, Topic::Peerings)?, &layouts::PEERING)),
    reader("exportedServices", 0..=1, |c| shared(c, Topic::ExportedServices, &layouts::EXPORTED)),
    reader("importedServices", 0..=1, |c| shared(c, Topic::ImportedServices, &layouts::IMPORTED)),
];

const fn reader(name: &'static str, arity: std::ops::RangeInclusive<usize>, body: Body) -> Function {
    function(name, arity, body).reading(Reads::System(System::Consul))
}

fn ask<'a>(call: &Call<'a>, query: ConsulQuery) -> Fallible<&'a Json> {
    documents::ask(call, &Query::Consul(query), |_| true)
}

/// The selector may be spread over several arguments.
fn selected(call: &Call<'_>, topic: Topic) -> Fallible<ConsulQuery> {
    selector::parse(topic, &call.each(0, Call::text)?.concat())
}

/// The pair of one key. An empty name, which missing data leaves behind, names none.
fn key<'a>(call: &Call<'a>, is_awaited: bool) -> Fallible<Option<&'a Json>> {
    let query = selector::parse(Topic::Key, call.text(0)?)?;
    if query.name.is_empty() {
        return Ok(None);
    }
    let found = documents::ask(call, &Query::Consul(query), |json| !is_awaited || !json.is_null())?;
    Ok(items(found).first())
}

fn content(pair: &Json) -> Value {
    Value::from_bytes(BASE64_STANDARD.decode(text(&pair["Value"])).unwrap_or_default())
}

#[derive(Clone, Copy, PartialEq)]
enum Depth {
    Top,
    All,
}

/// Waits until there are at least `least`. Folders are left out.
fn keys(call: &Call<'_>, depth: Depth, least: usize) -> Fallible {
    if call.text(0)?.is_empty() {
        return Ok(Value::list::<Value>([]));
    }
    let query = selector::parse(Topic::Keys, call.text(0)?)?;
    let prefix = query.name.clone();
    let below = |pair: &Json| {
        let key = text(&pair["Key"]).strip_prefix(&prefix)?.trim_start_matches('/');
        let is_wanted = !key.is_empty() && !key.ends_with('/') && (depth == Depth::All || !key.contains('/'));
        is_wanted.then(|| Value::from_bytes(key))
    };
    let enough = |json: &Json| items(json).iter().filter_map(below).take(least).count() == least;
    let pairs = items(documents::ask(call, &Query::Consul(query), enough)?).iter();
    Ok(Value::list(pairs.filter_map(|pair| {
        Some(layouts::PAIR.with(pair, [("Key", below(pair)?), ("Value", content(pair))]))
    })))
}

fn service(call: &Call<'_>, topic: Topic) -> Fallible {
    let wanted = call.each(0, Call::text)?.join("|");
    let (wanted, states) = wanted.split_once('|').unwrap_or((&wanted, ""));
    if wanted.is_empty() {
        return Ok(Value::list::<Value>([]));
    }
    let (states, query) = (selector::states(states)?, selector::parse(topic, wanted)?);
    let is_by_distance = query.parameters.contains_key("near");
    let found = sorted(ask(call, query)?, |it| {
        (!is_by_distance).then(|| (text(&it["Node"]["Node"]), text(&it["Service"]["ID"])))
    });
    let instances = found.into_iter().filter_map(|instance| {
        let status = status(items(&instance["Checks"]));
        let own = Some(text(&instance["Service"]["Address"])).filter(|address| !address.is_empty());
        let address = Value::from_bytes(own.unwrap_or(text(&instance["Node"]["Address"])));
        let is_wanted = states.iter().any(|state| ["any", status].contains(state));
        is_wanted.then(|| layouts::INSTANCE.with(instance, [("Address", address), ("Status", status.into())]))
    });
    Ok(Value::list(instances))
}

/// The worst of an instance's checks.
fn status(checks: &[Json]) -> &'static str {
    let is_maintenance = |check: &Json| {
        let id = text(&check["CheckID"]);
        id == "_node_maintenance" || id.starts_with("_service_maintenance:")
    };
    if checks.iter().any(is_maintenance) {
        return "maintenance";
    }
    let is_found = |state: &&str| checks.iter().any(|check| check["Status"] == *state);
    ["critical", "warning"].into_iter().find(is_found).unwrap_or("passing")
}

fn services(call: &Call<'_>) -> Fallible {
    let mut all = Vec::from_iter(entries(ask(call, selected(call, Topic::Services)?)?));
    all.sort_by_key(|(name, _)| *name);
    Ok(Value::list(all.into_iter().map(|(name, tags)| {
        let fields = [("Name", Value::from_bytes(name)), ("Tags", Shape::Tags.of(tags))];
        Value::record(RecordKind::Plain("*dependency.CatalogSnippet"), fields)
    })))
}

fn node(call: &Call<'_>) -> Fallible {
    let found = ask(call, selected(call, Topic::Node)?)?;
    let mut services = Vec::from_iter(entries(&found["Services"]));
    services.sort_by_key(|(id, service)| (text(&service["Service"]), *id));
    let services = Value::list(services.into_iter().map(|(_, service)| layouts::NODE_SERVICE.of(service)));
    let fields = [("Node", Shape::Optional(&layouts::NODE).of(&found["Node"])), ("Services", services)];
    Ok(Value::record(RecordKind::Plain("*dependency.CatalogNode"), fields))
}

fn nodes(call: &Call<'_>) -> Fallible {
    let query = selected(call, Topic::Nodes)?;
    let is_by_distance = query.parameters.contains_key("near");
    let all = sorted(ask(call, query)?, |it| (!is_by_distance).then(|| text(&it["Node"])));
    Ok(Value::list(all.into_iter().map(|node| layouts::NODE.of(node))))
}

fn named(call: &Call<'_>, query: ConsulQuery, layout: &Layout) -> Fallible {
    let all = sorted(ask(call, query)?, |it| (text(&it["Name"]), text(&it["Service"])));
    Ok(Value::list(all.into_iter().map(|it| layout.of(it))))
}

/// The services that a partition shares with others.
fn shared(call: &Call<'_>, topic: Topic, layout: &Layout) -> Fallible {
    let selector = match call.text_or(0, "")? {
        "" => String::new(),
        partition => format!("?partition={partition}"),
    };
    named(call, selector::parse(topic, &selector)?, layout)
}
