//! The revocation ledger.

use yurta_model::Revocation;

use super::View;
use super::layout::Table;

pub(crate) fn list(entries: Vec<Revocation>, view: &View) -> String {
    let row = |it: &Revocation| {
        let next = it.next_attempt.map(|time| view.age(time)).unwrap_or_default();
        let (id, alloc) = (view.id(it.id), view.id(it.alloc_id));
        cells![id, it.issuer, it.accessor, it.job_id, alloc, it.status, it.attempts, next, it.last_error]
    };
    Table::new(
        "ID|Issuer|Accessor|Job ID|Alloc ID|Status|Attempts|Next Attempt|Last Error",
        entries.iter().map(row),
    )
    .or("No revocations are owed")
}

pub(crate) fn retried(count: usize) -> String {
    match count {
        0 => "No revocations are owed".into(),
        1 => "Retrying 1 revocation. It stays in `operator revocation list` if it fails again".into(),
        _ => {
            format!("Retrying {count} revocations. Those that fail again stay in `operator revocation list`")
        }
    }
}
