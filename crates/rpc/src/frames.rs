//! Splits a channel's bytes into frames, each of which starts with its length.

use std::io;

use bytes::{Buf, BytesMut};
use tokio_util::codec::Decoder;

/// Twice the largest request body, so that any job that the API accepts can be sent on.
pub(crate) const MAX_FRAME_BYTES: usize = 64 << 20;

/// Unlike `LengthDelimitedCodec`, it takes memory for the bytes that arrive, not for those that are announced.
pub(crate) struct Frames;

impl Decoder for Frames {
    type Item = BytesMut;
    type Error = io::Error;

    fn decode(&mut self, bytes: &mut BytesMut) -> io::Result<Option<BytesMut>> {
        let Some((length, rest)) = bytes.split_first_chunk() else { return Ok(None) };
        let length = u32::from_be_bytes(*length) as usize;
        if length > MAX_FRAME_BYTES {
            let message = format!("a message is larger than the limit of {} MiB", MAX_FRAME_BYTES >> 20);
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        }
        Ok((rest.len() >= length).then_some(length).map(|length| {
            bytes.advance(size_of::<u32>());
            bytes.split_to(length)
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_announced_length_takes_no_memory() {
        let mut bytes = BytesMut::from(&b"\0\0\0\x01a\x04\0\0\0b"[..]);
        assert_eq!(Frames.decode(&mut bytes).unwrap().unwrap(), "a");
        assert_eq!(Frames.decode(&mut bytes).unwrap(), None);
        assert!(bytes.capacity() < 100);
        let error = Frames.decode(&mut BytesMut::from(&b"\x04\0\0\x01"[..])).unwrap_err();
        assert!(error.to_string().contains("64 MiB"));
    }
}
