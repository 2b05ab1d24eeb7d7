//! Turns replies into text. Nothing here reads or writes: the time and its zone come in a [`View`].

#[macro_use]
mod layout;

pub(crate) mod acl;
pub(crate) mod alloc;
pub(crate) mod cluster;
pub(crate) mod deployment;
pub(crate) mod diff;
pub(crate) mod drift;
pub(crate) mod effects;
pub(crate) mod eval;
pub(crate) mod job;
pub(crate) mod migration;
pub(crate) mod node;
pub(crate) mod operating;
pub(crate) mod pack;
pub(crate) mod placement;
pub(crate) mod plan;
pub(crate) mod revocation;
pub(crate) mod scheduling;
pub(crate) mod scope;
mod view;

pub(crate) use view::View;
