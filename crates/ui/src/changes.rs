//! How two jobs differ, and what that does to tasks.

use askama::Template;
use askama::filters::HtmlSafe;
use yurta_job::{DiffKind, FieldDiff, JobDiff, ObjectDiff};
use yurta_wording::effects::Passage;

use crate::show::Status;

/// How many unchanged lines are shown on each side of a change to a text.
const CONTEXT: usize = 2;
/// Bounds the table with which two texts are lined up.
const MAX_CELLS: usize = 1 << 20;

#[derive(Template)]
#[template(path = "parts/effects.html")]
pub(crate) struct Effects {
    pub passages: Vec<Passage>,
}

impl HtmlSafe for Effects {}

#[derive(Default, Template)]
#[template(path = "parts/diff.html")]
pub(crate) struct Diff {
    scopes: Vec<Scope>,
}

impl HtmlSafe for Diff {}

/// The job, a group or a task.
struct Scope {
    title: String,
    kind: DiffKind,
    fields: Vec<Field>,
}

struct Field {
    name: String,
    lines: Vec<Line>,
}

#[derive(Debug, PartialEq)]
struct Line {
    /// `added`, `removed`, `same` or `gap`.
    fate: &'static str,
    text: String,
}

impl Diff {
    pub(crate) fn of(job: &JobDiff) -> Self {
        let mut diff = Self::default();
        diff.add(format!("Job {}", job.id), job.kind, &job.fields, &job.objects);
        for group in &job.task_groups {
            diff.add(format!("Group {}", group.name), group.kind, &group.fields, &group.objects);
            for task in &group.tasks {
                diff.add(
                    format!("Task {} / {}", group.name, task.name),
                    task.kind,
                    &task.fields,
                    &task.objects,
                );
            }
        }
        diff
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.scopes.is_empty()
    }

    /// The names of the first few fields, as a headline.
    pub(crate) fn summary(&self) -> String {
        let mut names: Vec<&str> = Vec::new();
        for scope in &self.scopes {
            match scope.kind {
                DiffKind::Edited => names.extend(scope.fields.iter().map(|field| field.name.as_str())),
                _ => names.push(&scope.title),
            }
        }
        let more = names.split_off(names.len().min(3)).len();
        names.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
    }

    fn add(&mut self, title: String, kind: DiffKind, own: &[FieldDiff], objects: &[ObjectDiff]) {
        let mut fields = Vec::new();
        flatten("", own, objects, &mut fields);
        if !fields.is_empty() {
            self.scopes.push(Scope { title, kind, fields });
        }
    }
}

fn flatten(prefix: &str, own: &[FieldDiff], objects: &[ObjectDiff], fields: &mut Vec<Field>) {
    let changed = own.iter().filter(|field| field.kind != DiffKind::None);
    fields
        .extend(changed.map(|field| Field { name: format!("{prefix}{}", field.name), lines: lines(field) }));
    for object in objects {
        // A job may have several blocks of a kind, and a field that stayed tells which this is.
        let is_key = |field: &&FieldDiff| {
            field.kind == DiffKind::None && ["Name", "DestPath", "Label"].contains(&field.name.as_str())
        };
        let key = object.fields.iter().find(is_key).map(|key| format!("[{}]", key.new)).unwrap_or_default();
        flatten(&format!("{prefix}{}{key}.", object.name), &object.fields, &object.objects, fields);
    }
}

fn lines(field: &FieldDiff) -> Vec<Line> {
    let old: Vec<_> = field.old.split('\n').filter(|_| field.kind != DiffKind::Added).collect();
    let new: Vec<_> = field.new.split('\n').filter(|_| field.kind != DiffKind::Deleted).collect();
    let mut all = align(&old, &new);
    // That both texts end with a line break is no news.
    all.pop_if(|last| *last == ("same", ""));
    let is_near = |at: usize| {
        all.iter()
            .skip(at.saturating_sub(CONTEXT))
            .take(at.min(CONTEXT) + CONTEXT + 1)
            .any(|it| it.0 != "same")
    };
    let shown = all.iter().enumerate().map(|(at, line)| if is_near(at) { *line } else { ("gap", "") });
    let mut lines: Vec<_> = shown.map(|(fate, text)| Line { fate, text: text.to_owned() }).collect();
    lines.dedup_by(|a, b| a.fate == "gap" && b.fate == "gap");
    lines
}

/// Lines up two texts along their longest common subsequence, or not at all if they are too long for that.
fn align<'a>(old: &[&'a str], new: &[&'a str]) -> Vec<(&'static str, &'a str)> {
    let (mut lines, mut i, mut j) = (Vec::new(), 0, 0);
    if old.len().saturating_mul(new.len()) <= MAX_CELLS {
        let mut common = vec![vec![0_u32; new.len() + 1]; old.len() + 1];
        for (i, j) in (0..old.len()).rev().flat_map(|i| (0..new.len()).rev().map(move |j| (i, j))) {
            common[i][j] = if old[i] == new[j] {
                common[i + 1][j + 1] + 1
            } else {
                common[i + 1][j].max(common[i][j + 1])
            };
        }
        while i < old.len() && j < new.len() {
            let (line, step) = match old[i] == new[j] {
                true => (("same", old[i]), (1, 1)),
                false if common[i + 1][j] >= common[i][j + 1] => (("removed", old[i]), (1, 0)),
                false => (("added", new[j]), (0, 1)),
            };
            lines.push(line);
            (i, j) = (i + step.0, j + step.1);
        }
    }
    lines.extend(old[i..].iter().map(|line| ("removed", *line)));
    lines.extend(new[j..].iter().map(|line| ("added", *line)));
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(kind: DiffKind, old: &str, new: &str) -> String {
        let field = FieldDiff { kind, old: old.into(), new: new.into(), ..FieldDiff::default() };
        lines(&field).iter().map(|line| format!("{}:{} ", line.fate, line.text)).collect()
    }

    #[test]
    fn a_long_text_shows_its_changed_lines_among_their_neighbours() {
        assert_eq!(
            shown(DiffKind::Edited, "1\n2\n3\n4\n5\n6\n7\n8\n9", "1\n2\n3\n4\nfive\n6\n7\n8\n9"),
            "gap: same:3 same:4 removed:5 added:five same:6 same:7 gap: "
        );
    }

    #[test]
    fn an_added_value_has_no_old_side_and_an_emptied_one_has_both() {
        assert_eq!(shown(DiffKind::Added, "", "a"), "added:a ");
        assert_eq!(shown(DiffKind::Edited, "a", ""), "removed:a added: ");
    }
}
