//! Pseudo-terminals.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, Winsize};

/// A new terminal: the end that plays keyboard and screen, and the end for a program.
pub(crate) fn open() -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let outer = pty::openpt(flags)?;
    pty::unlockpt(&outer)?;
    let inner = pty::ioctl_tiocgptpeer(&outer, flags)?;
    Ok((outer, inner))
}

pub(crate) fn resize(terminal: impl AsFd, width: u16, height: u16) -> io::Result<()> {
    let size = Winsize { ws_row: height, ws_col: width, ws_xpixel: 0, ws_ypixel: 0 };
    Ok(termios::tcsetwinsize(terminal, size)?)
}
