use serde_json::json;

use super::*;
use crate::{Constraint, Duration, Identity, canonicalize, compare, resolve};

#[test]
fn defaults_follow_the_type() {
    for (kind, restarts, reschedules, updates, migrates) in [
        ("service", 2, Some(0), true, true),
        ("batch", 3, Some(1), false, false),
        ("system", 2, None, true, false),
        ("sysbatch", 3, None, false, false),
    ] {
        let job = job(&format!("type = {kind:?}"), "", "");
        let group = &job.task_groups[0];
        assert_eq!(group.tasks[0].restart_policy.attempts, restarts);
        assert_eq!(group.reschedule_policy.as_ref().map(|policy| policy.attempts), reschedules);
        assert_eq!((group.update.is_some(), group.migrate.is_some()), (updates, migrates));
    }
}

#[test]
fn inner_blocks_override_outer_ones_field_by_field() {
    let job = job(
        "update { canary = 1; max_parallel = 2 }",
        "update { canary = 0 } restart { attempts = 5 }",
        r#"restart { delay = "1s" }"#,
    );
    let group = &job.task_groups[0];
    let (update, restart) = (group.update.as_ref().unwrap(), &group.tasks[0].restart_policy);
    assert_eq!((update.canary, update.max_parallel), (0, 2));
    assert_eq!((restart.attempts, restart.delay), (5, Duration::from_secs(1)));
    assert_eq!((job.update.canary, job.update.max_parallel), (0, 2));
}

#[test]
fn the_server_supplies_region_priority_and_identities() {
    let identity = Identity { audience: vec!["vault.io".to_owned()], ..Identity::default() };
    let context = Context {
        region: "east".to_owned(),
        default_priority: 20,
        vault_identities: [("default".to_owned(), identity)].into(),
        ..Context::default()
    };
    let job = resolve(draft(&source("", "", "vault {}")), &context).unwrap();
    assert_eq!((job.region.as_str(), job.priority), ("east", 20));
    assert_eq!(job.task_groups[0].tasks[0].identities[0].name, "vault_default");
}

#[test]
fn needs_become_constraints() {
    let job = job("", r#"service { provider = "nomad" }"#, r#"kill_signal = "SIGINT""#);
    let found: Vec<_> = job.task_groups[0].constraints.iter().map(Constraint::to_string).collect();
    assert_eq!(found, ["${attr.os.signals} set_contains SIGINT", "${attr.nomad.service_discovery} = true"]);
}

#[test]
fn a_connect_service_gets_a_proxy_and_ports() {
    let job = admitted(SHOP);
    let group = &job.task_groups[0];
    assert!(group.task("connect-proxy-shop-web").unwrap().is_sidecar());
    let labels: Vec<_> = group.networks[0].ports().map(|port| port.label.as_str()).collect();
    assert_eq!(labels, ["admin", "http", "connect-proxy-shop-web", &group.services[0].checks[0].port_label]);
    assert_eq!(group.services[0].proxy().unwrap().expose.as_ref().unwrap().paths[0].local_path_port, 8080);
}

#[test]
fn a_gateway_in_its_own_network_listens_on_every_address() {
    let gateway =
        r#"service { name = "out"; connect { gateway { terminating { service { name = "bank" } } } } }"#;
    let job = job("", &format!(r#"network {{ mode = "bridge" }} {gateway}"#), "");
    let service = json!(job.task_groups[0].services[0]);
    assert_eq!(service["PortLabel"], "connect-terminating-out");
    assert_eq!(
        service["Connect"]["Gateway"]["Proxy"]["EnvoyGatewayBindAddresses"]["default"]["Address"],
        "0.0.0.0"
    );
    assert_eq!(job.task_groups[0].tasks[1].kind, "connect-terminating:out");
}

#[test]
fn count_and_scaling_default_to_each_other() {
    assert_eq!(job("", "scaling { min = 2; max = 5 }", "").task_groups[0].count, 2);
    assert_eq!(job("", "count = 3; scaling { max = 5 }", "").task_groups[0].scaling.as_ref().unwrap().min, 3);
}

#[test]
fn inspected_and_canonical_forms_are_the_same_job() {
    let texts = [r#"type = "batch""#, r#"type = "system""#, "update { max_parallel = 0 }"]
        .map(|it| source(it, "", ""));
    for text in texts.iter().map(String::as_str).chain([SHOP]) {
        let job = admitted(text);
        for form in [json!(job), json!(canonicalize(draft(text)))] {
            assert_eq!(compare(&job, &admitted(&form.to_string())).changes, []);
        }
    }
}

#[test]
fn the_canonical_form_has_defaults_but_nothing_implied() {
    let json = json!(canonicalize(draft(&source("", "", r#"kill_signal = "SIGINT""#))));
    assert_eq!((&json["Priority"], &json["Version"]), (&json!(50), &json!(0)));
    assert_eq!(json["TaskGroups"][0]["Tasks"][0]["Resources"]["MemoryMB"], 300);
    assert!(json["TaskGroups"][0]["Constraints"].is_null());
}

#[test]
fn a_retired_setting_is_dropped_with_a_warning() {
    let admitted = admit(draft(&source("", "", "resources { disk = 5 }")), &Context::default()).unwrap();
    assert_eq!(admitted.job.task_groups[0].tasks[0].resources.disk_mb, 0);
    assert_eq!(
        admitted.warnings[0].to_string(),
        "group \"g\", task \"t\", resources: `disk` has no effect (use the group's `ephemeral_disk`)"
    );
}

#[test]
fn counts_and_resources_can_be_preserved() {
    let (old, mut new) = (job("", "count = 4", "resources { cpu = 900 }"), job("", "", ""));
    new.preserve_counts(&old);
    new.preserve_resources(&old);
    assert_eq!(new, old);
}

#[test]
fn each_region_gets_its_own_values_and_a_stored_part_keeps_them() {
    let draft: crate::JobDraft = serde_json::from_value(serde_json::json!({
        "ID": "web", "Datacenters": ["any"], "Meta": {"site": "none", "team": "a"},
        "Multiregion": {"Regions": [
            {"Name": "west"},
            {"Name": "east", "Count": 5, "Datacenters": ["e1"], "NodePool": "big", "Meta": {"site": "e"}},
        ]},
        "TaskGroups": [{"Name": "follows", "Count": 0}, {"Name": "own", "Count": 2}],
    }))
    .unwrap();
    let part = |draft: &crate::JobDraft, region: &str| {
        crate::resolve(draft.clone(), &crate::Context { region: region.into(), ..Default::default() })
            .unwrap()
    };
    let values = |job: &crate::Job| {
        let counts = ["follows", "own"].map(|name| job.group(name).unwrap().count);
        format!(
            "{counts:?} {} {} {} {}",
            job.datacenters[0], job.node_pool, job.meta["site"], job.meta["team"]
        )
    };
    assert_eq!(values(&part(&draft, "west")), "[1, 2] any default none a");
    let mut east = part(&draft, "east");
    assert_eq!(values(&east), "[5, 2] e1 big e a");

    east.task_groups.iter_mut().find(|group| group.name == "follows").unwrap().count = 0;
    let stored = crate::JobDraft { create_index: Some(7), ..(&east).into() };
    assert_eq!((stored.rollout_regions(), part(&stored, "east")), (vec![], east));
}
