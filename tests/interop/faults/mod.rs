//! A cluster in network namespaces, under load, through crashes, partitions, restarts and failing disks.

mod load;
mod site;

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::Command;
use std::thread;
use std::time::Duration;

use yurta_testkit::{Agent, IDLE, Signal, items, run, service, task, text, wait_until};

use self::load::create;
use self::site::{HOSTS, NODE_PATIENCE, NODES, SERVERS, Site};

/// Begins a rollout that takes several steps.
fn begin_rollout(site: &Site, release: &str) {
    let main = task("main", &format!("echo {release} > local/release; {IDLE}"), "");
    site.submit(
        0,
        &service("rolling", &format!("count = 3\nupdate {{\nmin_healthy_time = \"500ms\"\n}}\n{main}")),
    );
}

#[track_caller]
fn finish_rollout(site: &Site, host: usize, release: &str) {
    let version = site.get(host, "/v1/job/rolling")["Version"].take();
    wait_until("the rollout to succeed", || {
        let deployment = site.get(host, "/v1/job/rolling/deployment");
        deployment["JobVersion"] == version && deployment["Status"] == "successful"
    });
    let mut allocs = items(&site.get(host, "/v1/job/rolling/allocations"));
    allocs.retain(|alloc| alloc["JobVersion"] == version || alloc["DesiredStatus"] == "run");
    let seen: Vec<_> = allocs
        .iter()
        .map(|it| format!("{} {} {}", it["Name"], it["JobVersion"], it["ClientStatus"]))
        .collect();
    assert_eq!(allocs.len(), 3, "each allocation is to be replaced exactly once: {seen:#?}");
    for alloc in allocs {
        site.agents[host].wait_file(text(&alloc["ID"]), "main/local/release", &format!("{release}\n"));
    }
}

/// Asks each of these hosts, all at once, for a write and for a consistent read. None may succeed.
#[track_caller]
fn assert_silenced(site: &Site, hosts: &[usize], path: &str) {
    thread::scope(|scope| {
        for api in hosts.iter().map(|&host| &site.agents[host].api) {
            scope.spawn(move || assert!(matches!(create(api, path), Some(500..)), "{}", api.address));
            scope.spawn(move || {
                let (status, reply) = api.request("GET", "/v1/jobs", "");
                assert!(matches!(status, 502 | 503), "{}: {status} {reply}", api.address);
            });
        }
    });
}

#[test]
fn crashes_and_rolling_restarts_lose_no_write_and_disturb_no_task() {
    let mut site = Site::new(|_| ());
    let load = site.load();
    begin_rollout(&site, "first");
    finish_rollout(&site, 0, "first");

    begin_rollout(&site, "second");
    let [leader, follower, _] = site.ranks();
    site.agents[leader].end(Signal::KILL);
    load.wait_served(HOSTS.filter(|&host| host != leader));
    finish_rollout(&site, follower, "second");
    site.start_again(leader);
    site.wait_whole();

    begin_rollout(&site, "third");
    HOSTS.for_each(|host| site.agents[host].signal(Signal::KILL));
    HOSTS.for_each(|host| _ = site.agents[host].wait_exit());
    HOSTS.for_each(|host| site.start_again(host));
    load.wait_served(HOSTS);
    site.wait_whole();
    finish_rollout(&site, 0, "third");

    // The leader goes first, unlike in an upgrade, so that the lead changes hands more than once.
    begin_rollout(&site, "fourth");
    for host in site.ranks().into_iter().chain(NODES) {
        assert!(site.agents[host].end(Signal::TERM).success());
        load.wait_served(HOSTS.filter(|&other| other != host));
        site.start_again(host);
        site.wait_whole();
    }
    finish_rollout(&site, 0, "fourth");
    site.verify(load);
}

#[test]
fn a_minority_serves_nothing_and_no_partition_loses_a_healthy_node() {
    let site = Site::new(|_| ());
    let load = site.load();

    // The leader keeps both nodes, which must give it up for the majority.
    begin_rollout(&site, "first");
    let [leader, follower, other] = site.ranks();
    site.lan.cut_between(&[leader], &[follower, other]);
    assert_silenced(&site, &[leader], "unheard/leader");
    assert!(site.agents[leader].api.try_get("/v1/job/steady?stale").is_some());
    load.wait_served(HOSTS.filter(|&host| host != leader));
    finish_rollout(&site, follower, "first");
    site.lan.heal();
    site.wait_whole();

    // Here the length of the fault is the point: a node's brief absence, and a long time without any leader.
    begin_rollout(&site, "second");
    site.lan.cut_between(&[NODES.start], &[0, 1, 2]);
    thread::sleep(Duration::from_secs(2));
    site.lan.heal();
    site.wait_whole();
    site.lan.cut_between(&[0], &[1, 2, 3, 4]);
    site.lan.cut_between(&[1], &[2, 3, 4]);
    site.lan.cut_between(&[2], &[3, 4]);
    thread::scope(|scope| {
        scope.spawn(|| thread::sleep(NODE_PATIENCE + Duration::from_secs(1)));
        assert_silenced(&site, &[0, 1, 2], "unheard/any");
    });
    site.lan.heal();
    load.wait_served(HOSTS);
    finish_rollout(&site, 0, "second");
    site.verify(load);
}

fn folder(server: &Agent) -> PathBuf {
    server.dir().join("data/server")
}

#[test]
fn a_full_disk_or_a_torn_log_is_named_and_loses_nothing() {
    let mut site = Site::new(|server| {
        let disk = server.dir().join("data");
        fs::create_dir(&disk).unwrap();
        run(Command::new("mount").args(["-t", "tmpfs", "-o", "size=16m", "tmpfs"]).arg(disk), "").exits(0);
    });
    let load = site.load();

    // First the leader's disk fills up, and then one of the two that the cluster has left.
    let [leader, follower, _] = site.ranks();
    let ballast = |site: &Site, host: usize| site.agents[host].dir().join("data/ballast");
    for host in [leader, follower] {
        load.wait_served(SERVERS.filter(|&host| site.agents[host].is_running()));
        io::copy(&mut io::repeat(1), &mut File::create(ballast(&site, host)).unwrap()).unwrap_err();
        let (code, log) = site.agents[host].wait_exit();
        let named = folder(&site.agents[host]).display().to_string();
        let last = log.lines().last().unwrap_or_default();
        assert!(code == Some(1) && last.contains(&named) && last.contains("disk has room"), "{log}");
    }
    for host in [leader, follower] {
        fs::remove_file(ballast(&site, host)).unwrap();
        site.start_again(host);
        load.wait_served([host]);
    }
    site.wait_whole();

    // A record that was cut short at the end of the log was never acknowledged.
    let [torn, ..] = site.ranks();
    let path = folder(&site.agents[torn]).join("log/0.jnl");
    let journal = || File::options().write(true).open(&path).unwrap();
    let length = || fs::read(&path).unwrap().iter().rposition(|byte| *byte != 0).unwrap() as u64 + 1;
    site.agents[torn].end(Signal::KILL);
    journal().write_all_at(&fs::read(&path).unwrap()[..20], length()).unwrap();
    site.start_again(torn);
    site.wait_whole();

    // One in the middle takes acknowledged writes with it.
    site.agents[torn].end(Signal::KILL);
    journal().write_all_at(&[0; 4096], length() / 2).unwrap();
    for _ in 0..2 {
        let (code, log) = site.lan.on(torn, || site.agents[torn].fail_to_start());
        assert!(code == Some(1) && log.contains("If the cluster has other servers"), "{log}");
    }
    load.wait_served(HOSTS.filter(|&host| host != torn));
    fs::remove_dir_all(folder(&site.agents[torn])).unwrap();
    site.start_again(torn);
    site.wait_whole();
    site.verify(load);
}
