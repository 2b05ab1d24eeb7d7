//! The two ways to prove who one is: showing a JWT, and OIDC's authorization code flow.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reqwest::Url;
use serde_json::Value;
use yurta_model::{AuthConfig, AuthKind, AuthMethod};

use crate::jwt::is_for;
use crate::provider::{Provider, fetch};
use crate::{Attributes, Error};

/// How long a person has to log in at the provider.
const PATIENCE: Duration = Duration::from_secs(600);
/// Logins that have begun and not ended. Past this, the oldest is forgotten.
const MAX_BEGUN: usize = 4096;
const MAX_FIELD_BYTES: usize = 2048;

/// A server's logins: what it knows of each provider, and the OIDC logins under way.
#[derive(Default)]
pub struct Logins {
    providers: Mutex<HashMap<String, Arc<Provider>>>,
    begun: Mutex<VecDeque<Begun>>,
}

/// What came back from the provider, through the person's browser.
pub struct Callback<'a> {
    /// As given to [`Logins::begin`]. It shows that the one who ends a login is the one who began it.
    pub client_nonce: &'a str,
    pub redirect_uri: &'a str,
    pub state: &'a str,
    pub code: &'a str,
}

struct Begun {
    at: Instant,
    state: String,
    /// The method, the client's nonce and the redirect URI.
    context: [String; 3],
    nonce: String,
    verifier: Option<String>,
}

impl Logins {
    /// Checks a JWT, for a method of that type.
    pub async fn with_jwt(&self, method: &AuthMethod, token: &str) -> Result<Attributes, Error> {
        let claims = self.provider(method, AuthKind::Jwt)?.verify(token.trim()).await?;
        Attributes::from_claims(&method.config, &claims)
    }

    /// Begins an OIDC login, and gives the address to send the person to.
    pub async fn begin(
        &self,
        method: &AuthMethod,
        client_nonce: &str,
        redirect_uri: &str,
    ) -> Result<String, Error> {
        let (provider, config) = (self.provider(method, AuthKind::Oidc)?, &method.config);
        if !(1..=MAX_FIELD_BYTES).contains(&client_nonce.len()) {
            return Err(Error::invalid(format!(
                "ClientNonce must be random text of 1 to {MAX_FIELD_BYTES} bytes"
            )));
        }
        if !config.allowed_redirect_uris.iter().any(|allowed| same_redirect(allowed, redirect_uri)) {
            return Err(Error::invalid(format!(
                "\"{redirect_uri:.200}\" is not in the method's AllowedRedirectURIs"
            )));
        }
        let mut url = Url::parse(&provider.discovery().await?.authorization_endpoint)
            .map_err(|error| Error::Provider(format!("its authorization_endpoint is no URL: {error}")))?;
        let begun = Begun {
            at: Instant::now(),
            state: random(),
            context: [&method.name, client_nonce, redirect_uri].map(str::to_owned),
            nonce: random(),
            // Without a secret, PKCE is all that ties the code to this server.
            verifier: (config.oidc_enable_pkce || config.oidc_client_secret.0.is_empty()).then(random),
        };
        url.query_pairs_mut().extend_pairs(authorization_query(config, &begun));
        let mut all = lock(&self.begun);
        while all.len() >= MAX_BEGUN || all.front().is_some_and(|oldest| oldest.at.elapsed() > PATIENCE) {
            all.pop_front();
        }
        all.push_back(begun);
        Ok(url.into())
    }

    /// Ends an OIDC login. Each can be ended once.
    pub async fn complete(&self, method: &AuthMethod, callback: &Callback<'_>) -> Result<Attributes, Error> {
        let (provider, config) = (self.provider(method, AuthKind::Oidc)?, &method.config);
        let begun = self.take(method, callback)?;
        let tokens = exchange(&provider, callback, begun.verifier.as_deref()).await?;
        let id_token =
            tokens["id_token"].as_str().ok_or_else(|| Error::Provider("it sent no id_token".into()))?;
        let mut claims = provider.verify(id_token).await?;
        if claims["nonce"] != begun.nonce || !is_for(&claims, &config.oidc_client_id) {
            return Err(Error::refused("the ID token was issued for another login or another client"));
        }
        if !config.oidc_disable_user_info
            && let Some(access_token) = tokens["access_token"].as_str()
        {
            add_user_info(&provider, access_token, &mut claims).await?;
        }
        Attributes::from_claims(config, &claims)
    }

    fn take(&self, method: &AuthMethod, callback: &Callback) -> Result<Begun, Error> {
        let mut all = lock(&self.begun);
        let begun = all
            .iter()
            .position(|begun| begun.state == callback.state)
            .and_then(|position| all.remove(position));
        let context = [&method.name, callback.client_nonce, callback.redirect_uri];
        begun.filter(|begun| begun.context == context && begun.at.elapsed() <= PATIENCE).ok_or_else(|| {
            Error::refused("this login was not begun here, took too long, or is over: log in again")
        })
    }

    fn provider(&self, method: &AuthMethod, wanted: AuthKind) -> Result<Arc<Provider>, Error> {
        if method.kind != wanted {
            return Err(Error::invalid(format!(
                "auth method {:?} is of type {}, not {wanted}",
                method.name, method.kind
            )));
        }
        let mut providers = lock(&self.providers);
        let known = providers.get(&method.name).filter(|known| known.config == method.config).cloned();
        let provider = known.unwrap_or_else(|| Arc::new(Provider::new(method.config.clone())));
        providers.insert(method.name.clone(), Arc::clone(&provider));
        Ok(provider)
    }
}

fn authorization_query(config: &AuthConfig, begun: &Begun) -> Vec<(&'static str, String)> {
    let scopes = config.oidc_scopes.iter().map(String::as_str).filter(|scope| *scope != "openid");
    let [_, _, redirect_uri] = &begun.context;
    let mut query = vec![
        ("response_type", "code".to_owned()),
        ("client_id", config.oidc_client_id.clone()),
        ("redirect_uri", redirect_uri.clone()),
        ("scope", ["openid"].into_iter().chain(scopes).collect::<Vec<_>>().join(" ")),
        ("state", begun.state.clone()),
        ("nonce", begun.nonce.clone()),
    ];
    if let Some(verifier) = &begun.verifier {
        query.push(("code_challenge", URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()))));
        query.push(("code_challenge_method", "S256".to_owned()));
    }
    query
}

/// Trades the code for tokens.
async fn exchange(
    provider: &Provider,
    callback: &Callback<'_>,
    verifier: Option<&str>,
) -> Result<Value, Error> {
    let (discovery, config) = (provider.discovery().await?, &provider.config);
    let (id, secret) = (config.oidc_client_id.as_str(), config.oidc_client_secret.0.as_str());
    let mut request = provider.http().await?.post(&discovery.token_endpoint);
    let mut form = vec![
        ("grant_type", "authorization_code"),
        ("code", callback.code),
        ("redirect_uri", callback.redirect_uri),
        ("client_id", id),
    ];
    form.extend(verifier.map(|verifier| ("code_verifier", verifier)));
    let offered =
        |way: &str| discovery.token_endpoint_auth_methods_supported.iter().any(|offered| offered == way);
    if !secret.is_empty() && offered("client_secret_post") {
        form.push(("client_secret", secret));
    } else if !secret.is_empty() {
        request = request.basic_auth(form_encoded(id), Some(form_encoded(secret)));
    }
    let body = form
        .iter()
        .map(|(name, value)| format!("{name}={}", form_encoded(value)))
        .collect::<Vec<_>>()
        .join("&");
    fetch("the ID token", request.header("Content-Type", "application/x-www-form-urlencoded").body(body))
        .await
}

/// Adds what the provider knows of the person and left out of the ID token.
async fn add_user_info(provider: &Provider, access_token: &str, claims: &mut Value) -> Result<(), Error> {
    let Some(endpoint) = &provider.discovery().await?.userinfo_endpoint else { return Ok(()) };
    let info =
        fetch("the user's details", provider.http().await?.get(endpoint).bearer_auth(access_token)).await?;
    match (info, claims) {
        (Value::Object(info), Value::Object(claims)) if info.get("sub") == claims.get("sub") => {
            for (name, value) in info {
                claims.entry(name).or_insert(value);
            }
            Ok(())
        }
        _ => Err(Error::refused("the identity provider sent the details of another user")),
    }
}

/// On loopback any port will do, since a program there takes whichever is free (RFC 8252, section 7.3).
fn same_redirect(allowed: &str, given: &str) -> bool {
    let portless = |text: &str| {
        let mut url = Url::parse(text).ok().filter(|_| text.len() <= MAX_FIELD_BYTES)?;
        url.set_port(None).ok()?;
        matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")).then_some(url)
    };
    allowed == given || portless(allowed).is_some_and(|allowed| Some(allowed) == portless(given))
}

fn form_encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

fn random() -> String {
    URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
