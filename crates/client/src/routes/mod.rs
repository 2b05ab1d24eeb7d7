//! One method for each route. Parameters that only some callers need go through [`Call::param`](crate::Call::param).

pub(crate) mod acl;
mod cluster;
mod job;
mod json;
pub(crate) mod operating;
mod revocation;
mod scheduling;
mod scope;
mod servers;
