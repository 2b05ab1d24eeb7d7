use serde_json::{Value, json};

use super::*;

/// Each error of reading and validating a file, as `line: message (label)`.
fn mistakes(text: &str) -> Vec<String> {
    let (sources, parsed) = read(text);
    let diagnostics = match parsed {
        Ok(parsed) => {
            parsed.diagnose(&admit(parsed.draft.clone(), &Context::default()).unwrap_err().errors, &[])
        }
        Err(diagnostics) => diagnostics,
    };
    let line = |found: &yurta_hcl::Diagnostic| {
        let label = found.label.as_ref().map(|label| format!(" ({label})")).unwrap_or_default();
        format!("{}: {}{label}", sources.position(found.span.unwrap()).line, found.message)
    };
    diagnostics.errors().map(line).collect()
}

fn group_json(in_job: &str, in_group: &str, in_task: &str) -> Value {
    json!(draft(&source(in_job, in_group, in_task)))["TaskGroups"][0].take()
}

#[test]
fn a_draft_has_no_defaults_but_gos_zeros() {
    let group = group_json("", "", "");
    assert_eq!(group["Count"], Value::Null);
    assert_eq!(group["Tasks"][0]["KillTimeout"], Value::Null);
    assert_eq!((&group["Tasks"][0]["User"], &group["Tasks"][0]["Leader"]), (&json!(""), &json!(false)));
}

#[test]
fn nested_settings_are_lists_of_objects() {
    let group =
        group_json("", "", r#"config { a = null; b = {x = 1}; c { x = 1 } c { x = 2 } d "e" { x = 1.5 } }"#);
    let expected = json!({"b": [{"x": 1}], "c": [{"x": 1}, {"x": 2}], "d": [{"e": [{"x": 1.5}]}]});
    assert_eq!(group["Tasks"][0]["Config"], expected);
}

#[test]
fn shorthands_become_their_long_forms() {
    let group = group_json(
        r#"vault { role = "outer" }"#,
        r#"constraint { distinct_property = "${meta.rack}"; value = 2 } network { port "a" { static = 80 } port "b" {} }"#,
        r#"identity { env = true } identity { name = "other" } scaling "mem" {}"#,
    );
    let constraint = json!({"LTarget": "${meta.rack}", "Operand": "distinct_property", "RTarget": "2"});
    assert_eq!(group["Constraints"], json!([constraint]));
    assert_eq!(group["Networks"][0]["ReservedPorts"][0]["Label"], "a");
    assert_eq!(group["Networks"][0]["DynamicPorts"][0]["Label"], "b");
    let task = &group["Tasks"][0];
    assert_eq!((&task["Identity"]["Env"], &task["Identities"][0]["Name"]), (&json!(true), &json!("other")));
    assert_eq!((&task["Vault"]["Role"], &task["Vault"]["Env"]), (&json!("outer"), &json!(true)));
    assert_eq!(task["ScalingPolicies"][0]["Type"], "vertical_mem");
}

#[test]
fn a_task_outside_a_group_gets_a_group_of_its_own() {
    let group = group_json(r#"task "solo" { driver = "docker" }"#, "", "");
    assert_eq!((&group["Name"], &group["Tasks"][0]["Name"]), (&json!("solo"), &json!("solo")));
}

#[test]
fn the_editor_has_no_say() {
    assert_eq!(draft(&format!("\u{feff}{}", SHOP.replace('\n', "\r\n"))), draft(SHOP));
}

#[test]
fn mistakes_of_reading_and_of_meaning_are_shown_together() {
    let text = r#"job "shop" {
      type = "servce"
      update { healthy_deadline = "1h" }
      group "web" {
        count = -1
        task "app" {
          drivr        = "docker"
          kill_timeout = "20"
          resources { memory = 1 }
        }
      }
    }"#;
    let expected = [
        r#"7: unknown argument `drivr` in task "app" (did you mean `driver`?)"#,
        r#"8: invalid value for `kill_timeout` (expected a duration such as "30s", "5m" or "1h30m", found the string "20")"#,
        r#"2: the job's `type` must be one of "service", "batch", "system", "sysbatch", but is "servce""#,
        r#"5: group "web": `count` must be between 0 and 4294967295, but is -1"#,
        r#"3: group "web", update: `healthy_deadline` (1h0m0s) must be less than `progress_deadline` (10m0s)"#,
        r#"9: group "web", task "app", resources: `memory` must be at least 10, but is 1"#,
    ];
    assert_eq!(mistakes(text), expected);
}

#[test]
fn blocks_must_have_their_proper_form() {
    for (in_task, expected) in [
        ("config = {}", "`config` in task \"t\" is a block, not an argument"),
        ("user {}", "`user` in task \"t\" is an argument, not a block"),
        ("logs {}; logs {}", "task \"t\" has more than one `logs`"),
        ("env = {}; env {}", "task \"t\" has more than one `env`"),
        ("env { a {} }", "`env` cannot hold blocks"),
        ("env { a = null }", "`a` in `env` is null"),
        ("logs \"x\" {}", "`logs` has a label too many"),
        ("action { command = \"x\" }", "`action` needs a name"),
        ("lifecycle {}", "`lifecycle` needs the argument `hook`"),
        ("scaling \"disk\" {}", "a task may have one `scaling \"cpu\"`"),
        ("resource {}", "unknown block `resource` in task \"t\" (did you mean `resources`?)"),
    ] {
        let found = mistakes(&source("", "", in_task));
        assert!(found[0].contains(expected), "{found:?}");
    }
}

#[test]
fn a_file_holds_exactly_one_job() {
    assert_eq!(mistakes(""), ["1: the file has no `job` block"]);
    assert!(mistakes(&SHOP.repeat(2))[0].ends_with("a file holds only one `job` block"));
}

#[test]
fn json_is_read_bare_or_wrapped_and_in_any_case() {
    let bare = json!(draft(SHOP));
    for text in [
        bare.to_string(),
        format!("\u{feff}{}", json!({"job": bare})),
        bare.to_string().replace("Tasks", "tasks"),
    ] {
        assert_eq!(admitted(&text), admitted(SHOP));
    }
}

#[test]
fn mistakes_in_json_have_lines() {
    let text = r#"{"Job": {"ID": "j", "TaskGroups": [
        {"Name": "a", "Tasks": [{"Name": "t", "Driver": "docker"}]},
        {"Name": "b", "Tasks": [{"Name": "t", "Driver": "docker",
          "KillTimeout": "5s",
          "resources": {"MemoryMB": 1}}]}]}}"#;
    let expected = [
        "4: Job.TaskGroups[1].Tasks[0].KillTimeout must be a whole number of nanoseconds, but is a string",
        r#"5: group "b", task "t", resources: `memory` must be at least 10, but is 1"#,
    ];
    assert_eq!(mistakes(text), expected);
    assert!(mistakes("{\n\"ID\": }")[0].starts_with("2: invalid JSON"));
}

#[test]
fn an_unknown_json_key_is_a_warning() {
    let mut json = json!(draft(&source("", "", "")));
    json["TaskGroups"][0]["Cuont"] = 3.into();
    let warnings = admit(serde_json::from_value(json).unwrap(), &Context::default()).unwrap().warnings;
    assert_eq!(
        crate::warnings_text(warnings),
        "1 warning:\n\n* the JSON key Job.TaskGroups[0][\"Cuont\"] is not a field of a job, and is ignored (did you mean `Count`?)"
    );
}

#[test]
fn a_stored_job_may_have_nulls_and_newer_fields() {
    let job: Job =
        serde_json::from_value(json!({"ID": "j", "Meta": null, "Priority": null, "Novel": 1})).unwrap();
    assert_eq!(job, Job { id: "j".to_owned(), ..Job::default() });
}

#[test]
fn a_flood_of_empty_blocks_is_refused() {
    let flood = json!({"Constraints": vec![json!({}); crate::MAX_BLOCKS + 1]});
    let error = serde_json::from_value::<JobDraft>(flood).unwrap_err();
    assert!(error.to_string().contains("limit of 100000 blocks"), "{error}");
}
