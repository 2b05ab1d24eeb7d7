//! Hands a task its tokens, as variables and as files in `secrets`.

use std::sync::Arc;

use yurta_job::{ChangeMode, Task, TaskGroup};
use yurta_model::{Holder, Issuer};

use super::needs::{Slot, needs, product, slot_of};
use super::offers::{Offer, channels};
use super::wallet;
use crate::alloc::TaskSpec;
use crate::backoff::Backoff;
use crate::context::Context;
use crate::os::beneath::OpenError;
use crate::os::blocking;
use crate::os::place::Access;
use crate::task::Handle;
use crate::task::events::Event;
use crate::templates::{Demand, Env, Files};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    Refused(String),
    #[error("cannot write {0}: {1}")]
    File(&'static str, OpenError),
}

/// How one token reaches a task.
struct Parcel {
    slot: Slot,
    file: Option<&'static str>,
    variables: &'static [&'static str],
    /// The variable that names the issuer's namespace, and its value.
    namespace: Option<(&'static str, String)>,
    change_mode: ChangeMode,
    change_signal: String,
}

/// Of two that set the same variable, the later wins.
fn parcels(context: &Context, task: &TaskSpec) -> Vec<Parcel> {
    let own = |issuer| (issuer, Holder::Task(task.name.clone()));
    let vault = task.vault.as_ref().map(|vault| {
        let usual = || context.vaults.config(&vault.cluster).ok().map(|config| config.namespace.clone());
        let namespace = Some(vault.namespace.clone()).filter(|name| !name.is_empty()).or_else(usual);
        Parcel {
            slot: own(Issuer::Vault),
            file: (!vault.disable_file).then_some("secrets/vault_token"),
            variables: if vault.env { &["VAULT_TOKEN"] } else { &[] },
            namespace: namespace.filter(|_| vault.env).map(|name| ("VAULT_NAMESPACE", name)),
            change_mode: vault.change_mode,
            change_signal: vault.change_signal.clone(),
        }
    });
    let consul = needs(&task.spec).into_iter().find(|need| need.slot == own(Issuer::Consul)).map(|need| {
        let identity = task.identities.iter().find(|it| Some(&it.name) == need.identity.as_ref());
        Parcel {
            slot: need.slot,
            file: Some("secrets/consul_token"),
            variables: &["CONSUL_TOKEN", "CONSUL_HTTP_TOKEN"],
            namespace: Some(("CONSUL_NAMESPACE", need.namespace)),
            change_mode: identity.and_then(|it| it.change_mode).unwrap_or(ChangeMode::Noop),
            change_signal: identity.map(|it| it.change_signal.clone()).unwrap_or_default(),
        }
    });
    vault.into_iter().chain(consul).chain(for_connect(task.spec.group(), task)).collect()
}

/// A proxy or a native task reads its token once, so it starts again to get another.
fn for_connect(group: &TaskGroup, task: &Task) -> Option<Parcel> {
    let (role, name) = task.kind.split_once(':')?;
    let service = group.all_services().find(|service| service.name == name && service.connect.is_some())?;
    let is_given_one = role == "connect-native" && !task.env.contains_key("CONSUL_HTTP_TOKEN");
    Some(Parcel {
        slot: slot_of(service),
        file: Some("secrets/si_token"),
        variables: if is_given_one { &["CONSUL_HTTP_TOKEN"] } else { &[] },
        namespace: None,
        change_mode: ChangeMode::Restart,
        change_signal: String::new(),
    })
}

/// One task's tokens. Every future may be dropped at any point.
pub(crate) struct Delivery<'a> {
    task: &'a Handle,
    spec: &'a TaskSpec,
    parcels: Vec<Parcel>,
}

impl<'a> Delivery<'a> {
    pub(crate) fn new(task: &'a Handle, spec: &'a TaskSpec) -> Self {
        Self { task, spec, parcels: parcels(&task.alloc.context, spec) }
    }

    /// Before a start: waits for the tokens, writes the files, and gives the variables.
    /// An outage is waited out, and a refusal fails this start.
    pub(crate) async fn provide<F: Future<Output = Access>>(
        &self,
        access: impl Fn() -> F,
    ) -> Result<Env, Error> {
        for parcel in &self.parcels {
            let channels = channels(&self.task.alloc, &parcel.slot);
            let (mut offers, mut refusals) = (channels.offer.subscribe(), channels.refusal.subscribe());
            let offered =
                async { offers.wait_for(|offer| *offer != Offer::Pending).await.map(|it| it.clone()) };
            let token = tokio::select! {
                biased;
                offer = offered => if let Ok(Offer::Token(token)) = offer { Some(token) } else { None },
                _ = refusals.changed() => return Err(Error::Refused(channels.refusal.borrow().clone())),
            };
            if let Some(token) = &token {
                self.write(parcel, token.clone(), access().await).await?;
            }
            self.note(parcel, token.as_deref()).await;
        }
        Ok(self.env())
    }

    /// The variables of the tokens that the task was last told of.
    pub(crate) fn env(&self) -> Env {
        let mut env = Env::new();
        for parcel in &self.parcels {
            let Some(token) = self.delivered(parcel) else { continue };
            env.extend(parcel.variables.iter().map(|name| ((*name).to_owned(), token.clone())));
            let namespace = parcel.namespace.clone().filter(|(_, value)| !value.is_empty());
            env.extend(namespace.map(|(name, value)| (name.to_owned(), value)));
        }
        env
    }

    /// Passes new tokens on to a running task, until one needs its runner.
    pub(crate) async fn follow<F: Future<Output = Access>>(&self, access: impl Fn() -> F) -> Demand {
        if self.parcels.is_empty() {
            return std::future::pending().await;
        }
        let access = access().await;
        futures::future::select_all(self.parcels.iter().map(|it| Box::pin(self.pass_on(it, access)))).await.0
    }

    /// A change stays owed until it is noted, so that an agent that crashes before then makes it again.
    async fn pass_on(&self, parcel: &Parcel, access: Access) -> Demand {
        let mut offers = channels(&self.task.alloc, &parcel.slot).offer.subscribe();
        let reason = format!("{0}: new {0} token acquired", product(parcel.slot.0));
        let mut backoff = None;
        loop {
            let offer = offers.borrow_and_update().clone();
            let token = match offer {
                Offer::Token(token) if self.delivered(parcel).as_deref() != Some(&token) => token,
                _ => {
                    // The allocation holds the sender, and so it cannot be gone.
                    offers.changed().await.ok();
                    continue;
                }
            };
            if parcel.change_mode == ChangeMode::Restart {
                return Demand::restart(&reason);
            }
            if let Err(error) = self.write(parcel, token.clone(), access).await {
                if backoff.is_none() {
                    self.task.log(Event::HookMessage(format!("{reason}, but {error}")));
                }
                backoff.get_or_insert_with(Backoff::new).wait().await;
                continue;
            }
            backoff = None;
            match parcel.change_mode {
                ChangeMode::Signal => self.task.signal(&parcel.change_signal, &reason).await,
                _ => self.task.log(Event::HookMessage(reason.clone())),
            }
            self.note(parcel, Some(&token)).await;
        }
    }

    async fn write(&self, parcel: &Parcel, token: Arc<str>, access: Access) -> Result<(), Error> {
        let Some(path) = parcel.file else { return Ok(()) };
        let files = Files::of(self.task, &self.spec.driver);
        let written = blocking(move || files.write(&files.locate(path), token.as_bytes(), access)).await;
        written.map_err(|cause| Error::File(path, cause))
    }

    fn delivered(&self, parcel: &Parcel) -> Option<String> {
        wallet::with(&self.task.alloc, |wallet| wallet.delivered(&self.task.name, &parcel.slot))
    }

    async fn note(&self, parcel: &Parcel, token: Option<&str>) {
        wallet::change(&self.task.alloc, |wallet| wallet.deliver(&self.task.name, &parcel.slot, token)).await;
    }
}
