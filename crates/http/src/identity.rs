//! Who is behind a request that came through a task's API socket.

use axum::extract::Request;
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode};
use yurta_model::Claims;

use crate::Agent;
use crate::error::{ApiError, Result};

/// Marks each request on a tunnel from a task's socket.
#[derive(Clone, Copy)]
pub(crate) struct FromTask;

/// The workload that made the request, if it came from a task. Any process that reaches the socket could have
/// sent it, so it must prove who it is even while access control is off.
pub(crate) fn of_task(agent: &Agent, request: &Request) -> Result<Option<Claims>> {
    let (Some(FromTask), Some(server)) = (request.extensions().get(), &agent.server) else { return Ok(None) };
    let token = token(request.headers()).ok_or_else(|| {
        let message = "Unauthorized: send the task's workload identity as `Authorization: Bearer TOKEN`. \
                       `identity { env = true }` puts it in NOMAD_TOKEN";
        ApiError::new(StatusCode::UNAUTHORIZED, message)
    })?;
    let denied = |error| ApiError::new(StatusCode::FORBIDDEN, format_args!("Permission denied: {error}"));
    server.verify_identity(token).map(Some).map_err(denied)
}

/// The token in `X-Nomad-Token`, or else the bearer token.
fn token(headers: &HeaderMap) -> Option<&str> {
    let text = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim()).filter(|text| !text.is_empty());
    text("x-nomad-token").or_else(|| {
        let (scheme, token) = text(AUTHORIZATION.as_str())?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
    })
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
            assert_eq!(token(&headers), expected, "{name}: {value}");
        }
    }
}
