//! The kinds of archive and compression.

use std::io::{self, BufRead, BufReader, Read};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

/// Four times what `xz -9` needs. The header of a file can ask for 4 GiB.
const XZ_MEMORY_KIB: u32 = 260 * 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Compression {
    None,
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Format {
    Tar(Compression),
    Zip,
    /// One compressed file.
    Single(Compression),
}

/// An extension comes before those that it ends in.
const NAMES: [(&str, Format); 14] = [
    ("tar", Format::Tar(Compression::None)),
    ("tar.gz", Format::Tar(Compression::Gzip)),
    ("tgz", Format::Tar(Compression::Gzip)),
    ("tar.bz2", Format::Tar(Compression::Bzip2)),
    ("tbz2", Format::Tar(Compression::Bzip2)),
    ("tar.xz", Format::Tar(Compression::Xz)),
    ("txz", Format::Tar(Compression::Xz)),
    ("tar.zst", Format::Tar(Compression::Zstd)),
    ("tzst", Format::Tar(Compression::Zstd)),
    ("zip", Format::Zip),
    ("gz", Format::Single(Compression::Gzip)),
    ("bz2", Format::Single(Compression::Bzip2)),
    ("xz", Format::Single(Compression::Xz)),
    ("zst", Format::Single(Compression::Zstd)),
];

/// The stem of a file's name, and the format that its extension stands for.
pub(crate) fn split_extension(name: &str) -> Option<(&str, Format)> {
    NAMES
        .iter()
        .find_map(|(extension, format)| Some((name.strip_suffix(extension)?.strip_suffix('.')?, *format)))
}

impl Format {
    /// The format that the `archive` option names or, without that option, the file's name does.
    pub(crate) fn choose(option: Option<&str>, name: &str) -> Option<Self> {
        let Some(given) = option.map(str::to_ascii_lowercase) else {
            return split_extension(name).map(|(_, format)| format);
        };
        let format = NAMES.iter().find(|(name, _)| *name == given).map(|(_, format)| *format);
        // Nomad does the same, even for `true`, and jobs have come to unpack such a file themselves.
        if format.is_none() && !["false", "f", "0"].contains(&given.as_str()) {
            tracing::warn!(
                file = name,
                archive = given,
                "`archive` names no format, so the artifact stays packed"
            );
        }
        format
    }
}

impl Compression {
    pub(crate) fn reader(self, file: std::fs::File) -> Box<dyn Read> {
        let input = BufReader::with_capacity(1 << 16, file);
        match self {
            Self::None => Box::new(input),
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
            Self::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(input, true, XZ_MEMORY_KIB)),
            Self::Zstd => Box::new(ZstdFrames { input, decoder: FrameDecoder::new() }),
        }
    }
}

/// The library's own reader ends after one frame, and does not compare checksums.
struct ZstdFrames<R> {
    input: R,
    decoder: FrameDecoder,
}

impl<R: BufRead> ZstdFrames<R> {
    fn next_frame(&mut self) -> io::Result<()> {
        match self.decoder.reset(&mut self.input) {
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length, ..
            })) => io::copy(&mut self.input.by_ref().take(length.into()), &mut io::sink()).map(drop),
            other => other.map_err(io::Error::other),
        }
    }
}

impl<R: BufRead> Read for ZstdFrames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.decoder.can_collect() == 0 {
            if !self.decoder.is_finished() {
                let step = BlockDecodingStrategy::UptoBlocks(1);
                self.decoder.decode_blocks(&mut self.input, step).map_err(io::Error::other)?;
                continue;
            }
            let stated = self.decoder.get_checksum_from_data();
            if stated.is_some() && stated != self.decoder.get_calculated_checksum() {
                return Err(io::Error::other("a zstd frame does not match its checksum"));
            }
            if self.input.fill_buf()?.is_empty() {
                return Ok(0);
            }
            self.next_frame()?;
        }
        self.decoder.read(buffer)
    }
}
