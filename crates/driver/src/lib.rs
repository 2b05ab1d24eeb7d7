//! Starts, watches and stops tasks.
//!
//! A [`Driver`] turns a [`TaskLaunch`] into a [`RunningTask`]. Tasks outlive the agent: a driver writes what
//! it needs to find a task again into the task's state folder before it starts anything, so
//! [`Driver::recover`] needs nothing that the agent could have failed to record.

mod attachments;
mod background;
mod block;
mod capabilities;
mod check;
mod docker;
mod driver;
mod error;
mod exec;
mod glob;
mod host_user;
mod launch;
mod os;
mod raw_exec;
mod records;
mod registry;
mod resolver;
mod rotation;
mod supervisor;
mod usage;

pub use attachments::{Attachments, GroupNetwork, NetworkId, NetworkOwner, Propagation, VolumeMount};
pub use check::config_mistakes;
pub use driver::{Driver, DriverTraits, ExecRequest, Exit, Progress, RunningTask, TaskPaths};
pub use error::DriverError;
pub use host_user::user_ids;
pub use launch::{Dns, Folders, Limits, LogLimits, Logs, Names, TaskId, TaskLaunch};
pub use os::signal::signal_number;
pub use registry::{Drivers, NodeFacts};
pub use supervisor::{SUPERVISOR_MARK, enter_supervisor_if_asked};
