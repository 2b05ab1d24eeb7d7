//! Signing and renewing workload identities.

use yurta_job::{ChangeMode, Duration, Identity, JobKind, Task};
use yurta_model::ClientStatus;
use yurta_rpc::{Fault, FaultKind, Reply, ServerCall, SignedIdentity};

use super::rig::{Rig, task};

/// Tokens age by the real clock, so this is short.
const TTL: Duration = Duration::from_secs(2);

async fn answer(rig: &mut Rig, reply: Result<&str, FaultKind>) {
    let (call, mut channel) = rig.asked().await.unwrap();
    assert!(matches!(call, ServerCall::SignIdentity { name, .. } if name == "billing"));
    let reply: Reply<_> = reply
        .map(|jwt| SignedIdentity { jwt: jwt.into(), expires: None })
        .map_err(|kind| Fault::new(kind, "no"));
    channel.send(&reply).await.unwrap();
}

async fn running(ttl: Duration, change_mode: ChangeMode) -> Rig {
    let billing = Identity {
        name: "billing".into(),
        env: true,
        file: true,
        ttl,
        change_mode: Some(change_mode),
        change_signal: "SIGHUP".into(),
        ..Identity::default()
    };
    let hidden = Identity { name: "hidden".into(), ..Identity::default() };
    let mut rig =
        Rig::new(JobKind::Service, vec![Task { identities: vec![hidden, billing], ..task("main") }]);
    rig.start("boot").await;
    rig.connect().await;
    rig.assign().await;
    answer(&mut rig, Err(FaultKind::Unavailable)).await;
    answer(&mut rig, Ok("first")).await;
    rig.status(ClientStatus::Running).await;
    rig
}

async fn told(rig: &Rig, expected: &[&str]) {
    let mut journal = rig.driver.journal.subscribe();
    assert_eq!(*journal.wait_for(|journal| journal.len() >= expected.len()).await.unwrap(), expected);
}

fn file(rig: &Rig) -> String {
    std::fs::read_to_string(rig.folder().join("main/secrets/nomad_billing.jwt")).unwrap()
}

#[tokio::test(start_paused = true)]
async fn only_what_is_exposed_is_signed_and_only_once() {
    let mut rig = running(Duration::ZERO, ChangeMode::Restart).await;
    assert_eq!(rig.run("main").launch.env["NOMAD_TOKEN_billing"], "first");
    rig.shut_down(false).await;
    rig.start("boot").await;
    rig.connect().await;
    assert!(rig.asked().await.is_none());
    assert_eq!(rig.journal().await, ["start main"]);
}

#[tokio::test]
async fn a_renewal_is_retried_and_then_signalled() {
    let mut rig = running(TTL, ChangeMode::Signal).await;
    answer(&mut rig, Err(FaultKind::Internal)).await;
    assert_eq!(file(&rig), "first");
    answer(&mut rig, Ok("second")).await;
    told(&rig, &["start main", "SIGHUP main"]).await;
    assert_eq!(file(&rig), "second");
}
