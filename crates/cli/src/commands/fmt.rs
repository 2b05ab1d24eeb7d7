//! `yurta fmt`.

use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::arguments::boolean;
use crate::console::{self, note, say};
use crate::error::{Error, Exit, Result};
use crate::flags::General;
use crate::{Style, exit, input};

#[derive(Debug, clap::Args)]
#[command(after_help = "Exits 1 if a file has a mistake, or with -check if one is not formatted.")]
pub(super) struct Fmt {
    /// Files, folders of .nomad and .hcl files, or - for standard input
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Change nothing, and only say by the exit code whether anything would be changed
    #[arg(long)]
    check: bool,
    /// Name the files that are not formatted [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = boolean)]
    list: Option<bool>,
    /// Also go into the folders inside a folder
    #[arg(long)]
    recursive: bool,
    /// Overwrite the files; with neither this nor -list, print them [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = boolean)]
    write: Option<bool>,
}

impl Fmt {
    pub(super) fn run(self) -> Exit {
        let style = General::default().colours().diagnostics();
        let mut code = exit::SUCCESS;
        for path in &self.paths {
            for file in self.files(path)? {
                match self.format(&file, style) {
                    Ok(differs) if !(differs && self.check) => continue,
                    Ok(_) => {}
                    Err(error @ Error::Console(_)) => return Err(error),
                    Err(error) => note(error.report()),
                }
                code = exit::FAILURE;
            }
        }
        Ok(code)
    }

    fn files(&self, path: &Path) -> Result<Vec<PathBuf>> {
        if !path.is_dir() {
            return Ok(vec![path.to_owned()]);
        }
        let files = input::files_in(path, self.recursive)?.into_iter();
        let files = files.filter(|file| file.extension().is_some_and(|it| it == "nomad" || it == "hcl"));
        Ok(files.map(|file| file.strip_prefix(".").map_or(file.clone(), Path::to_owned)).collect())
    }

    /// Says whether the file was not formatted.
    fn format(&self, file: &Path, style: Style) -> Result<bool> {
        let name = file.to_string_lossy();
        let text = input::read_text(&name)?;
        let formatted =
            yurta_hcl::format(input::display_name(&name), &text, style).map_err(Error::Invalid)?;
        let differs = formatted != text;
        let [list, write] = [self.list, self.write].map(|flag| flag.unwrap_or(true) && name != "-");
        if differs && write && !self.check {
            replace(file, &formatted).map_err(|source| Error::File {
                action: "write",
                path: name.to_string(),
                source,
            })?;
        }
        if differs && list {
            say(&name)?;
        }
        if !(list || write || self.check) {
            console::write(io::stdout(), formatted.as_bytes())?;
        }
        Ok(differs)
    }
}

/// Writes beside the file and then renames, so that a full disk cannot leave half of it.
fn replace(file: &Path, text: &str) -> io::Result<()> {
    let file = file.canonicalize()?;
    // Opening it for writing is what tells whether this user may change it.
    let old = std::fs::File::options().write(true).open(&file)?.metadata()?;
    let mut new = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(&file))?;
    new.write_all(text.as_bytes())?;
    // Only root may give a file away. For anyone else it becomes their own, as with most editors.
    let _ = std::os::unix::fs::fchown(&new, Some(old.uid()), Some(old.gid()));
    new.as_file().set_permissions(old.permissions())?;
    new.persist(&file).map(drop).map_err(|failure| failure.error)
}
