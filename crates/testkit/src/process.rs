//! Child processes.

use std::fs::File;
use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::{PATIENCE, wait_for};

/// One command may do the work of many waits, as `terraform apply` does.
const COMMAND_PATIENCE: Duration = PATIENCE.saturating_mul(5);

/// What a finished command left.
#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Checks the exit code, and gives what went to stdout.
    #[track_caller]
    pub fn exits(self, code: i32) -> String {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self.stdout
    }
}

/// Runs a command to its end. One that does not end is killed, and fails the test.
#[track_caller]
pub fn run(command: &mut Command, stdin: &str) -> Output {
    let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
    let (pid, mut pipe, input) = (Pid::from_child(&child), child.stdin.take().unwrap(), stdin.to_owned());
    // A command that ends without reading its input is judged by what it prints.
    std::thread::spawn(move || pipe.write_all(input.as_bytes()));
    let (sender, ended) = mpsc::channel();
    std::thread::spawn(move || sender.send(collect(child)).is_ok());
    if let Ok(output) = ended.recv_timeout(COMMAND_PATIENCE) {
        return output;
    }
    let _ = kill_process(pid, Signal::KILL);
    match ended.recv_timeout(PATIENCE) {
        Ok(Output { stdout, stderr, .. }) => {
            panic!("{command:?} did not end\nstdout:\n{stdout}\nstderr:\n{stderr}")
        }
        Err(_) => panic!("{command:?} did not end, and a process that it started holds its output open"),
    }
}

fn collect(child: Child) -> Output {
    let output = child.wait_with_output().unwrap();
    let lossy = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Output { code: output.status.code(), stdout: lossy(&output.stdout), stderr: lossy(&output.stderr) }
}

/// A process in the background, with its output in a file. Dropping it kills it.
pub struct Running {
    child: Child,
    log: PathBuf,
}

impl Running {
    /// Starts `command`, with both of its outputs going to `log`.
    #[track_caller]
    pub fn start(command: &mut Command, log: &Path) -> Self {
        let file = File::create(log).unwrap();
        let spawned = command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file).spawn();
        let child = spawned.unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        Self { child, log: log.to_owned() }
    }

    /// Its process ID.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// All that it has printed so far.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// Waits for a whole line with `marker` in it, and gives the rest of that line.
    #[track_caller]
    pub fn wait_line(&mut self, marker: &str) -> String {
        wait_for(marker, || {
            let ended = self.child.try_wait().unwrap();
            let output = self.output();
            let rest = output.split_once(marker).and_then(|(_, rest)| rest.split_once('\n'));
            assert!(rest.is_some() || ended.is_none(), "it ended without printing {marker:?}:\n{output}");
            rest.map(|(line, _)| line.trim().to_owned())
        })
    }

    /// Waits for it to end.
    pub fn wait(&mut self) -> ExitStatus {
        wait_for("a process to end", || self.child.try_wait().unwrap())
    }

    /// Sends a signal.
    pub fn signal(&self, with: Signal) {
        signal(self.child.id(), with);
    }

    /// Sends a signal and waits for it to end.
    pub fn end(&mut self, with: Signal) -> ExitStatus {
        self.signal(with);
        self.wait()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- {}\n{}", self.log.display(), self.output());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Signals a process that the test started.
pub fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid.try_into().unwrap()).unwrap(), signal).unwrap();
}

/// Whether a process exists and is no zombie.
pub fn alive(pid: u32) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    stat.rsplit_once(") ").is_some_and(|(_, fields)| !fields.starts_with('Z'))
}

/// A loopback port that nothing listens on, and that no other test of this process has been given.
///
/// It lies below the dynamic ports of nodes and the kernel's ephemeral ones, so nothing takes it by chance. Only even
/// ports are given, since Vault also listens on the one after its own.
pub fn free_port() -> u16 {
    const FIRST: u32 = 10_000;
    const COUNT: u32 = 5_000;
    static TRIED: AtomicU32 = AtomicU32::new(0);
    // Processes with neighbouring IDs start far apart.
    let start = std::process::id() % 50 * (COUNT / 50);
    (0..COUNT)
        .map(|_| (start + TRIED.fetch_add(1, Ordering::Relaxed)) % COUNT)
        .map(|place| u16::try_from(FIRST + 2 * place).unwrap())
        .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
        .expect("no port is free")
}

/// Ends the tasks that run in an agent's folder, and unmounts what is mounted there. An agent that was dead or
/// cut off from its server at the end of a test could not do that itself.
pub(crate) fn sweep(folder: &Path) {
    for process in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let inside =
            process.path().join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(folder.join("data")));
        let pid = process.file_name().to_str().and_then(|name| Pid::from_raw(name.parse().ok()?));
        if let Some(pid) = pid.filter(|_| inside) {
            let _ = kill_process(pid, Signal::KILL);
        }
    }
    let mounts = std::fs::read_to_string("/proc/mounts").unwrap_or_default();
    for mount in mounts
        .lines()
        .filter_map(|line| line.split(' ').nth(1))
        .filter(|at| Path::new(at).starts_with(folder))
    {
        let _ = rustix::mount::unmount(mount, rustix::mount::UnmountFlags::DETACH);
    }
}
