//! The container that holds a group's network namespace. The engine lets a container join no other kind.
//!
//! Its name follows from the allocation, so there is no record that a crash could leave unwritten.

use async_trait::async_trait;
use bollard::Docker;
use bollard::models::{ContainerCreateBody, ContainerInspectResponse, HostConfig, HostConfigLogConfig};
use yurta_model::NodeId;

use super::config::ImageConfig;
use super::engine::{self, failed};
use super::images::Lease;
use super::{DockerDriver, pause_image, request};
use crate::{DriverError, GroupNetwork, NetworkId, NetworkOwner, Progress, records};

/// Says that the host name was asked for, and is not one that the engine made up.
const HOSTNAME_LABEL: &str = "yurta.hostname";
const NOBODY: &str = "65534:65534";

#[async_trait]
impl NetworkOwner for DockerDriver {
    async fn create(
        &self,
        id: &NetworkId,
        hostname: Option<&str>,
        progress: Progress<'_>,
    ) -> Result<GroupNetwork, DriverError> {
        let docker = engine::connect(&self.config)?;
        records::create_folder(&id.state_dir)
            .map_err(DriverError::unavailable("write the network's state"))?;
        let mut body = describe(id, self.node.id, hostname.filter(|name| !name.is_empty()));
        let _image = self.choose_image(&docker, &mut body, progress).await?;
        let container = super::create(&docker, &name(id), body, 5).await?;
        docker.start_container(&container, None).await.map_err(failed("start the pause container"))?;
        engine::inspect(&docker, &container).await?.and_then(network_of).ok_or_else(|| {
            DriverError::Failed(
                "the pause container ended as it started: check the node's `infra_image`".into(),
            )
        })
    }

    async fn recover(&self, id: &NetworkId) -> Result<Option<GroupNetwork>, DriverError> {
        if !may_exist(id)? {
            return Ok(None);
        }
        Ok(engine::inspect(&engine::connect(&self.config)?, &name(id)).await?.and_then(network_of))
    }

    async fn destroy(&self, id: &NetworkId) -> Result<(), DriverError> {
        if may_exist(id)? {
            engine::remove(&engine::connect(&self.config)?, &name(id)).await?;
        }
        records::remove_folder(&id.state_dir).map_err(DriverError::unavailable("clean up after the network"))
    }
}

impl DockerDriver {
    async fn choose_image(
        &self,
        docker: &Docker,
        body: &mut ContainerCreateBody,
        progress: Progress<'_>,
    ) -> Result<Option<Lease>, DriverError> {
        let Some(name) = self.config.infra_image.clone().filter(|name| !name.is_empty()) else {
            body.image = Some(pause_image::obtain(docker).await?.into());
            body.entrypoint = Some(vec![pause_image::PROGRAM.into()]);
            body.user = Some(NOBODY.into());
            return Ok(None);
        };
        body.image = Some(name.clone());
        let image = ImageConfig {
            name,
            pull_timeout: Some(self.config.infra_image_pull_timeout),
            ..Default::default()
        };
        self.images.obtain(docker, &image, None, progress).await.map(Some)
    }
}

fn may_exist(id: &NetworkId) -> Result<bool, DriverError> {
    id.state_dir.try_exists().map_err(DriverError::unavailable("read the network's state"))
}

/// No task's container has this name: theirs have a dash before the allocation.
fn name(id: &NetworkId) -> String {
    format!("yurta_pause_{}", id.alloc)
}

fn describe(id: &NetworkId, node: NodeId, hostname: Option<&str>) -> ContainerCreateBody {
    let hostname = hostname.map(String::from);
    let asked = hostname.clone().map(|name| (HOSTNAME_LABEL.to_owned(), name));
    ContainerCreateBody {
        hostname,
        labels: Some(request::own_labels(node, id.alloc, &id.state_dir).into_iter().chain(asked).collect()),
        // The program handles no signal, and an engine that shuts down should not wait for it.
        stop_signal: Some("SIGKILL".into()),
        host_config: Some(HostConfig {
            network_mode: Some("none".into()),
            cap_drop: Some(vec!["ALL".into()]),
            readonly_rootfs: Some(true),
            security_opt: Some(vec!["no-new-privileges".into()]),
            log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
            ..HostConfig::default()
        }),
        ..ContainerCreateBody::default()
    }
}

/// The engine's file for the namespace, unlike one in `/proc`, can never come to mean another's.
fn network_of(found: ContainerInspectResponse) -> Option<GroupNetwork> {
    found.state?.running.filter(|running| *running)?;
    Some(GroupNetwork {
        path: found.network_settings?.sandbox_key.filter(|path| !path.is_empty())?.into(),
        container: found.id,
        hostname: found.config.and_then(|config| config.labels?.remove(HOSTNAME_LABEL)),
    })
}
