//! `yurta alloc exec`.

use std::io::{self, IsTerminal, stderr, stdin, stdout};
use std::time::Duration;

use rustix::termios::{self, OptionalActions, Termios};
use tokio::io::AsyncReadExt;
use tokio::signal::unix::{SignalKind, signal};
use yurta_client::{Client, ExecReceiver, ExecSender};
use yurta_model::{ExecInput, ExecOutput};

use super::target::{self, Target};
use crate::arguments::boolean;
use crate::console;
use crate::error::{Error, Exit, Result};

const HEARTBEAT: Duration = Duration::from_secs(10);

#[derive(Debug, clap::Args)]
pub(crate) struct Exec {
    #[command(flatten)]
    target: Target,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
    /// The task, if there is more than one
    #[arg(long)]
    task: Option<String>,
    #[command(flatten)]
    terminal: Terminal,
}

/// How a command inside a task is joined to the standard streams.
#[derive(Debug, clap::Args)]
pub(super) struct Terminal {
    /// Pass on standard input [default: true]
    #[arg(long = "i", value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = boolean)]
    interactive: Option<bool>,
    /// Give the command a terminal [default: true on a terminal]
    #[arg(long = "t", value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = boolean)]
    tty: Option<bool>,
    /// On a terminal, this at the start of a line and then a dot ends the session; or `none`
    #[arg(long = "e", value_name = "CHARACTER", default_value = "~", value_parser = Escape::parse)]
    escape: Escape,
}

impl Exec {
    pub(crate) async fn run(self, client: &Client) -> Exit {
        let tty = self.terminal.is_wanted()?;
        let (client, full) = self.target.find(client, self.task.as_deref()).await?;
        let task = target::task(&full, self.task.as_deref())?;
        self.terminal.attach(client.exec(full.alloc.id, &task, &self.command, tty).await?, tty).await
    }
}

impl Terminal {
    /// Whether the command is to have a terminal.
    pub(super) fn is_wanted(&self) -> Result<bool> {
        let can_have = self.interactive != Some(false) && stdin().is_terminal();
        match self.tty {
            Some(true) if !can_have => Err(Error::refused("-t needs -i, and a terminal as standard input")),
            asked => Ok(asked.unwrap_or(can_have && stdout().is_terminal())),
        }
    }

    /// Carries a session to its end, and gives the command's exit code.
    pub(super) async fn attach(self, (sender, receiver): (ExecSender, ExecReceiver), tty: bool) -> Exit {
        let interactive = self.interactive.unwrap_or(true);
        let _raw = tty.then(RawMode::enter).transpose()?;
        let escape = if tty { self.escape } else { Escape::new(None) };
        let sending = async {
            match send_input(sender, interactive, tty, escape).await {
                // A command may end without reading its input, and its output then says how it ended.
                Err(Error::Api(_)) => std::future::pending().await,
                ended => ended,
            }
        };
        tokio::select! {
            code = print_output(receiver) => code,
            code = sending => code,
        }
    }
}

async fn print_output(mut receiver: ExecReceiver) -> Exit {
    loop {
        match receiver.receive().await? {
            ExecOutput::Stdout(data) => console::write(stdout(), &data)?,
            ExecOutput::Stderr(data) => console::write(stderr(), &data)?,
            ExecOutput::Exited(code) => return Ok(u8::try_from(code).unwrap_or(u8::MAX)),
        }
    }
}

/// Sends input and the terminal's size until the user ends the session.
async fn send_input(mut sender: ExecSender, mut open: bool, tty: bool, mut escape: Escape) -> Exit {
    let (mut input, mut buffer) = (tokio::io::stdin(), vec![0; 32 << 10]);
    let (mut resized, mut terminated) =
        (signal(SignalKind::window_change())?, signal(SignalKind::terminate())?);
    if tty {
        sender.send(terminal_size()?).await?;
    }
    if !open {
        sender.send(ExecInput::CloseStdin).await?;
    }
    loop {
        tokio::select! {
            read = input.read(&mut buffer), if open => {
                let typed = &buffer[..read?];
                open = !typed.is_empty();
                let data = escape.filter(typed).ok_or_else(|| Error::refused("the session was closed"))?;
                sender.send(if open { ExecInput::Stdin(data.into()) } else { ExecInput::CloseStdin }).await?;
            }
            _ = resized.recv(), if tty => sender.send(terminal_size()?).await?,
            // Returning, where the signal would just end the process, puts the terminal back.
            _ = terminated.recv() => return Err(Error::refused("the session was terminated")),
            () = tokio::time::sleep(HEARTBEAT) => sender.heartbeat().await?,
        }
    }
}

fn terminal_size() -> io::Result<ExecInput> {
    let size = termios::tcgetwinsize(stdin())?;
    Ok(ExecInput::Resize { width: size.ws_col, height: size.ws_row })
}

/// Passes every key on unchanged until it is dropped.
struct RawMode(Termios);

impl RawMode {
    fn enter() -> Result<Self> {
        let before = termios::tcgetattr(stdin()).map_err(io::Error::from)?;
        let mut raw = before.clone();
        raw.make_raw();
        termios::tcsetattr(stdin(), OptionalActions::Now, &raw).map_err(io::Error::from)?;
        Ok(Self(before))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        // It fails only if the terminal is gone.
        let _ = termios::tcsetattr(stdin(), OptionalActions::Now, &self.0);
    }
}

/// Watches what is typed for the sequence that ends a session.
#[derive(Clone, Debug)]
struct Escape {
    character: Option<u8>,
    at_line_start: bool,
    /// The character was just typed at the start of a line, and has been held back.
    held: bool,
}

impl Escape {
    fn new(character: Option<u8>) -> Self {
        Self { character, at_line_start: true, held: false }
    }

    fn parse(text: &str) -> std::result::Result<Self, &'static str> {
        match text.as_bytes() {
            b"none" => Ok(Self::new(None)),
            [character] => Ok(Self::new(Some(*character))),
            _ => Err("give one ASCII character, or `none`"),
        }
    }

    /// What to pass on of `typed`, or `None` to end the session.
    fn filter(&mut self, typed: &[u8]) -> Option<Vec<u8>> {
        let mut passed = Vec::with_capacity(typed.len());
        for &byte in typed {
            let is_escape = Some(byte) == self.character;
            match (std::mem::take(&mut self.held), byte) {
                (true, b'.') => return None,
                (true, _) if !is_escape => passed.extend(self.character.into_iter().chain([byte])),
                (false, _) if is_escape && self.at_line_start => self.held = true,
                _ => passed.push(byte),
            }
            self.at_line_start = matches!(byte, b'\r' | b'\n');
        }
        Some(passed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn typing(escape: &str, keys: &str) -> Option<String> {
        let mut escape = Escape::parse(escape).unwrap();
        let passed = keys.bytes().map(|key| escape.filter(&[key])).collect::<Option<Vec<_>>>()?;
        Some(String::from_utf8(passed.concat()).unwrap())
    }

    #[test]
    fn the_escape_counts_only_at_the_start_of_a_line() {
        assert_eq!(typing("~", "ls\r~."), None);
        assert_eq!(typing("~", "cd ~.\r~/bin\r~~.").as_deref(), Some("cd ~.\r~/bin\r~."));
        assert_eq!(typing("none", "~.").as_deref(), Some("~."));
    }
}
