//! The difference between two jobs, as a tree.

use yurta_job::{DiffKind, FieldDiff, JobDiff, ObjectDiff, TaskDiff, TaskGroupDiff};

use super::layout::printable;

/// How to draw a diff.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct DiffStyle {
    /// Also show what is in groups and tasks that are wholly added or deleted.
    pub(crate) verbose: bool,
    pub(crate) coloured: bool,
}

pub(crate) fn job(diff: &JobDiff, style: DiffStyle) -> String {
    let mut tree = Tree { style, lines: Vec::new() };
    tree.line(0, diff.kind, format!("Job: {:?}", diff.id), &[]);
    tree.contents(0, diff.kind, &diff.fields, &diff.objects);
    diff.task_groups.iter().for_each(|group| tree.group(group));
    tree.lines.join("\n")
}

struct Tree {
    style: DiffStyle,
    lines: Vec<String>,
}

impl Tree {
    fn group(&mut self, group: &TaskGroupDiff) {
        let updates = group.updates.iter().filter(|(_, count)| **count > 0);
        let updates: Vec<_> = updates.map(|(action, count)| format!("{count} {action}")).collect();
        self.line(0, group.kind, format!("Task Group: {:?}", group.name), &updates);
        self.contents(1, group.kind, &group.fields, &group.objects);
        group.tasks.iter().for_each(|task| self.task(task));
    }

    fn task(&mut self, task: &TaskDiff) {
        self.line(1, task.kind, format!("Task: {:?}", task.name), &task.annotations);
        self.contents(2, task.kind, &task.fields, &task.objects);
    }

    fn contents(&mut self, depth: usize, owner: DiffKind, fields: &[FieldDiff], objects: &[ObjectDiff]) {
        if owner == DiffKind::Edited || self.style.verbose {
            self.members(depth, fields, objects);
        }
    }

    fn members(&mut self, depth: usize, fields: &[FieldDiff], objects: &[ObjectDiff]) {
        let width = fields.iter().map(|field| field.name.chars().count()).max().unwrap_or_default();
        for FieldDiff { kind, name, old, new, annotations } in fields {
            let value = match kind {
                DiffKind::Edited => format!("{old:?} => {new:?}"),
                DiffKind::Deleted => format!("{old:?}"),
                DiffKind::Added | DiffKind::None => format!("{new:?}"),
            };
            let padding = " ".repeat(width - name.chars().count());
            self.line(depth, *kind, format!("{name}: {padding}{value}"), annotations);
        }
        for object in objects {
            self.line(depth, object.kind, format!("{} {{", object.name), &[]);
            self.members(depth + 1, &object.fields, &object.objects);
            self.line(depth, DiffKind::None, "}".into(), &[]);
        }
    }

    fn line(&mut self, depth: usize, kind: DiffKind, text: String, notes: &[String]) {
        let (mark, colour) = match kind {
            DiffKind::None => ("   ", None),
            DiffKind::Added => ("+  ", Some(32)),
            DiffKind::Deleted => ("-  ", Some(31)),
            DiffKind::Edited => ("+/-", Some(33)),
        };
        let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
        let line = printable(&format!("{}{mark} {text}{notes}", "  ".repeat(depth)));
        self.lines.push(match colour.filter(|_| self.style.coloured) {
            Some(colour) => format!("\x1b[{colour}m{line}\x1b[0m"),
            None => line,
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn sample() -> JobDiff {
        let config = json!({"Type": "Edited", "Name": "Config", "Fields": [
            {"Type": "Edited", "Name": "image", "Old": "a:1", "New": "a:2"},
            {"Type": "None", "Name": "command", "Old": "run", "New": "run"},
        ]});
        let tasks = json!([
            {"Type": "Edited", "Name": "app", "Objects": [config], "Annotations": ["forces create/destroy update"]},
            {"Type": "Added", "Name": "log", "Fields": [{"Type": "Added", "Name": "User", "New": "ann"}]},
        ]);
        let group =
            json!({"Type": "Edited", "Name": "web", "Updates": {"create": 1, "ignore": 0}, "Tasks": tasks});
        serde_json::from_value(json!({"Type": "Edited", "ID": "shop", "TaskGroups": [group]})).unwrap()
    }

    #[test]
    fn edits_are_marked_and_aligned() {
        let expected = r#"+/- Job: "shop"
+/- Task Group: "web" (1 create)
  +/- Task: "app" (forces create/destroy update)
    +/- Config {
      +/- image:   "a:1" => "a:2"
          command: "run"
        }
  +   Task: "log""#;
        assert_eq!(job(&sample(), DiffStyle::default()), expected);
    }

    #[test]
    fn a_verbose_diff_opens_added_tasks() {
        let text = job(&sample(), DiffStyle { verbose: true, coloured: true });
        assert!(text.ends_with("\x1b[32m    +   User: \"ann\"\x1b[0m"), "{text}");
    }
}
