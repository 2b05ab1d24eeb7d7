//! Drains, absent nodes, metadata and disks, on a server with two nodes.

use serde_json::{Value, json};
use yurta_testkit::{Agent, IDLE, Signal, alive, items, service, task, text, wait_for, wait_until};

use crate::agent;

const QUICK_MIGRATION: &str = "migrate {\nmin_healthy_time = \"100ms\"\n}";
/// A loaded machine must not make a node look absent, so only the tests that need one shorten its heartbeat.
const QUICK_HEARTBEAT: &str = "server {\nmin_heartbeat_ttl = \"500ms\"\nheartbeat_grace = \"3s\"\n}";

/// The server comes last, since a node that is dropped stops its jobs through it.
struct Fleet {
    first: Agent,
    second: Option<Agent>,
    server: Agent,
}

impl Fleet {
    fn new(of_server: &str, of_first: &str) -> Self {
        let server = agent().server_only().config(of_server).start();
        let first = agent().node_of(&server).config(of_first).start();
        Self { server, first, second: None }
    }

    /// Runs a job on the first node, and only then adds the second. Gives the allocations.
    fn run(&mut self, count: usize, in_group: &str, script: &str) -> Vec<String> {
        self.server
            .deploy(&service("web", &format!("count = {count}\n{in_group}\n{}", task("main", script, ""))));
        self.second = Some(agent().node_of(&self.server).start());
        wait_until("a second node", || items(&self.server.api.get("/v1/nodes")).len() == 2);
        self.server.wait_allocs("web", "running", count)
    }

    fn alloc(&self, id: &str) -> Value {
        self.server.api.get(&format!("/v1/allocation/{id}"))
    }

    fn node_of(&self, alloc: &str) -> Value {
        self.server.api.get(&format!("/v1/node/{}", text(&self.alloc(alloc)["NodeID"])))
    }

    fn successor(&self, id: &str) -> String {
        let next = wait_for("a replacement", || {
            Some(text(&self.alloc(id)["NextAllocation"]).to_owned()).filter(|next| !next.is_empty())
        });
        wait_until("it to run", || self.alloc(&next)["ClientStatus"] == "running");
        next
    }
}

#[test]
fn a_drain_moves_one_allocation_at_a_time_with_its_disk() {
    let mut fleet = Fleet::new("", "");
    let script = format!("echo $NOMAD_ALLOC_ID | tee -a local/seen >> ../alloc/data/seen; {IDLE}");
    let old = fleet.run(2, &format!("{QUICK_MIGRATION}\nephemeral_disk {{\nmigrate = true\n}}"), &script);
    let pids: Vec<_> = old.iter().map(|alloc| fleet.server.pid(alloc, "main")).collect();

    let output = fleet.first.cli(&["node", "drain", "-enable", "-self", "-m", "new kernel"]).exits(0);
    assert!(output.contains("All allocations on node") && !pids.into_iter().any(alive), "{output}");
    let new: Vec<_> = old.iter().map(|alloc| fleet.successor(alloc)).collect();
    let judged = fleet.alloc(&new[0])["DeploymentStatus"]["ModifyIndex"].as_u64().unwrap();
    assert!(judged < fleet.alloc(&new[1])["CreateIndex"].as_u64().unwrap());
    for path in ["main/local/seen", "alloc/data/seen"] {
        fleet.server.wait_file(&new[0], path, &format!("{}\n{}\n", old[0], new[0]));
    }
    let node = fleet.node_of(&old[0]);
    assert_eq!((&node["Drain"], &node["SchedulingEligibility"]), (&json!(false), &json!("ineligible")));
    assert_eq!(node["LastDrain"]["Meta"], json!({"message": "new kernel"}));
    fleet.first.cli(&["node", "drain", "-disable", "-self"]).exits(0);
    assert_eq!(fleet.node_of(&old[0])["SchedulingEligibility"], "eligible");
}

#[test]
fn a_sticky_disk_stays_on_its_node_and_passes_to_the_replacement() {
    let mut fleet = Fleet::new("", "");
    let script = format!("echo $NOMAD_ALLOC_ID >> local/seen; {IDLE}");
    let old = fleet.run(1, "ephemeral_disk {\nsticky = true\n}", &script).remove(0);
    fleet.server.pid(&old, "main");
    fleet.server.cli(&["alloc", "stop", "-detach", &old]).exits(0);
    let new = fleet.successor(&old);
    fleet.server.wait_file(&new, "main/local/seen", &format!("{old}\n{new}\n"));
    assert_eq!(fleet.alloc(&new)["NodeID"], fleet.alloc(&old)["NodeID"]);
}

#[test]
fn a_node_drains_itself_when_its_agent_leaves() {
    let mut fleet = Fleet::new("", "leave_on_terminate = true\nclient {\ndrain_on_shutdown {\n}\n}");
    let old = fleet.run(1, QUICK_MIGRATION, IDLE).remove(0);
    let pid = fleet.server.pid(&old, "main");
    assert!(fleet.first.end(Signal::TERM).success() && !alive(pid));
    assert_eq!(fleet.node_of(&old)["LastDrain"]["Status"], "complete");
    fleet.successor(&old);
}

#[test]
fn an_allocation_outlasts_the_absence_of_its_node_and_its_stand_in_ends() {
    let mut fleet = Fleet::new(QUICK_HEARTBEAT, "");
    let policies = "disconnect {\nlost_after = \"1h\"\nreconcile = \"keep_original\"\n}\nreschedule {\ndelay = \"5s\"\n}";
    let old = fleet.run(1, policies, IDLE).remove(0);
    let pid = fleet.server.pid(&old, "main");
    fleet.first.end(Signal::KILL);
    let stand_in = fleet.successor(&old);
    assert_eq!(fleet.alloc(&old)["ClientStatus"], "unknown");
    assert_eq!(fleet.node_of(&old)["Status"], "disconnected");
    fleet.first.start_again();
    assert_eq!(fleet.server.wait_alloc("web", "complete"), stand_in);
    assert_eq!((fleet.server.wait_alloc("web", "running"), fleet.server.pid(&old, "main")), (old, pid));
}

#[test]
fn a_node_that_is_cut_off_stops_what_asks_for_that() {
    let mut fleet = Fleet::new(QUICK_HEARTBEAT, "");
    let old = fleet.run(1, "disconnect {\nstop_on_client_after = \"3s\"\n}", IDLE).remove(0);
    let pid = fleet.server.pid(&old, "main");
    fleet.server.end(Signal::KILL);
    wait_until("the task to be stopped", || !alive(pid));
    fleet.second.iter_mut().chain([&mut fleet.first]).for_each(|node| _ = node.end(Signal::KILL));
}

#[test]
fn metadata_unblocks_a_job_and_outlasts_a_restart() {
    let mut agent = agent().config("client {\nmeta {\nrack = \"r1\"\n}\n}").start();
    agent.wait_for_node();
    let rule = "constraint {\nattribute = \"${meta.disk}\"\nvalue = \"ssd\"\n}";
    agent.submit(&service("picky", &format!("{rule}\n{}", task("main", IDLE, ""))));
    agent.cli(&["node", "meta", "apply", "not a key=1"]).exits(1);
    agent.cli(&["node", "meta", "apply", "-unset", "rack,never", "disk=ssd"]).exits(0);
    agent.wait_alloc("picky", "running");

    agent.end(Signal::KILL);
    agent.start_again();
    let meta = wait_for("the node", || agent.api.try_get("/v1/client/metadata"));
    assert_eq!(meta["Dynamic"], json!({"disk": "ssd", "rack": null}));
    assert_eq!((&meta["Meta"]["rack"], &meta["Static"]["rack"]), (&Value::Null, &json!("r1")));
    assert!(agent.cli(&["node", "meta", "read"]).exits(0).contains("<unset>"));
}

#[test]
fn a_disk_passes_through_a_replacement_that_never_began() {
    let agent = agent().start();
    let gate = agent.dir().join("gate");
    let script = format!(
        "echo $NOMAD_ALLOC_ID >> local/seen; trap '' INT; echo $$ > local/pid; until [ -e {} ]; do sleep 0.05; done; rm {0}",
        gate.display()
    );
    let main = task("main", &script, "kill_timeout = \"30s\"");
    agent.deploy(&service("web", &format!("ephemeral_disk {{\nsticky = true\n}}\n{main}")));
    let first = agent.wait_alloc("web", "running");
    agent.pid(&first, "main");
    agent.cli(&["alloc", "stop", "-detach", &first]).exits(0);
    let second = agent.wait_alloc("web", "pending");
    wait_until("the node to have it", || !agent.task_state(&second, "main").is_null());
    agent.cli(&["alloc", "stop", "-detach", &second]).exits(0);
    let third = agent.wait_allocs("web", "pending", 2).remove(1);
    std::fs::write(&gate, "").unwrap();
    agent.wait_file(&third, "main/local/seen", &format!("{first}\n{third}\n"));
    agent.cli(&["job", "stop", "-detach", "web"]).exits(0);
    std::fs::write(&gate, "").unwrap();
}

#[test]
fn a_drain_outlasts_its_server_and_stops_system_jobs_last() {
    let mut agent = agent().start();
    agent.submit(&yurta_testkit::batch("work", &task("main", IDLE, "")));
    agent.submit(&format!(
        "job \"logs\" {{\ntype = \"system\"\ngroup \"app\" {{\n{}}}\n}}",
        task("main", IDLE, "")
    ));
    let (work, logs) = (agent.wait_alloc("work", "running"), agent.wait_alloc("logs", "running"));
    agent.pid(&work, "main");
    agent.cli(&["node", "drain", "-enable", "-self", "-no-deadline", "-detach"]).exits(0);
    agent.end(Signal::KILL);
    agent.start_again();
    assert!(agent.cli(&["node", "status", "-self"]).exits(0).contains("true; no deadline"));
    agent.cli(&["node", "eligibility", "-enable", "-self"]).exits(1);
    for alloc in [&work, &logs] {
        assert_eq!(agent.api.get(&format!("/v1/allocation/{alloc}"))["DesiredStatus"], "run");
    }
    agent.cli(&["job", "stop", "-detach", "work"]).exits(0);
    agent.cli(&["node", "drain", "-monitor", "-self"]).exits(0);
    assert_eq!(agent.wait_alloc("logs", "complete"), logs);
    agent.cli(&["node", "drain", "-disable", "-self"]).exits(0);
    agent.wait_alloc("logs", "running");
}
