//! The replicated state machine.
//!
//! [`apply`] is the only way to change a [`State`]. It is deterministic and never panics: times and random
//! bits arrive inside the [`Command`], so every server that applies the same log has the same state.

mod absence;
mod acl;
mod apply;
mod command;
mod encoding;
mod garbage;
mod indexes;
mod ledger;
mod outcome;
mod plan;
mod records;
mod regions;
mod shared;
mod sharing;
mod state;
mod table;
#[cfg(test)]
mod tests;
mod usage;

pub use acl::{AclOp, AclTables};
pub use apply::apply;
pub use command::{ClusterOp, Command, DeploymentAction, Dispatch, Op, Registration, Tick};
pub use garbage::{Garbage, Retention, garbage};
pub use ledger::{Attempt, Credential, CredentialKey, Debt, LedgerOp};
pub use outcome::{Applied, Change, Outcome, Refusal};
pub use plan::{DeploymentUpdate, DrainStep, InPlaceUpdate, Plan, Stop};
pub use records::{JobRecord, SealedVariable, ServiceKey};
pub use regions::{Grant, Offer, Order, Part, RegionOp, Report, Rollout, Stage, Standing};
pub use shared::{Delta, Replica};
pub use state::State;
pub use table::Table;
pub use usage::{NodeUsage, Shortage};
