//! `yurta operator snapshot`.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;

use serde_json::json;
use yurta_backup::Meta;
use yurta_client::Client;

use crate::console::finish;
use crate::error::{Error, Exit, Result};
use crate::flags::Format;
use crate::render;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Write the region's whole state, with its secrets and keys, to a file
    Save {
        /// [default: yurta-state-TIME.snap]
        file: Option<String>,
        /// Let any server answer, which works without a leader
        #[arg(long)]
        stale: bool,
        /// Leave out the keys that decrypt variables and sign identities. ACL tokens stay in
        #[arg(long)]
        redact: bool,
    },
    /// Take the keys out of a file, in place. ACL tokens stay in
    Redact { file: String },
    /// Replace the region's state with that of a file
    Restore { file: String },
    /// Check a file, and say what it holds
    Inspect {
        file: String,
        #[command(flatten)]
        format: Format,
    },
}

impl Command {
    pub(super) async fn run(self, client: &Client) -> Exit {
        match self {
            Self::Save { file, stale, redact } => {
                let path = file
                    .unwrap_or_else(|| format!("yurta-state-{}.snap", jiff::Timestamp::now().as_second()));
                let bytes = client.save_snapshot(stale).await?;
                check(&path, &bytes)?;
                write(&path, &if redact { without_keys(&path, &bytes)? } else { bytes })?;
                finish(format_args!("State file written to {path}"))
            }
            Self::Redact { file } => {
                write(&file, &without_keys(&file, &read(&file)?.1)?)?;
                finish("Snapshot redacted")
            }
            Self::Restore { file } => {
                client.restore_snapshot(read(&file)?.1).await?;
                finish("Snapshot Restored")
            }
            Self::Inspect { file, format } => match read(&file)?.0 {
                meta if format.is_data() => format.print(&json!({"Meta": meta})),
                meta => finish(render::cluster::snapshot(&meta)),
            },
        }
    }
}

fn read(path: &str) -> Result<(Meta, Vec<u8>)> {
    let bytes =
        fs::read(path).map_err(|source| Error::File { action: "read", path: path.to_owned(), source })?;
    Ok((check(path, &bytes)?, bytes))
}

fn check(path: &str, bytes: &[u8]) -> Result<Meta> {
    yurta_backup::unpack(bytes)
        .map(|(meta, _)| meta)
        .map_err(|error| Error::refused(format!("{path}: {error}")))
}

fn without_keys(path: &str, bytes: &[u8]) -> Result<Vec<u8>> {
    yurta_backup::redact(bytes).map_err(|error| Error::refused(format!("{path}: {error}")))
}

fn write(path: &str, bytes: &[u8]) -> Result<()> {
    replace(path, bytes).map_err(|source| Error::File { action: "write", path: path.to_owned(), source })
}

/// An earlier snapshot of the same name stays whole until the new one is, and only its owner may read either.
fn replace(path: &str, bytes: &[u8]) -> io::Result<()> {
    let draft = format!("{path}.{:08x}.tmp", rand::random::<u32>());
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft)?;
    let written =
        file.write_all(bytes).and_then(|()| file.sync_all()).and_then(|()| fs::rename(&draft, path));
    written.inspect_err(|_| drop(fs::remove_file(&draft)))
}
