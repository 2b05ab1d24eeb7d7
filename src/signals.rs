//! The signals that an agent answers.

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::error::Error;

/// Catches signals from the moment that it is made.
pub(crate) struct Signals {
    interrupt: Signal,
    terminate: Signal,
    hangup: Signal,
    /// Whether the latest request to stop was `SIGINT`.
    interrupted: Option<bool>,
}

/// What a signal asks for.
#[derive(PartialEq, Eq)]
pub(crate) enum Request {
    Stop,
    /// A reload from a service manager, or a closed terminal.
    Hangup,
}

impl Signals {
    pub(crate) fn catch() -> Result<Self, Error> {
        let catch = |kind| signal(kind).map_err(Error::Runtime);
        Ok(Self {
            interrupt: catch(SignalKind::interrupt())?,
            terminate: catch(SignalKind::terminate())?,
            hangup: catch(SignalKind::hangup())?,
            interrupted: None,
        })
    }

    pub(crate) async fn next(&mut self) -> Request {
        self.interrupted = Some(tokio::select! {
            _ = self.interrupt.recv() => true,
            _ = self.terminate.recv() => false,
            _ = self.hangup.recv() => return Request::Hangup,
        });
        Request::Stop
    }

    /// Whether the configuration has the agent leave the cluster on the signal that is stopping it.
    pub(crate) fn leaves(&self, config: &yurta_config::AgentConfig) -> bool {
        self.interrupted
            .is_some_and(|it| if it { config.leave_on_interrupt } else { config.leave_on_terminate })
    }
}
