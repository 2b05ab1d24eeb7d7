//! The snapshot file: a magic word, a format version, a position in the log, the state, and a SHA-256 of all that.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Seek, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use aws_lc_rs::digest::{Context, SHA256, SHA256_OUTPUT_LEN};
use yurta_state::State;

use super::files::{draft_of, private_file, write_atomically};
use super::records::PositionRecord;
use crate::consensus::{Snapshot, SnapshotMeta};
use crate::{StorageError, lock};

const MAGIC: [u8; 8] = *b"yurtasnp";
const FORMAT: u32 = 1;
const BUFFER_BYTES: usize = 64 << 10;
const UNSYNCED_BYTES: usize = 8 << 20;

/// Keeps the newest snapshot.
#[derive(Clone)]
pub(crate) struct Snapshots {
    path: PathBuf,
    /// Held while the file is being replaced.
    writing: Arc<Mutex<()>>,
}

impl Snapshots {
    pub(super) fn at(path: PathBuf) -> Self {
        // A crash may have left a large draft. If it cannot be removed, the next snapshot overwrites it.
        drop(fs::remove_file(draft_of(&path)));
        Self { path, writing: Arc::default() }
    }

    /// The size of the newest snapshot, or zero.
    pub(crate) fn size(&self) -> u64 {
        self.path.metadata().map_or(0, |file| file.len())
    }

    /// Checks and reads the newest snapshot, which must reach at least to the end of what the log has `purged`.
    pub(crate) fn load(&self, purged: Option<u64>) -> Result<(SnapshotMeta, State), StorageError> {
        let loaded = self.open()?.map(|file| self.read(&file)).transpose()?;
        let (meta, state) = loaded.unwrap_or_default();
        if meta.last_log_id.map(|id| id.index) < purged {
            return Err(StorageError::damaged(
                &self.path,
                "it is missing, or older than the start of the log",
            ));
        }
        Ok((meta, state))
    }

    /// Opens the newest snapshot, without reading its state.
    pub(crate) fn newest(&self) -> Result<Option<Snapshot>, StorageError> {
        let Some(mut file) = self.open()? else { return Ok(None) };
        let mut reader = BufReader::new(&file);
        self.read_format(&mut reader)?;
        let meta = self.read_position(&mut reader)?;
        file.rewind().map_err(StorageError::at(&self.path))?;
        Ok(Some(Snapshot { meta, snapshot: file }))
    }

    /// Streams `state` to disk, unless a later snapshot is there already. Returns the newest.
    pub(crate) fn save(&self, meta: &SnapshotMeta, state: &State) -> Result<Snapshot, StorageError> {
        let _writing = lock(&self.writing);
        if let Some(newest) = self.newest()?.filter(|newest| newest.meta.last_log_id > meta.last_log_id) {
            return Ok(newest);
        }
        write_atomically(&self.path, |file| write(file, meta, state))?;
        self.newest()?.ok_or_else(|| StorageError::damaged(&self.path, "it vanished after it was written"))
    }

    /// Checks and reads a snapshot file.
    pub(crate) fn read(&self, file: &File) -> Result<(SnapshotMeta, State), StorageError> {
        self.check(file)?;
        let mut reader = BufReader::with_capacity(BUFFER_BYTES, file);
        self.read_format(&mut reader)?;
        let meta = self.read_position(&mut reader)?;
        Ok((meta, State::decode(&mut reader).map_err(|error| StorageError::damaged(&self.path, error))?))
    }

    /// Checks a snapshot file's format and checksum.
    pub(crate) fn check(&self, file: &File) -> Result<(), StorageError> {
        let mut reader = BufReader::with_capacity(BUFFER_BYTES, file);
        self.read_format(&mut reader)?;
        if !is_intact(&mut reader).map_err(StorageError::at(&self.path))? {
            return Err(StorageError::damaged(&self.path, "its checksum does not match"));
        }
        Ok(())
    }

    /// A file without a name, to receive a snapshot in.
    pub(crate) fn scratch(&self) -> Result<File, StorageError> {
        let path = self.path.with_added_extension(uuid::Uuid::new_v4().to_string());
        private_file(&path)
            .and_then(|file| fs::remove_file(&path).map(|()| file))
            .map_err(StorageError::at(&path))
    }

    fn open(&self) -> Result<Option<File>, StorageError> {
        match File::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            opened => opened.map(Some).map_err(StorageError::at(&self.path)),
        }
    }

    fn read_format(&self, reader: &mut BufReader<&File>) -> Result<(), StorageError> {
        reader.rewind().map_err(StorageError::at(&self.path))?;
        let (mut magic, mut format) = ([0; MAGIC.len()], [0; 4]);
        match reader.read_exact(&mut magic).and_then(|()| reader.read_exact(&mut format)) {
            Ok(()) if magic == MAGIC => {
                StorageError::unless_known(&self.path, u32::from_be_bytes(format), FORMAT)
            }
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => {
                Err(StorageError::at(&self.path)(error))
            }
            _ => Err(StorageError::damaged(&self.path, "it does not start as a snapshot does")),
        }
    }

    fn read_position(&self, reader: impl Read) -> Result<SnapshotMeta, StorageError> {
        let record: PositionRecord =
            rmp_serde::from_read(reader).map_err(|error| StorageError::damaged(&self.path, error))?;
        record.restore().map_err(|error| StorageError::damaged(&self.path, error))
    }
}

fn write(file: &mut File, meta: &SnapshotMeta, state: &State) -> io::Result<()> {
    let mut writer =
        BufWriter::with_capacity(BUFFER_BYTES, Hashing::new(Paced { file: &*file, unsynced: 0 }));
    writer.write_all(&MAGIC)?;
    writer.write_all(&FORMAT.to_be_bytes())?;
    writer.write_all(&rmp_serde::to_vec_named(&PositionRecord::new(meta)).map_err(io::Error::other)?)?;
    state.encode(&mut writer)?;
    let digest = writer.into_inner().map_err(|error| error.into_error())?.hash.finish();
    file.write_all(digest.as_ref())
}

fn is_intact(reader: &mut BufReader<&File>) -> io::Result<bool> {
    let Some(length) = reader.get_ref().metadata()?.len().checked_sub(SHA256_OUTPUT_LEN as u64) else {
        return Ok(false);
    };
    reader.rewind()?;
    let mut hashing = Hashing::new(io::sink());
    io::copy(&mut reader.by_ref().take(length), &mut hashing)?;
    let mut expected = [0; SHA256_OUTPUT_LEN];
    reader.read_exact(&mut expected)?;
    Ok(hashing.hash.finish().as_ref() == expected)
}

/// Syncs as it goes. A sync of the log can have to wait for all that other files have left unwritten.
struct Paced<'a> {
    file: &'a File,
    unsynced: usize,
}

impl Write for Paced<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsynced >= UNSYNCED_BYTES {
            self.flush()?;
        }
        self.file.write(bytes).inspect(|written| self.unsynced += written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unsynced = 0;
        self.file.sync_data()
    }
}

/// Hashes what passes through it.
struct Hashing<W> {
    inner: W,
    hash: Context,
}

impl<W> Hashing<W> {
    fn new(inner: W) -> Self {
        Self { inner, hash: Context::new(&SHA256) }
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner.write_all(bytes)?;
        self.hash.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
