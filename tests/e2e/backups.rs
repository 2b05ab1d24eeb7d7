//! `yurta operator snapshot`.

use std::os::unix::fs::PermissionsExt;

use yurta_testkit::{Cluster, IDLE, alive, service, task, wait_until};

use crate::agent;
use crate::cluster::{put, server, wait_copy};

#[test]
fn a_restore_takes_every_server_and_node_back() {
    let mut cluster = Cluster::of(3, server);
    cluster.add_node(agent(), 0);
    let asked = &cluster.servers[cluster.follower()];
    let job = |name, word| {
        service(
            name,
            &(task("main", &format!("echo {word} > local/out; {IDLE}"), "") + &task("side", IDLE, "")),
        )
    };
    put(asked, "a", "saved");
    asked.deploy(&job("kept", "before"));
    let kept = asked.wait_alloc("kept", "running");
    asked.cli(&["operator", "snapshot", "save", "backup.snap"]).exits(0);
    assert_eq!(asked.dir().join("backup.snap").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    put(asked, "a", "later");
    asked.deploy(&job("kept", "after"));
    asked.wait_file(&kept, "main/local/out", "after\n");
    asked.deploy(&job("dropped", ""));
    let dropped = asked.pid(&asked.wait_alloc("dropped", "running"), "main");
    asked.cli(&["operator", "snapshot", "restore", "backup.snap"]).exits(0);

    cluster.running().for_each(|server| wait_copy(server, "a", "saved"));
    asked.wait_file(&kept, "main/local/out", "before\n");
    wait_until("the later job's task to end", || !alive(dropped));
    asked.deploy(&job("fresh", ""));
}

#[test]
fn a_snapshot_brings_its_keys_to_a_new_cluster_and_a_damaged_one_changes_nothing() {
    let (old, new) = (server().start(), Cluster::of(2, server));
    put(&old, "a", "saved");
    let path = old.dir().join("backup.snap").display().to_string();
    old.cli(&["operator", "snapshot", "save", &path]).exits(0);
    let described = old.cli(&["operator", "snapshot", "inspect", &path]).exits(0);
    assert!(described.lines().any(|line| line.split_whitespace().eq(["Variable", "1"])), "{described}");

    let asked = &new.servers[0];
    put(asked, "b", "own");
    let (status, reason) = asked.api.request("PUT", "/v1/operator/snapshot", "not a snapshot");
    assert!(status == 400 && reason.contains("damaged"), "{status} {reason}");
    wait_copy(asked, "b", "own");

    asked.cli(&["operator", "snapshot", "restore", &path]).exits(0);
    new.running().for_each(|server| wait_copy(server, "a", "saved"));
    assert_eq!(asked.api.request("GET", "/v1/var/b", "").0, 404);
}
