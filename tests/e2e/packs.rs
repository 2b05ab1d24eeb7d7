//! `yurta pack`.

use std::path::Path;

use serde_json::Value;
use yurta_testkit::{Agent, IDLE, Output, items, service, task, text};

use crate::agent;

fn write(agent: &Agent, name: &str, content: &str) {
    let path = agent.dir().join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
}

/// A pack of the jobs `db` and `web`, of which only the second uses `color`.
fn shop(agent: &Agent, folder: &str) {
    let env = "env {\nCOLOR = [[ var \"color\" . | quote ]]\n}";
    for (name, content) in [
        ("metadata.hcl", "pack { name = \"shop\" }".to_owned()),
        ("variables.hcl", "variable \"color\" { default = \"red\" }".to_owned()),
        ("outputs.tpl", "It is [[ var \"color\" . ]].".to_owned()),
        ("templates/db.nomad.tpl", service("db", &task("main", IDLE, ""))),
        ("templates/web.nomad.tpl", service("web", &task("main", IDLE, env))),
    ] {
        write(agent, &format!("{folder}/{name}"), &content);
    }
}

fn pack(agent: &Agent, line: &str) -> Output {
    agent.cli(&["pack"].into_iter().chain(line.split(' ')).collect::<Vec<_>>())
}

fn job(agent: &Agent, id: &str) -> Value {
    agent.api.get(&format!("/v1/job/{id}"))
}

#[test]
fn only_what_changed_is_submitted_from_whatever_folder() {
    let agent = agent().start();
    agent.wait_for_node();
    shop(&agent, "one");
    assert!(pack(&agent, "run one").exits(0).ends_with("It is red.\n"));
    let db = job(&agent, "db");
    shop(&agent, "elsewhere/two");
    pack(&agent, "plan elsewhere/two").exits(0);
    write(&agent, "blue.hcl", "color = \"blue\"");
    assert!(
        pack(&agent, "plan elsewhere/two -f=blue.hcl")
            .exits(1)
            .contains("1 to submit, 0 to stop, 1 unchanged")
    );
    pack(&agent, "run elsewhere/two --var color=blue").exits(0);
    assert_eq!(job(&agent, "web")["TaskGroups"][0]["Tasks"][0]["Env"]["COLOR"], "blue");
    assert_eq!(job(&agent, "web")["Meta"]["pack.path"], db["Meta"]["pack.path"]);
    assert_eq!(job(&agent, "db")["JobModifyIndex"], db["JobModifyIndex"]);
}

#[test]
fn nothing_is_submitted_unless_the_cluster_would_take_every_job() {
    let agent = agent().server_only().start();
    shop(&agent, "shop");
    for mistake in ["typo = 1", "priority = 1000"] {
        let job = service("z", &task("main", IDLE, "")).replacen('\n', &format!("\n{mistake}\n"), 1);
        write(&agent, "shop/templates/z.nomad.tpl", &job);
        let refused = pack(&agent, "run -detach shop");
        assert!(refused.code == Some(1) && refused.stderr.contains("z.nomad.tpl"), "{refused:?}");
        pack(&agent, "plan shop").exits(255);
    }
    assert!(items(&agent.api.get("/v1/jobs")).is_empty());
}

#[test]
fn a_job_that_leaves_the_pack_is_stopped_in_its_own_namespace_only() {
    let agent = agent().server_only().start();
    shop(&agent, "shop");
    agent.cli(&["namespace", "apply", "prod"]).exits(0);
    pack(&agent, "run -detach -namespace=prod shop").exits(0);
    pack(&agent, "run -detach shop").exits(0);
    std::fs::remove_file(agent.dir().join("shop/templates/web.nomad.tpl")).unwrap();
    assert!(pack(&agent, "plan shop").exits(1).contains("\"web\" would be stopped"));
    pack(&agent, "run -detach shop").exits(0);
    assert_eq!([&job(&agent, "web")["Stop"], &job(&agent, "web?namespace=prod")["Stop"]], [true, false]);
    assert!(pack(&agent, "status shop").exits(0).contains("(stopped)"));

    pack(&agent, "stop shop").exits(0);
    assert!(pack(&agent, "run -detach shop").exits(0).contains("\"db\" was submitted"));
    pack(&agent, "destroy shop").exits(0);
    let left = items(&agent.api.get("/v1/jobs?namespace=*"));
    assert_eq!(left.iter().map(|job| text(&job["Namespace"])).collect::<Vec<_>>(), ["prod", "prod"]);
}

#[test]
fn a_job_of_nomad_pack_is_taken_over_and_a_strangers_is_not() {
    let agent = agent().server_only().start();
    shop(&agent, "shop");
    let meta = r#"
meta = {
  "pack.deployment_name" = "shop", "pack.job" = "db", "pack.name" = "shop"
  "pack.path" = "/old/shop", "pack.registry" = "<<local folder>>", "pack.version" = "<<none>>"
}
"#;
    agent.submit(&service("db", &task("main", IDLE, "")).replacen('\n', meta, 1));
    agent.submit(&service("web", &task("main", IDLE, "")));
    assert!(pack(&agent, "run -detach shop").stderr.contains("no pack deployed it"));
    assert!(pack(&agent, "run -detach -deploy-override shop").exits(0).contains("\"db\" is unchanged"));
    assert!(
        pack(&agent, "run -detach -name=other shop").stderr.contains("belongs to the deployment \"shop\"")
    );
}

#[test]
fn a_generated_pack_renders_and_overwrites_nothing_unasked() {
    let agent = agent().server_only().start();
    pack(&agent, "generate pack fresh").exits(0);
    write(&agent, "fresh/templates/spaces.tpl", "[[ range nomadNamespaces ]][[ .Name ]][[ end ]]");
    pack(&agent, "render fresh -to-dir out").exits(0);
    let read =
        |name: &str| std::fs::read_to_string(agent.dir().join(Path::new("out/fresh")).join(name)).unwrap();
    assert_eq!(read("spaces"), "default");
    pack(&agent, "render fresh -o out -var count=7").exits(1);
    assert!(read("fresh.nomad").contains("count = 1"));
    pack(&agent, "render fresh -o out -var count=7 --auto-approve").exits(0);
    assert!(read("fresh.nomad").contains("count = 7"));
    assert!(pack(&agent, "info fresh").exits(0).contains("How many copies"));
}

#[test]
fn packs_that_share_a_name_leave_each_others_jobs_alone() {
    let agent = agent().server_only().start();
    shop(&agent, "a/deploy");
    write(&agent, "b/deploy/metadata.hcl", "pack { name = \"blog\" }");
    write(&agent, "b/deploy/templates/blog.nomad.tpl", &service("blog", &task("main", IDLE, "")));
    pack(&agent, "run -detach a/deploy").exits(0);
    pack(&agent, "run -detach b/deploy").exits(0);
    assert_eq!(job(&agent, "db")["Stop"], false);
    pack(&agent, "destroy b/deploy").exits(0);
    assert_eq!(items(&agent.api.get("/v1/jobs")).len(), 2);

    pack(&agent, "run -detach b/deploy").exits(0);
    std::fs::remove_dir_all(agent.dir().join("a")).unwrap();
    pack(&agent, "stop -namespace=default a/deploy").exits(0);
    assert_eq!([&job(&agent, "db")["Stop"], &job(&agent, "blog")["Stop"]], [true, false]);
}

/// A pack that says by a variable which namespace its job is in, deployed to `prod` and to `staging`.
fn in_two_namespaces(agent: &Agent) {
    let own = "\nnamespace = [[ var \"ns\" . | quote ]]\n";
    write(agent, "shop/metadata.hcl", "pack { name = \"shop\" }");
    write(agent, "shop/variables.hcl", "variable \"ns\" { default = \"staging\" }");
    write(
        agent,
        "shop/templates/db.nomad.tpl",
        &service("db", &task("main", IDLE, "")).replacen('\n', own, 1),
    );
    for name in ["prod", "staging"] {
        agent.cli(&["namespace", "apply", name]).exits(0);
        pack(agent, &format!("run -detach shop -var ns={name}")).exits(0);
    }
}

#[test]
fn stopping_staging_never_stops_production() {
    let agent = agent().server_only().start();
    in_two_namespaces(&agent);
    let stopped =
        || ["prod", "staging"].map(|name| job(&agent, &format!("db?namespace={name}"))["Stop"] == true);
    pack(&agent, "stop shop -namespace=prod -var ns=staging").exits(1);
    pack(&agent, "stop ./gone -name=shop -namespace=*").exits(1);
    assert_eq!(stopped(), [false, false]);
    pack(&agent, "stop shop -namespace=* -var ns=staging").exits(0);
    assert_eq!(stopped(), [false, true]);
}

#[test]
fn a_mistyped_variable_destroys_nothing() {
    let agent = agent().server_only().start();
    in_two_namespaces(&agent);
    for mistake in ["-var nss=staging", "-f missing.hcl"] {
        pack(&agent, &format!("destroy shop -namespace=prod {mistake}")).exits(1);
    }
    assert_eq!(items(&agent.api.get("/v1/jobs?namespace=*")).len(), 2);
}
