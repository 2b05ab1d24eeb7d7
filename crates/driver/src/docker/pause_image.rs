//! An image whose one program sleeps forever. It is made on the spot, so a group's network needs no registry.

use std::io;

use bollard::Docker;
use bollard::query_parameters::CreateImageOptions;
use futures::TryStreamExt;
use tokio::sync::Mutex;

use super::engine::failed;
use super::images;
use crate::DriverError;

/// The tag must change whenever the program does.
const IMAGE: &str = "yurta-pause:1";
pub(super) const PROGRAM: &str = "/pause";

/// `push 34; pop rax; syscall; jmp` back: `pause` in a loop.
const X86_64: [u8; 7] = [0x6a, 0x22, 0x58, 0x0f, 0x05, 0xeb, 0xf9];
/// `mov x0` to `x3, 0; mov x8, 73; svc 0; b` back: `ppoll` of nothing in a loop, as there is no `pause`.
const AARCH64: [u32; 7] =
    [0xd280_0000, 0xd280_0001, 0xd280_0002, 0xd280_0003, 0xd280_0928, 0xd400_0001, 0x17ff_fffa];

/// Imports the image unless the engine has it, and returns its name.
pub(super) async fn obtain(docker: &Docker) -> Result<&'static str, DriverError> {
    // A second import would take the name from the first, and leave that image behind.
    static IMPORTING: Mutex<()> = Mutex::const_new(());
    let _turn = IMPORTING.lock().await;
    if images::find(docker, IMAGE).await?.is_some() {
        return Ok(IMAGE);
    }
    let program = program(std::env::consts::ARCH).ok_or_else(|| {
        let advice = "a group's network needs an image on this kind of processor: set `infra_image` in the \
                      node's docker plugin block";
        DriverError::Invalid(advice.into())
    })?;
    let files = archive(&program).map_err(DriverError::unavailable("make the pause image"))?;
    let options =
        CreateImageOptions { from_src: Some("-".into()), repo: Some(IMAGE.into()), ..Default::default() };
    let reports = docker.create_image(Some(options), Some(bollard::body_full(files.into())), None);
    reports.try_for_each(|_| async { Ok(()) }).await.map_err(failed("import the pause image"))?;
    Ok(IMAGE)
}

fn archive(program: &[u8]) -> io::Result<Vec<u8>> {
    let mut header = tar::Header::new_ustar();
    header.set_mode(0o555);
    header.set_size(program.len() as u64);
    let mut files = tar::Builder::new(Vec::new());
    files.append_data(&mut header, PROGRAM.trim_start_matches('/'), program)?;
    files.into_inner()
}

/// A static ELF executable: a header, one segment that maps the whole file, and the code.
fn program(architecture: &str) -> Option<Vec<u8>> {
    const BASE: u64 = 0x40_0000;
    const HEADER: u64 = 64;
    const SEGMENT: u64 = 56;
    let (machine, code) = match architecture {
        "x86_64" => (62, X86_64.to_vec()),
        "aarch64" => (183, AARCH64.map(u32::to_le_bytes).concat()),
        _ => return None,
    };
    let length = HEADER + SEGMENT + code.len() as u64;
    // Each field is a value and its width in bytes.
    let fields: [&[(u64, usize)]; 6] = [
        // 64 bits, little-endian, version 1; padding.
        &[(2, 1), (1, 1), (1, 1), (0, 1), (0, 8)],
        // An executable, its machine, version 1, its entry, and where its segments and sections are.
        &[(2, 2), (machine, 2), (1, 4), (BASE + HEADER + SEGMENT, 8), (HEADER, 8), (0, 8)],
        // No flags, the sizes of the two headers, one segment, and no sections.
        &[(0, 4), (HEADER, 2), (SEGMENT, 2), (1, 2), (0, 6)],
        // The segment is loaded, readable and executable, from the start of the file.
        &[(1, 4), (5, 4), (0, 8)],
        &[(BASE, 8), (BASE, 8), (length, 8), (length, 8)],
        // Aligned for pages of up to 64 KiB.
        &[(0x1_0000, 8)],
    ];
    let headers =
        fields.concat().into_iter().flat_map(|(value, width)| value.to_le_bytes().into_iter().take(width));
    Some(b"\x7fELF".iter().copied().chain(headers).chain(code).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entry_point_is_where_the_code_begins() {
        for (architecture, first) in [("x86_64", [0x6a, 0x22, 0x58, 0x0f]), ("aarch64", [0, 0, 0x80, 0xd2])] {
            let file = program(architecture).unwrap();
            let field = |at: usize| u64::from_le_bytes(file[at..at + 8].try_into().unwrap()) as usize;
            let (entry, base, length) = (field(24), field(80), field(96));
            assert_eq!(file[entry - base..][..4], first);
            assert_eq!(length, file.len());
        }
        assert_eq!(program("riscv64"), None);
    }
}
