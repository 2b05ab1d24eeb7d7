//! An agent that gives one fixed answer.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use crate::{Client, Config};

/// A client of an agent that sends `response` and hangs up, and the head of the request that it got.
pub(crate) async fn agent(config: Config, response: &str) -> (Client, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = Some(format!("http://{}", listener.local_addr().unwrap()));
    let response = response.to_owned();
    let request = tokio::spawn(async move {
        let (mut socket, _) = listener.accept().await.unwrap();
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.push(socket.read_u8().await.unwrap());
        }
        socket.write_all(response.as_bytes()).await.unwrap();
        String::from_utf8(head).unwrap()
    });
    (Client::new(&Config { address, ..config }).unwrap(), request)
}

/// The same, with default settings and no headers.
pub(crate) async fn answer(status: u16, body: &str) -> (Client, JoinHandle<String>) {
    agent(Config::default(), &format!("HTTP/1.1 {status} Answer\r\n\r\n{body}")).await
}
