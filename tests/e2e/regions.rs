//! Federated regions, and rollouts across them.

use serde_json::{Value, json};
use yurta_testkit::regions::{ROOT, bootstrap, broken_in_east, everywhere, federation, join, member};
use yurta_testkit::{
    Agent, Authority, Cluster, IDLE, Running, Signal, batch, items, service, task, text, wait_until,
};

use crate::{YURTA, agent};

const THREE: [&str; 3] = ["west", "east", "north"];
const TWO: [&str; 2] = ["west", "east"];
/// Health is set by the test, so a region runs for as long as the test needs it to.
const MANUAL: &str = "health_check = \"manual\"";

fn declare_healthy(region: &Agent, job: &str) {
    let (deployment, alloc) = (region.wait_deployment(job, 0, "running"), region.wait_alloc(job, "running"));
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

    let index = east.api.put("/v1/var/a", &json!({"Items": {"n": "1"}}))["ModifyIndex"].take();
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| node.api.get(&format!("/v1/var/a?region=east&index={index}")));
        east.api.put("/v1/var/a", &json!({"Items": {"n": "2"}}));
        assert_eq!(waiting.join().unwrap()["Items"]["n"], "2");
    });
    let mut events =
        node.command(YURTA.as_ref(), &["operator", "api", "/v1/event/stream?region=east&topic=Job"]);
    let events = Running::start(&mut events, &node.dir().join("events"));
    let mut round = 0;
    wait_until("an event of the other region", || {
        round += 1;
        east.api.put("/v1/job/web/versions/mark/tag", &json!({"Description": round.to_string()}));
        events.output().contains("\"Key\":\"web\"")
    });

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
    let method = json!({
        "Name": "sso", "Type": "JWT", "TokenLocality": "global", "MaxTokenTTL": "1h",
        "Config": {"JWKSURL": "http://127.0.0.1:1/keys"},
    });
    east.api.put("/v1/acl/auth-method", &method);
    let rule = json!({"AuthMethod": "sso", "BindType": "role", "BindName": "staff"});
    let rule = format!("/v1/acl/binding-rule/{}", text(&east.api.put("/v1/acl/binding-rule", &rule)["ID"]));
    let token_path = |global| format!("/v1/acl/token/{}", text(&new_token(&east, global)["AccessorID"]));
    let (global, local) = (token_path(true), token_path(false));
    let shared = [
        "/v1/namespace/shop",
        "/v1/node/pool/big",
        "/v1/acl/policy/reader",
        "/v1/acl/role/name/staff",
        "/v1/acl/auth-method/sso",
        &rule,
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
        region.wait_deployment("web", 0, "successful");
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
    let owned = "{\nsite = \"orient\"\nowner = \"me\"\n}";
    let unseen = west.cli_with(&["job", "run", "-"], &edited.replace("{ site = \"orient\" }", owned));
    assert!(unseen.stderr.contains("in region \"east\", running tasks (app.main) keep"), "{unseen:?}");
    unseen.exits(0);
    let shown = west.cli(&["job", "status", "web"]).exits(0);
    assert!(shown.lines().any(|line| line.starts_with("east ") && line.contains("successful")), "{shown}");

    let stopped = || [&west, &east].map(|region| region.api.get("/v1/job/web")["Stop"] == true);
    west.cli(&["job", "stop", "web"]).exits(0);
    assert_eq!(stopped(), [true, false]);
    west.cli(&["job", "start", "web"]).exits(0);
    assert_eq!((stopped(), east.api.get("/v1/job/web")["Version"].as_u64()), ([false, false], Some(2)));
    west.cli(&["job", "stop", "-global", "web"]).exits(0);
    assert_eq!(stopped(), [true, true]);
    east.cli(&["job", "stop", "-global", "-purge", "web"]).exits(0);
    assert_eq!([status(&west, "/v1/job/web"), status(&east, "/v1/job/web")], [404, 404]);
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
        regions.iter().for_each(|region| drop(region.wait_deployment(job, 0, "successful")));
        let broken = broken_in_east(job, &THREE, mode);
        let told = west.cli_with(&["job", "run", "-"], &broken).exits(1);
        assert_eq!(told.contains("deployment unblock -region=west"), statuses[0] == "blocked", "{told}");
        for (region, status) in regions.iter().zip(statuses) {
            region.wait_deployment(job, 1, status);
            let reverted = region.api.get(&format!("/v1/job/{job}"))["Version"] == 2;
            assert_eq!(reverted, status == "failed", "{job}");
        }
    }
    assert_eq!(items(&regions[2].api.get("/v1/job/default/allocations")).len(), 1, "north never started it");
    let blocked = regions[2].wait_deployment("local", 1, "blocked");
    west.cli(&["deployment", "unblock", "-region=north", text(&blocked["ID"])]).exits(0);
    regions[2].wait_deployment("local", 1, "successful");
    west.wait_deployment("local", 1, "blocked");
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
    east.wait_deployment("web", 0, "running");
    let pending = north.wait_deployment("web", 0, "pending");
    north.cli(&["deployment", "pause", text(&pending["ID"])]).exits(1);
    north.cli(&["job", "scale", "web", "app", "2"]).exits(1);
    let leader = west.leader();
    west.servers[leader].end(Signal::KILL);
    north.end(Signal::KILL);
    declare_healthy(&east, "web");
    east.wait_deployment("web", 0, "blocked");
    north.start_again();
    declare_healthy(&north, "web");
    for region in [&east, &north] {
        region.wait_deployment("web", 0, "successful");
    }
}

#[test]
fn with_tls_a_server_speaks_only_for_the_region_of_its_certificate() {
    let authority = Authority::new(YURTA);
    let start = |region: &str| {
        let tls = authority.rpc_block("server", region);
        agent().config(&tls).config(&format!("region = \"{region}\"")).start()
    };
    // Without ACLs, regions need not share an authoritative one.
    let (west, east) = (start("west"), start("east"));
    west.cli(&["server", "join", &east.rpc]).exits(0);
    east.deploy(&everywhere("web", &TWO, "", IDLE, ""));
    west.wait_deployment("web", 0, "successful");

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

#[test]
fn an_index_is_checked_in_the_region_that_is_asked_whatever_region_the_file_names() {
    let [west, east] = federation(TWO, agent);
    let job = everywhere("web", &TWO, "", IDLE, "").replacen('\n', "\nregion = \"west\"\n", 1);
    west.deploy(&job);
    east.cli(&["job", "stop", "-detach", "web"]).exits(0);
    let index = format!("-check-index={}", east.api.get("/v1/job/web")["JobModifyIndex"]);
    west.cli_with(&["job", "run", "-detach", "-region=east", &index, "-"], &job).exits(0);
}

/// `job` with a `multiregion` block, in which each region has these lines.
fn spanning(job: &str, in_west: &str, in_east: &str) -> String {
    let regions = format!("region \"west\" {{\n{in_west}\n}}\nregion \"east\" {{\n{in_east}\n}}");
    job.replacen('\n', &format!("\nmultiregion {{\nstrategy {{ max_parallel = 1 }}\n{regions}\n}}\n"), 1)
}

#[test]
fn canaries_are_promoted_and_versions_reverted_in_each_region_by_itself() {
    let [west, east] = federation(TWO, agent);
    let release = |name| everywhere("web", &TWO, "", &format!("echo {name}; {IDLE}"), "canary = 1");
    west.deploy(&release("v1"));
    west.submit(&release("v2"));
    west.wait_deployment("web", 1, "running");
    assert_eq!(items(&west.api.get("/v1/acl/tokens")).len(), 1, "the rollout's credential is no token");
    east.wait_deployment("web", 1, "pending");
    for (region, name) in [(&west, "-region=west"), (&east, "-region=east")] {
        wait_until("a healthy canary", || {
            region.api.get("/v1/job/web/deployment")["TaskGroups"]["app"]["HealthyAllocs"] == 1
        });
        region.wait_allocs("web", "running", 2);
        west.cli(&["job", "promote", "-detach", name, "web"]).exits(0);
    }
    for region in [&west, &east] {
        region.wait_deployment("web", 1, "successful");
        region.wait_alloc("web", "running");
    }
    west.cli(&["job", "revert", "-detach", "-region=east", "web", "0"]).exits(0);
    assert_eq!(east.wait_deployment("web", 2, "running")["IsMultiregion"], false);
    assert_eq!(west.api.get("/v1/job/web")["Version"], 1);
}

#[test]
fn batch_work_runs_again_only_where_it_changed_and_launches_stay_in_their_region() {
    let [west, east] = federation(TWO, agent);
    let job = batch("once", &task("main", "echo $NOMAD_META_day", ""));
    west.deploy(&spanning(&job, "", "meta { day = 1 }"));
    let done = [&west, &east].map(|region| region.wait_alloc("once", "complete"));
    west.deploy(&spanning(&job, "", "meta { day = 2 }"));
    east.wait_allocs("once", "complete", 2);
    let allocs = items(&west.api.get("/v1/job/once/allocations"));
    assert_eq!(allocs.iter().map(|alloc| text(&alloc["ID"])).collect::<Vec<_>>(), [&done[0]]);

    let nowhere = spanning(&batch("lost", &task("main", "true", "")), "", "datacenters = [\"moon\"]");
    let told = west.cli_with(&["job", "run", "-"], &nowhere).exits(2);
    assert!(told.contains("Region \"east\": Evaluation") && told.contains("failed to place"), "{told}");

    for (name, block, launch) in [
        ("called", "parameterized {}", &["job", "dispatch"][..]),
        ("timed", "periodic { crons = [\"0 0 1 1 *\"] }", &["job", "periodic", "force"]),
    ] {
        let job = batch(name, &task("main", "true", "")).replacen('\n', &format!("\n{block}\n"), 1);
        west.submit(&spanning(&job, "", ""));
        west.cli(&[launch, &["-region=east", "-detach", name]].concat()).exits(0);
        let children = |region: &Agent| items(&region.api.get(&format!("/v1/jobs?prefix={name}/")));
        assert_eq!([children(&west).len(), children(&east).len()], [0, 1]);
        east.wait_alloc(text(&children(&east)[0]["ID"]), "complete");
        assert_eq!(east.api.get(&format!("/v1/job/{name}/evaluations")), json!([]));
    }
}

#[test]
fn drift_and_packs_cover_every_region() {
    let [west, east] = federation(TWO, agent);
    let job = spanning(&service("web", &format!("count = 0\n{}", task("main", IDLE, ""))), "", "count = 2");
    std::fs::create_dir_all(west.dir().join("shop/templates")).unwrap();
    let write = |name: &str, text: &str| std::fs::write(west.dir().join(name), text).unwrap();
    let run = |line: &str| west.cli(&line.split(' ').collect::<Vec<_>>());
    let counts = || [&west, &east].map(|it| it.api.get("/v1/job/web")["TaskGroups"][0]["Count"].take());

    write("web.nomad.hcl", &job);
    assert!(run("job drift web.nomad.hcl").exits(2).contains("Drift in 1 of 1 job."));
    west.deploy(&job);
    run("job drift web.nomad.hcl").exits(0);
    run("job scale -region=east web 3").exits(0);
    let report = run("job drift web.nomad.hcl").exits(2);
    assert!(report.contains("of region \"east\" differs") && !report.contains("\"west\""), "{report}");
    run("job drift -preserve-counts web.nomad.hcl").exits(0);

    write("shop/metadata.hcl", "pack { name = \"shop\" }");
    write("shop/templates/web.nomad.tpl", &job);
    run("pack run -deploy-override -preserve-counts shop").exits(0);
    assert_eq!(counts(), [1, 3]);
    run("pack plan -preserve-counts shop").exits(0);
    assert!(run("pack plan shop").exits(1).contains("Region: \"east\""));
    run("pack run shop").exits(0);
    assert_eq!(counts(), [1, 2]);
    run("pack plan -region=east shop").exits(0);

    write("shop/templates/web.nomad.tpl", &service("other", &task("main", IDLE, "")));
    run("pack run -detach shop").exits(0);
    assert_eq!([&west, &east].map(|it| it.api.get("/v1/job/web")["Stop"].take()), [true, true]);
}
