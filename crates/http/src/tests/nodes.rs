//! The routes that need a node, with a scripted one.

use futures::{SinkExt, StreamExt};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use yurta_model::{DriverInfo, ExecInput, ExecOutput, HostStats, Node, StreamFrame};
use yurta_rpc::{AllocCall, Channel, Dial, Fault, FaultKind, Hello, NodeCall, Reply, ServerCall, ToNode};

use super::protocol::fetch;
use super::*;

/// Connects a node, and places a service on it. Returns the allocation's ID as well.
async fn occupied_node(cluster: &Cluster) -> (LocalNode, String) {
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
    cluster.register(with(job("web", 1), "Type", json!("service"))).await;
    let allocs = cluster.until("job/web/allocations", |allocs| allocs != &json!([])).await;
    (
        LocalNode { id, connection: watch::channel(Some(connection)).1 },
        allocs[0]["ID"].as_str().unwrap().into(),
    )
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
