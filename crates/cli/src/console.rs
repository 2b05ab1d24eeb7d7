//! The standard streams.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use crate::error::{Error, Exit, Result};
use crate::exit;

/// Whether to colour text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Colours {
    Never,
    OnTerminals,
    Always,
}

impl Colours {
    pub(crate) fn suit(self, stream: &impl IsTerminal) -> bool {
        self == Self::Always || (self == Self::OnTerminals && stream.is_terminal())
    }

    /// How to render diagnostics, which go to standard error.
    pub(crate) fn diagnostics(self) -> yurta_hcl::Style {
        if self.suit(&io::stderr()) { yurta_hcl::Style::Coloured } else { yurta_hcl::Style::Plain }
    }
}

/// Writes bytes at once. Unlike `print!`, it returns an error when the reader has gone.
pub(crate) fn write(mut stream: impl Write, bytes: &[u8]) -> Result<()> {
    stream.write_all(bytes)?;
    Ok(stream.flush()?)
}

/// Prints a line to standard output.
pub(crate) fn say(text: impl Display) -> Result<()> {
    write(io::stdout(), format!("{text}\n").as_bytes())
}

/// Prints the last line of a command that has succeeded.
pub(crate) fn finish(text: impl Display) -> Exit {
    say(text).map(|()| exit::SUCCESS)
}

/// Prints a line to standard error, unless there is no text. A command goes on even if nobody can see it.
pub(crate) fn note(text: impl Display) {
    let text = text.to_string();
    if !text.trim().is_empty() {
        let _ = writeln!(io::stderr(), "{}", text.trim_end());
    }
}

/// Asks before doing something that may not be what was meant. Anything but yes is an error.
pub(crate) fn confirm(question: impl Display) -> Result<()> {
    confirm_unless("-yes", question)
}

/// The same where another `flag` skips the question.
pub(crate) fn confirm_unless(flag: &str, question: impl Display) -> Result<()> {
    write(io::stderr(), format!("{question} [y/N] ").as_bytes())?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Error::refused(format!("not confirmed, so nothing was changed; {flag} skips the question"))),
    }
}
