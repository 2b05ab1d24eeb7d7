//! The notations of Go's standard library, which templates both read and write.

pub(crate) mod duration;
pub(crate) mod number;
pub(crate) mod print;
pub(crate) mod printf;
pub(crate) mod quote;
pub(crate) mod time;
