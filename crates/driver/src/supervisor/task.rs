//! A supervised task, as the agent holds it.

use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::Stdio;

use async_trait::async_trait;
use rustix::process::Signal;
use tokio::sync::mpsc;
use yurta_model::{ExecInput, ExecOutput, ResourceUsage, Timestamp};

use super::connection::Connection;
use super::exec;
use super::protocol::{
    ARGUMENT, EXIT_RECORD, Plan, RUN_RECORD, Reply, Request, Run, SOCKET, SUPERVISOR_MARK,
};
use crate::background::{Ending, blocking};
use crate::os::cgroup::{Cgroup, Version};
use crate::os::socket::ShortPath;
use crate::usage::Meter;
use crate::{DriverError, ExecRequest, Exit, LogLimits, RunningTask, TaskId, os, records};

/// How often a supervisor may hang up on a request to watch. It does so once if it is just ending.
const WATCH_TRIES: usize = 20;

pub(crate) struct SupervisedTask {
    id: TaskId,
    run: Run,
    ending: Ending,
    meter: Meter,
}

impl SupervisedTask {
    /// Starts a supervisor, which starts the task. What is left of an earlier run goes first.
    pub(crate) async fn start(id: &TaskId, plan: Plan, core_mhz: f64) -> Result<Self, DriverError> {
        if let Some(earlier) = Self::recover(id, core_mhz).await? {
            earlier.destroy().await?;
        }
        match launch(id, plan).await {
            Ok((run, connection)) => Ok(Self::new(id, run, Some(connection), core_mhz)),
            Err(error) => {
                if let Some(half_started) = Self::recover(id, core_mhz).await? {
                    half_started.destroy().await?;
                }
                Err(error)
            }
        }
    }

    /// Finds the task's last run. If none got as far as starting, it removes what the attempt left.
    pub(crate) async fn recover(id: &TaskId, core_mhz: f64) -> Result<Option<Self>, DriverError> {
        if !id.state_dir.try_exists().map_err(DriverError::unavailable("read the task's state"))? {
            return Ok(None);
        }
        if let Some((run, connection)) = watch(&id.state_dir).await? {
            return Ok(Some(Self::new(id, run, Some(connection), core_mhz)));
        }
        let run = records::read(&id.state_dir, RUN_RECORD);
        match run.map_err(DriverError::unavailable("read the task's state"))? {
            Some(run) => Ok(Some(Self::new(id, run, None, core_mhz))),
            None => remove_remains(id.clone()).await.map(|()| None),
        }
    }

    /// The group for the task `id`.
    pub(crate) fn cgroup(id: &TaskId, version: Version) -> Cgroup {
        Cgroup::new(version, format!("{}.{}", id.alloc, id.safe_name()))
    }

    fn new(id: &TaskId, run: Run, connection: Option<Connection>, core_mhz: f64) -> Self {
        let ending = Ending::of(await_exit(id.clone(), run.clone(), connection));
        Self { id: id.clone(), meter: Meter::new(core_mhz, run.started_at), run, ending }
    }

    async fn ask(&self, request: Request) -> Result<(), DriverError> {
        // The socket may by now be that of a later run.
        self.ending.check_running()?;
        Connection::open(&self.id.state_dir).await?.ask(&request, &[]).await.map(drop)
    }
}

#[async_trait]
impl RunningTask for SupervisedTask {
    fn started_at(&self) -> Timestamp {
        self.run.started_at
    }

    async fn wait(&self) -> Exit {
        self.ending.wait().await
    }

    async fn signal(&self, signal: &str) -> Result<(), DriverError> {
        self.ask(Request::Signal(os::signal::parse(signal)?)).await
    }

    async fn kill(&self) -> Result<(), DriverError> {
        self.ask(Request::Signal(Signal::KILL.as_raw())).await.or_else(DriverError::unless_ended)
    }

    async fn stats(&self) -> Result<ResourceUsage, DriverError> {
        self.ending.check_running()?;
        let Run { cgroup, supervisor, .. } = self.run.clone();
        let sample = move || cgroup.map_or_else(|| supervisor.sample_descendants(), |cgroup| cgroup.sample());
        Ok(self.meter.read(blocking(sample).await?.ok_or(DriverError::NotRunning)?, Timestamp::now()))
    }

    async fn exec(
        &self,
        request: ExecRequest,
        input: mpsc::Receiver<ExecInput>,
        output: mpsc::Sender<ExecOutput>,
    ) -> Result<(), DriverError> {
        self.ending.check_running()?;
        exec::run(&self.id.state_dir, request, input, output).await
    }

    async fn confine(&self, cores: &[u16]) -> Result<(), DriverError> {
        self.ending.check_running()?;
        let (Some(cgroup), cores) = (self.run.cgroup.clone(), cores.to_vec()) else { return Ok(()) };
        blocking(move || cgroup.confine(&cores))
            .await?
            .map_err(DriverError::unavailable("set the task's cpuset"))
    }

    async fn set_log_limits(&self, limits: LogLimits) -> Result<(), DriverError> {
        self.ask(Request::SetLogLimits(limits)).await.or_else(DriverError::unless_ended)
    }

    async fn destroy(&self) -> Result<(), DriverError> {
        self.kill().await?;
        self.ending.wait_after_kill().await?;
        match records::read::<Run>(&self.id.state_dir, RUN_RECORD) {
            Ok(Some(later)) if later.started_at != self.run.started_at => Ok(()),
            _ => remove_remains(self.id.clone()).await,
        }
    }
}

async fn launch(id: &TaskId, plan: Plan) -> Result<(Run, Connection), DriverError> {
    let cannot = DriverError::unavailable("start the task's supervisor");
    records::create_folder(&id.state_dir).map_err(cannot)?;
    let listener = ShortPath::new(&id.state_dir, SOCKET).and_then(|socket| UnixListener::bind(&socket.path));
    let listener = listener.map_err(cannot)?;
    // Connecting first means that, whenever this agent dies, the supervisor finds a connection to fail on.
    let mut connection = Connection::open(&id.state_dir).await?;
    let task = format!("{}/{}", id.alloc, id.safe_name());
    blocking(move || spawn_supervisor(listener, &task)).await?.map_err(cannot)?;
    match connection.ask(&Request::Launch(Box::new(plan)), &[]).await {
        Ok(Reply::Running(run)) => Ok((run, connection)),
        Ok(_) | Err(DriverError::NotRunning) => Err(cannot(io::Error::other("it ended without an answer"))),
        Err(error) => Err(error),
    }
}

/// `task` is there for people who list processes.
fn spawn_supervisor(listener: UnixListener, task: &str) -> io::Result<()> {
    let mut command = tokio::process::Command::new(os::OWN_PROGRAM);
    command.arg0("yurta").args([ARGUMENT, task]).current_dir("/");
    command.env(OsStr::from_bytes(SUPERVISOR_MARK.to_bytes()), "1");
    let mut child =
        command.stdin(OwnedFd::from(listener)).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    tokio::spawn(async move { child.wait().await });
    Ok(())
}

/// Connects to the task's supervisor, if it has one.
async fn watch(state_dir: &Path) -> Result<Option<(Run, Connection)>, DriverError> {
    for _ in 0..WATCH_TRIES {
        let mut connection = match Connection::open(state_dir).await {
            Err(DriverError::NotRunning) => return Ok(None),
            other => other?,
        };
        match connection.ask(&Request::Watch, &[]).await {
            Ok(Reply::Running(run)) => return Ok(Some((run, connection))),
            Ok(_) | Err(DriverError::NotRunning) => {}
            Err(error) => return Err(error),
        }
    }
    Err(DriverError::Unavailable("the task's supervisor does not answer".into()))
}

async fn await_exit(id: TaskId, run: Run, connection: Option<Connection>) -> Exit {
    if let Some(mut connection) = connection
        && let Ok(Reply::Exited(exit)) = connection.reply().await
    {
        return exit;
    }
    blocking(move || exit_without_supervisor(&id, &run)).await.unwrap_or_else(Exit::unknown)
}

/// How the task ended, given that its supervisor is gone. If it had not ended, it does now.
fn exit_without_supervisor(id: &TaskId, run: &Run) -> Exit {
    if let Ok(Some(exit)) = records::read(&id.state_dir, EXIT_RECORD) {
        return exit;
    }
    if !run.task.is_of_this_boot() {
        return Exit::unknown("the machine restarted while the task was running");
    }
    run.task.kill_session(&format!("NOMAD_ALLOC_ID={}", id.alloc));
    match run.cgroup.as_ref().map_or(Ok(()), Cgroup::remove) {
        Ok(()) => {
            Exit::unknown("the task's supervisor was killed, which ends the task; its exit code is unknown")
        }
        Err(error) => Exit::unknown(format!("the task's supervisor was killed, and {error}")),
    }
}

async fn remove_remains(id: TaskId) -> Result<(), DriverError> {
    let remove = move || {
        SupervisedTask::cgroup(&id, Version::mounted()).remove()?;
        records::remove_folder(&id.state_dir)
    };
    blocking(remove).await?.map_err(DriverError::unavailable("clean up after the task"))
}
