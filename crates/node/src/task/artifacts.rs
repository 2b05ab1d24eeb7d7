//! Fetches a task's artifacts, once for each folder that the task is given.

use std::collections::BTreeMap;

use yurta_artifact::Request;
use yurta_job::Artifact;

use super::Environment;
use super::events::Event;
use super::runner::{Failure, Runner};
use crate::alloc::TaskSpec;
use crate::templates::Files;

fn filled(artifact: &Artifact, env: &Environment, files: &Files) -> Artifact {
    let values = |map: &BTreeMap<String, String>| {
        map.iter().map(|(key, text)| (key.clone(), env.fill(text))).collect()
    };
    Artifact {
        getter_source: env.fill(&artifact.getter_source),
        getter_options: values(&artifact.getter_options),
        getter_headers: values(&artifact.getter_headers),
        relative_dest: files.as_seen(env.on_host().fill(&artifact.relative_dest)),
        ..artifact.clone()
    }
}

/// A container's `user` as `UID:GID`, which the machine need not know.
fn numeric(user: &str) -> Option<(u32, u32)> {
    let (uid, gid) = user.split_once(':')?;
    uid.parse().ok().zip(gid.parse().ok())
}

/// The account that an artifact is given to.
async fn owner(user: &str) -> Result<(u32, u32), Failure> {
    if let Some(ids) = numeric(user) {
        return Ok(ids);
    }
    let name = user.to_owned();
    let found = tokio::task::spawn_blocking(move || yurta_driver::user_ids(&name)).await.ok().flatten();
    let unknown = || {
        format!(
            "this node has no user {user:?} to give the artifact to: add it, or write `user` as \"UID:GID\""
        )
    };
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
        let work_dir = alloc.context.store.folder(alloc.id).join("artifacts").join(&spec.name);
        if fetched < spec.artifacts.len() {
            // An agent that died on the way has left part of a download, and perhaps a key.
            tokio::fs::remove_dir_all(&work_dir).await.ok();
            self.update(|task| task.log(Event::DownloadingArtifacts));
        }
        let files = Files::of(&self.handle, &spec.driver);
        let always = files.user(user.unwrap_or_default());
        for artifact in spec.artifacts.iter().skip(fetched) {
            let user = always.as_deref().or(user.filter(|_| artifact.chown));
            let request = Request {
                artifact: Artifact { chown: user.is_some(), ..filled(artifact, env, &files) },
                alloc_dir: alloc.folder.path().to_owned(),
                task_dir: alloc.folder.of_task(&spec.name).task,
                work_dir: work_dir.clone(),
                user: match user {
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
