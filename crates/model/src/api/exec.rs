//! The JSON messages of the WebSocket at `/v1/client/allocation/:id/exec`.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::encoding::base64;
use crate::{ExecInput, ExecOutput};

/// A message from the caller. An empty one is a heartbeat.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExecInputFrame {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdin: Option<ExecChunk>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tty_size: Option<TerminalSize>,
}

/// A message from the command.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExecOutputFrame {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdout: Option<ExecChunk>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr: Option<ExecChunk>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub exited: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<ExecResult>,
}

/// Bytes of a stream, or its end.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExecChunk {
    #[serde(with = "base64", skip_serializing_if = "Bytes::is_empty")]
    pub data: Bytes,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub close: bool,
}

/// The size of the caller's terminal, in characters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TerminalSize {
    pub height: u16,
    pub width: u16,
}

/// How a command ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExecResult {
    pub exit_code: i32,
}

impl ExecInputFrame {
    /// What the message asks for, in order.
    pub fn into_inputs(self) -> impl Iterator<Item = ExecInput> {
        let ExecChunk { data, close } = self.stdin.unwrap_or_default();
        let resize = self.tty_size.map(|TerminalSize { height, width }| ExecInput::Resize { width, height });
        let data = (!data.is_empty()).then_some(ExecInput::Stdin(data));
        [resize, data, close.then_some(ExecInput::CloseStdin)].into_iter().flatten()
    }
}

impl From<ExecInput> for ExecInputFrame {
    fn from(input: ExecInput) -> Self {
        let stdin = |data, close| Self { stdin: Some(ExecChunk { data, close }), tty_size: None };
        match input {
            ExecInput::Stdin(data) => stdin(data, false),
            ExecInput::CloseStdin => stdin(Bytes::new(), true),
            ExecInput::Resize { width, height } => {
                Self { stdin: None, tty_size: Some(TerminalSize { height, width }) }
            }
        }
    }
}

impl ExecOutputFrame {
    /// What the message reports, in order.
    pub fn into_outputs(self) -> impl Iterator<Item = ExecOutput> {
        let data = |chunk: Option<ExecChunk>| chunk.map(|chunk| chunk.data).filter(|data| !data.is_empty());
        let exited = self.exited.then(|| ExecOutput::Exited(self.result.unwrap_or_default().exit_code));
        [data(self.stdout).map(ExecOutput::Stdout), data(self.stderr).map(ExecOutput::Stderr), exited]
            .into_iter()
            .flatten()
    }
}

impl From<ExecOutput> for ExecOutputFrame {
    fn from(output: ExecOutput) -> Self {
        let chunk = |data| Some(ExecChunk { data, close: false });
        match output {
            ExecOutput::Stdout(data) => Self { stdout: chunk(data), ..Self::default() },
            ExecOutput::Stderr(data) => Self { stderr: chunk(data), ..Self::default() },
            ExecOutput::Exited(exit_code) => {
                Self { exited: true, result: Some(ExecResult { exit_code }), ..Self::default() }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn inputs_have_nomads_spelling() {
        for (input, json) in [
            (ExecInput::Stdin("hi".into()), json!({"stdin": {"data": "aGk="}})),
            (ExecInput::CloseStdin, json!({"stdin": {"close": true}})),
            (ExecInput::Resize { width: 80, height: 24 }, json!({"tty_size": {"height": 24, "width": 80}})),
        ] {
            assert_eq!(serde_json::to_value(ExecInputFrame::from(input.clone())).unwrap(), json);
            let frame: ExecInputFrame = serde_json::from_value(json).unwrap();
            assert_eq!(frame.into_inputs().collect::<Vec<_>>(), [input]);
        }
    }

    #[test]
    fn an_exit_without_a_code_is_a_success() {
        let frame: ExecOutputFrame = serde_json::from_value(json!({"exited": true, "result": {}})).unwrap();
        assert_eq!(frame.into_outputs().collect::<Vec<_>>(), [ExecOutput::Exited(0)]);
    }
}
