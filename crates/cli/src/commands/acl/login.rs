//! `yurta login`.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use yurta_client::{Client, OidcLogin};
use yurta_model::{AuthKind, AuthMethod, Secret};

use crate::console::note;
use crate::error::{Error, Exit, Result};
use crate::flags::Format;
use crate::{input, render};

const CALLBACK_PATH: &str = "/oidc/callback";
/// As long as a server remembers a login that has begun.
const PATIENCE: Duration = Duration::from_secs(600);
const MAX_REQUEST_BYTES: u64 = 64 << 10;

#[derive(Debug, clap::Args)]
pub(in crate::commands) struct Login {
    /// The auth method [default: the cluster's default one]
    #[arg(long, value_name = "NAME")]
    method: Option<String>,
    /// For a JWT method: the JWT, or - to read it from standard input
    #[arg(long, value_name = "JWT")]
    login_token: Option<String>,
    /// For an OIDC method: where to wait for the browser
    #[arg(long, value_name = "HOST:PORT", default_value = "localhost:4649", conflicts_with = "login_token")]
    oidc_callback_addr: String,
    #[command(flatten)]
    format: Format,
}

impl Login {
    pub(in crate::commands) async fn run(self, client: &Client) -> Exit {
        let AuthMethod { name, kind, .. } = choose(client.acl_list().await?, self.method.as_deref())?;
        let call = match (kind, self.login_token) {
            (AuthKind::Jwt, Some(jwt)) if jwt == "-" => client.login(&name, &input::read_secret("-")?),
            (AuthKind::Jwt, Some(jwt)) => client.login(&name, &Secret(jwt)),
            (AuthKind::Oidc, None) => {
                client.complete_oidc(&through_browser(client, &name, &self.oidc_callback_addr).await?)
            }
            (AuthKind::Jwt, None) => {
                return Err(Error::refused(format!("auth method {name:?} needs -login-token")));
            }
            (AuthKind::Oidc, Some(_)) => {
                return Err(Error::refused(format!(
                    "auth method {name:?} logs in through a browser: leave out -login-token"
                )));
            }
        };
        let describe =
            |token| format!("Successfully logged in via {kind} and {name}\n\n{}", render::acl::token(token));
        self.format.show(call, describe).await
    }
}

fn choose(methods: Vec<AuthMethod>, wanted: Option<&str>) -> Result<AuthMethod> {
    let names = methods.iter().map(|method| method.name.as_str()).collect::<Vec<_>>().join(", ");
    let found = methods.into_iter().find(|method| wanted.map_or(method.default, |name| name == method.name));
    found.ok_or_else(|| match names.is_empty() {
        true => Error::refused("this cluster has no auth method: make one with `acl auth-method create`"),
        false => Error::refused(format!("give -method with one of this cluster's auth methods: {names}")),
    })
}

/// Sends the person to the identity provider, and waits for their browser to come back.
async fn through_browser(client: &Client, method: &str, address: &str) -> Result<OidcLogin> {
    let listener = TcpListener::bind(address).await.map_err(|error| {
        Error::refused(format!("cannot listen on {address}: {error}; choose another -oidc-callback-addr"))
    })?;
    let login = OidcLogin {
        auth_method_name: method.to_owned(),
        client_nonce: format!("{:032x}", rand::random::<u128>()),
        redirect_uri: format!("http://{address}{CALLBACK_PATH}"),
        ..OidcLogin::default()
    };
    let begun = client.begin_oidc(&login).await?;
    let url = begun["AuthURL"].as_str().filter(|url| url.starts_with("http"));
    let url = url.ok_or_else(|| Error::refused("the agent gave no address to log in at"))?;
    note(format_args!("Log in with your browser at: {url}"));
    // The address has been printed, so a machine without a browser loses nothing.
    let _ = crate::commands::ui::open_in_browser(url);

    let late = |_| Error::refused("the browser did not come back within ten minutes: log in again");
    let mut query = timeout(PATIENCE, callback(&listener)).await.map_err(late)??;
    if let Some(reason) = query.get("error_description").or(query.get("error")) {
        return Err(Error::refused(format!("the identity provider refused the login: {reason:?}")));
    }
    Ok(OidcLogin { state: query.remove("state"), code: query.remove("code"), ..login })
}

/// The query of the first request for the callback. Browsers also open connections that they never use.
async fn callback(listener: &TcpListener) -> Result<BTreeMap<String, String>> {
    let mut visitors = FuturesUnordered::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => visitors.push(answer(accepted?.0)),
            Some(answered) = visitors.next() => if let Some(query) = answered {
                return Ok(query);
            },
        }
    }
}

async fn answer(mut stream: TcpStream) -> Option<BTreeMap<String, String>> {
    let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
    let request = lines.next_line().await.ok()??;
    while !lines.next_line().await.ok()??.is_empty() {}
    let url = reqwest::Url::parse(&format!("http://localhost{}", request.split(' ').nth(1)?)).ok()?;
    let ours = url.path() == CALLBACK_PATH;
    let (status, text) =
        if ours { ("200 OK", "You can go back to your terminal.") } else { ("404 Not Found", "") };
    let reply = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {}\r\n\r\n{text}",
        text.len()
    );
    stream.write_all(reply.as_bytes()).await.ok()?;
    ours.then(|| url.query_pairs().into_owned().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_method_is_used_unless_one_is_named() {
        let method = |name: &str, default| AuthMethod { name: name.into(), default, ..AuthMethod::default() };
        let chosen =
            |wanted| choose(vec![method("ci", false), method("sso", true)], wanted).map(|found| found.name);
        assert_eq!((chosen(None).unwrap(), chosen(Some("ci")).unwrap()), ("sso".into(), "ci".into()));
        assert!(chosen(Some("other")).unwrap_err().to_string().ends_with("ci, sso"));
    }

    #[tokio::test]
    async fn the_callback_is_heard_past_idle_connections_and_other_requests() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut browser = Vec::new();
        for request in [
            "",
            "GET /favicon.ico HTTP/1.1\r\n\r\n",
            "GET /oidc/callback?code=a%2Fb HTTP/1.1\r\nHost: h\r\n\r\n",
        ] {
            let mut stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
            stream.write_all(request.as_bytes()).await.unwrap();
            browser.push(stream);
        }
        assert_eq!(callback(&listener).await.unwrap()["code"], "a/b");
    }
}
