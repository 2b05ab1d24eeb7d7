//! The first frame of a channel, and what follows it.

use serde::{Deserialize, Serialize};
use yurta_model::{AllocId, LogKind, Origin};

use crate::{DataQuery, Fault, Hello, Workload};

/// One answer to a call.
pub type Reply<T> = Result<T, Fault>;

/// What an agent asks of a server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ServerCall {
    /// A node's session: [`FromNode`](crate::FromNode) one way and [`ToNode`](crate::ToNode) the other.
    /// While it lasts, the server may make [`NodeCall`]s on the same connection.
    Session(Box<Hello>),
    /// The rest of the channel is an HTTP/1.1 connection to the server's API.
    Http,
    /// As `Http`, from a task's API socket. Every request must then carry a token, even without ACLs.
    TaskHttp,
    /// Drains the caller's node. Answered by one `Reply<()>` once its work has ended.
    DrainSelf(yurta_model::DrainSpec),
    /// Waits for the end of the allocation that this one replaces. Answered as [`AllocCall::Disk`] is, with
    /// no files unless the group's disk migrates.
    Inherit(AllocId),
    /// Answered by the RPC addresses of the region's servers, a `Vec<String>`, at once and after each change.
    Servers,
    /// Signs the task's identity of this name. Answered by one `Reply<SignedIdentity>`.
    SignIdentity { workload: Workload, name: String },
    /// About a Consul or Vault token.
    Credential(crate::CredentialCall),
    /// Answered by a `Reply<DataAnswer>` at once and by another after each change, until the node closes the
    /// channel. A fault is no end: access may be granted later.
    Watch { workload: Workload, query: DataQuery },
}

/// What a server asks of a node. The node ends a stream by closing the channel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum NodeCall {
    /// Answered by one `Reply<HostStats>`.
    HostStats,
    /// Removes the folders of all finished allocations. Answered by one `Reply<()>`.
    Collect,
    /// Changes the node's metadata, or with no keys only reads it. Answered by one `Reply<NodeMeta>`.
    Meta(yurta_model::api::MetaChanges),
    /// Follows the log of the node's agent. Answered by one `Reply<()>`, and then by `Bytes` of whole lines.
    Log(LogQuery),
    /// A call about one allocation.
    Alloc(AllocId, AllocCall),
}

/// What a server asks about an allocation. Paths are relative to the allocation's folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum AllocCall {
    /// Answered by one `Reply<AllocStats>`.
    Stats { task: Option<String> },
    /// Removes its folder, if it has finished. Answered by one `Reply<()>`.
    Collect,
    /// Signals one task, or all that are running. Answered by one `Reply<()>`.
    Signal { task: Option<String>, signal: String },
    /// Restarts one task, or all that are running, or with `all_tasks` also those that have finished.
    /// Answered by one `Reply<()>`.
    Restart { task: Option<String>, all_tasks: bool },
    /// The data that a replacement takes over. Answered by `Reply<DiskFrame>`s once the allocation has ended.
    Disk,
    /// Answered by one `Reply<Vec<CheckResult>>`.
    Checks,
    /// Answered by one `Reply<Vec<FileInfo>>`.
    List { path: String },
    /// Answered by one `Reply<FileInfo>`.
    Stat { path: String },
    /// Answered by `Reply<()>` once the file is open, and then by `Reply<StreamFrame>`s.
    Read { path: String, range: ReadRange },
    /// Reads a task's rotated log files as one. Answered as `Read` is.
    Logs { task: String, kind: LogKind, range: ReadRange },
    /// Answered by `Reply<()>` once the command has started. Then the server sends `ExecInput`s and the node
    /// `Reply<ExecOutput>`s.
    Exec { task: String, command: Vec<String>, tty: bool },
}

/// The part of a file or log to read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReadRange {
    pub origin: Origin,
    pub offset: u64,
    /// The most bytes to send.
    pub limit: Option<u64>,
    /// Wait for more at the end of the file.
    pub follow: bool,
}

/// Which lines of an agent's log are wanted, and in what form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogQuery {
    /// The name of the lowest level.
    pub level: String,
    pub json: bool,
    /// Whether a line names the file and line that wrote it.
    pub located: bool,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{DataAnswer, DiskFrame, FromNode, ServiceToken, SignedIdentity, ToNode};
    use yurta_model::{
        AllocStats, CheckResult, ExecInput, ExecOutput, FileInfo, HostStats, StreamFrame, api::NodeMeta,
    };

    #[test]
    fn what_releases_send_is_read_whole() {
        yurta_testkit::samples::read_as_message_pack::<ServerCall>("server-call");
        yurta_testkit::samples::read_as_message_pack::<NodeCall>("node-call");
        yurta_testkit::samples::read_as_message_pack::<FromNode>("from-node");
        yurta_testkit::samples::read_as_message_pack::<ToNode>("to-node");
        yurta_testkit::samples::read_as_message_pack::<ExecInput>("exec-input");
        yurta_testkit::samples::read_as_message_pack::<Reply<AllocStats>>("reply-alloc-stats");
        yurta_testkit::samples::read_as_message_pack::<Reply<Vec<CheckResult>>>("reply-checks");
        yurta_testkit::samples::read_as_message_pack::<Reply<DataAnswer>>("reply-data");
        yurta_testkit::samples::read_as_message_pack::<Reply<DiskFrame>>("reply-disk");
        yurta_testkit::samples::read_as_message_pack::<Reply<ExecOutput>>("reply-exec");
        yurta_testkit::samples::read_as_message_pack::<Reply<FileInfo>>("reply-file");
        yurta_testkit::samples::read_as_message_pack::<Reply<HostStats>>("reply-host-stats");
        yurta_testkit::samples::read_as_message_pack::<Reply<SignedIdentity>>("reply-identity");
        yurta_testkit::samples::read_as_message_pack::<Reply<NodeMeta>>("reply-meta");
        yurta_testkit::samples::read_as_message_pack::<Reply<Option<ServiceToken>>>("reply-service-token");
        yurta_testkit::samples::read_as_message_pack::<Reply<StreamFrame>>("reply-stream");
    }
}
