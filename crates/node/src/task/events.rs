//! What happens to tasks, in the words that Nomad's tools look for.

use std::collections::BTreeMap;

use yurta_driver::Exit;
use yurta_job::{Duration, Effect};
use yurta_model::{TaskEvent, Timestamp};

use super::restart::Why;

pub(crate) enum Event {
    Received,
    Setup,
    SetupFailure(String),
    FailedValidation(String),
    Driver(String, BTreeMap<String, String>),
    DriverFailure(String),
    Started,
    Terminated(Exit),
    Lost,
    Restarting(Duration, Why),
    NotRestarting(String),
    RestartSignaled(String),
    /// A version of the job restarts or reloads the task, because of these fields.
    Edited {
        effect: Effect,
        version: u64,
        fields: String,
    },
    ReloadFailed(String),
    DownloadingArtifacts,
    ArtifactFailure(String),
    /// The task is ended and counts as failed, for this reason.
    Fatal(String),
    /// News of its tokens, identities or templates.
    HookMessage(String),
    Signaling(String),
    SiblingFailed(String),
    LeaderDead,
    MainDead,
    Killing(Duration),
    ShutdownDelay(Duration),
    Killed,
    Unhealthy(String),
}

pub(crate) fn event(kind: &str, text: &str, details: &[(&str, &str)]) -> TaskEvent {
    let message = details.iter().find(|(key, _)| *key == "message").map(|(_, text)| (*text).to_owned());
    TaskEvent {
        kind: kind.to_owned(),
        time: Timestamp::now(),
        display_message: text.to_owned(),
        message: message.unwrap_or_default(),
        details: details.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())).collect(),
        ..TaskEvent::default()
    }
}

/// An event whose text is also its one detail.
pub(crate) fn told(kind: &str, key: &str, text: &str) -> TaskEvent {
    event(kind, text, &[(key, text)])
}

impl From<Event> for TaskEvent {
    fn from(what: Event) -> Self {
        match what {
            Event::Received => event("Received", "Task received by client", &[]),
            Event::Setup => told("Task Setup", "message", "Building Task Directory"),
            Event::SetupFailure(error) => told("Setup Failure", "setup_error", &error),
            Event::FailedValidation(error) => told("Failed Validation", "validation_error", &error),
            Event::Driver(text, details) => Self { details, ..event("Driver", &text, &[]) },
            Event::DriverFailure(error) => told("Driver Failure", "driver_error", &error),
            Event::Started => event("Started", "Task started by client", &[]),
            Event::Terminated(exit) => terminated(&exit),
            Event::Lost => {
                told("Failed Restoring Task", "message", "Task ended unseen, as when the machine restarts")
            }
            Event::Restarting(delay, why) => restarting(delay, why),
            Event::NotRestarting(reason) => {
                let details = [("restart_reason", reason.as_str()), ("fails_task", "true")];
                Self { fails_task: true, ..event("Not Restarting", &reason, &details) }
            }
            Event::RestartSignaled(reason) => told("Restart Signaled", "restart_reason", &reason),
            Event::Edited { effect, version, fields } => edited(effect, version, &fields),
            Event::ReloadFailed(error) => told("Reload Failed", "message", &error),
            Event::DownloadingArtifacts => {
                event("Downloading Artifacts", "Client is downloading artifacts", &[])
            }
            Event::ArtifactFailure(error) => told("Failed Artifact Download", "download_error", &error),
            Event::Fatal(reason) => {
                let details = [("kill_reason", reason.as_str()), ("fails_task", "true")];
                Self { fails_task: true, ..event("Killing", &reason, &details) }
            }
            Event::HookMessage(text) => told("Task hook message", "message", &text),
            Event::Signaling(signal) => {
                event("Signaling", "Task being sent a signal", &[("signal", &signal)])
            }
            Event::SiblingFailed(name) => event(
                "Sibling Task Failed",
                &format!("Task's sibling {name:?} failed"),
                &[("failed_sibling", &name)],
            ),
            Event::LeaderDead => event("Leader Task Dead", "Leader Task in Group dead", &[]),
            Event::MainDead => event("Main Tasks Dead", "Main tasks in the group died", &[]),
            Event::Killing(timeout) => {
                let text = format!("Sent interrupt. Waiting {timeout} before force killing");
                event("Killing", &text, &[("kill_timeout", &timeout.to_string())])
            }
            Event::ShutdownDelay(delay) => {
                let text = format!("Waiting for shutdown_delay of {delay} before killing the task.");
                event("Waiting for shutdown delay", &text, &[])
            }
            Event::Killed => event("Killed", "Task successfully killed", &[]),
            Event::Unhealthy(reason) => told("Alloc Unhealthy", "message", &reason),
        }
    }
}

fn edited(effect: Effect, version: u64, fields: &str) -> TaskEvent {
    let text = format!("Job version {version} changed {fields}");
    let (kind, key) = if effect == Effect::Restart {
        ("Restart Signaled", "restart_reason")
    } else {
        ("Reloading", "message")
    };
    event(kind, &text, &[(key, &text), ("job_version", &version.to_string()), ("fields", fields)])
}

fn terminated(exit: &Exit) -> TaskEvent {
    let (code, signal, oom) = (exit.code.to_string(), exit.signal.to_string(), exit.oom_killed.to_string());
    let mut text = format!("Exit Code: {code}");
    let mut details = vec![("exit_code", code.as_str()), ("signal", &signal), ("oom_killed", &oom)];
    if exit.signal != 0 {
        text += &format!(", Signal: {signal}");
    }
    let message = exit.message.as_deref().or(exit.oom_killed.then_some("OOM Killed"));
    if let Some(message) = message {
        text += &format!(", Exit Message: {message:?}");
        details.push(("exit_message", message));
    }
    let message = message.unwrap_or_default().to_owned();
    TaskEvent { exit_code: exit.code, signal: exit.signal, message, ..event("Terminated", &text, &details) }
}

fn restarting(delay: Duration, why: Why) -> TaskEvent {
    const EXCEEDED: &str = "Exceeded allowed attempts, applying a delay";
    let text = format!("Task restarting in {delay}");
    let (text, reason) = match why {
        Why::Requested => (text, ""),
        Why::WithinPolicy => (text, "Restart within policy"),
        Why::NextInterval => (format!("{EXCEEDED} - {text}"), EXCEEDED),
    };
    event("Restarting", &text, &[("start_delay", &delay.as_nanos().to_string()), ("restart_reason", reason)])
}
