//! What a unit of `Type=notify` waits to hear. Without one, nothing is sent.

use sd_notify::NotifyState;

pub(super) fn ready() {
    tell(NotifyState::Ready);
}

pub(super) fn stopping() {
    tell(NotifyState::Stopping);
}

fn tell(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!(%error, "could not reach the service manager at NOTIFY_SOCKET");
    }
}
