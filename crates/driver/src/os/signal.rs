//! Signals, by name and as events.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, FromRawFd};

use rustix::process::Signal;

use crate::DriverError;

const NAMES: [(&str, Signal); 32] = [
    ("ABRT", Signal::ABORT),
    ("ALRM", Signal::ALARM),
    ("BUS", Signal::BUS),
    ("CHLD", Signal::CHILD),
    ("CONT", Signal::CONT),
    ("FPE", Signal::FPE),
    ("HUP", Signal::HUP),
    ("ILL", Signal::ILL),
    ("INT", Signal::INT),
    ("IO", Signal::IO),
    ("IOT", Signal::ABORT),
    ("KILL", Signal::KILL),
    ("PIPE", Signal::PIPE),
    ("POLL", Signal::IO),
    ("PROF", Signal::PROF),
    ("PWR", Signal::POWER),
    ("QUIT", Signal::QUIT),
    ("SEGV", Signal::SEGV),
    ("STOP", Signal::STOP),
    ("SYS", Signal::SYS),
    ("TERM", Signal::TERM),
    ("TRAP", Signal::TRAP),
    ("TSTP", Signal::TSTP),
    ("TTIN", Signal::TTIN),
    ("TTOU", Signal::TTOU),
    ("URG", Signal::URG),
    ("USR1", Signal::USR1),
    ("USR2", Signal::USR2),
    ("VTALRM", Signal::VTALARM),
    ("WINCH", Signal::WINCH),
    ("XCPU", Signal::XCPU),
    ("XFSZ", Signal::XFSZ),
];

/// The number of the signal called `name`, in any letter case and with or without `SIG`.
pub fn signal_number(name: &str) -> Option<i32> {
    let name = name.to_ascii_uppercase();
    let bare = name.strip_prefix("SIG").unwrap_or(&name);
    NAMES.iter().find(|(known, _)| *known == bare).map(|(_, signal)| signal.as_raw())
}

pub(crate) fn name(number: i32) -> Option<String> {
    NAMES.iter().find(|(_, signal)| signal.as_raw() == number).map(|(name, _)| format!("SIG{name}"))
}

pub(crate) fn parse(name: &str) -> Result<i32, DriverError> {
    signal_number(name).ok_or_else(|| {
        DriverError::Invalid(format!("{name:?} is not a signal: use a name such as SIGHUP or SIGTERM"))
    })
}

/// A descriptor that becomes readable when a child ends.
pub(crate) struct ChildEvents(File);

impl ChildEvents {
    /// Also makes the calling thread deaf to polite requests to stop. When the machine shuts down the task
    /// gets such a request too, and its supervisor must stay to record the end.
    #[expect(unsafe_code)]
    pub(crate) fn open() -> io::Result<Self> {
        // SAFETY: the set is initialised before use, and a descriptor from `signalfd` has no other owner.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigemptyset(&raw mut set);
            for signal in [libc::SIGCHLD, libc::SIGTERM, libc::SIGINT, libc::SIGHUP] {
                libc::sigaddset(&raw mut set, signal);
            }
            libc::sigprocmask(libc::SIG_BLOCK, &raw const set, std::ptr::null_mut());
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            match libc::signalfd(-1, &raw const set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
                -1 => Err(io::Error::last_os_error()),
                descriptor => Ok(Self(File::from_raw_fd(descriptor))),
            }
        }
    }

    /// Forgets the events so far.
    pub(crate) fn clear(&self) {
        let _ = (&self.0).read(&mut [0; 4 * size_of::<libc::signalfd_siginfo>()]);
    }
}

impl AsFd for ChildEvents {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Gives every signal its default effect. A program inherits what is blocked or ignored, say by `nohup`,
/// and a shell cannot trap a signal that was ignored when it started.
#[expect(unsafe_code)]
pub(super) fn reset_all() {
    // SAFETY: these calls are async-signal-safe, and the set is initialised before use.
    unsafe {
        for (_, signal) in NAMES {
            libc::signal(signal.as_raw(), libc::SIG_DFL);
        }
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&raw mut set);
        libc::sigprocmask(libc::SIG_SETMASK, &raw const set, std::ptr::null_mut());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signal_is_known_by_any_spelling_of_its_name() {
        for name in ["SIGHUP", "sighup", "HUP"] {
            assert_eq!(signal_number(name), Some(1));
        }
        for name in ["", "SIG", "SIGNOPE", "1"] {
            assert_eq!(signal_number(name), None);
        }
    }
}
