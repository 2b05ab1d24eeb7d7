//! Work that is under way when the leader changes.

use yurta_testkit::{
    Agent, Authority, Cluster, FakeVault, IDLE, Signal, batch, items, service, task, text, wait_for,
    wait_until,
};

use crate::support::{ledger, put, recording, server};
use crate::{YURTA, agent};

/// Kills the leader, and gives another server once there is a new one.
fn depose(cluster: &mut Cluster) -> usize {
    let (leader, follower) = (cluster.leader(), cluster.follower());
    cluster.servers[leader].end(Signal::KILL);
    put(&cluster.servers[follower], "deposed", "yes");
    cluster.follower()
}

#[test]
fn a_drain_carries_on_and_its_disks_arrive() {
    let mut cluster = Cluster::of(3, server);
    cluster.add_node(agent(), cluster.follower());
    let script = format!("echo $NOMAD_ALLOC_ID | tee -a local/seen; trap '' INT; {IDLE}");
    let group =
        "count = 2\nmigrate {\nmin_healthy_time = \"100ms\"\n}\nephemeral_disk {\nmigrate = true\n}\n";
    let job = service("web", &(group.to_owned() + &task("main", &script, "kill_timeout = \"30s\"")));
    cluster.nodes[0].deploy(&job);
    let old = cluster.nodes[0].wait_allocs("web", "running", 2);
    old.iter().for_each(|alloc| _ = cluster.nodes[0].pid(alloc, "main"));
    cluster.add_node(agent(), cluster.leader());
    wait_until("the nodes to learn of all servers", || {
        cluster.nodes.iter().all(|node| items(&node.api.get("/v1/agent/servers")).len() == 3)
    });

    // The first replacement waits for its disk, since the old task does not stop when it is told to.
    cluster.nodes[0].cli(&["node", "drain", "-enable", "-self", "-detach"]).exits(0);
    let waiting = cluster.nodes[0].wait_alloc("web", "pending");
    let follower = depose(&mut cluster);
    let asked = &cluster.servers[follower];
    assert_eq!(asked.cli(&["alloc", "logs", &old[1]]).exits(0), format!("{}\n", old[1]));
    assert_eq!(asked.wait_alloc("web", "pending"), waiting);
    let previous = asked.api.get(&format!("/v1/allocation/{waiting}"))["PreviousAllocation"].take();
    for old in [text(&previous), old.iter().find(|id| previous != **id).unwrap()] {
        let new = wait_for("a replacement", || {
            let next = asked.api.get(&format!("/v1/allocation/{old}"))["NextAllocation"].take();
            Some(text(&next).to_owned()).filter(|next| !next.is_empty())
        });
        yurta_testkit::signal(asked.pid(old, "main"), Signal::KILL);
        asked.wait_file(&new, "main/local/seen", &format!("{old}\n{new}\n"));
    }
    cluster.nodes[0].cli(&["node", "drain", "-monitor", "-self"]).exits(0);
    assert_eq!(items(&asked.api.get("/v1/job/web/allocations")).len(), 4);
}

fn ticks(asked: &Agent) -> Vec<u64> {
    let children = items(&asked.api.get("/v1/jobs?prefix=tick/"));
    children.iter().map(|job| text(&job["ID"]).rsplit('-').next().unwrap().parse().unwrap()).collect()
}

#[test]
fn a_tick_has_one_launch() {
    let mut cluster = Cluster::of(3, server);
    let timetable = "{\nperiodic {\ncrons = [\"*/2 * * * * * *\"]\n}\n";
    cluster.servers[0].submit(&batch("tick", &task("t", "true", "")).replacen("{\n", timetable, 1));
    wait_until("a launch", || !ticks(&cluster.servers[0]).is_empty());
    let follower = depose(&mut cluster);
    let asked = &cluster.servers[follower];
    let before = ticks(asked).len();
    wait_until("further launches", || ticks(asked).len() >= before + 2);
    // A second launch would have been named after the next second.
    assert!(ticks(asked).iter().all(|second| second % 2 == 0), "{:?}", ticks(asked));
}

#[test]
fn the_next_leader_revokes_what_the_last_could_not() {
    let vault = FakeVault::start(3600);
    let mut cluster = Cluster::of(3, || server().config(&vault.config()));
    cluster.add_node(agent().config(&vault.config()), cluster.follower());
    let node = &cluster.nodes[0];
    ["ended", "kept"].into_iter().for_each(|job| node.deploy(&service(job, &recording("main", ""))));
    vault.set_down(true);
    node.cli(&["job", "stop", "-detach", "ended"]).exits(0);
    wait_until("a failed attempt", || ledger(node).iter().any(|entry| entry["Attempts"].as_u64() > Some(0)));
    let follower = depose(&mut cluster);
    vault.set_down(false);
    let asked = &cluster.servers[follower];
    wait_until("one token to be left", || ledger(asked).len() == 1 && vault.valid() == ["hvs.hush2"]);
    asked.cli(&["job", "stop", "-detach", "kept"]).exits(0);
    wait_until("nothing to be left", || ledger(asked).is_empty() && vault.valid().is_empty());
}

#[test]
fn certificates_and_tokens_count_through_every_agent() {
    let authority = Authority::new(YURTA);
    let secured = |role| authority.rpc_block(role, "global") + "acl { enabled = true }";
    let mut cluster = Cluster::default();
    for _ in 0..3 {
        cluster.add_server(server().config(&secured("server")).config("server { bootstrap_expect = 3 }"));
    }
    cluster.add_node(agent().config(&secured("client")), cluster.follower());
    cluster.nodes[0].api.bootstrap();
    let root = cluster.nodes[0].api.token.clone();
    cluster.servers.iter_mut().chain(&mut cluster.nodes).for_each(|agent| agent.api.token = root.clone());
    cluster.nodes[0].deploy(&service("app", &task("main", &format!("echo hello; {IDLE}"), "")));
    let alloc = cluster.nodes[0].wait_alloc("app", "running");
    cluster.nodes[0].pid(&alloc, "main");
    wait_until("the node to learn of all servers", || {
        items(&cluster.nodes[0].api.get("/v1/agent/servers")).len() == 3
    });

    depose(&mut cluster);
    for asked in cluster.running().chain(&cluster.nodes) {
        assert_eq!(asked.cli(&["alloc", "logs", &alloc]).exits(0), "hello\n");
        assert_eq!(asked.cli(&["alloc", "exec", &alloc, "/bin/echo", "inside"]).exits(0), "inside\n");
        let mut stranger = asked.api.clone();
        stranger.token.clear();
        for (method, path) in [
            ("GET", "/v1/job/app"),
            ("GET", "/v1/job/app?stale"),
            ("DELETE", "/v1/job/app"),
            ("GET", &format!("/v1/client/fs/ls/{alloc}")),
            ("GET", "/v1/operator/snapshot?stale"),
            ("PUT", "/v1/operator/snapshot"),
            ("GET", "/v1/operator/autopilot/health"),
            ("DELETE", "/v1/operator/raft/peer?address=nowhere"),
            ("PUT", "/v1/operator/raft/transfer-leadership?address=nowhere"),
            ("PUT", "/v1/agent/force-leave?node=s0.global"),
        ] {
            assert_eq!(stranger.request(method, path, "").0, 403, "{method} {path}");
        }
    }
}

#[test]
fn a_server_that_the_majority_needs_keeps_its_vote_when_it_leaves() {
    let mut cluster = Cluster::of(3, || server().config("leave_on_terminate = true"));
    let leader = cluster.leader();
    let [dead, leaving] = [1, 2].map(|step| (leader + step) % 3);
    cluster.servers[dead].end(Signal::KILL);
    wait_until("the death to be noticed", || {
        let members = items(&cluster.servers[leader].api.get("/v1/agent/members")["Members"]);
        members.iter().any(|member| member["Status"] == "failed")
    });
    cluster.servers[leaving].signal(Signal::TERM);
    let (_, log) = cluster.servers[leaving].wait_exit();
    assert!(log.contains("no majority would answer"), "{log}");
    cluster.servers[leaving].start_again();
    put(&cluster.servers[leaving], "back", "yes");
}

#[test]
fn a_server_that_has_never_had_the_state_does_not_pass_a_blank_one_off_as_stale() {
    let blank = server().config("server { bootstrap_expect = 3 }").start();
    let (status, reason) = blank.api.request("GET", "/v1/services?stale", "");
    assert!(status == 503 && reason.contains("No cluster leader"), "{status} {reason}");
}
