//! A loopback HTTP server that records its requests and lets a test choose the answers.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::Value;

/// A request that reached a Consul or a Vault.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub method: String,
    /// Without the query.
    pub path: String,
    /// As it was sent, without the `?`.
    pub query: String,
    /// `X-Consul-Token` or `X-Vault-Token`, or nothing.
    pub token: String,
    pub body: String,
}

impl Request {
    pub(crate) fn new(method: &str, target: &str, token: &str, body: String) -> Self {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        Self { method: method.into(), path: path.into(), query: query.into(), token: token.into(), body }
    }

    /// The value of a parameter of the query, as it was sent.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        let mut pairs = self.query.split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        pairs.find(|(key, _)| *key == name).map(|(_, value)| value)
    }

    /// The body, or null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

/// The answer to a [`Request`].
#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    /// `X-Consul-Index`.
    pub index: u64,
    pub body: String,
}

impl Reply {
    /// An answer in plain words.
    pub fn new(status: u16, body: &str) -> Self {
        Self { status, index: 1, body: body.to_owned() }
    }

    /// A success.
    pub fn json(body: &Value) -> Self {
        Self::new(200, &body.to_string())
    }
}

type Answer = Arc<dyn Fn(&Request) -> Option<Reply> + Send + Sync>;

/// The server. It serves until it is dropped.
pub(crate) struct Front {
    pub(crate) address: SocketAddr,
    shared: Arc<Shared>,
}

impl Front {
    pub(crate) fn start() -> Self {
        let (listener, shared) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Shared>::default());
        let (address, weak) = (listener.local_addr().unwrap(), Arc::downgrade(&shared));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let Some(shared) = weak.upgrade() else { return };
                std::thread::spawn(move || shared.serve(&stream));
            }
        });
        Self { address, shared }
    }

    /// Has `answer` asked before all earlier ones.
    pub(crate) fn add(&self, answer: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static) {
        self.shared.answers.lock().unwrap().push(Arc::new(answer));
    }

    /// Answers without recording the request, even while it is down.
    pub(crate) fn answer(&self, request: &Request) -> Option<Reply> {
        self.shared.answer(request)
    }

    pub(crate) fn set_down(&self, is_down: bool) {
        self.shared.is_down.store(is_down, Ordering::SeqCst);
    }

    pub(crate) fn seen(&self) -> Vec<Request> {
        self.shared.seen.lock().unwrap().clone()
    }
}

impl Drop for Front {
    fn drop(&mut self) {
        self.set_down(true);
        // The listener's thread ends when it wakes and finds what it shared gone.
        self.shared = Arc::default();
        let _ = TcpStream::connect(self.address);
    }
}

#[derive(Default)]
struct Shared {
    /// The last is asked first. If none answers, the connection is dropped.
    answers: Mutex<Vec<Answer>>,
    seen: Mutex<Vec<Request>>,
    is_down: AtomicBool,
}

impl Shared {
    fn answer(&self, request: &Request) -> Option<Reply> {
        let answers = self.answers.lock().unwrap().clone();
        answers.iter().rev().find_map(|answer| answer(request))
    }

    fn serve(&self, mut stream: &TcpStream) -> io::Result<()> {
        let request = read(stream)?;
        let is_up = || !self.is_down.load(Ordering::SeqCst);
        if is_up() {
            self.seen.lock().unwrap().push(request.clone());
            if let Some(Reply { status, index, body }) = self.answer(&request).filter(|_| is_up()) {
                let headers =
                    format!("connection: close\r\nx-consul-index: {index}\r\ncontent-length: {}", body.len());
                stream.write_all(format!("HTTP/1.1 {status} X\r\n{headers}\r\n\r\n{body}").as_bytes())?;
            }
        }
        Ok(())
    }
}

fn read(stream: &TcpStream) -> io::Result<Request> {
    let (mut reader, mut head, mut body) = (BufReader::new(stream), String::new(), String::new());
    while reader.read_line(&mut head)? > 2 {}
    let lines = head.lines().filter_map(|line| line.split_once(": "));
    let headers: BTreeMap<_, _> = lines.map(|(name, value)| (name.to_lowercase(), value)).collect();
    let length = headers.get("content-length").and_then(|length| length.parse().ok());
    reader.take(length.unwrap_or(0)).read_to_string(&mut body)?;
    let mut words = head.split(' ');
    let (method, target) = words.next().zip(words.next()).ok_or(io::ErrorKind::InvalidData)?;
    Ok(Request::new(
        method,
        target,
        headers.get("x-consul-token").or(headers.get("x-vault-token")).unwrap_or(&""),
        body,
    ))
}
