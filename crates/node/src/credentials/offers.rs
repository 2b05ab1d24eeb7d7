//! Where the rest of the node finds tokens. No function here may be called while the record is being read.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tokio::sync::watch;
use yurta_job::{Service, Vault};
use yurta_model::{Holder, Issuer};

use super::needs::{Slot, needs, slot_of};
use super::wallet::Wallet;
use crate::alloc::Alloc;
use crate::context::{Context, lock};

/// What there is to use. It has no `Debug`, so that it cannot reach a log.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Offer {
    /// A token is being fetched, and the task's events say so if that takes long.
    Pending,
    /// There will be none. For Consul, the agent's own token counts.
    Unneeded,
    /// It is in the servers' ledger already. Another follows if the issuer loses it.
    Token(Arc<str>),
}

/// An allocation's tokens.
#[derive(Default)]
pub(crate) struct Offers {
    channels: Mutex<BTreeMap<Slot, Channels>>,
    /// Read from the disk at first use.
    pub(super) wallet: Mutex<Option<Wallet>>,
    /// Held while the wallet is written.
    pub(super) saving: Mutex<()>,
}

#[derive(Clone)]
pub(super) struct Channels {
    pub(super) offer: watch::Sender<Offer>,
    /// Changes at each attempt that the issuer or a server turns down.
    pub(super) refusal: watch::Sender<String>,
}

pub(super) fn channels(alloc: &Alloc, slot: &Slot) -> Channels {
    let spec = alloc.read().spec.clone();
    let first = || {
        let is_needed = needs(&spec).iter().any(|need| need.slot == *slot);
        let offer = watch::Sender::new(if is_needed { Offer::Pending } else { Offer::Unneeded });
        Channels { offer, refusal: watch::Sender::default() }
    };
    lock(&alloc.offers.channels).entry(slot.clone()).or_insert_with(first).clone()
}

/// The Vault token of a task.
pub(crate) fn vault_of_task(alloc: &Alloc, task: &str) -> watch::Receiver<Offer> {
    channels(alloc, &(Issuer::Vault, Holder::Task(task.to_owned()))).offer.subscribe()
}

/// The Consul token that a task's templates read with.
pub(crate) fn consul_of_task(alloc: &Alloc, task: &str) -> watch::Receiver<Offer> {
    channels(alloc, &(Issuer::Consul, Holder::Task(task.to_owned()))).offer.subscribe()
}

/// The Consul token of a service, as the job has it before anything is filled in.
pub(crate) fn consul_of_service(alloc: &Alloc, service: &Service) -> watch::Receiver<Offer> {
    channels(alloc, &slot_of(service)).offer.subscribe()
}

/// The client of the cluster and the namespace that a task's `vault` block names.
pub(crate) fn vault_client(
    context: &Context,
    vault: &Vault,
) -> Result<yurta_vault::Client, yurta_vault::Error> {
    Ok(context.vaults.client(&vault.cluster)?.in_namespace(&vault.namespace))
}
