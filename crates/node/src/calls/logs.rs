//! Reads a task's rotated log files as one.

use std::sync::Arc;

use yurta_model::LogKind;
use yurta_rpc::{Channel, Error, Fault, FaultKind, ReadRange, Reply};

use super::files::{self, Cursor, Stream};
use super::{check_task, refuse};
use crate::alloc::folder::LOGS;
use crate::alloc::{Alloc, Record};
use crate::os::watcher::Watcher;

/// A log file's number, and a length or a place in it.
type Mark = (u64, u64);

pub(super) async fn read(
    alloc: &Alloc,
    task: String,
    kind: LogKind,
    range: ReadRange,
    channel: Channel,
) -> Result<(), Error> {
    let is_dead = |record: &Record| record.tasks.get(&task).is_none_or(|task| task.is_dead());
    let prefix = format!("{task}.{kind}.");
    let begin = async {
        check_task(alloc, &task)?;
        let watch = files::with(alloc, LOGS, move |found| Ok(range.follow.then(|| Watcher::of(&found))));
        let watcher = watch.await.ok().flatten().unwrap_or_default();
        let there = list(alloc, &prefix).await?;
        let has_run = alloc.read().tasks.get(&task).is_some_and(|task| task.state.started_at.is_some());
        if there.is_empty() && !has_run && !range.follow {
            return Err(Fault::new(
                FaultKind::NotFound,
                format!("task {task:?} has not started, so it has no logs"),
            ));
        }
        Ok((watcher, locate(&there, range)))
    };
    let (mut watcher, mut next) = match begin.await {
        Ok(begun) => begun,
        Err(fault) => return refuse(channel, fault).await,
    };
    let (mut stream, mut cursor) = (Stream::open(channel, range).await?, None);
    while stream.wanted > 0 {
        // Both are learnt before reading: a file is complete once its task is dead or its successor exists.
        let was_dead = is_dead(&alloc.read());
        let successor = match list(alloc, &prefix).await {
            Ok(there) => there.into_iter().map(|(number, _)| number).find(|number| *number >= next.0),
            Err(fault) => return stream.fail(fault).await,
        };
        if let Some(cursor) = &mut cursor {
            stream.copy(cursor).await?;
        }
        if let Some(number) = successor {
            let (path, offset) =
                (format!("{LOGS}/{prefix}{number}"), if number == next.0 { next.1 } else { 0 });
            cursor = match files::with(alloc, &path, |found| found.open()).await {
                Ok(file) => Some(Cursor { file: Arc::new(file), path, offset }),
                // Rotation has removed it meanwhile.
                Err(fault) if fault.kind == FaultKind::NotFound => None,
                Err(fault) => return stream.fail(fault).await,
            };
            next = (number + 1, 0);
        } else if was_dead || !range.follow {
            break;
        } else {
            stream
                .idle(async {
                    tokio::select! { () = watcher.changed() => {}, () = alloc.when(is_dead) => {} }
                })
                .await?;
        }
    }
    Ok(())
}

/// The number and length of each of a log's files, oldest first.
async fn list(alloc: &Alloc, prefix: &str) -> Reply<Vec<Mark>> {
    let prefix = prefix.to_owned();
    let listed = files::with(alloc, LOGS, move |found| {
        let number = |name: &str| name.strip_prefix(&prefix)?.parse::<u32>().ok().map(u64::from);
        let files = found.entries()?.filter(|(_, metadata)| metadata.is_file());
        let mut all: Vec<_> =
            files.filter_map(|(name, metadata)| Some((number(&name)?, metadata.len()))).collect();
        all.sort_unstable();
        Ok(all)
    });
    listed.await.or_else(|fault| if fault.kind == FaultKind::NotFound { Ok(Vec::new()) } else { Err(fault) })
}

/// Where a range begins among files of these lengths.
fn locate(files: &[Mark], range: ReadRange) -> Mark {
    let mut ahead =
        files::start_of(range, files.iter().fold(0, |sum, (_, length)| length.saturating_add(sum)));
    for (number, length) in files {
        if ahead <= *length {
            return (*number, ahead);
        }
        ahead -= length;
    }
    (0, 0)
}

#[cfg(test)]
mod tests {
    use yurta_model::Origin;

    use super::*;

    #[test]
    fn an_offset_counts_across_files_from_either_end() {
        let at = |origin, offset| {
            locate(&[(3, 10), (4, 10), (5, 4)], ReadRange { origin, offset, ..Default::default() })
        };
        assert_eq!([0, 12, 99].map(|offset| at(Origin::Start, offset)), [(3, 0), (4, 2), (5, 4)]);
        assert_eq!([0, 6, 99].map(|offset| at(Origin::End, offset)), [(5, 4), (4, 8), (3, 0)]);
    }
}
