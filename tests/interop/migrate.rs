//! Moving from a real Nomad.

use std::process::Command;

use serde_json::json;
use tempfile::TempDir;
use yurta_testkit::{Api, IDLE, Running, free_port, items, service, task, wait_for};

use crate::agent;

/// A Nomad server with ACLs and no node, which calls nothing outside itself.
fn nomad(folder: &TempDir) -> (Running, Api) {
    let [http, rpc, serf, closed] = [(); 4].map(|()| free_port());
    let config = format!(
        r#"
data_dir             = {data}
bind_addr            = "127.0.0.1"
log_level            = "WARN"
disable_update_check = true
ports {{ http = {http}, rpc = {rpc}, serf = {serf} }}
advertise {{ http = "127.0.0.1:{http}", rpc = "127.0.0.1:{rpc}", serf = "127.0.0.1:{serf}" }}
server {{ enabled = true, bootstrap_expect = 1 }}
acl {{ enabled = true }}
consul {{
  address          = "127.0.0.1:{closed}"
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}}"#,
        data = json!(folder.path().join("data"))
    );
    std::fs::write(folder.path().join("nomad.hcl"), config).unwrap();
    let mut command = Command::new("nomad");
    command.args(["agent", "-config", "nomad.hcl"]).current_dir(folder).env("CHECKPOINT_DISABLE", "1");
    let process = Running::start(&mut command, &folder.path().join("nomad.log"));
    let mut api = Api::new(&format!("http://127.0.0.1:{http}"));
    api.token = "2b778dd9-f5f1-6f29-b4b4-9a5fa948757a".into();
    let secret = json!({"BootstrapSecret": api.token}).to_string();
    wait_for("Nomad's keys", || {
        api.try_request("PUT", "/v1/acl/bootstrap", &secret);
        api.try_get("/v1/operator/keyring/keys").filter(|keys| !items(keys).is_empty())
    });
    (process, api)
}

fn fill(nomad: &Api) {
    nomad.put("/v1/namespace/shop", &json!({"Name": "shop", "Meta": {"team": "a"}}));
    nomad.put("/v1/node/pool/fast", &json!({"Name": "fast", "Description": "With disks"}));
    nomad.put(
        "/v1/acl/policy/read",
        &json!({"Name": "read", "Rules": "namespace \"*\" { policy = \"read\" }"}),
    );
    nomad.put("/v1/acl/role", &json!({"Name": "staff", "Policies": [{"Name": "read"}]}));
    let keys = json!({"JWKSURL": "http://127.0.0.1:1/keys", "ClaimMappings": {"sub": "user"}});
    let method =
        json!({"Name": "ci", "Type": "JWT", "TokenLocality": "local", "MaxTokenTTL": "1h", "Config": keys});
    nomad.put("/v1/acl/auth-method", &method);
    nomad.put("/v1/acl/binding-rule", &json!({"AuthMethod": "ci", "BindType": "role", "BindName": "staff"}));
    for namespace in ["default", "shop"] {
        let variable = json!({"Path": "app/db", "Items": {"password": namespace, "empty": ""}});
        nomad.put(&format!("/v1/var/app/db?namespace={namespace}"), &variable);
    }
}

fn job(number: usize) -> String {
    let (in_job, in_group) = [
        ("", "count = 3"),
        ("namespace = \"shop\"\nnode_pool = \"fast\"", "network {\nport \"http\" {}\n}"),
        ("meta { owner = \"ann\" }", "service {\nname = \"web\"\nprovider = \"nomad\"\n}"),
        ("constraint {\nattribute = \"${attr.kernel.name}\"\nvalue = \"linux\"\n}", "scaling { max = 5 }"),
        ("priority = 70", "service { name = \"in-consul\" }"),
    ][number % 5];
    let template = "template {\ndata = \"{{ env \\\"HOME\\\" }}\"\ndestination = \"local/a\"\n}";
    let group = format!("{in_group}\n{}", task("main", IDLE, template));
    service(&format!("job-{number}"), &group).replacen('\n', &format!("\n{in_job}\n"), 1)
}

#[test]
fn after_a_migration_the_only_drift_is_that_the_jobs_are_stopped() {
    let folder = tempfile::tempdir().unwrap();
    let (_process, nomad) = nomad(&folder);
    let mut yurta = agent().server_only().config("acl { enabled = true }").start();
    yurta.api.bootstrap();
    fill(&nomad);
    std::fs::create_dir(yurta.dir().join("jobs")).unwrap();
    for number in 0..50 {
        std::fs::write(yurta.dir().join(format!("jobs/{number}.nomad.hcl")), job(number)).unwrap();
        nomad.put("/v1/jobs", &json!({"Job": nomad.put("/v1/jobs/parse", &json!({"JobHCL": job(number)}))}));
    }
    let on_nomad = ["job", "drift", "-address", &nomad.address, "-token", &nomad.token, "jobs"];
    assert_eq!(yurta.cli(&on_nomad).exits(0), "No drift in 50 jobs.\n");

    let migrate = ["migrate", "-apply", "-from", &nomad.address, "-from-token", &nomad.token];
    let report = yurta.cli(&migrate).exits(0);
    assert!(report.contains("ACL tokens") && !report.contains("NodeIdentityTTL"), "{report}");
    let report = yurta.cli(&migrate).exits(0);
    assert!(report.contains("\n0 written, 59 already here"), "{report}");
    yurta.cli(&on_nomad).exits(0);

    let drifted =
        items(&serde_json::from_str(&yurta.cli(&["job", "drift", "-json", "jobs"]).exits(2)).unwrap());
    assert_eq!(drifted.len(), 50);
    assert!(
        drifted.iter().all(|job| job["State"] == "stopped" && job["Differences"] == json!([])),
        "{drifted:?}"
    );
    for (path, field) in [
        ("var/app/db?namespace=shop", "Items"),
        ("namespace/shop", "Meta"),
        ("node/pool/fast", "Description"),
        ("acl/policy/read", "Rules"),
        ("acl/role/name/staff", "Policies"),
        ("acl/auth-method/ci", "MaxTokenTTL"),
    ] {
        let [theirs, ours] = [&nomad, &yurta.api].map(|api| api.get(&format!("/v1/{path}"))[field].take());
        assert!(theirs == ours && !ours.is_null(), "{path}: {theirs} became {ours}");
    }
    assert_eq!(items(&yurta.api.get("/v1/acl/binding-rules")).len(), 1);
}
