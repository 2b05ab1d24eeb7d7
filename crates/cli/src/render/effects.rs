//! What an edit does to each task, and why.

use yurta_model::api::{Forecast, VersionNotes};
use yurta_wording::effects::{Passage, Row, of_changes, of_forecast, when_quiet};

use super::layout::{align, indent, printable};

/// The whole rollout, group by group.
pub(crate) fn forecast(forecast: &Forecast) -> String {
    passages(of_forecast(forecast)).unwrap_or_else(|| when_quiet(forecast))
}

/// What a version does to the tasks of the one before.
pub(super) fn of_version(notes: &VersionNotes) -> Option<String> {
    passages(of_changes(&notes.groups))
}

fn passages(passages: Vec<Passage>) -> Option<String> {
    (!passages.is_empty()).then(|| passages.into_iter().map(passage).collect::<Vec<_>>().join("\n"))
}

fn passage(Passage { group, extent, escalation, rows }: Passage) -> String {
    let heading = format!("group {group:?}{}{extent}", if extent.is_empty() { "" } else { ": " });
    let rows: Vec<_> = rows.into_iter().flat_map(lines).collect();
    let text = escalation.into_iter().chain([align(&rows, "  ")]).collect::<Vec<_>>().join("\n");
    if text.is_empty() { heading } else { format!("{heading}\n{}", indent(&text, "  ")) }
}

/// A line for each detail. Only the first says what they are about.
fn lines(Row { task, effect, details }: Row) -> Vec<Vec<String>> {
    let label = task.map_or_else(|| "settings".to_owned(), |name| format!("task {name:?}"));
    let mut heading = Some((label, effect.to_string()));
    let line = |detail: String| {
        let (label, effect) = heading.take().unwrap_or_default();
        vec![label, effect, printable(&detail)]
    };
    details.into_iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn shown(updates: &Value, change: &Value) -> String {
        let cohorts = json!([{"Allocations": 3, "Change": change}]);
        let groups = json!([{"Name": "web", "MaxParallel": 1, "Updates": updates, "Cohorts": cohorts}, {"Name": "db"}]);
        forecast(&serde_json::from_value(json!({"NewVersion": 1, "Groups": groups})).unwrap())
    }

    #[test]
    fn each_task_has_its_effect_and_its_cause() {
        let task = |name, effect, mut cause: Value| {
            cause["Effect"] = json!(effect);
            json!({"Name": name, "Effect": effect, "Causes": [cause]})
        };
        let hidden =
            |field, note| json!({"Field": field, "Old": "", "New": "", "Masked": true, "Note": note});
        let tasks = [
            task("app", "Restart", json!({"Field": "env.LOG_LEVEL", "Old": "info", "New": "debug"})),
            task("proxy", "Reload", hidden("template[local/nginx.conf].data", "SIGHUP")),
            task("cache", "None", hidden("meta.owner", "this task does not use it")),
        ];
        let expected = r#"group "web": 3 allocations, 1 at a time
  task "app"    restart    env.LOG_LEVEL  "info" -> "debug"
  task "proxy"  reload     template[local/nginx.conf].data changed (SIGHUP)
  task "cache"  untouched  meta.owner changed, and this task does not use it"#;
        assert_eq!(shown(&json!({}), &json!({"Effect": "Restart", "Tasks": tasks})), expected);
    }

    #[test]
    fn a_replacement_says_why() {
        let change = json!({
            "Effect": "Replace",
            "Escalation": "Canaries",
            "Causes": [{"Field": "count", "Effect": "InPlace", "Old": "4", "New": "3"}],
            "Tasks": [{"Name": "app", "Effect": "Replace"}],
        });
        let expected = r#"group "web": 1 canary first
group "web": 1 allocation to stop
group "web": 3 allocations, 1 at a time
  replaced because the group has canaries
  settings    in place  count  "4" -> "3"
  task "app"  replace   with its allocation"#;
        assert_eq!(shown(&json!({"Canary": 1, "Stop": 1}), &change), expected);
    }

    #[test]
    fn a_replaced_task_names_its_cause_and_promises_no_signal() {
        let task = |name, field, effect, note| {
            let cause = json!({"Field": field, "Effect": effect, "Old": "", "New": "", "Note": note});
            json!({"Name": name, "Effect": "Replace", "Causes": [cause]})
        };
        let tasks =
            [task("a", "meta.k", "None", "unused"), task("b", "template[f].data", "Reload", "SIGHUP")];
        let expected = r#"group "web": 3 allocations, 1 at a time
  task "a"  replace  meta.k changed, and unused
  task "b"  replace  template[f].data changed"#;
        assert_eq!(shown(&json!({}), &json!({"Effect": "Replace", "Tasks": tasks})), expected);
    }

    #[test]
    fn a_block_that_comes_or_goes_takes_one_line() {
        let causes = [
            ("template[a].destination", "New"),
            ("template[a].perms", "New"),
            ("artifact[b].source", "Old"),
            ("artifact[b].destination", "Old"),
            ("template[c].uid", "New"),
        ];
        let causes = causes.map(|(field, side)| json!({"Field": field, "Effect": "Restart", side: "1"}));
        let tasks = json!([{"Name": "a", "Effect": "Restart", "Causes": causes}]);
        let expected = r#"group "web": 3 allocations, 1 at a time
  task "a"  restart  template[a] added
                     artifact[b] removed
                     template[c].uid added: "1""#;
        assert_eq!(shown(&json!({}), &json!({"Effect": "Restart", "Tasks": tasks})), expected);
    }

    #[test]
    fn a_version_without_effect_is_not_called_nothing() {
        assert_eq!(forecast(&Forecast::default()), "Nothing changes.");
        assert!(forecast(&Forecast { new_version: Some(2), ..Forecast::default() }).starts_with("Version 2"));
    }
}
