//! End-to-end tests: the real binary, on loopback, as any user.

mod agent;
mod artifacts;
mod changes;
mod crashes;
mod identity;
mod jobs;
mod operating;
mod services;
mod stored;
mod tasks;
mod templates;
mod up;

use yurta_testkit::AgentBuilder;

const YURTA: &str = env!("CARGO_BIN_EXE_yurta");

fn agent() -> AgentBuilder {
    AgentBuilder::new(YURTA)
}
