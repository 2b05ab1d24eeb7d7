//! Where logs go besides standard output.

use std::path::PathBuf;
use std::time::Duration;

use yurta_hcl::{Mismatch, Value};

use crate::scalar::Scalar;
use crate::{AgentConfig, AuditSink};

/// How a log's files are kept. `None` is no bound.
#[derive(Debug, Clone, Copy)]
pub struct Rotation {
    /// The permissions of each file.
    pub mode: u32,
    pub bytes: Option<u64>,
    pub age: Option<Duration>,
    /// Besides the one that is being written.
    pub files: Option<usize>,
}

impl AuditSink {
    /// How the audit log's files are kept.
    pub fn rotation(&self) -> Rotation {
        Rotation {
            mode: self.mode,
            bytes: self.rotate_bytes,
            age: self.rotate_duration,
            files: self.rotate_max_files,
        }
    }
}

impl AgentConfig {
    /// The file of the agent's log, if it has one. In a folder it has Nomad's name, which log shippers look for.
    pub fn log_path(&self) -> Option<PathBuf> {
        let path = self.log_file.as_ref()?;
        Some(if path.ends_with('/') { PathBuf::from(path).join("nomad.log") } else { path.into() })
    }

    /// How the files of the agent's log are kept.
    pub fn log_rotation(&self) -> Rotation {
        Rotation {
            mode: 0o640,
            bytes: self.log_rotate_bytes,
            age: self.log_rotate_duration,
            files: self.log_rotate_max_files,
        }
    }
}

/// A facility of syslog, by its number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Facility(pub u8);

impl Facility {
    pub(crate) const LOCAL0: Self = Self(16);
}

impl Scalar for Facility {
    fn parse(value: &Value) -> Result<Self, Mismatch> {
        const NAMED: &str = "KERN USER MAIL DAEMON AUTH SYSLOG LPR NEWS UUCP CRON AUTHPRIV FTP";
        let name = value.to_text()?.to_ascii_uppercase();
        let local = (0..8).map(|n| (Self::LOCAL0.0 + n, format!("LOCAL{n}")));
        let found =
            (0..).zip(NAMED.split(' ').map(String::from)).chain(local).find(|(_, known)| *known == name);
        found
            .map(|(number, _)| Self(number))
            .ok_or_else(|| value.mismatch("a facility such as DAEMON or LOCAL0"))
    }
}
