//! End-to-end tests: the real binary, on loopback, as any user.

mod agent;
mod crashes;
mod jobs;
mod stored;
mod up;

use yurta_testkit::AgentBuilder;

const YURTA: &str = env!("CARGO_BIN_EXE_yurta");

fn agent() -> AgentBuilder {
    AgentBuilder::new(YURTA)
}
