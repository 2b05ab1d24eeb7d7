//! Job files in HCL's JSON syntax.

use serde_json::{Value, json};

use super::*;

fn parse(text: &str) -> Result<JobDraft, String> {
    let mut sources = Sources::new();
    let file = sources.add("test", text);
    let parsed = parse_hcl(&sources, file, &Inputs::default(), &Sandbox { random: || [0; 16] });
    parsed.map(|parsed| parsed.draft).map_err(|errors| errors.render(&sources, Style::Plain))
}

fn with_task(task: Value) -> String {
    format!("{:#}", json!({"job": {"j": {"task": {"t": task}}}}))
}

#[test]
fn it_is_the_same_job_as_in_the_native_syntax() {
    let file = json!({
        "variable": {
            "names": {"type": "list(string)", "default": ["a", "b"]},
            "n": {"default": 2, "validation": {"condition": "${var.n > 1}", "error_message": "Too few."}},
        },
        "variables": {"literal": "${as written}"},
        "locals": {"key": "k${local.later}", "later": "${var.n}"},
        "job": [{"j": {
            "//": "a comment",
            "meta": {"${local.key}": "${var.literal}"},
            "constraint": [{"distinct_hosts": true}, {"attribute": "${attr.x}", "version": "> 1"}],
            "group": {"g": [{
                "count": "${var.n}",
                "restart": null,
                "network": {"port": {"db": {"static": 22}, "http": {}}},
                "dynamic": {"task": {"for_each": "${var.names}", "iterator": "it", "labels": ["${it.value}"], "content": {
                    "driver": "docker", "config": {"image": "x"}, "scaling": {"cpu": {"max": 3}},
                }}},
            }]},
        }}],
    });
    let task = |name| {
        format!(
            r#"task "{name}" {{ driver = "docker"; config {{ image = "x" }}; scaling "cpu" {{ max = 3 }} }}"#
        )
    };
    let native = source(
        r#"meta = { k2 = "$${as@written}" }; constraint { distinct_hosts = true }; constraint { attribute = "${attr.x}"; version = "> 1" }"#,
        &format!(
            r#"count = 2; network {{ port "db" {{ static = 22 }}; port "http" {{}} }}; {}; {}"#,
            task("a"),
            task("b")
        ),
        "",
    );
    let mut expected = draft(&native.replace('@', " "));
    expected.task_groups.as_mut().unwrap()[0].tasks.as_mut().unwrap().pop();
    assert_eq!(json!(parse(&file.to_string()).unwrap()), json!(expected));
}

#[test]
fn escapes_do_not_disturb_what_is_left_for_the_node() {
    let text =
        with_task(json!({"env": {"A": "é\n\"${upper(\"a\")} ${meta[\"a-b\"]} $${q} ${NOMAD_PORT_http}"}}));
    let job = json!(parse(&text.replace('é', r"\u00e9")).unwrap());
    assert_eq!(
        job["TaskGroups"][0]["Tasks"][0]["Env"]["A"],
        "é\n\"A ${meta[\"a-b\"]} ${q} ${NOMAD_PORT_http}"
    );
}

#[test]
fn a_mistake_has_its_line_and_the_way_out() {
    for (text, words) in [
        (with_task(json!({"usre": "x"})), ["test:6:", "did you mean `user`"]),
        (with_task(json!({"user": "\n\"é${1 +}"})), ["test:6:", "expected"]),
        (with_task(json!({"user": "${"})), ["test:6:", "expected"]),
        (with_task(json!("web")), ["test:5:", "a block's name is a key"]),
        (r#"{"job": {"j": {"type": "a", "type": "b"}}}"#.into(), ["test:1:", "`type` is set twice"]),
        (r#"{"Job": {"ID": "j"}}"#.into(), ["test:1:", "pass -json"]),
        (with_task(json!({"user": format!("${{{}", "(".repeat(500))})), ["test:6:", "128 levels"]),
    ] {
        let report = parse(&text).unwrap_err();
        assert!(words.iter().all(|word| report.contains(word)), "{report}");
    }
}
