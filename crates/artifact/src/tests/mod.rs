//! Whole fetches, from servers on loopback.

mod archives;
mod http;
mod placing;
mod s3;

use std::path::PathBuf;

use axum::Router;
use tar::EntryType;
use yurta_config::ArtifactConfig;
use yurta_job::{Artifact, ArtifactMode};

use crate::error::Cause;
use crate::{Error, Request};

/// A folder with `alloc/task/local/`, `work/`, and `outside/`, which must stay empty.
struct Site {
    top: tempfile::TempDir,
    limits: ArtifactConfig,
}

impl Site {
    fn new() -> Self {
        let top = tempfile::tempdir().unwrap();
        for folder in ["alloc/task/local", "outside", "work"] {
            std::fs::create_dir_all(top.path().join(folder)).unwrap();
        }
        Self { top, limits: ArtifactConfig::default() }
    }

    fn path(&self, path: &str) -> PathBuf {
        self.top.path().join(path)
    }

    fn local(&self, path: &str) -> PathBuf {
        self.path("alloc/task/local").join(path)
    }

    fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.local(path)).unwrap()
    }

    fn is_empty(&self, path: &str) -> bool {
        std::fs::read_dir(self.path(path)).unwrap().next().is_none()
    }

    async fn fetch(&self, artifact: Artifact) -> Result<(), Error> {
        let (alloc_dir, task_dir, work_dir) =
            (self.path("alloc"), self.path("alloc/task"), self.path("work"));
        let outcome =
            crate::fetch(Request { artifact, alloc_dir, task_dir, work_dir, user: None }, &self.limits).await;
        assert!(self.is_empty("outside"));
        outcome
    }

    /// Why the fetch fails, as it must, without a trace in `local/`.
    async fn refusal(&self, artifact: Artifact) -> Cause {
        let error = self.fetch(artifact).await.unwrap_err();
        assert!(self.is_empty("alloc/task/local"), "{error}");
        error.cause
    }
}

fn artifact(source: impl Into<String>) -> Artifact {
    Artifact {
        getter_source: source.into(),
        getter_options: Default::default(),
        getter_headers: Default::default(),
        getter_mode: ArtifactMode::Any,
        getter_insecure: false,
        relative_dest: "local/".into(),
        chown: false,
    }
}

fn to_file(source: impl Into<String>, destination: &str) -> Artifact {
    Artifact { getter_mode: ArtifactMode::File, relative_dest: destination.into(), ..artifact(source) }
}

/// The URL of a server that lasts as long as the test.
async fn serve(routes: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    url
}

async fn publish(name: &str, content: impl Into<Vec<u8>>) -> String {
    let content = content.into();
    format!("{}/{name}", serve(Router::new().fallback(async move || content.clone())).await)
}

/// An archive of entries, each with its content or its target. Names go in unchecked, and every mode is `6755`.
fn tar(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for &(kind, name, text) in entries {
        let mut header = tar::Header::new_gnu();
        let (content, target) =
            if kind.is_symlink() || kind.is_hard_link() { ("", text) } else { (text, "") };
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_link_name_literal(target).unwrap();
        header.set_entry_type(kind);
        header.set_mode(0o6755);
        header.set_mtime(1000);
        header.set_size(content.len() as u64);
        header.set_cksum();
        builder.append(&header, content.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}
