//! Finds a task's program, from inside its root, where no link can lead to the host.

use std::fs;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::mount;
use crate::VolumeMount;

/// Looks where Nomad does, in its order.
pub(super) fn find(command: &str, volumes: &[VolumeMount]) -> Result<String, String> {
    let volumes = volumes.iter().map(|volume| Path::new("/").join(&volume.destination));
    let [own, system] = [["/local", "/"].as_slice(), &["/usr/local/bin", "/usr/bin", "/bin"]]
        .map(|folders| folders.iter().map(PathBuf::from));
    let mut places =
        own.chain(volumes).chain(system).map(|folder| folder.join(command.trim_start_matches('/')));
    let program = places.find(|path| path.is_file()).ok_or_else(|| {
        format!(
            "binary {command:?} could not be found in the task's folder, in its volumes or in what the node's \
             `chroot_env` lends it"
        )
    })?;
    // If this fails and matters, starting the program says so.
    let _ = make_executable(&program);
    Ok(program.to_string_lossy().into_owned())
}

/// Downloads and templates are seldom executable. A file outside the allocation's folder is left alone.
fn make_executable(program: &Path) -> io::Result<()> {
    let file = mount::open_trusted(program)?;
    let mount_of = |folder: &str| mount::open_trusted(folder.as_ref()).and_then(mount::id).ok();
    if ["/", "/local", "/alloc", "/tmp"].map(mount_of).contains(&Some(mount::id(&file)?)) {
        let same_file = format!("/proc/self/fd/{}", file.as_raw_fd());
        let mode = fs::metadata(&same_file)?.permissions().mode();
        fs::set_permissions(same_file, PermissionsExt::from_mode(mode | 0o111))?;
    }
    Ok(())
}
