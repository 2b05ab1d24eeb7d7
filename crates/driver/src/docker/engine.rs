//! The connection to the Docker engine, and the meaning of its errors.

use std::collections::BTreeMap;
use std::error::Error as _;
use std::time::Duration;

use bollard::errors::Error;
use bollard::models::ContainerInspectResponse;
use bollard::query_parameters::RemoveContainerOptions;
use bollard::{API_DEFAULT_VERSION, Docker};
use yurta_config::DockerConfig;
use yurta_model::Timestamp;

use crate::DriverError;

const DEFAULT_ENDPOINT: &str = "unix:///var/run/docker.sock";
/// How long the engine may take to begin an answer.
const PATIENCE_SECONDS: u64 = 300;
/// How long to leave an engine alone that has failed.
pub(super) const RETRY_PAUSE: Duration = Duration::from_secs(1);
pub(super) const NOT_FOUND: u16 = 404;
pub(super) const CONFLICT: u16 = 409;

/// Makes a client. It fails if the engine's socket does not exist, but contacts nothing.
pub(super) fn connect(config: &DockerConfig) -> Result<Docker, DriverError> {
    let endpoint = config.endpoint.clone().or_else(|| std::env::var("DOCKER_HOST").ok());
    let endpoint = endpoint.as_deref().filter(|endpoint| !endpoint.is_empty()).unwrap_or(DEFAULT_ENDPOINT);
    let client = match endpoint.split_once("://") {
        Some(("unix", _)) => Docker::connect_with_unix(endpoint, PATIENCE_SECONDS, API_DEFAULT_VERSION),
        Some(("tcp" | "http", _)) => {
            Docker::connect_with_http(endpoint, PATIENCE_SECONDS, API_DEFAULT_VERSION)
        }
        _ => {
            let advice = format!("the Docker endpoint {endpoint:?} must start with unix:// or tcp://");
            return Err(DriverError::Invalid(advice));
        }
    };
    client.map_err(failed("reach Docker"))
}

/// The HTTP status of a refusal.
pub(super) fn status(error: &Error) -> Option<u16> {
    match error {
        Error::DockerResponseServerError { status_code, .. } => Some(*status_code),
        _ => None,
    }
}

/// Makes the error for a failure to do `what`. The engine's 4xx blames the request, so a retry cannot help.
pub(super) fn failed(what: &str) -> impl Fn(Error) -> DriverError + Copy {
    move |error| {
        let root = std::iter::successors(error.source(), |cause| (*cause).source()).last();
        let cause = match &error {
            Error::DockerResponseServerError { message, .. } => message.trim().to_owned(),
            Error::DockerStreamError { error } => error.clone(),
            _ => root.map_or_else(|| error.to_string(), ToString::to_string),
        };
        let message = format!("cannot {what}: {cause}");
        match status(&error) {
            Some(400..500) => DriverError::Failed(message),
            _ => DriverError::Unavailable(message),
        }
    }
}

/// The container with this name or ID, if there is one.
pub(super) async fn inspect(
    docker: &Docker,
    name: &str,
) -> Result<Option<ContainerInspectResponse>, DriverError> {
    match docker.inspect_container(name, None).await {
        Err(error) if status(&error) == Some(NOT_FOUND) => Ok(None),
        other => other.map(Some).map_err(failed("inspect the container")),
    }
}

/// Kills and removes a container, with its unnamed volumes. One that does not exist is no error.
pub(super) async fn remove(docker: &Docker, name: &str) -> Result<(), DriverError> {
    let options = RemoveContainerOptions { force: true, v: true, link: false };
    match docker.remove_container(name, Some(options)).await {
        Err(error) if status(&error) == Some(NOT_FOUND) => Ok(()),
        // A conflict here is another removal under way.
        other => {
            other.map_err(|error| DriverError::Unavailable(failed("remove the container")(error).to_string()))
        }
    }
}

/// One of the engine's times. It writes the year 1 for "never".
pub(super) fn time(text: &str) -> Option<Timestamp> {
    let nanos = text.parse::<jiff::Timestamp>().ok()?.as_nanosecond();
    nanos.try_into().ok().map(Timestamp)
}

/// Whether the engine's API is at least version `1.minor`.
pub(super) async fn has_api(docker: &Docker, minor: u32) -> Result<bool, DriverError> {
    let version = docker.version().await.map_err(failed("reach Docker"))?.api_version.unwrap_or_default();
    Ok(version.split('.').map(|part| part.parse().unwrap_or(0)).ge([1, minor]))
}

/// The node attributes that describe the engine.
pub(super) async fn attributes(config: &DockerConfig) -> Result<BTreeMap<String, String>, DriverError> {
    let docker = connect(config)?.with_timeout(Duration::from_secs(10));
    let info = docker.info().await.map_err(failed("reach Docker"))?;
    let mut runtimes: Vec<_> = info.runtimes.unwrap_or_default().into_keys().collect();
    runtimes.sort();
    let bridge = docker.inspect_network("bridge", None).await.ok();
    let bridge_ip =
        bridge.and_then(|bridge| bridge.ipam?.config?.into_iter().find_map(|range| range.gateway));
    let flag = |is_set: bool| is_set.then(|| "true".to_owned());
    let all = [
        ("", flag(true)),
        (".version", info.server_version),
        (".os_type", info.os_type),
        (".runtimes", Some(runtimes.join(","))),
        (".bridge_ip", bridge_ip),
        (".privileged.enabled", flag(config.allow_privileged)),
        (".volumes.enabled", flag(config.volumes.enabled)),
        (".pids.limit", config.pids_limit.map(|limit| limit.to_string())),
    ];
    Ok(all.into_iter().filter_map(|(key, value)| Some((format!("driver.docker{key}"), value?))).collect())
}
