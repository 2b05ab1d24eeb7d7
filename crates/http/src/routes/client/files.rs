//! An allocation's files and logs.
//!
//! A frame is taken from the node only when the caller is ready for it, so a slow reader costs no memory.

use std::time::Duration;

use axum::BoxError;
use axum::body::Body;
use axum::http::HeaderValue;
use axum::http::header::X_CONTENT_TYPE_OPTIONS;
use bytes::Bytes;
use futures::stream::try_unfold;
use yurta_model::{FileInfo, LogKind, Origin, StreamFrame};
use yurta_rpc::{AllocCall, Channel, ReadRange};

use super::ask_alloc;
use crate::call::{Call, Reply, typed};
use crate::error::{ApiError, Result};
use crate::query::Query;

/// Keeps proxies from closing a stream that is only quiet.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
const HEARTBEAT: Bytes = Bytes::from_static(b"{}");

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Plain,
    /// One JSON object after another.
    Frames,
}

fn path(call: &Call) -> String {
    call.query.text("path").unwrap_or("/").to_owned()
}

pub(crate) async fn list(call: Call) -> Reply {
    let (entries, _): (Vec<FileInfo>, _) = ask_alloc(&call, AllocCall::List { path: path(&call) }).await?;
    call.json(&entries)
}

pub(crate) async fn stat(call: Call) -> Reply {
    let (info, _): (FileInfo, _) = ask_alloc(&call, AllocCall::Stat { path: path(&call) }).await?;
    call.json(&info)
}

pub(crate) async fn cat(call: Call) -> Reply {
    relay(&call, AllocCall::Read { path: path(&call), range: ReadRange::default() }, Form::Plain).await
}

pub(crate) async fn read_at(call: Call) -> Reply {
    let offset = call.query.number("offset")?.unwrap_or(0);
    // Nomad's CLI asks for the rest of a file with -1.
    let limit = call.query.read("limit", "a whole number", |text| text.parse::<i64>().ok())?;
    let limit = limit.filter(|limit| *limit > 0).map(i64::unsigned_abs);
    let range = ReadRange { offset, limit, ..ReadRange::default() };
    relay(&call, AllocCall::Read { path: path(&call), range }, Form::Plain).await
}

pub(crate) async fn stream(call: Call) -> Reply {
    relay(&call, AllocCall::Read { path: path(&call), range: range(&call.query, true)? }, Form::Frames).await
}

pub(crate) async fn logs(call: Call) -> Reply {
    let query = &call.query;
    let kind = |text: &str| [LogKind::Stdout, LogKind::Stderr].into_iter().find(|kind| kind.as_str() == text);
    let kind = query.read("type", "stdout or stderr", kind)?;
    let kind =
        kind.ok_or_else(|| ApiError::invalid("the parameter `type` is required: give stdout or stderr"))?;
    let question =
        AllocCall::Logs { task: query.required("task")?.to_owned(), kind, range: range(query, false)? };
    relay(&call, question, if query.flag("plain")? { Form::Plain } else { Form::Frames }).await
}

fn range(query: &Query, follow_by_default: bool) -> Result<ReadRange> {
    let origin = |text: &str| [Origin::Start, Origin::End].into_iter().find(|origin| origin.as_str() == text);
    Ok(ReadRange {
        origin: query.read("origin", "start or end", origin)?.unwrap_or_default(),
        offset: query.number("offset")?.unwrap_or(0),
        limit: None,
        follow: query.flag_or("follow", follow_by_default)?,
    })
}

/// The status waits until the node has opened the file, so a failure to do so is never a 200. A later one
/// breaks off the body, which no client mistakes for its end.
async fn relay(call: &Call, question: AllocCall, form: Form) -> Reply {
    let ((), channel) = ask_alloc(call, question).await?;
    let body = Body::from_stream(try_unfold(channel, move |mut channel| async move {
        Ok::<_, BoxError>(next_chunk(&mut channel, form).await?.map(|chunk| (chunk, channel)))
    }));
    let mut response = typed(if form == Form::Plain { "text/plain" } else { "application/json" }, body);
    // A task chooses what its files hold, so a browser must not take one for a page of this origin.
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    Ok(response)
}

async fn next_chunk(channel: &mut Channel, form: Form) -> Result<Option<Bytes>, BoxError> {
    let received = tokio::select! {
        received = channel.receive::<yurta_rpc::Reply<StreamFrame>>() => received?,
        () = tokio::time::sleep(HEARTBEAT_INTERVAL), if form == Form::Frames => return Ok(Some(HEARTBEAT)),
    };
    let Some(frame) = received.transpose()? else { return Ok(None) };
    Ok(Some(match form {
        Form::Plain => frame.data,
        Form::Frames => serde_json::to_vec(&frame)?.into(),
    }))
}
