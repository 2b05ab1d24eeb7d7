//! Gives a task its workload identities, and the socket on which to use them.
//!
//! Tokens are kept in the node's own folder, so that neither a restart of the task nor one of the agent needs a
//! server or changes what the task holds.

mod api;
mod exposure;
mod token;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::timeout;
use tokio_util::sync::DropGuard;
use yurta_job::{ChangeMode, Identity};
use yurta_model::Timestamp;
use yurta_rpc::{Connection, Fault, FaultKind, ServerCall, SignedIdentity};

use crate::alloc::TaskSpec;
use crate::backoff::Backoff;
use crate::context::{Context, lock};
use crate::os::beneath::OpenError;
use crate::os::blocking;
use crate::store::{self, Survives};
use crate::task::Handle;
use crate::task::events::Event;
use crate::templates::{Demand, Env, Files};
use exposure::{Owner, exposed};
use token::Token;

/// How long one attempt at signing may take.
const SIGNING_TIMEOUT: Duration = Duration::from_secs(5);
/// Timers stand still while the machine sleeps, and a token's life does not.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

type Tokens = BTreeMap<String, Token>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("the servers did not sign the identity {name:?}: {fault}")]
    Refused { name: String, fault: Fault },
    #[error("cannot write the identity {name:?} to {path:?}: {cause}")]
    File { name: String, path: String, cause: OpenError },
    #[error("cannot keep the task's identities: {0}")]
    Io(#[from] io::Error),
}

/// One task's identities. Every future may be dropped at any point.
pub(crate) struct Identities {
    task: Handle,
    /// Read from the disk at first use.
    tokens: Arc<Mutex<Option<Tokens>>>,
    socket: Mutex<Option<DropGuard>>,
}

pub(crate) async fn connection(context: &Context) -> Option<Connection> {
    context.connection.subscribe().wait_for(Option::is_some).await.ok()?.clone()
}

impl Identities {
    pub(crate) fn new(task: Handle) -> Self {
        Self { task, tokens: Arc::default(), socket: Mutex::default() }
    }

    /// Before a start: opens the socket, writes the files, and gives the variables.
    pub(crate) async fn provide(&self, spec: &TaskSpec, user: Option<&str>) -> Result<Env, Error> {
        let owner = self.owner(spec, user).await;
        self.listen(spec, owner, user.is_some()).await;
        for identity in exposed(spec) {
            let token = self.obtain(identity).await?;
            self.keep(spec, identity, Token { owed: false, ..token }, owner).await?;
        }
        Ok(self.env(spec))
    }

    /// The variables of the latest tokens.
    pub(crate) fn env(&self, spec: &TaskSpec) -> Env {
        exposed(spec)
            .filter_map(|identity| Some((exposure::variable(identity)?, self.held(identity)?.jwt)))
            .collect()
    }

    /// Renews the tokens of a running task, until a renewal needs its runner.
    pub(crate) async fn follow(&self, spec: &TaskSpec, user: Option<&str>) -> Demand {
        let owner = self.owner(spec, user).await;
        if lock(&self.socket).is_none() {
            self.listen(spec, owner, user.is_some()).await;
        }
        let renewals: Vec<_> =
            exposed(spec).map(|identity| Box::pin(self.renew(spec, identity, owner))).collect();
        if renewals.is_empty() {
            return std::future::pending().await;
        }
        futures::future::select_all(renewals).await.0
    }

    /// Closes the socket of a task that will not run again soon.
    pub(crate) fn release(&self) {
        lock(&self.socket).take();
    }

    /// Who may read a file with a token of the task's.
    pub(crate) async fn access(&self, spec: &TaskSpec, user: Option<&str>) -> crate::os::place::Access {
        self.owner(spec, user).await.access(0o644)
    }

    async fn owner(&self, spec: &TaskSpec, user: Option<&str>) -> Owner {
        let find = self
            .task
            .alloc
            .context
            .host
            .is_root
            .then_some(|name: &str| Some(yurta_driver::user_ids(name)?.0));
        let (driver, user) = (spec.driver.clone(), user.map(str::to_owned));
        blocking(move || io::Result::Ok(Owner::of(&driver, user.as_deref(), find)))
            .await
            .unwrap_or(Owner::Unknown)
    }

    /// Most tasks never use the socket, so they run without it if it cannot be made.
    async fn listen(&self, spec: &TaskSpec, owner: Owner, is_reserved: bool) {
        let files = Files::of(&self.task, &spec.driver);
        let access = if is_reserved { owner } else { Owner::Unknown }.access(0o666);
        let listener = blocking(move || files.listen(&files.locate("secrets/api.sock"), access)).await;
        match listener.and_then(|listener| Ok(api::serve(&self.task.alloc.context, listener)?)) {
            Ok(serving) => *lock(&self.socket) = Some(serving),
            Err(error) => {
                self.warn(&format!("The task API is unavailable: cannot make secrets/api.sock: {error}"))
            }
        }
    }

    fn warn(&self, text: &str) {
        self.task.log(Event::HookMessage(text.to_owned()));
    }

    fn file(&self) -> PathBuf {
        let folder = self.task.alloc.context.store.folder(self.task.alloc.id);
        folder.join("identities").join(format!("{}.json", self.task.name))
    }

    /// Tokens that cannot be read are signed again.
    fn held(&self, identity: &Identity) -> Option<Token> {
        let mut tokens = lock(&self.tokens);
        tokens
            .get_or_insert_with(|| store::read(&self.file()).unwrap_or_default())
            .get(&identity.name)
            .cloned()
    }

    /// Writes a token to the task's file, and then to the node's.
    async fn keep(
        &self,
        spec: &TaskSpec,
        identity: &Identity,
        token: Token,
        owner: Owner,
    ) -> Result<(), Error> {
        let (files, tokens, file) = (Files::of(&self.task, &spec.driver), self.tokens.clone(), self.file());
        let (name, path) = (identity.name.clone(), exposure::path(identity));
        blocking(move || {
            let mut tokens = lock(&tokens);
            if let Some(path) = path {
                let written = files.write(&files.locate(&path), token.jwt.as_bytes(), owner.access(0o644));
                written.map_err(|cause| Error::File { name: name.clone(), path, cause })?;
            }
            let tokens = tokens.get_or_insert_default();
            tokens.insert(name, token);
            file.parent().map_or(Ok(()), store::make_private)?;
            Ok(store::write(&file, tokens, Survives::AgentCrash)?)
        })
        .await
    }

    async fn sign(&self, identity: &Identity) -> Result<Token, Fault> {
        let asked = Timestamp::now();
        let call = ServerCall::SignIdentity { workload: self.task.workload(), name: identity.name.clone() };
        let signing = async {
            let connection = connection(&self.task.alloc.context).await.ok_or(yurta_rpc::Error::Closed)?;
            connection.open(&call).await?.reply::<SignedIdentity>().await
        };
        let unanswered = |_| Fault::new(FaultKind::Unavailable, "no server answered");
        let signed = timeout(SIGNING_TIMEOUT, signing).await.map_err(unanswered)??;
        Ok(Token::new(signed.jwt, identity.ttl, asked, rand::random()))
    }

    /// A token to start with. While no server answers, one that is due for renewal will do.
    async fn obtain(&self, identity: &Identity) -> Result<Token, Error> {
        let (held, name) = (self.held(identity), &identity.name);
        if let Some(token) = held.clone().filter(|token| token.is_fresh(Timestamp::now())) {
            return Ok(token);
        }
        let (mut backoff, mut has_warned) = (Backoff::new(), false);
        loop {
            let fault = match self.sign(identity).await {
                Ok(token) => return Ok(token),
                Err(fault) if fault.kind == FaultKind::Unavailable => fault,
                Err(fault) => return Err(Error::Refused { name: name.clone(), fault }),
            };
            if let Some(token) = held.clone().filter(|token| token.is_valid(Timestamp::now())) {
                return Ok(token);
            }
            if !std::mem::replace(&mut has_warned, true) {
                self.warn(&format!("Identity[{name}]: waiting for it to be signed: {fault}"));
            }
            backoff.wait().await;
        }
    }

    async fn renew(&self, spec: &TaskSpec, identity: &Identity, owner: Owner) -> Demand {
        let (mut backoff, mut has_warned) = (Backoff::new(), false);
        loop {
            let now = Timestamp::now();
            let step = match self.held(identity) {
                // A restart stays owed until the next start, so that an agent that crashes before it asks again.
                Some(token) if token.owed && identity.change_mode == Some(ChangeMode::Restart) => {
                    return Demand::restart(&format!("Identity[{}]: new token acquired", identity.name));
                }
                Some(token) if token.owed => {
                    let reason = format!("Identity[{}]: new Identity token acquired", identity.name);
                    self.task.signal(&identity.change_signal, &reason).await;
                    self.keep(spec, identity, Token { owed: false, ..token }, owner).await
                }
                Some(Token { renew_at: None, .. }) => return std::future::pending().await,
                Some(Token { renew_at: Some(due), .. }) if now < due => {
                    tokio::time::sleep((due - now).to_std().min(LONGEST_SLEEP)).await;
                    continue;
                }
                _ => self.replace(spec, identity, owner).await,
            };
            match step {
                Ok(()) => (backoff, has_warned) = (Backoff::new(), false),
                Err(error) => {
                    if !std::mem::replace(&mut has_warned, true) {
                        self.warn(&format!(
                            "Identity[{}]: renewal failed and is being retried: {error}",
                            identity.name
                        ));
                    }
                    backoff.wait().await;
                }
            }
        }
    }

    async fn replace(&self, spec: &TaskSpec, identity: &Identity, owner: Owner) -> Result<(), Error> {
        let token = self
            .sign(identity)
            .await
            .map_err(|fault| Error::Refused { name: identity.name.clone(), fault })?;
        let owed = matches!(identity.change_mode, Some(ChangeMode::Restart | ChangeMode::Signal));
        self.keep(spec, identity, Token { owed, ..token }, owner).await
    }
}
