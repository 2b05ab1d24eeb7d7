//! Finds the route of a request, and runs it.
//!
//! Job IDs and variable paths may hold slashes in the middle of a path, which general routers cannot match.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::ALLOW;
use axum::http::{Extensions, HeaderMap, Method, StatusCode, Version};
use axum::response::{IntoResponse, Response};
use futures::future::BoxFuture;
use percent_encoding::percent_decode_str;
use tower_http::CompressionLevel;
use tower_http::compression::CompressionLayer;

use crate::access::{Caller, Rule};
use crate::audit::Trail;
use crate::call::{Call, Compressible, Reply};
use crate::error::{ApiError, Result};
use crate::query::Query;
use crate::routes::{ROUTES, missing};
use crate::{Api, body, forward, identity, regions};

/// One method on one path.
pub(crate) struct Route {
    pub verb: Verb,
    /// Below `/v1/`, unless it starts with a slash. `:name` stands for one segment, and `*name`, of which there
    /// may be one, for one or more.
    pub path: &'static str,
    pub place: Place,
    pub rule: Rule,
    pub handler: fn(Call) -> BoxFuture<'static, Reply>,
}

impl Route {
    /// The only writes that need no token are those that lead to one.
    pub(crate) fn is_login(&self) -> bool {
        self.verb == Verb::Put && matches!(self.rule, Rule::Open)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verb {
    Get,
    /// `PUT` or `POST`.
    Put,
    Delete,
}

impl Verb {
    fn of(method: &Method) -> Option<Self> {
        match *method {
            Method::GET | Method::HEAD => Some(Self::Get),
            Method::PUT | Method::POST => Some(Self::Put),
            Method::DELETE => Some(Self::Delete),
            _ => None,
        }
    }

    pub(crate) fn methods(self) -> &'static str {
        match self {
            Self::Get => "GET",
            Self::Put => "PUT, POST",
            Self::Delete => "DELETE",
        }
    }
}

/// Which agent answers a route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// The one that was asked.
    Agent,
    /// The one that was asked if it is a server, and otherwise its node's server.
    AnyServer,
    /// The leader, or for a read that may be stale, any server.
    Server,
    /// The leader, about the node in `node_id`, which by default is that of the agent that was asked.
    Node,
}

/// The whole API as a service.
pub(crate) fn router(api: Arc<Api>) -> Router {
    let is_compressible = |_: StatusCode, _: Version, _: &HeaderMap, extensions: &Extensions| {
        extensions.get::<Compressible>().is_some()
    };
    let gzip = CompressionLayer::new().quality(CompressionLevel::Fastest).compress_when(is_compressible);
    Router::new().fallback(answer).layer(gzip).with_state(api)
}

async fn answer(State(api): State<Arc<Api>>, request: Request) -> Response {
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let mut response = dispatch(Arc::clone(&api), request).await.into_response();
    response.headers_mut().extend(api.response_headers.clone());
    // A secret is easily given where a token's accessor belongs.
    let path = if uri.path().contains("acl/token/") { "/v1/acl/token/*" } else { uri.path() };
    tracing::debug!(%method, path, status = response.status().as_u16(), "answered a request");
    response
}

async fn dispatch(api: Arc<Api>, request: Request) -> Reply {
    let (route, captures) = match find(request.method(), request.uri().path()) {
        Ok(found) => found,
        Err(miss) => {
            let (head, body) = request.into_parts();
            body::discard(body).await;
            return Ok(miss.explain(&head.method, head.uri.path()));
        }
    };
    let query = Query::parse(request.uri().query().unwrap_or_default());
    let request = match regions::unless_meant_for_this(&api.agent, route, &query, request).await? {
        ControlFlow::Break(response) => return Ok(response),
        ControlFlow::Continue(request) => request,
    };
    let request = match forward::unless_answered_here(&api.agent, route, &query, request).await? {
        ControlFlow::Break(response) => return Ok(response),
        ControlFlow::Continue(request) => request,
    };
    if let Some(server) = api.agent.server.as_ref().filter(|server| regions::is_for_authority(server, route))
    {
        return Box::pin(regions::to_authority(server, api.agent.config.authoritative_region(), request))
            .await;
    }
    let (head, body) = request.into_parts();
    let trail = Trail::begin(api.audit.as_ref(), route, &head, &query, &captures);
    let (caller, unread) = (Caller::nobody(), Default::default());
    let call = Call { api, route, head, query, captures, body: unread, caller, trail: trail.clone() };
    if !trail.is_followed() {
        return run(call, body).await;
    }
    // A write goes on if its maker hangs up, so the record of it must too.
    let audited = tokio::spawn(async move {
        let is_deferred = call.awaits_handshake();
        let response = run(call, body).await.into_response();
        if !(is_deferred && response.status() == StatusCode::SWITCHING_PROTOCOLS) {
            trail.complete(response.status()).await;
        }
        response
    });
    audited.await.map_err(ApiError::internal)
}

async fn run(mut call: Call, body: Body) -> Reply {
    if call.awaits_handshake() {
        return (call.route.handler)(call).await;
    }
    if let Err(refusal) = call.admit(identity::token(&call.head.headers)).await {
        body::discard(body).await;
        return Err(refusal);
    }
    call.body = match call.route.path {
        "operator/snapshot" => body::read_snapshot(body).await?,
        _ if matches!(call.route.rule, Rule::Open) => body::read_small(body).await?,
        _ => body::read(body).await?,
    };
    if !call.body.is_empty() {
        call.readmit()?;
    }
    let caller = call.caller.clone();
    (call.route.handler)(call).await.map(|response| caller.bound(response))
}

/// Why no route answers a request.
#[derive(Debug, PartialEq)]
pub(crate) enum Miss {
    NoSuchPath,
    OnlyFor(Vec<Verb>),
}

impl Miss {
    fn explain(self, method: &Method, path: &str) -> Response {
        match self {
            Self::NoSuchPath => {
                let message = format!("route not found: the API has nothing at {path:.256}");
                ApiError::new(StatusCode::NOT_FOUND, message).into_response()
            }
            Self::OnlyFor(verbs) => {
                let allowed = verbs.into_iter().map(Verb::methods).collect::<Vec<_>>().join(", ");
                let message = format!("Invalid method {method} for {path:.256}: use {allowed}");
                ([(ALLOW, allowed)], ApiError::new(StatusCode::METHOD_NOT_ALLOWED, message)).into_response()
            }
        }
    }
}

/// The route of a request, and the open parts of its path. Of the patterns that fit, the one with the most
/// fixed segments wins, so `job/a/summary` is the summary of `a`, and `job/a%2Fsummary` is a job.
pub(crate) fn find(method: &Method, path: &str) -> Result<(&'static Route, Vec<String>), Miss> {
    let segments: Vec<&str> = path.strip_prefix("/v1/").unwrap_or(path).split('/').collect();
    let patterns = segments.first().and_then(|first| PATTERNS.get(*first)).ok_or(Miss::NoSuchPath)?;
    let (Pattern { routes, .. }, captures) =
        patterns.iter().find_map(|it| Some((it, capture(&it.parts, &segments)?))).ok_or(Miss::NoSuchPath)?;
    let route = routes.iter().copied().find(|route| Some(route.verb) == Verb::of(method));
    Ok((route.ok_or_else(|| Miss::OnlyFor(routes.iter().map(|route| route.verb).collect()))?, captures))
}

/// The routes that have one path.
struct Pattern {
    parts: Vec<&'static str>,
    routes: Vec<&'static Route>,
}

/// By their first segment, which is never open, and in the order in which they are tried.
static PATTERNS: LazyLock<BTreeMap<&str, Vec<Pattern>>> = LazyLock::new(|| {
    let mut by_first = BTreeMap::<_, Vec<Pattern>>::new();
    for route in all_routes() {
        let parts: Vec<_> = route.path.split('/').collect();
        let patterns = by_first.entry(parts.first().copied().unwrap_or_default()).or_default();
        match patterns.iter_mut().find(|pattern| pattern.parts == parts) {
            Some(pattern) => pattern.routes.push(route),
            None => patterns.push(Pattern { parts, routes: vec![route] }),
        }
    }
    for patterns in by_first.values_mut() {
        patterns.sort_by_key(|pattern| Reverse(pattern.parts.iter().filter(|part| !is_open(part)).count()));
    }
    by_first
});

pub(crate) fn all_routes() -> impl Iterator<Item = &'static Route> {
    ROUTES.iter().chain(missing::ROUTES.iter())
}

fn is_open(part: &str) -> bool {
    part.starts_with([':', '*'])
}

fn capture(pattern: &[&str], mut segments: &[&str]) -> Option<Vec<String>> {
    let (mut parts, mut captures) = (pattern.iter().copied(), Vec::new());
    while let Some(part) = parts.next() {
        let length = if part.starts_with('*') { segments.len().checked_sub(parts.len())? } else { 1 };
        let (taken, rest) = segments.split_at_checked(length)?;
        segments = rest;
        if is_open(part) {
            let text = percent_decode_str(&taken.join("/")).decode_utf8().ok()?.into_owned();
            captures.push(Some(text).filter(|text| !text.is_empty())?);
        } else if taken != [part] {
            return None;
        }
    }
    segments.is_empty().then_some(captures)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn names_may_hold_slashes_raw_or_escaped() {
        for (method, path, pattern, captures) in [
            (Method::GET, "/v1/job/a/b", "job/*job", vec!["a/b"]),
            (Method::GET, "/v1/job/summary", "job/*job", vec!["summary"]),
            (Method::GET, "/v1/job/a%2Fsummary", "job/*job", vec!["a/summary"]),
            (Method::GET, "/v1/job/a/b%20c/summary", "job/*job/summary", vec!["a/b c"]),
            (Method::POST, "/v1/job/a/b/versions/v1/tag", "job/*job/versions/:tag/tag", vec!["a/b", "v1"]),
            (Method::GET, "/v1/node/pools", "node/pools", vec![]),
            (Method::GET, "/v1/node/pool/allocations", "node/pool/:name", vec!["allocations"]),
        ] {
            let (route, found) = find(&method, path).unwrap();
            assert_eq!((route.path, found), (pattern, captures.into_iter().map(String::from).collect()));
        }
    }

    #[test]
    fn a_miss_knows_its_reason() {
        let miss = |method, path| find(&method, path).err().unwrap();
        assert_eq!(miss(Method::DELETE, "/v1/jobs"), Miss::OnlyFor(vec![Verb::Get, Verb::Put]));
        assert_eq!(miss(Method::DELETE, "/v1/job/a/summary"), Miss::OnlyFor(vec![Verb::Get]));
        for path in ["/", "/v1/", "/v1/job/", "/v1/job/%ff", "/v2/jobs"] {
            assert_eq!(miss(Method::GET, path), Miss::NoSuchPath, "{path}");
        }
    }

    #[test]
    fn every_route_is_declared_once_and_can_be_reached() {
        let mut seen = BTreeSet::new();
        for route in ROUTES {
            assert!(seen.insert((route.verb, route.path)), "{}", route.path);
            for method in route.verb.methods().split(", ") {
                let (found, _) = find(&method.parse().unwrap(), &format!("/v1/{}", route.path)).unwrap();
                assert_eq!((found.verb, found.path), (route.verb, route.path));
            }
        }
    }
}
