//! The steps of a fetch: download, verify, unpack, place.

use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::StatusCode;
use tokio_util::sync::CancellationToken;
use yurta_config::ArtifactConfig;
use yurta_job::{Artifact, ArtifactMode};

use crate::checksum::{Checksum, Expected};
use crate::error::{Cause, Error, Result, doing, invalid};
use crate::format::{Format, split_extension};
use crate::http::{self, Environment, Http};
use crate::place::Placer;
use crate::source::{Origin, Source};
use crate::work::Work;
use crate::{paths, unpack};

/// One `artifact` block of one task.
pub struct Request {
    /// The block, with its variables replaced. A destination may spell out `alloc_dir`.
    pub artifact: Artifact,
    /// The folder that nothing may leave.
    pub alloc_dir: PathBuf,
    /// Where the destination starts, inside `alloc_dir`.
    pub task_dir: PathBuf,
    /// A folder that no task can reach, made if it is missing. On the file system of `alloc_dir`, it saves a copy.
    pub work_dir: PathBuf,
    /// The user and group IDs of the task, for `chown`.
    pub user: Option<(u32, u32)>,
}

/// Puts an artifact at its destination. Nothing gets there until all of it is verified and unpacked.
///
/// Dropping the future ends the work and removes what was downloaded.
pub async fn fetch(request: Request, limits: &ArtifactConfig) -> Result<(), Error> {
    let source = Source::parse(&request.artifact.getter_source, &request.artifact.getter_options);
    let source = source.map_err(|cause| Error { shown: "the artifact".into(), cause })?;
    let shown = source.shown.clone();
    run(source, request, limits.clone()).await.map_err(|cause| Error { shown, cause })
}

async fn run(mut source: Source, request: Request, limits: ArtifactConfig) -> Result<()> {
    let destination =
        paths::destination(&request.artifact.relative_dest, &request.alloc_dir, &request.task_dir)?;
    let wanted = wanted(&source, request.artifact.getter_mode)?;
    warn_of_unused(&source, wanted, &request.artifact);
    let abandoned = CancellationToken::new();
    let _on_drop = abandoned.clone().drop_guard();
    let work = Work::create(request.work_dir.clone(), abandoned).await?;
    let (key, timeout) = match source.origin {
        Origin::Http(_) => ("http_read_timeout", limits.http_read_timeout),
        Origin::Git(_) => ("git_timeout", limits.git_timeout),
        Origin::S3(_) => ("s3_timeout", limits.s3_timeout),
    };
    let after = timeout.unwrap_or(Duration::MAX);
    let download =
        tokio::time::timeout(after, download(&mut source, wanted, &request.artifact, &limits, &work));
    let (staged, checksum) = download.await.map_err(|_| Cause::TimedOut { key, after })??;
    work.blocking(move |work| {
        if let (Staged::File(file), Some(checksum)) = (&staged, checksum) {
            checksum.verify(file, work)?;
        }
        let owner = request.user.filter(|_| request.artifact.chown);
        // Nomad takes an archive with such links, and refuses a repository.
        let drops_links = source.format.is_some();
        let placer = Placer { alloc_dir: &request.alloc_dir, owner, drops_links, work };
        match (request.artifact.getter_mode, open(staged, &source, &limits, work)?) {
            (ArtifactMode::File, Staged::File(file)) => placer.file(&file, &destination),
            (ArtifactMode::File, Staged::Folder(folder)) => placer.file(&only_file(&folder)?, &destination),
            (_, Staged::File(file)) => placer.file(&file, &destination.join(file_name(&source)?)),
            (_, Staged::Folder(folder)) => placer.folder(&folder, &destination),
        }
    })
    .await
}

/// What to ask the origin for.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    File,
    Folder,
    /// An S3 object or, if there is none, a prefix.
    Either,
}

/// Something in the work folder.
enum Staged {
    File(PathBuf),
    Folder(PathBuf),
}

fn wanted(source: &Source, mode: ArtifactMode) -> Result<Wanted> {
    let wanted = match (&source.origin, mode) {
        _ if source.format.is_some() => Wanted::File,
        (Origin::Http(_), ArtifactMode::Dir) => {
            return Err(invalid("`mode = \"dir\"` needs an archive over HTTP; name its format in `archive`"));
        }
        (Origin::Http(_), _) | (_, ArtifactMode::File) => Wanted::File,
        (Origin::Git(_), _) | (_, ArtifactMode::Dir) => Wanted::Folder,
        (Origin::S3(location), _) if location.is_prefix() || source.subdir.is_some() => Wanted::Folder,
        (Origin::S3(_), _) if source.checksum.is_some() => Wanted::File,
        (Origin::S3(_), _) => Wanted::Either,
    };
    match wanted {
        Wanted::Folder if source.checksum.is_some() => {
            Err(invalid("`checksum` applies to one file, and this source is a folder"))
        }
        Wanted::File if source.format.is_none() && source.subdir.is_some() => {
            Err(invalid("`//` picks a folder of an archive or a repository, and this source is one file"))
        }
        Wanted::File if matches!(&source.origin, Origin::S3(location) if location.is_prefix()) => {
            Err(invalid("one file is asked for, and this source is a folder"))
        }
        wanted => Ok(wanted),
    }
}

/// Nomad accepts these, so a job that has them must still run.
fn warn_of_unused(source: &Source, wanted: Wanted, artifact: &Artifact) {
    if !artifact.getter_headers.is_empty() && !matches!(source.origin, Origin::Http(_)) {
        tracing::warn!(source = source.shown, "an artifact's `headers` have no effect on git and S3");
    }
    let has_names = wanted == Wanted::Folder || matches!(source.format, Some(Format::Tar(_) | Format::Zip));
    if source.filename.is_some() && (has_names || artifact.getter_mode == ArtifactMode::File) {
        tracing::warn!(
            source = source.shown,
            "an artifact's `filename` has no effect on a folder or in file mode"
        );
    }
}

async fn download(
    source: &mut Source,
    wanted: Wanted,
    artifact: &Artifact,
    limits: &ArtifactConfig,
    work: &Work,
) -> Result<(Staged, Option<Checksum>)> {
    let names = limits.set_environment_variables.iter();
    let environment: Environment =
        names.filter_map(|name| Some((name.clone(), std::env::var(name).ok()?))).collect();
    let (insecure, settings) = (artifact.getter_insecure, (limits.clone(), environment.clone()));
    let mut http = work.blocking(move |_| Http::new(insecure, &settings.0, &settings.1)).await?;
    let headers = http::headers(&artifact.getter_headers)?;
    let checksum = match &source.checksum {
        None => None,
        Some(Expected::Given(checksum)) => Some(checksum.clone()),
        Some(Expected::Listed(url)) => {
            let home = if let Origin::Http(home) = &source.origin { home } else { url };
            let list = async { http::text(http.get(url.clone(), home, &headers).await?).await }.await;
            let list =
                list.map_err(|cause| Cause::Network(format!("cannot get the checksum file: {cause}")))?;
            Some(Checksum::find(&list, &source.name)?)
        }
    };
    let path = work.path("download");
    let staged = match &mut source.origin {
        Origin::Http(url) => {
            let response = http.get(url.clone(), url, &headers).await?;
            http.save(response, &path).await.map(|()| Staged::File(path))?
        }
        Origin::Git(repository) if wanted == Wanted::File => {
            repository.drop_file_name();
            repository.clone_to(&path, insecure, &environment, work).await?;
            let file = path.join(&source.name);
            if !tokio::fs::symlink_metadata(&file).await.is_ok_and(|found| found.is_file()) {
                return Err(Cause::Content(format!("the repository has no file {:?}", source.name)));
            }
            Staged::File(file)
        }
        Origin::Git(repository) => {
            repository.clone_to(&path, insecure, &environment, work).await.map(|()| Staged::Folder(path))?
        }
        Origin::S3(location) => {
            location.complete(&environment);
            download_s3(location, wanted, &mut http, path).await?
        }
    };
    Ok((staged, checksum))
}

async fn download_s3(
    from: &crate::s3::Location,
    wanted: Wanted,
    http: &mut Http,
    path: PathBuf,
) -> Result<Staged> {
    if wanted == Wanted::Folder {
        return from.save_prefix(http, &path).await.map(|()| Staged::Folder(path));
    }
    // The object is tried first, since many policies allow reading but not listing.
    match from.save_object(http, &path).await {
        Err(missing @ Cause::Status { status: StatusCode::NOT_FOUND | StatusCode::FORBIDDEN, .. })
            if wanted == Wanted::Either =>
        {
            match from.save_prefix(http, &path).await {
                Err(_) if !tokio::fs::try_exists(&path).await.unwrap_or_default() => Err(missing),
                other => other.map(|()| Staged::Folder(path)),
            }
        }
        other => other.map(|()| Staged::File(path)),
    }
}

/// Unpacks an archive, and narrows a folder to the part that the source names.
fn open(staged: Staged, source: &Source, limits: &ArtifactConfig, work: &Work) -> Result<Staged> {
    let folder = match (staged, source.format) {
        (Staged::File(file), Some(format)) => {
            let folder = work.path("unpacked");
            let single = if let Format::Single(_) = format { file_name(source)? } else { PathBuf::new() };
            unpack::unpack(&file, format, &folder, &single, limits, work)?;
            folder
        }
        (Staged::Folder(folder), _) => folder,
        (file, None) => return Ok(file),
    };
    source
        .subdir
        .iter()
        .flatten()
        .try_fold(folder, |folder, part| pick(&folder, part.as_ref()))
        .map(Staged::Folder)
}

/// The name of a source that is one file, without the extension of a compression that is undone.
fn file_name(source: &Source) -> Result<PathBuf> {
    let stem = split_extension(&source.name).filter(|(_, format)| Some(*format) == source.format);
    let name = stem.map_or(source.name.as_str(), |(stem, _)| stem);
    let name = source.filename.clone().map_or_else(|| paths::inside(name.as_ref()), Ok)?;
    if name.as_os_str().is_empty() {
        return Err(invalid("the source does not end in a file's name; set the `filename` option"));
    }
    Ok(name)
}

/// The one real folder in `folder` that has the name, or matches the pattern, `part`.
fn pick(folder: &Path, part: &Path) -> Result<PathBuf> {
    let glob =
        part.to_str().and_then(|part| globset::Glob::new(part).ok()).map(|glob| glob.compile_matcher());
    let entries = std::fs::read_dir(folder).map_err(doing("read the download"))?.flatten();
    let mut found = entries.filter(|entry| {
        let name = entry.file_name();
        entry.file_type().is_ok_and(|kind| kind.is_dir())
            && (name == part || glob.as_ref().is_some_and(|glob| glob.is_match(&name)))
    });
    match (found.next(), found.next()) {
        (Some(entry), None) => Ok(entry.path()),
        (None, _) => Err(Cause::Content(format!("it has no folder {part:?}"))),
        _ => Err(Cause::Content(format!("more than one of its folders matches {part:?}"))),
    }
}

/// The file of an archive that holds nothing else, but for folders above it.
fn only_file(folder: &Path) -> Result<PathBuf> {
    let mut entries = std::fs::read_dir(folder).map_err(doing("read the download"))?.flatten();
    match (entries.next().and_then(|entry| Some((entry.file_type().ok()?, entry.path()))), entries.next()) {
        (Some((kind, path)), None) if kind.is_file() => Ok(path),
        (Some((kind, path)), None) if kind.is_dir() => only_file(&path),
        _ => Err(Cause::Content(
            "`mode = \"file\"` needs an archive of exactly one file; `archive = false` keeps it packed"
                .into(),
        )),
    }
}
