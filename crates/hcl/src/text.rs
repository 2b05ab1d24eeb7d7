//! From the bytes of a file to its text. HCL and JSON are UTF-8, so any other encoding is named and not guessed at.

/// Why a file is not text.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotText {
    #[error(
        "it is not UTF-8 text, and starts as UTF-16 does: save it as UTF-8 (in PowerShell, with `Out-File -Encoding utf8`)"
    )]
    Wide,
    #[error("it is not UTF-8 text, since line {line} has the byte {byte:#04X}: save it as UTF-8")]
    Byte { line: usize, byte: u8 },
}

/// The text of a file, unchanged.
pub fn decode_text(bytes: Vec<u8>) -> Result<String, NotText> {
    // Without a byte-order mark, UTF-16 is valid UTF-8 that is full of zeros.
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [_, 0, _, 0, ..] | [0, _, 0, _, ..] = bytes[..] {
        return Err(NotText::Wide);
    }
    String::from_utf8(bytes).map_err(|error| {
        let (good, bad) = error.as_bytes().split_at(error.utf8_error().valid_up_to());
        let line = good.split(|byte| *byte == b'\n').count();
        NotText::Byte { line, byte: bad.first().copied().unwrap_or_default() }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_encoding_is_named() {
        for wide in [&b"\xff\xfea\0"[..], b"\xfe\xff\0a", b"a\0=\0", b"\0a\0="] {
            assert_eq!(decode_text(wide.into()), Err(NotText::Wide));
        }
        let latin = decode_text(b"a = 1\r\nb = \"caf\xe9\"".into()).unwrap_err();
        assert_eq!(
            latin.to_string(),
            "it is not UTF-8 text, since line 2 has the byte 0xE9: save it as UTF-8"
        );
        assert_eq!(decode_text("\u{feff}é\r\n".into()).unwrap(), "\u{feff}é\r\n");
    }
}
