//! Fetches, verifies and unpacks the artifacts of tasks.
//!
//! An artifact is prepared in a folder that no task can reach. Only `place` touches the allocation's folder.

mod checksum;
mod error;
mod fetch;
mod format;
mod git;
mod http;
mod paths;
mod place;
mod query;
mod s3;
mod sigv4;
mod source;
#[cfg(test)]
mod tests;
mod unpack;
mod work;

pub use error::Error;
pub use fetch::{Request, fetch};
