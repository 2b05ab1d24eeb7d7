use super::*;

#[tokio::test]
async fn a_failed_cas_answers_with_the_current_variable() {
    let cluster = Cluster::start().await;
    let stored = cluster.put("var/a/b?cas=0", json!({"Items": {"k": "one"}})).await.ok();
    cluster.put("var/a/b?cas=0", json!({"Items": {"k": "two"}})).await.refused(409, "\"k\":\"one\"");
    cluster.send("DELETE", "var/a/b?cas=1", ()).await.refused(409, "\"k\":\"one\"");
    assert_eq!(cluster.get("var/a/b").await.ok(), stored);
    assert_eq!(cluster.column("vars?prefix=a/", "Items").await, json!([null]));
    assert_eq!(
        cluster.send("DELETE", &format!("var/a/b?cas={}", stored["ModifyIndex"]), ()).await.status,
        204
    );
    cluster.get("var/a/b").await.refused(404, "variable not found");
}

#[tokio::test]
async fn what_cannot_be_stored_is_refused() {
    let cluster = Cluster::start().await;
    let items = json!({"Items": {"k": "v"}});
    for (path, body, status, words) in [
        ("var/a.b", items.clone(), 400, "invalid path"),
        ("var/nomad/x", items.clone(), 400, "nomad/jobs"),
        ("var/a", json!({}), 400, "Items"),
        ("var/a", json!({"Items": {"k": "x".repeat(70_000)}}), 400, "64 KiB"),
        ("var/a?lock-release", items, 400, "changes no items"),
        ("namespace", json!({"Name": "n", "Quota": "q"}), 400, "Quota"),
        ("node/pool/a", json!({"Name": "b"}), 400, "does not match"),
    ] {
        cluster.put(path, body).await.refused(status, words);
    }
}

#[tokio::test]
async fn a_pool_lists_only_its_jobs() {
    let cluster = Cluster::start().await;
    cluster.put("node/pools", json!({"Name": "gpu", "NodeIdentityTTL": ""})).await.ok();
    cluster.register(with(job("train", 0), "NodePool", json!("gpu"))).await;
    cluster.register(job("web", 0)).await;
    assert_eq!(cluster.column("node/pool/gpu/jobs", "ID").await, json!(["train"]));
    assert_eq!(cluster.column("node/pools", "Name").await, json!(["all", "default", "gpu"]));
    cluster.get("node/pool/none/nodes").await.refused(404, "node pool not found");
}

#[tokio::test]
async fn searches_stay_in_their_namespace() {
    let cluster = Cluster::start().await;
    cluster.put("namespace/other", json!({})).await.ok();
    cluster.register(job("web", 0)).await;
    cluster.register(with(job("web2", 0), "Namespace", json!("other"))).await;
    let prefix = json!({"Prefix": "we", "Context": "all"});
    assert_eq!(cluster.put("search", prefix.clone()).await.ok()["Matches"]["jobs"], json!(["web"]));
    assert_eq!(
        cluster.put("search?namespace=*", prefix).await.ok()["Matches"]["jobs"],
        json!(["web", "web2"])
    );
    let found = cluster.put("search/fuzzy", json!({"Text": "AI", "Context": "jobs"})).await.ok();
    assert_eq!(found["Matches"], json!({"tasks": [{"ID": "main", "Scope": ["default", "web", "app"]}]}));
}

#[tokio::test]
async fn only_finished_evaluations_can_be_deleted() {
    let cluster = Cluster::start().await;
    let id = cluster.register(job("web", 1)).await["EvalID"].as_str().unwrap().to_owned();
    cluster.until(&format!("evaluation/{id}"), |eval| eval["Status"] == "complete").await;
    assert_eq!(
        cluster.get(&format!("evaluation/{id}?related=true")).await.ok()["RelatedEvals"][0]["Status"],
        "blocked"
    );
    let delete = |filter: &str| cluster.send("DELETE", "evaluations", json!({"Filter": filter}).to_string());
    delete("JobID == web").await.refused(400, "is blocked");
    assert_eq!(delete("Status == complete").await.ok()["Count"], 1);
    assert_eq!(cluster.get("evaluations/count").await.ok()["Count"], 1);
}

#[tokio::test]
async fn pending_evaluations_can_be_deleted_while_scheduling_is_paused() {
    let cluster =
        Cluster::with(|config| config.server.default_scheduler_config.pause_eval_broker = true).await;
    let path = "operator/scheduler/configuration";
    assert_eq!(cluster.get(path).await.ok()["SchedulerConfig"]["PauseEvalBroker"], true);
    let ids = json!({"EvalIDs": [cluster.register(job("web", 1)).await["EvalID"]]});
    assert_eq!(cluster.send("DELETE", "evaluations", ids.to_string()).await.ok()["Count"], 1);
}

#[tokio::test]
async fn a_server_describes_itself() {
    let cluster = Cluster::start().await;
    assert_eq!(cluster.get("agent/health").await.ok(), json!({"server": {"ok": true, "message": "ok"}}));
    cluster.get("agent/health?type=client").await.refused(500, "not enabled");
    assert_eq!(cluster.get("status/peers").await.ok()[0], cluster.get("status/leader").await.ok());
    assert_eq!(
        cluster.get("agent/self").await.ok()["member"],
        cluster.get("agent/members").await.ok()["Members"][0]
    );
}
