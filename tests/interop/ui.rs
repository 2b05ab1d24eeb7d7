//! The web UI in a real browser.

use serde_json::{Value, json};
use yurta_testkit::{Agent, items, service, task, text, wait_until};

use crate::browser::Browser;
use crate::stock_cli::nomad;

const NOTHING: [Value; 0] = [];
const DIALOG: &str = ":popover-open";

/// It prints its greeting, and another line when `local/again` appears. Its rollouts wait for [`approve`].
fn greeter() -> String {
    let script =
        "echo \"says $GREETING\"; until [ -e local/again ]; do sleep 0.1; done; echo again; exec sleep 600";
    let main = task("main", script, "env { GREETING = var.greeting }");
    let tasks =
        format!("update {{ health_check = \"manual\" }}\n{main}{}", task("side", "exec sleep 600", ""));
    format!("variable \"greeting\" {{ default = \"hello\" }}\n{}", service("shop", &tasks))
}

/// An agent with ACLs that runs the greeter.
fn cluster() -> Agent {
    let mut agent = crate::agent().config("acl { enabled = true }").start();
    agent.api.bootstrap();
    agent.submit(&greeter());
    approve(&agent, &agent.wait_alloc("shop", "running"));
    agent
}

/// Calls an allocation healthy, which ends the rollout.
fn approve(agent: &Agent, alloc: &str) {
    let deployment = || agent.api.get("/v1/job/shop/deployment");
    wait_until("the allocation to join", || deployment()["TaskGroups"]["app"]["PlacedAllocs"] == 1);
    let route = format!("/v1/deployment/allocation-health/{}", text(&deployment()["ID"]));
    agent.api.put(&route, &json!({"HealthyAllocationIDs": [alloc]}));
    wait_until("the rollout to end", || deployment()["Status"] == "successful");
}

fn token_with(agent: &Agent, name: &str, rules: &str) -> String {
    agent.api.put(&format!("/v1/acl/policy/{name}"), &json!({"Rules": rules}));
    let token = agent.api.put("/v1/acl/token", &json!({"Name": name, "Type": "client", "Policies": [name]}));
    text(&token["SecretID"]).to_owned()
}

fn signed_in(agent: &Agent, token: &str) -> Browser {
    let browser = Browser::start();
    browser.open(&agent.api.address);
    browser.fill("[name=token]", token);
    browser.press("main", "Sign in");
    browser.sees("h1", "Jobs");
    browser
}

#[test]
fn a_job_is_edited_planned_rolled_out_followed_and_reverted() {
    let agent = cluster();
    let token = token_with(&agent, "deployer", r#"namespace "default" { policy = "write" }"#);
    let browser = signed_in(&agent, &token);
    assert_eq!(browser.run("return document.cookie + localStorage.length + sessionStorage.length"), "00");
    assert!(!text(&browser.run("return document.documentElement.outerHTML")).contains(&token));

    browser.fill("[name=q]", "nope");
    browser.sees("main", "Nothing matches");
    browser.fill("[name=q]", "SHO");
    browser.press("main", "shop");
    browser.press(".tabs", "Edit");
    browser.fill("#variables", "\ngreeting = ]");
    browser.press("main", "Plan");
    browser.sees(".findings", "Variables, line 2");
    browser.sees(".code pre > .bad", "greeting = ]");

    browser.fill("#variables", r#"greeting = "<img src=x onerror=alert(1)>""#);
    browser.press("main", "Plan");
    browser.sees(".effect:has(.warn)", "main");
    browser.sees(".effect:has(.warn)", "restart");
    browser.sees(".effect:has(.quiet)", "side");
    browser.sees(".diff ins", "<img src=x");
    assert_eq!(agent.api.get("/v1/job/shop")["Version"], 0);

    browser.press("main", "Submit");
    browser.sees(".rollout.active", "Rollout of version 1");
    browser.run("window.neverReloaded = true");
    let alloc = agent.wait_alloc("shop", "running");
    approve(&agent, &alloc);
    browser.sees(".rollout", "successful");
    browser.sees(".rollout", "1 of 1 healthy");
    assert_eq!(browser.run("return window.neverReloaded"), true);

    browser.press("#allocations", "shop.app[0]");
    browser.sees(".chart[data-measure=memory] strong", "MiB");
    browser.sees("#events", "env.GREETING");
    browser.press("#task-main", "Logs");
    browser.sees("#log", "says <img src=x onerror=alert(1)>");
    agent.cli(&["alloc", "exec", "-i=false", "-task", "main", &alloc, "/bin/touch", "local/again"]).exits(0);
    browser.sees("#log", "again");
    assert_eq!(browser.run("return document.querySelector('main img')"), Value::Null);

    browser.press(".crumbs", "shop");
    browser.press(".tabs", "Versions");
    browser.sees("#version-1 .author", "deployer");
    browser.press("#version-0", "Revert to version 0…");
    browser.sees("#comparison ins", "hello");
    browser.sees("#comparison .effect", "restart");
    browser.press("#comparison", "Revert to version 0");
    browser.sees(".rollout", "Rollout of version 2");
    assert_eq!(agent.api.get("/v1/job/shop")["TaskGroups"][0]["Tasks"][0]["Env"]["GREETING"], "hello");

    approve(&agent, &alloc);
    browser.sees(".rollout", "successful");
    browser.press("#groups", "Scale");
    browser.fill(&format!("{DIALOG} [name=count]"), "2");
    browser.press(DIALOG, "Scale");
    browser.sees("#groups", "2 of 2 running");
    assert_eq!(browser.complaints(), NOTHING);
}

#[test]
fn the_log_of_a_task_that_has_ended_stays_as_it_is() {
    let agent = crate::agent().start();
    let brief = task("brief", "echo once", "lifecycle { hook = \"prestart\" }");
    agent.deploy(&service("shop", &format!("{brief}{}", task("main", "exec sleep 600", ""))));
    let (alloc, browser) = (agent.wait_alloc("shop", "running"), Browser::start());
    browser.open(&format!("{}/ui/allocations/{alloc}/brief/logs", agent.api.address));
    browser.sees("#log", "once");
    browser.sees("#log-state", "Ended");
    let fetches_after_redraw = "
        let [fetches, real] = [0, window.fetch];
        window.fetch = (url, ...rest) => { fetches += url.includes('follow'); return real(url, ...rest); };
        dispatchEvent(new Event('redrawn'));
        return new Promise(resolve => setTimeout(() => resolve(fetches)));";
    assert_eq!(browser.run(fetches_after_redraw), 0);
    let restarted =
        format!("document.getElementById('log').dataset.started = 'later';{fetches_after_redraw}");
    assert_eq!(browser.run(&restarted), 1);
}

#[test]
fn a_read_only_token_changes_nothing() {
    let agent = cluster();
    let rules = "namespace \"default\" {\npolicy = \"read\"\nvariables { path \"*\" { capabilities = [\"read\"] } }\n}
        node { policy = \"read\" }";
    agent.api.put("/v1/var/keys", &json!({"Items": {"a": "b"}}));
    agent.submit(&greeter().replace("hello", "hi"));
    let (alloc, node) = (agent.wait_alloc("shop", "running"), items(&agent.api.get("/v1/nodes")).remove(0));
    wait_until("a rollout", || agent.api.get("/v1/job/shop/deployment")["JobVersion"] == 1);
    let deployment = format!("deployments/{}", text(&agent.api.get("/v1/job/shop/deployment")["ID"]));
    let (job, alloc, node) =
        ("jobs/shop@default", format!("allocations/{alloc}"), format!("clients/{}", text(&node["ID"])));
    let browser = signed_in(&agent, &token_with(&agent, "reader", rules));

    let compared = format!("{job}/versions?from=1&to=0");
    for page in
        ["jobs", job, &compared, &format!("{job}/definition"), &alloc, &node, "variables/var/keys@default"]
    {
        browser.open(&format!("{}/ui/{page}", agent.api.address));
        let count =
            |css: &str| browser.run(&format!("return document.querySelectorAll('main {css}').length"));
        assert_ne!(count("button:disabled"), 0, "{page}");
        assert_eq!(count("form[method=post] button:enabled"), 0, "{page}");
    }
    assert_eq!(browser.complaints(), NOTHING);

    // The forms that a writer would be given are refused too.
    let state = || {
        let node = agent.api.get(&node.replace("clients", "/v1/node"));
        let alloc = agent.api.get(&alloc.replace("allocations", "/v1/allocation"));
        let status = agent.api.get("/v1/job/shop/deployment")["Status"].take();
        let index = agent.api.get("/v1/job/shop")["JobModifyIndex"].take();
        json!([
            index,
            status,
            agent.api.get("/v1/var/keys"),
            node["SchedulingEligibility"],
            alloc["DesiredStatus"]
        ])
    };
    let before = state();
    let (mut edited, index) = (agent.api.get("/v1/job/shop"), before[0].clone());
    edited["Priority"] = json!(70);
    let plain = |page, verb| (page, json!({"do": verb}));
    for (page, form) in [
        plain(job, "stop"),
        plain(job, "purge"),
        (job, json!({"do": "revert", "version": 0, "current": 1})),
        (job, json!({"do": "scale", "group": "app", "count": 3, "index": index})),
        ("jobs/run", json!({"do": "plan", "source": greeter()})),
        ("jobs/run", json!({"do": "submit", "job": edited.to_string(), "index": index})),
        plain(&deployment, "promote"),
        plain(&deployment, "pause"),
        plain(&deployment, "fail"),
        plain(&alloc, "restart"),
        plain(&alloc, "stop-alloc"),
        plain(&node, "drain"),
        plain(&node, "ineligible"),
        ("variables/new", json!({"do": "save", "path": "keys", "index": 0, "key.0": "a", "value.0": "c"})),
        ("variables/var/keys@default", json!({"do": "delete", "index": before[2]["ModifyIndex"]})),
        ("revocations", json!({"do": "forget", "id": &alloc[12..]})),
    ] {
        let post = format!("{{method: 'POST', body: new URLSearchParams({form})}}");
        let reply = browser.run(&format!("return fetch('/ui/{page}', {post}).then(reply => reply.text())"));
        assert!(text(&reply).contains("Permission denied"), "{page} {form}: {reply}");
    }
    assert_eq!(state(), before);
}

#[test]
fn the_links_that_the_stock_cli_prints_lead_to_their_pages() {
    let agent = cluster();
    let (alloc, node) = (agent.wait_alloc("shop", "running"), items(&agent.api.get("/v1/nodes")).remove(0));
    let eval = items(&agent.api.get("/v1/evaluations")).remove(0);
    let deployment = agent.api.get("/v1/job/shop/deployment");
    agent.api.put("/v1/var/a/b", &json!({"Items": {"a": "b"}}));
    let browser = Browser::start();
    for (command, heading) in [
        (&["ui", "-show-url", "-authenticate"][..], "Jobs"),
        (&["ui", "-show-url", "shop"], "shop"),
        (&["job", "status"], "Jobs"),
        (&["job", "status", "shop"], "shop"),
        (&["alloc", "status", &alloc], "shop.app[0]"),
        (&["node", "status"], "Nodes"),
        (&["node", "status", text(&node["ID"])], text(&node["Name"])),
        (&["server", "members"], "Servers"),
        (&["eval", "list"], "Evaluations"),
        (&["eval", "status", text(&eval["ID"])], &text(&eval["ID"])[..8]),
        (&["deployment", "status", text(&deployment["ID"])], "shop"),
        (&["var", "get", "-out=table", "a/b"], "a/b"),
    ] {
        let output = nomad(&agent, command, "");
        let printed = output.stderr + &output.stdout;
        let link = printed.split_whitespace().find(|word| word.starts_with(&agent.api.address));
        browser.open(link.unwrap_or_else(|| panic!("{command:?} printed no link:\n{printed}")));
        browser.sees("h1", heading);
    }
    assert_eq!(browser.complaints(), NOTHING);
}
