use yurta_job::Identity;
use yurta_model::{API_AUDIENCE, AllocReport, ClientStatus, ServiceRegistration};
use yurta_rpc::{DataAnswer, DataQuery, FaultKind, Reply, SignedIdentity, Workload};
use yurta_state::Op;

use super::fixtures::{job, node, register, report, variable};
use super::*;
use crate::{IdentityError, KeyringError, TunnelKind};

/// Node 1, running a task with two identities.
pub(super) async fn running(server: &Server) -> (FakeNode, Workload) {
    let (mut node, mut job) = (FakeNode::join(server, 1).await, job("web", 1));
    let identity = |name: &str, audience: &str| Identity {
        name: name.into(),
        audience: vec![audience.into()],
        ..Identity::default()
    };
    let task = &mut job.task_groups[0].tasks[0];
    task.identity = identity("default", API_AUDIENCE);
    task.identities =
        vec![Identity { ttl: "10m".parse().unwrap(), ..identity("billing", "billing.example") }];
    server.write(register(job)).await.unwrap();
    let alloc = node.assignments().await.allocations[0].id;
    (node, Workload { alloc, task: "main".into() })
}

async fn tell(server: &Server, report: AllocReport) {
    server.write(Op::ReportAllocs { node: node(1).id, reports: vec![report] }).await.unwrap();
}

pub(super) async fn sign(
    connection: &Connection,
    workload: &Workload,
    name: &str,
) -> Result<SignedIdentity, FaultKind> {
    let call = ServerCall::SignIdentity { workload: workload.clone(), name: name.into() };
    connection.open(&call).await.unwrap().reply().await.map_err(|fault| fault.kind)
}

pub(super) async fn watch(connection: &Connection, workload: &Workload, query: DataQuery) -> Channel {
    connection.open(&ServerCall::Watch { workload: workload.clone(), query }).await.unwrap()
}

/// The next answer, in a few words.
pub(super) async fn told(channel: &mut Channel) -> Result<Vec<String>, FaultKind> {
    let reply: Reply<DataAnswer> = tokio::time::timeout(PATIENCE, channel.reply()).await.unwrap();
    Ok(match reply.map_err(|fault| fault.kind)? {
        DataAnswer::Variable(variable) => {
            assert!(variable.iter().all(|variable| variable.meta.lock.is_none()));
            variable.into_iter().flat_map(|variable| variable.items.into_values()).collect()
        }
        DataAnswer::Variables(all) => all.into_iter().map(|meta| meta.path).collect(),
        DataAnswer::Service(all) => all.into_iter().map(|instance| instance.id).collect(),
        DataAnswer::Services(all) => all.into_iter().map(|service| service.service_name).collect(),
    })
}

fn db() -> DataQuery {
    DataQuery::Variable { namespace: "default".into(), path: "db".into() }
}

#[tokio::test]
async fn a_watch_is_told_only_what_differs_until_its_allocation_ends() {
    let (_dir, server) = start(|_| ()).await;
    let (node, workload) = running(&server).await;
    let listed = DataQuery::Variables { namespace: "default".into(), prefix: "d".into() };
    let mut channels = Vec::new();
    for query in [db(), listed, DataQuery::Service { name: "http".into() }, DataQuery::Services] {
        let mut channel = watch(&node.connection, &workload, query).await;
        assert_eq!(told(&mut channel).await, Ok(vec![]));
        channels.push(channel);
    }
    server.put_variable(&variable("elsewhere", "0"), None).await.unwrap();
    let service = ServiceRegistration { id: "one".into(), service_name: "http".into(), ..Default::default() };
    tell(&server, AllocReport { services: vec![service], ..report(workload.alloc, ClientStatus::Running) })
        .await;
    server.acquire_lock(&variable("db", "1"), None).await.unwrap();
    for (channel, word) in channels.iter_mut().zip(["1", "db", "one", "http"]) {
        assert_eq!(told(channel).await.unwrap(), [word]);
    }
    tell(&server, report(workload.alloc, ClientStatus::Complete)).await;
    for channel in &mut channels {
        assert_eq!(told(channel).await, Err(FaultKind::Forbidden));
    }
}

#[tokio::test]
async fn only_the_live_session_of_its_own_node_speaks_for_a_task() {
    let (_dir, server) = start(|_| ()).await;
    let (first, workload) = running(&server).await;
    let other = FakeNode::join(&server, 2).await;
    assert_eq!(sign(&other.connection, &workload, "default").await.err(), Some(FaultKind::Forbidden));
    assert_eq!(told(&mut watch(&other.connection, &workload, db()).await).await, Err(FaultKind::Forbidden));
    let unknown = Workload { task: "other".into(), ..workload.clone() };
    assert_eq!(sign(&first.connection, &unknown, "default").await.err(), Some(FaultKind::Forbidden));
    assert_eq!(sign(&first.connection, &workload, "other").await.err(), Some(FaultKind::NotFound));

    let (second, _calls) = server.dialer().dial().await.unwrap();
    let (mut old, mut new) =
        (watch(&first.connection, &workload, db()).await, watch(&second, &workload, db()).await);
    assert_eq!([told(&mut old).await, told(&mut new).await], [Ok(vec![]), Err(FaultKind::Unavailable)]);
    let _session = second.open(&ServerCall::Session(hello(1).into())).await.unwrap();
    assert_eq!([told(&mut old).await, told(&mut new).await], [Err(FaultKind::Unavailable), Ok(vec![])]);
}

#[tokio::test]
async fn an_identity_holds_through_rotation_and_restart_until_its_allocation_ends() {
    let (dir, server) =
        start(|config| config.server.oidc_issuer = Some("https://yurta.example".into())).await;
    let (node, workload) = running(&server).await;
    let own = sign(&node.connection, &workload, "default").await.unwrap();
    let billing = sign(&node.connection, &workload, "billing").await.unwrap();
    let claims = server.0.keyring.verify(&billing.jwt).unwrap();
    assert_eq!(
        (claims.sub.as_str(), claims.exp),
        ("global:default:web:app:main:billing", Some(claims.iat + 600))
    );
    assert_eq!((claims.iss.as_deref(), own.expires), (Some("https://yurta.example"), None));
    assert_eq!(server.verify_identity(&billing.jwt), Err(IdentityError::OtherAudience));
    let ((message, _), (_, signature)) =
        (own.jwt.rsplit_once('.').unwrap(), billing.jwt.rsplit_once('.').unwrap());
    for bad in [&format!("{message}.{signature}"), &format!("{message}."), message, ""] {
        assert_eq!(server.verify_identity(bad), Err(IdentityError::NotSigned));
    }

    let old = server.keys().remove(0).key_id;
    server.rotate_key(true).await.unwrap();
    server.shutdown().await;
    let server = Server::start(&config_in(&dir)).await.unwrap();
    assert_eq!(server.verify_identity(&own.jwt).unwrap().alloc, workload.alloc);
    assert_eq!(server.jwks().await.unwrap().keys[1].kid, old);
    assert!(matches!(server.remove_key(&old, false).await, Err(KeyringError::InUse { .. })));
    tell(&server, report(workload.alloc, ClientStatus::Complete)).await;
    assert_eq!(server.verify_identity(&own.jwt), Err(IdentityError::Ended));
    server.remove_key(&old, false).await.unwrap();
    assert_eq!(server.jwks().await.unwrap().keys.len(), 1);
}

#[tokio::test]
async fn a_tunnel_from_a_task_is_marked() {
    let (_dir, server) = start(|_| ()).await;
    let node = FakeNode::join(&server, 1).await;
    for (call, kind) in [(ServerCall::TaskHttp, TunnelKind::Task), (ServerCall::Http, TunnelKind::Agent)] {
        let _channel = node.connection.open(&call).await.unwrap();
        assert_eq!(server.next_tunnel().await.unwrap().1, kind);
    }
}
