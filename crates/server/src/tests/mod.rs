//! A real server in a temporary folder, and nodes that only speak the protocol.

mod authority;
mod durability;
mod events;
pub(crate) mod fixtures;
mod leading;
mod sessions;
mod variables;
mod workloads;

use std::time::Duration;

use tempfile::TempDir;
use yurta_config::AgentConfig;
use yurta_rpc::{Assignments, Channel, Connection, Dial, FromNode, Hello, Incoming, ServerCall, ToNode};
use yurta_state::State;

use crate::{Server, Topic};

/// Only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(60);

fn config_in(dir: &TempDir) -> AgentConfig {
    AgentConfig { data_dir: dir.path().to_owned(), ..AgentConfig::dev() }
}

async fn start(edit: impl FnOnce(&mut AgentConfig)) -> (TempDir, Server) {
    let dir = TempDir::new().unwrap();
    let mut config = config_in(&dir);
    edit(&mut config);
    (dir, Server::start(&config).await.unwrap())
}

async fn until(server: &Server, holds: impl Fn(&State) -> bool) {
    let mut watch = server.watch([
        Topic::Jobs,
        Topic::Allocs,
        Topic::Evals,
        Topic::Deployments,
        Topic::Nodes,
        Topic::Variables,
    ]);
    while !holds(&server.snapshot()) {
        tokio::time::timeout(PATIENCE, watch.changed()).await.unwrap();
    }
}

fn hello(number: u128) -> Hello {
    Hello { node: fixtures::node(number), region: "global".into(), secret: "secret".into() }
}

struct FakeNode {
    connection: Connection,
    calls: Incoming,
    session: Channel,
}

impl FakeNode {
    async fn greet(dialer: impl Dial, hello: Hello) -> Self {
        let (connection, calls) = dialer.dial().await.unwrap();
        let session = connection.open(&ServerCall::Session(hello.into())).await.unwrap();
        Self { connection, calls, session }
    }

    /// A node that has been welcomed and has had its first assignments.
    async fn join(server: &Server, number: u128) -> Self {
        let mut node = Self::greet(server.dialer(), hello(number)).await;
        assert!(matches!(node.next().await, ToNode::Welcome { .. }));
        assert!(node.assignments().await.all.is_some());
        node
    }

    async fn next(&mut self) -> ToNode {
        tokio::time::timeout(PATIENCE, self.session.receive()).await.unwrap().unwrap().unwrap()
    }

    async fn assignments(&mut self) -> Assignments {
        match self.next().await {
            ToNode::Assignments(assignments) => assignments,
            other => panic!("expected assignments, got {other:?}"),
        }
    }

    async fn ask(&mut self, message: FromNode) -> ToNode {
        self.session.send(&message).await.unwrap();
        self.next().await
    }
}
