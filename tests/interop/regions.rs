//! Regions under Nomad's own CLI, and across a network that drops packets.

use serde_json::json;
use yurta_testkit::regions::{bootstrap, broken_in_east, everywhere, federation, join, member};
use yurta_testkit::{Agent, IDLE, Lan, service, task, text, wait_until};

use crate::stock_cli::nomad;

const TWO: [&str; 2] = ["west", "east"];

#[test]
fn the_stock_cli_plans_runs_unblocks_and_stops_in_every_region() {
    let [west, east] = federation(TWO, crate::agent);
    let job = broken_in_east("web", &TWO, "fail_local");
    let plan = nomad(&east, &["job", "plan", "-"], &job).exits(1);
    assert!(plan.contains("Region: \"west\"") && plan.contains("Region: \"east\""), "{plan}");
    nomad(&east, &["job", "run", "-"], &job).exits(0);
    east.wait_deployment("web", 0, "failed");
    let shown = nomad(&west, &["job", "status", "web"], "").exits(0);
    for (region, status) in [("west ", "blocked"), ("east ", "failed")] {
        assert!(shown.lines().any(|line| line.starts_with(region) && line.contains(status)), "{shown}");
    }
    let blocked = west.api.get("/v1/job/web/deployment");
    nomad(&east, &["deployment", "unblock", "-region=west", text(&blocked["ID"])], "").exits(0);
    west.wait_deployment("web", 0, "successful");
    nomad(&east, &["job", "stop", "-global", "-detach", "web"], "").exits(0);
    assert_eq!([&west, &east].map(|it| it.api.get("/v1/job/web")["Stop"].take()), [true, true]);
}

#[test]
fn a_region_that_is_cut_off_serves_its_own_jobs_and_the_rollout_goes_on_when_the_partition_heals() {
    let lan = Lan::of(2);
    let [mut west, mut east] = [0, 1].map(|host| {
        let setup =
            member(crate::agent(), TWO[host]).config(&format!("bind_addr = {:?}", Lan::address(host)));
        lan.on(host, || setup.start())
    });
    bootstrap(&mut west);
    join(&west, &mut east);
    west.submit(&everywhere("web", &TWO, "", IDLE, "health_check = \"manual\""));
    let declare_healthy = |region: &Agent| {
        let alloc = region.wait_alloc("web", "running");
        let deployment = region.api.get("/v1/job/web/deployment");
        let path = format!("/v1/deployment/allocation-health/{}", text(&deployment["ID"]));
        region.api.put(&path, &json!({"HealthyAllocationIDs": [alloc]}));
    };

    lan.cut_between(&[0], &[1]);
    declare_healthy(&west);
    west.wait_deployment("web", 0, "blocked");
    west.api.put("/v1/namespace/meanwhile", &json!({}));
    east.deploy(&service("alone", &task("main", IDLE, "")));
    for region in [&west, &east] {
        let refused =
            region.cli_with(&["job", "run", "-detach", "-"], &everywhere("late", &TWO, "", IDLE, ""));
        assert!(refused.stderr.contains("No path to region"), "{refused:?}");
    }
    east.wait_deployment("web", 0, "pending");

    lan.heal();
    declare_healthy(&east);
    for region in [&west, &east] {
        region.wait_deployment("web", 0, "successful");
        assert_eq!(region.api.request("GET", "/v1/job/late", "").0, 404);
    }
    wait_until("the namespace to arrive", || east.api.try_get("/v1/namespace/meanwhile").is_some());
}
