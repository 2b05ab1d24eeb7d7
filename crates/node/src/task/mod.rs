//! One task of an allocation.

mod accompany;
mod artifacts;
mod cores;
mod environment;
pub(crate) mod events;
mod handle;
mod interpolate;
mod launch;
mod prepare;
pub(crate) mod restart;
mod runner;
mod stop;
mod variables;

pub(crate) use environment::{Environment, group_environment};
pub(crate) use handle::Handle;
pub(crate) use interpolate::clean;
pub(crate) use runner::run;
pub(crate) use variables::{address, mappings, meta_variable};
