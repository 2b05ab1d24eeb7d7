//! Workload identities. They are signed when a node asks, and never stored.

use uuid::Uuid;
use yurta_config::AgentConfig;
use yurta_job::{Duration, Identity, Job};
use yurta_model::{API_AUDIENCE, Allocation, Claims, ConsulPlace, Timestamp};
use yurta_rpc::{Fault, FaultKind, Reply, SignedIdentity, Workload};
use yurta_state::State;

use super::access::{Subject, known_as};
use super::extra::extra_claims;
use crate::Server;
use crate::nodes::Caller;

const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// Why a token is not the identity of a running task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IdentityError {
    #[error("the token is not a workload identity that this cluster has signed")]
    NotSigned,
    #[error("the workload identity has expired")]
    Expired,
    #[error("the workload identity is meant for another audience: use one whose `aud` has {API_AUDIENCE:?}")]
    OtherAudience,
    #[error("the workload identity's allocation has ended")]
    Ended,
}

impl Server {
    /// The claims of an identity that is good for this cluster's API now.
    pub fn verify_identity(&self, jwt: &str) -> Result<Claims, IdentityError> {
        let claims = self.0.keyring.verify(jwt).ok_or(IdentityError::NotSigned)?;
        check(&claims, &self.snapshot(), Timestamp::now()).map(|()| claims)
    }
}

/// The audience is checked so that a third party cannot turn an identity that it was shown against the cluster.
fn check(claims: &Claims, state: &State, now: Timestamp) -> Result<(), IdentityError> {
    if claims.exp.is_some_and(|expires| expires <= seconds(now)) {
        return Err(IdentityError::Expired);
    }
    if !claims.aud.iter().any(|audience| audience == API_AUDIENCE) {
        return Err(IdentityError::OtherAudience);
    }
    Subject::find(state, claims.alloc, &claims.task).map(drop).ok_or(IdentityError::Ended)
}

/// Signs the identity `name` of a task on the caller's node.
pub(crate) async fn sign_identity(
    server: &Server,
    caller: &Caller,
    workload: &Workload,
    name: &str,
) -> Reply<SignedIdentity> {
    let state = server.snapshot();
    let subject = Subject::of_caller(&state, caller, workload)?;
    let claims = claims(&server.0.config, &state, &subject, name, Timestamp::now()).ok_or_else(|| {
        Fault::new(FaultKind::NotFound, format!("task {:?} has no identity {name:?}", workload.task))
    })?;
    sign(server, claims).await
}

pub(super) async fn sign(server: &Server, claims: Claims) -> Reply<SignedIdentity> {
    let expires = claims.exp.map(|expires| Timestamp(expires.saturating_mul(NANOS_PER_SECOND)));
    let jwt = server.with_keyring(move |keyring| keyring.sign(&claims)).await;
    Ok(SignedIdentity {
        jwt: jwt.map_err(|error| match error {
            crate::KeyringError::Write(_) => Fault::new(FaultKind::Unavailable, error.to_string()),
            _ => Fault::new(FaultKind::Internal, error.to_string()),
        })?,
        expires,
    })
}

fn claims(
    config: &AgentConfig,
    state: &State,
    subject: &Subject,
    name: &str,
    now: Timestamp,
) -> Option<Claims> {
    let Subject { alloc, job, task } = subject;
    let identity =
        std::iter::once(&task.identity).chain(&task.identities).find(|known| known.name == name)?;
    let vault = task.vault.as_ref().filter(|vault| name.strip_prefix("vault_") == Some(&vault.cluster));
    let consul_cluster = name.strip_prefix("consul_");
    let place = ConsulPlace::of(job, job.group(&alloc.task_group)?, Some(task), None);
    let pattern = match vault {
        Some(vault) => config.vault.get(&vault.cluster).and_then(|it| it.default_identity.as_ref()),
        None => consul_cluster.and_then(|cluster| config.consul.get(cluster)?.task_identity.as_ref()),
    };
    Some(Claims {
        task: task.name.clone(),
        vault_role: vault.map(|vault| vault.role.clone()).unwrap_or_default(),
        vault_namespace: vault.map(|vault| vault.namespace.clone()).unwrap_or_default(),
        consul_namespace: consul_cluster.map(|_| place.namespace.to_owned()).unwrap_or_default(),
        extra_claims: extra_claims(pattern, state, alloc, job, Some(task)),
        ..common_claims(config, alloc, job, &task.name, identity, now)
    })
}

/// What is said alike of a task and of a service, whose name is `holder`.
pub(super) fn common_claims(
    config: &AgentConfig,
    alloc: &Allocation,
    job: &Job,
    holder: &str,
    identity: &Identity,
    now: Timestamp,
) -> Claims {
    let job_id = known_as(job);
    Claims {
        namespace: alloc.namespace.clone(),
        job_id: job_id.to_owned(),
        alloc: alloc.id,
        sub: [config.region.as_str(), &alloc.namespace, job_id, &alloc.task_group, holder, &identity.name]
            .join(":"),
        aud: identity.audience.clone(),
        iss: config.server.oidc_issuer.clone().filter(|issuer| !issuer.is_empty()),
        jti: Uuid::new_v4().to_string(),
        iat: seconds(now),
        nbf: seconds(now),
        exp: (identity.ttl > Duration::default()).then(|| seconds(now + identity.ttl)),
        ..Claims::default()
    }
}

fn seconds(time: Timestamp) -> i64 {
    time.0 / NANOS_PER_SECOND
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_identity_expires_on_the_second() {
        let claims = Claims { exp: Some(100), aud: vec![API_AUDIENCE.into()], ..Claims::default() };
        let at = |nanos| check(&claims, &State::default(), Timestamp(100 * NANOS_PER_SECOND + nanos));
        assert_eq!([at(-1), at(0)], [Err(IdentityError::Ended), Err(IdentityError::Expired)]);
    }
}
