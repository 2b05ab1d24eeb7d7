//! Go strings are bytes, and templates do write binary files (`base64Decode` of a key store).
//!
//! Inside this crate a string is UTF-8 in which each byte that is not valid UTF-8 is stood in for by one of
//! the last 128 private-use characters. Real characters of that range are stood in for byte by byte, so
//! every sequence of bytes survives the round trip.

use std::borrow::Cow;

const BASE: u32 = 0x10_FF00;

/// The byte that a character stands in for, if it is a stand-in.
pub(crate) fn raw_byte(c: char) -> Option<u8> {
    u8::try_from(u32::from(c).checked_sub(BASE)?).ok().filter(|byte| !byte.is_ascii())
}

fn stand_ins(bytes: &[u8]) -> impl Iterator<Item = char> {
    bytes.iter().filter_map(|byte| char::from_u32(BASE + u32::from(*byte)))
}

/// Every stand-in starts with this byte in UTF-8.
const LEAD: u8 = 0xF4;

pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    if let (false, Ok(text)) = (bytes.contains(&LEAD), str::from_utf8(bytes)) {
        return text.into();
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match raw_byte(c) {
                Some(_) => text.extend(stand_ins(c.encode_utf8(&mut [0; 4]).as_bytes())),
                None => text.push(c),
            }
        }
        text.extend(stand_ins(chunk.invalid()));
    }
    text.into()
}

pub(crate) fn encode(text: &str) -> Cow<'_, [u8]> {
    if !text.as_bytes().contains(&LEAD) {
        return text.as_bytes().into();
    }
    let mut bytes = Vec::new();
    for c in text.chars() {
        match raw_byte(c) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes.into()
}
