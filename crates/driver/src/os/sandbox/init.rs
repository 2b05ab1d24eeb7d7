//! The first process of a sandbox. In a PID namespace it collects orphans, and its end ends every process.

use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;

use rustix::process::{self, Pid, Signal};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use crate::os::{child, signal, step};

/// Forks the process, which runs `prepare` and then sleeps until it or the supervisor is killed.
#[expect(unsafe_code)]
pub(super) fn start(prepare: impl FnOnce() -> Result<String, String>) -> Result<(Pid, String), String> {
    let what = "start the task's first process";
    let (mut reader, writer) = step(what, io::pipe())?;
    // SAFETY: the caller has a single thread, so no lock is held at the fork and the child may allocate.
    let forked = unsafe { libc::fork() };
    if forked < 0 {
        return step(what, Err(io::Error::last_os_error()));
    }
    let Some(pid) = Pid::from_raw(forked) else { live(writer, prepare) };
    drop(writer);
    let mut report = Vec::new();
    step(what, reader.read_to_end(&mut report))?;
    let outcome: Result<String, String> =
        serde_json::from_slice(&report).map_err(|_| format!("cannot {what}: it ended without an answer"))?;
    Ok((pid, outcome?))
}

#[expect(unsafe_code)]
fn live(mut report: PipeWriter, prepare: impl FnOnce() -> Result<String, String>) -> ! {
    let outcome = let_go(&report).and_then(|()| prepare()).and_then(|found| disarm().map(|()| found));
    // If the supervisor died before this process was tied to it, the write fails.
    let is_heard = serde_json::to_vec(&outcome).is_ok_and(|bytes| report.write_all(&bytes).is_ok());
    drop(report);
    signal::reset_all();
    // SAFETY: none of these calls touches memory, and `_exit` runs nothing that belongs to the supervisor.
    unsafe {
        if outcome.is_err() || !is_heard {
            libc::_exit(1);
        }
        // With this, the kernel collects ended children by itself.
        libc::signal(libc::SIGCHLD, libc::SIG_IGN);
        loop {
            libc::pause();
        }
    }
}

/// Closes all but `report`. A copy of the control socket would make a dead supervisor look alive.
fn let_go(report: &PipeWriter) -> Result<(), String> {
    let mut open = step("list open files", child::descriptors(|_| true))?;
    open.retain(|descriptor| *descriptor != report.as_raw_fd());
    child::close(open.into_iter().chain(0..=libc::STDERR_FILENO));
    Ok(())
}

fn disarm() -> Result<(), String> {
    let none = CapabilitySet::empty();
    let sets = CapabilitySets { effective: none, permitted: none, inheritable: none };
    step("drop capabilities", thread::set_capabilities(None, sets))?;
    step("name the first process", thread::set_name(c"yurta-init"))?;
    step("tie the task to its supervisor", process::set_parent_process_death_signal(Some(Signal::KILL)))
}
