//! The supervisor itself: one thread that sleeps in `poll`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};
use yurta_model::Timestamp;

use super::output::Output;
use super::protocol::{self, ARGUMENT, EXIT_RECORD, Plan, RUN_RECORD, Reply, Request, Run};
use crate::os::procfs::{self, ProcessId};
use crate::os::sandbox::{self, Entrance};
use crate::os::signal::ChildEvents;
use crate::os::{child, socket};
use crate::rotation::{self, RotatingLog};
use crate::{Exit, records};

/// More than the kernel allows for a program's arguments and environment.
const MAX_REQUEST: u64 = 32 << 20;
const MAX_CLIENTS: usize = 128;
/// How long a stalled agent may hold up the task's output.
const CLIENT_PATIENCE: Duration = Duration::from_secs(5);
/// How long killed processes get to vanish. One that waits for a dead disk never does.
const KILL_PATIENCE: Duration = Duration::from_secs(5);
const KILLED: i32 = 128 + Signal::KILL.as_raw();

/// Becomes a task's supervisor, and never returns, if this process was started as one.
///
/// A binary that runs tasks calls this first in `main`, before it starts any thread.
pub fn enter_supervisor_if_asked() {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == ARGUMENT) {
        std::process::exit(i32::from(supervise().is_err()));
    }
}

fn supervise() -> io::Result<()> {
    child::close_inherited_descriptors();
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (launcher, _) = listener.accept()?;
    // No time limit: if the agent dies, the connection closes.
    let (Request::Launch(plan), _) = receive(&launcher)? else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    match Supervisor::launch(*plan, listener) {
        Ok(mut supervisor) => {
            supervisor.admit(launcher, None);
            let status = supervisor.serve()?;
            supervisor.finish(status)
        }
        Err(error) => send(&launcher, &Reply::Refused(error.to_string())),
    }
}

/// A connection that waits for the end of a process.
struct Client {
    stream: UnixStream,
    /// The command that it asked for, or `None` if it watches the task.
    command: Option<Pid>,
}

struct Supervisor {
    plan: Plan,
    run: Run,
    main: Pid,
    sandbox: Option<Entrance>,
    listener: UnixListener,
    children: ChildEvents,
    outputs: [Output; 2],
    clients: Vec<Client>,
}

impl Supervisor {
    fn launch(mut plan: Plan, listener: UnixListener) -> io::Result<Self> {
        child::become_supervisor()?;
        let children = ChildEvents::open()?;
        listener.set_nonblocking(true)?;
        let [out, err] = RotatingLog::open_both(&plan.logs, &plan.task)?;
        let ((out, stdout), (err, stderr)) = (Output::new(out)?, Output::new(err)?);
        if let Some((cgroup, settings)) = &plan.cgroup {
            plan.surroundings.cgroups = cgroup.create(settings)?;
        }
        let stdio = [File::open("/dev/null")?.into(), stdout, stderr];
        let sandbox = isolate(&mut plan).map_err(io::Error::other)?;
        let main = child::spawn(&plan.command, &plan.surroundings, sandbox.as_ref(), stdio, false)
            .map_err(io::Error::other)?;
        let run = Run {
            started_at: Timestamp::now(),
            supervisor: ProcessId::of(process::getpid()),
            task: ProcessId::of(main),
            cgroup: plan.cgroup.take().map(|(cgroup, _)| cgroup),
        };
        if let Err(error) = records::write(&plan.state_dir, RUN_RECORD, &run) {
            procfs::kill_descendants();
            return Err(io::Error::other(format!("cannot write to {}: {error}", plan.state_dir.display())));
        }
        Ok(Self { plan, run, main, sandbox, listener, children, outputs: [out, err], clients: Vec::new() })
    }

    /// Works until the task's main process has ended.
    fn serve(&mut self) -> io::Result<WaitStatus> {
        loop {
            let ready = self.sleep()?;
            let mut ready = ready.into_iter();
            let mut is_ready = || ready.next().unwrap_or(false);
            let (child_ended, called) = (is_ready(), is_ready());
            for output in self.outputs.iter_mut().filter(|output| output.pipe.is_some()) {
                if is_ready() {
                    output.copy();
                }
            }
            // A client says nothing after its request, so one that is readable has hung up.
            for gone in self.clients.extract_if(.., |_| is_ready()) {
                let _ = gone.command.map(|command| process::kill_process_group(command, Signal::KILL));
            }
            if child_ended && let Some(status) = self.reap().0 {
                return Ok(status);
            }
            if called && let Ok((stream, _)) = self.listener.accept() {
                // A caller that fails has only itself to harm.
                let _ = self.answer(stream);
            }
        }
    }

    /// Says which are ready of: child events, the listener, the open pipes, and the clients.
    fn sleep(&self) -> io::Result<Vec<bool>> {
        let pipes = self.outputs.iter().filter_map(|output| output.pipe.as_ref()).map(AsFd::as_fd);
        let clients = self.clients.iter().map(|client| client.stream.as_fd());
        let sources = [self.children.as_fd(), self.listener.as_fd()].into_iter().chain(pipes).chain(clients);
        let mut sources: Vec<_> =
            sources.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN)).collect();
        rustix::io::retry_on_intr(|| poll(&mut sources, None))?;
        Ok(sources.iter().map(|source| !source.revents().is_empty()).collect())
    }

    fn answer(&mut self, stream: UnixStream) -> io::Result<()> {
        stream.set_read_timeout(Some(CLIENT_PATIENCE))?;
        let outcome = match receive(&stream)? {
            (Request::Exec { .. }, _) if self.clients.len() >= MAX_CLIENTS => {
                Err(format!("{MAX_CLIENTS} commands already run in this task: wait for one to end"))
            }
            (Request::Exec { command, tty }, stdio) => {
                let stdio = <[OwnedFd; 3]>::try_from(stdio).map_err(|_| io::ErrorKind::InvalidData)?;
                match child::spawn(&command, &self.plan.surroundings, self.sandbox.as_ref(), stdio, tty) {
                    Ok(command) => {
                        self.admit(stream, Some(command));
                        return Ok(());
                    }
                    Err(reason) => Err(reason),
                }
            }
            (Request::Watch, _) => {
                self.admit(stream, None);
                return Ok(());
            }
            (Request::Signal(number), _) => self.signal(number),
            (Request::SetLogLimits(limits), _) => {
                self.outputs.iter_mut().for_each(|output| output.log.set_limits(limits));
                Ok(())
            }
            (Request::Launch(_), _) => Err("the task has been started already".to_owned()),
        };
        send(&stream, &outcome.map_or_else(Reply::Refused, |()| Reply::Done))
    }

    fn admit(&mut self, stream: UnixStream, command: Option<Pid>) {
        // If the client is gone, the next `poll` says so.
        let _ = send(&stream, &command.map_or_else(|| Reply::Running(self.run.clone()), |_| Reply::Done));
        self.clients.push(Client { stream, command });
    }

    /// The main process has not been reaped, so its number cannot have passed to another.
    fn signal(&self, number: i32) -> Result<(), String> {
        let signal = Signal::from_named_raw(number).ok_or_else(|| format!("{number} is not a signal"))?;
        process::kill_process(self.main, signal).map_err(|error| format!("cannot signal the task: {error}"))
    }

    /// Collects ended children. Returns the main process's status if it is one, and whether any remain.
    fn reap(&mut self) -> (Option<WaitStatus>, bool) {
        self.children.clear();
        let mut main = None;
        loop {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.main => main = Some(status),
                Ok(Some((pid, status))) => {
                    for client in self.clients.extract_if(.., |client| client.command == Some(pid)) {
                        let _ = send(&client.stream, &Reply::Exited(exit_of(status)));
                    }
                }
                none => return (main, none.is_ok()),
            }
        }
    }

    /// Ends what the task left running, and says whether that worked. Orphans pass to this process, so it
    /// has children for as long as anything of the task remains.
    fn end_leftovers(&mut self) -> bool {
        let deadline = Instant::now() + KILL_PATIENCE;
        while self.reap().1 {
            if Instant::now() > deadline {
                return false;
            }
            procfs::kill_descendants();
            let pause = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
            let _ = poll(&mut [PollFd::new(&self.children, PollFlags::IN)], Some(&pause));
        }
        true
    }

    fn finish(mut self, status: WaitStatus) -> io::Result<()> {
        let mut exit = exit_of(status);
        let all_ended = self.end_leftovers();
        self.outputs.iter_mut().for_each(Output::drain);
        if let Some(cgroup) = &self.run.cgroup {
            exit.oom_killed = exit.code == KILLED && cgroup.saw_oom_kill();
            // The agent tries again when it destroys the task, and can report a failure.
            let _ = cgroup.remove();
        }
        let dropped = self.outputs.iter().find_map(|output| output.failure.as_ref());
        exit.message = match dropped {
            _ if exit.oom_killed => Some(Exit::OOM_MESSAGE.to_owned()),
            _ if !all_ended => Some("some of the task's processes could not be killed".to_owned()),
            dropped => dropped.map(rotation::dropped),
        };
        // On a full disk, a watching agent still hears.
        let recorded = records::write(&self.plan.state_dir, EXIT_RECORD, &exit);
        let reply = Reply::Exited(exit);
        for client in &self.clients {
            let _ = send(&client.stream, &reply);
        }
        recorded
    }
}

/// Puts this process's later children into the task's namespaces.
fn isolate(plan: &mut Plan) -> Result<Option<Entrance>, String> {
    plan.network.as_deref().map(sandbox::join_network).transpose()?;
    let Some((sandbox, program)) = plan.sandbox.as_ref().zip(plan.command.first_mut()) else {
        return Ok(None);
    };
    let (entrance, found) = sandbox.build(program, &plan.state_dir)?;
    *program = found;
    Ok(Some(entrance))
}

fn exit_of(status: WaitStatus) -> Exit {
    let signal = status.terminating_signal().unwrap_or(0);
    let code = status.exit_status().unwrap_or(128 + signal);
    Exit { code, signal, time: Timestamp::now(), ..Exit::default() }
}

fn receive(stream: &UnixStream) -> io::Result<(Request, Vec<OwnedFd>)> {
    let descriptors = socket::receive_descriptors(stream)?;
    let mut line = Vec::new();
    BufReader::new(stream.take(MAX_REQUEST)).read_until(b'\n', &mut line)?;
    Ok((serde_json::from_slice(&line)?, descriptors))
}

fn send(mut stream: &UnixStream, reply: &Reply) -> io::Result<()> {
    stream.write_all(&protocol::line(reply)?)
}
