//! What each release has stored, as `tests/fixtures/make-release` kept it.

use std::path::{Path, PathBuf};

use crate::{Agent, AgentBuilder};

/// The management token of every release's cluster.
const TOKEN: &str = "00000000-0000-4000-8000-000000000001";

/// One release's folder of fixtures.
pub struct Release(PathBuf);

impl Release {
    /// Every release so far.
    pub fn all() -> Vec<Self> {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures");
        let paths = fixtures.read_dir().unwrap().map(|entry| entry.unwrap().path());
        let releases: Vec<_> =
            paths.filter(|path| path.is_dir() && !path.ends_with("samples")).map(Self).collect();
        assert!(!releases.is_empty());
        releases
    }

    /// The path of one of its files.
    pub fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Starts a server on a copy of the release's folder.
    pub fn server(&self, setup: AgentBuilder) -> Agent {
        self.open("server.tar.gz", setup.server_only().keeping_old_records())
    }

    /// Starts a node of `server` on a copy of the release's folder.
    pub fn node(&self, setup: AgentBuilder, server: &Agent) -> Agent {
        self.open("node.tar.gz", setup.node_of(server))
    }

    /// Restores the release's snapshot on a new server.
    pub fn restored(&self, setup: AgentBuilder) -> Agent {
        let mut agent = setup.server_only().keeping_old_records().config("acl { enabled = true }").start();
        agent.api.bootstrap();
        agent.cli(&["operator", "snapshot", "restore", self.file("backup.snap").to_str().unwrap()]).exits(0);
        agent.api.token = TOKEN.into();
        agent
    }

    fn open(&self, archive: &str, setup: AgentBuilder) -> Agent {
        let mut agent = setup.unpack(&self.file(archive)).config("acl { enabled = true }").start();
        agent.api.token = TOKEN.into();
        agent
    }
}

impl AgentBuilder {
    /// Gives the agent the `data` folder of a gzipped tar.
    pub fn unpack(self, archive: &Path) -> Self {
        let file = std::fs::File::open(archive).unwrap();
        tar::Archive::new(flate2::read::GzDecoder::new(file)).unpack(self.dir()).unwrap();
        self
    }

    /// What is in a fixture only gets older, and must not be collected for that.
    pub fn keeping_old_records(self) -> Self {
        let thresholds = ["job", "eval", "batch_eval", "deployment", "node"]
            .map(|kind| format!("{kind}_gc_threshold = \"876000h\"\n"));
        self.config(&format!("server {{\n{}}}", thresholds.concat()))
    }
}
