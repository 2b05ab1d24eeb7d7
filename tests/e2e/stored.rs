//! What earlier builds have stored. Each must open whole. The scripts in `tests/fixtures` say what is in them.

use std::path::Path;

use serde_json::json;
use yurta_testkit::{Agent, Release, Signal, items, text};

use crate::agent;

const FIXTURES: &[&str] = &["data-format-1.tar.gz"];

#[test]
fn every_earlier_data_folder_opens_whole_and_can_be_worked_on() {
    for fixture in FIXTURES {
        let archive = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(fixture);
        let mut agent = agent().unpack(&archive).keeping_old_records().start();
        let api = &agent.api;

        let versions = items(&api.get("/v1/job/shop/versions")["Versions"]);
        let story: Vec<_> = versions
            .iter()
            .map(|job| json!([job["Version"], job["Stop"], job["Stable"], job["VersionTag"]["Name"]]))
            .collect();
        assert_eq!(
            json!(story),
            json!([[2, true, false, null], [1, false, true, null], [0, false, true, "good"]])
        );
        assert_eq!(
            api.get("/v1/job/shop/submission?version=0")["VariableFlags"]["script"],
            "echo one; exec sleep 600"
        );
        assert_eq!(items(&api.get("/v1/job/shop/deployments")).len(), 2);
        assert_eq!(api.get("/v1/namespace/team")["Description"], "The shop's team");
        assert_eq!(api.get("/v1/var/shop/db")["Items"], json!({"password": "second"}));

        let [finished] = &items(&api.get("/v1/allocations?namespace=team"))[..] else {
            panic!("not one allocation")
        };
        agent.wait_file(text(&finished["ID"]), "alloc/logs/main.stdout.0", "counted\n");

        agent.cli(&["job", "revert", "-detach", "shop", "good"]).exits(0);
        let revived = agent.wait_alloc("shop", "running");
        agent.wait_file(&revived, "alloc/logs/main.stdout.0", "one\n");
        agent.end(Signal::KILL);
        agent.start_again();
        assert_eq!(agent.api.get(&format!("/v1/allocation/{revived}"))["NodeID"], finished["NodeID"]);
        assert_eq!(agent.wait_allocs("shop", "complete", 3).len(), 3);
    }
}

/// Checks for all that a release's `main.tf` has made, and gives the ID of the allocation that was running.
fn holds_the_shop(server: &Agent) -> String {
    let mut api = server.api.clone();
    assert_eq!(api.get("/v1/namespace/team")["Description"], "The shop's team");
    assert_eq!(api.get("/v1/node/pool/spare")["Name"], "spare");
    assert_eq!(
        api.get("/v1/operator/scheduler/configuration")["SchedulerConfig"]["SchedulerAlgorithm"],
        "spread"
    );
    assert_eq!(api.get("/v1/var/nomad/jobs/shop?namespace=team")["Items"], json!({"password": "sesame"}));
    assert_eq!(api.get("/v1/acl/auth-method/staff")["Config"]["JWKSURL"], "http://127.0.0.1:1/keys");
    assert_eq!(api.get("/v1/acl/binding-rules")[0]["AuthMethod"], "staff");

    // The rest is read through a token's role, and that role's policy.
    let tokens = items(&api.get("/v1/acl/tokens"));
    let reader = tokens.iter().find(|token| token["Name"] == "reader").unwrap();
    api.token = text(&api.get(&format!("/v1/acl/token/{}", text(&reader["AccessorID"])))["SecretID"]).into();
    assert!(api.get("/v1/job/report?namespace=team")["ParameterizedJob"].is_object());
    assert_eq!(api.get("/v1/job/shop/deployment?namespace=team")["Status"], "successful");
    let alloc = server.wait_alloc("shop", "running");
    assert_eq!(api.get("/v1/service/shop?namespace=team")[0]["AllocID"], alloc);
    alloc
}

#[test]
fn the_server_and_node_of_every_release_take_up_their_task_again() {
    for release in Release::all() {
        let server = release.server(agent());
        let alloc = holds_the_shop(&server);
        let node = release.node(agent(), &server);
        node.wait_file(&alloc, "alloc/logs/main.stdout.0", &"started with sesame\n".repeat(2));
        assert_eq!(node.api.get("/v1/client/metadata")["Dynamic"]["rack"], "r1");
        assert_eq!(items(&server.api.get("/v1/nodes")).len(), 1);
        assert_eq!(server.wait_alloc("shop", "running"), alloc);
    }
}

#[test]
fn the_snapshot_of_every_release_is_restored_whole() {
    for release in Release::all() {
        holds_the_shop(&release.restored(agent()));
    }
}
