//! Asks a service once whether it is well.

use std::error::Error;
use std::time::Duration;

use reqwest::{Client, Method, Response, redirect};
use tokio::net::TcpStream;
use tokio::sync::OnceCell;

use super::address::Endpoint;

const MAX_OUTPUT: usize = 3 * 1024;
const MAX_REDIRECTS: usize = 10;

type Failure = Box<dyn Error + Send + Sync>;

/// All that decides a check's result.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Probe {
    Tcp(Endpoint),
    Http(Request),
    /// A check that cannot be run, and so fails with this reason.
    Impossible(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Request {
    pub(super) method: String,
    pub(super) url: String,
    pub(super) headers: Vec<(String, String)>,
    pub(super) body: String,
    pub(super) skips_verification: bool,
}

#[derive(Debug, PartialEq)]
pub(super) struct Outcome {
    pub(super) passed: bool,
    pub(super) status_code: Option<u16>,
    pub(super) output: String,
}

impl Outcome {
    fn without_status(passed: bool, text: &str) -> Self {
        Self { passed, status_code: None, output: format!("nomad: {text}") }
    }
}

impl Probe {
    pub(super) async fn run(&self, timeout: Duration) -> Outcome {
        let attempt = async {
            match self {
                Self::Tcp(endpoint) => connect(endpoint).await,
                Self::Http(request) => request.send().await,
                Self::Impossible(reason) => Err(reason.as_str().into()),
            }
        };
        let text = match tokio::time::timeout(timeout, attempt).await {
            Ok(Ok(outcome)) => return outcome,
            Ok(Err(error)) => with_cause(error.as_ref()),
            Err(_) => format!("no answer within the timeout of {}", yurta_job::Duration::from(timeout)),
        };
        Outcome::without_status(false, &text)
    }
}

async fn connect(endpoint: &Endpoint) -> Result<Outcome, Failure> {
    let connected = TcpStream::connect((endpoint.host.as_str(), endpoint.port)).await;
    connected.map_err(|error| format!("dial tcp {endpoint}: {error}"))?;
    Ok(Outcome::without_status(true, "tcp ok"))
}

impl Request {
    async fn send(&self) -> Result<Outcome, Failure> {
        let method = Method::from_bytes(self.method.as_bytes())?;
        let mut request = client(self.skips_verification).await?.request(method, &self.url);
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        if !self.body.is_empty() {
            request = request.body(self.body.clone());
        }
        let response = request.send().await?;
        let status = response.status().as_u16();
        let output = if status == 200 { "nomad: http ok".to_owned() } else { start_of(response).await };
        Ok(Outcome { passed: status < 400, status_code: Some(status), output })
    }
}

/// As much of the body as is kept.
async fn start_of(mut response: Response) -> String {
    let mut body = Vec::new();
    while body.len() < MAX_OUTPUT
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend(chunk.iter().take(MAX_OUTPUT - body.len()));
    }
    String::from_utf8_lossy(&body).into_owned()
}

/// All checks share two clients, as making one reads the machine's certificates.
async fn client(skips_verification: bool) -> Result<&'static Client, Failure> {
    static CLIENTS: [OnceCell<Client>; 2] = [const { OnceCell::const_new() }; 2];
    let builder = move || {
        Client::builder()
            .user_agent(concat!("Yurta/", env!("CARGO_PKG_VERSION")))
            .no_proxy()
            // A connection that is kept would hide a server that accepts no new ones.
            .pool_max_idle_per_host(0)
            .redirect(redirect::Policy::limited(MAX_REDIRECTS))
            .tls_danger_accept_invalid_certs(skips_verification)
    };
    // A machine without certificates can still run plain checks.
    let build = move || builder().build().or_else(|_| builder().tls_certs_only([]).build());
    let make = || async { Ok(tokio::task::spawn_blocking(build).await??) };
    CLIENTS[usize::from(skips_verification)].get_or_try_init(make).await
}

fn with_cause(error: &(dyn Error + 'static)) -> String {
    match std::iter::successors(error.source(), |cause| (*cause).source()).last() {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(60);

    async fn listen() -> (TcpListener, Endpoint) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        (listener, Endpoint { host: "127.0.0.1".into(), port })
    }

    fn get(endpoint: &Endpoint) -> Probe {
        Probe::Http(Request {
            method: "GET".into(),
            url: format!("http://{endpoint}/"),
            ..Default::default()
        })
    }

    /// Probes a server that gives `reply` to every request.
    async fn answered(reply: String) -> Outcome {
        let (listener, endpoint) = listen().await;
        tokio::spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                assert!(stream.read(&mut [0; 4096]).await.unwrap() > 0);
                stream.write_all(format!("HTTP/1.1 {reply}").as_bytes()).await.ok();
            }
        });
        get(&endpoint).run(PATIENCE).await
    }

    #[tokio::test]
    async fn a_status_below_400_passes() {
        for (status, passed) in [(200, true), (304, true), (400, false), (503, false)] {
            let outcome = answered(format!("{status} X\r\n\r\n")).await;
            assert_eq!((outcome.passed, outcome.status_code), (passed, Some(status)));
        }
    }

    #[tokio::test]
    async fn a_failure_keeps_only_the_start_of_the_body() {
        let outcome = answered(format!("500 X\r\n\r\n{}", "e".repeat(1 << 20))).await;
        assert_eq!(outcome.output, "e".repeat(MAX_OUTPUT));
    }

    #[tokio::test]
    async fn endless_redirects_fail() {
        let outcome = answered("302 X\r\nLocation: /\r\n\r\n".into()).await;
        assert!(!outcome.passed && outcome.output.contains("too many redirects"), "{outcome:?}");
    }

    #[tokio::test]
    async fn a_silent_server_passes_over_tcp_and_times_out_over_http() {
        let (_listener, endpoint) = listen().await;
        assert!(Probe::Tcp(endpoint.clone()).run(PATIENCE).await.passed);
        let outcome = get(&endpoint).run(Duration::from_millis(50)).await;
        assert_eq!(outcome, Outcome::without_status(false, "no answer within the timeout of 50ms"));
    }
}
