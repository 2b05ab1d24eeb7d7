//! Reserved cores, on the machine's own cpusets. It needs two cores.

use yurta_testkit::{IDLE, service, task, wait_until};

use crate::docker::{container, containers, docker_agent};
use crate::images::Image;

fn may_use(pid: u64, core: u64) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let list = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    list.trim().split(',').any(|range| {
        let (low, high) = range.split_once('-').unwrap_or((range, range));
        (low.parse().unwrap()..=high.parse().unwrap()).contains(&core)
    })
}

#[test]
fn other_tasks_leave_a_reserved_core_and_get_it_back() {
    let (image, agent) = (Image::new("yurta-test-cores"), docker_agent());
    agent.deploy(&service(
        "shared",
        &(task("t", IDLE, "") + &container(&image, "exec tail -f /dev/null", "", "")),
    ));
    let shared = agent.wait_alloc("shared", "running");
    let others = [agent.pid(&shared, "t").into(), containers(&shared)[0]["State"]["Pid"].as_u64().unwrap()];

    agent.deploy(&service("pinned", &task("t", IDLE, "").replace("cpu    = 20", "cores = 1")));
    let pinned = agent.wait_alloc("pinned", "running");
    let given =
        &agent.api.get(&format!("/v1/allocation/{pinned}"))["AllocatedResources"]["Tasks"]["t"]["Cpu"];
    let core = given["ReservedCores"][0].as_u64().unwrap();
    assert!(may_use(agent.pid(&pinned, "t").into(), core));
    wait_until("the others to leave the core", || others.iter().all(|pid| !may_use(*pid, core)));
    agent.cli(&["job", "stop", "pinned"]).exits(0);
    wait_until("the others to get it back", || others.iter().all(|pid| may_use(*pid, core)));
}
