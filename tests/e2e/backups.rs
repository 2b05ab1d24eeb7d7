//! `yurta operator snapshot`.

use std::os::unix::fs::PermissionsExt;

use yurta_testkit::{
    Cluster, FakeVault, IDLE, Signal, alive, items, service, task, text, wait_for, wait_until,
};

use crate::agent;
use crate::support::{ledger, put, recording, server, wait_copy};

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

#[test]
fn a_redacted_snapshot_is_restored_only_where_its_keys_are() {
    let (own, other) = (server().start(), server().start());
    put(&own, "a", "saved");
    let [early, late] = ["early.snap", "late.snap"].map(|name| own.dir().join(name).display().to_string());
    own.cli(&["operator", "snapshot", "save", "-redact", &early]).exits(0);
    own.cli(&["operator", "snapshot", "save", &late]).exits(0);
    own.cli(&["operator", "snapshot", "redact", &late]).exits(0);
    for path in [&early, &late] {
        let refusal = other.cli(&["operator", "snapshot", "restore", path]);
        assert!(refusal.code == Some(1) && refusal.stderr.contains("is redacted"), "{}", refusal.stderr);
        put(&own, "a", "later");
        own.cli(&["operator", "snapshot", "restore", path]).exits(0);
        wait_copy(&own, "a", "saved");
    }
}

#[test]
fn a_restore_runs_again_what_has_been_stopped_since() {
    let agent = agent().start();
    let jobs = ["purged", "collected", "stopped"];
    jobs.iter().for_each(|job| agent.deploy(&service(job, &task("main", IDLE, ""))));
    agent.cli(&["operator", "snapshot", "save", "backup.snap"]).exits(0);
    for job in jobs {
        agent.cli(&["job", "stop", "-detach", job]).exits(0);
        let alloc = agent.wait_alloc(job, "complete");
        let folder = agent.dir().join("data/alloc").join(&alloc);
        match job {
            "purged" => {
                wait_until("the purge", || agent.cli(&["system", "gc"]).code == Some(0) && !folder.exists())
            }
            "collected" => drop(agent.api.get(&format!("/v1/client/allocation/{alloc}/gc"))),
            _ => {}
        }
    }
    agent.cli(&["operator", "snapshot", "restore", "backup.snap"]).exits(0);
    for job in jobs {
        wait_until(&format!("{job} to run again, and nothing else to be called running"), || {
            let mut allocs = items(&agent.api.get(&format!("/v1/job/{job}/allocations")));
            allocs.retain(|alloc| alloc["ClientStatus"] == "running");
            let [alloc] = &allocs[..] else { return false };
            agent.cat(text(&alloc["ID"]), "main/local/pid").trim().parse().is_ok_and(alive)
        });
    }
}

#[test]
fn a_restore_revokes_the_tokens_of_what_it_drops_and_a_new_cluster_those_of_the_old() {
    let vault = FakeVault::start(3600);
    let mut old = Cluster::of(2, || server().config(&vault.config()));
    old.add_node(agent().config(&vault.config()), 0);
    let asked = &old.servers[old.follower()];
    asked.deploy(&service("kept", &recording("main", "")));
    let kept = asked.wait_alloc("kept", "running");
    let (pid, path) = (asked.pid(&kept, "main"), asked.dir().join("backup.snap").display().to_string());
    asked.cli(&["operator", "snapshot", "save", &path]).exits(0);
    asked.deploy(&service("dropped", &recording("main", "")));
    asked.cli(&["operator", "snapshot", "restore", &path]).exits(0);
    wait_until("one token to be left", || ledger(asked).len() == 1 && vault.valid() == ["hvs.hush1"]);

    old.servers.iter_mut().for_each(|lost| _ = lost.end(Signal::KILL));
    let new = Cluster::of(2, || server().config(&vault.config()));
    let asked = &new.servers[new.follower()];
    asked.cli(&["operator", "snapshot", "restore", &path]).exits(0);
    old.nodes[0].cli(&["node", "config", "-update-servers", &asked.rpc]).exits(0);
    wait_for("the node", || asked.api.try_get(&format!("/v1/client/fs/ls/{kept}")));
    assert!(alive(pid) && vault.valid() == ["hvs.hush1"]);
    asked.cli(&["job", "stop", "-detach", "kept"]).exits(0);
    wait_until("nothing to be left", || ledger(asked).is_empty() && vault.valid().is_empty());
}
