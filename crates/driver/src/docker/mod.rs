//! The `docker` driver. The engine keeps a container and its exit code, so no supervisor is needed.

mod attach;
mod auth;
mod config;
mod container;
mod dangling;
mod engine;
mod exec;
mod gaps;
mod images;
mod logs;
mod pause;
mod pause_image;
mod policy;
mod request;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use bollard::Docker;
use bollard::models::ContainerCreateBody;
use bollard::query_parameters::CreateContainerOptions;
use tokio_util::task::AbortOnDropHandle;
use yurta_config::DockerConfig;
use yurta_model::{DriverInfo, Timestamp};

use self::attach::EtcFiles;
use self::config::TaskConfig;
use self::container::{Container, Parts, RECORD, Record};
use self::engine::{CONFLICT, NOT_FOUND, RETRY_PAUSE, failed};
use self::images::{Images, Lease};
use self::logs::Collector;
use self::policy::Mounter;
use crate::{
    Driver, DriverError, DriverTraits, NetworkOwner, NodeFacts, Progress, RunningTask, TaskId, TaskLaunch,
    records,
};

pub(crate) const NAME: &str = "docker";
/// The first API version, 1.44, that takes a MAC address among a network's settings.
const MAC_ADDRESS_API: u32 = 44;

/// See [`crate::config_mistakes`].
pub(crate) fn config_mistakes(config: &serde_json::Map<String, serde_json::Value>) -> Vec<String> {
    crate::block::certain_mistakes(config, TaskConfig::read)
}

pub(crate) struct DockerDriver {
    config: DockerConfig,
    node: NodeFacts,
    images: Arc<Images>,
    /// Whether the engine has ever answered. One that then stops is unhealthy, not absent.
    was_detected: AtomicBool,
    _sweeper: Option<AbortOnDropHandle<()>>,
}

impl DockerDriver {
    pub(crate) fn new(config: DockerConfig, node: NodeFacts) -> Self {
        let sweep = || AbortOnDropHandle::new(tokio::spawn(dangling::sweep_forever(config.clone(), node.id)));
        let _sweeper = config.gc.dangling_containers.enabled.then(sweep);
        Self {
            images: Images::new(config.clone()),
            config,
            node,
            was_detected: AtomicBool::new(false),
            _sweeper,
        }
    }

    /// Creates and starts the container. After an error, the caller cleans up.
    async fn launch(
        &self,
        docker: &Docker,
        launch: &TaskLaunch,
        task: &TaskConfig,
        (body, etc_files): (ContainerCreateBody, EtcFiles),
        image: Lease,
    ) -> Result<Container, DriverError> {
        let id = &launch.id;
        create_state(&id.state_dir, &etc_files)
            .map_err(DriverError::unavailable("write the task's state"))?;
        let logs = Some(launch.logs.clone()).filter(|_| !self.config.disable_log_collection);
        let logs = Collector::open(id, logs).await?;
        let record = Record {
            container: create(docker, &container_name(id), body, task.container_exists_attempts).await?,
            image: image.id.clone(),
            image_was_fetched: image.fetched,
            advertise_ipv6: task.network.advertise_ipv6_address,
            port_map: task.network.port_map.clone(),
            has_own_cpuset: task.host.cpuset_cpus.is_some(),
            started_at: None,
        };
        records::write(&id.state_dir, RECORD, &record)
            .map_err(DriverError::unavailable("write the task's state"))?;
        docker.start_container(&record.container, None).await.map_err(failed("start the container"))?;
        let attached = self.attach(docker, id, record, logs, image).await?;
        attached.ok_or_else(|| DriverError::Unavailable("the container was removed as it started".into()))
    }

    /// Takes hold of the recorded container, unless it never started.
    async fn attach(
        &self,
        docker: &Docker,
        task: &TaskId,
        mut record: Record,
        logs: Option<Collector>,
        image: Lease,
    ) -> Result<Option<Container>, DriverError> {
        let found = engine::inspect(docker, &record.container).await?.unwrap_or_default();
        let observed = found.state.as_ref().and_then(|state| engine::time(state.started_at.as_ref()?));
        let Some(started_at) = record.started_at.or(observed) else { return Ok(None) };
        if record.started_at.replace(started_at).is_none() {
            records::write(&task.state_dir, RECORD, &record)
                .map_err(DriverError::unavailable("write the task's state"))?;
        }
        let (keep, core_mhz) = (!self.config.gc.container, self.node.core_mhz());
        let parts =
            Parts { docker: docker.clone(), task: task.clone(), record, logs, _image: image, keep, core_mhz };
        Ok(Some(Container::attach(parts, started_at, found)))
    }
}

#[async_trait]
impl Driver for DockerDriver {
    fn traits(&self) -> DriverTraits {
        DriverTraits { name: NAME, own_root: true, inherits_host_env: false, default_kill_signal: "SIGTERM" }
    }

    fn network_owner(&self) -> Option<&dyn NetworkOwner> {
        Some(self)
    }

    async fn fingerprint(&self) -> DriverInfo {
        let found = engine::attributes(&self.config).await;
        let healthy = found.is_ok();
        DriverInfo {
            detected: self.was_detected.fetch_or(healthy, Ordering::Relaxed) || healthy,
            healthy,
            health_description: found.as_ref().map_or_else(ToString::to_string, |_| "Healthy".into()),
            attributes: found.unwrap_or_default(),
            update_time: Some(Timestamp::now()),
        }
    }

    async fn start(
        &self,
        launch: &TaskLaunch,
        progress: Progress<'_>,
    ) -> Result<Arc<dyn RunningTask>, DriverError> {
        let task = TaskConfig::decode(&launch.config)?;
        let mounter =
            Mounter { folders: &launch.folders, node: &self.config.volumes, resolve: policy::resolve_links };
        let build = || {
            let mut body = request::build(launch, &task, &self.config, &self.node, &mounter)?;
            let label = self.config.volumes.selinuxlabel.as_deref();
            attach::apply(&mut body, launch, &task, label).map(|etc_files| (body, etc_files))
        };
        build()?;
        let archive = task.image.load.as_deref().map(|file| archive_path(file, &mounter)).transpose()?;
        let docker = engine::connect(&self.config)?;
        if task.network.mac_address.is_some() && !engine::has_api(&docker, MAC_ADDRESS_API).await? {
            return Err(DriverError::Invalid("`mac_address` needs Docker 25 or later on the node".into()));
        }
        if let Some(earlier) = Driver::recover(self, &launch.id).await? {
            earlier.destroy().await?;
        }
        let image = self.images.obtain(&docker, &task.image, archive.as_deref(), progress).await?;
        // Built again, because a link in the allocation's folder may have changed during the download.
        match self.launch(&docker, launch, &task, build()?, image).await {
            Ok(container) => Ok(Arc::new(container)),
            Err(error) => {
                // If this fails too, the state stays, and the next start or recovery tries again.
                let _ = abandon(&docker, &launch.id).await;
                Err(error)
            }
        }
    }

    async fn recover(&self, task: &TaskId) -> Result<Option<Arc<dyn RunningTask>>, DriverError> {
        let unreadable = DriverError::unavailable("read the task's state");
        if !task.state_dir.try_exists().map_err(unreadable)? {
            return Ok(None);
        }
        let docker = engine::connect(&self.config)?;
        if let Some(record) = records::read::<Record>(&task.state_dir, RECORD).map_err(unreadable)? {
            // A task that has wrecked its log folder must still be found, so that it can be stopped.
            let logs = Collector::open(task, None).await.unwrap_or_else(|error| {
                tracing::warn!(alloc = %task.alloc, task = task.name, %error, "the task's logs are not collected");
                None
            });
            let image = self.images.lease(record.image.clone(), record.image_was_fetched);
            if let Some(container) = self.attach(&docker, task, record, logs, image).await? {
                return Ok(Some(Arc::new(container)));
            }
        }
        abandon(&docker, task).await.map(|()| None)
    }
}

fn create_state(folder: &Path, etc_files: &EtcFiles) -> std::io::Result<()> {
    records::create_folder(folder)?;
    etc_files.iter().try_for_each(|(name, text)| {
        fs::write(folder.join(name), text)?;
        fs::set_permissions(folder.join(name), PermissionsExt::from_mode(0o644))
    })
}

fn container_name(task: &TaskId) -> String {
    format!("{}-{}", task.safe_name(), task.alloc)
}

/// Where the file that `load` names is. It counts from `local/`.
fn archive_path(file: &str, mounter: &Mounter<'_>) -> Result<PathBuf, DriverError> {
    mounter.inside_allocation(&mounter.folders.local.join(Path::new(file))).ok_or_else(|| {
        DriverError::Invalid(format!(
            "`load` must name a file in the allocation's folder, which {file:?} is not"
        ))
    })
}

/// Creates a container and returns its ID. One that holds the name is an earlier run of the same task.
async fn create(
    docker: &Docker,
    name: &str,
    body: ContainerCreateBody,
    purges: i64,
) -> Result<String, DriverError> {
    let options = CreateContainerOptions { name: Some(name.to_owned()), ..CreateContainerOptions::default() };
    let mut purged = 0;
    loop {
        let error = match docker.create_container(Some(options.clone()), body.clone()).await {
            Ok(created) => return Ok(created.id),
            Err(error) => error,
        };
        let status = engine::status(&error);
        if status != Some(CONFLICT) || purged >= purges.max(1) {
            let error = failed("create the container")(error);
            // The name will be freed, and an image that was just removed can be pulled again.
            let may_pass = matches!(status, Some(CONFLICT | NOT_FOUND));
            return Err(if may_pass { DriverError::Unavailable(error.to_string()) } else { error });
        }
        if engine::remove(docker, name).await.is_err() || purged > 0 {
            tokio::time::sleep(RETRY_PAUSE).await;
        }
        purged += 1;
    }
}

/// Removes what an unfinished start left.
async fn abandon(docker: &Docker, task: &TaskId) -> Result<(), DriverError> {
    engine::remove(docker, &container_name(task)).await?;
    records::remove_folder(&task.state_dir).map_err(DriverError::unavailable("clean up after the task"))
}
