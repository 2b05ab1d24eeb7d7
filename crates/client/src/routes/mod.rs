//! One method for each route. Parameters that only some callers need go through [`Call::param`](crate::Call::param).

mod cluster;
mod job;
mod scheduling;
mod scope;
