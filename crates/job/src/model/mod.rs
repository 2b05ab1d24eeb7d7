//! The jobspec, each field declared once.

mod connect;
mod gateway;
mod group;
mod identity;
mod job;
mod placement;
mod policies;
mod resources;
mod service;
mod task;
mod template;
mod volume;

pub use connect::*;
pub use gateway::*;
pub use group::*;
pub use identity::*;
pub use job::*;
pub use placement::*;
pub use policies::*;
pub use resources::*;
pub use service::*;
pub use task::*;
pub use template::*;
pub use volume::*;
