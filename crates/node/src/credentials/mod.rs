//! Gets the Vault and Consul tokens of tasks and services, and keeps them good.
//!
//! Each token has a keeper, which logs in, has the servers record the token, and only then offers it. A keeper
//! works beside its allocation and never in its way: it outlasts the tasks if it still has something to report.

mod delivery;
mod exchange;
mod fingerprint;
mod keeper;
mod life;
mod needs;
mod offers;
mod wallet;

pub(crate) use delivery::Delivery;
pub(crate) use fingerprint::VaultFingerprint;
pub(crate) use keeper::keep_all;
pub(crate) use offers::{Offer, Offers, consul_of_service, consul_of_task, vault_client, vault_of_task};
