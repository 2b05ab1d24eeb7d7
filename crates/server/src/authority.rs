//! Who is calling, and what they may do. Nothing here lags: a change to a token, role or policy holds from the
//! next request on.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use yurta_acl::{Permissions, Policy};
use yurta_model::{ANONYMOUS_POLICY, AclToken, Claims, Index, Secret, Timestamp, TokenKind};
use yurta_state::{AclOp, AclTables, Applied, Op, Refusal, State};

use crate::leader::sleep_until;
use crate::workloads::Subject;
use crate::{IdentityError, Server, Topic, WriteError, lock};

/// In the server's folder. Being able to write there is what entitles somebody to bootstrap again.
const RESET_FILE: &str = "acl-bootstrap-reset";
const MAX_CACHED: usize = 1024;

/// Who is calling.
#[derive(Clone, Debug, PartialEq)]
pub enum Identity {
    /// The request has no token, or ACLs are off and it was not looked at.
    Anonymous,
    Token(Arc<AclToken>),
    Workload(Box<Claims>),
}

/// A caller, and what they may do.
#[derive(Clone, Debug, PartialEq)]
pub struct Principal {
    pub identity: Identity,
    /// Everything, while ACLs are off.
    pub permissions: Arc<Permissions>,
    /// The policies that `permissions` come from.
    pub policies: BTreeSet<String>,
}

/// Why a token is not accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AuthError {
    #[error("ACL token not found")]
    Unknown,
    #[error("ACL token expired")]
    Expired,
    #[error(transparent)]
    Workload(#[from] IdentityError),
}

/// The permissions of each set of policies in use, as of one index of the policies.
#[derive(Default)]
pub(crate) struct Authority(Mutex<(Index, ByPolicies)>);

type ByPolicies = HashMap<BTreeSet<String>, Arc<Permissions>>;

impl Authority {
    fn permissions(&self, acl: &AclTables, names: &BTreeSet<String>) -> Arc<Permissions> {
        let index = acl.policies.index();
        let cached = Some(lock(&self.0))
            .filter(|cache| cache.0 == index)
            .and_then(|cache| cache.1.get(names).cloned());
        cached.unwrap_or_else(|| {
            let permissions = Arc::new(compile(acl, names));
            let mut cache = lock(&self.0);
            if cache.0 != index || cache.1.len() >= MAX_CACHED {
                *cache = (index, HashMap::new());
            }
            cache.1.insert(names.clone(), Arc::clone(&permissions));
            permissions
        })
    }

    /// The policies that are attached to a task, and all that it may do with them and without.
    pub(crate) fn of_workload(&self, state: &State, subject: &Subject) -> (BTreeSet<String>, Permissions) {
        let (namespace, group) = (&subject.alloc.namespace, &subject.alloc.task_group);
        let (job, task) = (subject.job_id(), Some(subject.task.name.as_str()));
        let attached = state.acl().policies.values().filter(|policy| {
            policy.job_acl.as_ref().is_some_and(|target| target.covers(namespace, job, group, task))
        });
        let names = attached.map(|policy| policy.name.clone()).collect();
        let permissions = Permissions::clone(&self.permissions(state.acl(), &names));
        (names, permissions.for_workload(namespace, job, group, task))
    }
}

/// A policy that cannot be read might have denied something, so it allows nothing at all.
fn compile(acl: &AclTables, names: &BTreeSet<String>) -> Permissions {
    let stored = names.iter().filter_map(|name| acl.policies.get(name));
    match stored.map(|policy| Policy::parse(&policy.name, &policy.rules)).collect::<Result<Vec<_>, _>>() {
        Ok(policies) => Permissions::of(&policies),
        Err(error) => {
            tracing::error!(%error, "a stored policy cannot be read, so those who have it may do nothing");
            Permissions::default()
        }
    }
}

impl Server {
    /// Finds out who has sent `secret`: a token's secret, a workload identity, or nothing.
    pub fn authenticate(&self, secret: &Secret) -> Result<Principal, AuthError> {
        let (state, authority) = (self.snapshot(), &self.0.authority);
        let unlimited = |identity| Principal {
            identity,
            permissions: Permissions::management().into(),
            policies: BTreeSet::new(),
        };
        let limited = |identity, policies| Principal {
            identity,
            permissions: authority.permissions(state.acl(), &policies),
            policies,
        };
        if !self.0.config.acl.enabled {
            return Ok(unlimited(Identity::Anonymous));
        }
        if secret.0.is_empty() {
            return Ok(limited(Identity::Anonymous, [ANONYMOUS_POLICY.to_owned()].into()));
        }
        if secret.0.contains('.') {
            let claims = self.verify_identity(&secret.0)?;
            let subject = Subject::find(&state, claims.alloc, &claims.task).ok_or(IdentityError::Ended)?;
            let (policies, permissions) = authority.of_workload(&state, &subject);
            return Ok(Principal {
                identity: Identity::Workload(claims.into()),
                permissions: permissions.into(),
                policies,
            });
        }
        let token = state.token_with_secret(secret).ok_or(AuthError::Unknown)?;
        let identity = Identity::Token(Arc::clone(token));
        match token.kind {
            _ if token.is_expired(Timestamp::now()) => Err(AuthError::Expired),
            TokenKind::Management => Ok(unlimited(identity)),
            TokenKind::Client => {
                Ok(limited(identity, state.acl().policy_names(token).map(str::to_owned).collect()))
            }
        }
    }

    /// Returns once `secret` no longer stands for the permissions of `principal`, because it has ended or they
    /// have changed. What was allowed under them, such as an open stream, must then end or be checked again.
    pub async fn until_outdated(&self, secret: &Secret, principal: &Principal) {
        let (end, alloc) = match &principal.identity {
            Identity::Anonymous => (None, None),
            Identity::Token(token) => (token.expiration_time, None),
            Identity::Workload(claims) => (
                claims.exp.map(|end| Timestamp(end.saturating_mul(1_000_000_000))),
                Some(Topic::Alloc(claims.alloc)),
            ),
        };
        let mut watch = self.watch(alloc.into_iter().chain([Topic::Acl]));
        while self.authenticate(secret).is_ok_and(|now| now.permissions == principal.permissions) {
            tokio::select! {
                () = watch.changed() => {}
                () = sleep_until(end) => {}
            }
        }
    }

    /// Stores the first management token, or another if the file `acl-bootstrap-reset` in the server's folder holds
    /// the index of the last bootstrap.
    pub async fn bootstrap_acl(&self, token: AclToken) -> Result<Applied, WriteError> {
        let path = self.0.config.server_dir().join(RESET_FILE);
        let unreadable =
            || Refusal::Invalid(format!("the server's {RESET_FILE} must hold only the reset index"));
        let reset_index = match tokio::fs::read_to_string(path).await {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => None,
            text => Some(
                text.ok()
                    .and_then(|text| text.trim().parse().ok())
                    .ok_or_else(|| WriteError::Refused(unreadable()))?,
            ),
        };
        self.write(Op::Acl(AclOp::Bootstrap { token, reset_index }.into())).await
    }
}
