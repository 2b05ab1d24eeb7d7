//! A job that spans regions.

use serde_json::json;
use yurta_testkit::IDLE;
use yurta_testkit::regions::{everywhere, federation};

use crate::rig::{Rig, VERSIONS, agent};

fn resource(job: &str) -> String {
    format!("resource \"nomad_job\" \"web\" {{\ndetach = false\njobspec = {}\n}}\n", json!(job))
}

#[test]
fn drift_effects_failures_and_destruction_cover_every_region() {
    let [west, east] = federation(["west", "east"], agent);
    let job = everywhere("web", &["west", "east"], "fail_local", IDLE, "");
    let rig = Rig::around(west, "tofu", &[("versions.tf", VERSIONS), ("job.tf", &resource(&job))]);
    rig.converge();
    assert_eq!(east.api.get("/v1/job/web/deployment")["Status"], "successful");

    east.cli(&["job", "scale", "web", "app", "2"]).exits(0);
    let plan = rig.plan(2);
    assert!(plan.contains("region[east].group[app]: scale from 2 to 1"), "{plan}");
    rig.converge();
    east.cli(&["job", "stop", "-purge", "web"]).exits(0);
    assert!(rig.plan(2).contains("region[east].job: start"));
    rig.converge();

    rig.write("job.tf", &resource(&job.replace("echo", "[ $NOMAD_REGION = west ] || exit 1; echo")));
    let failed = rig.run(&["apply", "-auto-approve"]);
    assert!(failed.code == Some(1) && failed.stderr.contains("\"east\""), "{}", failed.stderr);
    rig.plan(2);

    rig.run(&["destroy", "-auto-approve"]).exits(0);
    for region in [&rig.agent, &east] {
        assert_eq!(region.api.get("/v1/job/web")["Stop"], true);
    }
}
