//! An agent on loopback, with a folder of its own.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Api, Output, Running, Signal, alive, items, run, text, wait_for, wait_until};

const CONFIG: &str = r#"
bind_addr = "127.0.0.1"
ports {
  http = 0
  rpc  = 0
  serf = 0
}
server {
  bootstrap_expect = 1
}
client {
  network_interface        = "lo"
  cpu_total_compute        = 8000
  memory_total_mb          = 8000
  gc_disk_usage_threshold  = 100
  gc_inode_usage_threshold = 100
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

/// An agent that has not started yet.
pub struct AgentBuilder {
    binary: PathBuf,
    dir: TempDir,
    files: usize,
    roles: &'static [&'static str],
    flags: &'static [&'static str],
    variables: Vec<(&'static str, String)>,
}

/// A running agent. Dropping it stops its jobs and then the agent.
pub struct Agent {
    /// Its API. The address changes with each start.
    pub api: Api,
    /// Its RPC address, if it is a server.
    pub rpc: String,
    process: Option<Running>,
    setup: AgentBuilder,
}

impl AgentBuilder {
    /// A server and a node with `raw_exec`, in one process.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let dir = tempfile::Builder::new().prefix("yurta-test-").tempdir().unwrap();
        std::fs::set_permissions(dir.path(), PermissionsExt::from_mode(0o755)).unwrap();
        std::fs::create_dir(dir.path().join("config")).unwrap();
        let data_dir = format!("data_dir = {}", json!(dir.path().join("data")));
        Self {
            binary: binary.into(),
            dir,
            files: 0,
            roles: &["-server", "-client"],
            flags: &[],
            variables: Vec::new(),
        }
        .config(CONFIG)
        .config(&data_dir)
    }

    /// Adds a configuration file, which wins over those before it.
    pub fn config(mut self, hcl: &str) -> Self {
        std::fs::write(self.dir().join(format!("config/{:02}.hcl", self.files)), hcl).unwrap();
        self.files += 1;
        self
    }

    /// Makes its server wait for others, unless a file that was added says otherwise.
    pub(crate) fn joining(self) -> Self {
        std::fs::write(self.dir().join("config/00_joining.hcl"), "server { bootstrap_expect = 0 }").unwrap();
        self
    }

    /// Starts it with these flags too.
    pub fn args(self, flags: &'static [&'static str]) -> Self {
        Self { flags, ..self }
    }

    /// Sets a variable of its environment.
    pub fn env(mut self, name: &'static str, value: &str) -> Self {
        self.variables.push((name, value.to_owned()));
        self
    }

    /// Leaves out the node.
    pub fn server_only(self) -> Self {
        Self { roles: &["-server"], ..self }
    }

    /// Leaves out the server, and names none.
    pub fn node_only(self) -> Self {
        Self { roles: &["-client"], ..self }
    }

    /// Leaves out the server, and joins another agent's.
    pub fn node_of(self, server: &Agent) -> Self {
        let servers = json!([server.rpc]);
        Self { roles: &["-client"], ..self }.config(&format!("client {{ servers = {servers} }}"))
    }

    /// The folder that holds `config/` and `data/`.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// The command that starts the agent.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.binary);
        command.arg("agent").args(self.roles).arg("-config").arg(self.dir().join("config"));
        crate::consul::keep_away(&mut command, self.dir());
        command.args(self.flags).envs(self.variables.iter().cloned());
        command
    }

    /// Starts the agent and waits for its API.
    pub fn start(self) -> Agent {
        let mut agent = Agent { api: Api::new(""), rpc: String::new(), process: None, setup: self };
        agent.start_again();
        agent
    }
}

impl Agent {
    /// The folder that holds `config/` and `data/`, and that commands run in.
    pub fn dir(&self) -> &Path {
        self.setup.dir()
    }

    /// All that the agent has printed since it last started.
    pub fn log(&self) -> String {
        self.process.as_ref().map(Running::output).unwrap_or_default()
    }

    /// Whether it has been started, and not ended since.
    pub fn is_running(&self) -> bool {
        self.process.is_some()
    }

    /// The ID of its own process.
    pub fn process_id(&self) -> u32 {
        self.process.as_ref().expect("the agent is not running").id()
    }

    /// Sends a signal without waiting for the agent to end, as to freeze it.
    pub fn signal(&self, signal: Signal) {
        self.process.as_ref().expect("the agent is not running").signal(signal);
    }

    /// Ends the agent with a signal. Its tasks go on running.
    pub fn end(&mut self, with: Signal) -> ExitStatus {
        self.process.take().expect("the agent is not running").end(with)
    }

    /// Waits for the agent to end by itself, and gives its exit code and all that it printed.
    pub fn wait_exit(&mut self) -> (Option<i32>, String) {
        let mut process = self.process.take().expect("the agent is not running");
        (process.wait().code(), process.output())
    }

    /// As [`Agent::wait_exit`], for an agent that has ended and must refuse to start again.
    pub fn fail_to_start(&mut self) -> (Option<i32>, String) {
        self.process = Some(Running::start(&mut self.setup.command(), &self.dir().join("agent.log")));
        self.wait_exit()
    }

    /// Makes `hcl` its last configuration file, and sends `SIGHUP`.
    pub fn reload(&self, hcl: &str) {
        std::fs::write(self.dir().join("config/reloaded.hcl"), hcl).unwrap();
        self.process.as_ref().expect("the agent is not running").signal(Signal::HUP);
    }

    /// Starts an agent that has ended, on the same folder.
    pub fn start_again(&mut self) {
        let mut process = Running::start(&mut self.setup.command(), &self.dir().join("agent.log"));
        process.wait_line("agent started");
        self.api.address = process.wait_line("API:");
        self.rpc = if process.output().contains("RPC:") { process.wait_line("RPC:") } else { String::new() };
        self.process = Some(process);
    }

    /// A command for `program`, which is a Nomad-compatible CLI, aimed at this agent.
    pub fn command(&self, program: &Path, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(self.dir()).env_clear().env("CHECKPOINT_DISABLE", "1");
        command.env("NOMAD_ADDR", &self.api.address).env("NOMAD_TOKEN", &self.api.token);
        command
    }

    /// Runs `yurta` against this agent.
    pub fn cli(&self, args: &[&str]) -> Output {
        self.cli_with(args, "")
    }

    /// Runs `yurta` against this agent, with `stdin`.
    pub fn cli_with(&self, args: &[&str], stdin: &str) -> Output {
        run(&mut self.command(&self.setup.binary, args), stdin)
    }

    /// Submits a job without waiting for it.
    #[track_caller]
    pub fn submit(&self, job: &str) {
        self.cli_with(&["job", "run", "-detach", "-"], job).exits(0);
    }

    /// Runs a job and waits for its rollout.
    #[track_caller]
    pub fn deploy(&self, job: &str) {
        self.wait_for_node();
        self.cli_with(&["job", "run", "-"], job).exits(0);
    }

    /// Waits until the cluster has a node that takes work.
    pub fn wait_for_node(&self) {
        wait_until("a ready node", || {
            items(&self.api.get("/v1/nodes")).iter().any(|node| node["Status"] == "ready")
        });
    }

    /// Waits until exactly `count` of a job's allocations have this status, and gives their IDs by name.
    #[track_caller]
    pub fn wait_allocs(&self, job: &str, status: &str, count: usize) -> Vec<String> {
        wait_for(&format!("{count} {status} allocations of {job}"), || {
            let mut allocs = items(&self.api.get("/v1/allocations?namespace=*"));
            allocs.retain(|alloc| alloc["JobID"] == job && alloc["ClientStatus"] == status);
            allocs.sort_by_key(|alloc| (text(&alloc["Name"]).to_owned(), alloc["CreateIndex"].as_u64()));
            (allocs.len() == count)
                .then(|| allocs.iter().map(|alloc| text(&alloc["ID"]).to_owned()).collect())
        })
    }

    /// Waits for a job's one allocation with this status.
    #[track_caller]
    pub fn wait_alloc(&self, job: &str, status: &str) -> String {
        self.wait_allocs(job, status, 1).remove(0)
    }

    /// Waits for the deployment of a version of a job to have this status, and gives it.
    #[track_caller]
    pub fn wait_deployment(&self, job: &str, version: u64, status: &str) -> Value {
        wait_for(&format!("the deployment of version {version} of {job} to be {status}"), || {
            let all = items(&self.api.try_get(&format!("/v1/job/{job}/deployments"))?);
            all.into_iter().find(|it| it["JobVersion"] == version && it["Status"] == status)
        })
    }

    /// The state of one task of an allocation.
    pub fn task_state(&self, alloc: &str, task: &str) -> Value {
        self.api.get(&format!("/v1/allocation/{alloc}"))["TaskStates"][task].take()
    }

    /// A task's events of one type, oldest first.
    pub fn events(&self, alloc: &str, task: &str, kind: &str) -> Vec<Value> {
        let mut events = items(&self.task_state(alloc, task)["Events"]);
        events.retain(|event| event["Type"] == kind);
        events
    }

    /// Waits for a task to have an event with `words` in its message.
    #[track_caller]
    pub fn wait_event(&self, alloc: &str, task: &str, words: &str) {
        wait_until(&format!("an event with {words:?}"), || {
            let events = items(&self.task_state(alloc, task)["Events"]);
            events.iter().any(|event| text(&event["DisplayMessage"]).contains(words))
        });
    }

    /// A file in an allocation's folder, or nothing if it cannot be read.
    pub fn cat(&self, alloc: &str, path: &str) -> String {
        let (status, body) = self.api.request("GET", &format!("/v1/client/fs/cat/{alloc}?path={path}"), "");
        if status == 200 { body } else { String::new() }
    }

    /// Waits for a file in an allocation's folder to hold exactly `expected`.
    #[track_caller]
    pub fn wait_file(&self, alloc: &str, path: &str, expected: &str) {
        // A reply is cut short when the leader changes or restores a snapshot.
        let read = || self.api.try_request("GET", &format!("/v1/client/fs/cat/{alloc}?path={path}"), "");
        wait_until(&format!("{path} to hold {expected:?}"), || read() == Some((200, expected.to_owned())));
    }

    /// Waits for the live process that a task has recorded in `local/pid`.
    #[track_caller]
    pub fn pid(&self, alloc: &str, task: &str) -> u32 {
        let recorded = || self.cat(alloc, &format!("{task}/local/pid")).trim().parse().ok();
        wait_for("a task's process", || recorded().filter(|pid| alive(*pid)))
    }

    /// Tasks outlive their agent, so they are stopped through it. This never panics: it runs in `drop`.
    fn stop_jobs(&self) {
        let list = |path| self.api.try_get(path).and_then(|all| all.as_array().cloned()).unwrap_or_default();
        for job in list("/v1/jobs?namespace=*").iter().filter(|job| job["Status"] == "running") {
            let path = format!("/v1/job/{}?namespace={}", text(&job["ID"]), text(&job["Namespace"]));
            self.api.try_request("DELETE", &path, "");
        }
        let busy = |alloc: &Value| matches!(alloc["ClientStatus"].as_str(), Some("pending" | "running"));
        for _ in (0..300).take_while(|_| list("/v1/allocations?namespace=*").iter().any(busy)) {
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        // A network is removed after its allocation has ended, and would outlast the test.
        let records = || self.dir().join("data/client/allocs").read_dir().into_iter().flatten().flatten();
        for _ in (0..100).take_while(|_| records().any(|alloc| alloc.path().join("network").exists())) {
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        self.api.try_request("PUT", "/v1/client/gc", "");
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        if self.process.is_some() {
            self.stop_jobs();
        }
        self.process = None;
        crate::process::sweep(self.dir());
    }
}
