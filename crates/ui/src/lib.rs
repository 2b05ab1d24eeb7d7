//! The web pages at `/ui`.
//!
//! A page has no access to the cluster's state. It asks the agent's own `/v1` router, in process and with the
//! visitor's token (`api`), so access control, the audit log and forwarding hold for it as for any other caller.
//! `routes` finds a request's page in `pages`, `live` holds it back until it has changed, and `layout` frames it.

mod action;
mod api;
mod assets;
mod changes;
mod failure;
mod guard;
mod headers;
mod health;
mod job_file;
mod layout;
mod link;
mod live;
mod pages;
mod routes;
mod session;
mod show;
mod visit;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use tokio::sync::Semaphore;
use tower::ServiceExt;
use yurta_config::AgentConfig;

use crate::assets::Assets;
use crate::guard::Guard;
use crate::visit::Visit;

/// How many job files are read at once. Each may use the whole memory budget of an evaluation.
const READERS: usize = 2;

/// What all visits to an agent's pages share.
pub struct Site {
    config: Arc<AgentConfig>,
    assets: Assets,
    headers: HeaderMap,
    readers: Arc<Semaphore>,
}

impl Site {
    /// The pages as `config` sets them up.
    pub fn new(config: Arc<AgentConfig>) -> Self {
        let (assets, headers) = (Assets::new(&config.ui.label), headers::of(&config));
        Self { config, assets, headers, readers: Semaphore::new(READERS).into() }
    }

    /// Serves the pages, and leaves every other path to `api`.
    pub fn in_front_of(self, api: Router) -> Router {
        let site = Arc::new(self);
        Router::new().fallback(move |request| answer(Arc::clone(&site), api.clone(), request))
    }
}

async fn answer(site: Arc<Site>, api: Router, request: Request) -> Response {
    let (path, guard) = (request.uri().path(), Guard::of(&site.config, request.headers()));
    let is_page = matches!(path, "/" | "/ui") || path.starts_with("/ui/");
    let verdict = if is_page { guard.admit_to_page(request.method()) } else { guard.admit_to_api() };
    let mut response = match (verdict, path) {
        (Err(refusal), _) => refuse(request, StatusCode::FORBIDDEN, refusal.to_string()).await,
        _ if !is_page => return api.oneshot(request).await.into_response(),
        _ if !site.config.ui.enabled => {
            let reason = "this agent serves no web UI, since `ui.enabled` is false";
            refuse(request, StatusCode::NOT_FOUND, reason.into()).await
        }
        (_, "/" | "/ui") => {
            let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
            Redirect::temporary(&format!("/ui/{query}")).into_response()
        }
        _ => match site.assets.serve(path) {
            Some(asset) => asset,
            // Boxed, or each request of the API would carry the room for it.
            None => Box::pin(visit(Arc::clone(&site), api, request)).await,
        },
    };
    headers::add(&mut response, &site.headers);
    response
}

/// An unread body would end the connection, and could take the reply with it. So a short one gets a moment to arrive.
async fn refuse(request: Request, status: StatusCode, reason: String) -> Response {
    let body = axum::body::to_bytes(request.into_body(), 64 << 10);
    drop(tokio::time::timeout(std::time::Duration::from_secs(1), body).await);
    (status, reason).into_response()
}

async fn visit(site: Arc<Site>, api: Router, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let mut visit = Visit::begin(site, api, head).await;
    let outcome = match visit.read_form(body).await {
        Ok(()) => live::answer(&visit).await,
        Err(failure) => Err(failure),
    };
    layout::respond(&visit, outcome).await
}
