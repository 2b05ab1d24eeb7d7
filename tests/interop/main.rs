//! Tests that need root, Docker or other people's programs: `cargo test --test interop`.
//!
//! They need `docker` with a running engine, `/bin/busybox` (static), `docker-registry`, `git`, `openssl`,
//! `perl`, `setpriv` and
//! `nomad` on the `PATH`, and they fail if one is missing. No image is pulled from outside the machine.

mod artifacts;
mod changes;
mod docker;
mod example;
mod exec;
mod images;
mod network;
mod stock_cli;
mod templates;
mod tls;
mod unprivileged;

use yurta_testkit::AgentBuilder;

const YURTA: &str = env!("CARGO_BIN_EXE_yurta");

fn agent() -> AgentBuilder {
    AgentBuilder::new(YURTA)
}
