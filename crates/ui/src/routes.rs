//! The address of each page. They are Nomad's wherever it has the page, since its CLI prints links to them.

use axum::http::{Method, StatusCode};
use percent_encoding::percent_decode_str;
use yurta_model::JobKey;

use crate::failure::Failure;
use crate::layout::{Outcome, go_to};
use crate::pages::*;
use crate::visit::Visit;

/// The decoded segments after `/ui`.
pub(crate) fn segments(path: &str) -> Vec<String> {
    let parts = path.split('/').filter(|part| !part.is_empty()).skip(1);
    parts.map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned()).collect()
}

pub(crate) async fn answer(v: &Visit) -> Outcome {
    let segments = segments(v.head.uri.path());
    let path: Vec<_> = segments.iter().map(String::as_str).collect();
    match v.head.method {
        Method::GET if v.query.has("ott") => sign_in::with_one_time_secret(v).await,
        Method::GET | Method::HEAD => Box::pin(show(v, &path)).await,
        Method::POST => Box::pin(act(v, &path)).await,
        _ => Err(Failure::new(StatusCode::METHOD_NOT_ALLOWED, "Pages take GET and POST. The API is at /v1.")),
    }
}

async fn show(v: &Visit, path: &[&str]) -> Outcome {
    match path {
        [] => go_to(v.ui("jobs").with("namespace", v.query.text("namespace"))),
        ["jobs"] => jobs::list(v).await,
        ["jobs", "run"] => editor::blank(v),
        ["jobs", rest @ ..] => {
            let (key, tab) = job_in(v, rest);
            let is_placed = v.query.has("namespace") || rest.iter().any(|part| part.contains('@'));
            match show_job(v, &key, tab).await {
                Err(failure) if !is_placed && (failure.is_missing() || failure.is_denial()) => {
                    go_to(jobs::only_one_named(v, &key.id).await.ok_or(failure)?.along(&tab.join("/")))
                }
                outcome => outcome,
            }
        }
        ["deployments", id] => rollout::find(v, id).await,
        ["evaluations"] if v.query.has("currentEval") => evaluations::show(v).await,
        ["evaluations"] => evaluations::list(v).await,
        ["evaluations", id] => go_to(v.eval(id)),
        ["allocations"] => go_to(v.ui("jobs")),
        ["allocations", id] if v.query.has("usage") => allocation::usage(v, id).await,
        ["allocations", id] => allocation::show(v, id).await,
        // `type` tells the log of a task named `fs` from a folder named `logs`.
        ["allocations", id, "fs", "logs"] if v.query.has("type") => logs::show(v, id, "fs").await,
        ["allocations", id, "fs", path @ ..] => files::show(v, id, path).await,
        ["allocations", id, task, "logs"] => logs::show(v, id, task).await,
        ["allocations", id, task, "fs", path @ ..] => {
            go_to(v.alloc(id).then("fs").then(task).along(&path.join("/")))
        }
        ["allocations", id, _] => go_to(v.alloc(id)),
        ["clients"] => nodes::list(v).await,
        ["clients", id] => node::show(v, id).await,
        ["topology"] => go_to(v.ui("clients")),
        ["servers"] => servers::list(v).await,
        ["servers", _] | ["regions"] => go_to(v.ui("servers")),
        ["services"] => services::list(v).await,
        ["services", name] => services::show(v, name).await,
        ["variables"] => variables::list(v).await,
        ["variables", "path", path @ ..] => {
            let path = path.join("/");
            go_to(v.ui("variables").with("q", v.scoped(&path).0))
        }
        ["variables", "new"] => variable_form::open(v).await,
        ["variables", "var", path @ ..] => variables::show(v, &path.join("/")).await,
        ["revocations"] => revocations::list(v).await,
        ["settings"] => go_to(v.sign_in()),
        ["settings", "tokens"] => sign_in::show(v).await,
        ["settings", "oidc"] => sign_in::begin_oidc(v).await,
        _ => Err(no_page()),
    }
}

async fn show_job(v: &Visit, key: &JobKey, tab: &[&str]) -> Outcome {
    match tab {
        [] => job::overview(v, key).await,
        ["allocations"] => job::allocations(v, key).await,
        ["deployments"] => rollout::history(v, key).await,
        ["evaluations"] => evaluations::of_job(v, key).await,
        ["versions"] => versions::show(v, key).await,
        ["definition"] => editor::open(v, key).await,
        // Nomad has pages for a job's groups, services and more, which are all on the overview here.
        _ => go_to(v.job_at(key)),
    }
}

async fn act(v: &Visit, path: &[&str]) -> Outcome {
    match path {
        ["jobs", "run"] => editor::act(v).await,
        ["jobs", rest @ ..] => job_actions::act(v, &job_in(v, rest).0).await,
        ["deployments", id] => rollout::act(v, id).await,
        ["allocations", id] => allocation::act(v, id).await,
        ["clients", id] => node::act(v, id).await,
        ["variables", "new"] => variable_form::act(v).await,
        ["variables", "var", path @ ..] => variables::act(v, &path.join("/")).await,
        ["revocations"] => revocations::act(v).await,
        ["settings", "tokens"] => sign_in::act(v).await,
        _ => Err(no_page()),
    }
}

/// The job that a path starts with, and the rest of the path. A job's slashes need not be escaped before an `@`.
fn job_in<'a>(v: &Visit, path: &'a [&'a str]) -> (JobKey, &'a [&'a str]) {
    let length = path.iter().rposition(|part| part.contains('@')).unwrap_or(0) + 1;
    let (name, rest) = path.split_at(length.min(path.len()));
    let name = name.join("/");
    let (id, namespace) = v.scoped(&name);
    (JobKey::new(namespace, id), rest)
}

fn no_page() -> Failure {
    Failure::missing("There is no page at this address.")
}
