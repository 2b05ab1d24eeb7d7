//! Runs a command beside a supervised task. The supervisor starts it, on descriptors that the agent made.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use bytes::Bytes;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::sync::mpsc;
use yurta_model::{ExecInput, ExecOutput};

use super::connection::Connection;
use super::protocol::{Reply, Request};
use crate::driver::END_OF_INPUT;
use crate::os::terminal;
use crate::{DriverError, ExecRequest};

const CHUNK: usize = 16 << 10;
/// More than a pipe holds, so that only a writer that outlives the command is cut short.
const LAST_CHUNKS: usize = 128;

pub(super) async fn run(
    state_dir: &Path,
    ExecRequest { command, tty }: ExecRequest,
    input: mpsc::Receiver<ExecInput>,
    output: mpsc::Sender<ExecOutput>,
) -> Result<(), DriverError> {
    let (streams, theirs) =
        Streams::open(tty).map_err(DriverError::unavailable("open the command's streams"))?;
    let mut connection = Connection::open(state_dir).await?;
    connection.ask(&Request::Exec { command, tty }, &theirs.each_ref().map(AsFd::as_fd)).await?;
    drop(theirs);

    let Streams { stdin, stdout, stderr } = streams;
    let mut sources =
        [Source::new(Some(stdout), ExecOutput::Stdout), Source::new(stderr, ExecOutput::Stderr)];
    let mut feeding = std::pin::pin!(feed(input, stdin, tty));
    let mut fed = false;
    let ending = loop {
        let [out, err] = &mut sources;
        // Input must flow while output waits for room, so room is waited for as a branch of its own.
        let forward = async {
            let room = output.reserve().await.ok()?;
            room.send(tokio::select! { chunk = out.next() => chunk, chunk = err.next() => chunk });
            Some(())
        };
        tokio::select! {
            () = &mut feeding, if !fed => fed = true,
            _ = forward => {}
            () = output.closed() => return Ok(()),
            reply = connection.reply() => break reply?,
        }
    };
    let Reply::Exited(exit) = ending else { return Err(DriverError::NotRunning) };
    let [out, err] = &sources;
    for message in out.rest().chain(err.rest()).chain([ExecOutput::Exited(exit.code)]) {
        if output.send(message).await.is_err() {
            break;
        }
    }
    Ok(())
}

/// The agent's ends of the command's streams. A terminal has no standard error of its own.
struct Streams {
    stdin: Sender,
    stdout: Receiver,
    stderr: Option<Receiver>,
}

impl Streams {
    /// Also returns the command's ends.
    fn open(tty: bool) -> io::Result<(Self, [OwnedFd; 3])> {
        if tty {
            let (outer, inner) = terminal::open()?;
            rustix::io::ioctl_fionbio(&outer, true)?;
            let stdin = Sender::from_owned_fd_unchecked(outer.try_clone()?)?;
            let ours = Self { stdin, stdout: Receiver::from_owned_fd_unchecked(outer)?, stderr: None };
            return Ok((ours, [inner.try_clone()?, inner.try_clone()?, inner]));
        }
        let (stdin, stdout, stderr) = (io::pipe()?, io::pipe()?, io::pipe()?);
        let ours = Self {
            stdin: Sender::from_owned_fd(stdin.1.into())?,
            stdout: Receiver::from_owned_fd(stdout.0.into())?,
            stderr: Some(Receiver::from_owned_fd(stderr.0.into())?),
        };
        Ok((ours, [stdin.0.into(), stdout.1.into(), stderr.1.into()]))
    }
}

/// One of the command's output streams.
struct Source {
    pipe: Option<Receiver>,
    label: fn(Bytes) -> ExecOutput,
}

impl Source {
    fn new(pipe: Option<Receiver>, label: fn(Bytes) -> ExecOutput) -> Self {
        Self { pipe, label }
    }

    /// The next chunk. After the last, it waits forever.
    async fn next(&mut self) -> ExecOutput {
        let mut chunk = Vec::with_capacity(CHUNK);
        if let Some(pipe) = &mut self.pipe
            && let Ok(1..) = pipe.read_buf(&mut chunk).await
        {
            return (self.label)(chunk.into());
        }
        self.pipe = None;
        std::future::pending().await
    }

    /// What is in the pipe now. A child of the command may hold it open, so its end is not waited for.
    fn rest(&self) -> impl Iterator<Item = ExecOutput> {
        let read = || {
            let mut chunk = Vec::with_capacity(CHUNK);
            let length =
                rustix::io::read(self.pipe.as_ref()?, rustix::buffer::spare_capacity(&mut chunk)).ok()?;
            (length > 0).then(|| (self.label)(chunk.into()))
        };
        std::iter::from_fn(read).take(LAST_CHUNKS)
    }
}

/// Passes input on. A command may stop reading whenever it likes, so failures are not errors.
async fn feed(mut input: mpsc::Receiver<ExecInput>, mut stdin: Sender, tty: bool) {
    loop {
        let message = input.recv().await;
        let _ = match &message {
            Some(ExecInput::Stdin(bytes)) => stdin.write_all(bytes).await,
            Some(ExecInput::Resize { width, height }) => terminal::resize(&stdin, *width, *height),
            Some(ExecInput::CloseStdin) | None if tty => stdin.write_all(END_OF_INPUT).await,
            Some(ExecInput::CloseStdin) | None => return,
        };
        if message.is_none() {
            return;
        }
    }
}
