//! The keys that encrypt variables and sign workload identities.

use axum::http::StatusCode;
use serde_json::json;
use yurta_state::State;

use crate::call::{Call, Reply};
use crate::error::ApiError;

pub(crate) async fn keys(call: Call) -> Reply {
    // A rotation is no write to the state, so nothing would wake a query that waited for one.
    let stamp = |state: &State| state.index().into();
    call.read([], stamp, |call, _| call.json(&call.server()?.keys())).await
}

pub(crate) async fn rotate(call: Call) -> Reply {
    let query = &call.query;
    if query.number::<u64>("publish_time")?.is_some_and(|time| time > 0) {
        return Err(ApiError::unsupported("publishing a key ahead of its use (publish_time): rotate now"));
    }
    query.read("algo", "aes256-gcm", |text| (text == "aes256-gcm").then_some(()))?;
    // Nomad takes the bare word for true.
    let full = query.flag_or("full", query.has("full"))?;
    let key = call.server()?.rotate_key(full).await?;
    call.written(key.modify_index, &json!({"Key": key, "Index": key.modify_index}))
}

pub(crate) async fn remove(call: Call) -> Reply {
    let index = call.server()?.remove_key(call.name(), call.query.flag("force")?).await?;
    call.written(index, &json!({"Index": index}))
}

pub(crate) async fn jwks(call: Call) -> Reply {
    call.json(&call.server()?.jwks().await?)
}

pub(crate) async fn openid_configuration(call: Call) -> Reply {
    let issuer = call.config().server.oidc_issuer.as_deref().ok_or_else(|| {
        ApiError::new(StatusCode::NOT_FOUND, "OIDC Discovery endpoint disabled: set `server.oidc_issuer`")
    })?;
    call.json(&json!({
        "issuer": issuer,
        "jwks_uri": format!("{}/.well-known/jwks.json", issuer.trim_end_matches('/')),
        "id_token_signing_alg_values_supported": ["RS256"],
        "response_types_supported": ["code"],
        "subject_types_supported": ["public"],
    }))
}
