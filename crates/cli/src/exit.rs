//! Exit codes, which are Nomad's.

pub(crate) const SUCCESS: u8 = 0;
pub(crate) const FAILURE: u8 = 1;
/// Some allocations could not be placed.
pub(crate) const UNPLACED: u8 = 2;
/// A job differs from its file.
pub(crate) const DRIFTED: u8 = 2;
/// A migration left something behind.
pub(crate) const INCOMPLETE: u8 = 2;
/// A plan would create or destroy allocations.
pub(crate) const PLAN_CHANGES: u8 = 1;
/// With `-detailed-exitcode`, a plan would change something, but create and destroy nothing.
pub(crate) const PLAN_IN_PLACE: u8 = 2;
/// `job plan` failed, and 1 is taken.
pub(crate) const PLAN_FAILED: u8 = 255;
/// What a shell reports of a program that wrote to a closed pipe.
pub(crate) const CLOSED_PIPE: u8 = 141;
