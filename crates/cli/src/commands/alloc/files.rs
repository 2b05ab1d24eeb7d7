//! `yurta alloc logs` and `yurta alloc fs`.

use std::io::{Write, stderr, stdout};

use futures::{TryStreamExt, try_join};
use yurta_client::{ByteStream, Client, Position};
use yurta_model::{LogKind, Origin};

use super::target::{self, Target};
use crate::console::{self, finish, note};
use crate::error::{Exit, Result};
use crate::flags::Detail;
use crate::{exit, render};

/// How far back from the end to look for the start of the last lines.
const MAX_TAIL: u64 = 64 << 20;

#[derive(Debug, clap::Args)]
struct Extent {
    /// Go on printing what is added
    #[arg(long = "f")]
    follow: bool,
    /// Start near the end: 10 lines before it, unless -n or -c says otherwise
    #[arg(long)]
    tail: bool,
    /// Start this many lines before the end
    #[arg(long = "n", value_name = "LINES", conflicts_with = "bytes")]
    lines: Option<usize>,
    /// Start this many bytes before the end
    #[arg(long = "c", value_name = "BYTES")]
    bytes: Option<u64>,
}

impl Extent {
    fn is_tail(&self) -> bool {
        self.tail || self.lines.is_some() || self.bytes.is_some()
    }

    /// Copies the chosen part of a file to `sink`. `open` reads it from a position, following it or not.
    async fn copy(
        &self,
        open: impl AsyncFn(Position, bool) -> yurta_client::Result<ByteStream>,
        sink: impl Write,
    ) -> Result<()> {
        let from = match self.bytes {
            _ if !self.is_tail() => Position::default(),
            Some(offset) => from_end(offset),
            None => {
                let tail = last_lines(&open, self.lines.unwrap_or(10)).await?;
                if !self.follow {
                    return console::write(sink, &tail);
                }
                from_end(tail.len() as u64)
            }
        };
        pour(open(from, self.follow).await?, sink).await
    }
}

fn from_end(offset: u64) -> Position {
    Position { origin: Origin::End, offset }
}

async fn pour(mut stream: ByteStream, mut sink: impl Write) -> Result<()> {
    while let Some(chunk) = stream.try_next().await? {
        console::write(&mut sink, &chunk)?;
    }
    Ok(())
}

/// The API counts only bytes, so this reads ever more of the end until it holds enough lines.
async fn last_lines(
    open: &impl AsyncFn(Position, bool) -> yurta_client::Result<ByteStream>,
    lines: usize,
) -> Result<Vec<u8>> {
    let mut window = 16 << 10;
    loop {
        let mut end = open(from_end(window), false).await?.map_ok(Vec::from).try_concat().await?;
        match start_of_last(&end, lines) {
            Some(start) => return Ok(end.split_off(start)),
            None if (end.len() as u64) < window || window >= MAX_TAIL => return Ok(end),
            None => window *= 8,
        }
    }
}

/// Where the last `lines` lines of `text` start, unless that may be before `text` does.
fn start_of_last(text: &[u8], lines: usize) -> Option<usize> {
    let Some(skipped) = lines.checked_sub(1) else { return Some(text.len()) };
    let body = text.strip_suffix(b"\n").unwrap_or(text);
    body.iter().enumerate().rev().filter(|(_, byte)| **byte == b'\n').nth(skipped).map(|(at, _)| at + 1)
}

#[derive(Debug, clap::Args)]
pub(crate) struct Logs {
    #[command(flatten)]
    target: Target,
    /// The task, if there is more than one
    task: Option<String>,
    /// The task, as a flag
    #[arg(long = "task", value_name = "TASK")]
    task_flag: Option<String>,
    /// Print its standard output, which is the default; -f alone prints what is added to both
    #[arg(long)]
    stdout: bool,
    /// Print its standard error
    #[arg(long)]
    stderr: bool,
    #[command(flatten)]
    extent: Extent,
    /// Say which allocation and task are read
    #[arg(long)]
    verbose: bool,
}

impl Logs {
    pub(crate) async fn run(self, client: &Client) -> Exit {
        let named = self.task_flag.as_deref().or(self.task.as_deref());
        let (client, full) = self.target.find(client, named).await?;
        let (id, task) = (full.alloc.id, target::task(&full, named)?);
        if self.verbose {
            note(format_args!("Reading task {task:?} of allocation {id}"));
        }
        let output = async |from, follow| client.read_log(id, &task, LogKind::Stdout, from, follow).await;
        let errors = async |from, follow| client.read_log(id, &task, LogKind::Stderr, from, follow).await;
        let extent = &self.extent;
        match (self.stdout, self.stderr) {
            (false, false) if extent.follow && !extent.is_tail() => {
                let news = Extent { bytes: Some(0), ..*extent };
                try_join!(news.copy(output, stdout()), news.copy(errors, stderr()))?;
            }
            (true, true) => drop(try_join!(extent.copy(output, stdout()), extent.copy(errors, stderr()))?),
            (false, true) => extent.copy(errors, stdout()).await?,
            (_, false) => extent.copy(output, stdout()).await?,
        }
        Ok(exit::SUCCESS)
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Fs {
    #[command(flatten)]
    target: Target,
    /// A file to print or a folder to list, from the allocation's folder
    #[arg(default_value = "/")]
    path: String,
    /// Describe the file or folder itself
    #[arg(long, conflicts_with = "Extent")]
    stat: bool,
    /// Give sizes in bytes
    #[arg(long = "H")]
    exact: bool,
    #[command(flatten)]
    extent: Extent,
    #[command(flatten)]
    detail: Detail,
}

impl Fs {
    pub(crate) async fn run(self, client: &Client) -> Exit {
        let (client, full) = self.target.find(client, None).await?;
        let (id, view) = (full.alloc.id, self.detail.view());
        if view.verbose {
            note(format_args!("Reading allocation {id}"));
        }
        let file = client.stat_file(id, &self.path).await?;
        if self.stat {
            return finish(render::alloc::files(&[file], self.exact, true, &view));
        }
        if file.is_dir {
            return finish(render::alloc::files(
                &client.list_files(id, &self.path).await?,
                self.exact,
                false,
                &view,
            ));
        }
        self.extent
            .copy(async |from, follow| client.read_file(id, &self.path, from, follow).await, stdout())
            .await?;
        Ok(exit::SUCCESS)
    }
}

#[cfg(test)]
mod tests {
    use futures::{StreamExt, stream};

    use super::*;

    async fn tail(text: &str, lines: usize) -> String {
        let open = async |from: Position, _| {
            let end = text[text.len().saturating_sub(from.offset as usize)..].to_owned();
            Ok(stream::iter([Ok(end.into())]).boxed())
        };
        let mut printed = Vec::new();
        Extent { follow: false, tail: true, lines: Some(lines), bytes: None }
            .copy(open, &mut printed)
            .await
            .unwrap();
        String::from_utf8(printed).unwrap()
    }

    #[tokio::test]
    async fn a_tail_counts_lines_with_or_without_a_last_newline() {
        assert_eq!(tail("a\nb\nc\n", 2).await, "b\nc\n");
        assert_eq!(tail("a\nb\nc", 1).await, "c");
        assert_eq!(tail("a\nb\n", 5).await, "a\nb\n");
        assert_eq!(tail("a\n", 0).await, "");
    }

    #[tokio::test]
    async fn long_lines_come_whole() {
        let line = "x".repeat(50_000) + "\n";
        assert_eq!(tail(&line.repeat(5), 3).await, line.repeat(3));
    }
}
