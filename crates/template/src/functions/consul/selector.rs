//! The argument of Consul's functions: `name?parameters@datacenter~near`.

use std::collections::BTreeMap;

use crate::error::{Fallible, invalid};
use crate::{ConsulQuery, ConsulTopic};

const STATES: [&str; 5] = ["any", "passing", "warning", "critical", "maintenance"];

/// Reads as much of the syntax as `topic` has.
pub(super) fn parse(topic: ConsulTopic, mut text: &str) -> Fallible<ConsulQuery> {
    let is_service = matches!(topic, ConsulTopic::Service | ConsulTopic::MeshService);
    let mut parameters = BTreeMap::new();
    let suffixes = [('~', "near"), ('@', "dc")];
    for (mark, name) in suffixes.into_iter().skip(usize::from(!is_service && topic != ConsulTopic::Nodes)) {
        if let Some((rest, value)) = text.rsplit_once(mark) {
            parameters.insert(name, word(value)?.to_owned());
            text = rest;
        }
    }
    let (mut name, query) = text.split_once('?').unwrap_or((text, ""));
    let known = &["ns", "partition", "peer", "sameness-group"][..if is_service { 4 } else { 2 }];
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        let unknown = || invalid(format!("after `?` it takes only {}, not {key:?}", known.join(", ")));
        parameters.insert(*known.iter().find(|it| **it == key).ok_or_else(unknown)?, word(value)?.to_owned());
    }
    if is_service && let Some((tag, rest)) = name.rsplit_once('.') {
        parameters.insert("tag", tag.to_owned());
        name = rest;
    }
    let name = match topic {
        ConsulTopic::Key | ConsulTopic::Keys => key(name)?,
        ConsulTopic::Services | ConsulTopic::Nodes if !name.is_empty() => {
            return Err(invalid("it takes no name, but only such as \"@datacenter\""));
        }
        _ if name.is_empty() && !is_service => name,
        _ => word(name)?,
    };
    Ok(ConsulQuery { topic, name: name.to_owned(), parameters })
}

fn word(text: &str) -> Fallible<&str> {
    let is_word = text.chars().all(|c| c.is_alphanumeric() || "-_.:".contains(c));
    match is_word && text.contains(|c| c != '.') {
        true => Ok(text),
        false => Err(invalid(format!("{text:?} is no name: use letters, digits, dashes and underscores"))),
    }
}

/// A URL cannot carry `..` as a part of a key: it would name another.
fn key(text: &str) -> Fallible<&str> {
    match text.split('/').any(|part| matches!(part, "." | "..")) {
        true => Err(invalid("a key cannot have `.` or `..` between its slashes")),
        false => Ok(text.trim_start_matches('/')),
    }
}

/// The states of health that follow a `|`.
pub(super) fn states(text: &str) -> Fallible<Vec<&str>> {
    let states: Vec<_> = text.split(',').map(str::trim).filter(|state| !state.is_empty()).collect();
    match states.iter().find(|state| !STATES.contains(state)) {
        Some(state) => Err(invalid(format!("{state:?} is no state of health: use {}", STATES.join(", ")))),
        None if states.is_empty() => Ok(vec!["passing"]),
        None => Ok(states),
    }
}
