//! Puts this program where Terraform and OpenTofu look for providers.

use std::io;
use std::path::{Path, PathBuf};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The source `yurta/yurta` is short for an address on the registry of whichever program reads it.
const REGISTRIES: [&str; 2] = ["registry.terraform.io", "registry.opentofu.org"];

/// Copies `program` into a folder of providers, and gives the copies' paths.
pub(crate) fn install(program: &Path, plugins: &Path) -> io::Result<Vec<PathBuf>> {
    let copy = |registry: &&str| {
        let folder = plugins.join(registry).join("yurta/yurta").join(VERSION).join(platform());
        let target = folder.join(format!("terraform-provider-yurta_v{VERSION}"));
        std::fs::create_dir_all(&folder)?;
        // A rename replaces a copy that is running, and never leaves half of one.
        let partial = tempfile::NamedTempFile::new_in(&folder)?;
        std::fs::copy(program, &partial)?;
        partial.persist(&target)?;
        Ok(target)
    };
    REGISTRIES.iter().map(copy).collect()
}

/// This machine, in Go's words.
fn platform() -> String {
    let system = std::env::consts::OS.replace("macos", "darwin");
    let processor = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        other => other,
    };
    format!("{system}_{processor}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn installing_again_replaces_both_copies() {
        let folder = tempfile::tempdir().unwrap();
        let program = folder.path().join("program");
        for content in ["old", "new"] {
            std::fs::write(&program, content).unwrap();
            let copies = install(&program, &folder.path().join("plugins")).unwrap();
            let read: Vec<_> = copies.iter().map(|copy| std::fs::read_to_string(copy).unwrap()).collect();
            assert_eq!(read, [content, content]);
        }
    }
}
