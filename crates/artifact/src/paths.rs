//! Decides, from names alone, whether a path stays where it must.

use std::path::{Component, Path, PathBuf};

use crate::error::{Cause, Result};

/// The most levels of folders in an artifact. Each holds a descriptor open while it is placed.
pub(crate) const MAX_DEPTH: usize = 128;

/// `path` with nothing but names in it. A leading `/` is dropped, and a `..` may not climb above the start.
pub(crate) fn inside(path: &Path) -> Result<PathBuf> {
    let mut clean = PathBuf::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => clean.push(name),
            Component::ParentDir if !clean.pop() => return Err(Cause::Escapes(format!("the path {path:?}"))),
            _ => {}
        }
    }
    if clean.components().count() > MAX_DEPTH {
        return Err(too_deep());
    }
    Ok(clean)
}

pub(crate) fn too_deep() -> Cause {
    Cause::Content(format!("it has more than {MAX_DEPTH} levels of folders"))
}

/// Where `written` is from the allocation's folder. It starts at the task's, unless it spells out the former.
pub(crate) fn destination(written: &str, alloc_dir: &Path, task_dir: &Path) -> Result<PathBuf> {
    let path = match Path::new(written).strip_prefix(alloc_dir) {
        Ok(path) => Some(path.to_owned()),
        Err(_) => {
            task_dir.strip_prefix(alloc_dir).ok().map(|task| task.join(written.trim_start_matches('/')))
        }
    };
    path.and_then(|path| inside(&path).ok())
        .ok_or_else(|| Cause::Escapes(format!("the destination {written:?}")))
}

/// Whether a symbolic link in a real folder, `depth` levels down, leads to no place above the top.
///
/// A `..` after a name is refused: that name may be a link, and the `..` then starts somewhere else.
pub(crate) fn link_stays(target: &Path, depth: usize) -> bool {
    let parts = || target.components().filter(|part| *part != Component::CurDir);
    let climbs = parts().take_while(|part| *part == Component::ParentDir).count();
    climbs <= depth && parts().skip(climbs).all(|part| matches!(part, Component::Normal(_)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_destination_starts_at_the_task_and_stays_in_the_allocation() {
        let find = |written| destination(written, "/a/1".as_ref(), "/a/1/web".as_ref()).ok();
        assert_eq!(find("local/"), Some("web/local".into()));
        assert_eq!(find("/etc/x"), Some("web/etc/x".into()));
        assert_eq!(find("../alloc/./data"), Some("alloc/data".into()));
        assert_eq!(find("/a/1/alloc/data"), Some("alloc/data".into()));
        assert_eq!([find("../../2"), find("/a/1/../2"), find("local/../../..")], [None, None, None]);
    }

    #[test]
    fn a_link_climbs_only_at_its_start() {
        let stays = |target: &str| link_stays(target.as_ref(), 2);
        assert!(["a", "./a/b", "../../a", "."].into_iter().all(stays));
        assert!(!["/a", "../../..", "a/../b"].into_iter().any(stays));
    }
}
