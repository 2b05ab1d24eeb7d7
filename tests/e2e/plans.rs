//! What the command line says about an edit, before and after it is made.

use yurta_testkit::{IDLE, alive, service, task, wait_until};

use crate::agent;

fn job(count: u32, owner: &str, password: &str) -> String {
    let app = task("app", IDLE, &format!("env {{\nPASSWORD = \"{password}\"\n}}"));
    service(
        "shop",
        &format!("count = {count}\nmeta {{\nowner = \"{owner}\"\n}}\n{app}\n{}", task("side", IDLE, "")),
    )
}

#[track_caller]
fn has_line(text: &str, words: &str) {
    let found = text.lines().any(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") == words);
    assert!(found, "no line {words:?} in:\n{text}");
}

#[test]
fn plan_run_and_history_name_each_tasks_effect_and_its_cause() {
    let agent = agent().start();
    agent.deploy(&job(2, "ann", "first"));
    let edited = job(2, "bob", "second");
    let plan = agent.cli_with(&["job", "plan", "-diff=false", "-"], &edited).exits(1);
    has_line(&plan, r#"group "app": 2 allocations, 1 at a time"#);
    assert!(plan.contains("NOMAD_META_owner") && plan.contains("yurta_on_change"), "{plan}");
    let asked = agent.cli_with(&["job", "plan", "-show-values", "-"], &edited).exits(1);
    has_line(&asked, r#"task "app" restart env.PASSWORD "first" -> "second""#);
    assert!(asked.contains("(2 create/destroy update)"), "{asked}");

    let run = agent.cli_with(&["job", "run", "-"], &edited).exits(0);
    for text in [plan, run, agent.cli(&["job", "history", "shop"]).exits(0)] {
        has_line(&text, r#"task "app" restart env.PASSWORD changed"#);
        has_line(&text, r#"task "side" untouched meta.owner changed, and this task does not use it"#);
        assert!(!text.contains("second"), "{text}");
    }
    let alloc = &agent.wait_allocs("shop", "running", 2)[0];
    has_line(&agent.cli(&["alloc", "status", alloc]).exits(0), r#"NOMAD_META_owner = "bob""#);
}

#[test]
fn a_detailed_exit_code_is_zero_only_if_nothing_would_change() {
    let agent = agent().start();
    agent.deploy(&job(1, "ann", "x"));
    let plan = |flag, job: String| agent.cli_with(&["job", "plan", "-detailed-exitcode", flag, "-"], &job);
    has_line(&plan("-diff", job(1, "ann", "x")).exits(0), "Nothing changes.");
    plan("-diff=false", job(1, "bob", "x")).exits(2);
    plan("-diff", job(2, "ann", "x")).exits(1);
    assert!(plan("-preserve-counts", job(2, "ann", "x")).exits(0).trim_end().ends_with("-preserve-counts -"));
}

#[test]
fn a_cluster_that_opts_out_replaces_on_any_change_of_meta() {
    let agent = agent().config(r#"server { on_change = "replace" }"#).start();
    agent.deploy(&job(1, "ann", "x"));
    let side = agent.pid(&agent.wait_alloc("shop", "running"), "side");
    let run = agent.cli_with(&["job", "run", "-"], &job(1, "bob", "x")).exits(0);
    has_line(&run, r#"replaced because the job or the cluster sets on_change to "replace""#);
    wait_until("the old task to end", || !alive(side));
}
