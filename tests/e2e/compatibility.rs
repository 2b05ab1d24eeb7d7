//! `docs/compatibility.md` against the real program. The `job`, `config` and `http` crates check their own tables.

use std::process::Command;

use serde_json::json;
use yurta_testkit::compatibility::{PRESENT, Status, Table, walk};
use yurta_testkit::{IDLE, Output, run, service, task, text};

use crate::{YURTA, agent};

fn yurta(line: &str) -> Output {
    run(Command::new(YURTA).args(line.split_whitespace()).env_clear(), "")
}

#[test]
fn the_page_lists_every_command_and_each_that_is_missing_says_so() {
    let all = walk("", &mut |command| {
        let help = yurta(&format!("{command} -help")).exits(0);
        let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let names = lines.map_while(|line| line.split_whitespace().next());
        names.filter(|name| *name != "help").map(String::from).collect()
    });
    let page = Table::read("Commands", " ");
    let is_group = |name: &str| all.iter().any(|other| other.starts_with(&format!("{name} ")));
    page.assert_lists(PRESENT, all.iter().filter(|name| !is_group(name)));
    for command in page.names(&[Status::Missing]) {
        let refused = yurta(&format!("{command} -help"));
        assert!(refused.stderr.starts_with("error: Yurta does not support"), "{command}: {}", refused.stderr);
        refused.exits(1);
    }
}

#[test]
fn the_page_lists_every_driver_and_a_job_is_warned_of_one_that_is_missing() {
    let agent = agent();
    let nowhere = json!(format!("unix://{}/no-docker", agent.dir().display()));
    let config = r#"client { options = { "driver.allowlist" = "" } }"#;
    let docker = format!("plugin \"docker\" {{ config {{ endpoint = {nowhere} }} }}");
    let agent = agent.config(config).config(&docker).env("PATH", "").start();
    agent.wait_for_node();
    let node = agent.api.get(&format!("/v1/node/{}", text(&agent.api.get("/v1/nodes")[0]["ID"])));
    let page = Table::read("Drivers", "");
    page.assert_lists(PRESENT, node["Drivers"].as_object().unwrap().keys());
    page.assert_lists(PRESENT, yurta_job::DRIVERS);
    for driver in page.names(&[Status::Missing]) {
        let job = service("web", &task("main", IDLE, "").replace("raw_exec", &driver));
        let checked = agent.cli_with(&["job", "validate", "-"], &job);
        assert!(checked.stderr.contains(&format!("Yurta has no driver {driver:?}")), "{checked:?}");
    }
}

#[test]
fn each_route_that_is_missing_names_its_feature() {
    let agent = agent().server_only().config("acl { enabled = true }").start();
    let mut api = agent.api.clone();
    api.bootstrap();
    // A route about an allocation first answers that there is no such one.
    for route in
        Table::read("Routes", "").names(&[Status::Missing]).iter().filter(|it| !it.contains("allocation"))
    {
        let (status, body) = api.request("PUT", &format!("/v1/{}", route.replace('*', "any")), "");
        assert!(status == 501 && body.contains("does not support"), "{route}: {status} {body}");
    }
}

#[test]
fn a_flag_that_is_missing_says_so_and_one_without_effect_is_logged() {
    assert!(yurta("job status -ui web").stderr.contains("`yurta ui ID`"));
    let log = agent().server_only().args(&["-encrypt", "hush", "-rejoin"]).start().log();
    assert!(
        log.contains("-encrypt has no effect") && log.contains("-rejoin has no") && !log.contains("hush"),
        "{log}"
    );
}

#[test]
fn a_configuration_is_checked_without_starting_an_agent() {
    let setup = agent().config("server { enabled = true }\nplugin_dir = \"/opt\"");
    let line = format!("config validate {}/config", setup.dir().display());
    let checked = yurta(&line);
    assert!(checked.stderr.contains("02.hcl:2:1: `plugin_dir` has no effect"), "{checked:?}");
    assert_eq!(checked.exits(0), "Configuration is valid!\n");
    assert!(!setup.dir().join("data").exists());
    let _setup = setup.config("regoin = \"eu\"");
    let refused = yurta(&line);
    assert!(refused.code == Some(1) && refused.stderr.contains("did you mean `region`"), "{refused:?}");
}
