//! The `docker` driver on a real engine.

use serde_json::{Value, json};
use yurta_testkit::{Agent, Api, Signal, batch, items, service, text, wait_for, wait_until};

use crate::images::{Image, PASSWORD, Registry, USER, docker};

pub(crate) fn docker_agent() -> Agent {
    crate::agent().config("client {\noptions = { \"driver.allowlist\" = \"docker,raw_exec\" }\n}").start()
}

pub(crate) fn container(image: &Image, script: &str, in_config: &str, in_resources: &str) -> String {
    let (image, args) = (&image.0, json!(["sh", "-c", script]));
    format!(
        "task \"main\" {{\ndriver = \"docker\"\nkill_timeout = \"1s\"\nconfig {{\nimage = \"{image}\"\nargs = {args}\n{in_config}\n}}\n\
         resources {{\ncpu = 100\nmemory = 64\n{in_resources}\n}}\n}}"
    )
}

/// The containers of an allocation, running or not, as the engine describes them.
pub(crate) fn containers(alloc: &str) -> Vec<Value> {
    let ids = docker(&["ps", "--all", "--quiet", "--filter", &format!("name={alloc}")]).exits(0);
    let describe = |id| serde_json::from_str::<Value>(&docker(&["inspect", id]).stdout).ok();
    ids.lines().filter_map(describe).flat_map(|list| items(&list)).collect()
}

fn fetch(port: &Value) -> String {
    let page = || Api::new(&format!("http://127.0.0.1:{port}")).try_request("GET", "/image", "");
    wait_for("the container's web server", page).1
}

#[test]
fn a_job_in_its_own_namespace_and_datacenter_runs_as_a_container_with_its_limits() {
    let image = Image::new("yurta-test-limits");
    let agent = crate::agent()
        .config("datacenter = \"east-1a\"\nclient {\noptions = { \"driver.allowlist\" = \"docker\" }\n}")
        .start();
    agent.cli(&["namespace", "apply", "system"]).exits(0);
    let job = service("idle", &container(&image, "echo $NOMAD_TASK_DIR; exec tail -f /dev/null", "", ""));
    agent.deploy(&job.replacen('\n', "\ndatacenters = [\"east-1a\"]\nnamespace = \"system\"\n", 1));
    let alloc = agent.wait_alloc("idle", "running");

    let [container] = &containers(&alloc)[..] else { panic!("expected one container") };
    assert_eq!(container["State"]["Running"], true);
    assert_eq!(
        (&container["HostConfig"]["Memory"], &container["HostConfig"]["CpuShares"]),
        (&json!(64 << 20), &json!(100))
    );
    agent.wait_file(&alloc, "alloc/logs/main.stdout.0", "/local\n");
    let exec = ["alloc", "exec", "-namespace=system", "-i=false", "-t=false", &alloc, "cat", "/etc/image"];
    assert_eq!(agent.cli(&exec).exits(0).trim(), image.0);

    agent.cli(&["job", "stop", "-namespace=system", "idle"]).exits(0);
    wait_until("the container to be removed", || containers(&alloc).is_empty());
}

#[test]
fn an_image_is_pulled_with_the_right_password_only() {
    let registry = Registry::start();
    let image = registry.publish("private/app");
    let agent = docker_agent();
    let job = |name, password| {
        let auth = format!("auth {{\nusername = \"{USER}\"\npassword = \"{password}\"\n}}");
        batch(name, &container(&image, "cat /etc/image", &auth, ""))
    };
    agent.submit(&job("refused", "a-wrong-guess"));
    let refused = agent.wait_alloc("refused", "failed");
    let message = text(&agent.events(&refused, "main", "Driver Failure")[0]["DisplayMessage"]).to_owned();
    assert!(message.contains(&image.0) && !message.contains("a-wrong-guess"), "{message}");

    agent.submit(&job("admitted", PASSWORD));
    let admitted = agent.wait_alloc("admitted", "complete");
    assert_eq!(agent.cli(&["alloc", "logs", &admitted]).exits(0).trim(), image.0);
}

#[test]
fn ports_are_published_in_the_new_style_and_the_old() {
    let (image, agent) = (Image::new("yurta-test-ports"), docker_agent());
    let serve = "exec httpd -f -p 8080 -h /etc";
    let network = "network {\nport \"http\" { to = 8080 }\n}";
    agent.deploy(&service(
        "new",
        &format!("{network}\n{}", container(&image, serve, "ports = [\"http\"]", "")),
    ));
    agent.deploy(&service(
        "old",
        &container(&image, serve, "port_map { http = 8080 }", "network {\nport \"http\" {}\n}"),
    ));
    let given = |job| {
        agent.api.get(&format!("/v1/allocation/{}", agent.wait_alloc(job, "running")))["AllocatedResources"]
            .take()
    };
    assert_eq!(fetch(&given("new")["Shared"]["Ports"][0]["Value"]).trim(), image.0);
    assert_eq!(
        fetch(&given("old")["Tasks"]["main"]["Networks"][0]["DynamicPorts"][0]["Value"]).trim(),
        image.0
    );
}

#[test]
fn a_container_that_ends_while_its_agent_is_dead_loses_neither_output_nor_exit_code() {
    let (image, mut agent) = (Image::new("yurta-test-crash"), docker_agent());
    let script = "echo before; until [ -e /local/gate ]; do sleep 0.1; done; echo during; exit 42";
    agent.submit(&batch("once", &container(&image, script, "", "")));
    let alloc = agent.wait_alloc("once", "running");
    agent.wait_file(&alloc, "alloc/logs/main.stdout.0", "before\n");

    agent.end(Signal::KILL);
    std::fs::write(agent.dir().join(format!("data/alloc/{alloc}/main/local/gate")), "").unwrap();
    wait_until("the container to end", || containers(&alloc)[0]["State"]["Running"] == false);
    agent.start_again();

    assert_eq!(agent.wait_alloc("once", "failed"), alloc);
    assert_eq!(agent.events(&alloc, "main", "Terminated")[0]["ExitCode"], 42);
    assert_eq!(agent.cat(&alloc, "alloc/logs/main.stdout.0"), "before\nduring\n");
    wait_until("the container to be removed", || containers(&alloc).is_empty());
}

#[test]
fn running_out_of_memory_is_reported_as_that() {
    let (image, agent) = (Image::new("yurta-test-memory"), docker_agent());
    agent.submit(&batch("greedy", &container(&image, "exec tail /dev/zero", "", "")));
    let alloc = agent.wait_alloc("greedy", "failed");
    assert_eq!(agent.events(&alloc, "main", "Terminated")[0]["Details"]["oom_killed"], "true");
}

#[test]
fn a_burst_is_copied_whole_or_its_log_says_that_it_was_not() {
    let (image, agent) = (Image::new("yurta-test-burst"), docker_agent());
    let script = "echo 0; until [ -s /alloc/logs/main.stdout.0 ]; do sleep 0.1; done; seq 300000";
    agent.submit(&batch("burst", &container(&image, script, "", "")));
    let alloc = agent.wait_alloc("burst", "complete");
    let is_whole = agent.cat(&alloc, "alloc/logs/main.stdout.0").lines().count() == 300_001;
    assert!(is_whole || agent.cat(&alloc, "alloc/logs/main.stderr.0").contains("may be missing"));
}
