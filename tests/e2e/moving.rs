//! `yurta job drift`, `yurta migrate` and `yurta fmt`.

use serde_json::{Value, json};
use yurta_testkit::{Agent, IDLE, service, task, text};

use crate::agent;

fn job(name: &str, in_task: &str) -> String {
    service(name, &task("main", IDLE, in_task))
}

fn write(agent: &Agent, name: &str, content: &str) {
    std::fs::create_dir_all(agent.dir().join("jobs")).unwrap();
    std::fs::write(agent.dir().join("jobs").join(name), content).unwrap();
}

#[test]
fn drift_names_each_field_and_who_changed_it() {
    let mut agent = agent().server_only().config("acl { enabled = true }").start();
    agent.api.bootstrap();
    for name in ["edited", "scaled", "steady", "stopped"] {
        let job = job(name, "meta { run = uuidv4() }");
        write(&agent, &format!("{name}.hcl"), &job);
        agent.submit(&job);
    }
    write(&agent, "vars.hcl", "size = 1");
    assert_eq!(agent.cli(&["job", "drift", "jobs"]).exits(0), "No drift in 4 jobs.\n");

    agent
        .submit(&service("scaled", &format!("count = 2\n{}", task("main", IDLE, "meta { run = uuidv4() }"))));
    agent.cli(&["job", "drift", "-preserve-counts", "jobs"]).exits(0);
    agent.submit(&job("edited", "env { KEY = \"hush\" }"));
    agent.cli(&["job", "stop", "-detach", "stopped"]).exits(0);
    write(&agent, "missing.nomad", &job("missing", ""));
    let report: Value =
        serde_json::from_str(&agent.cli(&["job", "drift", "-json", "jobs"]).exits(2)).unwrap();
    let states: Vec<_> = report.as_array().unwrap().iter().map(|job| text(&job["State"])).collect();
    assert_eq!(states, ["changed", "missing", "changed", "stopped"]);
    let count = json!({"Field": "group[app].count", "Wanted": "1", "Live": "2", "Sensitive": false});
    assert_eq!(report[2]["Differences"], json!([count]));
    let report = agent.cli(&["job", "drift", "jobs"]).exits(2);
    assert!(
        report.contains("env.KEY") && report.contains("Bootstrap Token") && !report.contains("hush"),
        "{report}"
    );

    write(&agent, "broken.nomad.hcl", "job {");
    assert!(agent.cli(&["job", "drift", "jobs"]).exits(1).contains("1 file could not be compared"));
}

#[test]
fn a_migration_can_be_repeated_and_keeps_what_was_changed_since() {
    let (old, new) = (agent().server_only().start(), agent().server_only().start());
    old.submit(&job("web", "meta { owner = \"ann\" }"));
    old.cli(&["var", "put", "app/db", "key=old"]).exits(0);
    let migrate = |flags: &[&str]| new.cli(&[&["migrate", "-from", &old.api.address], flags].concat());
    assert!(migrate(&[]).exits(0).contains("a change to meta.owner restarts no task"));
    assert_eq!(new.api.get("/v1/jobs"), json!([]));

    migrate(&["-apply"]).exits(0);
    assert_eq!(new.api.get("/v1/job/web")["Stop"], true);
    migrate(&["-apply", "-start"]).exits(0);
    assert!(migrate(&["-apply"]).exits(0).contains("0 written"));
    assert_eq!(new.api.get("/v1/job/web")["Stop"], false);

    new.cli(&["var", "put", "-force", "app/db", "key=new"]).exits(0);
    assert!(migrate(&["-apply"]).exits(2).contains("variable default/app/db: a different one"));
    assert_eq!(new.api.get("/v1/var/app/db")["Items"]["key"], "new");
    migrate(&["-apply", "-overwrite"]).exits(0);
    assert_eq!(new.api.get("/v1/var/app/db")["Items"]["key"], "old");

    let itself = old.api.address.replace("127.0.0.1", "localhost");
    assert!(old.cli(&["migrate", "-apply", "-from", &itself]).stderr.contains("the very cluster"));
}

#[test]
fn fmt_rewrites_what_it_can_and_leaves_a_broken_file_alone() {
    let agent = agent().server_only().start();
    let old = job("web", "env { \"a.b\" = \"${PORT:-80}\", c = 1 } # why");
    write(&agent, "web.nomad", &old);
    agent.cli(&["validate", "jobs/web.nomad"]).exits(1);
    assert_eq!(agent.cli(&["fmt", "-check", "jobs"]).exits(1), "jobs/web.nomad\n");
    assert!(agent.cli_with(&["fmt", "-"], &old).exits(0).contains("} # why"));

    write(&agent, "broken.hcl", "a = [");
    assert_eq!(agent.cli(&["fmt", "jobs"]).exits(1), "jobs/web.nomad\n");
    assert_eq!(std::fs::read_to_string(agent.dir().join("jobs/broken.hcl")).unwrap(), "a = [");
    agent.cli(&["fmt", "-check", "jobs/web.nomad"]).exits(0);
    agent.cli(&["validate", "jobs/web.nomad"]).exits(0);
}
