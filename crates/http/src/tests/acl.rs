//! The routes for policies, tokens and roles.

use super::*;

#[tokio::test]
async fn bootstrap_works_once_and_a_policy_is_checked_when_it_is_written() {
    let admin = Cluster::guarded().await;
    admin.put("acl/bootstrap", json!({"BootstrapSecret": "short"})).await.refused(400, "must be a UUID");
    admin.put("acl/bootstrap", json!({})).await.refused(400, "already done");
    admin.put("acl/policy/a", json!({"Rules": "node { policy = \"raed\" }"})).await.refused(400, "raed");
    let nobody = admin.holding(&Value::Null);
    nobody.get("nodes").await.refused(403, "Permission denied: this needs `node:read`");
    admin.put("acl/policy/anonymous", json!({"Rules": "node { policy = \"read\" }"})).await.ok();
    nobody.get("nodes").await.ok();
    for _ in 0..2 {
        admin.send("DELETE", "acl/policy/anonymous", ()).await.ok();
    }
    assert_eq!(nobody.get("nodes").await.status, 403);
}

#[tokio::test]
async fn a_token_reads_its_own_policies_and_roles_and_no_others() {
    let admin = Cluster::guarded().await;
    let mut roles = Vec::new();
    for name in ["own", "other"] {
        admin.put(&format!("acl/policy/{name}"), json!({"Rules": "node { policy = \"read\" }"})).await.ok();
        roles.push(admin.put("acl/role", json!({"Name": name, "Policies": [{"Name": name}]})).await.ok());
    }
    let user = admin.holding(&admin.put("acl/token", json!({"Roles": [{"Name": "own"}]})).await.ok());
    for list in ["acl/policies", "acl/policy/self", "acl/roles"] {
        assert_eq!(user.column(list, "Name").await, json!(["own"]));
    }
    for path in ["acl/policy", "acl/role/name"] {
        user.get(&format!("{path}/own")).await.ok();
        assert_eq!(
            user.get(&format!("{path}/other")).await.text(),
            user.get(&format!("{path}/none")).await.text()
        );
    }
    user.get(&format!("acl/token/{}", user.accessor().await)).await.ok();
    assert_eq!(user.get(&format!("acl/token/{}", admin.accessor().await)).await.status, 403);
    admin.put("acl/role", with(roles[0].clone(), "Name", json!("renamed"))).await.ok();
    assert_eq!(user.get("acl/token/self").await.ok()["Roles"][0]["Name"], "renamed");
}

#[tokio::test]
async fn a_token_has_a_bounded_life_and_its_secret_is_in_no_list() {
    let admin = Cluster::guarded().await;
    for (field, value, words) in [
        ("ExpirationTTL", "25h", "token_max_expiration_ttl"),
        ("ExpirationTTL", "-1h", "in the future"),
        ("ExpirationTime", "2001-01-01T00:00:00Z", "in the future"),
        ("SecretID", "chosen", "leave it out"),
    ] {
        admin.put("acl/token", json!({"Type": "management", field: value})).await.refused(400, words);
    }
    let token = admin.put("acl/token", json!({"Type": "management", "ExpirationTTL": "1h"})).await.ok();
    let updated = admin.put("acl/token", with(token.clone(), "Name", json!("new"))).await.ok();
    assert_eq!((&updated["SecretID"], &updated["Name"]), (&token["SecretID"], &json!("new")));
    assert_eq!(admin.column("acl/tokens", "SecretID").await, json!([null, null]));
    admin.get("acl/tokens?filter=SecretID+matches+a").await.refused(400, "SecretID");
}

#[tokio::test]
async fn a_one_time_secret_is_traded_once() {
    let admin = Cluster::guarded().await;
    let (made, nobody) = (admin.put("acl/token/onetime", json!({})).await.ok(), admin.holding(&Value::Null));
    let exchange = async || nobody.put("acl/token/onetime/exchange", made["OneTimeToken"].clone()).await;
    assert_eq!(exchange().await.ok()["Token"]["SecretID"], admin.token);
    exchange().await.refused(403, "used");
}
