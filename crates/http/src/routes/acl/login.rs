//! Logging in, with a JWT or through an OIDC provider.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;
use yurta_login::{Attributes, Callback, grant};
use yurta_model::{AuthMethod, BindKind, BindingRule, Secret};

use super::{methods, tokens};
use crate::access::denied;
use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};

/// Each route reads the fields that it needs.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Request {
    auth_method_name: String,
    login_token: Secret,
    #[serde(rename = "RedirectURI")]
    redirect_uri: String,
    client_nonce: Secret,
    state: Secret,
    code: Secret,
}

/// The request, and the method that it names or else the default one.
async fn begin(call: &Call) -> Result<(Request, Arc<AuthMethod>)> {
    let (request, state) = (call.body::<Request>().await?, call.server()?.snapshot());
    let all = &state.acl().auth_methods;
    let method = match request.auth_method_name.as_str() {
        "" => all
            .values()
            .find(|method| method.default)
            .ok_or_else(|| ApiError::invalid("there is no default auth method: name one in AuthMethodName")),
        name => super::find(all, "auth-method", name).map_err(ApiError::invalid),
    }?;
    call.trail.name(&method.name);
    Ok((request, Arc::clone(method)))
}

/// Only the authoritative region makes global tokens, so it must see the whole of such a login.
fn is_for_authority(call: &Call, method: &AuthMethod) -> Result<bool> {
    Ok(method.token_locality == "global" && !call.server()?.is_authoritative())
}

pub(crate) async fn with_jwt(call: Call) -> Reply {
    let (request, method) = begin(&call).await?;
    if is_for_authority(&call, &method)? {
        return call.pass_to_authority().await;
    }
    let attributes = call.api.logins.with_jwt(&method, &request.login_token.0).await?;
    issue(&call, &method, &attributes).await
}

pub(crate) async fn auth_url(call: Call) -> Reply {
    let (request, method) = begin(&call).await?;
    if is_for_authority(&call, &method)? {
        return call.pass_to_authority().await;
    }
    let url = call.api.logins.begin(&method, &request.client_nonce.0, &request.redirect_uri).await?;
    call.written(method.modify_index, &json!({"AuthURL": url}))
}

pub(crate) async fn complete(call: Call) -> Reply {
    let (Request { client_nonce, redirect_uri, state, code, .. }, method) = begin(&call).await?;
    if is_for_authority(&call, &method)? {
        return call.pass_to_authority().await;
    }
    let callback = Callback {
        client_nonce: &client_nonce.0,
        redirect_uri: &redirect_uri,
        state: &state.0,
        code: &code.0,
    };
    issue(&call, &method, &call.api.logins.complete(&method, &callback).await?).await
}

async fn issue(call: &Call, method: &AuthMethod, attributes: &Attributes) -> Reply {
    let state = call.server()?.snapshot();
    let acl = state.acl();
    if acl.auth_methods.get(&method.name).is_none_or(|now| now.config != method.config) {
        return Err(denied("the auth method has changed during the login: log in again"));
    }
    let rules = acl.binding_rules.values().map(Arc::as_ref).filter(|rule| rule.auth_method == method.name);
    let exists = |kind, name: &str| match kind {
        BindKind::Role => acl.role_named(name).is_some(),
        BindKind::Policy | BindKind::Management => acl.policies.get(name).is_some(),
    };
    let token = grant(method, attributes, rules.filter(|rule| selects(rule, method, attributes)), exists)?;
    let token = tokens::create(call, token).await?;
    call.trail.logged_in(&token);
    call.written(token.modify_index, &token)
}

/// A selector that cannot be applied, as when its method no longer maps a claim, selects nobody.
fn selects(rule: &BindingRule, method: &AuthMethod, attributes: &Attributes) -> bool {
    let outcome = methods::selector(rule, method).and_then(|selector| selector.passes(|| attributes));
    outcome
        .inspect_err(|error| tracing::warn!(rule = rule.id, %error, "a binding rule is passed over"))
        .unwrap_or(false)
}
