//! The revocation ledger: what nodes put in it, and how the leader works it off.

mod agenda;
mod calls;
mod issuers;
mod resealing;
mod revoking;
mod step;

pub(crate) use calls::answer;
pub(crate) use issuers::Issuers;
pub(crate) use resealing::reseal;
pub(crate) use revoking::{reseal_stragglers, run};
pub(crate) use step::Answer;
