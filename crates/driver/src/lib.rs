//! Starts, watches and stops tasks.
