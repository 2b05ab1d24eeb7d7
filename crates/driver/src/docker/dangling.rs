//! Removes containers that this node made and no task owns, as when a crash cut a start short.

use std::path::Path;

use bollard::models::{ContainerSummary, ContainerSummaryStateEnum};
use bollard::query_parameters::ListContainersOptions;
use yurta_config::{DockerConfig, DockerGc};
use yurta_model::{NodeId, Timestamp};

use super::engine::{self, failed};
use super::request::{NODE_LABEL, STATE_LABEL};
use crate::DriverError;

pub(super) async fn sweep_forever(config: DockerConfig, node: NodeId) {
    loop {
        tokio::time::sleep(config.gc.dangling_containers.period).await;
        if let Err(error) = sweep(&config, node).await {
            tracing::debug!(%error, "cannot look for dangling containers");
        }
    }
}

async fn sweep(config: &DockerConfig, node: NodeId) -> Result<(), DriverError> {
    let docker = engine::connect(config)?;
    let filters = Some([("label".to_owned(), vec![format!("{NODE_LABEL}={node}")])].into());
    let options = ListContainersOptions { all: true, filters, ..ListContainersOptions::default() };
    let containers = docker.list_containers(Some(options)).await.map_err(failed("list containers"))?;
    // When in doubt, a task is there.
    let has_task = |state_dir: &Path| state_dir.try_exists().unwrap_or(true);
    let now = Timestamp::now();
    let dangling = containers.into_iter().filter(|found| is_dangling(found, &config.gc, now, has_task));
    for container in dangling.filter_map(|found| found.id) {
        if config.gc.dangling_containers.dry_run {
            tracing::info!(container, "found a dangling container");
            continue;
        }
        match engine::remove(&docker, &container).await {
            Ok(()) => tracing::info!(container, "removed a dangling container"),
            Err(error) => tracing::warn!(container, %error, "a dangling container stays"),
        }
    }
    Ok(())
}

/// Ownership is read from disk, so a task that the agent has not yet recovered is safe.
fn is_dangling(found: &ContainerSummary, gc: &DockerGc, now: Timestamp, has_task: fn(&Path) -> bool) -> bool {
    let created = Timestamp(found.created.unwrap_or(i64::MAX).saturating_mul(1_000_000_000));
    let is_kept = !gc.container && found.state == Some(ContainerSummaryStateEnum::EXITED);
    let state_dir = found.labels.as_ref().and_then(|labels| labels.get(STATE_LABEL));
    !is_kept
        && (now - created).to_std() > gc.dangling_containers.creation_grace
        && state_dir.is_some_and(|state_dir| !has_task(state_dir.as_ref()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_old_container_without_a_task_dangles() {
        let found = ContainerSummary {
            created: Some(0),
            state: Some(ContainerSummaryStateEnum::EXITED),
            labels: Some([(STATE_LABEL.to_owned(), "/state".to_owned())].into()),
            ..ContainerSummary::default()
        };
        let (gc, late) = (DockerGc::default(), Timestamp(3_600_000_000_000));
        assert!(is_dangling(&found, &gc, late, |_| false));
        assert!(!is_dangling(&found, &gc, late, |_| true));
        assert!(!is_dangling(&found, &gc, Timestamp(1), |_| false));
        assert!(!is_dangling(&found, &DockerGc { container: false, ..gc.clone() }, late, |_| false));
        assert!(!is_dangling(&ContainerSummary { labels: None, ..found }, &gc, late, |_| false));
    }
}
