//! Keeps other sites from using a visitor's browser against the agent.
//!
//! A cookie's `SameSite` is not enough: it takes another port of the same host, where a task may listen, for the
//! same site, and an agent without ACLs needs no cookie at all.

use std::fmt;
use std::net::IpAddr;

use axum::http::{HeaderMap, Method};
use yurta_config::AgentConfig;

/// Endings under which no stranger can register a name.
const PRIVATE_ZONES: [&str; 4] = [".localhost", ".consul", ".internal", ".home.arpa"];

#[derive(Debug, PartialEq)]
pub(crate) enum Refusal {
    CrossSite,
    UnknownHost(String),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CrossSite => f.write_str(
                "this request comes from a page of another site, and is refused. If it comes from the agent's own \
                 pages through a proxy, have the proxy keep the Host header or set X-Forwarded-Host",
            ),
            Self::UnknownHost(name) => write!(
                f,
                "this agent has no ACLs, so it answers browsers only under names that it knows, and {name:?} is \
                 none of them: use its IP address, add the name to `ui.allowed_hosts`, or set `acl.enabled`"
            ),
        }
    }
}

pub(crate) struct Guard<'a> {
    config: &'a AgentConfig,
    headers: &'a HeaderMap,
}

impl<'a> Guard<'a> {
    pub(crate) fn of(config: &'a AgentConfig, headers: &'a HeaderMap) -> Self {
        Self { config, headers }
    }

    /// Only a form on one of our own pages may change something.
    pub(crate) fn admit_to_page(&self, method: &Method) -> Result<(), Refusal> {
        self.check_host()?;
        if method.is_safe() { Ok(()) } else { self.check_origin() }
    }

    /// Without ACLs the API asks for nothing that another site's page could not send. Such a page gives itself away
    /// by `Origin`, which browsers add to every write and WebSocket, and other clients leave out.
    pub(crate) fn admit_to_api(&self) -> Result<(), Refusal> {
        let Some(origin) = self.headers.get("origin").filter(|_| !self.config.acl.enabled) else {
            return Ok(());
        };
        let is_invited = self.config.http_api_response_headers.iter().any(|(name, value)| {
            name.eq_ignore_ascii_case("access-control-allow-origin") && (value == "*" || origin == value)
        });
        if is_invited { Ok(()) } else { self.check_host().and_then(|()| self.check_origin()) }
    }

    /// The host and port that the browser was given.
    pub(crate) fn authority(&self) -> &'a str {
        let forwarded = self.header("x-forwarded-host").and_then(|hosts| hosts.split(',').next());
        forwarded.or(self.header("host")).unwrap_or_default()
    }

    /// Whether the browser speaks HTTPS, to the agent or to a proxy before it.
    pub(crate) fn is_https(&self) -> bool {
        self.config.tls.http || self.header("x-forwarded-proto") == Some("https")
    }

    fn header(&self, name: &str) -> Option<&'a str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Browsers send `Sec-Fetch-Site` only over HTTPS and to loopback.
    fn check_origin(&self) -> Result<(), Refusal> {
        let origin = self.header("origin").and_then(|origin| origin.split_once("://"));
        let is_own = match self.header("sec-fetch-site") {
            Some(site) => site == "same-origin",
            None => origin.is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(self.authority())),
        };
        if is_own { Ok(()) } else { Err(Refusal::CrossSite) }
    }

    /// A stranger can point a name of their own at the agent, which makes their page and ours one origin. That
    /// gains them nothing if it takes a token, or a certificate for that name. Their page could set
    /// `X-Forwarded-Host`, so only `Host` counts.
    fn check_host(&self) -> Result<(), Refusal> {
        let config = self.config;
        let name = host_name(self.header("host").unwrap_or_default());
        let is_known = name.parse::<IpAddr>().is_ok()
            || !name.contains('.')
            || PRIVATE_ZONES.iter().any(|zone| name.ends_with(zone))
            || config.ui.allowed_hosts.iter().chain([&config.name]).any(|it| it.eq_ignore_ascii_case(&name));
        if is_known || config.acl.enabled || config.tls.http {
            Ok(())
        } else {
            Err(Refusal::UnknownHost(name))
        }
    }
}

fn host_name(authority: &str) -> String {
    let name = match authority.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None => authority.split(':').next(),
    };
    name.unwrap_or_default().to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    #[test]
    fn only_a_page_of_the_same_origin_may_post() {
        let (config, host) = (AgentConfig::default(), ("host", "10.0.0.1:4646"));
        for (more, is_admitted) in [
            (&[("origin", "http://10.0.0.1:4646")][..], true),
            (&[("origin", "http://10.0.0.1:20000")], false),
            (&[("origin", "null")], false),
            (&[], false),
            (&[("sec-fetch-site", "same-origin"), ("origin", "https://ui.example")], true),
            (&[("sec-fetch-site", "same-site"), ("origin", "http://10.0.0.1:4646")], false),
            (&[("x-forwarded-host", "ui.example"), ("origin", "http://ui.example")], true),
        ] {
            let headers = headers(&[&[host], more].concat());
            let guard = Guard::of(&config, &headers);
            assert_eq!(guard.admit_to_page(&Method::POST).is_ok(), is_admitted, "{more:?}");
            assert_eq!(guard.admit_to_page(&Method::GET), Ok(()));
        }
    }

    #[test]
    fn a_strangers_name_is_refused_until_acls_or_the_list_allow_it() {
        let admits = |config: &AgentConfig, host| {
            let headers = headers(&[("host", host), ("x-forwarded-host", "localhost")]);
            Guard::of(config, &headers).admit_to_page(&Method::GET).is_ok()
        };
        let mut config = AgentConfig::default();
        for host in ["localhost:4646", "[::ffff:1.2.3.4]:4646", "10.0.0.1", "nomad.service.consul:4646"] {
            assert!(admits(&config, host), "{host}");
        }
        for host in ["ui.example:4646", "10.0.0.1.example", "localhost.example"] {
            assert!(!admits(&config, host), "{host}");
        }
        config.ui.allowed_hosts.push("UI.example".into());
        assert!(admits(&config, "ui.example:4646") && !admits(&config, "other.example"));
        config.acl.enabled = true;
        assert!(admits(&config, "other.example"));
    }

    #[test]
    fn an_api_without_acls_refuses_other_sites_unless_they_are_invited() {
        let mut config = AgentConfig::default();
        let verdict = |config: &AgentConfig, pairs: &[_]| Guard::of(config, &headers(pairs)).admit_to_api();
        let foreign = [("host", "localhost"), ("origin", "http://a.example")];
        assert_eq!(verdict(&config, &[("host", "a.example")]), Ok(()));
        assert_eq!(verdict(&config, &foreign), Err(Refusal::CrossSite));
        assert!(verdict(&config, &[("host", "a.example"), ("origin", "http://a.example")]).is_err());
        config
            .http_api_response_headers
            .insert("Access-Control-Allow-Origin".into(), "http://a.example".into());
        assert_eq!(verdict(&config, &foreign), Ok(()));
    }
}
