//! Secrets that can be traded for a token once, so that a link need not hold the token itself.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use aws_lc_rs::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::json;
use yurta_job::Duration;
use yurta_model::{Secret, Timestamp};

use super::tokens;
use crate::access::denied;
use crate::call::{Call, Reply};
use crate::error::ApiError;

const LIFE_SECONDS: i64 = 600;

/// An accessor and an end, by the digest of a secret. Each token has one at most, which bounds their number.
#[derive(Default)]
pub(crate) struct OneTimeSecrets(Mutex<Outstanding>);

type Outstanding = HashMap<Vec<u8>, (String, Timestamp)>;

impl OneTimeSecrets {
    fn unexpired(&self) -> MutexGuard<'_, Outstanding> {
        let (mut all, now) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), Timestamp::now());
        all.retain(|_, (_, end)| *end > now);
        all
    }
}

fn key(secret: &str) -> Vec<u8> {
    digest(&SHA256, secret.as_bytes()).as_ref().to_vec()
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct ExchangeRequest {
    #[serde(rename = "OneTimeSecretID")]
    secret: Secret,
}

pub(crate) async fn create(call: Call) -> Reply {
    let token = call.caller.token().ok_or_else(|| denied("this needs an ACL token"))?;
    let accessor = &token.accessor_id;
    let (secret, end) = (super::new_id(), Timestamp::now() + Duration::from_secs(LIFE_SECONDS));
    let mut all = call.api.one_time_secrets.unexpired();
    all.retain(|_, (other, _)| other != accessor);
    all.insert(key(&secret), (accessor.clone(), end));
    let index = call.server()?.snapshot().index();
    let token = json!({
        "AccessorID": accessor,
        "OneTimeSecretID": secret,
        "ExpiresAt": jiff::Timestamp::from_nanosecond(end.0.into()).map_err(ApiError::internal)?.to_string(),
        "CreateIndex": index,
        "ModifyIndex": index,
    });
    call.written(index, &json!({"Index": index, "OneTimeToken": token}))
}

pub(crate) async fn exchange(call: Call) -> Reply {
    let ExchangeRequest { secret } = call.body().await?;
    let (found, state) =
        (call.api.one_time_secrets.unexpired().remove(&key(&secret.0)), call.server()?.snapshot());
    let token = found.and_then(|(accessor, _)| tokens::find(state.acl(), &accessor).ok());
    let token = token.filter(|token| !token.is_expired(Timestamp::now()));
    let token = token.ok_or_else(|| denied("the one-time token is unknown, used or expired"))?;
    call.trail.logged_in(&token);
    call.written(state.index(), &json!({"Index": state.index(), "Token": token}))
}
