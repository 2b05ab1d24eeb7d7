//! Locks, keys, events, metrics and the log.

use tracing::Level;

use super::*;

#[tokio::test]
async fn a_lock_has_one_holder_until_it_is_released() {
    let cluster = Cluster::start().await;
    let held = cluster.put("var/a?lock-acquire", json!({"Lock": {"TTL": "20s"}})).await.ok();
    assert_eq!((&held["Lock"]["TTL"], &held["Lock"]["LockDelay"]), (&json!("20s"), &json!("15s")));
    let (mine, other) = (json!({"Lock": held["Lock"]}), json!({"Lock": {"ID": "other"}}));
    for (path, body) in [
        ("var/a?lock-acquire", json!({})),
        ("var/a", json!({"Items": {"k": "v"}})),
        ("var/a?lock-renew", other.clone()),
        ("var/a?lock-release", other),
    ] {
        let answer = cluster.put(path, body).await;
        assert_eq!(answer.status, 409, "{path}");
        assert!(!answer.text().contains(held["Lock"]["ID"].as_str().unwrap()), "{path}");
    }
    assert_eq!(cluster.send("DELETE", "var/a", ()).await.status, 409);
    cluster.put("var/a?lock-renew", json!({})).await.refused(400, "Lock.ID");
    cluster.put("var/a?lock-renew&lock-release", mine.clone()).await.refused(400, "only one");
    assert_eq!(cluster.put("var/a?lock-renew", mine.clone()).await.ok()["Lock"], held["Lock"]);
    assert_eq!(cluster.put("var/a?lock-release", mine).await.ok()["Lock"], Value::Null);
    assert_ne!(cluster.put("var/a?lock-acquire", json!({})).await.ok()["Lock"]["ID"], held["Lock"]["ID"]);
}

#[tokio::test]
async fn a_rotated_key_is_published_and_one_in_use_is_kept() {
    let cluster = Cluster::start().await;
    cluster.put("var/a", json!({"Items": {"k": "v"}})).await.ok();
    let old = cluster.get("operator/keyring/keys").await.ok()[0]["KeyID"].as_str().unwrap().to_owned();
    let new = cluster.put("operator/keyring/rotate", json!({})).await.ok()["Key"]["KeyID"].clone();
    let published = cluster.get("/.well-known/jwks.json").await.ok();
    assert!(published["keys"].as_array().unwrap().iter().any(|key| key["kid"] == new));
    assert_eq!(cluster.send("DELETE", &format!("operator/keyring/key/{old}"), ()).await.status, 400);
    assert_eq!(cluster.send("DELETE", "operator/keyring/key/none", ()).await.status, 404);
    cluster.put("operator/keyring/rotate?publish_time=9", json!({})).await.refused(501, "publish_time");
    assert_eq!(cluster.get("var/a").await.ok()["Items"]["k"], "v");
}

#[tokio::test]
async fn discovery_needs_an_issuer() {
    let path = "/.well-known/openid-configuration";
    Cluster::start().await.get(path).await.refused(404, "oidc_issuer");
    let cluster = Cluster::with(|config| config.server.oidc_issuer = Some("https://id.test".into())).await;
    assert_eq!(cluster.get(path).await.ok()["jwks_uri"], "https://id.test/.well-known/jwks.json");
}

#[tokio::test]
async fn events_are_narrowed_by_topic_and_key_and_end_with_the_agent() {
    let cluster = Cluster::start().await;
    cluster.get("event/stream?topic=Jobs").await.refused(400, "unknown topic");
    let mut live = cluster.open("event/stream?topic=Job:web").await;
    assert_eq!(live.next().await.unwrap(), "{}\n");
    cluster.register(job("noise", 0)).await;
    let index = cluster.register(job("web", 0)).await["Index"].clone();
    let first = live.next().await.unwrap();
    let event = &serde_json::from_str::<Value>(&first).unwrap()["Events"][0];
    assert_eq!([&event["Type"], &event["Index"]], [&json!("JobRegistered"), &index]);
    assert_eq!([&event["Key"], &event["Payload"]["Job"]["ID"]], ["web", "web"]);
    assert_eq!(cluster.open("event/stream?topic=Job:web&index=1").await.skip(1).next().await, Some(first));

    let elsewhere = cluster.open("event/stream?topic=Job&index=1&namespace=other").await;
    cluster.shutdown.cancel();
    assert!(elsewhere.all(async |line| line == "{}\n").await);
}

#[tokio::test]
async fn the_log_is_streamed_at_the_asked_level_from_this_agent_only() {
    let cluster = Cluster::start().await;
    let framed = cluster.open("agent/monitor?server_id=leader").await;
    let plain = cluster.open("agent/monitor?log_level=DEBUG&plain=true").await;
    cluster.log.publish(LineFormat::default(), Level::DEBUG, b"a");
    cluster.log.publish(LineFormat::default(), Level::INFO, b"hi");
    assert_eq!(framed.skip(1).next().await.unwrap(), r#"{"Data":"aGk=","Offset":0,"FileEvent":"log"}"#);
    assert_eq!(plain.skip(1).next().await.unwrap(), "ahi");
    cluster.get("agent/monitor?log_level=loud").await.refused(400, "log_level");
    cluster.get("agent/monitor?server_id=other").await.refused(404, "server other");
    cluster.get("agent/monitor?node_id=other").await.refused(400, "node_id");
}

#[tokio::test]
async fn metrics_count_jobs_and_evaluations_as_configured() {
    let cluster = Cluster::with(|config| config.telemetry.disable_hostname = true).await;
    cluster.register(job("web", 2)).await;
    cluster.until("job/web/summary", |summary| summary["Summary"]["app"]["Queued"] == 2).await;
    cluster.until("evaluations", |evals| evals.to_string().contains(r#""Status":"blocked""#)).await;
    let text = cluster.get("metrics?format=prometheus").await.text();
    for line in [
        r#"nomad_nomad_job_summary_queued{job="web",namespace="default",task_group="app"} 2"#,
        "nomad_nomad_job_status_pending 1",
        "nomad_nomad_blocked_evals_total_blocked 1",
    ] {
        assert!(text.lines().any(|found| found == line), "{line} is not in {text}");
    }

    let cluster = Cluster::with(|config| {
        (config.name, config.telemetry.use_node_name) = ("one".into(), true);
        config.telemetry.prometheus_metrics = false;
        config.telemetry.prefix_filter = vec!["-nomad".into(), "+nomad.nomad.job_status.dead".into()];
    })
    .await;
    cluster.get("metrics?format=prometheus").await.refused(415, "prometheus_metrics");
    let only = json!([{"Name": "nomad.nomad.job_status.dead", "Value": 0.0, "Labels": {"host": "one"}}]);
    assert_eq!(cluster.get("metrics").await.ok()["Gauges"], only);
}
