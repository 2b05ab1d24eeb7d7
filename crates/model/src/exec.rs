//! Running a command inside a task.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// What the caller sends to a command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ExecInput {
    Stdin(Bytes),
    CloseStdin,
    Resize { width: u16, height: u16 },
}

/// What a command sends back. `Exited` comes last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ExecOutput {
    Stdout(Bytes),
    Stderr(Bytes),
    Exited(i32),
}
