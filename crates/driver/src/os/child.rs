//! Starts a process in a task's surroundings. Only the supervisor, which has one thread, calls this.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::{self, Gid, Pid, Signal, Uid};
use rustix::thread::{self, CpuSet};
use serde::{Deserialize, Serialize};

use super::privileges::Privileges;
use super::sandbox::Entrance;
use super::user::Account;
use super::{signal, step};

/// What all processes of a task have in common.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Surroundings {
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) work_dir: PathBuf,
    /// `None` is the agent's own.
    pub(crate) account: Option<Account>,
    /// `None` leaves what the account has by itself.
    pub(crate) privileges: Option<Privileges>,
    /// The files through which a process joins its control groups.
    pub(crate) cgroups: Vec<PathBuf>,
    /// The cores to run on, or none for all.
    pub(crate) cores: Vec<u16>,
    pub(crate) oom_score_adj: Option<i64>,
}

/// Closes what the agent inherited and passed on, lest a task hold some pipe or lock open for its whole life.
///
/// It must be called before the process has opened anything of its own.
pub(crate) fn close_inherited_descriptors() {
    close(descriptors(|_| true).unwrap_or_default());
}

/// The open descriptors of a kind, apart from the three standard ones.
pub(super) fn descriptors(is_wanted: fn(fs::FileType) -> bool) -> io::Result<Vec<RawFd>> {
    let listed: Vec<_> =
        fs::read_dir("/proc/self/fd")?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    // The listing's own descriptor is closed by now, and so drops out.
    let open = listed.iter().filter(|path| path.metadata().is_ok_and(|found| is_wanted(found.file_type())));
    let numbers = open.filter_map(|path| path.file_name()?.to_str()?.parse().ok());
    Ok(numbers.filter(|descriptor| *descriptor > libc::STDERR_FILENO).collect())
}

/// Closes descriptors that this process will neither use nor drop: it has just started, or is a forked
/// child that never returns to their owners.
#[expect(unsafe_code)]
pub(super) fn close(descriptors: impl IntoIterator<Item = RawFd>) {
    for descriptor in descriptors {
        // SAFETY: as said above, nothing in this process touches the descriptor again.
        unsafe { libc::close(descriptor) };
    }
}

/// Makes this process independent of the agent, and the heir of every orphan below it.
pub(crate) fn become_supervisor() -> io::Result<()> {
    process::setsid()?;
    process::set_child_subreaper(Some(process::getpid()))?;
    Ok(thread::set_name(c"yurta-task")?)
}

/// Starts `command` as the leader of a new session. With `tty`, its standard input becomes its terminal.
#[expect(unsafe_code)]
pub(crate) fn spawn(
    command: &[String],
    surroundings: &Surroundings,
    sandbox: Option<&Entrance>,
    stdio: [OwnedFd; 3],
    tty: bool,
) -> Result<Pid, String> {
    let (program, args) = command.split_first().ok_or("no command was given")?;
    let cannot = |error: io::Error| format!("cannot run {program:?}: {error}");
    if let Some(account) = &surroundings.account {
        // Opening `/dev/stdout` again needs permission on the pipe or terminal.
        for stream in stdio.iter().skip(1) {
            std::os::unix::fs::fchown(stream, Some(account.uid), None).map_err(cannot)?;
        }
    }
    // The standard library carries only an error's number out of the child, so its words take this way.
    let (mut complaint, mut complain) = io::pipe().map_err(cannot)?;
    let (wanted, parent) = (surroundings.clone(), process::getpid());
    let sandbox = sandbox.map(Entrance::try_clone).transpose().map_err(cannot)?;
    let [stdin, stdout, stderr] = stdio;
    let mut child = Command::new(program);
    child.args(args).env_clear().envs(&surroundings.env).stdin(stdin).stdout(stdout).stderr(stderr);
    // SAFETY: the caller has a single thread, so no lock is held at the fork and the child may allocate.
    unsafe {
        child.pre_exec(move || {
            enter(&wanted, sandbox.as_ref(), parent, tty).map_err(|words| {
                let _ = complain.write_all(words.as_bytes());
                io::Error::from_raw_os_error(libc::EINVAL)
            })
        });
    }
    let started = child.spawn();
    drop(child);
    started.map(|child| Pid::from_child(&child)).map_err(|error| {
        let mut words = String::new();
        if complaint.read_to_string(&mut words).unwrap_or(0) > 0 { words } else { cannot(error) }
    })
}

/// Runs in the child, between `fork` and `exec`.
fn enter(wanted: &Surroundings, sandbox: Option<&Entrance>, parent: Pid, tty: bool) -> Result<(), String> {
    signal::reset_all();
    // This program's allocator turns huge pages off for itself, and a task would inherit that.
    let _ = thread::disable_transparent_huge_pages(false);
    step("start a session", process::setsid().map(drop))?;
    if tty {
        step("take the terminal", process::ioctl_tiocsctty(rustix::stdio::stdin()))?;
    }
    for entrance in &wanted.cgroups {
        let joined = File::options().write(true).open(entrance).and_then(|mut file| file.write_all(b"0"));
        step(&format!("join the cgroup of {}", entrance.display()), joined)?;
    }
    if !wanted.cores.is_empty() {
        let mut set = CpuSet::new();
        let cores = wanted.cores.iter().map(|core| usize::from(*core));
        cores.filter(|core| *core < CpuSet::MAX_CPU).for_each(|core| set.set(core));
        step(&format!("run on cores {:?}", wanted.cores), thread::sched_setaffinity(None, &set))?;
    }
    let score = fs::write("/proc/self/oom_score_adj", wanted.oom_score_adj.unwrap_or(0).to_string());
    // Unasked, this only drops the protection that the agent may have, which need not be possible.
    if wanted.oom_score_adj.is_some() {
        step("set oom_score_adj", score)?;
    }
    if let Some(sandbox) = sandbox {
        step("enter the task's root", sandbox.enter())?;
    }
    if let Some(account) = &wanted.account {
        let switch = || switch_to(account);
        let switched = wanted.privileges.map_or_else(switch, |privileges| privileges.assume(switch));
        step(&format!("become user {:?}", account.name), switched)?;
    }
    step(&format!("enter {}", wanted.work_dir.display()), process::chdir(&wanted.work_dir))?;
    // A change of user clears this request, so it comes last.
    step("tie the task to its supervisor", process::set_parent_process_death_signal(Some(Signal::KILL)))?;
    // A PID namespace hides the parent, and ends with it.
    if process::getppid().is_none_or(|now| now == parent) {
        Ok(())
    } else {
        Err("the supervisor has ended".into())
    }
}

fn switch_to(account: &Account) -> rustix::io::Result<()> {
    let groups: Vec<_> = account.groups.iter().copied().map(Gid::from_raw).collect();
    thread::set_thread_groups(&groups)?;
    thread::set_thread_gid(Gid::from_raw(account.gid))?;
    thread::set_thread_uid(Uid::from_raw(account.uid))
}
