//! ACL policies, and whether they allow a request.
//!
//! [`Policy::parse`] reads the rules of one policy, and [`Permissions`] merges those of a token or a workload.

mod capability;
mod parse;
mod permissions;
mod policy;
#[cfg(test)]
mod tests;

pub use capability::{Area, Level, Namespace, NodePool, Operator, Variable, Volume};
pub use parse::BadPolicy;
pub use permissions::Permissions;
pub use policy::Policy;
