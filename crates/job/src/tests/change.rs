use serde_json::json;

use super::*;
use crate::{Change, DiffKind, Effect, JobDiff, OnChange, compare};

/// Each case is `old -> new => effect`, with the two texts put into a job by `wrap`.
fn effects(cases: &str, wrap: impl Fn(&str) -> Job) {
    for case in cases.lines().map(str::trim_start).filter(|line| !line.is_empty()) {
        let (texts, expected) = case.split_once(" => ").unwrap();
        let (old, new) = texts.split_once("-> ").unwrap();
        let (old, new) = (wrap(old), wrap(new));
        for (old, new) in [(&old, &new), (&new, &old)] {
            let comparison = compare(old, new);
            assert_eq!(comparison.group("g", OnChange::Minimal).effect.to_string(), expected, "{case}");
            assert_eq!(comparison.is_empty(), expected == "untouched", "{case}");
            assert_eq!(
                comparison.is_empty(),
                JobDiff::for_plan(Some(old), new, OnChange::Minimal).kind == DiffKind::None,
                "{case}"
            );
        }
    }
}

#[test]
fn edits_of_a_job() {
    let cases = r#"
        -> priority = 50; type = "service" => untouched
        datacenters = ["a", "b"] -> datacenters = ["b", "a"] => untouched
        datacenters = ["a"] -> datacenters = ["a", "b"] => in place
        -> priority = 60 => in place
        -> meta { a = "" } => in place
    "#;
    effects(cases, |text| job(text, "", ""));
}

#[test]
fn edits_of_a_group() {
    let cases = r#"
        network { port "a" {}; port "b" {} } -> network { port "b" {}; port "a" {} } => untouched
        constraint { distinct_hosts = true } constraint { distinct_property = "a" } -> constraint { distinct_property = "a" } constraint { distinct_hosts = true } => untouched
        service { port = "1"; tags = ["a", "b"] } service { port = "2" } -> service { port = "2" } service { port = "1"; tags = ["b", "a"] } => untouched
        -> count = 2 => in place
        -> update { canary = 1 } => in place
        -> service { tags = ["a"] } => in place
        -> network {} => replace
        network { dns { servers = ["a", "b"] } } -> network { dns { servers = ["b", "a"] } } => replace
        -> task "u" { driver = "x" } => replace
        -> volume "v" { type = "host"; source = "s" } => replace
    "#;
    effects(cases, |text| job("", text, ""));
}

#[test]
fn a_service_with_a_token_of_its_own_does_not_move_in_place() {
    let cases = r#"
        port = "a" -> port = "b" => in place
        port = "a" -> port = "a"; cluster = "east" => in place
        port = "a"; MESH -> port = "a"; tags = ["a"]; MESH => in place
        port = "a"; MESH -> port = "b"; MESH => replace
        port = "a"; MESH -> port = "a"; cluster = "east"; MESH => replace
        port = "a"; IDENTITY -> port = "a"; cluster = "east"; IDENTITY => replace
    "#;
    effects(cases, |text| {
        let text = text.replace("MESH", "connect { native = true }");
        let text = text.replace("IDENTITY", r#"identity { aud = ["consul.io"] }"#);
        let network = r#"network { port "a" {}; port "b" {} }"#;
        job("", &format!(r#"{network} service {{ name = "s"; task = "t"; {text} }}"#), "")
    });
}

#[test]
fn edits_of_a_task() {
    let cases = r#"
        kill_timeout = "60s" -> kill_timeout = "1m" => untouched
        -> kill_timeout = "1m" => in place
        -> logs { max_files = 2 } => in place
        -> logs { disabled = true } => restart
        -> env { A = "" } => restart
        config { a = 1 } -> config { a = "1" } => restart
        config { args = ["a", "b"] } -> config { args = ["b", "a"] } => restart
        artifact { source = "a" } artifact { source = "b" } -> artifact { source = "b" } artifact { source = "a" } => restart
        -> resources { cpu = 200 } => replace
        -> lifecycle { hook = "prestart" } => replace
    "#;
    effects(cases, |text| job("", SIBLING, text));
}

#[test]
fn edits_of_templates() {
    let cases = r#"
        x one signal -> x two signal => reload
        x one restart -> x two restart => restart
        x one noop -> x two noop => restart
        x one restart -> x {{/*note*/}}one restart => in place
        x {{ signal -> x one signal => reload
        x one signal -> x two restart => restart
        x one signal -> x one signal, y one signal => restart
        x one signal, y one signal -> y one signal, x one signal => restart
    "#;
    let template = |words: &str| {
        let [file, data, mode] = words.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{words}") };
        format!("template {{ destination = {file:?}; data = {data:?}; change_mode = {mode:?} }}")
    };
    effects(cases, |text| job("", SIBLING, &text.split(',').map(template).collect::<String>()));
}

#[test]
fn stopping_is_a_change() {
    let running = job("", "", "");
    assert!(!compare(&running, &Job { stop: true, ..running.clone() }).is_empty());
}

#[test]
fn a_number_is_the_same_with_a_point() {
    let with = |number: serde_json::Value| {
        let mut job = job("", "", "");
        job.task_groups[0].tasks[0].config.insert("shares".to_owned(), number);
        job
    };
    assert!(compare(&with(json!(5)), &with(json!(5.0))).is_empty());
}

#[test]
fn an_edit_reaches_only_its_own_task_and_group() {
    let with =
        |in_task| job(r#"group "h" { task "t" { driver = "x" } }"#, r#"task "u" { driver = "x" }"#, in_task);
    let (old, new) = (with(r#"env { LOG = "info" }"#), with(r#"env { LOG = "debug" }"#));
    let comparison = compare(&old, &new);
    let change = Change {
        path: "group[g].task[t].env.LOG".to_owned(),
        field: "env.LOG".to_owned(),
        group: Some("g".to_owned()),
        task: Some("t".to_owned()),
        old: Some("info".to_owned()),
        new: Some("debug".to_owned()),
        may_hold_secrets: true,
        effect: Effect::Restart,
    };
    assert_eq!(comparison.changes, [change]);
    assert_eq!(comparison.task("g", "t").fields(), ["env.LOG"]);
    assert_eq!(comparison.task("g", "u").effect, Effect::None);
    assert_eq!(comparison.group("h", OnChange::Minimal).effect, Effect::None);
    let (old, new) = (with(""), with("leader = true"));
    assert_eq!(compare(&old, &new).group("g", OnChange::Minimal).tasks[1].effect, Effect::Replace);
}

#[test]
fn a_block_that_neither_job_has_is_not_in_the_diff() {
    let (old, new) = (job("", "", ""), job("", "", "resources { cpu = 200 }"));
    let diff = JobDiff::for_plan(Some(&old), &new, OnChange::Minimal);
    let fields = &diff.task_groups[0].tasks[0].objects[0].fields;
    assert!(fields.iter().any(|it| it.name == "CPU") && fields.iter().all(|it| it.name != "NUMA"));
}

#[test]
fn a_plan_is_in_nomads_form() {
    let old = job("", "", r#"env { A = 1; B = 1 } config { image = "x"; args = ["a"] }"#);
    let new = job("", "count = 3", r#"env { A = 2; B = 1 } config { image = "x"; args = ["b"] }"#);
    let field =
        |kind, name, old, new| json!({"Type": kind, "Name": name, "Old": old, "New": new, "Annotations": []});
    let group = json!(JobDiff::for_plan(Some(&old), &new, OnChange::Minimal))["TaskGroups"][0].take();
    assert_eq!(group["Fields"][0]["Annotations"], json!(["forces create"]));
    let config = [field("Edited", "args[0]", "a", "b"), field("None", "image", "x", "x")];
    let task = json!({
        "Type": "Edited",
        "Name": "t",
        "Fields": [field("Edited", "Env[A]", "1", "2")],
        "Objects": [{"Type": "Edited", "Name": "Config", "Fields": config, "Objects": []}],
        "Annotations": ["forces create/destroy update"],
    });
    assert_eq!(group["Tasks"], json!([task]));
    let terse = JobDiff::between(Some(&old), Some(&new), false);
    assert_eq!(terse.task_groups[0].tasks[0].objects[0].fields.len(), 1);
}

#[test]
fn annotations_follow_the_effect() {
    let (old, new) = (job("", "", ""), job("", "", r#"kill_timeout = "9s""#));
    let annotations =
        |old| JobDiff::for_plan(old, &new, OnChange::Minimal).task_groups[0].tasks[0].annotations.clone();
    assert_eq!(annotations(Some(&old)), ["forces in-place update"]);
    assert_eq!(annotations(None), ["forces create"]);
    assert_eq!(JobDiff::between(Some(&old), None, true).task_groups[0].kind, DiffKind::Deleted);
}

#[test]
fn a_diff_with_gos_nulls_is_read() {
    let json = json!({"Type": "None", "Fields": null, "TaskGroups": [{"Name": "g", "Updates": null}]});
    assert_eq!(serde_json::from_value::<JobDiff>(json).unwrap().task_groups[0].name, "g");
}
