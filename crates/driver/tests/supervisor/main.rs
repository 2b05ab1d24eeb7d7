//! Runs real `raw_exec` tasks, with this program as their supervisor and as an agent that gets killed.

mod bench;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use rustix::process::Signal;
use serde_json::json;
use yurta_driver::{DriverError, LogLimits};
use yurta_model::ExecInput;

use crate::bench::{Bench, exec, is_alive, send, until};

/// Names the folder in which this program is to act as an agent.
const AGENT_ROOT: &str = "YURTA_TEST_AGENT_ROOT";
const IDLE: &str = "echo $$ $PPID; exec sleep 300";

type Test = fn(PathBuf) -> LocalBoxFuture<'static, ()>;

macro_rules! tests {
    ($($name:ident),* $(,)?) => {
        [$((stringify!($name), (|root| async move { $name(&root).await }.boxed_local()) as Test)),*]
    };
}

fn main() -> std::io::Result<()> {
    yurta_driver::enter_supervisor_if_asked();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    if let Some(root) = std::env::var_os(AGENT_ROOT) {
        runtime.block_on(async { Bench::new(root.as_ref()).start(IDLE).await.wait().await });
        return Ok(());
    }
    let all = tests![
        all_output_is_written_before_the_exit_is_reported,
        a_signal_reaches_the_task_and_a_fatal_one_is_reported,
        an_exit_while_no_agent_watches_is_learned_later,
        an_agent_killed_at_any_moment_of_a_start_loses_no_task,
        what_a_task_leaves_running_ends_with_it,
        a_task_does_not_outlive_its_supervisor,
        log_limits_change_while_the_task_runs,
        a_failed_start_says_why_and_leaves_nothing,
        a_second_start_replaces_the_first,
        a_command_runs_beside_the_task,
    ];
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let has = |flag: &str| arguments.iter().any(|argument| argument == flag);
    let filters: Vec<_> =
        arguments.iter().filter(|word| !word.starts_with('-') && *word != "terse").collect();
    let is_chosen = |name: &str| filters.is_empty() || filters.iter().any(|filter| name.contains(*filter));
    for (name, test) in all.into_iter().filter(|(name, _)| is_chosen(name) && !has("--ignored")) {
        if has("--list") {
            println!("{name}: test");
            continue;
        }
        let root = tempfile::tempdir()?;
        let outcome = runtime.block_on(async {
            let outcome = tokio::time::timeout(Duration::from_secs(120), test(root.path().into())).await;
            if let Some(task) = Bench::new(root.path()).recover().await {
                assert_eq!(task.destroy().await, Ok(()));
            }
            outcome
        });
        assert!(outcome.is_ok(), "{name} did not end");
        println!("test {name} ... ok");
    }
    Ok(())
}

async fn all_output_is_written_before_the_exit_is_reported(root: &Path) {
    let mut bench = Bench::new(root);
    let task = bench.start("seq 100000; printf %s \"${PWD##*/}\" >&2; exit 42").await;
    let exit = task.wait().await;
    assert_eq!((exit.code, exit.signal, exit.message), (42, 0, None));
    assert_eq!((bench.log("stdout.0").lines().count(), bench.log("stderr.0").as_str()), (100_000, "t"));
    assert_eq!((task.signal("HUP").await, task.kill().await), (Err(DriverError::NotRunning), Ok(())));
    assert_eq!(task.destroy().await, Ok(()));
    assert!(!bench.launch.id.state_dir.exists() && bench.recover().await.is_none());
}

async fn a_signal_reaches_the_task_and_a_fatal_one_is_reported(root: &Path) {
    let mut bench = Bench::new(root);
    let task = bench.start("trap 'echo caught' INT; echo $$ $PPID; while :; do sleep 0.02; done").await;
    send(bench.pids().await[1], Signal::TERM);
    assert_eq!(task.signal("SIGINT").await, Ok(()));
    until(|| bench.log("stdout.0").contains("caught")).await;
    assert!(task.stats().await.expect("figures").memory_stats.measured.contains(&"RSS".into()));
    assert_eq!(task.signal("SIGTERM").await, Ok(()));
    let exit = task.wait().await;
    assert_eq!((exit.code, exit.signal, exit.oom_killed), (143, 15, false));
}

async fn an_exit_while_no_agent_watches_is_learned_later(root: &Path) {
    let mut bench = Bench::new(root);
    let script = "trap 'echo bye; exit 7' USR1; echo $$ $PPID; while :; do sleep 0.02; done";
    let started_at = bench.start(script).await.started_at();
    let pids = bench.pids().await;
    send(pids[0], Signal::USR1);
    until(|| !is_alive(pids[1])).await;
    let task = Bench::new(root).recover().await.expect("the run");
    assert_eq!((task.started_at(), task.wait().await.code), (started_at, 7));
    assert!(bench.log("stdout.0").ends_with("bye\n"));
}

async fn an_agent_killed_at_any_moment_of_a_start_loses_no_task(root: &Path) {
    for round in 0..=30 {
        let bench = Bench::new(root);
        let program = std::env::current_exe().expect("this program");
        let mut agent = Command::new(program).env(AGENT_ROOT, root).spawn().expect("an agent");
        match round {
            30 => drop(bench.pids().await),
            _ => std::thread::sleep(Duration::from_micros(400 * round)),
        }
        agent.kill().and_then(|()| agent.wait()).expect("the agent's end");
        match bench.recover().await {
            Some(task) => {
                let pid = bench.pids().await[0];
                assert!(is_alive(pid));
                assert_eq!(task.destroy().await, Ok(()));
                assert!(!is_alive(pid));
            }
            None => assert!(round < 30 && bench.log("stdout.0").is_empty()),
        }
        std::fs::remove_dir_all(&bench.launch.logs.dir).expect("a log folder");
    }
}

async fn what_a_task_leaves_running_ends_with_it(root: &Path) {
    let mut bench = Bench::new(root);
    let task = bench.start("sleep 300 & near=$!; (setsid sleep 300 & echo $near $!)").await;
    assert_eq!(task.wait().await.code, 0);
    let pids = bench.pids().await;
    assert!(pids.len() == 2 && !pids.into_iter().any(is_alive));
}

async fn a_task_does_not_outlive_its_supervisor(root: &Path) {
    let mut bench = Bench::new(root);
    let task = bench.start("sleep 300 & echo $PPID $$ $!; wait").await;
    let pids = bench.pids().await;
    send(pids[0], Signal::KILL);
    let exit = task.wait().await;
    assert!(exit.code == -1 && exit.message.is_some_and(|message| message.contains("supervisor was killed")));
    until(|| !pids.iter().copied().any(is_alive)).await;
}

async fn log_limits_change_while_the_task_runs(root: &Path) {
    let mut bench = Bench::new(root);
    let task = bench.start("trap 'seq 1000 1009; exit' USR1; echo $$; while :; do sleep 0.02; done").await;
    bench.pids().await;
    let limits = LogLimits { max_files: 2, max_file_bytes: 5, disabled: false };
    assert_eq!((task.set_log_limits(limits).await, task.signal("USR1").await), (Ok(()), Ok(())));
    task.wait().await;
    assert_eq!(["stdout.8", "stdout.9", "stdout.10"].map(|name| bench.log(name)), ["", "1008\n", "1009\n"]);
}

async fn a_failed_start_says_why_and_leaves_nothing(root: &Path) {
    let mut bench = Bench::new(root);
    bench
        .launch
        .config
        .extend([("command".into(), json!("sh")), ("work_dir".into(), json!("/no/such/folder"))]);
    let error = bench.driver.start(&bench.launch, &|_, _| ()).await.err().expect("a failure");
    assert!(error.to_string().contains("cannot enter /no/such/folder") && !error.is_retryable(), "{error}");
    assert!(!bench.launch.id.state_dir.exists());
}

async fn a_second_start_replaces_the_first(root: &Path) {
    let mut bench = Bench::new(root);
    let first = bench.start(IDLE).await;
    let pid = bench.pids().await[0];
    assert_eq!(bench.start("echo again").await.wait().await.code, 0);
    assert!(!is_alive(pid) && first.wait().await.signal == 9);
    assert!(bench.log("stdout.0").ends_with("\nagain\n"));
    assert_eq!(first.destroy().await, Ok(()));
    assert!(bench.recover().await.is_some_and(|second| second.started_at() > first.started_at()));
}

async fn a_command_runs_beside_the_task(root: &Path) {
    let mut bench = Bench::new(root);
    bench.launch.env.insert("WORD".into(), "hello".into());
    let task = bench.start(IDLE).await;

    let much = "x".repeat(1 << 20);
    let typed = vec![ExecInput::Stdin(much.clone().into()), ExecInput::CloseStdin];
    let (stdout, stderr, code) = exec(&*task, "cat; echo $WORD >&2; sleep 300 & exit 3", false, typed).await;
    assert_eq!((stdout == much, stderr.as_str(), code), (true, "hello\n", Some(3)));

    let typed = vec![ExecInput::Resize { width: 90, height: 30 }, ExecInput::Stdin("go\n".into())];
    let (stdout, _, code) = exec(&*task, "read word; stty size </dev/tty", true, typed).await;
    assert_eq!((stdout.as_str(), code), ("go\r\n30 90\r\n", Some(0)));
}
