//! An agent under measurement.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use clap::Parser;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;
use yurta_client::{Client, Config};
use yurta_model::GroupSummary;
use yurta_model::api::RegisterRequest;

use super::{Result, require};
use crate::simulate::{self, Fleet};

pub(super) const TASK_CPU: u32 = 100;
pub(super) const TASK_MEMORY: u32 = 128;
/// The longest that any one thing is waited for.
const PATIENCE: Duration = Duration::from_secs(600);

const CONFIG: &str = r#"
bind_addr = "127.0.0.1"
log_level = "WARN"
advertise {
  http = "127.0.0.1"
  rpc  = "127.0.0.1"
  serf = "127.0.0.1"
}
limits {
  http_max_conns_per_client = 0
  rpc_max_conns_per_client  = 0
}
consul {
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
server {
  enabled          = true
  bootstrap_expect = 1
}
client {
  network_interface = "lo"
  cpu_total_compute = 100000
  memory_total_mb   = 100000
  options = {
    "driver.allowlist"     = "raw_exec"
    "fingerprint.denylist" = "consul,vault"
  }
}
plugin "raw_exec" {
  config {
    enabled = true
  }
}
"#;

/// It is killed, and its folder removed, when this is dropped.
pub(super) struct Subject {
    pub client: Client,
    process: Child,
    rpc_port: u16,
    folder: TempDir,
}

impl Subject {
    /// Starts a server with `more` configuration, and waits until it leads.
    pub(super) async fn start(more: &str) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("yurta-bench-").tempdir()?;
        let taken = [(); 2].map(|()| std::net::TcpListener::bind("127.0.0.1:0"));
        let [http, rpc] = taken.map(|listener| listener?.local_addr().map(|address| address.port()));
        let (http, rpc_port, data) = (http?, rpc?, json!(folder.path().join("data")));
        let own =
            format!("data_dir = {data}\nports {{\nhttp = {http}\nrpc = {rpc_port}\nserf = 0\n}}\n{more}");
        std::fs::write(folder.path().join("1.hcl"), CONFIG)?;
        std::fs::write(folder.path().join("2.hcl"), own)?;
        let address = Some(format!("http://127.0.0.1:{http}"));
        let client = Client::new(&Config { address, ..Config::default() })?;
        let mut subject = Self { client, process: spawn(folder.path())?, rpc_port, folder };
        subject.wait_for_lead().await?;
        Ok(subject)
    }

    /// Kills it, and waits until it leads again.
    pub(super) async fn crash_and_restart(&mut self) -> Result {
        self.process.kill()?;
        self.process.wait()?;
        self.process = spawn(self.folder.path())?;
        self.wait_for_lead().await
    }

    async fn wait_for_lead(&mut self) -> Result {
        let Self { client, process, .. } = self;
        until("a leader", async || {
            require(process.try_wait()?.is_none(), "the agent has exited")?;
            Ok(client.leader().await.is_ok_and(|leader| !leader.is_empty()))
        })
        .await
    }

    /// Joins simulated nodes that each have room for `room` of the allocations of [`job`].
    pub(super) async fn nodes(&self, count: u32, room: u32, passive: bool) -> Result<Fleet> {
        let (port, cpu, memory) = (self.rpc_port, room * TASK_CPU, room * TASK_MEMORY * 8 / 5);
        let passive = if passive { "--passive" } else { "" };
        let flags =
            format!("- --servers=127.0.0.1:{port} --count={count} --cpu={cpu} --memory={memory} {passive}");
        Ok(Fleet::join(simulate::Flags::try_parse_from(flags.split_whitespace())?).await?)
    }

    pub(super) async fn register(&self, job: Value) -> Result {
        self.client.register_job(&RegisterRequest { job: Some(job), ..RegisterRequest::default() }).await?;
        Ok(())
    }

    /// Follows the summary of a job until `is_done`.
    pub(super) async fn follow(&self, job: &str, is_done: impl Fn(&GroupSummary) -> bool) -> Result {
        let (started, mut index) = (Instant::now(), 0);
        while started.elapsed() < PATIENCE {
            let reply = self.client.job_summary(job).after(index, Duration::from_secs(2)).reply().await?;
            if reply.value.summary.values().all(&is_done) {
                return Ok(());
            }
            index = reply.index;
        }
        Err(format!("job {job:?} did not get its allocations").into())
    }

    /// The body of a reply, undecoded.
    pub(super) async fn fetch(&self, path: &str) -> Result<Vec<u8>> {
        let request = self.client.request("GET".parse()?, self.client.url(path));
        Ok(self.client.send(request).await?.error_for_status()?.bytes().await?.into())
    }

    /// The processor time that it has used.
    pub(super) fn processor_time(&self) -> Result<Duration> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.process.id()))?;
        let after_name = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        let ticks: f64 = after_name.skip(11).take(2).filter_map(|ticks| ticks.parse::<f64>().ok()).sum();
        Ok(Duration::from_secs_f64(ticks / rustix::param::clock_ticks_per_second() as f64))
    }

    /// Its proportional set size in MiB, with that of its children, which are the supervisors of its tasks.
    pub(super) fn memory(&self) -> Result<f64> {
        let own = f64::from(self.process.id());
        let processes = std::fs::read_dir("/proc")?.flatten().map(|entry| entry.path());
        let family =
            processes.filter(|it| ["Pid:", "PPid:"].iter().any(|key| read(it, "status", key) == Some(own)));
        Ok(family.filter_map(|process| read(&process, "smaps_rollup", "Pss:")).sum::<f64>() / 1024.0)
    }

    /// How many files and connections it has open.
    pub(super) fn open_files(&self) -> Result<usize> {
        Ok(std::fs::read_dir(format!("/proc/{}/fd", self.process.id()))?.count())
    }

    /// The most that it has had resident, in MiB.
    pub(super) fn peak_memory(&self) -> f64 {
        read(Path::new(&format!("/proc/{}", self.process.id())), "status", "VmHWM:").unwrap_or_default()
            / 1024.0
    }

    /// The disk that its folder takes, in MiB.
    pub(super) fn disk(&self) -> f64 {
        blocks(self.folder.path()) as f64 / 2048.0
    }

    /// The size of its last snapshot, in MiB, or 0 if it has written none.
    pub(super) fn snapshot(&self) -> f64 {
        blocks(&self.folder.path().join("data/server/snapshot")) as f64 / 2048.0
    }

    /// Ends it as an operator would.
    pub(super) fn stop(&mut self) -> Result {
        kill_process(Pid::from_child(&self.process), Signal::TERM)?;
        require(self.process.wait()?.success(), "the agent did not stop cleanly")
    }
}

impl Drop for Subject {
    fn drop(&mut self) {
        drop(self.process.kill().and_then(|()| self.process.wait()));
    }
}

fn spawn(folder: &Path) -> Result<Child> {
    let mut command = Command::new(std::env::current_exe()?);
    // It must not show up in a Consul that runs on this machine.
    command.env_clear().env("CONSUL_HTTP_ADDR", format!("unix://{}/no-consul", folder.display()));
    Ok(command.args(["agent", "-config"]).arg(folder).stdout(Stdio::null()).spawn()?)
}

/// The number after `key` in a file about a process.
fn read(process: &Path, file: &str, key: &str) -> Option<f64> {
    let text = std::fs::read_to_string(process.join(file)).ok()?;
    text.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok())
}

/// A file that goes away while it is being counted has none.
fn blocks(path: &Path) -> u64 {
    let own = path.symlink_metadata().map_or(0, |file| std::os::unix::fs::MetadataExt::blocks(&file));
    own + path.read_dir().into_iter().flatten().flatten().map(|entry| blocks(&entry.path())).sum::<u64>()
}

/// Asks until the answer is yes, less and less often.
pub(super) async fn until(what: &str, mut holds: impl AsyncFnMut() -> Result<bool>) -> Result {
    let started = Instant::now();
    while !holds().await? {
        require(started.elapsed() < PATIENCE, &format!("gave up waiting for {what}"))?;
        tokio::time::sleep(started.elapsed() / 50).await;
    }
    Ok(())
}

/// A service with one group of one task. Should the benchmark be killed, a real task soon ends by itself.
pub(super) fn job(id: &str, count: u32) -> Value {
    let task = json!({
        "Name": "task",
        "Driver": "raw_exec",
        "Config": {"command": "/bin/sleep", "args": ["120"]},
        "Resources": {"CPU": TASK_CPU, "MemoryMB": TASK_MEMORY},
        "LogConfig": {"MaxFiles": 1, "MaxFileSizeMB": 1},
    });
    let group = json!({"Name": "group", "Count": count, "Tasks": [task], "EphemeralDisk": {"SizeMB": 10}});
    json!({"ID": id, "Type": "service", "TaskGroups": [group]})
}
