//! Functions that ask the data source.

use std::rc::Rc;

use aws_lc_rs::digest::{SHA256, digest};

use super::{Call, Function, function};
use crate::error::{Fallible, invalid};
use crate::value::{RecordKind, Value};
use crate::{Answer, Instance, Query, Scope, members};

pub(super) const PLAIN: &[Function] = &[
    function("nomadVar", 1..=1, variable),
    function("nomadVarExists", 1..=1, |c| {
        let pick =
            |answer: &Answer| if let Answer::Variable(found) = answer { Some(found.is_some()) } else { None };
        Ok(c.runtime.ask(&variable_query(c)?, pick)?.unwrap_or(false).into())
    }),
    function("nomadVarList", 0..=1, |c| variables(c, 0)),
    function("nomadVarListSafe", 0..=1, |c| variables(c, 1)),
    function("nomadService", 1..=3, service),
    function("nomadServices", 0..=1, services),
    function("file", 1..=1, file),
];

fn present(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.into())
}

/// Splits `path@namespace.region`.
fn variable_path(text: &str) -> (String, Scope) {
    let (path, scope) = text.trim().split_once('@').unwrap_or((text.trim(), ""));
    let (namespace, region) = scope.split_once('.').unwrap_or((scope, ""));
    (path.trim_matches('/').into(), Scope { namespace: present(namespace), region: present(region) })
}

/// Splits `name@region`.
fn service_name(text: &str) -> (&str, Scope) {
    let (name, region) = text.split_once('@').unwrap_or((text, ""));
    (name, Scope { namespace: None, region: present(region) })
}

fn variable_query(call: &Call<'_>) -> Fallible<Query> {
    match variable_path(call.text(0)?) {
        (path, _) if path.is_empty() => Err(invalid("the variable's path is empty")),
        (path, scope) => Ok(Query::Variable { path, scope }),
    }
}

fn variable(call: &Call<'_>) -> Fallible {
    let found = call.runtime.ask(&variable_query(call)?, |answer| match answer {
        Answer::Variable(found) => found.clone(),
        _ => None,
    })?;
    Ok(members::items(&Rc::new(found.unwrap_or_default())))
}

/// Waits until there are at least `least`.
fn variables(call: &Call<'_>, least: usize) -> Fallible {
    let (prefix, scope) = variable_path(call.text_or(0, "")?);
    let found = call.runtime.ask(&Query::Variables { prefix, scope }, |answer| match answer {
        Answer::Variables(found) if found.len() >= least => Some(found),
        _ => None,
    })?;
    let mut found: Vec<_> = found.into_iter().flatten().collect();
    found.sort_by_key(|meta| &meta.path);
    Ok(Value::list(found.into_iter().map(members::metadata)))
}

fn service(call: &Call<'_>) -> Fallible {
    let (choice, wanted) = match call.arguments.len() {
        1 => (None, call.text(0)?),
        3 => (Some((call.count(0)?, call.text(1)?)), call.text(2)?),
        _ => return Err(invalid("give a service's name, or a count, a key and a name")),
    };
    let (wanted, scope) = service_name(wanted);
    let (tag, name) = wanted.rsplit_once('.').map_or((None, wanted), |(tag, name)| (Some(tag), name));
    if name.is_empty() {
        return Err(invalid("the service's name is empty"));
    }
    let all = call.runtime.ask(&Query::Service { name: name.into(), scope }, |answer| match answer {
        Answer::Service(instances) => Some(instances.as_slice()),
        _ => None,
    })?;
    let all = all.unwrap_or_default();
    call.budget().work(all.len() * (4 + choice.map_or(0, |(_, key)| key.len() / 32)))?;
    let mut found: Vec<_> =
        all.iter().filter(|it| tag.is_none_or(|tag| it.tags.iter().any(|t| t == tag))).collect();
    // Rendezvous hashing: an instance's rank for a key does not depend on the other instances.
    if let Some((count, key)) = choice {
        found.sort_by_cached_key(|it| {
            digest(&SHA256, format!("{key}\0{}", it.id).as_bytes()).as_ref().to_vec()
        });
        found.truncate(count);
    }
    found.sort_by_key(|it| (&it.name, &it.id));
    Ok(Value::list(found.into_iter().map(instance)))
}

fn tags(tags: &[String]) -> Value {
    let mut tags: Vec<_> = tags.iter().collect();
    tags.sort();
    Value::list(tags.into_iter().map(Value::from_bytes))
}

fn instance(instance: &Instance) -> Value {
    let fields = [
        ("ID", Value::from_bytes(&instance.id)),
        ("Name", Value::from_bytes(&instance.name)),
        ("Node", Value::from_bytes(&instance.node_id)),
        ("Address", Value::from_bytes(&instance.address)),
        ("Port", Value::Int(instance.port.into())),
        ("Datacenter", Value::from_bytes(&instance.datacenter)),
        ("Tags", tags(&instance.tags)),
        ("JobID", Value::from_bytes(&instance.job_id)),
        ("AllocID", Value::from_bytes(&instance.alloc_id)),
    ];
    Value::record(RecordKind::Plain("*dependency.NomadService"), fields)
}

fn services(call: &Call<'_>) -> Fallible {
    let ("", scope) = service_name(call.text_or(0, "")?) else {
        return Err(invalid("the only argument it takes is \"@region\"; for one service, use nomadService"));
    };
    let found = call.runtime.ask(&Query::Services { scope }, |answer| match answer {
        Answer::Services(found) => Some(found),
        _ => None,
    })?;
    let mut found: Vec<_> = found.into_iter().flatten().collect();
    found.sort_by_key(|service| &service.name);
    Ok(Value::list(found.into_iter().map(|service| {
        let fields = [("Name", Value::from_bytes(&service.name)), ("Tags", tags(&service.tags))];
        Value::record(RecordKind::Plain("*dependency.NomadServicesSnippet"), fields)
    })))
}

fn file(call: &Call<'_>) -> Fallible {
    let Some(path) = present(call.text(0)?.trim()) else { return Ok("".into()) };
    let found = call.runtime.ask(&Query::File { path }, |answer| match answer {
        Answer::File(bytes) => Some(bytes.as_slice()),
        _ => None,
    })?;
    Ok(Value::from_bytes(found.unwrap_or_default()))
}
