//! Reads, merges and checks agent configuration.
