//! The stored form of the state and of commands: MessagePack with field names.
//!
//! Nothing public here is generic. Each kind of reader or writer would get its own copy of a megabyte of code, built
//! with the settings of its caller's crate.

use std::io::{BufReader, BufWriter, Read, Write};

use rmp_serde::{decode, encode};
use serde::Serialize;

use crate::state::Tables;
use crate::{Command, State};

impl State {
    /// Writes the stored form. It needs no buffer around `sink`.
    pub fn encode(&self, sink: &mut dyn Write) -> std::io::Result<()> {
        write(&self.tables, sink)
    }

    /// Reads the stored form, and perhaps some of what follows it.
    pub fn decode(source: &mut dyn Read) -> Result<Self, decode::Error> {
        Tables::decode(source).map(Self::of)
    }
}

impl Tables {
    pub(crate) fn decode(source: &mut dyn Read) -> Result<Self, decode::Error> {
        rmp_serde::from_read(BufReader::new(source))
    }
}

impl Command {
    /// Writes the stored form. It needs no buffer around `sink`.
    pub fn encode(&self, sink: &mut dyn Write) -> std::io::Result<()> {
        write(self, sink)
    }
}

fn write(value: &impl Serialize, sink: &mut dyn Write) -> std::io::Result<()> {
    let mut buffered = BufWriter::new(sink);
    encode::write_named(&mut buffered, value).map_err(|error| match error {
        // The encoder's own message leaves out why a write failed.
        encode::Error::InvalidValueWrite(error) => error.into(),
        other => std::io::Error::other(other),
    })?;
    buffered.into_inner().map(drop).map_err(|error| error.into_error())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_releases_have_stored_is_read_whole() {
        yurta_testkit::samples::read_as_message_pack::<Tables>("state");
        yurta_testkit::samples::read_as_message_pack::<Command>("command");
    }
}
