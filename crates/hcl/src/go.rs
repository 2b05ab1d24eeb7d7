//! The notations of Go's standard library that the functions of both HCL and templates follow.

pub mod path;
pub mod regex;
