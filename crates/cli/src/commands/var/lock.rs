//! `yurta var lock`.

use std::io::{IsTerminal, stdin};
use std::process::ExitStatus;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use yurta_client::{Client, StatusCode};
use yurta_job::Duration;
use yurta_model::{Variable, VariableLock, VariableMeta};

use super::from_file;
use crate::arguments::boolean;
use crate::console::note;
use crate::error::{Error, Exit, Result};
use crate::flags::Session;
use crate::{exit, input};

/// The longest that a command has to end after its lock is lost.
const GRACE: std::time::Duration = std::time::Duration::from_secs(5);

#[derive(Debug, clap::Args)]
pub(crate) struct Lock {
    /// The variable's path, a whole variable as @FILE, or both; then the command
    #[arg(required = true, trailing_var_arg = true, value_name = "ARGUMENT")]
    arguments: Vec<String>,
    /// How long the lock lasts if it is not renewed
    #[arg(long, value_name = "DURATION", default_value = "15s")]
    ttl: Duration,
    /// How long nobody may take the lock after that
    #[arg(long, value_name = "DURATION", default_value = "15s")]
    delay: Duration,
    /// How many failed requests in a row to ride out
    #[arg(long, value_name = "COUNT", default_value = "5")]
    max_retry: u32,
    /// Do not wait if another holds the lock
    #[arg(long)]
    early_return: bool,
    /// How long to wait between attempts to take it [default: 1.1 times -ttl]
    #[arg(long, value_name = "DURATION", conflicts_with = "early_return")]
    backoff: Option<Duration>,
    /// Run the command with $SHELL [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = boolean)]
    shell: Option<bool>,
    /// Say what is happening, on standard error
    #[arg(long)]
    verbose: bool,
}

impl Lock {
    pub(super) async fn run(self, session: &Session) -> Exit {
        let (wanted, command) = self.split(session)?;
        let client = super::client_of(&wanted, session);
        let Some((held, since)) = self.acquire(&client, &wanted).await? else {
            note(format_args!(
                "Another holds the lock on {:?}, so the command was not run",
                wanted.meta.path
            ));
            return Ok(exit::SUCCESS);
        };
        self.tell("Acquired the lock");
        let outcome = self.supervise(command, self.renew(&client, &held, since)).await;
        match timeout(GRACE, client.release_lock(&held)).await {
            Ok(Ok(_)) => self.tell("Released the lock"),
            _ if outcome.is_err() => {}
            _ => note("warning: the lock could not be released, and is held until it runs out"),
        }
        outcome
    }

    fn tell(&self, news: &str) {
        if self.verbose {
            note(news);
        }
    }

    /// The variable and the command that the arguments describe.
    fn split(&self, session: &Session) -> Result<(Variable, Command)> {
        let mut words = self.arguments.iter().peekable();
        let path = words.next_if(|word| !word.starts_with('@'));
        let mut variable =
            match words.next_if(|word| word.starts_with('@')).and_then(|it| it.strip_prefix('@')) {
                Some(file) => from_file(file, &input::read_text(file)?, None, session.colours.diagnostics())?,
                None => Variable::default(),
            };
        variable.meta.path = path.cloned().unwrap_or(variable.meta.path);
        variable.meta.lock = Some(VariableLock { id: String::new(), ttl: self.ttl, lock_delay: self.delay });
        let words: Vec<&str> = words.map(String::as_str).collect();
        let (Some((program, arguments)), false) = (words.split_first(), variable.meta.path.is_empty()) else {
            return Err(Error::refused("give a path and a command, as in: var lock app/leader ./serve"));
        };
        let shell = std::env::var("SHELL").ok().filter(|shell| !shell.is_empty());
        let (shell, script) = (shell.as_deref().unwrap_or("/bin/sh"), words.join(" "));
        let (program, arguments) =
            if self.shell == Some(false) { (*program, arguments) } else { (shell, &["-c", &script][..]) };
        let mut command = Command::new(program);
        command.args(arguments).kill_on_drop(true);
        Ok((variable, command))
    }

    /// The lock and a time no later than its start, or `None` if it is taken and nobody is to wait.
    async fn acquire(&self, client: &Client, wanted: &Variable) -> Result<Option<(VariableMeta, Instant)>> {
        let backoff = self.backoff.map_or_else(|| self.ttl.to_std().mul_f64(1.1), Duration::to_std);
        let mut failures = 0;
        loop {
            let asked = Instant::now();
            match attempt(client, wanted.clone()).await {
                Ok(held) => return Ok(Some((held.meta, asked))),
                Err(error) if error.status() == Some(StatusCode::CONFLICT) => match self.early_return {
                    true => return Ok(None),
                    false => failures = 0,
                },
                Err(error) if self.may_retry(&error, failures) && !self.early_return => failures += 1,
                Err(error) => return Err(error.into()),
            }
            self.tell("Waiting for the lock");
            sleep(backoff).await;
        }
    }

    fn may_retry(&self, error: &yurta_client::Error, failures: u32) -> bool {
        use yurta_client::Error::{Interrupted, Unreachable};
        let may_pass = matches!(error, Unreachable { .. } | Interrupted { .. })
            || error.status().is_some_and(|status| status.is_server_error());
        may_pass && failures < self.max_retry
    }

    /// Keeps the lock, and returns why once it can no longer be sure to hold it.
    async fn renew(&self, client: &Client, held: &VariableMeta, mut since: Instant) -> String {
        let (ttl, mut failures) = (self.ttl.to_std(), 0);
        loop {
            sleep(if failures == 0 { ttl / 3 } else { ttl / 10 }).await;
            let asked = Instant::now();
            match timeout_at(since + ttl, client.renew_lock(held)).await {
                Ok(Ok(_)) => (since, failures) = (asked, 0),
                Ok(Err(error)) if self.may_retry(&error, failures) => failures += 1,
                Ok(Err(error)) => return error.to_string(),
                Err(_) => return "it could not be renewed in time".into(),
            }
        }
    }

    /// Runs the command until it ends, and ends it if the lock is `lost` first.
    async fn supervise(&self, mut command: Command, lost: impl Future<Output = String>) -> Exit {
        // A group of its own lets a signal reach all that a shell started, but could not read the terminal.
        let has_group = !stdin().is_terminal();
        if has_group {
            command.process_group(0);
        }
        let (mut interrupt, mut terminate, mut hangup) = (
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
            signal(SignalKind::hangup())?,
        );
        let path = command.as_std().get_program().to_string_lossy().into_owned();
        let mut child = command.spawn().map_err(|source| Error::File { action: "run", path, source })?;
        let (send, mut lost) = (signaller(&child, has_group), std::pin::pin!(lost));
        let reason = loop {
            tokio::select! {
                status = child.wait() => return verdict(status?),
                reason = &mut lost => break reason,
                _ = interrupt.recv() => send(Signal::INT),
                _ = terminate.recv() => send(Signal::TERM),
                _ = hangup.recv() => send(Signal::HUP),
            }
        };
        send(Signal::TERM);
        if timeout(GRACE.min(self.delay.to_std() / 2), child.wait()).await.is_err() || has_group {
            send(Signal::KILL);
        }
        Err(Error::refused(format!("the lock was lost, so the command was ended: {reason}")))
    }
}

/// Tries once to take the lock. That writes the whole variable, so one that brings no items keeps its own.
async fn attempt(client: &Client, mut wanted: Variable) -> yurta_client::Result<Variable> {
    let stored = client.variable(&wanted.meta.path).found().await?.unwrap_or_default();
    if wanted.items.is_empty() {
        wanted.items = stored.items;
    }
    match client.acquire_lock(&wanted, Some(stored.meta.modify_index)).await {
        // Nomad takes no check-index with a lock, so there a write since the read can be lost.
        Err(error) if error.status() == Some(StatusCode::BAD_REQUEST) => {
            client.acquire_lock(&wanted, None).await
        }
        outcome => outcome,
    }
}

fn signaller(child: &Child, has_group: bool) -> impl Fn(Signal) + use<> {
    let pid = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    move |signal| {
        // It fails only if the command has ended.
        let _ = pid
            .map(|pid| if has_group { kill_process_group(pid, signal) } else { kill_process(pid, signal) });
    }
}

fn verdict(status: ExitStatus) -> Exit {
    if status.success() {
        Ok(exit::SUCCESS)
    } else {
        Err(Error::refused(format!("the command failed ({status})")))
    }
}
