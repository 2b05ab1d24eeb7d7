//! The job model: its forms, defaults, validation and diff.
