//! What a pack's templates can read: this machine's files and environment, and the cluster.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tokio::runtime::Handle;
use yurta_client::Client;
use yurta_template::PackHost;

use crate::input::{self, MAX_INPUT};

/// It blocks, so it must not be used on the runtime's own thread.
pub(super) struct Host {
    /// Where a file is sought that is not in the working folder.
    pub(super) pack: PathBuf,
    pub(super) client: Client,
    pub(super) runtime: Handle,
}

impl PackHost for Host {
    fn environment(&self) -> BTreeMap<String, String> {
        input::environment().into_iter().collect()
    }

    fn now(&self) -> jiff::Timestamp {
        jiff::Timestamp::now()
    }

    fn seed(&self) -> [u8; 32] {
        rand::random()
    }

    fn file(&self, path: &str) -> Result<Vec<u8>, String> {
        let found = if Path::new(path).exists() { path.into() } else { self.pack.join(path) };
        let read = File::open(found).and_then(|file| input::read_at_most(file, MAX_INPUT + 1));
        read.map_err(|error| format!("cannot read {path:?}: {error}"))
    }

    fn api(&self, segments: &[&str], query: &[(&'static str, &str)]) -> Result<Value, String> {
        let call =
            query.iter().fold(self.client.get_json(segments), |call, (key, value)| call.param(key, value));
        self.runtime.block_on(call.into_future()).map_err(|error| error.to_string())
    }
}
