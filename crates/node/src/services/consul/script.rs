//! Runs a script check inside its task, and reports each result to Consul.

use std::convert::Infallible;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};
use yurta_consul::{Client, Status};
use yurta_driver::ExecRequest;
use yurta_job::Check;
use yurta_model::ExecOutput;

use crate::task::Handle;

/// Consul keeps no more than this.
const MAX_OUTPUT: usize = 4096;

pub(super) async fn repeat(task: Handle, check: Check, id: String, consul: Client) -> Infallible {
    loop {
        let next = Instant::now() + check.interval.to_std();
        let (status, output) = match run(&task, &check).await {
            Ok((code, output)) if output.is_empty() => (status_of(code), format!("exit code {code}")),
            Ok((code, output)) => (status_of(code), output),
            Err(reason) => (Status::Critical, reason),
        };
        // The registrar tells of an outage, and a check that Consul has lost starts over once it is back.
        if let Err(error) = consul.update_check(&id, status, &output).await {
            tracing::debug!(alloc = %task.alloc.id, "cannot report a script check: {error}");
        }
        sleep_until(next).await;
    }
}

/// The convention of Nagios, which Consul follows.
fn status_of(code: i32) -> Status {
    match code {
        0 => Status::Passing,
        1 => Status::Warning,
        _ => Status::Critical,
    }
}

/// The exit code, and the beginning of what the script printed.
async fn run(task: &Handle, check: &Check) -> Result<(i32, String), String> {
    let spec = task.alloc.read().spec.tasks().find(|spec| spec.name == task.name);
    let (spec, run) =
        spec.zip(task.running()).ok_or_else(|| format!("task {:?} is not running", task.name))?;
    let environment = task.environment(&spec).map_err(|error| error.to_string())?;
    let command =
        [&check.command].into_iter().chain(&check.args).map(|word| environment.fill(word)).collect();
    let ((_, input), (sender, outputs)) = (mpsc::channel(1), mpsc::channel(16));
    // Dropping the outputs has the driver end the script.
    let collected = async move { timeout(check.timeout.to_std(), collect(outputs)).await };
    match tokio::join!(run.exec(ExecRequest { command, tty: false }, input, sender), collected) {
        (_, Ok(Some(ended))) => Ok(ended),
        (_, Err(_)) => Err(format!("the script did not end within its timeout of {}", check.timeout)),
        (Err(error), _) => Err(format!("cannot run the script: {error}")),
        (Ok(()), _) => Err("the script's exit code is unknown".to_owned()),
    }
}

async fn collect(mut outputs: mpsc::Receiver<ExecOutput>) -> Option<(i32, String)> {
    let mut printed = Vec::new();
    loop {
        match outputs.recv().await? {
            ExecOutput::Stdout(bytes) | ExecOutput::Stderr(bytes) => {
                printed.extend(bytes.iter().take(MAX_OUTPUT - printed.len()));
            }
            ExecOutput::Exited(code) => return Some((code, String::from_utf8_lossy(&printed).into_owned())),
        }
    }
}
