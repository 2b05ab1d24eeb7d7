//! What a rule alone cannot decide, and what happens when a token ends.

use futures::SinkExt;
use tokio::net::TcpStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;

use super::nodes::occupied_node;
use super::*;

const READER: &str = r#"namespace "default" { policy = "read" }"#;

fn in_default(capabilities: &str) -> String {
    format!(
        r#"namespace "default" {{ capabilities = {} }}"#,
        json!(capabilities.split(' ').collect::<Vec<_>>())
    )
}

async fn revoke(admin: &Cluster, holder: &Cluster) {
    admin.send("DELETE", &format!("acl/token/{}", holder.accessor().await), ()).await.ok();
}

#[tokio::test]
async fn a_job_is_judged_where_it_lands_and_by_what_it_mounts() {
    let admin = Cluster::guarded().await;
    admin.put("namespace/other", json!({})).await.ok();
    let user =
        admin.allowing(&(in_default("submit-job") + "\nhost_volume \"certs\" { policy = \"read\" }")).await;
    let elsewhere = with(job("a", 0), "Namespace", json!("other"));
    for path in ["jobs", "job/a/plan"] {
        user.put(path, json!({"Job": elsewhere})).await.refused(403, "-job` in namespace \"other\"");
        user.put(path, json!({"Job": job("a", 0), "Namespace": "other"})).await.refused(403, "\"other\"");
        user.put(&format!("{path}?namespace=default"), json!({"Job": elsewhere})).await.ok();
    }
    let mounting = |read_only: bool| {
        let mut job = job("a", 0);
        job["TaskGroups"][0]["Volumes"] =
            json!({"v": {"Type": "host", "Source": "certs", "ReadOnly": read_only}});
        job
    };
    user.put("jobs", json!({"Job": mounting(false)}))
        .await
        .refused(403, "`mount-readwrite` on host volume \"certs\"");
    admin.register(mounting(false)).await;
    user.register(mounting(true)).await;
    user.put("job/a/revert", json!({"JobVersion": 1})).await.refused(403, "mount-readwrite");
    let mut plugin = job("a", 0);
    plugin["TaskGroups"][0]["Tasks"][0]["CSIPluginConfig"] =
        json!({"ID": "p", "Type": "node", "MountDir": "/csi"});
    user.put("jobs", json!({"Job": plugin})).await.refused(403, "csi-register-plugin");

    let stopper = admin.allowing(&in_default("deregister-job")).await;
    stopper.send("DELETE", "job/a?purge=true", ()).await.refused(403, "purge-job");
    stopper.send("DELETE", "job/a", ()).await.ok();
}

#[tokio::test]
async fn a_job_cannot_choose_a_parent_and_so_take_its_identity() {
    let admin = Cluster::guarded().await;
    admin.register(with(job("a", 0), "ParentID", json!("payroll"))).await;
    assert_eq!(admin.get("job/a").await.ok()["ParentID"], "");
}

#[tokio::test]
async fn a_scaler_reads_jobs_and_a_reader_of_jobs_their_scaling_policies() {
    let admin = Cluster::guarded().await;
    let mut scaled = job("a", 0);
    scaled["TaskGroups"][0]["Scaling"] = json!({"Max": 2});
    admin.register(scaled).await;
    let scaler = admin.allowing(r#"namespace "default" { policy = "scale" }"#).await;
    scaler.get("job/a").await.ok();
    scaler.get("jobs").await.refused(403, "`list-jobs`");

    let reader = admin.allowing(&in_default("list-jobs read-job")).await;
    let ids = reader.column("scaling/policies", "ID").await;
    let one = format!("scaling/policy/{}", ids[0].as_str().unwrap());
    reader.get(&one).await.ok();
    let rules = in_default("list-jobs") + "\nnamespace \"other\" { capabilities = [\"read-job\"] }";
    let lister = admin.allowing(&rules).await;
    assert_eq!(lister.column("scaling/policies?namespace=*", "ID").await, json!([]));
    lister.get(&one).await.refused(404, "not found");
}

#[tokio::test]
async fn a_jobs_env_is_in_no_event_and_out_of_reach_of_a_listers_filter() {
    let admin = Cluster::guarded().await;
    let mut secretive = job("a", 0);
    secretive["TaskGroups"][0]["Tasks"][0]["Env"] = json!({"KEY": "hush"});
    admin.register(secretive).await;
    let (lister, guess) =
        (admin.allowing(&in_default("list-jobs")).await, "jobs?filter=TaskGroups.0.Tasks.0.Env.KEY==hush");
    assert_eq!(
        [admin.column(guess, "ID").await, lister.column(guess, "ID").await],
        [json!(["a"]), json!([])]
    );
    assert_eq!(lister.column("jobs?filter=Type==batch", "ID").await, json!(["a"]));
    let event = admin.open("event/stream?topic=Job").await.skip(1).next().await.unwrap();
    assert!(event.contains(r#""KEY":"redacted""#) && !event.contains("hush"), "{event}");
}

#[tokio::test]
async fn a_lock_id_is_for_writers_and_items_are_for_readers() {
    let admin = Cluster::guarded().await;
    let rules = |capability| {
        format!(r#"namespace "default" {{ variables {{ path "*" {{ capabilities = ["{capability}"] }} }} }}"#)
    };
    let (reader, writer) = (admin.allowing(&rules("read")).await, admin.allowing(&rules("write")).await);
    admin.put("var/a", json!({"Items": {"key": "hush"}})).await.ok();
    let (acquired, lost) = (
        writer.put("var/a?lock-acquire", json!({})).await,
        writer.put("var/a?lock-acquire", json!({})).await,
    );
    assert!(lost.status == 409 && !(lost.text() + &acquired.text()).contains("hush"));
    let id = acquired.ok()["Lock"]["ID"].as_str().unwrap().to_owned();
    assert!(writer.get("vars").await.text().contains(&id));
    assert!(!reader.get("vars").await.text().contains(&id));
    let read = reader.get("var/a").await;
    assert!(read.text().contains("hush") && !read.text().contains(&id));
}

#[tokio::test]
async fn streams_and_blocking_queries_end_with_their_token() {
    let admin = Cluster::guarded().await;
    let (_node, id) = occupied_node(&admin).await;
    let user = admin.allowing(&(in_default("read-job read-logs") + "\nagent { policy = \"read\" }")).await;
    let mut streams = Vec::new();
    for path in [
        "event/stream?topic=Job",
        "agent/monitor",
        &format!("client/fs/logs/{id}?task=main&type=stdout&follow=true"),
    ] {
        let response = user.respond(Request::get(format!("/v1/{path}")).body(Body::empty()).unwrap()).await;
        assert_eq!(response.status(), 200);
        streams.push(response.into_body());
    }
    let (waited, ()) = tokio::join!(user.get("job/web?index=1000000&wait=10m"), revoke(&admin, &user));
    waited.refused(403, "ACL token not found");
    for stream in streams {
        assert!(to_bytes(stream, usize::MAX).await.unwrap_err().to_string().contains("the token has ended"));
    }
    let brief = admin
        .holding(&admin.put("acl/token", json!({"Type": "management", "ExpirationTTL": "200ms"})).await.ok());
    brief.get("jobs?index=1000000&wait=10m").await.refused(403, "ACL token expired");
}

async fn exec(address: SocketAddr, alloc: &str, token: &str) -> WebSocketStream<TcpStream> {
    let url = format!(
        "ws://{address}/v1/client/allocation/{alloc}/exec?task=main&command=%5B%22cat%22%5D&ws_handshake=true"
    );
    let (mut socket, _) =
        tokio_tungstenite::client_async(url, TcpStream::connect(address).await.unwrap()).await.unwrap();
    socket.send(Message::text(json!({"version": 1, "auth_token": token}).to_string())).await.unwrap();
    socket.send(Message::text(r#"{"stdin": {"data": "aGk="}}"#)).await.unwrap();
    socket
}

async fn said(socket: &mut WebSocketStream<TcpStream>) -> String {
    socket.next().await.unwrap().unwrap().into_text().unwrap().to_string()
}

#[tokio::test]
async fn a_command_starts_after_its_handshake_and_ends_with_its_token() {
    let admin = Cluster::guarded().await;
    let (_node, id) = occupied_node(&admin).await;
    let address = admin.listen(Some(admin.server.clone()), None).await;
    let contained = admin.allowing(&in_default("alloc-exec")).await;
    assert!(said(&mut exec(address, &id, "").await).await.contains("`alloc-exec`"));
    assert!(said(&mut exec(address, &id, &contained.token).await).await.contains("`alloc-node-exec`"));

    let trusted = admin.allowing(&in_default("alloc-exec alloc-node-exec")).await;
    let mut socket = exec(address, &id, &trusted.token).await;
    assert_eq!(said(&mut socket).await, r#"{"stdout":{"data":"aGk="}}"#);
    revoke(&admin, &trusted).await;
    assert!(said(&mut socket).await.contains("the token has ended"));
    let log = super::audit::completed(&admin);
    let statuses: Vec<_> =
        log.iter().filter(|line| line["method"] == "GET").map(|line| &line["status"]).collect();
    assert_eq!(statuses, [403, 403, 101]);
}

#[tokio::test]
async fn a_client_only_agent_has_its_server_judge_tokens() {
    let admin = Cluster::guarded().await;
    let (node, id) = occupied_node(&admin).await;
    admin.listen(Some(admin.server.clone()), None).await;
    let agent =
        Agent { config: Arc::clone(&admin.config), server: None, node: Some(node), log: LogFeed::default() };
    let router = router::router(Api::new(agent, admin.shutdown.clone()));
    let at_node = |holder: &Cluster| Cluster { router: router.clone(), ..holder.clone() };
    let (reader, watcher) =
        (admin.allowing(READER).await, admin.allowing("agent { policy = \"read\" }").await);

    at_node(&reader).get("agent/self").await.refused(403, "`agent:read`");
    at_node(&admin.holding(&json!({"SecretID": "x"})))
        .get("agent/self")
        .await
        .refused(403, "ACL token not found");
    at_node(&watcher).get("agent/self").await.ok();
    assert!(at_node(&reader).get("metrics").await.text().contains(&id));
    assert!(!at_node(&watcher).get("metrics").await.ok().to_string().contains(&id));
    let log = at_node(&watcher).respond(Request::get("/v1/agent/monitor").body(Body::empty()).unwrap()).await;
    revoke(&admin, &watcher).await;
    assert!(
        to_bytes(log.into_body(), usize::MAX).await.unwrap_err().to_string().contains("the token has ended")
    );
}

#[tokio::test]
async fn the_schedulers_settings_take_effect_and_spare_management_tokens() {
    let admin = Cluster::guarded().await;
    let (user, path) = (admin.allowing(&in_default("submit-job")).await, "operator/scheduler/configuration");
    let mut greedy = job("a", 0);
    greedy["TaskGroups"][0]["Tasks"][0]["Resources"] = json!({"MemoryMB": 100, "MemoryMaxMB": 200});
    assert!(user.register(greedy.clone()).await["Warnings"].to_string().contains("memory_max"));
    let settings = json!({"RejectJobRegistration": true, "MemoryOversubscriptionEnabled": true});
    user.put(path, settings.clone()).await.refused(403, "`operator:write`");
    assert_eq!(admin.put(&format!("{path}?cas=999"), settings.clone()).await.ok()["Updated"], false);
    assert_eq!(admin.put(path, settings).await.ok()["Updated"], true);
    assert_eq!(admin.get(path).await.ok()["SchedulerConfig"]["RejectJobRegistration"], true);
    user.put("jobs", json!({"Job": greedy})).await.refused(403, "reject_job_registration");
    assert!(!admin.register(greedy).await["Warnings"].to_string().contains("memory_max"));
}
