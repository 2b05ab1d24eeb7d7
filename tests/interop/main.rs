//! Tests that need root, Docker or other people's programs: `cargo test --workspace --test interop`.
//!
//! They need a running Docker engine, `nomad` on the `PATH`, and the Debian packages that `.ci/run` lists. They fail
//! if one is missing. No image is pulled from outside the machine.

#![cfg(test)]

mod artifacts;
mod browser;
mod changes;
mod compatibility;
mod connect;
mod consul;
mod cores;
mod docker;
mod example;
mod exec;
mod faults;
mod images;
mod java;
mod migrate;
mod network;
mod outside_templates;
mod packages;
mod packs;
mod regions;
mod stock_cli;
mod templates;
mod tls;
mod tokens;
mod ui;
mod unprivileged;

use yurta_testkit::AgentBuilder;

const YURTA: &str = env!("CARGO_BIN_EXE_yurta");

fn agent() -> AgentBuilder {
    AgentBuilder::new(YURTA)
}
