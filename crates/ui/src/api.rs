//! Requests to the agent's own API, as the visitor.

use std::net::SocketAddr;

use askama::Template;
use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{ConnectInfo, Request};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tower::ServiceExt;
use yurta_model::Secret;

use crate::failure::{Failure, Result};
use crate::link::Link;
use crate::live::Watches;
use crate::visit::Visit;

pub(crate) const PAGE_SIZE: usize = 50;

pub(crate) struct Api {
    router: Router,
    token: Secret,
    /// For the audit log.
    peer: Option<ConnectInfo<SocketAddr>>,
    pub watches: Watches,
}

impl Api {
    pub(crate) fn new(router: Router, head: &Parts, token: Secret) -> Self {
        Self { router, token, peer: head.extensions.get().copied(), watches: Watches::default() }
    }

    /// The same API for whoever has `token`.
    pub(crate) fn with_token(&self, token: Secret) -> Self {
        Self { router: self.router.clone(), token, peer: self.peer, watches: Watches::default() }
    }

    pub(crate) fn has_token(&self) -> bool {
        !self.token.0.is_empty()
    }

    /// A reply that is a success, with its body unread.
    pub(crate) async fn send(&self, method: Method, route: &Link, body: Body) -> Result<Response> {
        let request = Request::builder().method(method).uri(route.to_string());
        let mut request =
            request.header("x-nomad-token", &self.token.0).body(body).map_err(Failure::invalid)?;
        if let Some(peer) = self.peer {
            request.extensions_mut().insert(peer);
        }
        let response = self.router.clone().oneshot(request).await.into_response();
        match response.status() {
            status if status.is_success() => Ok(response),
            status => Err(Failure::new(status, String::from_utf8_lossy(&bytes(response).await?).trim())),
        }
    }

    pub(crate) async fn open(&self, route: &Link) -> Result<Response> {
        self.send(Method::GET, route, Body::empty()).await
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, route: Link) -> Result<T> {
        decode(self.open(&route).await?).await
    }

    /// As [`get`](Self::get), and the page is shown again when the answer changes.
    pub(crate) async fn watch<T: DeserializeOwned>(&self, route: Link) -> Result<T> {
        decode(self.watched(route).await?).await
    }

    async fn watched(&self, route: Link) -> Result<Response> {
        let response = self.open(&route).await?;
        self.watches.add(route, header(&response, "x-nomad-index").and_then(|index| index.parse().ok()));
        Ok(response)
    }

    pub(crate) async fn put<T: DeserializeOwned>(&self, route: Link, body: Value) -> Result<T> {
        decode(self.send(Method::PUT, &route, body.to_string().into()).await?).await
    }

    /// A write whose reply does not matter.
    pub(crate) async fn write(&self, route: Link, body: Value) -> Result<()> {
        self.send(Method::PUT, &route, body.to_string().into()).await.map(drop)
    }

    pub(crate) async fn delete(&self, route: Link) -> Result<()> {
        self.send(Method::DELETE, &route, Body::empty()).await.map(drop)
    }
}

pub(crate) async fn bytes(response: Response) -> Result<Bytes> {
    let broken = |error| Failure::new(StatusCode::BAD_GATEWAY, format_args!("the reply broke off: {error}"));
    axum::body::to_bytes(response.into_body(), usize::MAX).await.map_err(broken)
}

async fn decode<T: DeserializeOwned>(response: Response) -> Result<T> {
    let unreadable = |error| Failure::internal(format_args!("cannot read the API's reply: {error}"));
    yurta_model::api::decode(&bytes(response).await?).map_err(unreadable)
}

fn header(response: &Response, name: &str) -> Option<String> {
    Some(String::from_utf8_lossy(response.headers().get(name)?.as_bytes()).into_owned())
}

/// The links below a list that does not fit on one page.
#[derive(Default, Template)]
#[template(path = "parts/pager.html")]
pub(crate) struct Pager {
    first: Option<Link>,
    pub next: Option<Link>,
}

impl askama::filters::HtmlSafe for Pager {}

impl Visit {
    /// Watches the page of a list that the visit's `after` asks for.
    pub(crate) async fn list<T: DeserializeOwned>(
        &self,
        route: Link,
        size: usize,
    ) -> Result<(Vec<T>, Pager)> {
        let route = route.with("per_page", size).with("next_token", self.query.text("after"));
        let response = self.api.watched(route).await?;
        let pager = Pager {
            first: self.query.has("after").then(|| self.here().with("after", "")),
            next: header(&response, "x-nomad-nexttoken").map(|token| self.here().with("after", token)),
        };
        Ok((decode(response).await?, pager))
    }
}

/// Builds the `filter` of a list from what a visitor typed.
#[derive(Default)]
pub(crate) struct Filter(Vec<String>);

impl Filter {
    pub(crate) fn and(mut self, clause: impl Into<String>) -> Self {
        self.0.push(clause.into());
        self
    }

    /// Has no effect if `value` is empty.
    pub(crate) fn equal(self, field: &str, value: &str) -> Self {
        let quoted = value.replace('\\', r"\\").replace('"', "\\\"");
        if value.is_empty() { self } else { self.and(format!("{field} == \"{quoted}\"")) }
    }

    /// One of `fields` must hold `text`, in any letter case.
    pub(crate) fn search(self, fields: &[&str], text: &str) -> Self {
        let literal =
            |c: char| if c.is_alphanumeric() { c.to_string() } else { format!(r"\x{{{:x}}}", u32::from(c)) };
        let pattern: String = text.trim().chars().take(128).map(literal).collect();
        let clauses: Vec<_> = fields.iter().map(|field| format!("{field} matches `(?i){pattern}`")).collect();
        if pattern.is_empty() { self } else { self.and(format!("({})", clauses.join(" or "))) }
    }

    pub(crate) fn on(self, route: Link) -> Link {
        route.with("filter", self.0.join(" and "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_typed_never_becomes_part_of_the_expression() {
        let filter =
            Filter::default().equal("Type", r#"a" or \"#).equal("Status", "").search(&["ID"], " `.é ");
        assert_eq!(filter.0, [r#"Type == "a\" or \\""#, r"(ID matches `(?i)\x{60}\x{2e}é`)"]);
    }
}
