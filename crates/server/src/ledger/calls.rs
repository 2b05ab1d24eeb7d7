//! What nodes tell and ask of the ledger.

use yurta_model::{AllocId, CredentialId, Holder, Issuer, JobKey, NodeId, Secret, Timestamp};
use yurta_rpc::{Channel, CredentialCall, Fault, FaultKind, LoginToken, Reply, ServiceRef, ServiceToken};
use yurta_state::{Credential, CredentialKey, Debt, LedgerOp, Op};

use super::resealing::seal;
use crate::Server;
use crate::nodes::Caller;
use crate::peers::unavailable;
use crate::workloads::{ServiceSubject, node_of, sign_service_identity};

pub(crate) async fn answer(server: &Server, caller: &Caller, mut channel: Channel, call: CredentialCall) {
    // A node that has gone asks again.
    let _ = match call {
        CredentialCall::Sign(service) => {
            channel.send(&sign_service_identity(server, caller, &service).await).await
        }
        CredentialCall::Record(token) => channel.send(&record(server, caller, *token).await).await,
        CredentialCall::Issue(service) => channel.send(&issue(server, caller, &service).await).await,
        CredentialCall::Release { alloc, id, gone } => {
            channel.send(&release(server, caller, (alloc, id), gone).await).await
        }
    };
}

async fn write(server: &Server, op: LedgerOp) -> Reply<()> {
    server.write(Op::Ledger(op)).await.map(drop).map_err(unavailable)
}

fn foreign(alloc: AllocId) -> Fault {
    Fault::new(FaultKind::Forbidden, format!("allocation {alloc} is not this node's"))
}

/// An entry for a Consul token that a server makes. It has the ID of that token's accessor.
fn entry(key: CredentialKey, job: JobKey, node: NodeId, holder: Holder, cluster: String) -> Credential {
    Credential {
        id: key.1,
        alloc: key.0,
        job,
        node,
        holder,
        issuer: Issuer::Consul,
        cluster,
        address: String::new(),
        namespace: String::new(),
        accessor: key.1.to_string(),
        secret: None,
        released: false,
        debt: Debt::default(),
        create_time: Timestamp::default(),
        modify_index: 0,
    }
}

/// The allocation may have been collected by now. Its token is then owed at once.
async fn record(server: &Server, caller: &Caller, token: LoginToken) -> Reply<()> {
    let LoginToken { id, alloc, holder, issuer, cluster, address, namespace, accessor, secret } = token;
    let (node, known) = (node_of(caller)?, server.snapshot().allocs().get(&alloc).cloned());
    if known.as_ref().is_some_and(|known| known.node_id != node) {
        return Err(foreign(alloc));
    }
    let secret = Some(seal(server, id, secret.0).map_err(unavailable)?);
    let base = entry((alloc, id), known.map(|it| it.job_key()).unwrap_or_default(), node, holder, cluster);
    write(
        server,
        LedgerOp::Record(Credential { issuer, address, namespace, accessor, secret, ..base }.into()),
    )
    .await
}

async fn release(server: &Server, caller: &Caller, key: CredentialKey, gone: bool) -> Reply<()> {
    let (node, known) = (node_of(caller)?, server.snapshot().credentials().get(&key).cloned());
    match known {
        Some(known) if known.node != node => Err(foreign(key.0)),
        // A needless write would void an attempt that is under way, and have it made twice.
        Some(known) if gone || !known.released => {
            write(server, LedgerOp::Release { key, gone: gone && known.secret.is_some() }).await
        }
        _ => Ok(()),
    }
}

/// The accessor is in the ledger before Consul hears of it, so no crash can leave a token that nobody knows of.
async fn issue(server: &Server, caller: &Caller, asked: &ServiceRef) -> Reply<Option<ServiceToken>> {
    let state = server.snapshot();
    let ServiceSubject { alloc, service, place, .. } = ServiceSubject::of_caller(&state, caller, asked)?;
    if service.connect.is_none() || service.identity.is_some() {
        let reason = "only a Connect service without an identity is given a token by the servers";
        return Err(Fault::new(FaultKind::Forbidden, reason));
    }
    let consul = server.0.issuers.consul(place.cluster, place.namespace);
    let consul = consul.map_err(|reason| Fault::new(FaultKind::Invalid, reason))?;
    if !consul.has_token() {
        return Ok(None);
    }
    match consul.check_own_token().await {
        Err(error) if error.is_acl_disabled() => return Ok(None),
        outcome => outcome.map_err(fault_of)?,
    }
    let holder = Holder::Service(asked.key.clone());
    let known =
        state.credentials_of(alloc.id).find(|it| it.holder == holder && it.secret.is_none() && !it.released);
    let id = known.map_or_else(|| CredentialId::random(&mut rand::rng()), |known| known.id);
    let base = entry((alloc.id, id), alloc.job_key(), alloc.node_id, holder, place.cluster.to_owned());
    let credential = Box::new(Credential { namespace: place.namespace.to_owned(), ..base });
    if known.is_none() {
        write(server, LedgerOp::Record(credential.clone())).await?;
    }
    let description = format!("Made by Yurta for the service {} of allocation {}", asked.name, alloc.id);
    let token = consul.ensure_service_token(&credential.accessor, &asked.name, &description).await;
    // The allocation may have ended meanwhile, and the entry been settled before there was a token to delete.
    write(server, LedgerOp::Record(credential)).await?;
    Ok(Some(ServiceToken { id, secret: Secret(token.map_err(fault_of)?.secret) }))
}

fn fault_of(error: yurta_consul::Error) -> Fault {
    match error.is_outage() {
        true => unavailable(error),
        false => {
            Fault::new(FaultKind::Forbidden, format!("the server's `consul.token` cannot make one: {error}"))
        }
    }
}
