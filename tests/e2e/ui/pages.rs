//! What pages show, and what their forms do.

use serde_json::json;
use yurta_testkit::consul::Reply;
use yurta_testkit::{FakeVault, IDLE, items, service, task, text, wait_until};

use super::Visitor;

const RUN: &str = "/ui/jobs/run";

fn job(name: &str, in_group: &str) -> String {
    service(name, &format!("{in_group}\n{}", task("main", IDLE, "")))
}

#[test]
fn every_page_shows_through_a_node_and_keeps_text_as_text() {
    let server = crate::agent().server_only().start();
    let node = crate::agent().config("ui { label { text = \"<b>staging\" } }").node_of(&server).start();
    let script = format!("echo '<b>out'; echo '<b>file' > local/page.html; {IDLE}");
    let offer = "service {\nname = \"web\"\nprovider = \"nomad\"\ntags = [\"<b>tag\"]\n}";
    let about =
        "ui {\ndescription = \"<b>about\"\nlink {\nlabel = \"l\"\nurl = \"javascript:x\"\n}\n}\ngroup";
    node.deploy(&service("a/<b>@c", &task("main", &script, offer)).replacen("group", about, 1));
    let (alloc, id) = (node.wait_alloc("a/<b>@c", "running"), items(&node.api.get("/v1/nodes")).remove(0));
    node.wait_file(&alloc, "main/local/page.html", "<b>file\n");
    node.api.put("/v1/var/a/b", &json!({"Items": {"key": "<b>value"}}));
    let (job, alloc) = ("jobs/a%2F%3Cb%3E@c@default", format!("allocations/{alloc}"));
    let mut visitor = Visitor::of(&node);
    for (path, words) in [
        ("", "healthy"),
        (job, "&#60;b&#62;about"),
        ("jobs/a/%3Cb%3E@c@default/allocations", "Task started"),
        (&format!("{job}/versions"), "first version"),
        (&format!("{job}/deployments"), "1 of 1 healthy"),
        (&format!("{job}/evaluations"), "job-register"),
        (&format!("{job}/definition"), "raw_exec"),
        ("jobs/run?example=1", "hello"),
        (&alloc, "Started"),
        (&format!("{alloc}/main/logs"), "stderr"),
        (&format!("{alloc}/fs/main/local"), "page.html"),
        (&format!("{alloc}/fs/main/local/page.html"), "&#60;b&#62;file"),
        (&format!("{alloc}/fs/main/secrets/nomad_token"), "role=\"alert\""),
        ("clients", "20 MHz of 8 GHz"),
        (&format!("clients/{}", text(&id["ID"])), "Drain"),
        ("servers", "has a leader"),
        ("services", "&#60;b&#62;tag"),
        ("services/web@default", "dc1"),
        ("variables", "a/b"),
        ("variables/var/a/b@default", "&#60;b&#62;value"),
        ("evaluations", "complete"),
        ("revocations", "Nothing is owed"),
        ("settings/tokens", "ACLs are off"),
    ] {
        let page = visitor.get(&format!("/ui/{path}"));
        assert_eq!(page.shows(words).shows("staging").status, 200, "{path}");
        assert!(!page.text.contains("<b>") && !page.text.contains("href=\"javascript"), "{path}");
        assert!(page.header("content-security-policy").starts_with("default-src 'none'"), "{path}");
    }
    let download = visitor.get(&format!("/ui/{alloc}/fs/main/local/page.html?download=1"));
    assert_eq!(download.shows("<b>file").header("content-type"), "application/octet-stream");
    for path in ["/ui/jobs/nothing@default", "/ui/nothing", &format!("/ui/{job}/versions?from=7&to=0")] {
        assert_eq!(visitor.get(path).shows("Not found").status, 404, "{path}");
    }
    visitor.post(&format!("/ui/{job}"), &[("do", "stop")]).shows("stopped");
}

#[test]
fn the_log_of_a_task_named_fs_is_not_taken_for_a_folder() {
    let agent = crate::agent().start();
    agent.deploy(&service("files", &task("fs", IDLE, "")));
    let alloc = format!("/ui/allocations/{}", agent.wait_alloc("files", "running"));
    let (mut visitor, link) = (Visitor::of(&agent), format!("{alloc}/fs/logs?type=stdout"));
    visitor.get(&alloc).shows(&link);
    visitor.get(&link).shows("id=\"log\"");
}

#[test]
fn the_list_of_jobs_is_searched_and_paged() {
    let agent = crate::agent().server_only().start();
    let mut draft = agent.api.put("/v1/jobs/parse", &json!({"JobHCL": job("x", "")}));
    for number in 0..52 {
        (draft["ID"], draft["Name"]) = (json!(format!("job.{number:02}")), json!(null));
        agent.api.put("/v1/jobs", &json!({"Job": draft}));
    }
    let mut visitor = Visitor::of(&agent);
    let rows = |page: &super::Page| page.text.matches("<tr id=\"job-").count();
    let first = visitor.get("/");
    let second = visitor.get(&first.value_after("rel=\"next\" href=\""));
    assert_eq!((rows(&first), rows(second.shows("job.51"))), (50, 2));
    assert_eq!(rows(&visitor.get("/ui/jobs?q=B.1&type=service")), 10);
    visitor.get("/ui/jobs?q=.*%60%22").shows("Nothing matches");
    wait_until("the reason", || visitor.get("/ui/jobs/job.00").text.contains("No node is ready"));
}

#[test]
fn a_link_without_a_namespace_finds_its_job_through_a_follower() {
    let cluster = yurta_testkit::Cluster::of(3, || crate::agent().server_only());
    let agent = &cluster.servers[cluster.follower()];
    agent.api.put("/v1/namespace/shop", &json!({}));
    agent.cli_with(&["job", "run", "-detach", "-namespace=shop", "-"], &job("web", "")).exits(0);
    let mut visitor = Visitor::of(agent);
    visitor.get("/ui/jobs/web/versions").shows("/ui/jobs/web@shop/definition").shows("Version 0");
    assert_eq!(visitor.get("/ui/jobs/web@default").status, 404);
    let servers = visitor.get("/ui/servers");
    assert_eq!(servers.shows(">leader<").text.matches(">alive<").count(), 3);
}

#[test]
fn a_submission_is_of_what_was_planned_and_only_against_that() {
    let agent = crate::agent().server_only().start();
    let mut visitor = Visitor::of(&agent);
    visitor
        .post(RUN, &[("do", "plan"), ("source", &job("web", "cuont = 1"))])
        .shows("Line 6")
        .shows("cuont = 1");
    let invalid = job("web", "update { max_parallel = -1 }");
    visitor.post(RUN, &[("do", "plan"), ("source", &invalid)]).shows("Line 6");

    let source = format!("variable \"n\" {{}}\n{}", job("web", "count = var.n\nmeta { run = uuidv4() }"));
    let work = [("source", source.as_str()), ("variables", "n = 1"), ("flag.n", "2"), ("keep.n", "on")];
    let plan = visitor.post(RUN, &[&work[..], &[("do", "plan")]].concat());
    let (planned, index) = (plan.shows("2 allocations to start").field("job"), plan.field("index"));
    let submission = [&work[..], &[("do", "submit"), ("job", &planned), ("index", &index)]].concat();
    visitor.post(RUN, &submission).shows("The job is submitted.");
    assert!(planned.contains(text(&agent.api.get("/v1/job/web")["TaskGroups"][0]["Meta"]["run"])));
    let kept = agent.api.get("/v1/job/web/submission?version=0");
    assert_eq!((text(&kept["Source"]), &kept["VariableFlags"]), (source.as_str(), &json!({"n": "2"})));

    visitor.post(RUN, &submission).shows("Something changed in the meantime").shows("uuidv4()");
    assert_eq!(agent.api.get("/v1/job/web")["Version"], 0);

    let unfit = job("web", "").replace("command", "comand");
    visitor.post(RUN, &[("do", "plan"), ("source", &unfit)]).shows("<code>comand</code>");
}

#[test]
fn a_canary_is_promoted_a_job_stopped_and_a_node_drained() {
    let agent = crate::agent().start();
    agent.deploy(&job("web", ""));
    agent.submit(&job("web", "update { canary = 1 }").replace("64", "32"));
    let canary = || agent.api.get("/v1/job/web/deployment");
    wait_until("a canary", || {
        canary()["JobVersion"] == 1 && canary()["TaskGroups"]["app"]["HealthyAllocs"] == 1
    });
    let (mut visitor, page) = (Visitor::of(&agent), "/ui/jobs/web@default");
    visitor.get(page).shows("needs promotion").shows("Revert to version 0");
    let rollout = format!("/ui/deployments/{}", text(&canary()["ID"]));
    visitor.post(&rollout, &[("do", "pause")]).shows("Resume");
    visitor.post(&rollout, &[("do", "resume")]).shows("Pause");
    visitor.post(&rollout, &[("do", "promote")]).shows("The canaries are promoted.");
    assert_eq!(canary()["TaskGroups"]["app"]["Promoted"], true);

    visitor.post(page, &[("do", "stop")]).shows("Purge");
    assert_eq!(visitor.post(page, &[("do", "start"), ("current", "1")]).status, 409);
    visitor.post(page, &[("do", "start"), ("current", "2")]).shows("The job is starting.");
    assert_eq!(agent.api.get("/v1/job/web")["Stop"], false);
    visitor.get(&format!("{page}/versions?from=0&to=3")).shows("MemoryMB").shows("replace");

    let id = text(&items(&agent.api.get("/v1/nodes"))[0]["ID"]).to_owned();
    let node = format!("/ui/clients/{id}");
    visitor.post(&node, &[("do", "drain"), ("deadline", "soon")]).shows("such as 30m");
    visitor.post(&node, &[("do", "drain"), ("deadline", "1h")]).shows("The drain has begun.");
    assert!(agent.api.get(&format!("/v1/node/{id}"))["LastDrain"].is_object());
    visitor.post(&node, &[("do", "undrain")]).shows("Mark ineligible");
}

#[test]
fn a_job_is_launched_or_dispatched_from_its_parents_page() {
    let agent = crate::agent().server_only().start();
    let parent = |name, block: &str| {
        let batch = yurta_testkit::batch(name, &task("main", "true", ""));
        agent.submit(&batch.replacen("group", &format!("{block}\ngroup"), 1));
    };
    parent("nightly", "periodic { crons = [\"0 3 1 1 *\"] }");
    parent("resize", "parameterized { meta_required = [\"url\"] }");
    let mut visitor = Visitor::of(&agent);
    visitor.post("/ui/jobs/nightly", &[("do", "launch")]).shows("nightly/periodic-");
    assert_eq!(visitor.post("/ui/jobs/resize", &[("do", "dispatch"), ("meta.url", "")]).status, 400);
    let form = [("do", "dispatch"), ("meta.url", "a"), ("payload", "b")];
    visitor.post("/ui/jobs/resize", &form).shows("<h1>resize/dispatch-");
    assert!(!visitor.get("/ui/jobs").shows("on demand").text.contains("dispatch-"));
}

#[test]
fn a_parked_revocation_is_retried_and_forgotten() {
    let vault = FakeVault::start(3600);
    vault.answer(|request| request.path.ends_with("/revoke-self").then(|| Reply::new(400, "not today")));
    let agent = crate::agent().config(&vault.config()).start();
    agent.deploy(&service("app", &task("main", IDLE, "vault {}")));
    let (mut visitor, page) = (Visitor::of(&agent), "/ui/revocations");
    visitor.post("/ui/jobs/app", &[("do", "stop")]);
    wait_until("a parked entry", || visitor.get(page).text.contains("when you ask"));
    let id = visitor.get(page).shows("not today").field("id");
    visitor.post(page, &[("do", "retry"), ("id", &id)]).shows("tried again");
    wait_until("another attempt", || vault.seen("/revoke-self").len() > 1);
    visitor.post(page, &[("do", "forget"), ("id", &id)]).shows("Nothing is owed");
}

#[test]
fn a_variable_is_saved_only_over_what_was_seen() {
    let agent = crate::agent().server_only().start();
    agent.api.put("/v1/var/app", &json!({"Items": {"pem": "a\r\nb", "hidden": "hush"}}));
    let mut visitor = Visitor::of(&agent);
    let index = visitor.get("/ui/variables/new?edit=1&path=app").field("index");
    let items = [("key.0", "pem"), ("value.0", "a\r\nb"), ("key.1", "new"), ("value.1", "c\r\nd")];
    let form = [&[("do", "save"), ("path", "app"), ("index", &index)], &items[..]].concat();
    visitor.post("/ui/variables/new", &form).shows("The variable is saved.");
    assert_eq!(agent.api.get("/v1/var/app")["Items"], json!({"pem": "a\r\nb", "new": "c\nd"}));
    visitor.post("/ui/variables/new", &form).shows("Nothing was changed.");
    assert_eq!(
        visitor.post("/ui/variables/var/app@default", &[("do", "delete"), ("index", &index)]).status,
        409
    );
}

#[test]
fn a_page_that_is_asked_for_with_its_stamp_comes_when_it_has_changed() {
    let agent = crate::agent().server_only().start();
    let mut visitor = Visitor::of(&agent);
    let stamp = visitor.get("/ui/variables").value_after("data-stamp=\"");
    let waiting =
        std::thread::spawn(move || visitor.send("GET", "/ui/variables", &[("x-yurta-stamp", &stamp)], ""));
    agent.api.put("/v1/var/fresh", &json!({"Items": {"a": "b"}}));
    waiting.join().unwrap().shows("fresh");
}

#[test]
fn without_acls_other_sites_are_still_kept_out() {
    let agent = crate::agent().server_only().start();
    agent.submit(&job("web", ""));
    let (mut visitor, foreign) = (Visitor::of(&agent), [("origin", "http://127.0.0.1:1")]);
    for (path, headers) in
        [("/ui/jobs/web", &foreign[..]), ("/ui/jobs/web", &[]), ("/v1/job/web/evaluate", &foreign)]
    {
        assert_eq!(visitor.send("POST", path, headers, "do=stop").shows("another site").status, 403);
    }
    assert_eq!(
        visitor.send("GET", "/ui/jobs", &[("host", "a.example")], "").shows("ui.allowed_hosts").status,
        403
    );
    assert_eq!(agent.api.get("/v1/job/web")["Stop"], false);
}

#[test]
fn the_pages_can_be_turned_off() {
    let agent = crate::agent().config("ui { enabled = false }").server_only().start();
    assert_eq!(Visitor::of(&agent).get("/ui/jobs").shows("ui.enabled").status, 404);
    assert_eq!(agent.api.get("/v1/agent/self")["config"]["UI"]["Enabled"], false);
}

#[test]
fn a_job_that_was_migrated_is_started_from_its_page() {
    let (old, new) = (crate::agent().server_only().start(), crate::agent().server_only().start());
    old.submit(&job("web", ""));
    new.cli(&["migrate", "-apply", "-from", &old.api.address]).exits(0);
    let (mut visitor, page) = (Visitor::of(&new), "/ui/jobs/web@default");
    assert_eq!(visitor.post(page, &[("do", "start"), ("current", "7")]).status, 409);
    visitor.post(page, &[("do", "start"), ("current", "0")]).shows("The job is starting.");
    assert_eq!(new.api.get("/v1/job/web")["Stop"], false);
    assert_eq!(text(&new.api.get("/v1/job/web/submission?version=1")["Source"]), job("web", ""));
}

#[test]
fn a_job_of_several_regions_is_planned_shown_and_stopped_in_all() {
    let [west, east] =
        ["west", "east"].map(|name| crate::agent().config(&format!("region = \"{name}\"")).start());
    west.cli(&["server", "join", &east.rpc]).exits(0);
    let source = yurta_testkit::regions::everywhere(
        "web",
        &["west", "east"],
        "",
        "[ $NOMAD_REGION = west ] && exec sleep 600",
        "",
    );
    let (mut visitor, page) = (Visitor::of(&west), "/ui/jobs/web@default");
    visitor.get("/ui/regions").shows("Region east").shows("Region west");
    let plan = visitor.post(RUN, &[("do", "plan"), ("source", &source)]);
    plan.shows("effects-west").shows("effects-east");
    visitor
        .post(RUN, &[("do", "submit"), ("job", &plan.field("job")), ("index", "0")])
        .shows("id=\"regions\"");
    wait_until("east to fail", || east.api.get("/v1/job/web/deployment")["Status"] == "failed");
    visitor.get(page).shows("Unblock").shows("awaits other regions").shows("web@default?region=east");
    visitor.get(&format!("{page}?region=east")).shows("rollout failed");
    visitor.get(&format!("{page}/definition?json=1")).shows("CreateIndex");

    let blocked = west.api.get("/v1/job/web/deployment");
    visitor.post(&format!("/ui/deployments/{}", text(&blocked["ID"])), &[("do", "unblock")]);
    assert_eq!(west.api.get("/v1/job/web/deployment")["Status"], "successful");
    visitor.post(page, &[("do", "stop-all")]);
    assert_eq!([&west, &east].map(|it| it.api.get("/v1/job/web")["Stop"].take()), [true, true]);
}
