//! Several servers on loopback, and their nodes.

use serde_json::{Value, json};

use crate::{Agent, AgentBuilder, Signal, items, text, wait_for, wait_until};

/// Lets a new server vote as soon as it has caught up, even on a loaded machine.
const EAGER: &str = "autopilot {\nserver_stabilization_time = \"0s\"\nlast_contact_threshold = \"5s\"\n}";

/// The agents of one region. An agent that is started again has other ports, as if its address had changed.
#[derive(Default)]
pub struct Cluster {
    /// In the order in which they were added.
    pub servers: Vec<Agent>,
    /// Likewise.
    pub nodes: Vec<Agent>,
}

impl Cluster {
    /// Starts `count` servers, each as `setup` makes it, and waits until all of them vote.
    pub fn of(count: usize, setup: impl Fn() -> AgentBuilder) -> Self {
        let mut cluster = Self::default();
        for _ in 0..count {
            cluster.add_server(setup().config(&format!("server {{ bootstrap_expect = {count} }}")));
        }
        cluster.wait_voters(count);
        cluster
    }

    /// Starts a server named `s0`, `s1` and so on, which joins those that are running.
    pub fn add_server(&mut self, setup: AgentBuilder) {
        let others = json!(self.running().map(|server| &server.rpc).collect::<Vec<_>>());
        let joining = format!("name = \"s{}\"\nserver {{ retry_join = {others} }}", self.servers.len());
        let setup = if self.servers.is_empty() { setup } else { setup.joining() };
        self.servers.push(setup.config(EAGER).config(&joining).start());
    }

    /// Starts a node that is told of one server only, and waits until it has registered.
    pub fn add_node(&mut self, setup: AgentBuilder, server: usize) {
        let node = setup.node_of(&self.servers[server]).start();
        wait_until("the node's session", || node.log().contains("registered with a server"));
        self.nodes.push(node);
    }

    /// The servers that have not been ended.
    pub fn running(&self) -> impl Iterator<Item = &Agent> {
        self.servers.iter().filter(|server| server.is_running())
    }

    /// The place of the leader in `servers`, once there is one that is running.
    pub fn leader(&self) -> usize {
        wait_for("a leader", || {
            let address = self.running().next()?.api.try_get("/v1/status/leader")?;
            self.servers.iter().position(|server| server.is_running() && address == server.rpc)
        })
    }

    /// The place in `servers` of one that runs and does not lead.
    pub fn follower(&self) -> usize {
        let leader = self.leader();
        (0..self.servers.len())
            .find(|&at| at != leader && self.servers[at].is_running())
            .expect("no follower runs")
    }

    /// Waits until Raft has `count` servers, all of them voters at the addresses of servers that are running.
    pub fn wait_voters(&self, count: usize) {
        let is_seated =
            |peer: &Value| peer["Voter"] == true && self.running().any(|it| it.rpc == text(&peer["Address"]));
        wait_until(&format!("{count} voters"), || {
            let raft = self.running().next().and_then(|it| it.api.try_get("/v1/operator/raft/configuration"));
            let peers = items(&raft.unwrap_or_default()["Servers"]);
            peers.len() == count && peers.iter().all(is_seated)
        });
    }
}

/// Without a majority no job could be stopped in order, so everything is killed, and each agent sweeps its folder.
impl Drop for Cluster {
    fn drop(&mut self) {
        for agent in self.nodes.iter_mut().chain(&mut self.servers).filter(|agent| agent.is_running()) {
            agent.end(Signal::KILL);
        }
    }
}
