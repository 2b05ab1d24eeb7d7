//! Runs a command in a container.

use std::time::Duration;

use bollard::Docker;
use bollard::container::LogOutput;
use bollard::exec::{StartExecOptions, StartExecResults};
use bollard::models::ExecConfig;
use bollard::query_parameters::ResizeExecOptions;
use futures::TryStreamExt;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use yurta_model::{ExecInput, ExecOutput};

use super::engine::failed;
use crate::driver::END_OF_INPUT;
use crate::{DriverError, ExecRequest};

/// The engine may close a command's streams just before it records the exit code.
const CODE_TRIES: usize = 250;
const CODE_PAUSE: Duration = Duration::from_millis(20);

pub(super) async fn run(
    docker: &Docker,
    container: &str,
    ExecRequest { command, tty }: ExecRequest,
    input: mpsc::Receiver<ExecInput>,
    output: mpsc::Sender<ExecOutput>,
) -> Result<(), DriverError> {
    let cannot = failed("run the command");
    let config = ExecConfig {
        cmd: Some(command),
        tty: Some(tty),
        attach_stdin: Some(true),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        ..ExecConfig::default()
    };
    let id = docker.create_exec(container, config).await.map_err(cannot)?.id;
    // With `tty` false here, output comes in frames even from a terminal, so any byte can pass.
    let started = docker.start_exec(&id, Some(StartExecOptions::default())).await.map_err(cannot)?;
    let StartExecResults::Attached { output: mut frames, input: stdin } = started else {
        return Err(DriverError::Unavailable("Docker did not attach to the command".into()));
    };
    let forward = async {
        while let Some(frame) = frames.try_next().await.map_err(cannot)? {
            let message = match frame {
                LogOutput::StdErr { message } => ExecOutput::Stderr(message),
                other => ExecOutput::Stdout(other.into_bytes()),
            };
            let _ = output.send(message).await;
        }
        let _ = output.send(ExecOutput::Exited(exit_code(docker, &id).await?)).await;
        Ok(())
    };
    let feeding = async {
        feed(docker, &id, input, stdin, tty).await;
        output.closed().await;
    };
    tokio::select! {
        outcome = forward => outcome,
        () = feeding => Ok(()),
        () = output.closed() => Ok(()),
    }
}

/// Passes input on. A command may stop reading whenever it likes, so failures are not errors.
async fn feed(
    docker: &Docker,
    id: &str,
    mut input: mpsc::Receiver<ExecInput>,
    mut stdin: impl AsyncWrite + Unpin,
    tty: bool,
) {
    loop {
        let message = input.recv().await;
        match &message {
            Some(ExecInput::Stdin(bytes)) => drop(stdin.write_all(bytes).await),
            Some(ExecInput::Resize { width, height }) => {
                let size = ResizeExecOptions { w: (*width).into(), h: (*height).into() };
                let _ = docker.resize_exec(id, size).await;
            }
            // The engine would take a half-closed terminal for a caller who has left, and drop its output.
            Some(ExecInput::CloseStdin) | None if tty => drop(stdin.write_all(END_OF_INPUT).await),
            Some(ExecInput::CloseStdin) | None => drop(stdin.shutdown().await),
        }
        if message.is_none() {
            return;
        }
    }
}

async fn exit_code(docker: &Docker, id: &str) -> Result<i32, DriverError> {
    for _ in 0..CODE_TRIES {
        let found = docker.inspect_exec(id).await.map_err(failed("learn the command's exit code"))?;
        if let Some(code) = found.exit_code.filter(|_| found.running != Some(true)) {
            return Ok(code.try_into().unwrap_or(-1));
        }
        tokio::time::sleep(CODE_PAUSE).await;
    }
    Err(DriverError::Unavailable("Docker closed the command's streams while it was still running".into()))
}
