//! Clients that are slow, silent or too eager. Where minutes must pass, the clock is paused.

use std::time::Duration;

use axum::extract::ConnectInfo;
use axum::routing::{get, put};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::time::Instant;

use super::*;

/// Sends `request` on a new connection, and gives the connection and what tracks the agent's end of it.
async fn connect(request: &str) -> (DuplexStream, TaskTracker) {
    let upload = async |body: Body| body::read(body).await;
    let router = Router::new().route("/", get(async || "x".repeat(2 << 20))).route("/", put(upload));
    let acceptor = Acceptor {
        router,
        clients: Clients::new(None),
        tls: None,
        handshake_timeout: None,
        tasks: TaskTracker::new(),
        shutdown: CancellationToken::new(),
    };
    let (mut near, far) = tokio::io::duplex(1 << 20);
    near.write_all(request.as_bytes()).await.unwrap();
    acceptor.converse(&acceptor.router, far, None);
    acceptor.tasks.close();
    (near, acceptor.tasks)
}

#[tokio::test(start_paused = true)]
async fn a_client_that_stops_sending_is_dropped() {
    let long_header = format!("GET / HTTP/1.1\r\nA: {}", "a".repeat(500_000));
    for (request, seconds, status) in [
        ("", 120, None),
        ("GET / HTTP/1.1\r\nHost:", 120, None),
        ("PUT / HTTP/1.1\r\nContent-Length: 2\r\n\r\n{", 120, Some("408")),
        (long_header.as_str(), 0, Some("431")),
    ] {
        let (start, mut reply) = (Instant::now(), String::new());
        connect(request).await.0.read_to_string(&mut reply).await.unwrap();
        assert_eq!((start.elapsed().as_secs(), reply.split(' ').nth(1)), (seconds, status), "{request:.40}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_idle_connection_is_kept_and_its_next_request_has_the_usual_time() {
    let request = "PUT / HTTP/1.1\r\n\r\n";
    let (mut client, _) = connect(request).await;
    for next in [request, "PUT /"] {
        tokio::time::sleep(Duration::from_secs(86_400)).await;
        client.write_all(next.as_bytes()).await.unwrap();
    }
    let (start, mut replies) = (Instant::now(), String::new());
    client.read_to_string(&mut replies).await.unwrap();
    assert_eq!((start.elapsed().as_secs(), replies.matches("200 OK").count()), (120, 2), "{replies}");
}

#[tokio::test(start_paused = true)]
async fn trickling_the_headers_gains_no_time() {
    let (start, (mut client, _)) = (Instant::now(), connect("GET / HTTP/1.1\r\nA: ").await);
    while client.write_all(b"a").await.is_ok() {
        tokio::time::sleep(Duration::from_secs(7)).await;
    }
    assert_eq!(start.elapsed().as_secs(), 126);
}

#[tokio::test(start_paused = true)]
async fn a_client_that_never_reads_is_dropped() {
    let (start, (_client, agent)) = (Instant::now(), connect("GET / HTTP/1.1\r\n\r\n").await);
    agent.wait().await;
    assert_eq!(start.elapsed().as_secs(), 300);
}

#[tokio::test]
async fn logins_are_counted_by_the_address_that_they_began_at() {
    let cluster = Cluster::guarded_with(|config| config.limits.logins_per_minute_per_client = Some(1)).await;
    let attempt = async |path: &str, peer: Option<&str>, claimed: &str| {
        let mut request = Request::put(format!("/v1/acl/{path}")).header("x-yurta-remote", claimed);
        if let Some(peer) = peer {
            request = request.extension(ConnectInfo(peer.parse::<SocketAddr>().unwrap()));
        }
        cluster.request(request.body(Body::empty()).unwrap()).await
    };
    attempt("login", Some("127.0.0.2:1"), "").await.refused(400, "no default auth method");
    for path in ["login", "bootstrap", "oidc/auth-url", "oidc/complete-auth", "token/onetime/exchange"] {
        attempt(path, Some("127.0.0.2:2"), "127.0.0.9:1").await.refused(429, "logins_per_minute_per_client");
    }
    attempt("login", None, "127.0.0.2:3").await.refused(429, "try again in");
    attempt("login", None, "127.0.0.3:1").await.refused(400, "no default auth method");
    cluster.put("acl/token", json!({"Type": "management"})).await.ok();
}

#[tokio::test]
async fn a_route_that_needs_no_token_takes_only_a_small_body() {
    let cluster = Cluster::guarded().await;
    cluster.send("PUT", "acl/login", vec![b' '; (1 << 20) + 1]).await.refused(413, "1 MiB");
}
