//! `yurta operator api`.

use std::io::{IsTerminal, Read, stdin, stdout};

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Url};
use yurta_client::{Client, Config};

use super::shell_word;
use crate::console::{self, finish, note};
use crate::error::{Error, Exit, Result};
use crate::exit;
use crate::flags::Session;

#[derive(Debug, clap::Args)]
pub(super) struct Api {
    /// A path such as /v1/jobs, or a whole URL. Standard input, unless it is a terminal, is the body
    path: String,
    /// The method [default: POST with a body, GET without]
    #[arg(long = "X")]
    method: Option<Method>,
    /// Add a header, or replace one that is set by default; may be repeated
    #[arg(long = "H", value_name = "NAME: VALUE", value_parser = header)]
    headers: Vec<(HeaderName, HeaderValue)>,
    /// List only the entries that satisfy this expression
    #[arg(long, value_name = "EXPRESSION")]
    filter: Option<String>,
    /// Print the same request as a curl command, and send nothing
    #[arg(long)]
    dryrun: bool,
    /// Print the request line and the response's headers to standard error
    #[arg(long)]
    verbose: bool,
}

fn header(text: &str) -> std::result::Result<(HeaderName, HeaderValue), &'static str> {
    let parsed =
        text.split_once(':').and_then(|(name, value)| Some((name.parse().ok()?, value.trim().parse().ok()?)));
    parsed.ok_or("give it as 'Name: value'")
}

impl Api {
    pub(super) async fn run(self, session: &Session) -> Exit {
        let (config, path) = locate(&self.path, &session.config)?;
        let client = Client::new(&config)?;
        let mut url = client.url(&path);
        if let Some(filter) = &self.filter {
            url.query_pairs_mut().append_pair("filter", filter);
        }
        let mut body = Vec::new();
        if !stdin().is_terminal() && self.method != Some(Method::GET) {
            stdin().read_to_end(&mut body)?;
        }
        let method = self.method.clone().unwrap_or(if body.is_empty() { Method::GET } else { Method::POST });
        if self.dryrun {
            return finish(self.curl(&method, url, !body.is_empty(), &config));
        }
        if self.verbose {
            note(format_args!("> {method} {}{path}", client.address()));
        }
        let request = client.request(method, url).headers(HeaderMap::from_iter(self.headers)).body(body);
        let mut response = client.send(request).await?;
        if self.verbose {
            note(format_args!("< {}", response.status()));
            for (name, value) in response.headers() {
                note(format_args!("< {name}: {}", String::from_utf8_lossy(value.as_bytes())));
            }
        }
        let interrupted =
            |source| yurta_client::Error::Interrupted { address: client.address().into(), source };
        while let Some(chunk) = response.chunk().await.map_err(interrupted)? {
            console::write(stdout(), &chunk)?;
        }
        if stdout().is_terminal() {
            console::say("")?;
        }
        // As with curl, a refusal is an answer, and its text is the output.
        Ok(exit::SUCCESS)
    }

    /// Secrets appear as the variables that hold them, so that the command can be shared.
    fn curl(&self, method: &Method, mut url: Url, has_body: bool, config: &Config) -> String {
        for (key, value) in [("region", &config.region), ("namespace", &config.namespace)] {
            if let Some(value) = value.as_ref().filter(|_| url.query_pairs().all(|(given, _)| given != key)) {
                url.query_pairs_mut().append_pair(key, value);
            }
        }
        let mut words = vec!["curl".to_owned(), format!("-X {method}")];
        let tls = &config.tls;
        let files = [
            ("cacert", &tls.ca_cert),
            ("capath", &tls.ca_path),
            ("cert", &tls.client_cert),
            ("key", &tls.client_key),
        ];
        words.extend(
            files.iter().filter_map(|(flag, path)| {
                Some(format!("--{flag} {}", shell_word(path.as_ref()?.to_str()?)))
            }),
        );
        let switches = [
            (tls.skip_verify, "--insecure"),
            (self.verbose, "--verbose"),
            (has_body, "--data-binary @-"),
            (config.token.is_some(), r#"-H "X-Nomad-Token: ${NOMAD_TOKEN}""#),
            (config.http_auth.is_some(), r#"-u "${NOMAD_HTTP_AUTH}""#),
        ];
        words.extend(switches.iter().filter(|(wanted, _)| *wanted).map(|(_, word)| (*word).to_owned()));
        if let Some(socket) = config.address().strip_prefix("unix://") {
            words.push(format!("--unix-socket {}", shell_word(socket)));
        } else if let Ok(real) = Url::parse(config.address())
            && let Some(host) = real.host_str().filter(|host| Some(*host) != url.host_str())
        {
            words.push(format!("--connect-to {}", shell_word(&format!("::{host}:"))));
        }
        for (name, value) in &self.headers {
            words.push(format!(
                "-H {}",
                shell_word(&format!("{name}: {}", String::from_utf8_lossy(value.as_bytes())))
            ));
        }
        words.push(shell_word(url.as_str()));
        words.join(" \\\n  ")
    }
}

/// The settings for the agent that `target` is on, and the path there.
fn locate(target: &str, config: &Config) -> Result<(Config, String)> {
    if target.starts_with('/') {
        return Ok((config.clone(), target.into()));
    }
    let secure = config.address().starts_with("https:") || config.tls != yurta_client::TlsConfig::default();
    let (scheme, rest) = target.split_once("://").unwrap_or((if secure { "https" } else { "http" }, target));
    match rest.split_once('/') {
        // Without this check, a forgotten slash would send the token to a host named `v1`.
        Some((host, path)) if host != "v1" => {
            Ok((Config { address: Some(format!("{scheme}://{host}")), ..config.clone() }, format!("/{path}")))
        }
        _ => Err(Error::refused(format!("{target:?} is neither a URL nor a path that starts with a slash"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_may_name_its_own_agent() {
        let located = |target| {
            locate(target, &Config::default()).map(|(config, path)| format!("{} {path}", config.address()))
        };
        assert_eq!(located("/v1/jobs?a=b").unwrap(), "http://127.0.0.1:4646 /v1/jobs?a=b");
        assert_eq!(located("localhost:1/v1/jobs").unwrap(), "http://localhost:1 /v1/jobs");
        assert!(located("v1/jobs").is_err());
    }

    #[test]
    fn the_curl_command_holds_no_secret() {
        let config =
            Config { token: Some("hush".into()), namespace: Some("shop".into()), ..Config::default() };
        let headers = vec![header("A: b").unwrap()];
        let api =
            Api { path: String::new(), method: None, headers, filter: None, dryrun: true, verbose: false };
        let command =
            api.curl(&Method::PUT, "http://127.0.0.1:4646/v1/jobs".parse().unwrap(), false, &config);
        let expected = r#"curl -X PUT -H "X-Nomad-Token: ${NOMAD_TOKEN}" -H 'a: b' 'http://127.0.0.1:4646/v1/jobs?namespace=shop'"#;
        assert_eq!(command.replace(" \\\n  ", " "), expected);
    }
}
