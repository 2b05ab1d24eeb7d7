//! Three servers and two nodes, each on a host of its own, with a job that nothing may disturb.

use std::ops::Range;

use serde_json::{Value, json};
use yurta_testkit::{
    Agent, AgentBuilder, IDLE, Lan, Signal, alive, items, service, task, text, wait_for, wait_until,
};

use super::load::Load;

pub(super) const SERVERS: Range<usize> = 0..3;
pub(super) const NODES: Range<usize> = 3..5;
pub(super) const HOSTS: Range<usize> = 0..5;

/// How long a node may be silent before it is lost: half of the default.
pub(super) const NODE_PATIENCE: std::time::Duration = std::time::Duration::from_secs(10);
const SERVER: &str = r#"
server {
  bootstrap_expect  = 3
  min_heartbeat_ttl = "1s"
  heartbeat_grace   = "9s"
}
autopilot {
  server_stabilization_time = "0s"
  last_contact_threshold    = "5s"
}
"#;

pub(super) struct Site {
    /// By host. They are dropped before their network.
    pub agents: Vec<Agent>,
    pub lan: Lan,
    /// The steady job's allocations, and their processes.
    steady: Vec<(String, u32)>,
}

impl Site {
    /// `prepare` sees each server before it first starts.
    pub(super) fn new(prepare: impl Fn(&AgentBuilder)) -> Self {
        let mut site = Self { agents: Vec::new(), lan: Lan::of(HOSTS.len()), steady: Vec::new() };
        let servers = json!(SERVERS.map(Lan::address).collect::<Vec<_>>());
        for host in HOSTS {
            let setup = crate::agent().config(&format!(
                "name = \"host{host}\"\nbind_addr = \"{}\"\nports {{\nhttp = 4646\nrpc = 4647\nserf = 4648\n}}",
                Lan::address(host)
            ));
            let setup = if SERVERS.contains(&host) {
                prepare(&setup);
                setup.server_only().config(SERVER).config(&format!("server {{ retry_join = {servers} }}"))
            } else {
                setup.node_only().config(&format!("client {{ servers = {servers} }}"))
            };
            site.agents.push(site.lan.on(host, || setup.start()));
        }
        site.wait_whole();
        let apart = "count = 2\nconstraint {\ndistinct_hosts = true\n}\n";
        site.submit(0, &service("steady", &(apart.to_owned() + &task("main", IDLE, ""))));
        let allocs = wait_for("the steady job", || {
            let allocs = items(&site.agents[0].api.try_get("/v1/job/steady/allocations")?);
            (allocs.iter().filter(|it| it["ClientStatus"] == "running").count() == 2).then_some(allocs)
        });
        let ids = allocs.iter().map(|alloc| text(&alloc["ID"]));
        site.steady = ids.map(|id| (id.to_owned(), site.agents[0].pid(id, "main"))).collect();
        site
    }

    pub(super) fn load(&self) -> Load {
        Load::through(self.agents.iter().map(|agent| agent.api.clone()))
    }

    /// A read, repeated while there is no leader.
    #[track_caller]
    pub(super) fn get(&self, host: usize, path: &str) -> Value {
        wait_for(path, || self.agents[host].api.try_get(path))
    }

    /// Submitting the same job twice does no harm, so this outlasts an election.
    #[track_caller]
    pub(super) fn submit(&self, host: usize, job: &str) {
        let submit = || self.agents[host].cli_with(&["job", "run", "-detach", "-"], job);
        wait_until("a job to be taken", || submit().code == Some(0));
    }

    /// The leader, and then the other two servers.
    pub(super) fn ranks(&self) -> [usize; 3] {
        let leader = wait_for("a leader", || {
            let address = self.agents.iter().find(|it| it.is_running())?.api.try_get("/v1/status/leader")?;
            self.agents.iter().position(|server| server.is_running() && address == server.rpc)
        });
        [0, 1, 2].map(|step| (leader + step) % 3)
    }

    pub(super) fn start_again(&mut self, host: usize) {
        let agent = &mut self.agents[host];
        self.lan.on(host, || agent.start_again());
    }

    /// Waits until all servers are healthy voters, and the leader reaches both nodes.
    #[track_caller]
    pub(super) fn wait_whole(&self) {
        for host in SERVERS {
            wait_until("three healthy voters", || {
                let health = self.agents[host].api.try_get("/v1/operator/autopilot/health");
                health.is_some_and(|it| it["FailureTolerance"] == 1 && items(&it["Servers"]).len() == 3)
            });
        }
        NODES.for_each(|host| drop(self.get(host, "/v1/client/stats")));
    }

    /// A node that was ever marked lost would have had its allocation of the steady job replaced.
    #[track_caller]
    pub(super) fn assert_undisturbed(&self) {
        let allocs = items(&self.get(0, "/v1/job/steady/allocations"));
        assert_eq!(allocs.len(), 2, "{allocs:#?}");
        for (id, pid) in &self.steady {
            let alloc = self.get(0, &format!("/v1/allocation/{id}"));
            assert_eq!([&alloc["DesiredStatus"], &alloc["ClientStatus"]], ["run", "running"]);
            assert!(alive(*pid) && alloc["TaskStates"]["main"]["Restarts"] == 0, "{alloc:#}");
        }
    }

    #[track_caller]
    pub(super) fn verify(&self, load: Load) {
        load.verify(&SERVERS.map(|host| &self.agents[host].api).collect::<Vec<_>>());
        self.assert_undisturbed();
    }
}

/// Without a majority no job could be stopped in order, so everything is killed, and each agent sweeps its folder.
impl Drop for Site {
    fn drop(&mut self) {
        for (host, agent) in self.agents.iter_mut().enumerate().filter(|(_, agent)| agent.is_running()) {
            if std::thread::panicking() {
                eprintln!("--- host{host}");
            }
            agent.end(Signal::KILL);
        }
    }
}
