use std::fs;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;

use yurta_model::{Variable, VariableMeta};
use yurta_state::Op;

use super::fixtures::{job, register};
use super::*;
use crate::{StartError, StorageError, WriteError};

fn unscheduled(config: &mut AgentConfig) {
    config.server.num_schedulers = Some(0);
}

async fn restart(dir: &TempDir) -> Result<Server, StartError> {
    let mut config = config_in(dir);
    unscheduled(&mut config);
    Server::start(&config).await
}

async fn refusal(dir: &TempDir) -> StorageError {
    match restart(dir).await {
        Err(StartError::Storage(error)) => error,
        other => panic!("expected a storage error, got {:?}", other.err()),
    }
}

async fn write_jobs(server: &Server, count: usize) {
    for number in 0..count {
        server.write(register(job(&format!("job-{number}"), 1))).await.unwrap();
    }
}

/// Ends a server without its last snapshot.
async fn crash(server: &Server) {
    server.0.consensus.close().await;
}

fn overwrite(path: &Path, offset: u64, bytes: &[u8]) {
    fs::File::options().write(true).open(path).unwrap().write_all_at(bytes, offset).unwrap();
}

#[tokio::test]
async fn the_log_and_a_snapshot_each_give_back_the_same_state() {
    let (dir, server) = start(unscheduled).await;
    write_jobs(&server, 5).await;
    let meta = VariableMeta { namespace: "default".into(), path: "db".into(), ..VariableMeta::default() };
    let variable = Variable { meta, items: [("key".into(), "value".into())].into() };
    let put = Op::PutVariable { variable: server.seal(&variable).unwrap().into(), expect_index: None };
    server.write(put).await.unwrap();
    crash(&server).await;
    assert!(!dir.path().join("server/snapshot").exists());
    for _ in 0..2 {
        let again = restart(&dir).await.unwrap();
        assert_eq!((again.snapshot(), again.id()), (server.snapshot(), server.id()));
        assert_eq!(
            again.open(again.snapshot().variables().values().next().unwrap()).unwrap().items,
            variable.items
        );
        again.shutdown().await;
        assert!(dir.path().join("server/snapshot").exists());
        assert!(matches!(again.write(register(job("late", 1))).await, Err(WriteError::Unavailable(_))));
    }
}

#[tokio::test]
async fn a_server_survives_a_change_of_address() {
    let (dir, server) = start(|config| config.endpoints.advertise_rpc.set_port(1)).await;
    assert_eq!(server.leader().unwrap(), "127.0.0.1:1");
    server.shutdown().await;
    let moved = restart(&dir).await.unwrap();
    assert_eq!(moved.leader().unwrap(), "127.0.0.1:4647");
    let [only] = &moved.raft_configuration().servers[..] else { panic!("expected one server") };
    assert!(only.leader && only.voter && only.id == server.id());
}

#[tokio::test]
async fn the_folder_is_private_locked_and_versioned() {
    let (dir, server) = start(|_| ()).await;
    assert_eq!(dir.path().join("server").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert!(matches!(refusal(&dir).await, StorageError::Locked(_)));
    server.shutdown().await;
    let label = dir.path().join("server/server.json");
    fs::write(&label, r#"{"format": 2}"#).unwrap();
    assert!(matches!(refusal(&dir).await, StorageError::Newer { found: 2, .. }));
    fs::remove_file(&label).unwrap();
    assert!(matches!(refusal(&dir).await, StorageError::Damaged { .. }));
}

#[tokio::test]
async fn a_damaged_or_missing_snapshot_is_refused() {
    let (dir, server) = start(unscheduled).await;
    write_jobs(&server, 3).await;
    server.shutdown().await;
    let path = dir.path().join("server/snapshot");
    overwrite(&path, path.metadata().unwrap().len() / 2, b"rot");
    assert!(matches!(refusal(&dir).await, StorageError::Damaged { .. }));
    let snapshots = crate::storage::Folder::open(&dir.path().join("server")).unwrap().snapshots;
    fs::remove_file(&path).unwrap();
    assert!(matches!(snapshots.load(Some(1)), Err(StorageError::Damaged { .. })));
}

#[tokio::test]
async fn a_log_that_lost_synced_writes_is_refused_until_the_loss_is_accepted() {
    let (dir, server) = start(unscheduled).await;
    write_jobs(&server, 20).await;
    crash(&server).await;
    let journal = fs::File::options().write(true).open(dir.path().join("server/log/0.jnl")).unwrap();
    journal.set_len(12_000).unwrap();
    let StorageError::LostWrites { mark, .. } = refusal(&dir).await else {
        panic!("the loss went unnoticed")
    };
    fs::remove_file(mark).unwrap();
    assert!((1..20).contains(&restart(&dir).await.unwrap().snapshot().jobs().len()));
}

#[tokio::test]
async fn a_few_large_entries_are_replaced_by_a_snapshot() {
    let (dir, server) = start(unscheduled).await;
    let ciphertext = vec![7; 17 << 20];
    let meta = VariableMeta { namespace: "default".into(), path: "big".into(), ..VariableMeta::default() };
    let variable = yurta_state::SealedVariable { meta, key_id: String::new(), ciphertext: ciphertext.into() };
    for _ in 0..4 {
        server
            .write(Op::PutVariable { variable: variable.clone().into(), expect_index: None })
            .await
            .unwrap();
    }
    let snapshot_taken = async {
        while !dir.path().join("server/snapshot").exists() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(PATIENCE, snapshot_taken).await.unwrap();
    server.shutdown().await;
    assert_eq!(restart(&dir).await.unwrap().snapshot().index(), server.snapshot().index());
}
