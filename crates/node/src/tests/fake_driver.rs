//! A driver whose tasks end when a test says so, or on any signal but `SIGHUP`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use tokio::sync::{mpsc, watch};
use yurta_driver::{
    Driver, DriverError, DriverTraits, ExecRequest, Exit, LogLimits, Progress, RunningTask, TaskId,
    TaskLaunch,
};
use yurta_model::{DriverInfo, ExecInput, ExecOutput, ResourceUsage, Timestamp};

#[derive(Default)]
pub(super) struct FakeDriver {
    pub(super) runs: Mutex<BTreeMap<PathBuf, Arc<Run>>>,
    /// Each start, signal and kill, in order.
    pub(super) journal: Arc<watch::Sender<Vec<String>>>,
}

pub(super) struct Run {
    pub(super) launch: TaskLaunch,
    pub(super) log_limits: watch::Sender<LogLimits>,
    began: Timestamp,
    exit: watch::Sender<Option<i32>>,
    journal: Arc<watch::Sender<Vec<String>>>,
}

impl Run {
    pub(super) fn exit(&self, code: i32) {
        self.exit.send_modify(|exit| *exit = exit.or(Some(code)));
    }

    fn note(&self, what: &str) {
        self.journal.send_modify(|journal| journal.push(format!("{what} {}", self.launch.id.name)));
    }
}

#[async_trait]
impl Driver for FakeDriver {
    fn traits(&self) -> DriverTraits {
        DriverTraits { name: "fake", own_root: false, inherits_host_env: true, default_kill_signal: "SIGINT" }
    }

    async fn fingerprint(&self) -> DriverInfo {
        DriverInfo { detected: true, healthy: true, ..DriverInfo::default() }
    }

    async fn start(&self, launch: &TaskLaunch, _: Progress<'_>) -> Result<Arc<dyn RunningTask>, DriverError> {
        std::fs::create_dir_all(&launch.id.state_dir).unwrap();
        let run = Arc::new(Run {
            launch: launch.clone(),
            log_limits: watch::Sender::new(launch.logs.limits),
            began: Timestamp::now(),
            exit: watch::Sender::new(None),
            journal: self.journal.clone(),
        });
        self.runs.lock().unwrap().insert(launch.id.state_dir.clone(), run.clone());
        run.note("start");
        Ok(run)
    }

    async fn recover(&self, task: &TaskId) -> Result<Option<Arc<dyn RunningTask>>, DriverError> {
        let run = self.runs.lock().unwrap().get(&task.state_dir).cloned();
        Ok(run.filter(|_| task.state_dir.exists()).map(|run| run as _))
    }
}

#[async_trait]
impl RunningTask for Run {
    fn started_at(&self) -> Timestamp {
        self.began
    }

    async fn wait(&self) -> Exit {
        let code = self.exit.subscribe().wait_for(Option::is_some).await.unwrap().unwrap();
        Exit { code, time: Timestamp::now(), ..Exit::default() }
    }

    async fn signal(&self, signal: &str) -> Result<(), DriverError> {
        self.note(signal);
        if signal != "SIGHUP" {
            self.exit(130);
        }
        Ok(())
    }

    async fn kill(&self) -> Result<(), DriverError> {
        self.signal("SIGKILL").await
    }

    async fn stats(&self) -> Result<ResourceUsage, DriverError> {
        let mut usage = ResourceUsage::default();
        usage.memory_stats.rss = 7;
        Ok(usage)
    }

    async fn exec(
        &self,
        _: ExecRequest,
        mut input: mpsc::Receiver<ExecInput>,
        output: mpsc::Sender<ExecOutput>,
    ) -> Result<(), DriverError> {
        while let Some(ExecInput::Stdin(data)) = input.recv().await {
            output.send(ExecOutput::Stdout(data)).await.unwrap();
        }
        output.send(ExecOutput::Exited(0)).await.unwrap();
        Ok(())
    }

    async fn set_log_limits(&self, limits: LogLimits) -> Result<(), DriverError> {
        self.log_limits.send_replace(limits);
        Ok(())
    }

    async fn destroy(&self) -> Result<(), DriverError> {
        self.exit(137);
        std::fs::remove_dir_all(&self.launch.id.state_dir).ok();
        Ok(())
    }
}
