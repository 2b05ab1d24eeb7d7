//! The file of `operator snapshot save`, and the state that it and a server's own snapshot hold.
//!
//! No mutation survives a checksum, so the state is decoded directly.
#![no_main]

use std::io::Cursor;

use serde::de::IgnoredAny;
use yurta_state::State;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    drop(yurta_backup::unpack(input).map(|(meta, _)| meta.readable().is_ok()));

    // In a server's snapshot, a position in the log comes first.
    let mut rest = Cursor::new(input);
    let Ok(IgnoredAny) = rmp_serde::from_read(&mut rest) else { return };
    if let Ok(state) = State::decode(&mut rest) {
        let mut again = Vec::new();
        state.encode(&mut again).unwrap();
        State::decode(&mut again.as_slice()).unwrap();
    }
});
