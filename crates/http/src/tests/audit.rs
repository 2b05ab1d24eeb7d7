//! The audit log.

use super::*;

/// The lines that say how a request ended.
pub(super) fn completed(cluster: &Cluster) -> Vec<Value> {
    let text = std::fs::read_to_string(cluster.config.audit_path().unwrap()).unwrap();
    let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    lines.filter(|line| line["stage"] == "OperationComplete").collect()
}

#[tokio::test]
async fn each_write_is_recorded_with_its_maker_and_without_its_secrets() {
    let admin = Cluster::guarded().await;
    let user = admin.allowing(r#"namespace "default" { policy = "write" }"#).await;
    let earlier = completed(&admin).len();
    user.register(with(job("a", 0), "Meta", json!({"key": "hush"}))).await;
    user.put("jobs", json!({"Job": with(job("b", 0), "Namespace", json!("other"))})).await;
    user.put("var/db?token=hush", json!({"Items": {"key": "hush"}})).await;
    user.send("DELETE", &format!("acl/token/{}", admin.token), ()).await;
    user.put("job/a/plan", json!({"Job": job("a", 1)})).await.ok();

    let (lines, accessor) = (completed(&admin).split_off(earlier), user.accessor().await);
    let facts = |line: &Value| json!([line["route"], line["namespace"], line["object"], line["status"]]);
    let expected = [
        json!(["/v1/jobs", "default", "a", 200]),
        json!(["/v1/jobs", "other", "b", 403]),
        json!(["/v1/var/*path", "default", "db", 403]),
        json!(["/v1/acl/token/:accessor", "", "", 403]),
    ];
    assert_eq!(lines.iter().map(facts).collect::<Vec<_>>(), expected);
    assert!(lines.iter().all(|line| line["accessor"] == accessor && line["token_name"] == "limited"));
    let text = std::fs::read_to_string(admin.config.audit_path().unwrap()).unwrap();
    assert!(!["hush", &admin.token, &user.token].iter().any(|secret| text.contains(secret)), "{text}");
}

#[tokio::test]
async fn a_write_that_cannot_be_recorded_is_not_made_unless_best_effort_is_enough() {
    for (enforced, statuses) in [(true, [503, 404]), (false, [200, 200])] {
        let sink = yurta_config::AuditSink { enforced, ..Default::default() };
        let admin = Cluster::guarded_with(|config| config.audit.sinks = [("a".into(), sink)].into()).await;
        let folder = admin.config.data_dir.join("audit");
        std::fs::remove_dir_all(&folder).unwrap();
        std::fs::write(&folder, "in the way").unwrap();
        assert_eq!(
            [admin.put("namespace/a", json!({})).await.status, admin.get("namespace/a").await.status],
            statuses
        );
        std::fs::remove_file(&folder).unwrap();
        admin.put("namespace/a", json!({})).await.ok();
        assert_eq!(completed(&admin).len(), 1);
    }
}
