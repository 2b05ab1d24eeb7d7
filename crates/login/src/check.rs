//! Finds the mistakes in an auth method or a binding rule when it is written, not at the first login.

use std::ops::RangeInclusive;

use reqwest::Url;
use yurta_job::Duration;
use yurta_model::{AuthConfig, AuthKind, AuthMethod, BindKind, BindingRule};

use crate::binding::DEFAULT_NAME_FORMAT;
use crate::jwt::{Key, algorithms};
use crate::provider::authorities;
use crate::{Attributes, Error};

/// Fills in a method's defaults and reports all of its mistakes. `ttls` are the lifetimes that tokens may have.
pub fn check_method(method: &mut AuthMethod, ttls: &RangeInclusive<Duration>) -> Result<(), Error> {
    if method.token_name_format.is_empty() {
        method.token_name_format = DEFAULT_NAME_FORMAT.to_owned();
    }
    let config = &method.config;
    let lifetime = format!("MaxTokenTTL must be between {} and {}", ttls.start(), ttls.end());
    let rules = [
        (
            matches!(method.token_locality.as_str(), "local" | "global"),
            "TokenLocality must be \"local\" or \"global\"",
        ),
        (method.max_token_ttl.is_some_and(|ttl| ttls.contains(&ttl)), &lifetime),
    ];
    let broken = rules.into_iter().chain(config_rules(method.kind, config)).filter(|(holds, _)| !holds);
    let failures = [
        algorithms(config).err(),
        authorities(config).err(),
        Attributes::blank(config).fill(method, &method.token_name_format).err(),
    ];
    let failures = failures.into_iter().flatten().map(|error| error.to_string());
    let mistakes: Vec<_> = broken.map(|(_, rule)| rule.to_owned()).chain(failures).collect();
    if mistakes.is_empty() {
        return Ok(());
    }
    Err(Error::invalid(format!("auth method {:?} is invalid: {}", method.name, mistakes.join("; "))))
}

fn config_rules(kind: AuthKind, config: &AuthConfig) -> [(bool, &'static str); 6] {
    let AuthConfig { jwt_validation_pub_keys: pems, jwks_url, oidc_discovery_url: discovery, .. } = config;
    let sources =
        [pems.is_empty(), jwks_url.is_empty(), discovery.is_empty()].into_iter().filter(|empty| !empty);
    let is_web = |url: &String| {
        url.is_empty() || Url::parse(url).is_ok_and(|url| ["http", "https"].contains(&url.scheme()))
    };
    let is_jwt = kind == AuthKind::Jwt;
    [
        (sources.count() == 1, "give exactly one of JWTValidationPubKeys, JWKSURL and OIDCDiscoveryURL"),
        (
            is_web(jwks_url) && is_web(discovery),
            "JWKSURL and OIDCDiscoveryURL must start with https:// or http://",
        ),
        (
            pems.iter().all(|pem| Key::from_pem(pem).is_some()),
            "JWTValidationPubKeys must be public keys in PEM form",
        ),
        (is_jwt || !discovery.is_empty(), "an OIDC method needs OIDCDiscoveryURL"),
        (is_jwt || !config.oidc_client_id.is_empty(), "an OIDC method needs OIDCClientID"),
        (is_jwt || !config.allowed_redirect_uris.is_empty(), "an OIDC method needs AllowedRedirectURIs"),
    ]
}

/// Checks what a rule binds. Its selector is the caller's to check, against [`Attributes::blank`].
pub fn check_rule(rule: &BindingRule, method: &AuthMethod) -> Result<(), Error> {
    match (rule.bind_type, rule.bind_name.is_empty()) {
        (BindKind::Management, false) => {
            Err(Error::invalid("a rule of type \"management\" takes no BindName"))
        }
        (kind @ (BindKind::Role | BindKind::Policy), true) => {
            Err(Error::invalid(format!("the rule needs a BindName: the {kind} that it gives")))
        }
        _ => Attributes::blank(&method.config).fill(method, &rule.bind_name).map(drop),
    }
}
