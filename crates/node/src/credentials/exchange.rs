//! The requests that a keeper makes of issuers and servers. Each ends within a deadline.

use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use yurta_consul::Scope;
use yurta_model::{CredentialId, Holder, Issuer, Secret, Timestamp};
use yurta_rpc::{
    CredentialCall, Fault, FaultKind, LoginToken, ServerCall, ServiceRef, ServiceToken, SignedIdentity,
    Workload,
};

use super::life::Life;
use super::needs::{Need, slot_of};
use super::wallet::Held;
use crate::alloc::Alloc;
use crate::task::{Handle, group_environment};

/// How long a call waits for the node to have a server.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Issuing a token takes a server two writes and three requests of Consul.
const CALL_TIMEOUT: Duration = Duration::from_secs(45);

/// Why a step did not succeed.
#[derive(Debug)]
pub(super) enum Trouble {
    /// It will pass by itself.
    Outage(String),
    /// Somebody has to change something.
    Refusal(String),
    /// The issuer does not know the token.
    Lost,
}

impl From<Fault> for Trouble {
    fn from(fault: Fault) -> Self {
        match fault.kind {
            FaultKind::Unavailable | FaultKind::Internal => Self::Outage(fault.message),
            _ => Self::Refusal(fault.message),
        }
    }
}

impl From<yurta_vault::Error> for Trouble {
    fn from(error: yurta_vault::Error) -> Self {
        match error {
            yurta_vault::Error::Unavailable(_) => Self::Outage(error.to_string()),
            yurta_vault::Error::InvalidToken => Self::Lost,
            _ => Self::Refusal(error.to_string()),
        }
    }
}

impl From<yurta_consul::Error> for Trouble {
    fn from(error: yurta_consul::Error) -> Self {
        if error.is_outage() { Self::Outage(error.to_string()) } else { Self::Refusal(error.to_string()) }
    }
}

async fn call<T: DeserializeOwned>(alloc: &Alloc, call: ServerCall) -> Result<T, Trouble> {
    let silent = || Trouble::Outage("no server answers".to_owned());
    let connection = tokio::time::timeout(CONNECT_TIMEOUT, crate::identity::connection(&alloc.context)).await;
    let connection = connection.ok().flatten().ok_or_else(silent)?;
    let reply = async { connection.open(&call).await?.reply::<T>().await };
    Ok(tokio::time::timeout(CALL_TIMEOUT, reply).await.map_err(|_| silent())??)
}

async fn tell<T: DeserializeOwned>(alloc: &Alloc, what: CredentialCall) -> Result<T, Trouble> {
    call(alloc, ServerCall::Credential(what)).await
}

fn vault(alloc: &Alloc, cluster: &str, namespace: &str) -> Result<yurta_vault::Client, Trouble> {
    Ok(alloc.context.vaults.client(cluster)?.in_namespace(namespace))
}

fn consul(alloc: &Alloc, cluster: &str, namespace: &str) -> Result<yurta_consul::Client, Trouble> {
    let missing = || Trouble::Refusal(format!("this node has no `consul` block named {cluster:?}"));
    let client = alloc.context.consul.client(cluster).ok_or_else(missing)?;
    Ok(client.within(&Scope { namespace: Some(namespace.to_owned()), ..Scope::default() }))
}

/// A service under the name that Consul knows it by.
fn service_ref(alloc: &Arc<Alloc>, need: &Need, key: &str) -> ServiceRef {
    let spec = alloc.read().spec.clone();
    let is_it = |service: &&yurta_job::Service| slot_of(service) == need.slot;
    let owner = spec.tasks().find(|task| task.services.iter().any(|service| is_it(&service)));
    let env = owner.and_then(|task| Handle::new(alloc, &task.name).environment(&task).ok());
    let env = env.unwrap_or_else(|| group_environment(alloc, &spec));
    let name = spec.group().all_services().find(is_it).map(|service| env.fill(&service.name));
    ServiceRef { alloc: alloc.id, key: key.to_owned(), name: name.unwrap_or_default() }
}

/// Gets a new token. One from a login has yet to be recorded.
pub(super) async fn obtain(alloc: &Arc<Alloc>, need: &Need) -> Result<Held, Trouble> {
    let signed: SignedIdentity = match (&need.slot.1, &need.identity) {
        (Holder::Task(task), name) => {
            let workload = Workload { alloc: alloc.id, task: task.clone() };
            call(alloc, ServerCall::SignIdentity { workload, name: name.clone().unwrap_or_default() }).await?
        }
        (Holder::Service(key), Some(_)) => {
            tell(alloc, CredentialCall::Sign(service_ref(alloc, need, key))).await?
        }
        (Holder::Service(key), None) => {
            let token = tell(alloc, CredentialCall::Issue(service_ref(alloc, need, key))).await?;
            return Ok(Option::map_or(token, Held::Nothing, |ServiceToken { id, secret }| Held::Issued {
                id,
                secret,
            }));
        }
    };
    match need.slot.0 {
        Issuer::Vault => log_in_to_vault(alloc, need, &signed.jwt).await,
        Issuer::Consul => log_in_to_consul(alloc, need, &signed.jwt).await,
    }
}

fn login_token(alloc: &Alloc, need: &Need, accessor: String, secret: String) -> LoginToken {
    LoginToken {
        id: CredentialId::random(&mut rand::rng()),
        alloc: alloc.id,
        holder: need.slot.1.clone(),
        issuer: need.slot.0,
        cluster: need.cluster.clone(),
        address: String::new(),
        namespace: need.namespace.clone(),
        accessor,
        secret: Secret(secret),
    }
}

async fn log_in_to_vault(alloc: &Alloc, need: &Need, jwt: &str) -> Result<Held, Trouble> {
    let (client, config) =
        (vault(alloc, &need.cluster, &need.namespace)?, alloc.context.vaults.config(&need.cluster)?);
    let block = need.tasks.first().and_then(|task| alloc.read().spec.group().task(task)?.vault.clone());
    let role = block.as_ref().map(|block| &block.role).filter(|role| !role.is_empty());
    let asked = Timestamp::now();
    let login =
        client.login(&config.jwt_auth_backend_path, role.unwrap_or(&config.create_from_role), jwt).await;
    let login = login.map_err(|error| match Trouble::from(error.clone()) {
        outage @ Trouble::Outage(_) => outage,
        _ => Trouble::Refusal(format!("the login at auth/{} failed: {error}", config.jwt_auth_backend_path)),
    })?;
    let is_renewed = login.lease.renewable && !block.is_some_and(|block| block.allow_token_expiration);
    let life = login.lease.ttl().map(|ttl| Life::new(ttl.into(), is_renewed, asked, rand::random()));
    // Nobody can revoke a batch token, so the ledger has no use for it.
    let is_recorded = login.accessor.is_empty();
    let (address, namespace) = (config.url().to_owned(), client.namespace().to_owned());
    let token =
        LoginToken { address, namespace, ..login_token(alloc, need, login.accessor, login.client_token) };
    Ok(Held::Login { token: token.into(), life, is_recorded })
}

async fn log_in_to_consul(alloc: &Alloc, need: &Need, jwt: &str) -> Result<Held, Trouble> {
    let client = consul(alloc, &need.cluster, &need.namespace)?;
    let (method, purpose) = match &need.slot.1 {
        Holder::Task(task) => (&client.config().task_auth_method, format!("nomad_task_{task}")),
        Holder::Service(key) => (&client.config().service_auth_method, format!("nomad_service_{key}")),
    };
    match client.login(method, jwt, &purpose).await {
        Ok(token) => {
            let mut token = login_token(alloc, need, token.accessor, token.secret);
            if token.namespace.is_empty() {
                token.namespace = client.config().namespace.clone().unwrap_or_default();
            }
            Ok(Held::Login { token: token.into(), life: None, is_recorded: false })
        }
        Err(error) if error.is_acl_disabled() => Ok(Held::Nothing),
        Err(error) if error.is_outage() => Err(error.into()),
        Err(error) => {
            Err(Trouble::Refusal(format!("the login at the auth method {method:?} failed: {error}")))
        }
    }
}

pub(super) async fn record(alloc: &Alloc, token: &LoginToken) -> Result<(), Trouble> {
    tell(alloc, CredentialCall::Record(token.clone().into())).await
}

pub(super) async fn renew(alloc: &Alloc, token: &LoginToken, life: &Life) -> Result<Life, Trouble> {
    let asked = Timestamp::now();
    let lease = vault(alloc, &token.cluster, &token.namespace)?.renew_self(&token.secret.0).await?;
    // A token that had an end and is now said to have no time left is at that end.
    Ok(life.renewed(lease.ttl().ok_or(Trouble::Lost)?.into(), asked, rand::random()))
}

/// Whether the issuer says that it does not know a token. Its silence is no loss.
pub(super) async fn is_lost(alloc: &Alloc, need: &Need, secret: &str) -> bool {
    let (cluster, namespace) = (&need.cluster, &need.namespace);
    let ask = async {
        Ok::<_, Trouble>(match need.slot.0 {
            Issuer::Vault => vault(alloc, cluster, namespace)?.knows_token(secret).await?,
            Issuer::Consul => consul(alloc, cluster, namespace)?.knows_token(secret).await?,
        })
    };
    matches!(ask.await, Ok(false))
}

/// Tries once, and tells whether the token is gone. Anything more is the leader's work.
pub(super) async fn revoke(alloc: &Alloc, token: &LoginToken) -> bool {
    let LoginToken { cluster, namespace, secret, .. } = token;
    let ask = async {
        match token.issuer {
            Issuer::Vault => vault(alloc, cluster, namespace)?.revoke_self(&secret.0).await?,
            Issuer::Consul => consul(alloc, cluster, namespace)?.logout(&secret.0).await?,
        }
        Ok::<_, Trouble>(())
    };
    ask.await.is_ok()
}

pub(super) async fn release(alloc: &Alloc, id: CredentialId, gone: bool) -> Result<(), Trouble> {
    tell(alloc, CredentialCall::Release { alloc: alloc.id, id, gone }).await
}
