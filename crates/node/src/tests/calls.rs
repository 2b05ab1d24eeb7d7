//! What servers ask of a node.

use std::io::Write;

use yurta_job::JobKind::Batch;
use yurta_model::{AllocStats, ExecInput, ExecOutput, FileInfo, LogKind, StreamFrame};
use yurta_rpc::{AllocCall, Channel, FaultKind, ReadRange, Reply};

use super::rig::{Rig, task};

const FOLLOW: ReadRange =
    ReadRange { origin: yurta_model::Origin::Start, offset: 1, limit: None, follow: true };

fn append(rig: &Rig, path: &str, text: &str) {
    let mut file = std::fs::File::options().create(true).append(true).open(rig.folder().join(path)).unwrap();
    file.write_all(text.as_bytes()).unwrap();
}

/// The next frame that is no heartbeat.
async fn next(channel: &mut Channel) -> Option<String> {
    loop {
        let frame = channel.receive::<Reply<StreamFrame>>().await.unwrap()?.unwrap();
        if frame != StreamFrame::default() {
            return Some(String::from_utf8(frame.data.to_vec()).unwrap() + &frame.file_event);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_followed_log_crosses_rotation_and_ends_with_its_task() {
    let rig = Rig::new(Batch, vec![task("main")]).launch().await;
    append(&rig, "alloc/logs/main.stdout.9", "one");
    let mut logs =
        rig.call(AllocCall::Logs { task: "main".into(), kind: LogKind::Stdout, range: FOLLOW }).await;
    logs.reply::<()>().await.unwrap();
    assert_eq!(next(&mut logs).await.unwrap(), "ne");
    append(&rig, "alloc/logs/main.stdout.9", "two");
    append(&rig, "alloc/logs/main.stdout.10", "three");
    rig.run("main").exit(0);
    for expected in [Some("two"), Some("three"), None] {
        assert_eq!(next(&mut logs).await.as_deref(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn files_are_served_but_secrets_are_not() {
    let rig = Rig::new(Batch, vec![task("main")]).launch().await;
    append(&rig, "main/secrets/key", "hush");
    append(&rig, "main/local/file", "text");
    std::os::unix::fs::symlink("../secrets/key", rig.folder().join("main/local/link")).unwrap();
    let read = |path: &str| rig.call(AllocCall::Read { path: path.into(), range: FOLLOW });
    for path in ["main/secrets/key", "main/private", "main/local/link", "../../client/node.json"] {
        assert_eq!(read(path).await.reply::<()>().await.unwrap_err().kind, FaultKind::Forbidden, "{path}");
    }
    let listed: Vec<FileInfo> = rig.call(AllocCall::List { path: "/".into() }).await.reply().await.unwrap();
    assert_eq!((&*listed[0].name, &*listed[0].file_mode, listed.len()), ("alloc", "drwxrwxrwx", 2));
    let mut file = read("main/local/file").await;
    file.reply::<()>().await.unwrap();
    assert_eq!(next(&mut file).await.unwrap(), "ext");
    std::fs::remove_file(rig.folder().join("main/local/file")).unwrap();
    assert_eq!(next(&mut file).await.unwrap(), "file deleted");
}

#[tokio::test(start_paused = true)]
async fn signals_restarts_commands_and_statistics_reach_the_named_task() {
    let rig = Rig::new(Batch, vec![task("main"), task("other")]).launch().await;
    rig.journal().await;
    let signal =
        |task: &str, signal: &str| AllocCall::Signal { task: Some(task.into()), signal: signal.into() };
    for call in [signal("absent", "SIGHUP"), signal("main", "SIGWHAT"), AllocCall::Collect] {
        assert_eq!(rig.call(call).await.reply::<()>().await.unwrap_err().kind, FaultKind::Invalid);
    }
    for call in [
        signal("other", "sighup"),
        AllocCall::Restart { task: Some("main".into()), all_tasks: false },
        signal("main", "SIGHUP"),
    ] {
        rig.call(call).await.reply::<()>().await.unwrap();
    }
    assert_eq!(rig.journal().await, ["SIGHUP other", "SIGINT main", "start main", "SIGHUP main"]);
    let stats: AllocStats = rig.call(AllocCall::Stats { task: None }).await.reply().await.unwrap();
    assert_eq!(stats.resource_usage.memory_stats.rss, 14);
    let mut exec =
        rig.call(AllocCall::Exec { task: "main".into(), command: vec!["cat".into()], tty: false }).await;
    exec.reply::<()>().await.unwrap();
    exec.send(&ExecInput::Stdin("hi".into())).await.unwrap();
    exec.send(&ExecInput::CloseStdin).await.unwrap();
    assert_eq!(exec.reply().await, Ok(ExecOutput::Stdout("hi".into())));
    assert_eq!(exec.reply().await, Ok(ExecOutput::Exited(0)));
}
