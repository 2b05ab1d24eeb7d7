//! One task of an allocation.

mod environment;
pub(crate) mod events;
mod interpolate;
mod launch;
pub(crate) mod restart;
mod runner;
mod stop;

pub(crate) use runner::run;
