//! Signing in, with a token, a one-time secret or OIDC, and out.

use askama::Template;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use yurta_model::{AclToken, AuthKind, AuthMethod, Secret};

use crate::failure::{Failure, Result};
use crate::layout::{Answer, Outcome, page, see};
use crate::link::Link;
use crate::session::Cookie;
use crate::show::Time;
use crate::visit::Visit;

/// Also where an identity provider sends the visitor back to, as with Nomad.
const PATH: &str = "/ui/settings/tokens";

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    v: &'a Visit,
    methods: Vec<AuthMethod>,
    problem: Option<String>,
}

async fn form(v: &Visit, problem: Option<String>) -> Outcome {
    let route = Link::new("/v1/acl/auth-methods");
    let mut methods: Vec<AuthMethod> =
        v.api.with_token(Secret::default()).get(route).await.unwrap_or_default();
    methods.retain(|method| method.kind == AuthKind::Oidc);
    methods.sort_by_key(|method| !method.default);
    page(if v.visitor.token.is_some() { "Your token" } else { "Sign in" }, &SignIn { v, methods, problem })
}

pub(crate) async fn show(v: &Visit) -> Outcome {
    if v.query.has("state") {
        return conclude(v, complete_oidc(v).await).await;
    }
    let is_refused = v.api.has_token() && v.visitor.token.is_none() && v.visitor.permissions.is_some();
    form(
        v,
        is_refused.then(|| "Your token has expired, was deleted, or is not valid in this region.".to_owned()),
    )
    .await
}

pub(crate) async fn act(v: &Visit) -> Outcome {
    match v.form.text("do") {
        "sign-in" => conclude(v, with_token(v).await).await,
        "sign-out" => Ok(Answer::Other(signed_in(v, &Secret::default(), PATH))),
        _ => Err(Failure::unknown_action()),
    }
}

/// A token, and the page that the visitor was on their way to.
type Entry = (Secret, String);

async fn conclude(v: &Visit, outcome: Result<Entry>) -> Outcome {
    match outcome {
        Ok((token, next)) => Ok(Answer::Other(signed_in(v, &token, &next))),
        Err(failure) => form(v, Some(failure.message)).await,
    }
}

fn signed_in(v: &Visit, token: &Secret, next: &str) -> Response {
    let mut response = see(if is_own_page(next) { next.to_owned() } else { v.ui("jobs").to_string() });
    Cookie::Token.set(v, &mut response, &token.0);
    Cookie::Login.set(v, &mut response, "");
    response
}

/// Anybody can write a link with `next`, so it must lead neither to another site nor to the API.
fn is_own_page(next: &str) -> bool {
    let climbs = |part: &str| part.to_ascii_lowercase().replace("%2e", ".") == "..";
    next.starts_with("/ui/")
        && next.chars().all(|c| c.is_ascii_graphic() && c != '\\')
        && !next.split(['/', '?', '#']).any(climbs)
}

async fn with_token(v: &Visit) -> Result<Entry> {
    let secret = Secret(v.form.text("token").trim().to_owned());
    let unknown =
        || Failure::invalid("That is not the secret of a valid token. Give its secret ID, not its accessor.");
    if secret.0.is_empty() || !secret.0.chars().all(|c| c.is_ascii_graphic()) {
        return Err(unknown());
    }
    match v.api.with_token(secret.clone()).get::<AclToken>(v.v1("acl/token/self")).await {
        Ok(_) => Ok((secret, v.query.text("next").to_owned())),
        Err(failure) if failure.is_denial() || failure.is_missing() => Err(unknown()),
        Err(failure) => Err(failure),
    }
}

/// The redirect takes the secret out of the address bar.
pub(crate) async fn with_one_time_secret(v: &Visit) -> Outcome {
    let request = json!({"OneTimeSecretID": v.query.text("ott")});
    let reply: Result<Value> =
        v.api.with_token(Secret::default()).put(v.v1("acl/token/onetime/exchange"), request).await;
    let entry = |reply: Value| {
        (Secret(reply["Token"]["SecretID"].as_str().unwrap_or_default().into()), v.here().to_string())
    };
    conclude(v, reply.map(entry)).await
}

/// An OIDC login that has begun. It is kept in a cookie, so only the browser that began it can end it.
#[derive(Serialize, Deserialize)]
struct Login {
    method: String,
    nonce: String,
    next: String,
}

impl Login {
    fn request(&self, v: &Visit) -> Value {
        let guard = v.guard();
        let back =
            format!("{}://{}{PATH}", if guard.is_https() { "https" } else { "http" }, guard.authority());
        json!({
            "AuthMethodName": self.method,
            "ClientNonce": self.nonce,
            "RedirectURI": back,
            "State": v.query.text("state"),
            "Code": v.query.text("code"),
        })
    }
}

/// A link leads here, since the policy's `form-action` would keep a form from going on to the provider.
pub(crate) async fn begin_oidc(v: &Visit) -> Outcome {
    let nonce = format!("{:032x}", rand::random::<u128>());
    let login = Login {
        method: v.query.text("method").into(),
        nonce,
        next: format!("{:.1000}", v.query.text("next")),
    };
    let anonymous = v.api.with_token(Secret::default());
    match anonymous.put::<Value>(Link::new("/v1/acl/oidc/auth-url"), login.request(v)).await {
        Ok(reply) => {
            let mut response = see(reply["AuthURL"].as_str().unwrap_or(PATH));
            Cookie::Login.set(v, &mut response, &json!(login).to_string());
            Ok(Answer::Other(response))
        }
        Err(failure) => form(v, Some(failure.message)).await,
    }
}

async fn complete_oidc(v: &Visit) -> Result<Entry> {
    let login =
        Cookie::Login.read(&v.site.config, &v.head.headers).and_then(|text| serde_json::from_str(&text).ok());
    let login: Login =
        login.ok_or_else(|| Failure::invalid("This browser began no login. Sign in again."))?;
    if v.query.has("error") {
        let reason = v.query.or("error_description", v.query.text("error"));
        return Err(Failure::invalid(format_args!("The identity provider refused the login: {reason:.300}")));
    }
    let route = Link::new("/v1/acl/oidc/complete-auth");
    let token: AclToken = v.api.with_token(Secret::default()).put(route, login.request(v)).await?;
    Ok((token.secret_id, login.next))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signing_in_leads_only_to_a_page() {
        assert!(is_own_page("/ui/jobs/a..b@default?q=%2F"));
        for next in
            ["", "//other.example/ui/", "/v1/jobs", "/ui/../v1/jobs", "/ui/%2E./v1", "/ui/..\\v1", "/ui/\n"]
        {
            assert!(!is_own_page(next), "{next}");
        }
    }
}
