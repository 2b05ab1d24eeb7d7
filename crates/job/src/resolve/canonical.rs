//! What `/v1/jobs/parse` returns when it is asked to canonicalize.

use super::inherit;
use crate::schema::{Node, Record, Shape, Slot, View, fill_defaults};
use crate::{Context, JobDraft};

/// Spells out inheritance and defaults, but nothing that a server adds. The result resolves to the
/// same job on a server with the default settings.
pub fn canonicalize(mut draft: JobDraft) -> JobDraft {
    if inherit::check_names(&draft).is_err() {
        return draft;
    }
    inherit::inherit(&mut draft, &Context::default());
    let (pool, has_update) = (draft.node_pool.take(), draft.update.is_some());
    fill(&mut draft);
    // These two are left for the server to choose.
    draft.node_pool = Some(pool.unwrap_or_default());
    draft.update = draft.update.filter(|_| has_update);
    for flag in [&mut draft.stop, &mut draft.stable] {
        flag.get_or_insert_default();
    }
    for index in
        [&mut draft.version, &mut draft.create_index, &mut draft.modify_index, &mut draft.job_modify_index]
    {
        index.get_or_insert_default();
    }
    for text in [
        &mut draft.parent_id,
        &mut draft.consul_namespace,
        &mut draft.vault_namespace,
        &mut draft.nomad_token_id,
        &mut draft.status,
        &mut draft.status_description,
    ] {
        text.get_or_insert_default();
    }
    draft
}

fn fill(record: &mut dyn Record) {
    fill_defaults(record, |field| !field.flags.json_only && !field.flags.required);
    for (_, node) in
        record.fields_mut().filter(|(field, _)| matches!(field.shape, Shape::Record | Shape::List))
    {
        fill_inside(node);
    }
}

fn fill_inside(node: &mut dyn Node) {
    if matches!(node.view(), View::Absent) {
        return;
    }
    match node.slot() {
        Slot::Record(record) => fill(record),
        Slot::List(list) => list.items_mut().into_iter().for_each(fill_inside),
        _ => {}
    }
}
