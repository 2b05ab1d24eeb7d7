//! Services in Consul, against a fake of it.

use serde_json::json;
use yurta_testkit::consul::Reply;
use yurta_testkit::{Consul, IDLE, Running, Signal, alive, items, service, task, text, wait_for, wait_until};

use crate::agent;
use crate::support::{rollout, wait_check};

fn job(in_group: &str, in_task: &str) -> String {
    service(
        "web",
        &format!("network {{\nport \"http\" {{}}\n}}\n{in_group}\n{}", task("main", IDLE, in_task)),
    )
}

fn offer(name: &str, more: &str) -> String {
    format!("service {{\nname = \"{name}\"\nport = \"http\"\n{more}\n}}\n")
}

fn check(kind: &str, more: &str) -> String {
    format!("check {{\nname = \"up\"\ntype = \"{kind}\"\ninterval = \"1s\"\ntimeout = \"30s\"\n{more}\n}}")
}

#[test]
fn a_job_waits_with_a_plain_reason_until_consul_appears() {
    let consul = Consul::fake();
    consul.set_down(true);
    let agent = agent().config(&consul.config()).start();
    agent.wait_for_node();
    let web = job(&offer("front", ""), "");
    let plan = agent.cli_with(&["job", "plan", "-"], &web).stdout;
    assert!(plan.contains("No Consul agent of version 1.8 or later"), "{plan}");
    agent.submit(&web);
    consul.set_down(false);
    consul.wait_service("front");
    let node = agent.api.get(&format!("/v1/node/{}", text(&agent.api.get("/v1/nodes")[0]["ID"])));
    assert_eq!(
        [&node["Attributes"]["consul.version"], &node["Attributes"]["consul.grpc"]],
        ["1.20.0", "8502"]
    );
}

#[test]
fn the_denylist_keeps_an_agent_away_from_consul() {
    let consul = Consul::fake();
    let mut agent = agent().config(&format!("consul {{ address = \"{}\" }}", consul.address)).start();
    agent.deploy(&job("", ""));
    agent.cli(&["job", "stop", "web"]).exits(0);
    agent.wait_alloc("web", "complete");
    agent.end(Signal::INT);
    assert_eq!(consul.seen().len(), 0);
}

#[test]
fn services_are_edited_in_place_and_leave_before_the_shutdown_delay() {
    let consul = Consul::fake();
    let agent = agent().config(&consul.config()).start();
    let web = |tag: &str| {
        let more = "meta {\nof = \"${NOMAD_GROUP_NAME}\"\n}\ntagged_addresses {\nwan = \"web.example\"\n}\nweights {\npassing = 5\n}";
        let of_task = offer("${NOMAD_TASK_NAME}-api", "") + "shutdown_delay = \"1h\"";
        job(&offer("front", &format!("tags = [\"{tag}\"]\n{more}")), &of_task)
    };
    agent.deploy(&web("a"));
    let alloc = agent.wait_alloc("web", "running");
    let (pid, front) = (agent.pid(&alloc, "main"), consul.wait_service("front"));
    assert_eq!(front["ID"], format!("_nomad-task-{alloc}-group-app-front-http"));
    assert_eq!(consul.wait_service("main-api")["ID"], format!("_nomad-task-{alloc}-main-main-api-http"));
    assert_eq!(json!([front["Meta"]["of"], front["Weights"]["Passing"]]), json!(["app", 5]));
    assert_eq!(front["TaggedAddresses"]["wan"], json!({"Address": "web.example", "Port": front["Port"]}));

    agent.deploy(&web("b"));
    assert_eq!(consul.wait_service("front")["Tags"], json!(["b"]));
    assert!(!consul.seen().iter().any(|request| request.path.contains("deregister")));

    agent.cli(&["job", "stop", "-detach", "web"]).exits(0);
    wait_until("the services to go", || {
        consul.services("front").is_empty() && consul.services("main-api").is_empty()
    });
    assert!(alive(pid));
    agent.cli(&["alloc", "stop", "-detach", "-no-shutdown-delay", &alloc]).exits(0);
}

#[test]
fn a_canary_has_its_own_tags_and_meta_until_it_is_promoted() {
    let consul = Consul::fake();
    let agent = agent().config(&consul.config()).start();
    let front = offer("front", "tags = [\"live\"]\ncanary_tags = [\"new\"]\ncanary_meta {\nis = \"new\"\n}");
    let web =
        |version| job(&format!("update {{\ncanary = 1\n}}\n{front}"), &format!("env {{\nV = {version}\n}}"));
    agent.deploy(&web(1));
    agent.submit(&web(2));
    let canary =
        wait_for("a canary", || consul.services("front").into_iter().find(|it| it["Tags"] == json!(["new"])));
    assert_eq!(canary["Meta"]["is"], "new");
    wait_until("its health", || rollout(&agent)["TaskGroups"]["app"]["HealthyAllocs"] == 1);
    agent.cli(&["job", "promote", "web"]).exits(0);
    wait_until("its tags to flip", || {
        let now = consul.wait_service("front");
        now["ID"] == canary["ID"] && now["Tags"] == json!(["live"]) && now["Meta"]["is"].is_null()
    });
}

#[test]
fn a_check_holds_a_rollout_and_later_restarts_its_task() {
    let consul = Consul::fake();
    let agent = agent().config(&consul.config()).start();
    let rules = "on_update = \"ignore_warnings\"\ncheck_restart {\nlimit = 1\ngrace = \"0s\"\nignore_warnings = true\n}";
    agent.submit(&job("restart {\ndelay = \"10ms\"\n}", &offer("front", &check("tcp", rules))));
    let alloc = agent.wait_alloc("web", "running");
    let pid = agent.pid(&alloc, "main");
    consul.wait_service("front");
    wait_check(&agent, &alloc, "pending");
    assert_eq!(rollout(&agent)["Status"], "running");
    consul.set_checks("up", "warning");
    wait_until("the rollout", || rollout(&agent)["Status"] == "successful");
    assert!(agent.cli(&["alloc", "checks", &alloc]).exits(0).contains("it is warning"));
    assert!(alive(pid));

    consul.set_checks("up", "critical");
    agent.wait_event(&alloc, "main", "check \"up\" unhealthy");
    wait_until("another process", || agent.pid(&alloc, "main") != pid);
    wait_until("a check without the old result", || consul.checks("up").iter().any(|it| it["Output"] == ""));
    assert_eq!(agent.task_state(&alloc, "main")["Restarts"], 1);
}

#[test]
fn a_script_runs_in_its_task_and_reports_to_consul() {
    let consul = Consul::fake();
    let agent = agent().config(&consul.config()).start();
    let script = r#"task = "main"
        command = "/bin/sh"
        args = ["-c", "echo in $NOMAD_TASK_NAME; test ! -e ${NOMAD_TASK_DIR}/sick"]"#;
    agent.deploy(&job(&offer("front", &check("script", script)), ""));
    assert_eq!(
        json!([consul.checks("up")[0]["Status"], consul.checks("up")[0]["Output"]]),
        json!(["passing", "in main\n"])
    );
    let alloc = agent.wait_alloc("web", "running");
    std::fs::write(agent.dir().join(format!("data/alloc/{alloc}/main/local/sick")), "").unwrap();
    wait_until("a warning", || consul.checks("up")[0]["Status"] == "warning");
}

#[test]
fn an_outage_holds_up_neither_a_start_nor_a_stop() {
    let consul = Consul::fake();
    let agent = agent().config(&consul.config()).start();
    agent.deploy(&job(&offer("old", ""), ""));
    consul.set_down(true);
    agent.cli(&["job", "stop", "-detach", "web"]).exits(0);
    agent.wait_alloc("web", "complete");
    agent.submit(&job(&offer("new", ""), ""));
    let alloc = agent.wait_alloc("web", "running");
    agent.wait_event(&alloc, "main", "Waiting for Consul to take service \"new\"");
    assert_eq!(rollout(&agent)["Status"], "running");

    consul.set_down(false);
    wait_until("the rollout", || rollout(&agent)["Status"] == "successful");
    assert_eq!((consul.services("old").len(), consul.services("new").len()), (0, 1));
    assert_eq!(agent.log().matches("out of step with Consul").count(), 1);
    assert_eq!(agent.log().matches("in step with Consul again").count(), 1);
}

#[test]
fn a_refused_service_says_why_and_holds_up_no_other() {
    let consul = Consul::fake();
    consul
        .answer(|request| (request.json()["Name"] == "secret").then(|| Reply::new(403, "Permission denied")));
    let agent = agent().config(&consul.config()).start();
    agent.submit(&job(&(offer("secret", "") + &offer("welcome", "")), ""));
    agent.wait_event(&agent.wait_alloc("web", "running"), "main", "403: Permission denied");
    consul.wait_service("welcome");
}

#[test]
fn a_restarted_agent_keeps_its_services_and_removes_only_its_own_leftovers() {
    let consul = Consul::fake();
    let mut agent = agent().config(&consul.config()).start();
    agent.deploy(&job(&offer("front", ""), &offer("api", "")));
    let meta = consul.wait_service("front")["Meta"].take();
    agent.end(Signal::INT);
    let register = |body| consul.call("PUT", "/v1/agent/service/register", &body);
    register(json!({"ID": "_nomad-task-gone", "Name": "leftover", "Meta": meta}));
    register(json!({"ID": "_nomad-task-other", "Name": "foreign", "Meta": {"external-source": "nomad"}}));

    agent.start_again();
    wait_until("the leftover to go", || consul.services("leftover").is_empty());
    wait_until("both services to be sent again", || {
        consul.seen().iter().filter(|request| request.path.ends_with("/register")).count() >= 4
    });
    assert_eq!(consul.seen().iter().filter(|request| request.path.contains("/deregister/")).count(), 1);

    // A node that lost its attributes would have to give the allocation up at the next edit.
    agent.end(Signal::KILL);
    consul.set_down(true);
    agent.start_again();
    let alloc = agent.wait_alloc("web", "running");
    agent.submit(&job(&offer("front", "tags = [\"b\"]"), &offer("api", "")));
    agent.wait_event(&alloc, "main", "Waiting for Consul");
    consul.set_down(false);
    wait_until("the new tag", || consul.wait_service("front")["Tags"] == json!(["b"]));
    assert_eq!(agent.wait_alloc("web", "running"), alloc);
}

#[test]
fn agents_advertise_themselves_and_a_node_finds_its_server() {
    let consul = Consul::fake();
    let config = consul.config() + "consul {\nauto_advertise = true\ntags = [\"blue\"]\n}";
    let mut node = agent().config(&config).node_only().start();
    let server = agent().config(&config).server_only().start();
    server.wait_for_node();
    wait_until("the server's services", || consul.services("nomad").len() == 3);
    assert_eq!(consul.wait_service("nomad-client")["Tags"], json!(["http", "blue"]));
    let url = format!("{}/v1/agent/health?type=server", server.api.address);
    assert_eq!(consul.checks("Nomad Server HTTP Check")[0]["HTTP"], url);
    node.end(Signal::INT);
    assert_eq!((consul.services("nomad-client").len(), consul.services("nomad").len()), (0, 3));
}

#[test]
fn servers_find_each_other() {
    let consul = Consul::fake();
    let config = consul.config() + "consul {\nauto_advertise = true\n}\nserver {\nbootstrap_expect = 3\n}";
    let start = |name| agent().config(&config).config(&format!("name = \"{name}\"")).server_only().start();
    let servers = ["a", "b", "c"].map(start);
    wait_until("three peers", || {
        servers[0].api.try_get("/v1/status/peers").is_some_and(|it| items(&it).len() == 3)
    });
}

#[test]
fn a_service_goes_to_the_cluster_and_the_namespace_that_its_group_names() {
    let (default, east) = (Consul::fake(), Consul::fake());
    default.set_down(true);
    let block = format!("consul {{\nname = \"east\"\naddress = \"{}\"\n}}", east.address);
    let agent = agent().config(&default.config()).config(&block).start();
    agent.deploy(&job(
        &format!("consul {{\ncluster = \"east\"\nnamespace = \"shop\"\n}}\n{}", offer("front", "")),
        "",
    ));
    let sent = east.seen().into_iter().find(|request| request.json()["Name"] == "front").unwrap();
    assert_eq!((sent.parameter("ns"), sent.token.as_str()), (Some("shop"), ""));
}

#[test]
fn a_flag_wins_over_the_block() {
    let consul = Consul::fake();
    let setup = agent().config(&consul.config()).server_only();
    let mut command = setup.command();
    command.args(["-consul-auto-advertise", "-consul-server-service-name", "yurta", "-consul-token=flag"]);
    let _agent = Running::start(&mut command, &setup.dir().join("log"));
    wait_until("its services", || consul.services("yurta").len() == 3);
    assert!(consul.seen().iter().all(|request| request.token == "flag"));
}
