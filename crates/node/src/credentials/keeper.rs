//! Keeps one slot filled for as long as it is needed.
//!
//! Only waits are cut short. A request is always seen through, as one that was dropped could leave a token that
//! nobody knows of.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use yurta_model::{Holder, Issuer, Timestamp};

use super::exchange::{self, Trouble};
use super::life::{Life, Plan};
use super::needs::{Need, Slot, Use, needs, product, use_of};
use super::offers::{Channels, Offer, channels};
use super::wallet::{self, Held};
use crate::alloc::{Alloc, Record};
use crate::backoff::Backoff;
use crate::task::Handle;
use crate::task::events::Event;

/// How often an issuer is asked whether it still knows a token. Consul is asked more often at first.
const VAULT_CHECK: Duration = Duration::from_secs(60);
const CONSUL_CHECK: Duration = Duration::from_secs(15);
const FIRST_CONSUL_CHECK: Duration = Duration::from_secs(2);
/// Timers stand still while the machine sleeps, and a token's life does not.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
/// How long the token of a service that an edit has removed is left for deregistering it.
const LAST_USE: Duration = Duration::from_secs(30);
/// How long any service's token waits for that. The leader leaves it alone for somewhat longer.
const DEREGISTER_PATIENCE: Duration = Duration::from_secs(60);

/// Starts a keeper for each token that the allocation holds or comes to need, until it has finished.
pub(crate) fn keep_all(alloc: &Arc<Alloc>) {
    let (alloc, context) = (alloc.clone(), &alloc.context);
    context.workers.spawn(async move {
        let (mut kept, mut slots) = (BTreeSet::new(), wallet::with(&alloc, |wallet| wallet.slots()));
        let mut next = Some(alloc.read().spec.clone());
        while let Some(spec) = next {
            slots.extend(needs(&spec).into_iter().map(|need| need.slot));
            for slot in slots.drain(..).filter(|slot| kept.insert(slot.clone())) {
                alloc.context.workers.spawn(Keeper::new(&alloc, slot).run());
            }
            let change = |record: &Record| match record.is_finished() {
                true => Some(None),
                false => (record.spec.index != spec.index).then(|| Some(record.spec.clone())),
            };
            next = alloc.until(change).await;
        }
    });
}

struct Keeper {
    alloc: Arc<Alloc>,
    slot: Slot,
    channels: Channels,
    backoff: Backoff,
    /// Whether the tasks have been told of the present trouble, and whether that was a refusal.
    reported: Option<bool>,
    check_at: Timestamp,
    check_interval: Duration,
}

impl Keeper {
    fn new(alloc: &Arc<Alloc>, slot: Slot) -> Self {
        Self {
            alloc: alloc.clone(),
            channels: channels(alloc, &slot),
            slot,
            backoff: Backoff::new(),
            reported: None,
            check_at: Timestamp::now(),
            check_interval: FIRST_CONSUL_CHECK,
        }
    }

    async fn run(mut self) {
        loop {
            let (spec, is_finished) = {
                let record = self.alloc.read();
                (record.spec.clone(), record.is_finished())
            };
            let need = needs(&spec).into_iter().find(|need| need.slot == self.slot);
            let use_in = |record: &Record| need.as_ref().map_or(Use::Over, |need| use_of(record, need));
            let (usage, alloc) = (use_in(&self.alloc.read()), self.alloc.clone());
            let changed = alloc.when(|record| {
                record.spec.index != spec.index
                    || use_in(record) != usage
                    || record.is_finished() != is_finished
            });
            match (wallet::with(&alloc, |wallet| wallet.held(&self.slot)), &need) {
                (Some(Held::Retired(held)), _) => self.give_up(*held).await,
                (held, Some(need)) if usage != Use::Over => match self.tend(need, held, usage).await {
                    Ok(None) => changed.await,
                    Ok(Some(due)) => {
                        let wait = (due - Timestamp::now()).to_std().min(LONGEST_SLEEP);
                        tokio::time::timeout(wait, changed).await.ok();
                    }
                    Err(trouble) => {
                        self.report(need, trouble);
                        tokio::select! {
                            () = changed => {}
                            () = self.backoff.wait() => {}
                        }
                    }
                },
                (Some(held), need) => {
                    if need.is_some() || is_finished || tokio::time::timeout(LAST_USE, changed).await.is_err()
                    {
                        self.withdraw(need.is_some());
                        self.hold(Some(Held::Retired(held.into()))).await;
                    }
                }
                (None, _) if is_finished => return,
                (None, _) => changed.await,
            }
        }
    }

    /// Takes one step, and tells when the next is due if nothing else changes.
    async fn tend(
        &mut self,
        need: &Need,
        held: Option<Held>,
        usage: Use,
    ) -> Result<Option<Timestamp>, Trouble> {
        let now = Timestamp::now();
        let (secret, life) = match held {
            None | Some(Held::Retired(_)) => {
                self.offer(Offer::Pending);
                return if usage == Use::Later { Ok(None) } else { self.obtain(need).await };
            }
            Some(Held::Nothing) => {
                self.offer(Offer::Unneeded);
                return Ok(None);
            }
            Some(Held::Login { token, life, is_recorded: false }) => {
                exchange::record(&self.alloc, &token).await?;
                return self.advance(Some(Held::Login { token, life, is_recorded: true })).await;
            }
            Some(Held::Login { life: Some(life), .. }) if life.expires <= now => {
                self.offer(Offer::Pending);
                return match life.plan == Plan::Lapse && usage == Use::Running {
                    true => Ok(None),
                    false => self.lose(need, "has expired").await,
                };
            }
            Some(Held::Login { token, life: Some(life), .. }) if life.due <= now => {
                self.offer(Offer::Token(token.secret.0.as_str().into()));
                if life.plan == Plan::Replace {
                    return self.obtain(need).await;
                }
                return match exchange::renew(&self.alloc, &token, &life).await {
                    Err(Trouble::Lost) => self.lose(need, "is no longer valid").await,
                    life => {
                        self.advance(Some(Held::Login { token, life: Some(life?), is_recorded: true })).await
                    }
                };
            }
            Some(Held::Login { token, life, .. }) => (token.secret.0, life),
            Some(Held::Issued { secret, .. }) => (secret.0, None),
        };
        self.offer(Offer::Token(secret.as_str().into()));
        self.watch_over(need, &secret, life).await
    }

    /// Looks now and then whether a token that is in no other need of care has been lost.
    async fn watch_over(
        &mut self,
        need: &Need,
        secret: &str,
        life: Option<Life>,
    ) -> Result<Option<Timestamp>, Trouble> {
        let due = life.map(|life| life.due);
        if life.is_some_and(|life| life.plan == Plan::Lapse) {
            return Ok(due);
        }
        if self.check_at <= Timestamp::now() {
            if exchange::is_lost(&self.alloc, need, secret).await {
                return self.lose(need, "is no longer valid").await;
            }
            self.put_check_off();
        }
        Ok(Some(due.map_or(self.check_at, |due| due.min(self.check_at))))
    }

    fn put_check_off(&mut self) {
        let interval = if self.slot.0 == Issuer::Vault { VAULT_CHECK } else { self.check_interval };
        self.check_at = Timestamp::now() + interval.mul_f64(rand::random_range(0.75..=1.0)).into();
        self.check_interval = (self.check_interval * 2).min(CONSUL_CHECK);
    }

    async fn obtain(&mut self, need: &Need) -> Result<Option<Timestamp>, Trouble> {
        let held = exchange::obtain(&self.alloc, need).await?;
        self.check_interval = FIRST_CONSUL_CHECK;
        self.advance(Some(held)).await
    }

    /// The ledger lets go of the old token when it is given the next.
    async fn lose(&mut self, need: &Need, how: &str) -> Result<Option<Timestamp>, Trouble> {
        self.offer(Offer::Pending);
        self.tell_tasks(need, &format!("{} {how}, and is being replaced", self.subject()));
        self.advance(None).await
    }

    /// Notes a step that has succeeded. The next is due at once.
    async fn advance(&mut self, held: Option<Held>) -> Result<Option<Timestamp>, Trouble> {
        (self.backoff, self.reported) = (Backoff::new(), None);
        self.put_check_off();
        self.hold(held).await;
        Ok(Some(Timestamp::now()))
    }

    async fn hold(&self, held: Option<Held>) {
        wallet::change(&self.alloc, |wallet| wallet.hold(&self.slot, held)).await;
    }

    fn offer(&self, offer: Offer) {
        self.channels.offer.send_if_modified(|before| std::mem::replace(before, offer.clone()) != offer);
    }

    /// A service keeps its last offer, which deregistering it may still get by with.
    fn withdraw(&self, may_return: bool) {
        if may_return && matches!(self.slot.1, Holder::Task(_)) {
            self.offer(Offer::Pending);
        }
    }

    /// Returns once the token is gone or the servers know that it is owed.
    async fn give_up(&mut self, held: Held) {
        if matches!(self.slot.1, Holder::Service(_)) && held != Held::Nothing {
            tokio::time::timeout(DEREGISTER_PATIENCE, self.deregistered()).await.ok();
        }
        let (id, gone, unrecorded) = match held {
            Held::Login { token, is_recorded, .. } if !token.accessor.is_empty() => {
                let gone = exchange::revoke(&self.alloc, &token).await;
                (token.id, gone, Some(token).filter(|_| !gone && !is_recorded))
            }
            Held::Issued { id, .. } => (id, false, None),
            _ => return self.hold(None).await,
        };
        let tell = || async {
            if let Some(token) = &unrecorded {
                exchange::record(&self.alloc, token).await?;
            }
            exchange::release(&self.alloc, id, gone).await
        };
        let mut backoff = Backoff::new();
        while let Err(Trouble::Outage(_)) = tell().await {
            backoff.wait().await;
        }
        self.hold(None).await;
    }

    /// Consul's agent takes a service out of the catalog with the token that it was registered with.
    async fn deregistered(&self) {
        if self.alloc.read().is_finished() {
            self.alloc.ended().await;
        }
        join_all(self.alloc.context.consul.registrars().map(|(_, registrar)| registrar.in_step())).await;
    }

    fn subject(&self) -> String {
        match &self.slot {
            (issuer, Holder::Task(_)) => format!("{}: the task's token", product(*issuer)),
            (issuer, Holder::Service(key)) => format!("{}: the token of service {key}", product(*issuer)),
        }
    }

    /// Tells of trouble once, and not at each attempt.
    fn report(&mut self, need: &Need, trouble: Trouble) {
        let (is_refusal, reason) = match trouble {
            Trouble::Outage(reason) => (false, reason),
            Trouble::Refusal(reason) => (true, reason),
            Trouble::Lost => (true, "the token is not valid".to_owned()),
        };
        let has_token = matches!(*self.channels.offer.borrow(), Offer::Token(_));
        let state =
            if has_token { "could not be renewed, which is being retried" } else { "is being waited for" };
        if self.reported.replace(is_refusal) != Some(is_refusal) {
            self.tell_tasks(need, &format!("{} {state}: {reason}", self.subject()));
        }
        if is_refusal {
            self.channels.refusal.send_replace(format!("{} was refused: {reason}", self.subject()));
        }
    }

    fn tell_tasks(&self, need: &Need, text: &str) {
        tracing::warn!(alloc = %self.alloc.id, "{text}");
        for task in &need.tasks {
            if self.alloc.read().tasks.get(task).is_some_and(|it| !it.is_dead()) {
                Handle::new(&self.alloc, task).log(Event::HookMessage(text.to_owned()));
            }
        }
    }
}
