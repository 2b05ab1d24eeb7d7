//! Runs real agents for the end-to-end and interop tests.
//!
//! Everything here panics when it fails, with a message meant for whoever reads the test's output.

mod agent;
mod api;
mod authority;
mod cluster;
pub mod compatibility;
pub mod consul;
mod fake_vault;
mod front;
mod jobs;
mod lan;
mod process;
pub mod regions;
mod releases;
pub mod samples;
mod vault;

use std::time::{Duration, Instant};

pub use agent::{Agent, AgentBuilder};
pub use api::Api;
pub use authority::Authority;
pub use cluster::Cluster;
pub use consul::Consul;
pub use fake_vault::FakeVault;
pub use jobs::{IDLE, batch, service, task};
pub use lan::Lan;
pub use process::{Output, Running, alive, free_port, run, signal};
pub use releases::Release;
pub use rustix::process::Signal;
pub use vault::Vault;

/// Long enough for a loaded machine. No test waits for it unless it is about to fail.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The first `Some` that `probe` gives.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// Waits until `probe` holds.
#[track_caller]
pub fn wait_until(what: &str, mut probe: impl FnMut() -> bool) {
    wait_for(what, || probe().then_some(()));
}

/// The items of a JSON list. Null is an empty list.
#[track_caller]
pub fn items(list: &serde_json::Value) -> Vec<serde_json::Value> {
    assert!(list.is_array() || list.is_null(), "{list} is not a list");
    list.as_array().cloned().unwrap_or_default()
}

/// The text of a JSON string.
#[track_caller]
pub fn text(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}
