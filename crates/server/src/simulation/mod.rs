//! Runs a cluster through faults in simulated time. A seed decides everything, so it replays a failure.
//!
//! The state machine and its encodings, the scheduler, the leader's loops and what a session tells its node are the
//! product's own code. Raft, disks, connections, nodes and the issuers of tokens are models.

mod convergence;
mod faults;
mod host;
mod jobs;
mod nodes;
mod operator;
mod plants;
mod replication;
mod rules;
mod tally;
mod tasks;
mod tests;
mod world;

pub(crate) use host::{is_running, now, rng};

/// Its output is the same on every platform.
type Random = rand::rngs::Xoshiro256PlusPlus;
/// Simulated time, counted from the start of a run.
type Millis = u64;
