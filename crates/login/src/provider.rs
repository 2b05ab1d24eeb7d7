//! Talks to one auth method's identity provider.

use std::sync::Arc;
use std::time::{Duration, Instant};

use reqwest::{Certificate, Client, RequestBuilder, redirect};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};
use yurta_model::{AuthConfig, Timestamp};

use crate::Error;
use crate::jwt::{Key, check_claims, signed_claims};

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REPLY_BYTES: usize = 1 << 20;
/// How long a key that the provider has withdrawn is still believed.
const KEYS_LAST: Duration = Duration::from_secs(300);
/// Anybody can send a token with an unknown key, and must not be able to flood the provider that way.
const KEYS_REFETCH: Duration = Duration::from_secs(1);

/// What a provider says about itself.
#[derive(Deserialize)]
pub(crate) struct Discovery {
    pub issuer: String,
    jwks_uri: String,
    #[serde(default)]
    pub authorization_endpoint: String,
    #[serde(default)]
    pub token_endpoint: String,
    pub userinfo_endpoint: Option<String>,
    #[serde(default)]
    pub token_endpoint_auth_methods_supported: Vec<String>,
}

type Fetched = (Instant, Result<Arc<Vec<Key>>, Error>);

pub(crate) struct Provider {
    pub config: AuthConfig,
    http: OnceCell<Client>,
    discovery: OnceCell<Discovery>,
    keys: Mutex<Option<Fetched>>,
}

impl Provider {
    pub(crate) fn new(config: AuthConfig) -> Self {
        Self { config, http: OnceCell::new(), discovery: OnceCell::new(), keys: Mutex::new(None) }
    }

    /// The claims of a token that this provider has issued and that is valid now.
    pub(crate) async fn verify(&self, token: &str) -> Result<Value, Error> {
        for max_age in [KEYS_LAST, KEYS_REFETCH] {
            if let Some(claims) = signed_claims(token, &self.keys(max_age).await?, &self.config)? {
                let issuer = self.discovery.get().map(|discovery| discovery.issuer.as_str());
                return check_claims(&claims, &self.config, issuer, Timestamp::now()).map(|()| claims);
            }
        }
        Err(Error::refused("the token is not signed by a key that the auth method trusts"))
    }

    async fn keys(&self, max_age: Duration) -> Result<Arc<Vec<Key>>, Error> {
        let mut cached = self.keys.lock().await;
        match &*cached {
            Some((at, keys)) if at.elapsed() < if keys.is_ok() { max_age } else { KEYS_REFETCH } => {
                keys.clone()
            }
            _ => {
                let keys = self.fetch_keys().await.map(Arc::new);
                cached.insert((Instant::now(), keys)).1.clone()
            }
        }
    }

    async fn fetch_keys(&self) -> Result<Vec<Key>, Error> {
        let AuthConfig { jwt_validation_pub_keys: pems, jwks_url, oidc_discovery_url, .. } = &self.config;
        let url = match (oidc_discovery_url.is_empty(), jwks_url.is_empty()) {
            (true, true) => return Ok(pems.iter().filter_map(|pem| Key::from_pem(pem)).collect()),
            (true, false) => jwks_url,
            (false, _) => &self.discovery().await?.jwks_uri,
        };
        Ok(Key::from_set(&fetch("its keys", self.http().await?.get(url)).await?))
    }

    pub(crate) async fn discovery(&self) -> Result<&Discovery, Error> {
        let issuer = self.config.oidc_discovery_url.trim_end_matches('/');
        let discover = || async {
            let request = self.http().await?.get(format!("{issuer}/.well-known/openid-configuration"));
            let found: Discovery = serde_json::from_value(fetch("its discovery document", request).await?)
                .map_err(|error| Error::Provider(format!("its discovery document is incomplete: {error}")))?;
            if found.issuer.trim_end_matches('/') != issuer {
                return Err(Error::Provider(format!(
                    "it calls itself {:?}: make that the OIDCDiscoveryURL",
                    found.issuer
                )));
            }
            Ok(found)
        };
        self.discovery.get_or_try_init(discover).await
    }

    pub(crate) async fn http(&self) -> Result<&Client, Error> {
        let build = || async {
            let mut builder = Client::builder().timeout(TIMEOUT).redirect(redirect::Policy::none());
            let authorities = authorities(&self.config)?;
            let urls = [&self.config.oidc_discovery_url, &self.config.jwks_url];
            if !authorities.is_empty() || !urls.iter().any(|url| url.starts_with("https:")) {
                builder = builder.tls_certs_only(authorities);
            }
            builder.build().map_err(|error| Error::Provider(causes(&error)))
        };
        self.http.get_or_try_init(build).await
    }
}

/// The authorities that a method trusts in place of the system's.
pub(crate) fn authorities(config: &AuthConfig) -> Result<Vec<Certificate>, Error> {
    let read = |pem: &String| {
        let found = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|found| !found.is_empty());
        found
            .ok_or_else(|| Error::invalid("DiscoveryCaPem and JWKSCACert must hold certificates in PEM form"))
    };
    let pems = config.discovery_ca_pem.iter().chain([&config.jwks_ca_cert]).filter(|pem| !pem.is_empty());
    Ok(pems.map(read).collect::<Result<Vec<_>, _>>()?.concat())
}

/// The JSON that a request is answered with. Of a refusal, only OAuth's error code is passed on.
pub(crate) async fn fetch(what: &str, request: RequestBuilder) -> Result<Value, Error> {
    let failed = |cause: String| Error::Provider(format!("asking for {what} failed: {cause}"));
    let unreachable = |error: reqwest::Error| failed(causes(&error.without_url()));
    let mut reply = request.header("Accept", "application/json").send().await.map_err(unreachable)?;
    let mut body = Vec::new();
    while let Some(chunk) = reply.chunk().await.map_err(unreachable)? {
        body.extend(chunk);
        if body.len() > MAX_REPLY_BYTES {
            return Err(failed(format!("the reply is longer than {MAX_REPLY_BYTES} bytes")));
        }
    }
    let (status, json) = (reply.status(), serde_json::from_slice::<Value>(&body).ok());
    match json.as_ref().and_then(|json| json["error"].as_str()) {
        Some(code) => {
            Err(Error::refused(format!("asked for {what}, the identity provider said \"{code:.64}\"")))
        }
        None if status.is_success() => json.ok_or_else(|| failed("the reply is not JSON".to_owned())),
        None => Err(failed(status.to_string())),
    }
}

fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
