//! The order in which tasks start and stop, and what operators can do to them.

use yurta_testkit::{Agent, IDLE, alive, batch, items, service, task, text, wait_until};

use crate::agent;
use crate::support::{NAP, next_pid};

const SECOND: i64 = 1_000_000_000;

fn note(word: &str) -> String {
    format!("echo {word} >> $NOMAD_ALLOC_DIR/order")
}

fn hook(name: &str, sidecar: bool) -> String {
    format!("lifecycle {{\nhook = \"{name}\"\nsidecar = {sidecar}\n}}")
}

fn time_of(agent: &Agent, alloc: &str, task: &str, kind: &str) -> i64 {
    agent.events(alloc, task, kind)[0]["Time"].as_i64().expect("an event has a time")
}

#[test]
fn hooks_order_the_tasks_and_sidecars_outlast_the_main_one() {
    let agent = agent().start();
    let until = |file: &str| format!("until [ -e $NOMAD_ALLOC_DIR/{file} ]; do sleep 0.05; done");
    let sidecar = format!("trap '{}; exit' INT; touch $NOMAD_ALLOC_DIR/up; {NAP}", note("sidecar"));
    let tasks = [
        task("last", &note("poststop"), &hook("poststop", false)),
        task("main", &format!("{}; {}; {}", until("up"), until("late"), note("main")), ""),
        task(
            "late",
            &format!("{}; touch $NOMAD_ALLOC_DIR/late", note("poststart")),
            &hook("poststart", false),
        ),
        task("init", &format!("sleep 0.3; {}", note("prestart")), &hook("prestart", false)),
        task("side", &sidecar, &hook("prestart", true)),
    ];
    agent.submit(&batch("ordered", &tasks.concat()));
    let alloc = agent.wait_alloc("ordered", "complete");
    assert_eq!(agent.cat(&alloc, "alloc/order"), "prestart\npoststart\nmain\nsidecar\npoststop\n");
}

#[test]
fn a_failed_prestart_task_keeps_the_main_one_from_starting() {
    let agent = agent().start();
    let tasks = task("init", "exit 3", &hook("prestart", false)) + &task("main", IDLE, "");
    agent.submit(&batch("unready", &tasks));
    let alloc = agent.wait_alloc("unready", "failed");
    assert!(agent.events(&alloc, "main", "Started").is_empty());
    assert_eq!(agent.events(&alloc, "main", "Sibling Task Failed").len(), 1);
}

#[test]
fn the_end_of_the_leader_stops_the_others_without_failing_them() {
    let agent = agent().start();
    let leader = task("main", "until [ -s ../shipper/local/pid ]; do sleep 0.05; done", "leader = true");
    agent.submit(&batch("led", &(leader + &task("shipper", IDLE, ""))));
    let alloc = agent.wait_alloc("led", "complete");
    assert_eq!(agent.events(&alloc, "shipper", "Leader Task Dead").len(), 1);
    assert!(!alive(agent.cat(&alloc, "shipper/local/pid").trim().parse().unwrap()));
}

#[test]
fn a_task_that_ignores_its_kill_signal_is_killed_after_its_timeout() {
    let agent = agent().start();
    let script = format!("trap '{}' USR1; trap '{}' INT TERM; {NAP}", note("USR1"), note("other"));
    agent.deploy(&service(
        "stubborn",
        &task("main", &script, "kill_signal = \"SIGUSR1\"\nkill_timeout = \"2s\""),
    ));
    let alloc = agent.wait_alloc("stubborn", "running");
    let pid = agent.pid(&alloc, "main");
    agent.cli(&["job", "stop", "-detach", "stubborn"]).exits(0);
    agent.wait_alloc("stubborn", "complete");
    assert_eq!((alive(pid), agent.cat(&alloc, "alloc/order").as_str()), (false, "USR1\n"));
    let time = |kind| time_of(&agent, &alloc, "main", kind);
    assert!(time("Terminated") - time("Killing") >= 2 * SECOND);
}

#[test]
fn services_leave_the_catalog_before_the_shutdown_delay_which_an_operator_can_skip() {
    let agent = agent().start();
    let offer = |name: &str| format!("service {{\nname = \"{name}\"\nprovider = \"nomad\"\n}}\n");
    let main = task("main", IDLE, &(offer("of-task") + "shutdown_delay = \"10m\""));
    agent.deploy(&service("slow", &(offer("of-group") + &main)));
    let alloc = agent.wait_alloc("slow", "running");
    let (pid, offered) = (agent.pid(&alloc, "main"), || items(&agent.api.get("/v1/job/slow/services")).len());
    wait_until("both services", || offered() == 2);

    agent.cli(&["job", "stop", "-detach", "slow"]).exits(0);
    wait_until("the delay", || !agent.events(&alloc, "main", "Waiting for shutdown delay").is_empty());
    assert_eq!((offered(), alive(pid)), (0, true));

    agent.cli(&["job", "stop", "-detach", "-no-shutdown-delay", "slow"]).exits(0);
    agent.wait_alloc("slow", "complete");
}

#[test]
fn signal_and_restart_reach_only_the_named_task_and_spend_no_attempt() {
    let agent = agent().start();
    let script = format!("trap '{}' USR2; {NAP}", note("$NOMAD_TASK_NAME"));
    let never = "restart {\nattempts = 0\nmode = \"fail\"\n}";
    agent.deploy(&service("poked", &(task("main", &script, never) + &task("other", &script, never))));
    let alloc = agent.wait_alloc("poked", "running");
    let (main, other) = (agent.pid(&alloc, "main"), agent.pid(&alloc, "other"));

    agent.cli(&["alloc", "signal", "-s", "SIGUSR2", &alloc, "other"]).exits(0);
    agent.wait_file(&alloc, "alloc/order", "other\n");
    agent.cli(&["alloc", "restart", &alloc, "main"]).exits(0);
    next_pid(&agent, &alloc, "main", main);
    assert_eq!((alive(main), alive(other)), (false, true));
    wait_until("the restart to be counted", || agent.task_state(&alloc, "main")["Restarts"] == 1);
}

#[test]
fn a_failing_check_restarts_its_task_until_the_attempts_are_spent() {
    let agent = agent().start();
    let checked = r#"
        restart {
          attempts = 1
          delay    = "100ms"
          mode     = "fail"
        }
        service {
          name     = "deaf"
          provider = "nomad"
          port     = "http"
          check {
            type     = "tcp"
            interval = "1s"
            timeout  = "1s"
            check_restart {
              limit = 1
              grace = "100ms"
            }
          }
        }"#;
    let group = "network {\nport \"http\" {}\n}\nreschedule {\nattempts = 0\nunlimited = false\n}\n";
    agent.submit(&service("deaf", &format!("{group}{}", task("main", IDLE, checked))));
    let alloc = agent.wait_alloc("deaf", "failed");
    let reason = agent.events(&alloc, "main", "Restart Signaled").remove(0);
    assert!(text(&reason["DisplayMessage"]).starts_with("healthcheck:"), "{reason}");
    assert_eq!(agent.task_state(&alloc, "main")["Restarts"], 1);
}

#[test]
fn a_task_may_use_huge_pages_though_the_agent_does_not() {
    let agent = agent().start();
    agent.submit(&batch("paged", &task("main", "cat /proc/self/status > local/status", "")));
    let alloc = agent.wait_alloc("paged", "complete");
    // Linux says nothing before 5.0, and says no for every process if it was built without them.
    let may_use = |status: &str| {
        assert!(status.contains("Pid:"), "{status:?} is not the status of a process");
        status.lines().find_map(|line| line.strip_prefix("THP_enabled:")).map(|flag| flag.trim() == "1")
    };
    let status_of = |pid: u32| std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let usual = may_use(&status_of(std::process::id()));
    assert_eq!(may_use(&status_of(agent.process_id())), usual.map(|_| false));
    assert!(may_use(&agent.cat(&alloc, "main/local/status")) >= usual, "the task may not use huge pages");
}
