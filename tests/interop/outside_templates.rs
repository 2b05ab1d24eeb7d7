//! Templates that read a real Consul and a real Vault.

use serde_json::{Value, json};
use yurta_testkit::{Agent, Consul, IDLE, Vault, service, task, wait_for, wait_until};

const EAGER: &str = r#"client {
  template {
    use_client_consul_token = true
    secret_refresh          = "500ms"
    wait {
      min = "0s"
      max = "0s"
    }
  }
}"#;

/// Runs a task with each template at `local/NAME`.
fn launch(agent: &Agent, more: &str, templates: &[(&str, &str)]) -> String {
    let block = |(name, data): &(&str, &str)| {
        format!(
            "template {{\ndestination = \"local/{name}\"\nchange_mode = \"noop\"\ndata = {}\n}}\n",
            json!(data)
        )
    };
    agent.submit(&service(
        "app",
        &task("main", IDLE, &(templates.iter().map(block).collect::<String>() + more)),
    ));
    agent.wait_alloc("app", "running")
}

#[test]
fn templates_follow_consuls_keys_and_catalog() {
    let consul = Consul::real();
    let set =
        |key: &str, value: &str| consul.request("PUT", &format!("/v1/kv/{key}"), Consul::ROOT_TOKEN, value);
    set("app/color", "red");
    set("app/db/host", "here");
    let agent = crate::agent().config(&consul.config()).config(EAGER).start();
    let templates = [
        (
            "keys",
            r#"{{ key "app/color" }} {{ keyOrDefault "app/size" "9" }} {{ len (ls "app") }} {{ (tree "app" | explode).db.host }}"#,
        ),
        (
            "web",
            r#"{{ range service "v2.web" }}{{ .Address }}:{{ .Port }} {{ .ServiceMeta.a }} {{ end }}{{ len services }}"#,
        ),
        (
            "world",
            r#"{{ datacenters true }} {{ len nodes }} {{ (node).Node.Address }} {{ connect "web" }} {{ len caRoots }} {{ (caLeaf "web").Service }}"#,
        ),
    ];
    let alloc = launch(&agent, "", &templates);
    agent.wait_file(&alloc, "main/local/keys", "red 9 1 here");
    agent.wait_file(&alloc, "main/local/world", "[dc1] 1 127.0.0.1 [] 1 web");
    set("app/color", "blue");
    set("app/size", "3");
    agent.wait_file(&alloc, "main/local/keys", "blue 3 2 here");
    let web = json!({"ID": "w", "Name": "web", "Port": 80, "Tags": ["v2"], "Meta": {"a": "b"}});
    consul.call("PUT", "/v1/agent/service/register", &web);
    agent.wait_file(&alloc, "main/local/web", "127.0.0.1:80 b 2");
    consul.call("PUT", "/v1/agent/service/maintenance/w?enable=true", &Value::Null);
    agent.wait_file(&alloc, "main/local/web", "2");
}

fn beside(vault: &Vault, period: &str) -> Agent {
    let agent = crate::agent().config(&vault.config()).config(EAGER).start();
    agent.wait_for_node();
    vault.trust(&agent, period);
    agent
}

#[test]
fn templates_follow_both_kinds_of_kv_and_keep_a_certificate_under_a_new_token() {
    let vault = Vault::start();
    let agent = beside(&vault, "6s");
    vault.write("sys/mounts/old", &json!({"type": "kv"}));
    vault.write("sys/mounts/pki", &json!({"type": "pki"}));
    vault.write("pki/root/generate/internal", &json!({"common_name": "test", "key_type": "ec"}));
    vault.write("pki/roles/app", &json!({"allow_any_name": true, "key_type": "ec"}));
    let set = |value: &str| {
        vault.write("old/app", &json!({"value": value}));
        vault.write("secret/data/app", &json!({"data": {"value": value}}));
    };
    set("one");
    let kv = r#"{{ (secret "old/app").Data.value }} {{ (secret "secret/app").Data.data.value }}
        {{- " " }}{{ (secret "secret/data/app?version=1").Data.data.value }} {{ secrets "secret" }} {{ secrets "old/none" }}"#;
    let pki =
        r#"{{ with pkiCert "pki/issue/app" "common_name=a.test" "ttl=1h" }}{{ .Cert }}{{ .Key }}{{ end }}"#;
    let alloc = launch(&agent, "vault {\nchange_mode = \"noop\"\n}", &[("kv", kv), ("pki", pki)]);
    agent.wait_file(&alloc, "main/local/kv", "one one one [app] []");
    let certificate = agent.cat(&alloc, "main/local/pki");
    assert!(certificate.contains("BEGIN CERTIFICATE") && certificate.contains("PRIVATE KEY"));
    let token =
        std::fs::read_to_string(agent.dir().join(format!("data/alloc/{alloc}/main/secrets/vault_token")));
    vault.write("auth/token/revoke", &json!({"token": token.unwrap()}));
    set("two");
    agent.wait_file(&alloc, "main/local/kv", "two two one [app] []");
    assert_eq!(agent.cat(&alloc, "main/local/pki"), certificate);
}

#[test]
fn a_leased_secret_is_renewed_and_is_replaced_at_its_greatest_age() {
    let (consul, vault) = (Consul::real(), Vault::start());
    let agent = beside(&vault, "1h");
    vault.write("sys/mounts/consul", &json!({"type": "consul"}));
    vault.write("consul/config/access", &json!({"address": consul.address, "token": Consul::ROOT_TOKEN}));
    vault.write(
        "consul/roles/app",
        &json!({"consul_policies": ["global-management"], "ttl": "6s", "max_ttl": "10s"}),
    );
    let alloc = launch(&agent, "vault {}", &[("lease", r#"{{ (secret "consul/creds/app").LeaseID }}"#)]);
    let lease = || agent.cat(&alloc, "main/local/lease");
    let renewed = wait_for("a renewal", || {
        let id = lease();
        let (_, found) = vault.request("root", "PUT", "sys/leases/lookup", &json!({"lease_id": id}));
        found["data"]["last_renewal"].is_string().then_some(id)
    });
    wait_until("another lease", || lease() != renewed);
}
