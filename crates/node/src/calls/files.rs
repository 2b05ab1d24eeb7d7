//! Lists and reads the files of an allocation.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::sync::Arc;
use std::time::Duration;

use yurta_model::{FileInfo, Origin, StreamFrame};
use yurta_rpc::{Channel, Error, Fault, FaultKind, ReadRange, Reply};

use super::refuse;
use crate::alloc::Alloc;
use crate::os::beneath::{Found, OpenError};
use crate::os::blocking;
use crate::os::watcher::Watcher;

const CHUNK_BYTES: u64 = 64 << 10;
const MAX_ENTRIES: usize = 100_000;
/// How often a reader that follows hears that the stream is alive.
const HEARTBEAT: Duration = Duration::from_secs(10);

pub(super) fn fault(path: &str, error: OpenError) -> Fault {
    let kind = match &error {
        OpenError::Escapes | OpenError::Hidden => FaultKind::Forbidden,
        OpenError::TooDeep | OpenError::NotAFile => FaultKind::Invalid,
        OpenError::Io(error) => match error.kind() {
            ErrorKind::NotFound => FaultKind::NotFound,
            ErrorKind::PermissionDenied => FaultKind::Forbidden,
            ErrorKind::NotADirectory | ErrorKind::InvalidInput | ErrorKind::InvalidFilename => {
                FaultKind::Invalid
            }
            _ => FaultKind::Internal,
        },
    };
    Fault::new(kind, format!("cannot read {path:?}: {error}"))
}

/// Finds `path` and works on it, off the async threads.
pub(super) async fn with<T: Send + 'static>(
    alloc: &Alloc,
    path: &str,
    work: impl FnOnce(Found) -> Result<T, OpenError> + Send + 'static,
) -> Reply<T> {
    let (folder, owned) = (alloc.folder.clone(), path.to_owned());
    blocking(move || work(folder.find(&owned)?)).await.map_err(|error| fault(path, error))
}

pub(super) async fn list(alloc: &Alloc, path: String) -> Reply<Vec<FileInfo>> {
    with(alloc, &path, |found| {
        let mut all: Vec<_> =
            found.entries()?.take(MAX_ENTRIES + 1).map(|(name, it)| info(name, &it)).collect();
        if all.len() > MAX_ENTRIES {
            return Err(io::Error::new(
                ErrorKind::InvalidInput,
                format!("it has over {MAX_ENTRIES} entries"),
            )
            .into());
        }
        all.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(all)
    })
    .await
}

pub(super) async fn stat(alloc: &Alloc, path: String) -> Reply<FileInfo> {
    let name = path.rsplit('/').find(|name| !name.is_empty()).map_or(alloc.id.to_string(), str::to_owned);
    with(alloc, &path, |found| {
        let mut head = [0; 512];
        let length = found.open().and_then(|file| Ok(file.read_at(&mut head, 0)?)).unwrap_or_default();
        let content_type =
            match head.iter().take(length).all(|byte| *byte >= b' ' || b"\t\n\r\x1b".contains(byte)) {
                true if length > 0 && name.ends_with(".json") => "application/json",
                true if length > 0 => "text/plain; charset=utf-8",
                _ => "application/octet-stream",
            };
        Ok(FileInfo { content_type: content_type.to_owned(), ..info(name, &found.metadata()?) })
    })
    .await
}

fn info(name: String, metadata: &Metadata) -> FileInfo {
    let kind = metadata.file_type();
    let kinds =
        [(kind.is_dir(), 'd'), (kind.is_symlink(), 'L'), (kind.is_fifo(), 'p'), (kind.is_socket(), 'S')];
    let first = kinds.into_iter().find_map(|(is, letter)| is.then_some(letter)).unwrap_or('-');
    let rights = "rwxrwxrwx".chars().zip((0..9).rev());
    let rights = rights.map(|(letter, bit)| if metadata.mode() & (1 << bit) == 0 { '-' } else { letter });
    FileInfo {
        name,
        is_dir: kind.is_dir(),
        size: metadata.len(),
        file_mode: std::iter::once(first).chain(rights).collect(),
        mod_time: metadata.modified().ok().map(Into::into),
        content_type: String::new(),
    }
}

/// Where a range begins in `length` bytes.
pub(super) fn start_of(range: ReadRange, length: u64) -> u64 {
    match range.origin {
        Origin::Start => range.offset.min(length),
        Origin::End => length.saturating_sub(range.offset),
    }
}

/// A place in an open file.
pub(super) struct Cursor {
    pub(super) file: Arc<File>,
    pub(super) path: String,
    pub(super) offset: u64,
}

/// The sending end of a read.
pub(super) struct Stream {
    channel: Channel,
    /// How many more bytes the reader wants.
    pub(super) wanted: u64,
}

impl Stream {
    pub(super) async fn open(mut channel: Channel, range: ReadRange) -> Result<Self, Error> {
        channel.send(&Reply::Ok(())).await?;
        Ok(Self { channel, wanted: range.limit.unwrap_or(u64::MAX) })
    }

    pub(super) async fn fail(&mut self, fault: Fault) -> Result<(), Error> {
        self.wanted = 0;
        self.channel.send(&Reply::<StreamFrame>::Err(fault)).await
    }

    /// Sends all from the cursor to the file's end.
    pub(super) async fn copy(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        while self.wanted > 0 {
            let (file, offset, most) = (cursor.file.clone(), cursor.offset, self.wanted.min(CHUNK_BYTES));
            let read = blocking(move || {
                let mut data = vec![0; most as usize];
                let length = file.read_at(&mut data, offset)?;
                data.truncate(length);
                Ok(data)
            });
            let data = match read.await {
                Ok(data) if data.is_empty() => break,
                Ok(data) => bytes::Bytes::from(data),
                Err(error) => return self.fail(fault(&cursor.path, error)).await,
            };
            cursor.offset += data.len() as u64;
            self.wanted -= data.len() as u64;
            let frame =
                StreamFrame { data, file: cursor.path.clone(), offset: cursor.offset, ..Default::default() };
            self.channel.send(&Reply::Ok(frame)).await?;
        }
        Ok(())
    }

    async fn tell(&mut self, cursor: &Cursor, event: &str) -> Result<(), Error> {
        let frame =
            StreamFrame { file: cursor.path.clone(), file_event: event.to_owned(), ..Default::default() };
        self.channel.send(&Reply::Ok(frame)).await
    }

    /// Waits for `news`, or for a while. It fails if the reader leaves meanwhile.
    pub(super) async fn idle(&mut self, news: impl Future<Output = ()>) -> Result<(), Error> {
        tokio::select! {
            () = news => Ok(()),
            _ = self.channel.receive::<()>() => Err(Error::Closed),
            () = tokio::time::sleep(HEARTBEAT) => self.channel.send(&Reply::Ok(StreamFrame::default())).await,
        }
    }
}

pub(super) async fn read(
    alloc: &Alloc,
    path: String,
    range: ReadRange,
    channel: Channel,
) -> Result<(), Error> {
    let (length, file) = match with(alloc, &path, |found| Ok((found.metadata()?.len(), found.open()?))).await
    {
        Ok(opened) => opened,
        Err(fault) => return refuse(channel, fault).await,
    };
    let mut watcher = range.follow.then(|| Watcher::of(&file));
    let mut cursor = Cursor { file: Arc::new(file), path, offset: start_of(range, length) };
    let mut stream = Stream::open(channel, range).await?;
    loop {
        stream.copy(&mut cursor).await?;
        let Some(watcher) = watcher.as_mut().filter(|_| stream.wanted > 0) else { return Ok(()) };
        let metadata = cursor.file.metadata()?;
        if metadata.nlink() == 0 {
            return stream.tell(&cursor, "file deleted").await;
        } else if metadata.len() < cursor.offset {
            cursor.offset = 0;
            stream.tell(&cursor, "file truncated").await?;
        } else {
            stream.idle(watcher.changed()).await?;
        }
    }
}
