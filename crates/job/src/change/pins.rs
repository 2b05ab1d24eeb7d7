//! The signs that `meta` was changed in order to force a deploy.

use std::collections::BTreeMap;

use serde_json::Value;

use super::mentions::spellings;
use crate::{Artifact, Task};

/// No registry takes a longer reference.
const MAX_IMAGE: usize = 1024;
/// How many variables in an image's name are looked up.
const MAX_LOOKUPS: usize = 16;

/// Why a restart of `task`, which sees `meta`, could fetch other code than it runs.
pub(super) fn loose_end(task: &Task, meta: &BTreeMap<&str, &str>) -> Option<&'static str> {
    let is_off = |value: &Value| value.is_null() || *value == false || *value == "false";
    let image = task.config.get("image").and_then(Value::as_str);
    if task.config.get("force_pull").is_some_and(|value| !is_off(value)) {
        Some("config.force_pull is set")
    } else if image.is_some_and(|image| !expand(image, task, meta).is_some_and(|image| is_pinned(&image))) {
        Some("config.image is not pinned")
    } else {
        (!task.artifacts.iter().all(has_checksum)).then_some("an artifact has no checksum")
    }
}

/// Fills in what the job says. What only a node knows pins nothing, so it is left out.
fn expand(image: &str, task: &Task, meta: &BTreeMap<&str, &str>) -> Option<String> {
    let mut image = image.to_owned();
    for _ in 0..MAX_LOOKUPS {
        if image.len() > MAX_IMAGE {
            break;
        }
        let Some((before, rest)) = image.split_once("${") else { return Some(image) };
        let (name, after) = rest.split_once('}')?;
        let from_meta = || {
            let [name, _] = spellings(name.strip_prefix("NOMAD_META_")?);
            meta.iter().find(|(key, _)| spellings(key).contains(&name)).map(|(_, value)| *value)
        };
        let value = task.env.get(name).map(String::as_str).or_else(from_meta);
        image = [before, value.unwrap_or_default(), after].concat();
    }
    None
}

/// A digit before the last slash is part of a registry's port, not of the tag.
fn is_pinned(image: &str) -> bool {
    let name = image.rsplit('/').next().unwrap_or(image);
    name.contains('@')
        || name.split_once(':').is_some_and(|(_, tag)| tag.contains(|c: char| c.is_ascii_digit()))
}

/// A checksum that is itself fetched from a file can change along with the artifact.
fn has_checksum(artifact: &Artifact) -> bool {
    let query = artifact.getter_source.split_once('?').map_or("", |(_, query)| query);
    let in_source = query.split('&').find_map(|pair| pair.strip_prefix("checksum="));
    let checksum = artifact.getter_options.get("checksum").map(String::as_str).or(in_source);
    checksum.is_some_and(|checksum| !checksum.is_empty() && !checksum.starts_with("file"))
}

pub(super) fn contains_uuid(text: &str) -> bool {
    let fits = |(at, byte): (usize, &u8)| match at {
        8 | 13 | 18 | 23 => *byte == b'-',
        _ => byte.is_ascii_hexdigit(),
    };
    text.as_bytes().windows(36).any(|window| window.iter().enumerate().all(fits))
}
