//! Edits that reload or restart a task in its allocation, when things go wrong on the way.

use yurta_testkit::{Agent, IDLE, Signal, alive, task, text, wait_until};

use crate::agent;
use crate::support::{NAP, next_pid};

/// It notes each start and each reload, and exits if it reads the word `broken`.
const APP: &str = r#"read_conf() { [ "$COLOUR" != broken ] && ! grep -q broken local/conf || exit 1; }
trap 'echo "reload $(cat local/conf)" >> $NOMAD_ALLOC_DIR/story; read_conf' HUP
echo "start $COLOUR $(cat local/conf)" >> $NOMAD_ALLOC_DIR/story; read_conf"#;

/// A job whose task `app` has a variable and a template that reloads. No edit concerns its task `side`.
fn job(colour: &str, conf: &str, before: &str, in_app: &str) -> String {
    let more = format!(
        r#"env {{
          COLOUR = "{colour}"
        }}
        template {{
          data          = "{conf}"
          destination   = "local/conf"
          change_mode   = "signal"
          change_signal = "SIGHUP"
        }}
        {in_app}"#
    );
    let tasks = task("app", &format!("{before}\n{APP}\n{NAP}"), &more) + &task("side", IDLE, "");
    format!(
        r#"job "shop" {{
          update {{
            min_healthy_time = "1s"
            healthy_deadline = "15s"
            # The rollout fails at the first unhealthy allocation.
            progress_deadline = "0s"
            auto_revert      = true
          }}
          group "web" {{
            {tasks}
          }}
        }}"#
    )
}

fn plain(colour: &str, conf: &str) -> String {
    job(colour, conf, "", "")
}

/// `job` with ample time for its task to crash before it would count as healthy.
fn slow_to_trust(job: &str) -> String {
    job.replace(r#"min_healthy_time = "1s""#, r#"min_healthy_time = "10s""#)
}

/// The allocation of the job's first version, and the processes of `app` and `side`.
fn launch(agent: &Agent, job: &str) -> (String, u32, u32) {
    agent.deploy(job);
    let alloc = agent.wait_alloc("shop", "running");
    let (app, side) = (agent.pid(&alloc, "app"), agent.pid(&alloc, "side"));
    (alloc, app, side)
}

fn last_message(agent: &Agent, alloc: &str, kind: &str) -> String {
    text(&agent.events(alloc, "app", kind).pop().expect("no such event")["DisplayMessage"]).to_owned()
}

#[test]
fn a_node_that_missed_several_versions_does_only_what_the_last_one_needs() {
    let server = agent().server_only().config(r#"server { heartbeat_grace = "10m" }"#).start();
    let mut node = agent().node_of(&server).start();
    // With no rollout to wait for the node, each version reaches the allocation.
    let job = |colour, conf| plain(colour, conf).replace("auto_revert      = true", "max_parallel = 0");
    server.submit(&job("red", "one"));
    let alloc = server.wait_alloc("shop", "running");
    let (app, side) = (server.pid(&alloc, "app"), server.pid(&alloc, "side"));
    let mut version = 0;
    let mut while_offline = |edits: &[(&'static str, &'static str)]| {
        node.end(Signal::KILL);
        for (colour, conf) in edits {
            server.submit(&job(colour, conf));
            version += 1;
            let assigned = || server.api.get("/v1/job/shop/allocations")[0]["JobVersion"] == version;
            wait_until("the allocation to be updated", assigned);
        }
        node.start_again();
    };

    while_offline(&[("blue", "one"), ("blue", "two"), ("red", "two")]);
    server.wait_file(&alloc, "alloc/story", "start red one\nreload two\n");
    assert!(alive(app));

    while_offline(&[("green", "two"), ("green", "three")]);
    server.wait_file(&alloc, "alloc/story", "start red one\nreload two\nstart green three\n");
    assert_eq!((alive(app), alive(side)), (false, true));
    server.cli(&["job", "stop", "shop"]).exits(0);
    server.wait_alloc("shop", "complete");
}

#[test]
fn an_agent_killed_in_mid_restart_finishes_it_and_spends_no_attempt() {
    let mut agent = agent().start();
    let (asked, gate) = (agent.dir().join("asked"), agent.dir().join("gate"));
    let linger =
        format!("touch {}; until [ -e {} ]; do sleep 0.05; done; exit 1", asked.display(), gate.display());
    let strict = "kill_timeout = \"30s\"\nrestart {\nattempts = 0\nmode = \"fail\"\n}";
    let job = |colour| job(colour, "one", &format!("trap '{linger}' INT"), strict);
    let (alloc, app, side) = launch(&agent, &job("red"));

    agent.submit(&job("blue"));
    wait_until("the task to be asked to stop", || asked.exists());
    agent.end(Signal::KILL);
    std::fs::write(&gate, "").unwrap();
    wait_until("the old process to end", || !alive(app));
    agent.start_again();

    agent.wait_deployment("shop", 1, "successful");
    assert_eq!(agent.cat(&alloc, "alloc/story"), "start red one\nstart blue one\n");
    assert!(alive(side));
    assert_eq!(last_message(&agent, &alloc, "Restart Signaled"), "Job version 1 changed env.COLOUR");
}

#[test]
fn an_agent_killed_at_any_moment_of_a_restart_starts_the_task_once() {
    let mut agent = agent().start();
    let (alloc, mut app, side) = launch(&agent, &plain("0", "one"));
    let mut story = "start 0 one\n".to_owned();
    for version in 1..=8 {
        agent.submit(&plain(&version.to_string(), "one"));
        std::thread::sleep(std::time::Duration::from_millis((version - 1) * 12));
        agent.end(Signal::KILL);
        agent.start_again();
        app = next_pid(&agent, &alloc, "app", app);
        story += &format!("start {version} one\n");
    }
    agent.wait_deployment("shop", 8, "successful");
    assert_eq!((agent.cat(&alloc, "alloc/story"), alive(side)), (story, true));
}

#[test]
fn a_restart_that_fails_is_reverted_in_the_same_allocation() {
    let agent = agent().start();
    let job = |colour| job(colour, "one", "", r#"restart { delay = "5m" }"#);
    let (alloc, _, side) = launch(&agent, &job("red"));
    agent.submit(&slow_to_trust(&job("broken")));
    agent.wait_deployment("shop", 1, "failed");
    agent.wait_deployment("shop", 2, "successful");
    assert_eq!(agent.cat(&alloc, "alloc/story"), "start red one\nstart broken one\nstart red one\n");
    assert!(alive(side));
}

#[test]
fn a_reload_that_the_task_dies_of_is_reverted() {
    let agent = agent().start();
    let job = |conf| job("red", conf, "", r#"restart { delay = "5m" }"#);
    let (alloc, _, side) = launch(&agent, &job("one"));
    agent.submit(&slow_to_trust(&job("broken")));
    agent.wait_deployment("shop", 1, "failed");
    agent.wait_deployment("shop", 2, "successful");
    assert_eq!(agent.cat(&alloc, "alloc/story"), "start red one\nreload broken\nstart red one\n");
    assert!(alive(side));
}

#[test]
fn a_reload_that_cannot_be_rendered_is_reverted_without_touching_the_process() {
    let agent = agent().start();
    let (alloc, app, _) = launch(&agent, &plain("red", "one"));
    agent.submit(&plain("red", r#"{{ parseInt \"many\" }}"#));
    agent.wait_deployment("shop", 1, "failed");
    agent.wait_deployment("shop", 2, "successful");
    assert_eq!((agent.cat(&alloc, "alloc/story").as_str(), alive(app)), ("start red one\n", true));
    assert!(last_message(&agent, &alloc, "Reloading").starts_with("Job version 1 changed template"));
    assert!(last_message(&agent, &alloc, "Reload Failed").contains("local/conf"));
}
