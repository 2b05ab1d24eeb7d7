//! The places besides standard output that the agent's log can go to.

use std::io::{self, Write};
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use tracing::{Level, Metadata};
use tracing_subscriber::fmt::MakeWriter;
use yurta_config::{Facility, Rotation};
use yurta_http::LogFile;

use crate::error::Error;

/// The file that `log_file` names. Each write is one whole line.
pub(super) struct File(LogFile);

impl File {
    /// Opens it at once, so that a wrong path stops the agent at its start.
    pub(super) fn open(path: PathBuf, rotation: Rotation) -> Result<Self, Error> {
        let name = format!("the `log_file` {}", path.display());
        let mut file = LogFile::new(path, rotation);
        file.append("", Timestamp::now()).map_err(|source| Error::Write { name, source })?;
        Ok(Self(file))
    }
}

impl Write for File {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.append(&String::from_utf8_lossy(line), Timestamp::now()).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The machine's syslog.
#[derive(Clone)]
pub(super) struct Syslog {
    socket: Arc<UnixDatagram>,
    path: PathBuf,
    facility: Facility,
    /// That of the line being written.
    level: Level,
}

impl Syslog {
    pub(super) fn open(path: PathBuf, facility: Facility) -> Result<Self, Error> {
        let open = || {
            UnixDatagram::unbound()?.connect(&path)?;
            // This one stays unconnected, so that it outlasts a restart of the daemon.
            let socket = UnixDatagram::unbound()?;
            socket.set_nonblocking(true).map(|()| Arc::new(socket))
        };
        let name = format!("to {}, as `enable_syslog` asks", path.display());
        let socket = open().map_err(|source| Error::Write { name, source })?;
        Ok(Self { socket, path, facility, level: Level::INFO })
    }
}

impl MakeWriter<'_> for Syslog {
    type Writer = Self;

    fn make_writer(&self) -> Self {
        self.clone()
    }

    fn make_writer_for(&self, line: &Metadata<'_>) -> Self {
        Self { level: *line.level(), ..self.clone() }
    }
}

impl Write for Syslog {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let severity = match self.level {
            Level::ERROR => 3,
            Level::WARN => 4,
            Level::INFO => 6,
            _ => 7,
        };
        let head = format!("<{}>yurta[{}]: ", self.facility.0 * 8 + severity, std::process::id());
        // The agent waits for no reader of its log, and standard output still has the line.
        let _ = self.socket.send_to(&[head.as_bytes(), line].concat(), &self.path);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_reaches_syslog_with_its_facility_and_severity() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        assert!(Syslog::open(path.clone(), Facility(3)).is_err());
        let (daemon, mut got) = (UnixDatagram::bind(&path).unwrap(), [0; 64]);
        let syslog = Syslog::open(path, Facility(3)).unwrap();
        Syslog { level: Level::WARN, ..syslog }.write_all(b"hello").unwrap();
        let length = daemon.recv(&mut got).unwrap();
        assert_eq!(&got[..length], format!("<28>yurta[{}]: hello", std::process::id()).as_bytes());
    }
}
