//! Decides what runs where.
