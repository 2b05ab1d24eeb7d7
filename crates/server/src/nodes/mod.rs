//! The server's end of its connections with other agents.

mod assignments;
mod leaving;
mod listen;
mod session;
mod sessions;

#[cfg(test)]
pub(crate) use assignments::Told;
pub(crate) use listen::serve_here;
pub(crate) use sessions::{Caller, Sessions};
