//! Finds and calls CNI plugins.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::record::Record;
use crate::{Endpoint, Error, namespace, process};

/// The interface that plugins make inside the namespace.
pub(crate) const INTERFACE: &str = "eth0";
const VERSION_TIMEOUT: Duration = Duration::from_secs(5);

/// One entry of a network's `plugins`.
pub(crate) type Settings = Map<String, Value>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operation {
    Add,
    Delete,
}

/// The name of the program that `settings` are for.
pub(crate) fn name(settings: &Settings) -> &str {
    settings.get("type").and_then(Value::as_str).unwrap_or_default()
}

fn is_program(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

fn joined(search_path: &[PathBuf]) -> String {
    search_path.iter().map(|folder| folder.to_string_lossy()).collect::<Vec<_>>().join(":")
}

/// The first program called `name`.
pub(crate) fn find(search_path: &[PathBuf], name: &str) -> Result<PathBuf, Error> {
    let found = search_path.iter().map(|folder| folder.join(name)).find(|path| is_program(path));
    found
        .filter(|_| !name.contains('/'))
        .ok_or_else(|| Error::NoPlugin { name: name.to_owned(), path: joined(search_path) })
}

/// The version of each plugin that tells one.
pub(crate) async fn versions(search_path: &[PathBuf]) -> BTreeMap<String, String> {
    // Earlier folders come last, and so win.
    let entries = search_path.iter().rev().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
    let programs: BTreeMap<_, _> = entries
        .filter(|entry| is_program(&entry.path()))
        .filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path())))
        .collect();
    let ask = |(name, path): (String, PathBuf)| async move {
        let mut command = process::command(path);
        command.arg("--version").env_remove("CNI_COMMAND");
        let output = process::run(&mut command, &name, VERSION_TIMEOUT).await.ok()?;
        Some((name, version_in(&String::from_utf8_lossy(&[output.stderr, output.stdout].concat()))?))
    };
    futures::future::join_all(programs.into_iter().map(ask)).await.into_iter().flatten().collect()
}

/// Some distributions build plugins without their version. The newest protocol that one speaks stands in for it,
/// since no release of the reference plugins is numbered below its protocol.
pub(crate) fn version_in(banner: &str) -> Option<String> {
    let number = |word: &str| {
        let bare = word.trim_start_matches('v').trim_end_matches(',');
        (bare.starts_with(|c: char| c.is_ascii_digit()) && bare.contains('.')).then(|| format!("v{bare}"))
    };
    banner.lines().find_map(|line| line.split_whitespace().rev().find_map(number))
}

/// Calls one plugin of the record's network, and gives what it printed.
pub(crate) async fn call(
    endpoint: &Endpoint,
    record: &Record,
    settings: &Settings,
    operation: Operation,
) -> Result<Value, Error> {
    let verb = if operation == Operation::Add { "ADD" } else { "DEL" };
    let title = format!("the CNI plugin {:?} ({verb}, network {:?})", name(settings), record.network.name);
    let is_gone = operation == Operation::Delete && !namespace::exists(&record.namespace);
    let mut command = process::command(find(&endpoint.search_path, name(settings))?);
    command
        .env("CNI_COMMAND", verb)
        .env("CNI_CONTAINERID", &endpoint.id)
        .env("CNI_NETNS", if is_gone { Path::new("") } else { &record.namespace })
        .env("CNI_IFNAME", INTERFACE)
        .env("CNI_ARGS", &record.arguments)
        .env("CNI_PATH", joined(&endpoint.search_path));
    let input = input(record, settings).to_string();
    let output =
        process::run_with(command, &title, endpoint.timeout, &endpoint.input(), input.as_bytes()).await?;
    if !output.status.success() {
        return Err(process::refusal(&title, &output, complaint(&output.stdout)));
    }
    match serde_json::from_slice(&output.stdout) {
        Ok(result @ Value::Object(_)) => Ok(result),
        _ if operation == Operation::Delete => Ok(Value::Null),
        _ => Err(process::refusal(&title, &output, Some("it printed no result".into()))),
    }
}

fn input(record: &Record, settings: &Settings) -> Value {
    let mut input = Value::Object(settings.clone());
    input["name"] = record.network.name.as_str().into();
    input["cniVersion"] = record.network.cni_version.as_str().into();
    if input["capabilities"]["portMappings"] == true && !record.port_mappings.is_empty() {
        input["runtimeConfig"] = serde_json::json!({ "portMappings": record.port_mappings });
    }
    if let Some(result) = &record.result {
        input["prevResult"] = result.clone();
    }
    input
}

fn complaint(stdout: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Complaint {
        msg: String,
        details: Option<String>,
    }
    let Complaint { msg, details } = serde_json::from_slice(stdout).ok()?;
    Some(details.map_or(msg.clone(), |details| format!("{msg}: {details}")))
}
