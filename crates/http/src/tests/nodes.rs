//! The routes that need a node, with a scripted one.

use futures::SinkExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use yurta_model::api::AllocReadings;
use yurta_model::{
    AllocReport, AllocStats, CheckResult, ClientStatus, DriverInfo, ExecInput, ExecOutput, HostStats, Node,
    ServiceRegistration, StreamFrame, TaskStats,
};
use yurta_rpc::{
    AllocCall, Channel, Dial, Fault, FaultKind, Hello, NodeCall, Reply, ServerCall, SignedIdentity, ToNode,
    Workload,
};
use yurta_state::Op;

use super::protocol::fetch;
use super::*;

/// Connects a node, and places a service on it. Returns the allocation's ID as well.
pub(super) async fn occupied_node(cluster: &Cluster) -> (LocalNode, String) {
    let mut node = Node { id: NodeId::from_u128(7), name: "one".into(), ..Node::default() };
    (node.datacenter, node.node_pool) = ("dc1".into(), "default".into());
    node.drivers
        .insert("raw_exec".into(), DriverInfo { detected: true, healthy: true, ..DriverInfo::default() });
    node.node_resources.cpu.cpu_shares = 1000;
    node.node_resources.memory.memory_mb = 1000;
    node.node_resources.disk.disk_mb = 1000;
    let (id, hello) = (node.id, Hello { node, region: "global".into(), secret: "secret".into() });
    let (connection, mut calls) = cluster.server.dialer().dial().await.unwrap();
    let mut session = connection.open(&ServerCall::Session(hello.into())).await.unwrap();
    assert!(matches!(session.receive().await.unwrap(), Some(ToNode::Welcome { .. })));
    tokio::spawn(async move {
        let _open = session;
        while let Some(channel) = calls.accept().await {
            tokio::spawn(play_node(channel));
        }
    });
    let mut web = with(job("web", 1), "Type", json!("service"));
    web["TaskGroups"][0]["Tasks"][0]["Actions"] =
        json!([{"Name": "greet", "Command": "echo", "Args": ["hi"]}]);
    cluster.register(web).await;
    let allocs = cluster.until("job/web/allocations", |allocs| allocs != &json!([])).await;
    let measure = scripted_meter(&cluster.server.snapshot());
    let node = LocalNode { id, connection: watch::channel(Some(connection)).1, servers: None, measure };
    (node, allocs[0]["ID"].as_str().unwrap().into())
}

/// Reads the only node, with its only allocation running and using 7 bytes.
fn scripted_meter(state: &yurta_state::State) -> Measure {
    let mut task = TaskStats::default();
    task.resource_usage.memory_stats.rss = 7;
    task.resource_usage.memory_stats.measured = vec!["RSS".into()];
    let alloc = AllocReadings {
        allocation: state.allocs().values().next().unwrap().clone(),
        status: ClientStatus::Running,
        stats: Some(AllocStats { tasks: [("main".into(), task)].into(), ..AllocStats::default() }),
        ..AllocReadings::default()
    };
    let node = Node::clone(state.nodes().values().next().unwrap());
    let readings = NodeReadings { node, host: Some(HostStats::default()), allocs: vec![alloc] };
    Box::new(move |_, _| Box::pin(std::future::ready(readings.clone())))
}

async fn play_node(mut channel: Channel) -> Result<(), yurta_rpc::Error> {
    match channel.receive().await?.unwrap() {
        NodeCall::HostStats => channel.send(&Reply::Ok(HostStats::default())).await,
        NodeCall::Alloc(_, AllocCall::Logs { range, .. }) => {
            channel.send(&Reply::Ok(())).await?;
            channel.send(&Reply::Ok(StreamFrame { data: "hi".into(), ..StreamFrame::default() })).await?;
            if range.follow {
                channel.receive::<()>().await?;
            }
            Ok(())
        }
        NodeCall::Alloc(_, AllocCall::Read { range, .. }) if range.offset > 0 => {
            channel.send(&Reply::Ok(())).await?;
            let data = format!("{:?}", range.limit).into();
            channel.send(&Reply::Ok(StreamFrame { data, ..StreamFrame::default() })).await
        }
        NodeCall::Alloc(_, AllocCall::Checks) => {
            channel.send(&Reply::Ok(vec![CheckResult { id: "c1".into(), ..CheckResult::default() }])).await
        }
        NodeCall::Alloc(_, AllocCall::Exec { command, .. }) if command == ["echo", "hi"] => {
            channel.send(&Reply::Ok(())).await?;
            channel.send(&Reply::Ok(ExecOutput::Exited(5))).await
        }
        NodeCall::Alloc(_, AllocCall::Exec { .. }) => {
            channel.send(&Reply::Ok(())).await?;
            while let Some(ExecInput::Stdin(data)) = channel.receive().await? {
                channel.send(&Reply::Ok(ExecOutput::Stdout(data))).await?;
            }
            channel.send(&Reply::Ok(ExecOutput::Exited(3))).await
        }
        _ => channel.send(&Reply::<()>::Err(Fault::new(FaultKind::Forbidden, "a secret"))).await,
    }
}

#[tokio::test]
async fn an_allocation_is_reached_from_all_that_it_belongs_to() {
    let cluster = Cluster::start().await;
    let (node, id) = occupied_node(&cluster).await;
    let alloc = cluster.get(&format!("allocation/{id}")).await.ok();
    let (eval, deployment) = (alloc["EvalID"].as_str().unwrap(), alloc["DeploymentID"].as_str().unwrap());
    for path in [
        format!("allocations?prefix={}&filter=Job.Type==service", &id[..3]),
        format!("node/{}/allocations", node.id),
        format!("evaluation/{eval}/allocations"),
        format!("deployment/allocations/{deployment}"),
    ] {
        assert_eq!(cluster.column(&path, "ID").await, json!([id]), "{path}");
    }
    let scale = json!({"Count": 2, "Target": {"Group": "app"}});
    cluster.put("job/web/scale", scale).await.refused(400, "active deployment");
    cluster.put(&format!("deployment/fail/{deployment}"), json!({})).await.ok();
    assert_eq!(cluster.get("job/web/deployment").await.ok()["Status"], "failed");
    cluster.put(&format!("node/{}/eligibility", node.id), json!({"Eligibility": "ineligible"})).await.ok();
    assert_eq!(cluster.column("nodes", "SchedulingEligibility").await, json!(["ineligible"]));
}

#[tokio::test]
async fn logs_stream_uncompressed_with_heartbeats_and_faults_are_statuses() {
    let cluster = Cluster::start().await;
    let (_node, id) = occupied_node(&cluster).await;
    let logs = format!("client/fs/logs/{id}?task=main&type=stdout");
    assert_eq!(cluster.get(&format!("{logs}&plain=true")).await.text(), "hi");
    for (limit, asked) in [(4, "Some(4)"), (-1, "None")] {
        assert_eq!(cluster.get(&format!("client/fs/readat/{id}?offset=1&limit={limit}")).await.text(), asked);
    }
    cluster.get(&format!("client/fs/cat/{id}?path=main/secrets/x")).await.refused(403, "a secret");

    let request = Request::get(format!("/v1/{logs}&follow=true")).header("accept-encoding", "gzip");
    let response = cluster.router.clone().oneshot(request.body(Body::empty()).unwrap()).await.unwrap();
    let chunks = response.into_body().into_data_stream().map(Result::unwrap);
    let chunks: Vec<_> = chunks.skip_while(|chunk| std::future::ready(chunk == "{}")).take(2).collect().await;
    assert_eq!(chunks, [r#"{"Data":"aGk=","Offset":0}"#, "{}"]);
}

#[tokio::test]
async fn a_client_only_agent_passes_on_requests_and_websockets() {
    let cluster = Cluster::start().await;
    let (node, id) = occupied_node(&cluster).await;
    cluster.listen(Some(cluster.server.clone()), None).await;
    let address = cluster.listen(None, Some(node)).await;
    assert!(fetch(address, "agent/health").await.ends_with(r#"{"client":{"message":"ok","ok":true}}"#));
    assert!(fetch(address, "client/stats").await.contains("\"Memory\""));
    cluster.get("client/stats").await.refused(400, "node_id");

    let url = format!("ws://{address}/v1/client/allocation/{id}/exec?task=main&command=%5B%22cat%22%5D");
    let connect = async |request| {
        tokio_tungstenite::client_async(request, TcpStream::connect(address).await.unwrap()).await
    };
    let mut request = url.into_client_request().unwrap();
    let (mut socket, _) = connect(request.clone()).await.unwrap();
    socket.send(Message::text(r#"{"stdin": {"data": "aGk=", "close": true}}"#)).await.unwrap();
    for expected in [r#"{"stdout":{"data":"aGk="}}"#, r#"{"exited":true,"result":{"exit_code":3}}"#] {
        assert_eq!(socket.next().await.unwrap().unwrap(), Message::text(expected));
    }
    request.headers_mut().insert("origin", HeaderValue::from_static("http://elsewhere.test"));
    assert!(connect(request).await.unwrap_err().to_string().contains("403"));
}

#[tokio::test]
async fn a_client_only_agent_serves_its_own_nodes_metrics() {
    let cluster = Cluster::start().await;
    let (node, id) = occupied_node(&cluster).await;
    let text = fetch(cluster.listen(None, Some(node)).await, "metrics?format=prometheus").await;
    let sample = |name: &str| text.lines().find(|line| line.starts_with(&format!("nomad_{name}{{")));
    let values = ["client_allocated_memory", "client_unallocated_memory", "client_allocs_memory_rss"]
        .map(|name| sample(name).unwrap().rsplit(' ').next().unwrap());
    assert_eq!(values, ["300", "700", "7"]);
    assert!(sample("client_allocs_cpu_allocated").unwrap().contains(&id));
    assert_eq!([sample("client_allocs_memory_swap"), sample("nomad_job_status_dead")], [None, None]);
}

#[tokio::test]
async fn an_action_runs_the_command_in_the_job_and_no_other() {
    let cluster = Cluster::start().await;
    let (_node, id) = occupied_node(&cluster).await;
    assert_eq!(cluster.column("job/web/actions", "TaskName").await, json!(["main"]));
    let query = format!("action?allocID={id}&task=main&command=%5B%22cat%22%5D&action");
    cluster.get(&format!("job/web/{query}=other")).await.refused(404, "action \"other\"");
    cluster.get(&format!("job/other/{query}=greet")).await.refused(400, "is not of");
    let address = cluster.listen(Some(cluster.server.clone()), None).await;
    let (url, stream) =
        (format!("ws://{address}/v1/job/web/{query}=greet"), TcpStream::connect(address).await);
    let (mut socket, _) = tokio_tungstenite::client_async(url, stream.unwrap()).await.unwrap();
    assert_eq!(
        socket.next().await.unwrap().unwrap(),
        Message::text(r#"{"exited":true,"result":{"exit_code":5}}"#)
    );
}

#[tokio::test]
async fn services_are_listed_chosen_and_deleted() {
    let cluster = Cluster::start().await;
    let (node, id) = occupied_node(&cluster).await;
    let instance = |name: &str| ServiceRegistration {
        id: name.into(),
        service_name: "shop".into(),
        tags: vec![name.into(), "both".into()],
        ..ServiceRegistration::default()
    };
    let (services, client_status) = (vec![instance("a"), instance("b")], ClientStatus::Running);
    let report = AllocReport { id: id.parse().unwrap(), client_status, services, ..AllocReport::default() };
    cluster.server.write(Op::ReportAllocs { node: node.id, reports: vec![report] }).await.unwrap();

    let listed = json!([[{"ServiceName": "shop", "Tags": ["a", "b", "both"]}]]);
    assert_eq!(cluster.column("services", "Services").await, listed);
    assert_eq!(cluster.get("services?namespace=other").await.ok(), json!([]));
    for path in ["service/shop", "job/web/services", &format!("allocation/{id}/services")] {
        assert_eq!(cluster.column(path, "ID").await, json!(["a", "b"]), "{path}");
    }
    assert_eq!(cluster.column("service/shop?choose=1%7Ck&filter=b+in+Tags", "ID").await, json!(["b"]));
    cluster.get("service/shop?choose=1").await.refused(400, "choose");
    cluster.send("DELETE", "service/shop/a", ()).await.ok();
    assert_eq!(cluster.send("DELETE", "service/shop/a", ()).await.status, 404);
    assert_eq!(cluster.column("service/shop", "ID").await, json!(["b"]));
    assert_eq!(cluster.get(&format!("allocation/{id}/checks")).await.ok()["c1"]["Status"], "pending");
}

#[tokio::test]
async fn a_task_must_show_its_identity_with_every_request() {
    let cluster = Cluster::start().await;
    let (node, id) = occupied_node(&cluster).await;
    cluster.listen(Some(cluster.server.clone()), None).await;
    let connection = node.connection.borrow().clone().unwrap();
    let workload = Workload { alloc: id.parse().unwrap(), task: "main".into() };
    let sign = ServerCall::SignIdentity { workload, name: "default".into() };
    let identity: SignedIdentity = connection.open(&sign).await.unwrap().reply().await.unwrap();

    let mut tunnel = connection.open(&ServerCall::TaskHttp).await.unwrap().into_tunnel();
    let bearer = format!("Authorization: Bearer {}", identity.jwt);
    for header in [bearer.as_str(), "X-Nomad-Token: made.up.token", "Connection: close"] {
        let request = format!("GET /v1/client/stats HTTP/1.1\r\nHost: task\r\n{header}\r\n\r\n");
        tunnel.write_all(request.as_bytes()).await.unwrap();
    }
    let mut replies = String::new();
    tunnel.read_to_string(&mut replies).await.unwrap();
    let statuses: Vec<_> = replies.split("HTTP/1.1 ").filter_map(|reply| reply.get(..3)).collect();
    assert_eq!(statuses, ["200", "403", "401"]);
}
