//! Functions on paths and, through the host, on files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Arguments, Blame, Function, Outcome, failed};
use crate::Value;
use crate::go::path::{base, clean, dir};
use crate::limits::{Limit, MAX_DEPTH};
use crate::render::clip;
use crate::value::normalised;

pub(super) const FUNCTIONS: &[Function] = &[
    ("abspath", 1..=1, abspath),
    ("basename", 1..=1, |a| Ok(base(&a.text(0)?).into())),
    ("dirname", 1..=1, |a| Ok(dir(&a.text(0)?).into())),
    ("file", 1..=1, file),
    ("filebase64", 1..=1, |a| Ok(BASE64_STANDARD.encode(read(&a)?).into())),
    ("fileexists", 1..=1, |a| access(&expanded(&a)?, |path| a.host.file_exists(path)).map(Value::Bool)),
    ("fileset", 2..=2, fileset),
    ("pathexpand", 1..=1, |a| Ok(expanded(&a)?.to_string_lossy().into_owned().into())),
];

fn abspath(arguments: Arguments<'_>) -> Outcome {
    let mut path = PathBuf::from(&*arguments.text(0)?);
    if path.is_relative() {
        path = arguments.host.working_folder().map_err(failed)?.join(path);
    }
    Ok(clean(&path.to_string_lossy()).into())
}

/// The first argument, with a leading `~` replaced by the home folder.
fn expanded(arguments: &Arguments<'_>) -> Outcome<PathBuf> {
    let path = arguments.text(0)?;
    match path.strip_prefix('~') {
        None => Ok(PathBuf::from(&*path)),
        Some(rest) if rest.is_empty() || rest.starts_with('/') => {
            Ok(clean(&format!("{}{rest}", arguments.host.home_folder().map_err(failed)?.display())).into())
        }
        Some(_) => Err("another user's home folder cannot be expanded").blame(0),
    }
}

fn access<T>(path: &Path, operation: impl FnOnce(&Path) -> std::io::Result<T>) -> Outcome<T> {
    operation(path)
        .map_err(|error| failed(format!("cannot read {}: {error}", clip(&path.to_string_lossy(), 200))))
}

const FILE_STEPS: usize = 50;

fn read(arguments: &Arguments<'_>) -> Outcome<Vec<u8>> {
    arguments.budget.work(FILE_STEPS)?;
    let most = arguments.budget.bytes_left() as u64 + 1;
    let bytes = access(&expanded(arguments)?, |path| arguments.host.read_file(path, most))?;
    arguments.budget.allocate(bytes.len())?;
    Ok(bytes)
}

fn file(arguments: Arguments<'_>) -> Outcome {
    let text = String::from_utf8(read(&arguments)?)
        .map_err(|_| "the file is not UTF-8 text; use `filebase64`")
        .blame(0)?;
    Ok(normalised(text).into())
}

fn fileset(arguments: Arguments<'_>) -> Outcome {
    const MAX_PATTERN_BYTES: usize = 256;
    let (root, pattern) = (PathBuf::from(&*arguments.text(0)?), clean(&arguments.text(1)?));
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(arguments.wrong(1, &format!("a pattern of at most {MAX_PATTERN_BYTES} bytes")));
    }
    arguments.budget.work(20 * FILE_STEPS)?;
    // The folders before the first wildcard need no search.
    let literal = pattern.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
    let start = literal.trim_end_matches(|c| c != '/');
    let deepest = if pattern.contains("**") { MAX_DEPTH } else { pattern.matches('/').count() };
    let files = files_under(&arguments, &root, start, deepest)?;
    let glob = globset::GlobBuilder::new(&pattern).literal_separator(true).build().blame(1)?;
    let glob = globset::GlobSet::builder().add(glob).build().blame(1)?;
    Ok(Value::Set(files.into_iter().filter(|file| glob.is_match(file)).map(Value::String).collect()))
}

/// The paths from `root` of the files under `start`, as far as those with `deepest` slashes.
fn files_under(
    arguments: &Arguments<'_>,
    root: &Path,
    start: &str,
    deepest: usize,
) -> Outcome<BTreeSet<String>> {
    let (mut files, mut folders) = (BTreeSet::new(), vec![start.to_owned()]);
    while let Some(folder) = folders.pop() {
        let entries = access(&root.join(&folder), |path| match arguments.host.list_folder(path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Vec::new()),
            other => other,
        })?;
        arguments.budget.work(FILE_STEPS + 4 * entries.len())?;
        for (name, is_folder) in entries {
            match (is_folder, folder.matches('/').count()) {
                (false, _) => files.extend([format!("{folder}{name}")]),
                (true, MAX_DEPTH..) => return Err(Limit::Depth.into()),
                (true, depth) => folders.extend((depth < deepest).then(|| format!("{folder}{name}/"))),
            }
        }
    }
    Ok(files)
}
