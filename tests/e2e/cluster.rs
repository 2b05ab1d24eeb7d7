//! Several servers: founding, failing over, growing, shrinking and recovering.

use std::path::Path;

use serde_json::json;
use yurta_testkit::{Agent, Authority, Cluster, IDLE, Signal, alive, items, service, task, text, wait_until};

use crate::support::{put, server, wait_copy};
use crate::{YURTA, agent};

fn status_of(asked: &Agent, name: &str) -> Option<String> {
    let members = items(&asked.api.get("/v1/agent/members")["Members"]);
    members.iter().find(|member| member["Name"] == name).map(|member| text(&member["Status"]).to_owned())
}

#[test]
fn writes_keys_and_tasks_outlive_the_leader() {
    let mut cluster = Cluster::of(3, server);
    let (leader, follower) = (cluster.leader(), cluster.follower());
    cluster.add_node(
        agent().config("client {\ntemplate {\nwait {\nmin = \"0s\"\nmax = \"0s\"\n}\n}\n}"),
        leader,
    );
    let asked = &cluster.servers[follower];
    asked.cli(&["operator", "root", "keyring", "rotate", "-now"]).exits(0);
    put(asked, "nomad/jobs/app", "one");
    let template = r#"template {
      data        = "{{ with nomadVar \"nomad/jobs/app\" }}{{ .value }}{{ end }}"
      destination = "local/out"
      change_mode = "noop"
    }"#;
    asked.deploy(&service("app", &task("main", IDLE, template)));
    let alloc = asked.wait_alloc("app", "running");
    let (pid, keys) = (asked.pid(&alloc, "main"), asked.api.get("/.well-known/jwks.json"));
    wait_until("the node to learn of all servers", || {
        items(&cluster.nodes[0].api.get("/v1/agent/servers")).len() == 3
    });

    cluster.servers[leader].end(Signal::KILL);
    put(&cluster.nodes[0], "nomad/jobs/app", "two");
    for asked in cluster.running() {
        asked.wait_file(&alloc, "main/local/out", "two");
        assert_eq!(asked.cli(&["alloc", "exec", &alloc, "/bin/echo", "hello"]).exits(0), "hello\n");
        assert_eq!(asked.api.get("/.well-known/jwks.json"), keys);
        assert_eq!(asked.wait_alloc("app", "running"), alloc);
    }
    assert!(alive(pid));

    cluster.servers[leader].start_again();
    cluster.wait_voters(3);
    wait_copy(&cluster.servers[leader], "nomad/jobs/app", "two");
}

#[test]
fn a_frozen_leader_never_answers_from_its_old_state() {
    let cluster = Cluster::of(3, agent);
    let (leader, follower) = (&cluster.servers[cluster.leader()], &cluster.servers[cluster.follower()]);
    put(follower, "a", "old");
    leader.signal(Signal::STOP);
    wait_until("another leader", || {
        follower.api.try_get("/v1/status/leader?stale").is_some_and(|it| it != leader.rpc)
    });
    put(follower, "a", "new");
    leader.signal(Signal::CONT);
    assert_eq!(
        yurta_testkit::wait_for("a read", || leader.api.try_get("/v1/var/a"))["Items"]["value"],
        "new"
    );
    for asked in cluster.running() {
        wait_until("the server's own node", || asked.api.try_get("/v1/client/stats").is_some());
    }
    assert!(cluster.running().all(|server| !server.log().contains("missed its heartbeat")));
}

#[test]
fn a_lone_server_of_the_first_format_grows_to_three_and_hands_over_its_lead() {
    let setup = server().config("server { raft_trailing_logs = 0 }");
    let archive = std::fs::File::open(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/data-format-1.tar.gz"),
    );
    tar::Archive::new(flate2::read::GzDecoder::new(archive.unwrap())).unpack(setup.dir()).unwrap();
    let mut cluster = Cluster::default();
    cluster.add_server(setup);
    // A clean stop replaces the log with a snapshot, which the others must then be sent.
    cluster.servers[0].end(Signal::TERM);
    cluster.servers[0].start_again();
    for _ in 0..2 {
        cluster.add_server(server());
        put(&cluster.servers[0], "meanwhile", "written");
    }
    cluster.wait_voters(3);
    cluster.servers[0].end(Signal::TERM);
    assert!(
        std::fs::read_to_string(cluster.servers[0].dir().join("agent.log"))
            .unwrap()
            .contains("handed over the lead")
    );
    for asked in cluster.running() {
        wait_copy(asked, "meanwhile", "written");
        assert_eq!(asked.api.get("/v1/var/shop/db?stale")["Items"]["password"], "second");
    }
    put(&cluster.servers[1], "later", "written");
}

#[test]
fn servers_leave_are_removed_and_take_the_lead_on_request() {
    let mut cluster = Cluster::of(4, || server().config("leave_on_terminate = true"));
    cluster.servers[3].end(Signal::TERM);
    cluster.wait_voters(3);
    assert_eq!(status_of(&cluster.servers[0], "s3.global").as_deref(), Some("left"));

    let heir = cluster.follower();
    let address = cluster.servers[heir].rpc.clone();
    cluster.servers[0].cli(&["operator", "raft", "transfer-leadership", "-peer-address", &address]).exits(0);
    assert_eq!(cluster.leader(), heir);
    let refusal = cluster.servers[0].cli(&["operator", "raft", "remove-peer", "-peer-address", &address]);
    assert!(refusal.stderr.contains("the leader cannot be removed"), "{}", refusal.stderr);

    let dead = cluster.follower();
    cluster.servers[dead].end(Signal::KILL);
    let (asked, name) = (&cluster.servers[heir], format!("s{dead}.global"));
    asked.cli(&["operator", "autopilot", "set-config", "-last-contact-threshold=300ms"]).exits(0);
    assert!(asked.cli(&["operator", "autopilot", "get-config"]).exits(0).contains("300ms"));
    wait_until("bad health", || asked.api.request("GET", "/v1/operator/autopilot/health", "").0 == 429);
    assert!(
        asked.cli(&["operator", "autopilot", "health", "-json"]).exits(0).contains("\"FailureTolerance\": 0")
    );
    asked.cli(&["server", "force-leave", "-prune", &name]).exits(0);
    cluster.wait_voters(2);
    assert_eq!(status_of(asked, &name), None);

    cluster.servers[dead].start_again();
    cluster.wait_voters(3);
}

#[test]
fn clusters_of_one_region_stay_apart_and_those_of_two_list_each_other() {
    let (mut one, other) = (server().start(), server().start());
    let refusal = one.cli(&["server", "join", &other.rpc]);
    assert!(refusal.code == Some(1) && refusal.stderr.contains("cannot be merged"), "{}", refusal.stderr);

    let abroad = server().config("region = \"eu\"\nname = \"far\"").start();
    one.cli(&["server", "join", &abroad.rpc]).exits(0);
    one.end(Signal::KILL);
    one.start_again();
    assert_eq!(status_of(&one, "far.eu").as_deref(), Some("alive"));
    for asked in [&one, &abroad] {
        assert_eq!(asked.api.get("/v1/regions"), json!(["eu", "global"]));
        assert_eq!(items(&asked.api.get("/v1/status/peers")).len(), 1);
    }
}

#[test]
fn a_server_that_expects_none_founds_no_cluster_and_can_be_joined_later() {
    let waiting = server().config("name = \"late\"\nserver { bootstrap_expect = 0 }").start();
    assert!(waiting.log().contains("set `bootstrap_expect = 1`"), "{}", waiting.log());
    let founder = server().start();
    put(&founder, "a", "founded");
    waiting.cli(&["server", "join", &founder.rpc]).exits(0);
    wait_copy(&waiting, "a", "founded");
}

#[test]
fn a_minority_refuses_writes_until_peers_json_makes_it_a_cluster() {
    let mut cluster = Cluster::of(3, server);
    put(&cluster.servers[0], "kept", "yes");
    wait_copy(&cluster.servers[0], "kept", "yes");
    cluster.servers[1..].iter_mut().for_each(|lost| _ = lost.end(Signal::KILL));
    let survivor = &mut cluster.servers[0];
    let (status, reason) = survivor.api.request("PUT", "/v1/namespace/never", "{}");
    assert!(status == 503 && reason.contains("No cluster leader"), "{status} {reason}");
    wait_copy(survivor, "kept", "yes");

    let peers =
        json!([{"id": survivor.api.get("/v1/agent/self")["member"]["Tags"]["id"], "address": survivor.rpc}]);
    survivor.end(Signal::KILL);
    let file = survivor.dir().join("data/server/raft/peers.json");
    std::fs::create_dir(file.parent().unwrap()).unwrap();
    std::fs::write(&file, peers.to_string()).unwrap();
    survivor.start_again();
    assert!(!file.exists());
    assert_eq!(survivor.api.request("GET", "/v1/namespace/never", "").0, 404);
    cluster.add_server(server());
    cluster.wait_voters(2);
    wait_copy(&cluster.servers[3], "kept", "yes");
}

#[test]
fn only_a_server_s_certificate_lets_a_server_in() {
    let authority = Authority::new(YURTA);
    let rpc_only = authority.rpc_block("server", "global");
    let mut cluster = Cluster::of(2, || server().config(&rpc_only));
    let follower = cluster.follower();
    let node = agent().config(&authority.block("client", "global"));
    cluster.add_node(node, follower);

    let [ca, certificate, key] = authority.files("client", "global");
    let block =
        format!("tls {{\nrpc = true\nca_file = {ca:?}\ncert_file = {certificate:?}\nkey_file = {key:?}\n}}");
    let posing = server().config(&block).config("name = \"posing\"\nserver { bootstrap_expect = 2 }").start();
    posing.cli(&["server", "join", &cluster.servers[0].rpc]).exits(1);
    wait_until("the reason", || cluster.servers[0].log().contains("must be for server.REGION.nomad"));
    assert_eq!(status_of(&cluster.servers[0], "posing.global"), None);
}
