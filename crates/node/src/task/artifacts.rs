//! Fetches a task's artifacts, once for each folder that the task is given.

use std::collections::BTreeMap;

use yurta_artifact::Request;
use yurta_job::Artifact;

use super::Environment;
use super::events::Event;
use super::runner::{Failure, Runner};
use crate::alloc::TaskSpec;

fn filled(artifact: &Artifact, env: &Environment) -> Artifact {
    let values = |map: &BTreeMap<String, String>| {
        map.iter().map(|(key, text)| (key.clone(), env.fill(text))).collect()
    };
    Artifact {
        getter_source: env.fill(&artifact.getter_source),
        getter_options: values(&artifact.getter_options),
        getter_headers: values(&artifact.getter_headers),
        relative_dest: env.on_host().fill(&artifact.relative_dest),
        ..artifact.clone()
    }
}

/// The account that an artifact is given to.
async fn owner(user: &str) -> Result<(u32, u32), Failure> {
    let name = user.to_owned();
    let found = tokio::task::spawn_blocking(move || yurta_driver::user_ids(&name)).await.ok().flatten();
    let unknown =
        || format!("this node has no user {user:?} to give the artifact to: add it, or drop `chown`");
    found.ok_or_else(|| Failure::new(Event::ArtifactFailure(unknown()), false))
}

impl Runner {
    /// Goes on from the first artifact that is missing.
    pub(super) async fn fetch_artifacts(
        &self,
        spec: &TaskSpec,
        env: &Environment,
        user: Option<&str>,
    ) -> Result<(), Failure> {
        let (alloc, fetched) = (&self.alloc, self.task().fetched);
        if fetched < spec.artifacts.len() {
            self.update(|task| task.log(Event::DownloadingArtifacts));
        }
        for artifact in spec.artifacts.iter().skip(fetched) {
            let request = Request {
                artifact: filled(artifact, env),
                alloc_dir: alloc.folder.path().to_owned(),
                task_dir: alloc.folder.of_task(&spec.name).task,
                work_dir: alloc.context.store.folder(alloc.id).join("artifacts"),
                user: match user.filter(|_| artifact.chown) {
                    Some(user) => Some(owner(user).await?),
                    None => None,
                },
            };
            yurta_artifact::fetch(request, &alloc.context.config.artifact).await.map_err(|error| {
                Failure::new(Event::ArtifactFailure(error.to_string()), error.is_retryable())
            })?;
            self.update(|task| task.fetched += 1);
        }
        Ok(())
    }
}
