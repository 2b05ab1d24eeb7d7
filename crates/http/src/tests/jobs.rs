use super::*;

#[tokio::test]
async fn a_job_is_versioned_tagged_reverted_and_purged() {
    let cluster = Cluster::start().await;
    let source = json!({"Source": "job {}", "Format": "hcl2"});
    cluster.put("job/a/b", json!({"Job": job("a/b", 1), "Submission": source})).await.ok();
    cluster.put("job/a%2Fb/versions/first/tag", json!({"Description": "good"})).await.ok();
    cluster.put("job/a/b/scale", json!({"Count": 3, "Target": {"Group": "app"}})).await.ok();
    assert_eq!(cluster.get("job/a/b/scale").await.ok()["TaskGroups"]["app"]["Events"][0]["Count"], 3);
    cluster.put("job/a/b/revert", json!({"JobVersion": 0})).await.ok();

    let kinds = |reply: Value| {
        reply["Diffs"].as_array().unwrap().iter().map(|diff| diff["Type"].clone()).collect::<Value>()
    };
    assert_eq!(kinds(cluster.get("job/a/b/versions?diffs=true").await.ok()), json!(["Edited", "Edited"]));
    assert_eq!(
        kinds(cluster.get("job/a/b/versions?diffs=true&diff_tag=first").await.ok()),
        json!(["None", "Edited", "None"])
    );
    assert_eq!(cluster.get("job/a/b/submission?version=2").await.ok()["Source"], "job {}");

    cluster.send("DELETE", "job/a/b?purge=true&eval_priority=0&global=", ()).await.ok();
    cluster.get("job/a/b").await.refused(404, "job not found");
}

#[tokio::test]
async fn a_plan_stores_nothing_and_explains_what_cannot_be_placed() {
    let cluster = Cluster::start().await;
    let plan = cluster.put("job/web/plan", json!({"Job": job("web", 2), "Diff": true})).await.ok();
    assert_eq!(plan["Diff"]["TaskGroups"][0]["Updates"], json!({"create": 2}));
    assert_eq!(plan["FailedTGAllocs"]["app"]["CoalescedFailures"], 1);
    assert_eq!(
        (cluster.get("jobs").await.ok(), cluster.get("evaluations").await.ok()),
        (json!([]), json!([]))
    );
}

#[tokio::test]
async fn the_query_wins_over_the_request_which_wins_over_the_job() {
    let cluster = Cluster::start().await;
    for name in ["a", "b", "c"] {
        cluster.put("namespace", json!({"Name": name})).await.ok();
    }
    for (id, query, beside) in [("x", "?namespace=a", "b"), ("y", "", "b"), ("z", "", "")] {
        let body = json!({"Job": with(job(id, 0), "Namespace", json!("c")), "Namespace": beside});
        cluster.put(&format!("jobs{query}"), body).await.ok();
    }
    assert_eq!(cluster.column("jobs?namespace=*", "Namespace").await, json!(["a", "b", "c"]));
    assert_eq!(cluster.column("jobs?namespace=b", "ID").await, json!(["y"]));
    assert_eq!(cluster.get("jobs").await.ok(), json!([]));
}

#[tokio::test]
async fn register_and_plan_refuse_the_same_jobs() {
    let cluster = Cluster::with(|config| config.server.job_max_count = 10).await;
    cluster.put("namespace/safe", json!({"Capabilities": {"DisabledTaskDrivers": ["raw_exec"]}})).await.ok();
    for (bad, words) in [
        (job("other", 1), "does not match"),
        (job("web", 11), "job_max_count"),
        (with(job("web", 1), "Region", json!("mars")), "No path to region"),
        (with(job("web", 1), "Namespace", json!("nowhere")), "nonexistent namespace"),
        (with(job("web", 1), "Namespace", json!("safe")), "\"raw_exec\" is not allowed"),
        (Value::Null, "Job must be specified"),
    ] {
        for path in ["job/web", "job/web/plan"] {
            cluster.put(path, json!({"Job": bad})).await.refused(400, words);
        }
    }
    cluster.register(job("web", 1)).await;
    cluster
        .put("job/web/scale", json!({"Count": 11, "Target": {"Group": "app"}}))
        .await
        .refused(400, "job_max_count");
    let stale = json!({"Job": job("web", 2), "EnforceIndex": true});
    cluster.put("jobs", stale).await.refused(409, "Enforcing job modify index");
}

#[tokio::test]
async fn what_is_not_kept_is_named_in_a_warning() {
    let cluster = Cluster::with(|config| config.server.job_max_source_size = 3).await;
    let body = json!({"Job": with(job("web", 0), "Priorty", json!(1)), "Submission": {"Source": "long"}});
    let warnings = cluster.put("jobs", body).await.ok()["Warnings"].to_string();
    assert!(warnings.contains("Priorty") && warnings.contains("job_max_source_size"), "{warnings}");
    cluster.get("job/web/submission?version=0").await.refused(404, "not found");
}

#[tokio::test]
async fn parsing_takes_variables_and_reads_no_files() {
    let cluster = Cluster::start().await;
    let parse = |value: &str| {
        let source = format!("variable \"v\" {{}}\njob \"j\" {{\n meta {{\n k = {value}\n }}\n}}");
        cluster.put("jobs/parse", json!({"JobHCL": source, "Variables": "v = \"x\""}))
    };
    assert_eq!(parse("upper(var.v)").await.ok()["Meta"]["k"], "X");
    parse("file(\"Cargo.toml\")").await.refused(400, "disabled on a server");
}

#[tokio::test]
async fn lists_are_filtered_by_the_whole_job_and_paged() {
    let cluster = Cluster::start().await;
    for (id, tier) in [("c", "gold"), ("a", "gold"), ("b", "tin")] {
        cluster.register(with(job(id, 0), "Meta", json!({"tier": tier}))).await;
    }
    let path = "jobs?per_page=1&filter=Meta.tier==gold+and+Periodic+is+nil";
    assert_eq!(cluster.get(path).await.header("x-nomad-nexttoken"), "default.c");
    assert_eq!(cluster.column(&format!("{path}&next_token=default.c"), "ID").await, json!(["c"]));
    assert_eq!(cluster.column("evaluations?reverse=true", "JobID").await, json!(["b", "a", "c"]));
    assert_eq!(cluster.column("jobs/statuses?prefix=a", "ID").await, json!(["a"]));
    cluster.get("allocations?filter=Nope==1").await.refused(400, "no field `Nope`");
}
