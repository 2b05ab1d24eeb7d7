//! Running a command in a task, over a WebSocket.

use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::http::header::{HOST, ORIGIN};
use axum::http::{HeaderMap, StatusCode};
use futures::stream::{SplitSink, SplitStream};
use futures::{SinkExt, StreamExt};
use serde::Deserialize;
use yurta_acl::Namespace;
use yurta_model::api::{self, ExecInputFrame, ExecOutputFrame};
use yurta_model::{AllocId, ExecOutput, Secret};
use yurta_rpc::{AllocCall, Channel, ChannelReader, ChannelWriter};

use super::ask_about;
use crate::access::Caller;
use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};
use crate::identity;
use crate::routes::allocations;

const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// What a close frame has room for.
const MAX_REASON_BYTES: usize = 123;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

/// The drivers whose tasks are kept apart from the machine. A command in any other can do what the agent can.
const ISOLATING_DRIVERS: [&str; 3] = ["docker", "exec", "java"];

/// Finds the allocation and the command that a request is about.
type Target = fn(&Call) -> Result<(AllocId, Vec<String>)>;

/// The first message of a browser, which cannot give a WebSocket headers.
#[derive(Deserialize)]
struct Handshake {
    version: u32,
    #[serde(default)]
    auth_token: Secret,
}

pub(crate) async fn exec(call: Call) -> Reply {
    let target = |call: &Call| {
        let (query, alloc) = (&call.query, call.id()?);
        let words =
            |text: &str| serde_json::from_str::<Vec<String>>(text).ok().filter(|words| !words.is_empty());
        // A command may hold a secret, so the refusal does not repeat it.
        let unfit =
            || ApiError::invalid("the parameter `command` must be a JSON list of one or more strings");
        Ok((alloc, words(query.required("command")?).ok_or_else(unfit)?))
    };
    serve(call, target).await
}

/// Starts a command in the task that the query names, and turns the request into its WebSocket.
pub(crate) async fn serve(mut call: Call, target: Target) -> Reply {
    check_origin(&call.head.headers)?;
    call.query.flag("ws_handshake")?;
    let upgrade = WebSocketUpgrade::from_request_parts(&mut call.head, &()).await;
    let upgrade = upgrade
        .map(|upgrade| upgrade.max_message_size(MAX_MESSAGE_BYTES))
        .map_err(|reason| ApiError::invalid(format!("this route takes a WebSocket: {reason}")));
    if call.awaits_handshake() {
        return Ok(upgrade?.on_upgrade(move |socket| after_handshake(call, target, socket)));
    }
    let (target, upgrade) = (target(&call)?, upgrade?);
    let channel = start(&call, target).await?;
    Ok(upgrade.on_upgrade(|socket| session(socket, channel, call.caller)))
}

async fn after_handshake(mut call: Call, target: Target, mut socket: WebSocket) {
    let started = async {
        let secret = Some(handshake(&mut socket).await?).filter(|secret| !secret.0.is_empty());
        call.admit(secret.unwrap_or_else(|| identity::token(&call.head.headers))).await?;
        start(&call, target(&call)?).await
    };
    let started = started.await;
    call.trail
        .complete(started.as_ref().map_or_else(ApiError::status, |_| StatusCode::SWITCHING_PROTOCOLS))
        .await;
    match started {
        Ok(channel) => session(socket, channel, call.caller).await,
        Err(refusal) => close(socket.split(), Some(farewell(close_code::POLICY, &refusal.to_string()))).await,
    }
}

async fn handshake(socket: &mut WebSocket) -> Result<Secret> {
    let message =
        tokio::time::timeout(HANDSHAKE_TIMEOUT, socket.recv()).await.ok().flatten().and_then(Result::ok);
    match message.and_then(|message| serde_json::from_slice(&message.into_data()).ok()) {
        Some(Handshake { version: 1, auth_token }) => Ok(auth_token),
        _ => Err(ApiError::invalid(r#"the first message must be {"version": 1, "auth_token": "..."}"#)),
    }
}

async fn start(call: &Call, (alloc, command): (AllocId, Vec<String>)) -> Result<Channel> {
    let (task, tty) = (call.query.required("task")?.to_owned(), call.query.flag("tty")?);
    call.trail.name(&format!("{alloc}/{task}"));
    require_driver(call, alloc, &task)?;
    let ((), channel) = ask_about(call, alloc, AllocCall::Exec { task, command, tty }).await?;
    Ok(channel)
}

fn require_driver(call: &Call, id: AllocId, name: &str) -> Result<()> {
    let state = call.server()?.snapshot();
    let alloc = allocations::find(&state, id)?;
    let groups = state.version_of(alloc).into_iter().flat_map(|version| &version.spec.task_groups);
    let mut tasks = groups.filter(|group| group.name == alloc.task_group).flat_map(|group| &group.tasks);
    match tasks.find(|task| task.name == name) {
        Some(task) if ISOLATING_DRIVERS.contains(&task.driver.as_str()) => Ok(()),
        Some(_) => call.require_in(&alloc.namespace, Namespace::AllocNodeExec),
        None => Err(ApiError::not_found("task", format_args!("task \"{name:.128}\" in allocation {id}"))),
    }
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
async fn session(socket: WebSocket, channel: Channel, caller: Caller) {
    let ((mut to_caller, mut from_caller), (from_task, to_task)) = (socket.split(), channel.split());
    let farewell = tokio::select! {
        () = caller.outdated() => Some(farewell(close_code::POLICY, &Caller::refusal().to_string())),
        farewell = pass_input(&mut from_caller, to_task) => farewell,
        farewell = pass_output(from_task, &mut to_caller) => farewell,
    };
    close((to_caller, from_caller), farewell).await;
}

/// Hanging up with input unread would reset the connection, and could lose the last of the output.
async fn close(
    halves: (SplitSink<WebSocket, Message>, SplitStream<WebSocket>),
    farewell: Option<CloseFrame>,
) {
    let (mut to_caller, mut from_caller) = halves;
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
