//! A task's folders, and ways to look at what it does.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Pid, Signal};
use serde_json::json;
use tokio::sync::mpsc;
use yurta_config::AgentConfig;
use yurta_driver::{Driver, Drivers, ExecRequest, Folders, NodeFacts, RunningTask, TaskLaunch};
use yurta_model::{AllocId, ExecInput, ExecOutput};

pub(crate) struct Bench {
    pub(crate) driver: Arc<dyn Driver>,
    pub(crate) launch: TaskLaunch,
}

impl Bench {
    /// The same `root` gives the same task, as it does to an agent that starts again.
    pub(crate) fn new(root: &Path) -> Self {
        let mut config = AgentConfig::default();
        config.plugins.raw_exec.enabled = true;
        config.client.options.driver_allowlist = vec!["raw_exec".into()];
        let drivers = Drivers::new(&config, NodeFacts::default());
        assert!(drivers.get("docker").is_none());

        let [task, shared, local, secrets, logs] =
            ["a/t", "a/alloc", "a/t/local", "a/t/secrets", "a/alloc/logs"].map(|folder| root.join(folder));
        for folder in [&local, &secrets, &logs] {
            fs::create_dir_all(folder).expect("a writable folder");
        }
        let mut launch =
            TaskLaunch { folders: Folders { task, shared, local, secrets }, ..TaskLaunch::default() };
        let bits =
            root.as_os_str().as_encoded_bytes().iter().fold(0, |bits, byte| bits << 8 | u128::from(*byte));
        launch.id.alloc = AllocId::from_u128(bits);
        launch.id.name = "t".into();
        // Longer than the path of a socket may be.
        launch.id.state_dir = root.join("s".repeat(120));
        launch.logs.dir = logs;
        launch.env.insert("PATH".into(), "/usr/bin:/bin".into());
        launch.env.insert("NOMAD_ALLOC_ID".into(), launch.id.alloc.to_string());
        Self { driver: drivers.get("raw_exec").expect("an allowed driver"), launch }
    }

    pub(crate) async fn start(&mut self, script: &str) -> Arc<dyn RunningTask> {
        self.launch.config.insert("command".into(), json!("sh"));
        self.launch.config.insert("args".into(), json!(["-c", script]));
        self.driver.start(&self.launch, &|_, _| ()).await.expect("a start")
    }

    pub(crate) async fn recover(&self) -> Option<Arc<dyn RunningTask>> {
        self.driver.recover(&self.launch.id).await.expect("an answer")
    }

    pub(crate) fn log(&self, name: &str) -> String {
        fs::read_to_string(self.launch.logs.dir.join(format!("t.{name}"))).unwrap_or_default()
    }

    /// The process numbers on the first line of output.
    pub(crate) async fn pids(&self) -> Vec<i32> {
        until(|| self.log("stdout.0").contains('\n')).await;
        self.log("stdout.0").split_whitespace().map_while(|word| word.parse().ok()).collect()
    }
}

/// Each test has a time limit, which bounds this.
pub(crate) async fn until(holds: impl Fn() -> bool) {
    while !holds() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

pub(crate) fn is_alive(pid: i32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

pub(crate) fn send(pid: i32, signal: Signal) {
    rustix::process::kill_process(Pid::from_raw(pid).expect("a process"), signal).expect("a signal");
}

/// Runs a script beside the task, and returns its standard output, standard error and exit code.
pub(crate) async fn exec(
    task: &dyn RunningTask,
    script: &str,
    tty: bool,
    inputs: Vec<ExecInput>,
) -> (String, String, Option<i32>) {
    let ((type_in, input), (output, mut shown)) = (mpsc::channel(1), mpsc::channel(1));
    let request = ExecRequest { command: ["sh", "-c", script].map(String::from).into(), tty };
    let typing = async move {
        for message in inputs {
            let _ = type_in.send(message).await;
        }
    };
    let reading = async {
        let (mut stdout, mut stderr, mut code) = (String::new(), String::new(), None);
        while let Some(message) = shown.recv().await {
            match message {
                ExecOutput::Stdout(bytes) => stdout += &String::from_utf8_lossy(&bytes),
                ExecOutput::Stderr(bytes) => stderr += &String::from_utf8_lossy(&bytes),
                ExecOutput::Exited(exited) => code = Some(exited),
            }
        }
        (stdout, stderr, code)
    };
    let (outcome, (), seen) = tokio::join!(task.exec(request, input, output), typing, reading);
    assert_eq!(outcome, Ok(()));
    seen
}
