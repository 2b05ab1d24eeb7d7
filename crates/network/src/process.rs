//! Runs plugins and `iptables` within a time limit.

use std::io::{self, Seek, Write};
use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;
use std::{env, fs};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::time::timeout;

use crate::{Error, Lock};

const MAX_OUTPUT_BYTES: u64 = 64 << 20;
const MAX_MESSAGE_CHARS: usize = 600;

/// A command that finds `iptables` even if the agent's `PATH` lacks the system's folders.
pub(crate) fn command(program: impl AsRef<Path>) -> Command {
    let mut path = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    path.push(":/usr/sbin:/sbin");
    let mut command = Command::new(program.as_ref());
    command.env("PATH", path).stdin(Stdio::null());
    command
}

/// Runs `command`, which errors call `name`. If the future is dropped, the program is left to finish: a plugin
/// that is cut short leaves more behind than one that is undone.
pub(crate) async fn run(command: &mut Command, name: &str, limit: Duration) -> Result<Output, Error> {
    let failed = |cause| Error::System { what: format!("run {name}"), cause };
    let mut child =
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).spawn().map_err(failed)?;
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    // The child is reaped last, so that its ID still names its group when the time is up.
    let finish = async {
        let (stdout, stderr) = tokio::try_join!(read(stdout), read(stderr))?;
        Ok(Output { status: child.wait().await?, stdout, stderr })
    };
    if let Ok(output) = timeout(limit, finish).await {
        return output.map_err(failed);
    }
    if let Some(group) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
        kill_process_group(group, Signal::KILL).ok();
    }
    Err(Error::Timeout { program: name.to_owned(), limit })
}

/// Like [`run`], with `input` as the standard input by way of `file`.
///
/// The program holds a lock on that file for as long as it runs. So a call waits for the one before it, even if
/// an agent that has since died made that one.
pub(crate) async fn run_with(
    mut command: Command,
    name: &str,
    limit: Duration,
    file: &Path,
    input: &[u8],
) -> Result<Output, Error> {
    let failed = Error::at("write", file);
    let Lock(mut stdin) = match timeout(limit, Lock::take(file)).await {
        Ok(lock) => lock.map_err(&failed)?,
        Err(_) => {
            tracing::warn!("going on without the program that has held {} for {limit:?}", file.display());
            fs::remove_file(file).map_err(&failed)?;
            Lock::take(file).await.map_err(&failed)?
        }
    };
    stdin.set_len(0).and_then(|()| stdin.write_all(input)).and_then(|()| stdin.rewind()).map_err(&failed)?;
    let output = run(command.stdin(stdin.try_clone().map_err(&failed)?), name, limit).await;
    // Something that the program left running may still have the file open.
    stdin.unlock().map_err(&failed)?;
    output
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).await?;
    }
    Ok(bytes)
}

/// The error for a program that failed, with its own `message` or else what it printed.
pub(crate) fn refusal(name: &str, output: &Output, message: Option<String>) -> Error {
    let message = message.unwrap_or_else(|| {
        let printed = if output.stderr.is_empty() { &output.stdout } else { &output.stderr };
        format!("{} ({})", String::from_utf8_lossy(printed), output.status)
    });
    let line = message.split_whitespace().collect::<Vec<_>>().join(" ");
    Error::Refused { program: name.to_owned(), message: line.chars().take(MAX_MESSAGE_CHARS).collect() }
}
