//! End-to-end tests: the real binary, on loopback, as any user.

#![cfg(test)]

mod acl;
mod acl_commands;
mod agent;
mod artifacts;
mod backups;
mod changes;
mod cluster;
mod compatibility;
mod connect;
mod consul;
mod crashes;
mod failover;
mod identity;
mod jobs;
mod kinds;
mod maintenance;
mod moving;
mod observing;
mod operating;
mod outside_templates;
mod packs;
mod plans;
mod regions;
mod revocation;
mod services;
mod simulate;
mod stored;
mod support;
mod tasks;
mod templates;
mod tls;
mod ui;
mod up;
mod vault;

use yurta_testkit::AgentBuilder;

const YURTA: &str = env!("CARGO_BIN_EXE_yurta");

fn agent() -> AgentBuilder {
    AgentBuilder::new(YURTA)
}
