use yurta_acl::{Area, Level};
use yurta_model::{AclPolicy, AclToken, JobAcl, Secret, Timestamp, TokenKind};
use yurta_rpc::{DataQuery, FaultKind};
use yurta_state::{AclOp, Op};

use super::workloads::{running, sign, told, watch};
use super::*;
use crate::AuthError;

async fn with_acls() -> (TempDir, Server) {
    start(|config| config.acl.enabled = true).await
}

async fn write(server: &Server, op: AclOp) {
    server.write(Op::Acl(op.into())).await.unwrap();
}

fn policy(name: &str, rules: &str) -> AclPolicy {
    AclPolicy { name: name.into(), rules: rules.into(), ..AclPolicy::default() }
}

fn token(name: &str) -> AclToken {
    let (accessor_id, secret_id) = (name.into(), Secret(name.into()));
    AclToken { accessor_id, secret_id, policies: vec!["nodes".into()], ..AclToken::default() }
}

fn reads_nodes(server: &Server, secret: &str) -> Result<bool, AuthError> {
    server
        .authenticate(&Secret(secret.into()))
        .map(|caller| caller.permissions.in_area(Area::Node, Level::Read))
}

#[tokio::test]
async fn a_change_of_policy_holds_at_once_and_outdates_what_was_allowed() {
    let (_dir, server) = with_acls().await;
    write(&server, AclOp::CreateToken(token("t"))).await;
    assert_eq!(
        ["", "t", "guess"].map(|secret| reads_nodes(&server, secret)),
        [Ok(false), Ok(false), Err(AuthError::Unknown)]
    );
    for name in ["nodes", "anonymous"] {
        write(&server, AclOp::PutPolicy(policy(name, "node { policy = \"read\" }"))).await;
    }
    assert_eq!(["", "t"].map(|secret| reads_nodes(&server, secret)), [Ok(true), Ok(true)]);

    let secret = token("t").secret_id;
    let principal = server.authenticate(&secret).unwrap();
    let mut outdated = std::pin::pin!(server.until_outdated(&secret, &principal));
    write(&server, AclOp::PutPolicy(policy("unrelated", ""))).await;
    assert!(futures::poll!(&mut outdated).is_pending());
    write(&server, AclOp::DeletePolicy("nodes".into())).await;
    tokio::time::timeout(PATIENCE, outdated).await.unwrap();
}

#[tokio::test]
async fn an_expired_token_is_refused_and_then_collected() {
    let (_dir, server) = with_acls().await;
    write(&server, AclOp::CreateToken(AclToken { expiration_time: Some(Timestamp::now()), ..token("old") }))
        .await;
    write(&server, AclOp::CreateToken(token("lasting"))).await;
    server.collect_garbage(false).await.unwrap();
    assert_eq!(reads_nodes(&server, "old"), Err(AuthError::Expired));
    server.collect_garbage(true).await.unwrap();
    assert_eq!(
        ["old", "lasting"].map(|secret| reads_nodes(&server, secret)),
        [Err(AuthError::Unknown), Ok(false)]
    );
}

#[tokio::test]
async fn bootstrapping_again_needs_a_file_on_the_server() {
    let (dir, server) = with_acls().await;
    let bootstrap = |name| {
        server.bootstrap_acl(AclToken { kind: TokenKind::Management, policies: Vec::new(), ..token(name) })
    };
    let first = bootstrap("first").await.unwrap().index;
    assert!(bootstrap("second").await.is_err());
    std::fs::write(dir.path().join("server/acl-bootstrap-reset"), format!("{first}\n")).unwrap();
    bootstrap("second").await.unwrap();
    assert!(bootstrap("third").await.is_err());
}

#[tokio::test]
async fn a_task_waits_for_a_policy_to_read_what_is_not_its_own() {
    let (_dir, server) = with_acls().await;
    let (node, workload) = running(&server).await;
    server.put_variable(&fixtures::variable("shared/db", "hush"), None).await.unwrap();
    let query = DataQuery::Variable { namespace: "default".into(), path: "shared/db".into() };
    let mut channel = watch(&node.connection, &workload, query).await;
    assert_eq!(told(&mut channel).await, Err(FaultKind::Forbidden));

    let rules = "namespace { variables { path \"shared/*\" { capabilities = [\"read\"] } } }\nnode { policy = \"read\" }";
    let job_acl = Some(JobAcl { namespace: "default".into(), ..JobAcl::default() });
    write(&server, AclOp::PutPolicy(AclPolicy { job_acl, ..policy("shared", rules) })).await;
    assert_eq!(told(&mut channel).await, Ok(vec!["hush".into()]));
    let identity = sign(&node.connection, &workload, "default").await.unwrap();
    assert_eq!(reads_nodes(&server, &identity.jwt), Ok(true));
}
