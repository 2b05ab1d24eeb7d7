//! What servers do for running tasks: sign their identities, and feed their templates.

mod access;
mod data;
mod extra;
mod identity;
mod service;

pub(crate) use access::{Subject, node_of};
pub(crate) use data::serve_watch;
pub use identity::IdentityError;
pub(crate) use identity::sign_identity;
pub(crate) use service::{ServiceSubject, sign_service_identity};
