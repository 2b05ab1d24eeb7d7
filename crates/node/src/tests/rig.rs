//! Starts a node, and plays its server over a pipe.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use tokio::sync::mpsc;
use yurta_config::AgentConfig;
use yurta_driver::Drivers;
use yurta_job::{Hook, Job, JobKind, Lifecycle, Task, TaskGroup};
use yurta_model::{AllocId, AllocReport, Allocation, ClientStatus, DesiredStatus};
use yurta_rpc::{
    AllocCall, Assignments, Channel, Connection, Dial, Error, FromNode, Incoming, NodeCall, ServerCall,
    ToNode,
};

use super::fake_driver::{FakeDriver, Run};
use crate::Node;
use crate::context::Host;

pub(super) const ID: AllocId = AllocId::from_u128(1);
const PATIENCE: Duration = Duration::from_secs(900);

struct Pipes(mpsc::Sender<tokio::io::DuplexStream>);

impl Dial for Pipes {
    fn dial(&self) -> BoxFuture<'_, Result<(Connection, Incoming), Error>> {
        Box::pin(async {
            let (ours, theirs) = tokio::io::duplex(1 << 16);
            self.0.send(theirs).await.map_err(|_| Error::Closed)?;
            Connection::dialed(ours).await
        })
    }
}

pub(super) struct Rig {
    pub(super) config: AgentConfig,
    pub(super) driver: Arc<FakeDriver>,
    pub(super) job: Job,
    pub(super) allocation: Allocation,
    node: Option<Node>,
    dialled: mpsc::Receiver<tokio::io::DuplexStream>,
    session: Option<(Connection, Incoming, Channel)>,
    _data: tempfile::TempDir,
}

/// A task that is not restarted.
pub(super) fn task(name: &str) -> Task {
    let mut task = Task { name: name.into(), driver: "fake".into(), ..Task::default() };
    task.restart_policy.attempts = 0;
    task
}

pub(super) fn hooked(name: &str, hook: Hook, sidecar: bool) -> Task {
    Task { lifecycle: Some(Lifecycle { hook, sidecar }), ..task(name) }
}

pub(super) fn story<'a>(report: &'a AllocReport, task: &str) -> Vec<&'a str> {
    report.task_states[task].events.iter().map(|event| event.kind.as_str()).collect()
}

/// Lets the node do all that it would do in this time.
pub(super) async fn pass(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

impl Rig {
    pub(super) fn new(kind: JobKind, tasks: Vec<Task>) -> Self {
        let data = tempfile::tempdir().unwrap();
        let mut config = AgentConfig { data_dir: data.path().to_owned(), ..AgentConfig::dev() };
        config.client.options.fingerprint_denylist = vec!["consul".into()];
        (config.client.gc_disk_usage_threshold, config.client.gc_inode_usage_threshold) = (100.0, 100.0);
        let group = TaskGroup { name: "app".into(), tasks, ..TaskGroup::default() };
        Self {
            config,
            driver: Arc::default(),
            job: Job { id: "shop".into(), kind, task_groups: vec![group], ..Job::default() },
            allocation: Allocation { id: ID, task_group: "app".into(), ..Allocation::default() },
            node: None,
            dialled: mpsc::channel(1).1,
            session: None,
            _data: data,
        }
    }

    /// Starts the node, and gives it the allocation.
    pub(super) async fn launch(mut self) -> Self {
        self.start("boot").await;
        self.connect().await;
        self.assign().await;
        self.status(ClientStatus::Running).await;
        self
    }

    pub(super) async fn start(&mut self, boot_id: &str) {
        let env =
            [("HOME", "/home"), ("VAULT_TOKEN", "hush")].map(|(k, v)| (k.to_owned(), v.to_owned())).into();
        let host = Host { boot_id: boot_id.into(), env, is_root: false };
        let (pipes, dialled) = mpsc::channel(1);
        let drivers = Drivers::of([self.driver.clone() as _]);
        let node =
            Node::start_on(host, |_| drivers, &self.config, String::new(), Arc::new(Pipes(pipes))).await;
        (self.node, self.dialled) = (Some(node.unwrap()), dialled);
    }

    pub(super) async fn shut_down(&mut self, stop_tasks: bool) {
        self.node.take().unwrap().shutdown(stop_tasks).await;
    }

    /// Accepts the node's next attempt to connect.
    pub(super) async fn connect(&mut self) {
        let (connection, mut incoming) = loop {
            if let Ok(connected) = Connection::accepted(self.dialled.recv().await.unwrap()).await {
                break connected;
            }
        };
        let mut channel = incoming.accept().await.unwrap();
        assert!(matches!(channel.receive().await.unwrap(), Some(ServerCall::Session(_))));
        self.session = Some((connection, incoming, channel));
        self.send(ToNode::Welcome { heartbeat_interval: PATIENCE.into() }).await;
    }

    /// The node's next call, if it makes one within a minute.
    pub(super) async fn asked(&mut self) -> Option<(ServerCall, Channel)> {
        let next = self.session.as_mut().unwrap().1.accept();
        let mut channel = tokio::time::timeout(Duration::from_secs(60), next).await.ok()??;
        Some((channel.receive().await.unwrap().unwrap(), channel))
    }

    pub(super) fn disconnect(&mut self) {
        self.session.take().unwrap().0.close();
    }

    pub(super) async fn send(&mut self, message: ToNode) {
        self.session.as_mut().unwrap().2.send(&message).await.unwrap();
    }

    /// Sends the allocation and the job as they are now.
    pub(super) async fn assign(&mut self) {
        self.allocation.spec.job_modify_index += 1;
        self.allocation.spec.job_version = self.allocation.spec.job_modify_index - 1;
        let jobs = [(self.allocation.spec.job_modify_index, Arc::new(self.job.clone()))].into();
        let allocations = vec![Arc::new(self.allocation.clone())];
        self.send(ToNode::Assignments(Assignments { allocations, jobs, ..Assignments::default() })).await;
    }

    pub(super) async fn stop(&mut self) {
        self.allocation.desired_status = DesiredStatus::Stop;
        self.assign().await;
    }

    /// Records reports until one is `wanted`.
    pub(super) async fn report(&mut self, wanted: impl Fn(&AllocReport) -> bool) -> AllocReport {
        loop {
            let message =
                tokio::time::timeout(PATIENCE / 2, self.session.as_mut().unwrap().2.receive()).await;
            if let Some(FromNode::Reports { sequence, reports }) = message.unwrap().unwrap() {
                self.send(ToNode::Recorded { sequence }).await;
                if let Some(report) = reports.into_iter().find(&wanted) {
                    return report;
                }
            }
        }
    }

    pub(super) async fn status(&mut self, status: ClientStatus) -> AllocReport {
        self.report(|report| report.client_status == status).await
    }

    pub(super) async fn call(&self, call: AllocCall) -> Channel {
        self.session.as_ref().unwrap().0.open(&NodeCall::Alloc(ID, call)).await.unwrap()
    }

    pub(super) fn run(&self, task: &str) -> Arc<Run> {
        self.driver.runs.lock().unwrap().values().find(|run| run.launch.id.name == task).unwrap().clone()
    }

    /// What the driver has been told since the previous call, once a second has passed.
    pub(super) async fn journal(&self) -> Vec<String> {
        pass(1).await;
        self.driver.journal.send_replace(Vec::new())
    }

    pub(super) fn folder(&self) -> PathBuf {
        self.config.alloc_dir().join(ID.to_string())
    }
}
