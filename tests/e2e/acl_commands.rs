//! The `acl` commands.

use serde_json::{Value, json};
use yurta_testkit::{Agent, items, text};

fn bootstrapped() -> Agent {
    let mut agent = crate::agent().server_only().config("acl { enabled = true }").start();
    agent.api.token = text(&acl(&agent, "bootstrap -json")["SecretID"]).to_owned();
    for name in ["nodes", "others"] {
        agent.cli_with(&["acl", "policy", "apply", name, "-"], "node { policy = \"read\" }").exits(0);
    }
    agent
}

fn printed(agent: &Agent, command: &str) -> String {
    agent.cli(&["acl"].into_iter().chain(command.split(' ')).collect::<Vec<_>>()).exits(0)
}

fn acl(agent: &Agent, command: &str) -> Value {
    serde_json::from_str(&printed(agent, command)).unwrap_or_default()
}

#[test]
fn an_update_changes_only_what_its_flags_name() {
    let agent = bootstrapped();
    let role = acl(&agent, "role create -json -name=ops -description=oncall -policy=nodes");
    let id = text(&role["ID"]);
    let merged = acl(&agent, &format!("role update -json -policy=others {id}"));
    assert_eq!((items(&merged["Policies"]).len(), text(&merged["Description"])), (2, "oncall"));
    let replaced = acl(&agent, &format!("role update -json -no-merge -policy=others {id}"));
    assert_eq!(replaced["Policies"], json!([{"Name": "others"}]));
    assert!(printed(&agent, "role info -by-name ops").contains(id));

    let token = acl(&agent, "token create -json -role-name=ops -ttl=1h");
    let accessor = text(&token["AccessorID"]);
    let renamed = acl(&agent, &format!("token update -json -name=ci {accessor}"));
    for kept in ["SecretID", "Roles", "ExpirationTime"] {
        assert_eq!(renamed[kept], token[kept], "{kept}");
    }
    let own = printed(&agent, &format!("policy self -token={}", text(&token["SecretID"])));
    assert!(own.contains("others") && !own.contains("nodes"), "{own}");
    assert!(!printed(&agent, "token list").contains(text(&token["SecretID"])));
    printed(&agent, &format!("token delete {accessor}"));
    agent.cli(&["acl", "token", "info", accessor]).exits(1);
}

#[test]
fn a_policy_goes_to_workloads_only_when_a_flag_says_so() {
    let agent = bootstrapped();
    let apply =
        |flags: &[&str]| agent.cli_with(&[&["acl", "policy", "apply"], flags, &["p", "-"]].concat(), "");
    apply(&[]).exits(0);
    assert_eq!(agent.api.get("/v1/acl/policy/p")["JobACL"], json!(null));
    apply(&["-job=shop"]).exits(1);
    apply(&["-namespace=default", "-job=shop", "-group=web"]).exits(0);
    let expected = json!({"Namespace": "default", "JobID": "shop", "Group": "web", "Task": ""});
    assert_eq!(agent.api.get("/v1/acl/policy/p")["JobACL"], expected);
}

#[test]
fn an_auth_method_and_its_rules_are_made_changed_and_deleted() {
    let agent = bootstrapped();
    let config = json!({"JWKSURL": "http://127.0.0.1:1/keys", "ClaimMappings": {"team": "team"}});
    let flags = "-name=ci -type=jwt -max-token-ttl=10m -token-locality=local";
    printed(&agent, &format!("auth-method create {flags} -config={config}"));
    let method = acl(&agent, "auth-method update -json -default -max-token-ttl=1h ci");
    assert_eq!((&method["Default"], text(&method["MaxTokenTTL"])), (&json!(true), "1h0m0s"));
    assert_eq!(method["Config"]["JWKSURL"], config["JWKSURL"]);
    assert!(agent.cli(&["login"]).stderr.contains("needs -login-token"));

    let rule = acl(&agent, "binding-rule create -json -auth-method=ci -bind-type=policy -bind-name=nodes");
    let changed =
        printed(&agent, &format!("binding-rule update -bind-name=${{value.team}} {}", text(&rule["ID"])));
    assert!(changed.contains("${value.team}"), "{changed}");
    printed(&agent, "auth-method delete ci");
    assert_eq!(acl(&agent, "binding-rule list -json"), json!([]));
}
