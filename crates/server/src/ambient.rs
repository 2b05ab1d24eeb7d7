//! The time and the random bits that decisions are made with.
//!
//! The leader's loops get both here and nowhere else, so that the simulation can replay them from a seed.

use yurta_model::Timestamp;

pub(crate) fn now() -> Timestamp {
    #[cfg(test)]
    if let Some(now) = crate::simulation::now() {
        return now;
    }
    Timestamp::now()
}

#[cfg(not(test))]
pub(crate) use rand::rng;

#[cfg(test)]
pub(crate) use crate::simulation::rng;
