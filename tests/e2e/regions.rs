//! Federated regions, and rollouts across them.

use serde_json::{Value, json};
use yurta_testkit::regions::{ROOT, bootstrap, everywhere, federation, join, member};
use yurta_testkit::{
    Agent, Authority, Cluster, IDLE, Signal, batch, items, service, task, text, wait_for, wait_until,
};

use crate::{YURTA, agent};

const THREE: [&str; 3] = ["west", "east", "north"];
const TWO: [&str; 2] = ["west", "east"];
/// Health is set by the test, so a region runs for as long as the test needs it to.
const MANUAL: &str = "health_check = \"manual\"";

/// Waits for the deployment of a version to have this status.
#[track_caller]
fn wait_deployment(region: &Agent, job: &str, version: u64, status: &str) -> Value {
    wait_for(&format!("version {version} of {job} to be {status}"), || {
        let all = items(&region.api.try_get(&format!("/v1/job/{job}/deployments"))?);
        all.into_iter().find(|it| it["JobVersion"] == version && it["Status"] == status)
    })
}

fn declare_healthy(region: &Agent, job: &str) {
    let (deployment, alloc) = (wait_deployment(region, job, 0, "running"), region.wait_alloc(job, "running"));
    let path = format!("/v1/deployment/allocation-health/{}", text(&deployment["ID"]));
    region.api.put(&path, &json!({"HealthyAllocationIDs": [alloc]}));
}

fn new_token(region: &Agent, global: bool) -> Value {
    region.api.put("/v1/acl/token", &json!({"Type": "management", "Global": global}))
}

fn status(region: &Agent, path: &str) -> u16 {
    region.api.request("GET", path, "").0
}

#[test]
fn any_request_goes_to_the_region_that_it_names() {
    let [west, east] = federation(TWO, agent);
    let mut node = agent().config("region = \"west\"\nacl { enabled = true }").node_of(&west).start();
    node.api.token = ROOT.into();
    assert_eq!(node.api.get("/v1/regions"), json!(["east", "west"]));

    let job = service("web", &task("main", "echo in $NOMAD_REGION; exec sleep 600", ""));
    let job = job.replacen("update {", "region = \"east\"\nupdate {", 1);
    let parsed = west.api.put("/v1/jobs/parse", &json!({"JobHCL": job}));
    node.api.put("/v1/jobs", &json!({"Job": parsed}));
    let alloc = east.wait_alloc("web", "running");
    assert_eq!(status(&west, "/v1/job/web"), 404);
    wait_until("the log", || node.cli(&["alloc", "logs", "-region=east", &alloc]).stdout == "in east\n");
    let echoed = node.cli_with(&["alloc", "exec", "-region=east", &alloc, "cat"], "there and back");
    assert_eq!(echoed.exits(0), "there and back");

    assert_eq!(node.api.get("/v1/agent/self?region=east")["config"]["Region"], "west");
    let (code, reason) = node.api.request("GET", "/v1/jobs?region=mars", "");
    assert!(code == 400 && reason.contains("No path to region"), "{reason}");
    for region in [&west, &east] {
        assert_eq!(items(&region.api.get("/v1/status/peers")).len(), 1, "each region is its own cluster");
    }
}

#[test]
fn shared_objects_are_written_in_the_authoritative_region_and_outlive_it_elsewhere() {
    let [mut west, east] = federation(TWO, agent);
    east.api.put("/v1/namespace/shop", &json!({}));
    east.api.put("/v1/node/pool/big", &json!({}));
    east.api.put("/v1/acl/policy/reader", &json!({"Rules": "node { policy = \"read\" }"}));
    east.api.put("/v1/acl/role", &json!({"Name": "staff", "Policies": [{"Name": "reader"}]}));
    let token_path = |global| format!("/v1/acl/token/{}", text(&new_token(&east, global)["AccessorID"]));
    let (global, local) = (token_path(true), token_path(false));
    let shared = [
        "/v1/namespace/shop",
        "/v1/node/pool/big",
        "/v1/acl/policy/reader",
        "/v1/acl/role/name/staff",
        &global,
    ];
    for path in shared {
        assert_eq!([status(&west, path), status(&east, path)], [200, 200], "{path}");
    }
    assert_eq!([status(&west, &local), status(&east, &local)], [404, 200]);
    assert_eq!(east.api.request("DELETE", &global, "").0, 200);
    assert_eq!([status(&west, &global), status(&east, &global), status(&east, &local)], [404, 404, 200]);

    east.deploy(&service("web", &task("main", IDLE, "")).replacen(
        "update {",
        "namespace = \"shop\"\nupdate {",
        1,
    ));
    let (code, reason) = west.api.request("DELETE", "/v1/namespace/shop", "");
    assert!(code == 400 && reason.contains("in region \"east\""), "{reason}");

    west.end(Signal::KILL);
    east.deploy(&service("alone", &task("main", IDLE, "")));
    new_token(&east, false);
    assert_eq!(east.api.request("PUT", "/v1/namespace/late", "{}").0, 503);
    west.start_again();
    assert_eq!(west.api.request("DELETE", "/v1/node/pool/big", "").0, 200);
    wait_until("the deletion to arrive", || status(&east, "/v1/node/pool/big") == 404);
}

#[test]
fn a_rollout_outlives_its_token_and_disturbs_only_the_region_that_changed() {
    let [west, mut east] = federation(TWO, agent);
    let job = everywhere(
        "web",
        &TWO,
        "",
        "echo $NOMAD_META_site > local/site; echo $$ > local/pid; exec sleep 600",
        "",
    );
    east.api.token = text(&new_token(&east, false)["SecretID"]).into();
    let refused = east.cli_with(&["job", "run", "-"], &job);
    assert!(refused.stderr.contains("a global token"), "{}", refused.stderr);

    east.api.token = ROOT.into();
    let token = new_token(&east, true);
    east.api.token = text(&token["SecretID"]).into();
    east.submit(&job);
    east.api.token = ROOT.into();
    west.cli(&["acl", "token", "delete", text(&token["AccessorID"])]).exits(0);
    for (region, name) in [(&west, "west\n"), (&east, "east\n")] {
        wait_deployment(region, "web", 0, "successful");
        region.wait_file(&region.wait_alloc("web", "running"), "main/local/site", name);
    }
    west.cli_with(&["job", "plan", "-detailed-exitcode", "-"], &job).exits(0);
    west.deploy(&job);
    assert_eq!(east.api.get("/v1/job/web")["Version"], 0);

    let alloc = west.wait_alloc("web", "running");
    let (pid, edited) = (west.pid(&alloc, "main"), job.replace("site = \"east\"", "site = \"orient\""));
    let plan = west.cli_with(&["job", "plan", "-"], &edited).exits(1);
    assert!(plan.contains("Region: \"west\"") && plan.contains("Region: \"east\""), "{plan}");
    west.deploy(&edited);
    east.wait_file(&east.wait_alloc("web", "running"), "main/local/site", "orient\n");
    assert_eq!(west.pid(&alloc, "main"), pid);
    let shown = west.cli(&["job", "status", "web"]).exits(0);
    assert!(shown.lines().any(|line| line.starts_with("east ") && line.contains("successful")), "{shown}");

    let stopped = || [&west, &east].map(|region| region.api.get("/v1/job/web")["Stop"] == true);
    west.cli(&["job", "stop", "web"]).exits(0);
    assert_eq!(stopped(), [true, false]);
    west.cli(&["job", "start", "web"]).exits(0);
    assert_eq!((stopped(), east.api.get("/v1/job/web")["Version"].as_u64()), ([false, false], Some(1)));
    west.cli(&["job", "stop", "-global", "web"]).exits(0);
    assert_eq!(stopped(), [true, true]);
}

#[test]
fn a_failure_in_the_second_of_three_regions_spreads_as_on_failure_says() {
    let regions = federation(THREE, agent);
    let west = &regions[0];
    let modes = [
        ("default", "", ["blocked", "failed", "failed"]),
        ("all", "fail_all", ["failed", "failed", "failed"]),
        ("local", "fail_local", ["blocked", "failed", "blocked"]),
    ];
    modes.iter().for_each(|(job, mode, _)| west.submit(&everywhere(job, &THREE, mode, IDLE, "")));
    for (job, mode, statuses) in modes {
        regions.iter().for_each(|region| drop(wait_deployment(region, job, 0, "successful")));
        let broken = everywhere(job, &THREE, mode, "[ $NOMAD_REGION != east ] && exec sleep 600", "");
        let told = west.cli_with(&["job", "run", "-"], &broken).exits(1);
        assert_eq!(told.contains("deployment unblock -region=west"), statuses[0] == "blocked", "{told}");
        for (region, status) in regions.iter().zip(statuses) {
            wait_deployment(region, job, 1, status);
            let reverted = region.api.get(&format!("/v1/job/{job}"))["Version"] == 2;
            assert_eq!(reverted, status == "failed", "{job}");
        }
    }
    assert_eq!(items(&regions[2].api.get("/v1/job/default/allocations")).len(), 1, "north never started it");
    let blocked = wait_deployment(&regions[2], "local", 1, "blocked");
    west.cli(&["deployment", "unblock", "-region=north", text(&blocked["ID"])]).exits(0);
    wait_deployment(&regions[2], "local", 1, "successful");
    wait_deployment(west, "local", 1, "blocked");
}

#[test]
fn a_job_that_one_region_refuses_or_cannot_take_is_stored_in_none() {
    let [west, mut east] = federation(TWO, agent);
    let refusal = |job: &str, regions: &[&str]| {
        let output = west.cli_with(&["job", "run", "-"], &everywhere(job, regions, "", IDLE, ""));
        assert_eq!((output.code, status(&west, &format!("/v1/job/{job}"))), (Some(1), 404));
        output.stderr
    };
    assert!(refusal("web", &["west", "mars"]).contains("region \"mars\" did not accept it"));
    east.submit(&batch("taken", &task("main", "true", "")));
    assert!(refusal("taken", &TWO).contains("cannot update job from type"));
    east.wait_alloc("taken", "complete");
    east.end(Signal::KILL);
    assert!(refusal("web", &TWO).contains("region \"east\" did not accept it"));
}

#[test]
fn a_rollout_goes_on_when_its_leader_is_killed_and_when_a_region_comes_back() {
    let mut west = Cluster::default();
    for _ in 0..3 {
        west.add_server(member(agent(), "west").server_only().config("server { bootstrap_expect = 3 }"));
    }
    west.leader();
    bootstrap(&mut west.servers[0]);
    west.servers.iter_mut().for_each(|server| server.api.token = ROOT.into());
    west.wait_voters(3);
    let [mut east, mut north] = ["east", "north"].map(|name| member(agent(), name).start());
    join(&west.servers[0], &mut east);
    join(&west.servers[0], &mut north);
    wait_until("all regions to be known", || {
        let knows = |server: &Agent| items(&server.api.get("/v1/agent/members")["Members"]).len() == 5;
        west.servers.iter().chain([&east, &north]).all(knows)
    });

    west.servers[0].submit(&everywhere("web", &["east", "north"], "", IDLE, MANUAL));
    wait_deployment(&east, "web", 0, "running");
    let pending = wait_deployment(&north, "web", 0, "pending");
    north.cli(&["deployment", "pause", text(&pending["ID"])]).exits(1);
    north.cli(&["job", "scale", "web", "app", "2"]).exits(1);
    let leader = west.leader();
    west.servers[leader].end(Signal::KILL);
    north.end(Signal::KILL);
    declare_healthy(&east, "web");
    wait_deployment(&east, "web", 0, "blocked");
    north.start_again();
    declare_healthy(&north, "web");
    for region in [&east, &north] {
        wait_deployment(region, "web", 0, "successful");
    }
}

#[test]
fn with_tls_a_server_speaks_only_for_the_region_of_its_certificate() {
    let authority = Authority::new(YURTA);
    let start = |region: &str| {
        let tls = authority
            .block("server", region)
            .replace("http = true\n", "")
            .replace("verify_https_client = true\n", "");
        agent().config(&tls).config(&format!("region = \"{region}\"")).start()
    };
    // Without ACLs, regions need not share an authoritative one.
    let (west, east) = (start("west"), start("east"));
    west.cli(&["server", "join", &east.rpc]).exits(0);
    east.deploy(&everywhere("web", &TWO, "", IDLE, ""));
    wait_deployment(&west, "web", 0, "successful");

    let [ca, certificate, key] = authority.files("server", "east");
    let tls =
        format!("tls {{\nrpc = true\nca_file = {ca:?}\ncert_file = {certificate:?}\nkey_file = {key:?}\n}}");
    let settings = "name = \"misplaced\"\nregion = \"west\"\nserver { bootstrap_expect = 2 }";
    let misplaced = agent().server_only().config(&tls).config(settings).start();
    let refused = misplaced.cli(&["server", "join", &west.rpc]);
    assert!(
        refused.code == Some(1) && refused.stderr.contains("not for its own region"),
        "{}",
        refused.stderr
    );
    assert_eq!(items(&west.api.get("/v1/status/peers")).len(), 1);
}
