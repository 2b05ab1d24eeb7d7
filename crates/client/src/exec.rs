//! Running a command inside a task, over a WebSocket.

use std::collections::VecDeque;

use futures::stream::{SplitSink, SplitStream};
use futures::{SinkExt, StreamExt};
use reqwest::Upgraded;
use reqwest::header::{CONNECTION, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::Role;
use yurta_model::api::{self, ExecInputFrame, ExecOutputFrame};
use yurta_model::{AllocId, ExecInput, ExecOutput};

use crate::client::accepted;
use crate::{Call, Client, Error, Result};

type Socket = WebSocketStream<Upgraded>;

/// The half of a session that writes to the command.
pub struct ExecSender(SplitSink<Socket, Message>);

/// The half of a session that reads from the command.
pub struct ExecReceiver {
    socket: SplitStream<Socket>,
    pending: VecDeque<ExecOutput>,
}

impl Client {
    /// Starts `command` in a running task, on a terminal if `tty` is set.
    pub async fn exec(
        &self,
        alloc: AllocId,
        task: &str,
        command: &[String],
        tty: bool,
    ) -> Result<(ExecSender, ExecReceiver)> {
        let call = self.get(&["client", "allocation", &alloc.to_string(), "exec"]);
        self.session(call.param("command", serde_json::Value::from(command)), task, tty).await
    }

    /// Starts one of the actions that the job defines for a running task.
    pub async fn run_action(
        &self,
        job: &str,
        alloc: AllocId,
        task: &str,
        action: &str,
        tty: bool,
    ) -> Result<(ExecSender, ExecReceiver)> {
        let call = self.get(&["job", job, "action"]).param("action", action).param("allocID", alloc);
        self.session(call, task, tty).await
    }

    async fn session(&self, call: Call<()>, task: &str, tty: bool) -> Result<(ExecSender, ExecReceiver)> {
        let (_, request) = call.param("task", task).param("tty", tty).into_request()?;
        let request = request
            .header(CONNECTION, "Upgrade")
            .header(UPGRADE, "websocket")
            .header(SEC_WEBSOCKET_VERSION, "13")
            .header(SEC_WEBSOCKET_KEY, generate_key());
        let upgraded = accepted(self.send(request).await?).await?.upgrade().await;
        let upgraded =
            upgraded.map_err(|source| Error::Interrupted { address: self.address().into(), source })?;
        let (sink, socket) = WebSocketStream::from_raw_socket(upgraded, Role::Client, None).await.split();
        Ok((ExecSender(sink), ExecReceiver { socket, pending: VecDeque::new() }))
    }
}

impl ExecSender {
    /// Sends input to the command.
    pub async fn send(&mut self, input: ExecInput) -> Result<()> {
        self.send_frame(&input.into()).await
    }

    /// Keeps an idle session from being dropped by a proxy.
    pub async fn heartbeat(&mut self) -> Result<()> {
        self.send_frame(&ExecInputFrame::default()).await
    }

    async fn send_frame(&mut self, frame: &ExecInputFrame) -> Result<()> {
        let text = serde_json::to_string(frame).map_err(broken)?;
        self.0.send(Message::text(text)).await.map_err(broken)
    }
}

impl ExecReceiver {
    /// The command's next output. It is an error if the session ends before [`ExecOutput::Exited`].
    pub async fn receive(&mut self) -> Result<ExecOutput> {
        loop {
            if let Some(output) = self.pending.pop_front() {
                return Ok(output);
            }
            match self.socket.next().await.transpose().map_err(broken)? {
                Some(message @ (Message::Text(_) | Message::Binary(_))) => {
                    let frame: ExecOutputFrame = api::decode(&message.into_data()).map_err(broken)?;
                    self.pending.extend(frame.into_outputs());
                }
                Some(Message::Close(Some(frame))) if !frame.reason.is_empty() => {
                    return Err(Error::Stream(frame.reason.to_string()));
                }
                Some(Message::Close(_)) | None => return Err(broken("it closed before the command ended")),
                Some(_) => {}
            }
        }
    }
}

fn broken(cause: impl std::fmt::Display) -> Error {
    Error::Stream(format!("the session failed: {cause}"))
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;
    use tokio_tungstenite::tungstenite::protocol::CloseFrame;
    use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;

    use super::*;
    use crate::Config;

    #[tokio::test]
    async fn output_arrives_until_the_agent_gives_its_reason_to_close() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = Some(format!("http://{}", listener.local_addr().unwrap()));
        let agent = tokio::spawn(async move {
            let mut socket =
                tokio_tungstenite::accept_async(listener.accept().await.unwrap().0).await.unwrap();
            let input = socket.next().await.unwrap().unwrap().into_text().unwrap();
            socket.send(Message::text(input.replace("stdin", "stdout"))).await.unwrap();
            socket
                .close(Some(CloseFrame { code: CloseCode::Error, reason: "the task ended".into() }))
                .await
                .unwrap();
        });
        let client = Client::new(&Config { address, ..Config::default() }).unwrap();
        let (mut sender, mut receiver) =
            client.exec(AllocId::default(), "app", &["cat".into()], false).await.unwrap();
        sender.send(ExecInput::Stdin("hi".into())).await.unwrap();
        assert_eq!(receiver.receive().await.unwrap(), ExecOutput::Stdout("hi".into()));
        assert_eq!(receiver.receive().await.unwrap_err().to_string(), "the task ended");
        agent.await.unwrap();
    }
}
