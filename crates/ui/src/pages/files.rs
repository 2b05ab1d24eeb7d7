//! An allocation's folder.

use askama::Template;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use yurta_model::FileInfo;

use super::allocation::Heading;
use crate::api;
use crate::failure::{Failure, Result};
use crate::layout::{Answer, Outcome, page};
use crate::link::Link;
use crate::show::{Amount, Time};
use crate::visit::Visit;

const SHOWN_BYTES: u64 = 256 << 10;
const SHOWN_ENTRIES: usize = 2000;

#[derive(Template)]
#[template(path = "files.html")]
struct Files<'a> {
    heading: Heading<'a>,
    /// Each folder on the way here, and the file itself.
    trail: Vec<(&'a str, Link)>,
    here: Link,
    content: Content,
}

enum Content {
    /// The first entries, and how many are left out.
    Folder(Vec<FileInfo>, usize),
    /// The start of a file, unless it is not text.
    File(FileInfo, Option<String>),
    Refused(Failure),
}

pub(crate) async fn show(v: &Visit, id: &str, path: &[&str]) -> Outcome {
    let route =
        |verb: &str| v.v1("client/fs").then(verb).then(id).with("path", format!("/{}", path.join("/")));
    if v.query.has("download") {
        return relay(v, route("cat"), Some(path.last().unwrap_or(&"file"))).await;
    }
    let heading = Heading::read(v, id, "fs").await?;
    // Redrawing would lose the reader's place in a file.
    v.api.watches.clear();
    let mut here = heading.link.then("fs");
    let mut trail = vec![("allocation", here.clone())];
    for name in path {
        here = here.then(name);
        trail.push((name, here.clone()));
    }
    let content = read(v, route).await.unwrap_or_else(Content::Refused);
    page(format!("Files · {}", heading.alloc().name), &Files { heading, trail, here, content })
}

async fn read(v: &Visit, route: impl Fn(&str) -> Link) -> Result<Content> {
    let info: FileInfo = v.api.get(route("stat")).await?;
    if info.is_dir {
        let mut entries: Vec<FileInfo> = v.api.get(route("ls")).await?;
        entries.sort_by(|a, b| (!a.is_dir, &a.name).cmp(&(!b.is_dir, &b.name)));
        let more = entries.len().saturating_sub(SHOWN_ENTRIES);
        entries.truncate(SHOWN_ENTRIES);
        return Ok(Content::Folder(entries, more));
    }
    let start = api::bytes(v.api.open(&route("readat").with("limit", SHOWN_BYTES)).await?).await?;
    Ok(Content::File(info, (!start.contains(&0)).then(|| String::from_utf8_lossy(&start).into_owned())))
}

/// Passes on a task's bytes, as a download if they have a `name`. No browser takes them for a page of this origin,
/// and a refusal is plain text too, for the script that follows a log.
pub(super) async fn relay(v: &Visit, route: Link, name: Option<&str>) -> Outcome {
    let disposition = name.map_or_else(
        || "inline".to_owned(),
        |name| format!("attachment; filename*=UTF-8''{}", utf8_percent_encode(name, NON_ALPHANUMERIC)),
    );
    let kind = if name.is_some() { "application/octet-stream" } else { "text/plain; charset=utf-8" };
    let headers = [(CONTENT_TYPE, kind.to_owned()), (CONTENT_DISPOSITION, disposition)];
    Ok(Answer::Other(match v.api.open(&route).await {
        Ok(response) => (headers, [("x-accel-buffering", "no")], response.into_body()).into_response(),
        Err(failure) if name.is_some() => return Err(failure),
        Err(failure) => (failure.status, failure.message).into_response(),
    }))
}
