//! The headers of every reply below `/ui`.

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use axum::response::Response;
use yurta_config::{AgentConfig, ContentSecurityPolicy};

pub(crate) fn of(config: &AgentConfig) -> HeaderMap {
    let policy = policy(&config.ui.content_security_policy);
    let headers = [
        ("content-security-policy", policy.as_str()),
        ("x-content-type-options", "nosniff"),
        // With `no-referrer`, browsers would also blank the `Origin` of our own forms.
        ("referrer-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("cache-control", "no-store"),
    ];
    let typed = |(name, value)| Some((HeaderName::from_static(name), HeaderValue::from_str(value).ok()?));
    headers.into_iter().filter_map(typed).collect()
}

/// Adds those of `headers` that the reply does not have yet.
pub(crate) fn add(response: &mut Response, headers: &HeaderMap) {
    for (name, value) in headers {
        response.headers_mut().entry(name).or_insert_with(|| value.clone());
    }
}

/// Configured sources add to those that the pages need, so that a policy written for Nomad's pages, such as
/// `form_action = ["'none'"]`, does not break these.
fn policy(configured: &ContentSecurityPolicy) -> String {
    let directive = |(name, more): (&str, &[String])| {
        let own = (!matches!(name, "default-src" | "frame-ancestors")).then_some("'self'");
        let more =
            more.iter().map(String::as_str).filter(|source| *source != "'none'" && Some(*source) != own);
        let sources = own.into_iter().chain(more).collect::<Vec<_>>().join(" ");
        format!("{name} {}; ", if sources.is_empty() { "'none'" } else { &sources })
    };
    configured.directives().into_iter().map(directive).collect::<String>() + "base-uri 'none'"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_policy_allows_only_the_agent_itself_and_what_is_configured() {
        let configured = ContentSecurityPolicy {
            form_action: vec!["'none'".into()],
            frame_ancestors: vec!["https://portal.example".into()],
            img_src: vec!["'self'".into(), "data:".into()],
            ..ContentSecurityPolicy::default()
        };
        assert_eq!(
            policy(&configured),
            "default-src 'none'; connect-src 'self'; form-action 'self'; frame-ancestors https://portal.example; \
             img-src 'self' data:; script-src 'self'; style-src 'self'; base-uri 'none'"
        );
    }
}
