//! What a request says about its maker.

use std::net::{IpAddr, SocketAddr};

use axum::extract::{ConnectInfo, Request};
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::http::{Extensions, HeaderMap, HeaderValue};
use yurta_model::Secret;

/// Where an agent that passes a request on has got it from. It counts only on an agent's tunnel.
const PASSED_ON_FOR: &str = "x-yurta-remote";

/// Marks each request on a tunnel from a task's socket.
#[derive(Clone, Copy)]
pub(crate) struct FromTask;

/// The token in `X-Nomad-Token`, or else the bearer token, or else an empty one.
pub(crate) fn token(headers: &HeaderMap) -> Secret {
    // A token that is not text must be refused as unknown, and not be taken for none.
    let text = |name: &str| {
        let text = String::from_utf8_lossy(headers.get(name)?.as_bytes().trim_ascii());
        Some(text.into_owned()).filter(|text| !text.is_empty())
    };
    let bearer = || {
        let value = text(AUTHORIZATION.as_str())?;
        let (scheme, token) = value.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().to_owned())
    };
    Secret(text("x-nomad-token").or_else(bearer).unwrap_or_default())
}

fn peer(extensions: &Extensions) -> Option<SocketAddr> {
    extensions.get().map(|ConnectInfo(peer)| *peer)
}

/// Tells the server where a request that is passed on to it came from, whatever the request claims.
pub(crate) fn note_remote(request: &mut Request) {
    if peer(request.extensions()).is_none() && request.extensions().get::<FromTask>().is_none() {
        // Another agent has passed it here, and has said so already.
        return;
    }
    let peer = peer(request.extensions()).and_then(|peer| HeaderValue::try_from(peer.to_string()).ok());
    request.headers_mut().remove(PASSED_ON_FOR);
    request.headers_mut().extend(peer.map(|peer| (axum::http::HeaderName::from_static(PASSED_ON_FOR), peer)));
}

fn passed_on(head: &Parts) -> Option<SocketAddr> {
    head.headers.get(PASSED_ON_FOR)?.to_str().ok()?.parse().ok()
}

/// The address that a request was sent from, through however many agents it has come. A task's socket has none.
pub(crate) fn client(head: &Parts) -> Option<IpAddr> {
    let from_task = head.extensions.get::<FromTask>().is_some();
    let address = peer(&head.extensions).or_else(|| passed_on(head).filter(|_| !from_task));
    address.map(|address| address.ip().to_canonical())
}

/// Where a request came from, for the audit log.
pub(crate) fn remote(head: &Parts) -> String {
    match peer(&head.extensions) {
        _ if head.extensions.get::<FromTask>().is_some() => "task socket".to_owned(),
        Some(peer) => peer.to_string(),
        None => passed_on(head).map_or_else(|| "a node".to_owned(), |peer| format!("{peer} via a node")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_comes_in_either_header() {
        for (name, value, expected) in [
            ("x-nomad-token", "abc", Some("abc")),
            ("x-nomad-token", "", None),
            ("authorization", "bearer  abc", Some("abc")),
            ("authorization", "Basic abc", None),
        ] {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            assert_eq!(token(&headers).0, expected.unwrap_or_default(), "{name}: {value}");
        }
    }
}
