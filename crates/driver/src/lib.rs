//! Starts, watches and stops tasks.
//!
//! A [`Driver`] turns a [`TaskLaunch`] into a [`RunningTask`]. Tasks outlive the agent: a driver writes what
//! it needs to find a task again into the task's state folder before it starts anything, so
//! [`Driver::recover`] needs nothing that the agent could have failed to record.

mod background;
mod block;
mod docker;
mod driver;
mod error;
mod glob;
mod launch;
mod os;
mod raw_exec;
mod records;
mod registry;
mod rotation;
mod supervisor;
mod usage;

pub use driver::{Driver, DriverTraits, ExecRequest, Exit, Progress, RunningTask, TaskPaths};
pub use error::DriverError;
pub use launch::{Dns, Folders, Limits, LogLimits, Logs, Names, TaskId, TaskLaunch};
pub use os::signal::signal_number;
pub use registry::{Drivers, NodeFacts};
pub use supervisor::enter_supervisor_if_asked;
