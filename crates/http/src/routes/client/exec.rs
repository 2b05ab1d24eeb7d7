//! Running a command in a task, over a WebSocket.

use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::http::header::{HOST, ORIGIN};
use axum::http::{HeaderMap, StatusCode};
use futures::stream::{SplitSink, SplitStream};
use futures::{SinkExt, StreamExt};
use yurta_model::api::{self, ExecInputFrame, ExecOutputFrame};
use yurta_model::{AllocId, ExecOutput};
use yurta_rpc::{AllocCall, Channel, ChannelReader, ChannelWriter};

use super::ask_about;
use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};

const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// What a close frame has room for.
const MAX_REASON_BYTES: usize = 123;
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) async fn exec(call: Call) -> Reply {
    let (query, alloc) = (&call.query, call.id()?);
    let words = |text: &str| serde_json::from_str::<Vec<String>>(text).ok().filter(|words| !words.is_empty());
    query.required("command")?;
    let command = query.read("command", "a JSON list of one or more strings", words)?.unwrap_or_default();
    start(call, alloc, command).await
}

/// Starts `command` in the task that the query names, and turns the request into its WebSocket.
pub(crate) async fn start(mut call: Call, alloc: AllocId, command: Vec<String>) -> Reply {
    check_origin(&call.head.headers)?;
    let upgrade = WebSocketUpgrade::from_request_parts(&mut call.head, &()).await;
    let upgrade =
        upgrade.map_err(|reason| ApiError::invalid(format!("this route takes a WebSocket: {reason}")))?;
    let (task, tty) = (call.query.required("task")?.to_owned(), call.query.flag("tty")?);
    let ((), channel) = ask_about(&call, alloc, AllocCall::Exec { task, command, tty }).await?;
    Ok(upgrade.max_message_size(MAX_MESSAGE_BYTES).on_upgrade(|socket| session(socket, channel)))
}

/// Browsers let any page open a WebSocket to any host, so a page from elsewhere must be refused here.
fn check_origin(headers: &HeaderMap) -> Result<()> {
    let Some(origin) = headers.get(ORIGIN) else { return Ok(()) };
    let origin_host = origin.to_str().ok().and_then(|origin| origin.split_once("://")).map(|(_, host)| host);
    match origin_host.zip(headers.get(HOST)) {
        Some((from, to)) if from.as_bytes().eq_ignore_ascii_case(to.as_bytes()) => Ok(()),
        _ => Err(ApiError::new(StatusCode::FORBIDDEN, "a page from another origin may not run commands")),
    }
}

/// The two directions run side by side, so that a command which is not reading can still write.
async fn session(socket: WebSocket, channel: Channel) {
    let ((mut to_caller, mut from_caller), (from_task, to_task)) = (socket.split(), channel.split());
    let farewell = tokio::select! {
        farewell = pass_input(&mut from_caller, to_task) => farewell,
        farewell = pass_output(from_task, &mut to_caller) => farewell,
    };
    // Hanging up with input unread would reset the connection, and could lose the last of the output.
    let close = async {
        to_caller.send(Message::Close(farewell)).await?;
        while from_caller.next().await.transpose()?.is_some() {}
        Ok::<(), axum::Error>(())
    };
    if let Ok(Err(error)) = tokio::time::timeout(CLOSE_TIMEOUT, close).await {
        tracing::debug!(%error, "the caller of a command left without closing");
    }
}

async fn pass_input(caller: &mut SplitStream<WebSocket>, mut task: ChannelWriter) -> Option<CloseFrame> {
    loop {
        let text = match caller.next().await?.ok()? {
            Message::Close(_) => return None,
            Message::Ping(_) | Message::Pong(_) => continue,
            message @ (Message::Text(_) | Message::Binary(_)) => message.into_data(),
        };
        let frame: ExecInputFrame = match api::decode(&text) {
            Ok(frame) => frame,
            Err(error) => return Some(farewell(close_code::INVALID, &format!("invalid message: {error}"))),
        };
        for input in frame.into_inputs() {
            if task.send(&input).await.is_err() {
                // The command has ended, and the other direction has yet to say how.
                return std::future::pending().await;
            }
        }
    }
}

async fn pass_output(
    mut task: ChannelReader,
    caller: &mut SplitSink<WebSocket, Message>,
) -> Option<CloseFrame> {
    loop {
        let output = match task.receive::<yurta_rpc::Reply<ExecOutput>>().await {
            Ok(Some(Ok(output))) => output,
            Ok(Some(Err(fault))) => return Some(farewell(close_code::ERROR, &fault.message)),
            Ok(None) | Err(_) => {
                return Some(farewell(close_code::ERROR, "the node left before the command ended"));
            }
        };
        let is_last = matches!(output, ExecOutput::Exited(_));
        caller.send(Message::text(serde_json::to_string(&ExecOutputFrame::from(output)).ok()?)).await.ok()?;
        if is_last {
            return Some(farewell(close_code::NORMAL, ""));
        }
    }
}

fn farewell(code: u16, reason: &str) -> CloseFrame {
    let (fitting, _) = reason.split_at(reason.floor_char_boundary(MAX_REASON_BYTES));
    CloseFrame { code, reason: fitting.into() }
}
