//! What servers do for running tasks: sign their identities, and feed their templates.

mod access;
mod data;
mod identity;

pub(crate) use access::Subject;
pub(crate) use data::serve_watch;
pub use identity::IdentityError;
pub(crate) use identity::sign_identity;
