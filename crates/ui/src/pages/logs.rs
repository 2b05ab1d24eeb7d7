//! A task's output.

use askama::Template;
use yurta_acl::Namespace::ReadLogs;
use yurta_model::Timestamp;

use super::allocation::Heading;
use super::files::relay;
use crate::failure::Failure;
use crate::layout::{Outcome, page};
use crate::session::Lack;
use crate::visit::Visit;

/// How much of the past a log that is followed begins with.
const TAIL_BYTES: u64 = 64 << 10;

#[derive(Template)]
#[template(path = "logs.html")]
struct Logs<'a> {
    v: &'a Visit,
    heading: Heading<'a>,
    task: &'a str,
    kind: &'a str,
    started: Option<Timestamp>,
    lack: Lack,
}

pub(crate) async fn show(v: &Visit, id: &str, task: &str) -> Outcome {
    let kind = if v.query.text("type") == "stderr" { "stderr" } else { "stdout" };
    let route = v.v1("client/fs/logs").then(id).with("task", task).with("type", kind).with("plain", true);
    if v.query.has("follow") {
        return relay(v, route.with("follow", true).with("origin", "end").with("offset", TAIL_BYTES), None)
            .await;
    }
    if v.query.has("download") {
        return relay(v, route, Some(&format!("{task}.{kind}.log"))).await;
    }
    let heading = Heading::read(v, id, "logs").await?;
    if !heading.tasks().iter().any(|known| known.name == task) {
        return Err(Failure::missing(format_args!("The allocation has no task \"{task:.128}\".")));
    }
    let started = heading.alloc().task_states.get(task).and_then(|state| state.started_at);
    let lack = v.visitor.lacks(&heading.alloc().namespace, ReadLogs);
    page(format!("Logs · {}", heading.alloc().name), &Logs { v, heading, task, kind, started, lack })
}
