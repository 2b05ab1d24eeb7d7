//! Gets images, and removes those that this node got once no task has used them for a while.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bollard::Docker;
use bollard::auth::DockerCredentials;
use bollard::query_parameters::{CreateImageOptions, ImportImageOptions, RemoveImageOptions};
use futures::future::{BoxFuture, WeakShared};
use futures::{FutureExt, TryStreamExt};
use tokio::time::timeout;
use tokio_util::io::ReaderStream;
use tokio_util::task::AbortOnDropHandle;
use yurta_config::DockerConfig;

use super::auth;
use super::config::ImageConfig;
use super::engine::{self, NOT_FOUND, failed};
use crate::{DriverError, Progress};

/// A download that tasks share if they want the same image with the same credentials. It ends when the
/// last of them stops waiting.
struct Pull {
    image: String,
    credentials: Option<DockerCredentials>,
    outcome: WeakShared<BoxFuture<'static, Result<(), DriverError>>>,
}

#[derive(Default)]
struct Usage {
    tasks: usize,
    /// Whether this node brought the image here. An image that somebody else put here is never removed.
    fetched: bool,
    /// The countdown to removal, which dropping cancels.
    removal: Option<AbortOnDropHandle<()>>,
}

pub(super) struct Images {
    config: DockerConfig,
    pulls: Mutex<Vec<Pull>>,
    /// By image ID.
    usage: Mutex<HashMap<String, Usage>>,
}

/// Keeps an image from being removed.
pub(super) struct Lease {
    images: Arc<Images>,
    pub(super) id: String,
    pub(super) fetched: bool,
}

impl Images {
    pub(super) fn new(config: DockerConfig) -> Arc<Self> {
        Arc::new(Self { config, pulls: Mutex::default(), usage: Mutex::default() })
    }

    /// Makes sure that the image is here, from `archive` if there is one.
    pub(super) async fn obtain(
        self: &Arc<Self>,
        docker: &Docker,
        image: &ImageConfig,
        archive: Option<&Path>,
        progress: Progress<'_>,
    ) -> Result<Lease, DriverError> {
        let name = &image.name;
        let earlier = find(docker, name).await?.map(|id| self.lease(id, false));
        let details = BTreeMap::from([("image".to_owned(), name.clone())]);
        let earlier = match (archive, earlier) {
            (None, Some(lease)) if !image.force_pull && !is_latest(name) => return Ok(lease),
            (_, earlier) => earlier,
        };
        if let Some(archive) = archive {
            progress("Loading image", details);
            load(docker, archive).await?;
        } else {
            let credentials = auth::credentials(image, &self.config.auth).await?;
            progress("Downloading image", details);
            let limit = image.pull_timeout.unwrap_or(self.config.image_pull_timeout);
            timeout(limit, self.shared_pull(docker, name, credentials)).await.map_err(|_| {
                DriverError::Unavailable(format!(
                    "pulling {name} took over {limit:?}: raise `image_pull_timeout`"
                ))
            })??;
        }
        let missing = || DriverError::Failed(format!("what was fetched holds no image named {name}"));
        let id = find(docker, name).await?.ok_or_else(missing)?;
        let is_new = earlier.as_ref().is_none_or(|earlier| earlier.id != id);
        Ok(self.lease(id, is_new))
    }

    pub(super) fn lease(self: &Arc<Self>, id: String, fetched: bool) -> Lease {
        let mut all = lock(&self.usage);
        let usage = all.entry(id.clone()).or_default();
        usage.tasks += 1;
        usage.fetched |= fetched;
        usage.removal = None;
        Lease { images: Arc::clone(self), id, fetched: usage.fetched }
    }

    fn shared_pull(
        &self,
        docker: &Docker,
        image: &str,
        credentials: Option<DockerCredentials>,
    ) -> impl Future<Output = Result<(), DriverError>> + use<> {
        let mut pulls = lock(&self.pulls);
        pulls.retain(|pull| pull.outcome.upgrade().is_some_and(|outcome| outcome.peek().is_none()));
        let same = pulls.iter().find(|pull| pull.image == image && pull.credentials == credentials);
        same.and_then(|pull| pull.outcome.upgrade()).unwrap_or_else(|| {
            let patience = self.config.pull_activity_timeout;
            let shared =
                pull(docker.clone(), image.to_owned(), credentials.clone(), patience).boxed().shared();
            pulls.extend(shared.downgrade().map(|outcome| Pull {
                image: image.to_owned(),
                credentials,
                outcome,
            }));
            shared
        })
    }

    async fn remove_later(self: Arc<Self>, id: String) {
        tokio::time::sleep(self.config.gc.image_delay).await;
        if let Ok(docker) = engine::connect(&self.config)
            // Without force, the engine keeps an image that has another name or another container.
            && let Err(error) = docker.remove_image(&id, None::<RemoveImageOptions>, None).await
        {
            tracing::debug!(image = id, %error, "an unused image stays");
        }
        lock(&self.usage).retain(|image, usage| *image != id || usage.tasks > 0);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut all = lock(&self.images.usage);
        let Some(usage) = all.get_mut(&self.id) else { return };
        usage.tasks = usage.tasks.saturating_sub(1);
        match tokio::runtime::Handle::try_current() {
            _ if usage.tasks > 0 => {}
            Ok(runtime) if usage.fetched && self.images.config.gc.image => {
                let removal = runtime.spawn(Arc::clone(&self.images).remove_later(self.id.clone()));
                usage.removal = Some(AbortOnDropHandle::new(removal));
            }
            _ => drop(all.remove(&self.id)),
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The ID of the local image called `name`.
pub(super) async fn find(docker: &Docker, name: &str) -> Result<Option<String>, DriverError> {
    match docker.inspect_image(name).await {
        Err(error) if engine::status(&error) == Some(NOT_FOUND) => Ok(None),
        other => other.map(|image| image.id).map_err(failed(&format!("look for the image {name}"))),
    }
}

async fn pull(
    docker: Docker,
    name: String,
    credentials: Option<DockerCredentials>,
    patience: Duration,
) -> Result<(), DriverError> {
    // Without a tag, the engine would pull every tag.
    let tag = version_of(&name).is_none().then(|| "latest".to_owned());
    let options = CreateImageOptions { from_image: Some(name.clone()), tag, ..CreateImageOptions::default() };
    let mut reports = std::pin::pin!(docker.create_image(Some(options), None, credentials));
    let stalled = |_| DriverError::Unavailable(format!("pulling {name} made no progress for {patience:?}"));
    let what = format!("pull {name}");
    while timeout(patience, reports.try_next()).await.map_err(stalled)?.map_err(failed(&what))?.is_some() {}
    Ok(())
}

async fn load(docker: &Docker, archive: &Path) -> Result<(), DriverError> {
    let what = format!("load {}", archive.display());
    if !archive.is_file() {
        return Err(DriverError::Failed(format!("cannot {what}: there is no such file")));
    }
    let file = tokio::fs::File::open(archive).await.map_err(DriverError::unavailable(&what))?;
    let options = ImportImageOptions { quiet: true, platform: None };
    let reports = docker.import_image_stream(options, ReaderStream::with_capacity(file, 256 << 10), None);
    reports.try_for_each(|_| async { Ok(()) }).await.map_err(failed(&what))
}

/// The digest, or else the tag, in an image's name.
fn version_of(name: &str) -> Option<&str> {
    let last = name.rsplit('/').next().unwrap_or(name);
    last.split_once('@').or_else(|| last.split_once(':')).map(|(_, version)| version)
}

/// Whether the name may mean another image tomorrow, so that it is pulled at every start.
fn is_latest(name: &str) -> bool {
    version_of(name).is_none_or(|version| version == "latest")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_image_without_a_fixed_version_is_always_pulled() {
        for name in ["redis", "redis:latest", "host:5000/redis"] {
            assert!(is_latest(name), "{name}");
        }
        for name in ["redis:7", "host:5000/redis:7", "redis:latest@sha256:0a"] {
            assert!(!is_latest(name), "{name}");
        }
    }

    #[tokio::test]
    async fn removal_awaits_the_last_user_and_spares_what_others_brought() {
        let config = DockerConfig { endpoint: Some("unix:///nowhere".into()), ..DockerConfig::default() };
        let images = Images::new(config);
        let is_doomed = |id: &str| lock(&images.usage).get(id).is_some_and(|usage| usage.removal.is_some());
        drop(images.lease("theirs".into(), false));
        assert!(!is_doomed("theirs"));
        let (first, second) = (images.lease("ours".into(), true), images.lease("ours".into(), false));
        drop(first);
        assert!(!is_doomed("ours"));
        drop(second);
        assert!(is_doomed("ours"));
        let again = images.lease("ours".into(), false);
        assert!(again.fetched && !is_doomed("ours"));
    }
}
