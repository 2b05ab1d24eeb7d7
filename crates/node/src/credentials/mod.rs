//! Gets the Vault and Consul tokens of tasks and services, and keeps them good.

mod needs;
mod offers;

pub(crate) use offers::{Offer, Offers, consul_of_service, consul_of_task, vault_client, vault_of_task};
