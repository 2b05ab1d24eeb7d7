use yurta_model::{KeyState, Variable, VariableLock, VariableMeta};
use yurta_state::{Op, Refusal};

use super::fixtures::variable;
use super::*;
use crate::{KeyringError, VariableError, WriteError};

fn holding(lock: &VariableLock, variable: Variable) -> Variable {
    Variable { meta: VariableMeta { lock: Some(lock.clone()), ..variable.meta }, ..variable }
}

fn refusal<T>(result: Result<T, VariableError>) -> Refusal {
    match result.err() {
        Some(VariableError::Write(WriteError::Refused(refusal))) => refusal,
        other => panic!("expected a refusal, got {other:?}"),
    }
}

/// Moving a variable to another key wakes nobody.
async fn until_only_the_active_key_is_used(server: &Server) {
    let moved = async {
        while server.keys().iter().any(|key| key.state == KeyState::Rekeying) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(PATIENCE, moved).await.unwrap();
}

#[tokio::test]
async fn only_its_holder_can_touch_a_locked_variable() {
    let (_dir, server) = start(|_| ()).await;
    let first = server.put_variable(&variable("db", "1"), None).await.unwrap();
    let held = server.acquire_lock(&Variable { items: [].into(), ..variable("db", "") }, None).await.unwrap();
    assert_eq!(held.items, first.items);
    let lock = held.meta.lock.unwrap();
    let other = VariableLock { id: "other".into(), ..lock.clone() };
    let refusals = [
        refusal(server.put_variable(&variable("db", "2"), None).await),
        refusal(server.put_variable(&holding(&other, variable("db", "2")), None).await),
        refusal(server.acquire_lock(&holding(&other, variable("db", "2")), None).await),
        refusal(server.delete_variable("default", "db", None, None).await),
        refusal(server.release_lock("default", "db", "other").await),
        refusal(server.renew_lock("default", "db", "")),
    ];
    assert!(refusals.iter().all(|refusal| matches!(refusal, Refusal::Conflict(_))), "{refusals:?}");

    let own = holding(&lock, variable("db", "3"));
    assert_eq!(server.put_variable(&own, None).await.unwrap().meta.lock.as_ref(), Some(&lock));
    assert_eq!(server.acquire_lock(&own, None).await.unwrap().meta.lock.as_ref(), Some(&lock));
    server.renew_lock("default", "db", &lock.id).unwrap();
    let released = server.release_lock("default", "db", &lock.id).await.unwrap();
    assert_eq!((released.meta.lock, &released.items), (None, &own.items));
    assert!(matches!(refusal(server.put_variable(&own, None).await), Refusal::Conflict(_)));

    let next = server.acquire_lock(&own, None).await.unwrap().meta.lock.unwrap();
    assert_ne!(next.id, lock.id);
    server.delete_variable("default", "db", None, Some(&next.id)).await.unwrap();
    assert!(server.snapshot().variables().is_empty());
}

#[tokio::test]
async fn a_lock_with_times_out_of_range_is_refused() {
    let (_dir, server) = start(|_| ()).await;
    for json in [r#"{"TTL": "9s"}"#, r#"{"TTL": "25h"}"#, r#"{"LockDelay": -1}"#] {
        let wanted = holding(&serde_json::from_str(json).unwrap(), variable("db", "1"));
        assert!(matches!(refusal(server.acquire_lock(&wanted, None).await), Refusal::Invalid(_)));
    }
}

#[tokio::test]
async fn a_lock_outlives_a_restart_and_still_expires() {
    let (dir, server) = start(|_| ()).await;
    for (path, ttl) in [("lasting", "1h"), ("brief", "500ms")] {
        let lock = VariableLock { id: path.into(), ttl: ttl.parse().unwrap(), ..VariableLock::default() };
        let variable = server.seal(&holding(&lock, variable(path, "1"))).unwrap().into();
        server.write(Op::AcquireLock { variable, expect_index: None, keep_items: false }).await.unwrap();
    }
    server.shutdown().await;
    let server = Server::start(&config_in(&dir)).await.unwrap();
    until(&server, |state| state.variables().values().any(|variable| variable.meta.lock.is_none())).await;
    server.renew_lock("default", "lasting", "lasting").unwrap();
    assert!(server.renew_lock("default", "brief", "brief").is_err());
}

#[tokio::test]
async fn a_key_can_go_only_after_a_full_rotation_which_readers_do_not_notice() {
    let (dir, server) = start(|_| ()).await;
    let stored = server.put_variable(&variable("db", "1"), None).await.unwrap();
    let (old, late) = (server.keys().remove(0).key_id, server.seal(&variable("late", "1")).unwrap());
    let active = server.rotate_key(false).await.unwrap().key_id;
    for id in [&old, &active] {
        assert!(matches!(server.remove_key(id, true).await, Err(KeyringError::InUse { .. })));
    }
    assert!(matches!(server.remove_key("../id", true).await, Err(KeyringError::UnknownKey(_))));

    let mut watch = server.watch([Topic::Variables]);
    server.rotate_key(true).await.unwrap();
    until_only_the_active_key_is_used(&server).await;
    server.remove_key(&old, false).await.unwrap();
    assert!(futures::FutureExt::now_or_never(watch.changed()).is_none());
    assert!(server.write(Op::PutVariable { variable: late.into(), expect_index: None }).await.is_err());
    server.shutdown().await;

    let server = Server::start(&config_in(&dir)).await.unwrap();
    let state = server.snapshot();
    assert_eq!((server.keys().len(), state.variables().index()), (2, stored.meta.modify_index));
    assert_eq!(server.open(state.variables().values().next().unwrap()), Ok(stored));
}

#[tokio::test]
async fn a_full_rotation_goes_on_after_a_restart() {
    let (dir, server) = start(|_| ()).await;
    let variables: Vec<_> = (0..100).map(|number| variable(&number.to_string(), "1")).collect();
    futures::future::try_join_all(variables.iter().map(|new| server.put_variable(new, None))).await.unwrap();
    server.shutdown().await;
    let active = server.rotate_key(true).await.unwrap().key_id;
    assert_eq!(server.keys()[0].state, KeyState::Rekeying);
    let server = Server::start(&config_in(&dir)).await.unwrap();
    until_only_the_active_key_is_used(&server).await;
    assert!(server.snapshot().variables().values().all(|sealed| sealed.key_id == active));
}

#[tokio::test]
async fn resealing_never_undoes_a_later_write() {
    let (_dir, server) = start(|_| ()).await;
    let stale = server.seal(&server.put_variable(&variable("db", "1"), None).await.unwrap()).unwrap();
    let newer = server.put_variable(&variable("db", "2"), None).await.unwrap();
    server.write(Op::ResealVariables(vec![stale])).await.unwrap();
    assert_eq!(server.open(server.snapshot().variables().values().next().unwrap()), Ok(newer));
}
