//! Downloads over HTTP and HTTPS.

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderMap, HeaderName, HeaderValue, LOCATION, USER_AGENT};
use reqwest::{Client, NoProxy, Proxy, Response, StatusCode, Url};
use tokio::io::{AsyncWriteExt, BufWriter};
use yurta_config::ArtifactConfig;

use crate::error::{Cause, Result, doing, invalid};

const MAX_REDIRECTS: usize = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// The most bytes in a reply that is held in memory: a list of checksums or of objects.
const MAX_TEXT: usize = 8 << 20;

/// The variables of the agent's environment that the operator lets downloads use.
pub(crate) type Environment = BTreeMap<String, String>;

pub(crate) struct Http {
    client: Client,
    /// The size limit, and what is left of it.
    budget: Option<(u64, u64)>,
}

impl Http {
    /// It blocks, to read the machine's certificates.
    pub(crate) fn new(insecure: bool, limits: &ArtifactConfig, environment: &Environment) -> Result<Self> {
        let variable = |name: &str| {
            let value = environment.get(name).or_else(|| environment.get(&name.to_ascii_lowercase()));
            value.filter(|value| !value.is_empty()).cloned()
        };
        let direct = format!("localhost,127.0.0.0/8,::1,{}", variable("NO_PROXY").unwrap_or_default());
        let proxies = [variable("HTTP_PROXY").map(Proxy::http), variable("HTTPS_PROXY").map(Proxy::https)];
        let mut builder = Client::builder()
            .user_agent(concat!("Yurta/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(reqwest::redirect::Policy::none())
            .tls_danger_accept_invalid_certs(insecure)
            .no_proxy();
        for proxy in proxies.into_iter().flatten() {
            builder = builder.proxy(proxy?.no_proxy(NoProxy::from_string(&direct)));
        }
        Ok(Self { client: builder.build()?, budget: limits.http_max_size.map(|most| (most, most)) })
    }

    /// One request, whatever its answer.
    pub(crate) async fn send(&self, mut url: Url, headers: HeaderMap) -> Result<Response> {
        if headers.contains_key(AUTHORIZATION) {
            url = without_login(url);
        }
        Ok(self.client.get(url).headers(headers).send().await?)
    }

    /// Follows redirects to a successful answer. `headers` are meant for the server of `home` alone.
    pub(crate) async fn get(&self, mut url: Url, home: &Url, headers: &HeaderMap) -> Result<Response> {
        for _ in 0..=MAX_REDIRECTS {
            let (target, headers) = dress(&url, home, headers);
            let response = self.send(target, headers).await?;
            let status = response.status();
            let location = response.headers().get(LOCATION).filter(|_| status.is_redirection());
            match location.map(|location| url.join(&String::from_utf8_lossy(location.as_bytes()))) {
                Some(Ok(next)) if ["http", "https"].contains(&next.scheme()) => url = next,
                Some(_) => return Err(Cause::Network("the server redirects to what is no HTTP URL".into())),
                None if status == StatusCode::OK => return Ok(response),
                None => return Err(Cause::Status { status, detail: String::new() }),
            }
        }
        Err(Cause::Network(format!("the server redirects more than {MAX_REDIRECTS} times")))
    }

    /// Streams a body to a new file.
    pub(crate) async fn save(&mut self, mut response: Response, path: &Path) -> Result<()> {
        self.left_after(response.content_length().unwrap_or_default())?;
        let failed = doing("write the download");
        let file = tokio::fs::File::create(path).await.map_err(&failed)?;
        file.set_permissions(Permissions::from_mode(0o644)).await.map_err(&failed)?;
        let mut file = BufWriter::with_capacity(1 << 18, file);
        while let Some(chunk) = response.chunk().await? {
            self.budget = self.left_after(chunk.len() as u64)?;
            file.write_all(&chunk).await.map_err(&failed)?;
        }
        file.flush().await.map_err(&failed)
    }

    fn left_after(&self, bytes: u64) -> Result<Option<(u64, u64)>> {
        let Some((most, left)) = self.budget else { return Ok(None) };
        let left =
            left.checked_sub(bytes).ok_or(Cause::Limit { key: "http_max_size", most, unit: "bytes" })?;
        Ok(Some((most, left)))
    }
}

/// Reads a short body.
pub(crate) async fn text(mut response: Response) -> Result<String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_TEXT {
            return Err(Cause::Content(format!("a list from the server has more than {MAX_TEXT} bytes")));
        }
    }
    Ok(String::from_utf8_lossy(&body).into_owned())
}

pub(crate) fn headers(given: &BTreeMap<String, String>) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, value) in given {
        let wrong = || invalid(format!("the header {name:?} has a character that HTTP does not allow"));
        let key = HeaderName::try_from(name).map_err(|_| wrong())?;
        let value = HeaderValue::try_from(value.trim()).map_err(|_| wrong())?;
        headers.try_append(key, value).map_err(|_| invalid("there are too many headers"))?;
    }
    Ok(headers)
}

pub(crate) fn without_login(mut url: Url) -> Url {
    // These fail only for a URL that cannot have a login.
    let _ = (url.set_password(None), url.set_username(""));
    url
}

/// The URL and headers to send. Any header may be a credential, so another server gets only two harmless ones.
fn dress(url: &Url, home: &Url, headers: &HeaderMap) -> (Url, HeaderMap) {
    let upgraded =
        url.scheme() == "https" && url.host() == home.host() && url.port().or(home.port()).is_none();
    if url.origin() != home.origin() && !upgraded {
        let harmless = headers.iter().filter(|(name, _)| [USER_AGENT, ACCEPT].contains(name));
        return (url.clone(), harmless.map(|(name, value)| (name.clone(), value.clone())).collect());
    }
    let mut url = url.clone();
    if url.username().is_empty() && url.password().is_none() {
        let _ = (url.set_username(home.username()), url.set_password(home.password()));
    }
    (url, headers.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_follow_an_upgrade_but_no_downgrade() {
        let given = headers(&[("Private-Token".into(), "secret".into())].into()).unwrap();
        let keeps = |home: &str, next: &str| {
            let (url, headers) = dress(&next.parse().unwrap(), &home.parse().unwrap(), &given);
            (url.password().is_some(), headers.len())
        };
        assert_eq!(keeps("http://me:pw@a.test/", "https://a.test/b"), (true, 1));
        for next in ["http://a.test/", "https://a.test:8443/", "https://b.a.test/"] {
            assert_eq!(keeps("https://me:pw@a.test/", next), (false, 0), "{next}");
        }
    }
}
