//! Starts, watches and stops tasks.
//!
//! A [`Driver`] turns a [`TaskLaunch`] into a [`RunningTask`]. Tasks outlive the agent: a driver writes what
//! it needs to find a task again into the task's state folder before it starts anything, so
//! [`Driver::recover`] needs nothing that the agent could have failed to record.

mod driver;
mod error;
mod launch;
mod registry;

pub use driver::{Driver, DriverTraits, ExecRequest, Exit, Progress, RunningTask, TaskPaths};
pub use error::DriverError;
pub use launch::{Dns, Folders, Limits, LogLimits, Logs, Names, TaskId, TaskLaunch};
pub use registry::{Drivers, NodeFacts};

/// Becomes a task's supervisor, and never returns, if this process was started as one.
///
/// A binary that runs tasks calls this first in `main`, before it starts any thread.
pub fn enter_supervisor_if_asked() {}
