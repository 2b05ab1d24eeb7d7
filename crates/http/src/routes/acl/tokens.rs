//! Tokens. No error repeats an accessor that is unknown, since it may be a secret given by mistake.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use yurta_job::Duration;
use yurta_model::{ANONYMOUS_POLICY, AclToken, RoleLink, Secret, Timestamp, TokenKind};
use yurta_server::Identity;
use yurta_state::{AclOp, AclTables, Op};

use super::{new_id, stub};
use crate::access::require;
use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};
use crate::paging::{Page, Pair, Sieve};

const LISTED: &str =
    "AccessorID Name Type Policies Roles Global CreateTime ExpirationTime CreateIndex ModifyIndex";

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct BootstrapRequest {
    bootstrap_secret: Secret,
}

/// The token with its roles as they are now: under their present names, and without those that were deleted.
fn current(acl: &AclTables, token: &AclToken) -> AclToken {
    let roles = token.roles.iter().filter_map(|link| acl.roles.get(&link.id));
    let roles = roles.map(|role| RoleLink { id: role.id.clone(), name: role.name.clone() }).collect();
    AclToken { roles, ..token.clone() }
}

pub(super) fn find(acl: &AclTables, accessor: &str) -> Result<AclToken> {
    let missing = || ApiError::not_found("ACL token", "token with that accessor");
    Ok(current(acl, acl.tokens.get(accessor).ok_or_else(missing)?))
}

pub(crate) async fn bootstrap(call: Call) -> Reply {
    let BootstrapRequest { bootstrap_secret: chosen } = call.body().await?;
    let secret_id = match chosen.0.len() {
        0 => Secret(new_id()),
        36 if uuid::Uuid::try_parse(&chosen.0).is_ok() => chosen,
        _ => return Err(ApiError::invalid("invalid acl token: BootstrapSecret must be a UUID")),
    };
    let (accessor_id, name, kind) = (new_id(), "Bootstrap Token".to_owned(), TokenKind::Management);
    let token = AclToken { accessor_id, secret_id, name, kind, global: true, ..AclToken::default() };
    let index = call.server()?.bootstrap_acl(token.clone()).await?.index;
    call.trail.name(&token.accessor_id);
    call.written(index, &find(call.server()?.snapshot().acl(), &token.accessor_id)?)
}

pub(crate) async fn list(call: Call) -> Reply {
    super::read(call, |call, acl| {
        let query = &call.query;
        let (sieve, only_global) =
            (Sieve::like(query, stub(&AclToken::default(), LISTED))?, query.flag("global")?);
        let is_asked_for = |token: &&Arc<AclToken>| {
            token.accessor_id.starts_with(query.prefix()) && (token.global || !only_global)
        };
        let mut rows: Vec<_> = acl.tokens.values().filter(is_asked_for).collect();
        let position = |token: &&Arc<AclToken>| Pair(token.create_index, token.accessor_id.clone());
        rows.sort_by_cached_key(position);
        let entry = |token: &Arc<AclToken>| stub(&current(acl, token), LISTED);
        Page::cut(query, rows, position, |token| sieve.passes(|| entry(token)))?.reply(call, entry)
    })
    .await
}

pub(crate) async fn read(call: Call) -> Reply {
    super::read(call, |call, acl| {
        let is_own = call.caller.token().is_some_and(|token| token.accessor_id == call.name());
        require(is_own || call.permissions().is_management(), "a management token, or the token itself")?;
        call.json(&find(acl, call.name())?)
    })
    .await
}

pub(crate) async fn own(call: Call) -> Reply {
    super::read(call, |call, acl| {
        let stand_in = |accessor: &str, name: &str, policies| {
            call.json(&AclToken {
                accessor_id: accessor.into(),
                name: name.into(),
                policies,
                ..AclToken::default()
            })
        };
        match &call.caller.principal.identity {
            _ if !call.config().acl.enabled => stand_in("acls-disabled", "ACLs disabled token", Vec::new()),
            Identity::Anonymous => {
                stand_in("anonymous", "Anonymous Token", vec![ANONYMOUS_POLICY.to_owned()])
            }
            Identity::Token(token) => call.json(&current(acl, token)),
            Identity::Workload(_) => Err(ApiError::not_found(
                "ACL token",
                "token behind a workload identity: see /v1/acl/policy/self",
            )),
        }
    })
    .await
}

/// Changes the token that the path or the body names, or else creates one.
pub(crate) async fn put(call: Call) -> Reply {
    let token: AclToken = call.body().await?;
    let mismatch = |_| ApiError::invalid("AccessorID in the body does not match the one in the path");
    let accessor = call.agreed("AccessorID", token.accessor_id.clone()).map_err(mismatch)?;
    if is_for_authority(&call, &accessor, token.global)? {
        return call.pass_to_authority().await;
    }
    if accessor.is_empty() {
        check_new(&call, &token)?;
        let token = create(&call, token).await?;
        call.trail.name(&token.accessor_id);
        return call.written(token.modify_index, &token);
    }
    let known = find(call.server()?.snapshot().acl(), &accessor)?;
    call.trail.name(&accessor);
    if !token.secret_id.0.is_empty() && token.secret_id != known.secret_id {
        return Err(ApiError::invalid("a token's SecretID cannot be changed: create another token"));
    }
    let token = AclToken { accessor_id: accessor.clone(), secret_id: Secret::default(), ..token };
    super::write(&call, AclOp::UpdateToken(token), |acl| find(acl, &accessor)).await
}

/// Whether a write is about a global token, and this region has only copies of those.
fn is_for_authority(call: &Call, accessor: &str, says_global: bool) -> Result<bool> {
    let server = call.server()?;
    let is_global = server.snapshot().acl().tokens.get(accessor).map_or(says_global, |known| known.global);
    Ok(is_global && !server.is_authoritative())
}

fn check_new(call: &Call, token: &AclToken) -> Result<()> {
    if !token.secret_id.0.is_empty() {
        return Err(ApiError::invalid("the server chooses a new token's SecretID: leave it out"));
    }
    let life = match (token.expiration_ttl, token.expiration_time) {
        (Some(_), Some(_)) => {
            return Err(ApiError::invalid("give ExpirationTTL or ExpirationTime, but not both"));
        }
        (None, Some(end)) => Duration::from_nanos(end.0.saturating_sub(Timestamp::now().0)),
        (Some(ttl), None) => ttl,
        (None, None) => return Ok(()),
    };
    let allowed = super::lifetimes(call);
    if !allowed.contains(&life) {
        return Err(ApiError::invalid(format!(
            "a token's expiration time must be from {} to {} in the future, but is {life}: \
             see acl.token_min_expiration_ttl and acl.token_max_expiration_ttl",
            allowed.start(),
            allowed.end()
        )));
    }
    Ok(())
}

/// Stores `token` under a new accessor and secret.
pub(super) async fn create(call: &Call, token: AclToken) -> Result<AclToken> {
    let accessor = new_id();
    let token = AclToken { accessor_id: accessor.clone(), secret_id: Secret(new_id()), ..token };
    call.write(Op::Acl(AclOp::CreateToken(token).into())).await?;
    find(call.server()?.snapshot().acl(), &accessor)
}

pub(crate) async fn delete(call: Call) -> Reply {
    if is_for_authority(&call, call.name(), false)? {
        return call.pass_to_authority().await;
    }
    let missing =
        |_| ApiError::invalid("Cannot delete nonexistent tokens: there is no token with that accessor");
    let accessor = find(call.server()?.snapshot().acl(), call.name()).map_err(missing)?.accessor_id;
    call.trail.name(&accessor);
    call.write_only(Op::Acl(AclOp::DeleteTokens(vec![accessor]).into())).await
}
