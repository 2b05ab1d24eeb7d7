//! The routes, over a real server in a temporary folder.

mod access;
mod acl;
mod audit;
mod cluster;
mod jobs;
mod limits;
mod login;
mod nodes;
mod operating;
mod protocol;
mod walk;

use std::net::SocketAddr;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::{HeaderMap, Request};
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use serde_json::{Value, json};
use tempfile::TempDir;
use tower::ServiceExt;

use super::*;

#[derive(Clone)]
struct Cluster {
    config: Arc<AgentConfig>,
    server: Server,
    log: LogFeed,
    router: Router,
    shutdown: CancellationToken,
    /// Sent with each request.
    token: String,
    _folder: Arc<TempDir>,
}

struct Answer {
    status: u16,
    headers: HeaderMap,
    body: Bytes,
}

impl Answer {
    fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    fn ok(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text());
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    #[track_caller]
    fn refused(&self, status: u16, words: &str) {
        assert!(self.status == status && self.text().contains(words), "{} {}", self.status, self.text());
    }

    fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }
}

impl Cluster {
    async fn start() -> Self {
        Self::with(|_| ()).await
    }

    async fn with(adjust: impl FnOnce(&mut AgentConfig)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut config = AgentConfig::dev();
        config.data_dir = folder.path().into();
        adjust(&mut config);
        let (server, config) = (Server::start(&config).await.unwrap(), Arc::new(config));
        let (shutdown, log) = (CancellationToken::new(), LogFeed::default());
        let agent =
            Agent { config: Arc::clone(&config), server: Some(server.clone()), node: None, log: log.clone() };
        let router = router::router(Api::new(agent, shutdown.clone()));
        Self { config, server, log, router, shutdown, token: String::new(), _folder: folder.into() }
    }

    /// A cluster with ACLs on, as its first management token sees it.
    async fn guarded() -> Self {
        Self::guarded_with(|_| ()).await
    }

    async fn guarded_with(adjust: impl FnOnce(&mut AgentConfig)) -> Self {
        let cluster = Self::with(|config| {
            (config.acl.enabled, config.acl.token_min_expiration_ttl) =
                (true, std::time::Duration::from_nanos(1));
            adjust(config);
        })
        .await;
        cluster.holding(&cluster.put("acl/bootstrap", json!({})).await.ok())
    }

    /// The cluster as the holder of `token` sees it. Null is no token.
    fn holding(&self, token: &Value) -> Self {
        Self { token: token["SecretID"].as_str().unwrap_or_default().to_owned(), ..self.clone() }
    }

    /// The cluster as a new token sees it, whose one policy has these rules.
    async fn allowing(&self, rules: &str) -> Self {
        let name = uuid::Uuid::new_v4().to_string();
        self.put(&format!("acl/policy/{name}"), json!({"Rules": rules})).await.ok();
        self.holding(&self.put("acl/token", json!({"Name": "limited", "Policies": [name]})).await.ok())
    }

    async fn accessor(&self) -> String {
        self.get("acl/token/self").await.ok()["AccessorID"].as_str().unwrap().to_owned()
    }

    async fn respond(&self, mut request: Request<Body>) -> axum::response::Response {
        request.headers_mut().insert("x-nomad-token", self.token.parse().unwrap());
        self.router.clone().oneshot(request).await.unwrap()
    }

    /// Serves an agent's API on a port of loopback.
    async fn listen(&self, server: Option<Server>, node: Option<LocalNode>) -> SocketAddr {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, config) = (listener.local_addr().unwrap(), Arc::clone(&self.config));
        tokio::spawn(serve(
            vec![listener],
            None,
            Agent { config, server, node, log: self.log.clone() },
            std::convert::identity,
            self.shutdown.clone(),
        ));
        address
    }

    async fn request(&self, request: Request<Body>) -> Answer {
        let (head, body) = self.respond(request).await.into_parts();
        Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            body: to_bytes(body, usize::MAX).await.unwrap(),
        }
    }

    async fn send(&self, method: &str, path: &str, body: impl Into<Body>) -> Answer {
        let uri = if path.starts_with('/') { path.to_owned() } else { format!("/v1/{path}") };
        self.request(Request::builder().method(method).uri(uri).body(body.into()).unwrap()).await
    }

    /// The chunks of a reply that does not end.
    async fn open(&self, path: &str) -> BoxStream<'static, String> {
        let request = Request::get(format!("/v1/{path}")).body(Body::empty()).unwrap();
        let response = self.respond(request).await;
        assert_eq!(response.status(), 200);
        let chunks = response.into_body().into_data_stream();
        chunks.map(|chunk| String::from_utf8(chunk.unwrap().into()).unwrap()).boxed()
    }

    async fn get(&self, path: &str) -> Answer {
        self.send("GET", path, ()).await
    }

    async fn put(&self, path: &str, body: Value) -> Answer {
        self.send("PUT", path, body.to_string()).await
    }

    async fn register(&self, job: Value) -> Value {
        self.put("jobs", json!({"Job": job})).await.ok()
    }

    /// One field of each entry of a list.
    async fn column(&self, path: &str, field: &str) -> Value {
        self.get(path).await.ok().as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
    }

    /// Follows a route with blocking queries until its reply is `wanted`.
    async fn until(&self, path: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        let mut index = "0".to_owned();
        for _ in 0..30 {
            let answer = self.get(&format!("{path}?index={index}&wait=2s")).await;
            if wanted(&answer.ok()) {
                return answer.ok();
            }
            index = answer.header("x-nomad-index").to_owned();
        }
        panic!("{path} never became as wanted");
    }
}

fn job(id: &str, count: u32) -> Value {
    let task = json!({"Name": "main", "Driver": "raw_exec", "Config": {"command": "/bin/true"}});
    json!({"ID": id, "Type": "batch", "TaskGroups": [{"Name": "app", "Count": count, "Tasks": [task]}]})
}

fn with(mut object: Value, field: &str, value: Value) -> Value {
    object[field] = value;
    object
}
