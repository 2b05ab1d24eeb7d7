//! Files and logs in an allocation's folder.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::encoding::{base64, rfc3339};

/// A file or folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct FileInfo {
    pub name: String,
    pub is_dir: bool,
    pub size: u64,
    /// As `ls -l` shows it.
    pub file_mode: String,
    #[serde(with = "rfc3339")]
    pub mod_time: Option<Timestamp>,
    pub content_type: String,
}

/// A piece of a file that is being streamed. An empty frame is a heartbeat.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct StreamFrame {
    #[serde(with = "base64", skip_serializing_if = "Bytes::is_empty")]
    pub data: Bytes,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub file: String,
    /// The position in `file` after `data`.
    pub offset: u64,
    /// `file truncated` or `file deleted`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub file_event: String,
}

words! {
    /// The end of a file that an offset counts from.
    Origin {
        Start = "start",
        End = "end",
    }
}

words! {
    /// One of a task's two logs.
    LogKind {
        Stdout = "stdout",
        Stderr = "stderr",
    }
}
