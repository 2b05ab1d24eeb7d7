//! Which keys of a job file are blocks, worked out from the model.

use std::sync::LazyLock;

use yurta_hcl::Outline;

use crate::JobDraft;
use crate::schema::{Node, Shape, Slot};

/// The outline of a whole file. `meta` and `env` may be arguments too, and count as that.
pub(crate) static OUTLINE: LazyLock<Outline> = LazyLock::new(|| {
    let mut job = Outline { labels: 1, ..of(&mut JobDraft::default()) };
    // The shorthands of `sugar`, which the model does not show.
    if let Some(task) = job.blocks.get_mut("group").and_then(|group| group.blocks.get_mut("task")) {
        task.blocks.entry("scaling").or_default().labels = 1;
        let lone = task.clone();
        job.blocks.insert("task", lone);
    }
    Outline { labels: 0, blocks: [("job", job)].into() }
});

fn of(node: &mut dyn Node) -> Outline {
    match node.slot() {
        Slot::List(list) => of(list.grow()),
        Slot::Map(map) if map.shape() == Shape::Record => of(map.at("")),
        Slot::Record(record) => {
            let labels = record.table().iter().filter(|field| field.flags.label).count();
            let blocks = record
                .fields_mut()
                .filter(|(field, _)| field.flags.block && !field.flags.or_argument && !field.flags.json_only);
            Outline { labels, blocks: blocks.map(|(field, inner)| (field.hcl, of(inner))).collect() }
        }
        _ => Outline::default(),
    }
}
