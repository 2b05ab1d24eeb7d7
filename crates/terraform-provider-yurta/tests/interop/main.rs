//! The provider under `terraform` and `tofu`, which must be on the `PATH`:
//! `cargo test --workspace --test interop`. The agent is the `yurta` that this builds beside the provider.

mod regions;
mod rig;

use serde_json::json;
use yurta_testkit::{items, text};

use crate::rig::{Rig, VERSIONS};

fn with_objects(program: &'static str) -> Rig {
    let rig = Rig::new(program, &[("versions.tf", VERSIONS), ("objects.tf", include_str!("objects.tf"))]);
    rig.converge();
    rig
}

#[test]
fn the_example_is_applied_and_destroyed_by_both_programs() {
    let files = [
        ("main.tf", include_str!("../../../../examples/terraform/main.tf")),
        ("greeter.nomad.hcl", include_str!("../../../../examples/terraform/greeter.nomad.hcl")),
    ];
    for program in ["terraform", "tofu"] {
        let rig = Rig::new(program, &files);
        rig.converge();
        assert_eq!(rig.agent.api.get("/v1/job/greeter?namespace=shop")["Status"], "running");
        rig.run(&["destroy", "-auto-approve"]).exits(0);
        assert_eq!(rig.agent.api.request("GET", "/v1/namespace/shop", "").0, 404);
    }
}

#[test]
fn every_object_is_updated_repaired_and_destroyed() {
    let rig = with_objects("tofu");
    let api = &rig.agent.api;
    rig.write("terraform.tfvars", "note = \"second\"\nrevision = 2\n");
    assert!(rig.plan(2).contains("0 to add, 11 to change, 0 to destroy"));
    rig.converge();

    api.put("/v1/var/team/hidden", &json!({"Items": {"password": "guess"}}));
    api.put("/v1/namespace/team", &json!({"Name": "team"}));
    api.request("DELETE", "/v1/node/pool/team", "");
    assert!(rig.plan(2).contains("1 to add, 2 to change, 0 to destroy"));
    rig.converge();
    assert_eq!(api.get("/v1/var/team/hidden")["Items"], json!({"password": "hunter2"}));
    assert!(!rig.state().to_string().contains("hunter"));

    rig.run(&["destroy", "-auto-approve"]).exits(0);
    for list in ["acl/policies", "acl/roles", "acl/auth-methods", "vars"] {
        assert_eq!(api.get(&format!("/v1/{list}")), json!([]), "{list}");
    }
}

#[test]
fn every_type_of_job_converges_and_children_are_no_drift() {
    let work = yurta_testkit::task("t", yurta_testkit::IDLE, "");
    let kinds = [
        ("system", "type = \"system\"\nupdate {\nmin_healthy_time = \"100ms\"\n}"),
        ("sysbatch", "type = \"sysbatch\""),
        ("periodic", "type = \"batch\"\nperiodic {\ncrons = [\"@yearly\"]\n}"),
        ("parameterized", "type = \"batch\"\nparameterized {}"),
    ];
    let resources = kinds.map(|(name, top)| {
        let job = format!("job \"{name}\" {{\n{top}\ngroup \"app\" {{\n{work}\n}}\n}}\n");
        format!("resource \"nomad_job\" \"{name}\" {{\ndetach = false\njobspec = {}\n}}\n", json!(job))
    });
    let rig = Rig::new("tofu", &[("versions.tf", VERSIONS), ("jobs.tf", &resources.concat())]);
    rig.converge();
    let api = &rig.agent.api;
    assert_eq!(api.get("/v1/job/system/deployment")["Status"], "successful");
    api.put("/v1/job/periodic/periodic/force", &json!({}));
    api.put("/v1/job/parameterized/dispatch", &json!({}));
    rig.plan(0);
    api.put("/v1/job/system/scale", &json!({"Count": 0, "Target": {"Group": "app"}}));
    api.request("DELETE", "/v1/job/periodic", "");
    assert!(rig.plan(2).contains("0 to add, 2 to change, 0 to destroy"));
    rig.converge();
}

#[test]
fn every_object_is_imported_with_no_change() {
    let rig = with_objects("terraform");
    let mut imports = String::new();
    let mut forget = vec!["state".to_owned(), "rm".to_owned()];
    for resource in items(&rig.state()["resources"]).iter().filter(|resource| resource["name"] == "it") {
        let address = format!("{}.it", text(&resource["type"]));
        imports += &format!(
            "import {{\n to = {address}\n id = {}\n}}\n",
            resource["instances"][0]["attributes"]["id"]
        );
        forget.push(address);
    }
    rig.run(&forget.iter().map(String::as_str).collect::<Vec<_>>()).exits(0);
    rig.write("imports.tf", &imports);
    assert!(rig.plan(2).contains("9 to import, 0 to add, 0 to change, 0 to destroy"));
}

#[test]
fn lookups_give_what_the_cluster_has_and_ephemeral_ones_leave_no_trace() {
    let rig = with_objects("terraform");
    rig.write("lookups.tf", include_str!("lookups.tf"));
    rig.run(&["apply", "-auto-approve"]).exits(0);
    let state = rig.state();
    assert_eq!(state["outputs"]["wrong"]["value"], json!([]));
    assert_eq!(
        rig.agent.api.get("/v1/var/team/copy")["Items"],
        json!({"password": "hunter1", "type": "client"})
    );
    assert!(!state.to_string().contains("hunter"));
}

#[test]
fn a_refused_or_outdated_write_changes_nothing_and_stays_planned() {
    let pool = |note: &str| {
        format!("resource \"nomad_node_pool\" \"it\" {{\n name = \"team\"\n description = \"{note}\"\n}}\n")
    };
    let mut rig = Rig::new("terraform", &[("versions.tf", VERSIONS), ("main.tf", &pool("old"))]);
    rig.converge();
    rig.write("main.tf", &pool("new"));

    let api = &rig.agent.api;
    api.put(
        "/v1/acl/policy/look",
        &json!({"Name": "look", "Rules": "node_pool \"*\" { policy = \"read\" }"}),
    );
    let reader = api.put("/v1/acl/token", &json!({"Type": "client", "Policies": ["look"]}));
    rig.token = text(&reader["SecretID"]).to_owned();
    let refusal = rig.run(&["apply", "-auto-approve"]).stderr;
    assert!(refusal.contains("403") && refusal.contains("The token needs"), "{refusal}");
    rig.run(&["plan", "-detailed-exitcode", "-refresh=false", "-out=saved"]).exits(2);

    rig.token = api.token.clone();
    api.put("/v1/node/pool/team", &json!({"Name": "team", "Description": "hotfix"}));
    rig.run(&["apply", "saved"]).exits(1);
    assert_eq!(api.get("/v1/node/pool/team")["Description"], "hotfix");
}

#[test]
fn a_saved_creation_does_not_overwrite_an_object_that_has_appeared_since() {
    let variable = "resource \"nomad_variable\" \"it\" {\n path = \"db\"\n items = { key = \"ours\" }\n}\n";
    for program in ["terraform", "tofu"] {
        let rig = Rig::new(program, &[("versions.tf", VERSIONS), ("main.tf", variable)]);
        let api = &rig.agent.api;
        rig.run(&["plan", "-out=saved"]).exits(0);
        api.put("/v1/var/db", &json!({"Items": {"key": "theirs"}}));
        rig.run(&["apply", "saved"]).exits(1);
        assert_eq!(api.get("/v1/var/db")["Items"]["key"], "theirs");

        assert!(rig.plan(2).contains("The variable \"db@default\" exists"));
        rig.converge();
        assert_eq!(api.get("/v1/var/db")["Items"]["key"], "ours");
    }
}

#[test]
fn the_state_of_every_release_plans_no_change_and_still_shows_drift() {
    for release in yurta_testkit::Release::all() {
        let read = |name| std::fs::read_to_string(release.file(name)).expect("a fixture");
        let files = [("main.tf", &*read("main.tf")), ("terraform.tfstate", &*read("terraform.tfstate"))];
        let rig = Rig::around(release.server(rig::agent()), "terraform", &files);
        rig.plan(0);
        rig.agent
            .api
            .put("/v1/job/shop/scale?namespace=team", &json!({"Count": 2, "Target": {"Group": "app"}}));
        assert!(rig.plan(2).contains("0 to add, 1 to change, 0 to destroy"));
    }
}
