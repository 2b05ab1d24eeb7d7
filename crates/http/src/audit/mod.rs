//! The audit log: who changed what, or tried to.
//!
//! A line is made of fields that are picked one by one. No query, header, body or error text is among them, so no
//! secret can slip in.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::Serialize;
use yurta_config::{AgentConfig, AuditFilter};
use yurta_model::Secret;

use crate::access::Rule;
use crate::error::{ApiError, Result};
use crate::query::Query;
use crate::router::{Route, Verb};
use crate::{Agent, LogFile, identity};

/// The routes that take a body and change nothing.
const QUESTIONS: [&str; 6] =
    ["jobs/parse", "jobs/statuses", "validate/job", "job/*job/plan", "search", "search/fuzzy"];
const MAX_FIELD_BYTES: usize = 512;

/// An agent's audit log.
pub(crate) struct AuditLog {
    file: Mutex<LogFile>,
    is_enforced: bool,
    filters: Vec<AuditFilter>,
}

impl AuditLog {
    /// The log that `config` asks for, if any.
    pub(crate) fn of(config: &AgentConfig) -> Option<Arc<Self>> {
        let file = LogFile::new(config.audit_path()?, config.audit.sink().rotation()).into();
        let filters = config.audit.filters.values().cloned().collect();
        Some(Arc::new(Self { file, is_enforced: config.audit.sink().enforced, filters }))
    }
}

#[derive(Clone, Default, Serialize)]
struct Entry {
    time: String,
    /// The same in both lines of a request.
    id: String,
    stage: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    accessor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    token_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    workload: Option<Workload>,
    remote: String,
    method: String,
    route: String,
    namespace: String,
    object: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
}

#[derive(Clone, Serialize)]
struct Workload {
    namespace: String,
    job: String,
    allocation: String,
    task: String,
}

/// What is learned of one request on its way to the log. For a request that is not audited, it does nothing.
#[derive(Clone, Default)]
pub(crate) struct Trail(Option<Arc<Followed>>);

struct Followed {
    log: Arc<AuditLog>,
    /// For filters only: a secret given in place of an accessor would be in it.
    path: String,
    entry: Mutex<Entry>,
}

/// Whether a route changes something, runs a command or logs somebody in.
fn is_audited(route: &Route) -> bool {
    match route.verb {
        Verb::Get => matches!(route.rule, Rule::Socket(_)) || route.path.ends_with("/gc"),
        Verb::Put | Verb::Delete => !QUESTIONS.contains(&route.path),
    }
}

impl Trail {
    pub(crate) fn begin(
        log: Option<&Arc<AuditLog>>,
        route: &Route,
        head: &Parts,
        query: &Query,
        captures: &[String],
    ) -> Self {
        let Some(log) = log.filter(|_| is_audited(route)) else { return Self(None) };
        let entry = Entry {
            id: uuid::Uuid::new_v4().to_string(),
            remote: clipped(&identity::remote(head)),
            method: head.method.to_string(),
            route: format!("/v1/{}", route.path),
            ..Entry::default()
        };
        let followed =
            Followed { log: Arc::clone(log), path: head.uri.path().to_owned(), entry: entry.into() };
        let trail = Self(Some(followed.into()));
        if matches!(route.rule, Rule::In(_) | Rule::Somewhere(_) | Rule::OnVariable(_) | Rule::Socket(_)) {
            trail.place(query.namespace());
        }
        // A token's handler names it, once it is known to be an accessor.
        if !route.path.starts_with("acl/token/") {
            trail.name(&captures.join("/"));
        }
        trail
    }

    pub(crate) fn is_followed(&self) -> bool {
        self.0.is_some()
    }

    fn entry(&self) -> Option<MutexGuard<'_, Entry>> {
        Some(self.0.as_ref()?.entry.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Notes whose secret this is, even if it has expired or the route does not look at it.
    pub(crate) fn identify(&self, agent: &Agent, secret: &Secret) {
        let (Some(mut entry), Some(server)) = (self.entry(), &agent.server) else { return };
        if let Some(token) = server.snapshot().token_with_secret(secret) {
            (entry.accessor, entry.token_name) = (Some(token.accessor_id.clone()), Some(token.name.clone()));
        } else if let Ok(claims) = server.verify_identity(&secret.0) {
            let (namespace, job, allocation) = (claims.namespace, claims.job_id, claims.alloc.to_string());
            entry.workload = Some(Workload { namespace, job, allocation, task: claims.task });
        }
    }

    /// Notes the token that a login has given, as that of the caller.
    pub(crate) fn logged_in(&self, token: &yurta_model::AclToken) {
        if let Some(mut entry) = self.entry() {
            (entry.accessor, entry.token_name) = (Some(token.accessor_id.clone()), Some(token.name.clone()));
        }
    }

    /// Notes the namespace that the request acts in.
    pub(crate) fn place(&self, namespace: &str) {
        if let Some(mut entry) = self.entry() {
            entry.namespace = clipped(namespace);
        }
    }

    /// Notes the object that the request acts on.
    pub(crate) fn name(&self, object: &str) {
        if let Some(mut entry) = self.entry() {
            entry.object = clipped(object);
        }
    }

    /// Where delivery is enforced, a request is carried out only once the log has taken a line about it.
    pub(crate) async fn received(&self) -> Result<()> {
        let is_enforced = self.0.as_ref().is_some_and(|followed| followed.log.is_enforced);
        if is_enforced && !self.write("OperationReceived", None).await {
            let reason = "the audit log cannot be written, so nothing was done: the agent's log says why";
            return Err(ApiError::unavailable(reason));
        }
        Ok(())
    }

    /// Records how the request ended. A failure to do so cannot undo it, so the caller still gets the true answer.
    pub(crate) async fn complete(&self, status: StatusCode) {
        self.write("OperationComplete", Some(status.as_u16())).await;
    }

    /// Whether the log is as it should be afterwards.
    async fn write(&self, stage: &'static str, status: Option<u16>) -> bool {
        let (Some(followed), Some(entry)) = (&self.0, self.entry().map(|entry| entry.clone())) else {
            return true;
        };
        let log = Arc::clone(&followed.log);
        if log.filters.iter().any(|filter| filter.drops(&followed.path, stage, &entry.method)) {
            return true;
        }
        let append = move || {
            let mut file = log.file.lock().unwrap_or_else(PoisonError::into_inner);
            let now = jiff::Timestamp::now();
            let line = serde_json::to_string(&Entry { time: now.to_string(), stage, status, ..entry });
            let written = line.map_err(Into::into).and_then(|line| file.append(&(line + "\n"), now));
            let path = file.path().display();
            written.inspect_err(|error| tracing::error!(%error, %path, "cannot write the audit log")).is_ok()
        };
        tokio::task::spawn_blocking(append).await.unwrap_or(false)
    }
}

fn clipped(text: &str) -> String {
    text.split_at(text.floor_char_boundary(MAX_FIELD_BYTES)).0.to_owned()
}
