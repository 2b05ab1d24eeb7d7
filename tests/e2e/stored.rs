//! Data folders that earlier builds wrote. Each must open whole. `tests/fixtures/make` says what is in them.

use std::fs::File;
use std::path::Path;

use serde_json::json;
use yurta_testkit::{Signal, items, text};

use crate::agent;

const FIXTURES: &[&str] = &["data-format-1.tar.gz"];

#[test]
fn every_earlier_data_folder_opens_whole_and_can_be_worked_on() {
    for fixture in FIXTURES {
        let setup = agent();
        let archive =
            File::open(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(fixture)).unwrap();
        tar::Archive::new(flate2::read::GzDecoder::new(archive)).unpack(setup.dir()).unwrap();
        // What is in a fixture only gets older, and must not be collected for that.
        let thresholds = ["job", "eval", "batch_eval", "deployment", "node"]
            .map(|kind| format!("{kind}_gc_threshold = \"876000h\"\n"));
        let mut agent = setup.config(&format!("server {{\n{}}}", thresholds.concat())).start();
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
