use tokio::io::{AsyncReadExt, AsyncWriteExt};
use yurta_model::{ClientStatus, JobKey, NodeId, NodeStatus};
use yurta_rpc::{FaultKind, NodeCall, ServerList};
use yurta_state::Op;

use super::fixtures::{job, node, register, report};
use super::*;

fn refusal(message: ToNode) -> Option<FaultKind> {
    if let ToNode::Refused(fault) = message { Some(fault.kind) } else { None }
}

#[tokio::test]
async fn a_node_hears_of_an_allocation_from_placement_to_collection() {
    let (_dir, server) = start(|_| ()).await;
    let mut node = FakeNode::join(&server, 1).await;
    server.write(register(job("web", 1))).await.unwrap();
    let id = node.assignments().await.allocations[0].id;
    let reports = |sequence, status| FromNode::Reports { sequence, reports: vec![report(id, status)] };
    assert_eq!(node.ask(reports(1, ClientStatus::Running)).await, ToNode::Recorded { sequence: 1 });
    assert_eq!(server.snapshot().allocs().get(&id).unwrap().client_status, ClientStatus::Running);

    let (job, accessor) = (JobKey::new("default", "web"), String::new());
    server
        .write(Op::StopJob { job, purge: false, no_shutdown_delay: false, eval_priority: None, accessor })
        .await
        .unwrap();
    assert!(node.assignments().await.allocations[0].is_stopping());
    assert_eq!(node.ask(reports(2, ClientStatus::Complete)).await, ToNode::Recorded { sequence: 2 });
    until(&server, |state| state.open_evals().next().is_none()).await;
    server.collect_garbage(false).await.unwrap();
    assert_eq!(server.snapshot().allocs().len(), 1);
    server.collect_garbage(true).await.unwrap();
    assert_eq!(node.assignments().await.removed, [id]);
    assert!(server.snapshot().jobs().is_empty() && server.snapshot().evals().is_empty());
}

#[tokio::test]
async fn another_region_or_secret_is_refused_and_a_newer_session_wins() {
    let (_dir, server) = start(|_| ()).await;
    let mut first = FakeNode::join(&server, 1).await;
    let (stranger, impostor) =
        (Hello { region: "mars".into(), ..hello(2) }, Hello { secret: "?".into(), ..hello(1) });
    for (hello, kind) in [(stranger, FaultKind::Invalid), (impostor, FaultKind::Forbidden)] {
        assert_eq!(refusal(FakeNode::greet(server.dialer(), hello).await.next().await), Some(kind));
    }
    assert_eq!(first.ask(FromNode::Heartbeat).await, ToNode::Heartbeat);

    let mut second = FakeNode::join(&server, 1).await;
    assert_eq!(refusal(first.next().await), Some(FaultKind::Unavailable));
    let _call = server.call_node(node(1).id, &NodeCall::Collect).await.unwrap();
    assert_eq!(second.calls.accept().await.unwrap().receive().await.unwrap(), Some(NodeCall::Collect));
    let unknown = server.call_node(NodeId::from_u128(9), &NodeCall::Collect).await;
    assert_eq!(unknown.err().unwrap().kind, FaultKind::NotFound);
}

#[tokio::test]
async fn a_connection_carries_one_session() {
    let (_dir, server) = start(|_| ()).await;
    let mut first = FakeNode::join(&server, 1).await;
    for number in [1, 2] {
        let mut second = first.connection.open(&ServerCall::Session(hello(number).into())).await.unwrap();
        assert_eq!(refusal(second.receive().await.unwrap().unwrap()), Some(FaultKind::Forbidden));
    }
    assert_eq!(first.ask(FromNode::Heartbeat).await, ToNode::Heartbeat);
    assert_eq!(server.snapshot().nodes().len(), 1);
}

#[tokio::test]
async fn a_node_changes_nothing_of_another() {
    let (_dir, server) = start(|_| ()).await;
    let mut owner = FakeNode::join(&server, 1).await;
    server.write(register(job("web", 1))).await.unwrap();
    let id = owner.assignments().await.allocations[0].id;
    let mut other = FakeNode::join(&server, 2).await;
    let failed = FromNode::Reports { sequence: 1, reports: vec![report(id, ClientStatus::Failed)] };
    assert_eq!(other.ask(failed).await, ToNode::Recorded { sequence: 1 });
    let renamed = yurta_model::Node { name: "taken".into(), ..node(1) };
    assert_eq!(refusal(other.ask(FromNode::Fingerprint(renamed.into())).await), Some(FaultKind::Invalid));
    let state = server.snapshot();
    assert_eq!(state.allocs().get(&id).unwrap().client_status, ClientStatus::Pending);
    assert_eq!(state.nodes().get(&node(1).id).unwrap().name, node(1).name);
}

#[tokio::test]
async fn silence_marks_a_node_down_and_it_must_register_again() {
    let brief = Duration::from_millis(200);
    let (_dir, server) =
        start(|c| (c.server.min_heartbeat_ttl, c.server.heartbeat_grace) = (brief, brief)).await;
    let _silent = FakeNode::greet(server.dialer(), hello(1)).await;
    until(&server, |state| state.nodes().values().any(|node| node.status == NodeStatus::Down)).await;
    let before = server.snapshot().nodes().index();
    let _again = FakeNode::greet(server.dialer(), hello(1)).await;
    until(&server, |state| state.nodes().index() > before).await;
}

#[tokio::test]
async fn a_closed_connection_leaves_a_node_ready() {
    let (_dir, server) = start(|config| config.server.heartbeat_grace = PATIENCE * 10).await;
    FakeNode::join(&server, 1).await.connection.close();
    while server.call_node(node(1).id, &NodeCall::Collect).await.is_ok() {
        tokio::task::yield_now().await;
    }
    server.write(register(job("web", 1))).await.unwrap();
    until(&server, |state| state.allocs().len() == 1).await;
    assert_eq!(server.snapshot().nodes().get(&node(1).id).unwrap().status, NodeStatus::Ready);
}

#[tokio::test]
async fn sessions_and_tunnels_arrive_over_tcp() {
    let (_dir, server) = start(|_| ()).await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let dialer = ServerList::new(vec![listener.local_addr().unwrap().to_string()], None);
    server.listen(listener, None);
    let mut node = FakeNode::greet(dialer, hello(1)).await;
    assert!(matches!(node.next().await, ToNode::Welcome { .. }));
    let mut near = node.connection.open(&ServerCall::Http).await.unwrap().into_tunnel();
    near.write_u8(7).await.unwrap();
    near.flush().await.unwrap();
    assert_eq!(server.next_tunnel().await.unwrap().0.read_u8().await.unwrap(), 7);
    server.shutdown().await;
    assert!(server.next_tunnel().await.is_none() && node.calls.accept().await.is_none());
}

#[tokio::test]
async fn a_connection_that_never_greets_is_closed() {
    let (_dir, server) =
        start(|config| config.limits.rpc_handshake_timeout = Some(Duration::from_millis(20))).await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut silent = tokio::net::TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    server.listen(listener, None);
    tokio::time::timeout(PATIENCE, silent.read_to_end(&mut Vec::new())).await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_connection_may_lack_a_session_only_for_a_while() {
    let (near, far) = tokio::io::duplex(64);
    let ((connection, _), _) = tokio::try_join!(Connection::dialed(near), Connection::accepted(far)).unwrap();
    let (caller, minute) = (crate::nodes::Caller::new(connection), Duration::from_secs(60));
    let start = tokio::time::Instant::now();
    caller.lacks_session_for(minute).await;
    let session = async {
        caller.node.send_replace(Some(NodeId::default()));
        tokio::time::sleep(10 * minute).await;
        caller.node.send_replace(None);
    };
    tokio::join!(caller.lacks_session_for(minute), session);
    assert_eq!(start.elapsed(), 12 * minute);
}
