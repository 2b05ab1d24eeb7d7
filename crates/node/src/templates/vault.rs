//! Answers from Vault, kept good by renewing their leases and fetching them anew.

use std::collections::BTreeMap;
use std::io;
use std::sync::Mutex;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::watch;
use yurta_config::TemplateConfig;
use yurta_model::Timestamp;
use yurta_template::{Answer, VaultQuery};
use yurta_vault::{Client, Error, Mount};

use super::feeds::{Reading, with_each};
use super::lease::{Term, lease_in};
use super::{Files, Phase};
use crate::alloc::TaskSpec;
use crate::backoff::Backoff;
use crate::context::lock;
use crate::credentials::{self, Offer};
use crate::os::blocking;
use crate::os::place::Access;
use crate::task::Handle;

/// Lets the next agent go on with a running task's leases. It is with the task's secrets, so in memory.
const SHELF: &str = "secrets/.vault_leases";
/// The least time between two fetches, however short a secret's life.
const PACE: Duration = Duration::from_millis(500);
/// Timers stand still while the machine sleeps, and a lease does not.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

/// A secret that templates use. It has no `Debug`, so that it cannot reach a log.
#[derive(Clone, Serialize, Deserialize)]
struct Held {
    reply: Value,
    term: Term,
    /// A digest of the token that fetched it.
    token: String,
    /// Whether fetching it again would make another.
    is_issued: bool,
}

struct Keeper<'a> {
    client: Client,
    query: VaultQuery,
    config: &'a TemplateConfig,
    files: Files,
    held: Mutex<Option<Held>>,
    to: watch::Sender<Reading>,
}

fn fingerprint(text: &str) -> String {
    hex::encode(digest(&SHA256, text.as_bytes()))
}

/// Answers `query` with whichever token the task has.
pub(super) async fn follow(
    task: Handle,
    spec: TaskSpec,
    phase: Phase,
    query: VaultQuery,
    to: watch::Sender<Reading>,
) {
    let context = &task.alloc.context;
    let client = match spec.vault.as_ref().map(|vault| credentials::vault_client(context, vault)) {
        Some(Ok(client)) => client,
        Some(Err(error)) => return Reading::excuse(&to, error),
        None => return Reading::excuse(&to, "the task has no `vault` block"),
    };
    let (config, files) = (&context.config.template, Files::of(&task, &spec.driver));
    let keeper = &Keeper { client, query, config, files, held: Mutex::default(), to };
    if phase == Phase::Running {
        keeper.resume().await;
    }
    with_each(credentials::vault_of_task(&task.alloc, &task.name), |offer| async move {
        match offer {
            Offer::Token(token) => keeper.keep(&token).await,
            Offer::Pending | Offer::Unneeded => {
                Reading::excuse(&keeper.to, "the task has no Vault token yet")
            }
        }
    })
    .await;
}

impl Keeper<'_> {
    async fn keep(&self, token: &str) {
        self.adopt(token);
        let fresh = || Backoff::between(self.config.vault_retry.backoff, self.config.vault_retry.max_backoff);
        let mut backoff = fresh();
        loop {
            match self.step(token).await {
                Ok(()) => backoff = fresh(),
                Err(error) => {
                    let has_expired = |held: &Held| held.term.expiry.is_some_and(|it| it <= Timestamp::now());
                    if error == Error::NotFound || lock(&self.held).as_ref().is_some_and(has_expired) {
                        self.withdraw();
                    }
                    Reading::excuse(&self.to, error);
                    backoff.wait().await;
                }
            }
        }
    }

    /// A lease ends with the token that took it. A certificate without one stays good.
    fn adopt(&self, token: &str) {
        let held = lock(&self.held).clone();
        let Some(held) = held else { return };
        if held.token != fingerprint(token) && lease_in(&held.reply).is_some() {
            self.withdraw();
        } else if held.is_issued {
            self.publish(held);
        } else {
            self.publish(Held { term: Term { replace_at: Timestamp::now(), ..held.term }, ..held });
        }
    }

    /// Does what is due, or waits for a while.
    async fn step(&self, token: &str) -> Result<(), Error> {
        let (held, now) = (lock(&self.held).clone(), Timestamp::now());
        let held = match held.clone().filter(|held| now < held.term.replace_at) {
            None => self.fetch(token, held).await?,
            Some(held) if held.term.renew_at.is_some_and(|due| due <= now) => self.renew(token, held).await?,
            Some(Held { term, .. }) => {
                let due = term.renew_at.unwrap_or(term.replace_at);
                tokio::time::sleep((due - now).to_std().min(LONGEST_SLEEP)).await;
                return Ok(());
            }
        };
        // The shelf comes first, so that the next agent knows of whatever a task was given.
        self.shelve(&held).await;
        self.publish(held);
        tokio::time::sleep(PACE).await;
        Ok(())
    }

    async fn fetch(&self, token: &str, before: Option<Held>) -> Result<Held, Error> {
        let (mount, now) = (self.client.mount(token, self.query.path()).await?, Timestamp::now());
        let (mut reply, is_issued) = match &self.query {
            VaultQuery::Read { path } => {
                (self.client.read(token, &mount, path).await?, mount == Mount::Other)
            }
            VaultQuery::Write { path, data } => {
                (self.client.write(token, &mount, path, json!(data)).await?, true)
            }
            VaultQuery::List { path } => (self.client.list(token, &mount, path).await?, false),
        };
        if !reply.is_object() {
            reply = json!({});
        }
        let term = match is_issued {
            true => Term::of_issued(&reply, now, self.config.secret_refresh, rand::random()),
            false => Term::of_stored(&reply, now, self.config.secret_refresh),
        };
        // Each reply has an ID of its own, which is no change.
        let same =
            before.filter(|before| lease_in(&reply).is_none() && before.reply["data"] == reply["data"]);
        Ok(Held { reply: same.map_or(reply, |it| it.reply), term, token: fingerprint(token), is_issued })
    }

    async fn renew(&self, token: &str, held: Held) -> Result<Held, Error> {
        let (now, id) = (Timestamp::now(), held.reply["lease_id"].as_str().unwrap_or_default());
        let renewal = match held.reply["auth"]["client_token"].as_str() {
            Some(own) => self.client.renew_self(own).await,
            None => self.client.renew_lease(token, id).await,
        };
        let term = match renewal {
            Ok(lease) => held.term.renewed(now, lease.ttl().unwrap_or_default(), lease.renewable),
            Err(error @ Error::Unavailable(_)) => return Err(error),
            // The token may not renew, which takes nothing from the time that is left.
            Err(Error::Denied(_)) => Term { renew_at: None, ..held.term },
            Err(_) => Term { renew_at: None, replace_at: now, ..held.term },
        };
        Ok(Held { term, ..held })
    }

    fn publish(&self, held: Held) {
        Reading::of(Answer::Document(held.reply.clone().into())).publish(&self.to);
        *lock(&self.held) = Some(held);
    }

    /// The task keeps its files, and its templates wait.
    fn withdraw(&self) {
        *lock(&self.held) = None;
        self.to.send_if_modified(|reading| reading.answer.take().is_some());
    }

    /// Its place on the shelf.
    fn name(&self) -> String {
        match &self.query {
            VaultQuery::Write { path, data } => fingerprint(&json!([path, data]).to_string()),
            query => fingerprint(&query.to_string()),
        }
    }

    async fn resume(&self) {
        let (files, name) = (self.files.clone(), self.name());
        if let Ok(Some(held)) = blocking(move || io::Result::Ok(shelved(&files).remove(&name))).await {
            self.publish(held);
        }
    }

    async fn shelve(&self, held: &Held) {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        if !held.is_issued {
            return;
        }
        let (files, name, held) = (self.files.clone(), self.name(), held.clone());
        let written = blocking(move || {
            let _turn = lock(&ONE_AT_A_TIME);
            let mut all = shelved(&files);
            all.insert(name, held);
            let access = Access { mode: 0o600, uid: None, gid: None };
            files.write(&files.locate(SHELF), json!(all).to_string().as_bytes(), access)
        });
        if let Err(error) = written.await {
            tracing::warn!(
                "{} will be fetched anew if the agent restarts: cannot write {SHELF}: {error}",
                self.query
            );
        }
    }
}

/// Those that are still good. The task could have damaged the file, which then counts as empty.
fn shelved(files: &Files) -> BTreeMap<String, Held> {
    let bytes = files.read(&files.locate(SHELF)).unwrap_or_default();
    let mut all: BTreeMap<String, Held> = serde_json::from_slice(&bytes).unwrap_or_default();
    all.retain(|_, held| held.term.expiry.unwrap_or(held.term.replace_at) > Timestamp::now());
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_releases_have_stored_is_read_whole() {
        yurta_testkit::samples::read_as_json::<BTreeMap<String, Held>>("vault-shelf");
    }
}
