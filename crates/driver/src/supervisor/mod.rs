//! The process that stands between the agent and a task, and the agent's side of it.
//!
//! The supervisor is this same program, entered before any runtime starts. It is the task's parent, so it
//! alone can learn the exit status, and it owns the task's output. It outlives the agent.
//!
//! The agent binds the control socket and hands it over as standard input. So from before the supervisor
//! exists until it has ended, connecting succeeds, and at any other time it is refused. That, and not a
//! process number, is how a restarted agent tells whether the task may be running.

mod connection;
mod exec;
mod output;
mod process;
mod protocol;
mod task;

pub use process::enter_supervisor_if_asked;
pub(crate) use protocol::Plan;
pub use protocol::SUPERVISOR_MARK;
pub(crate) use task::SupervisedTask;
