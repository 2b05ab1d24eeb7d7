//! Derives a job model type's draft, decoding and diff.
