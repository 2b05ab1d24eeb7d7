//! An `exec` task's `config` block, and the privileges that follow from it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::{Map, Value};
use yurta_config::NamespaceMode;

use crate::DriverError;
use crate::block::{self, Block};
use crate::capabilities::{self, ALL, Grant};
use crate::os::privileges::{self, Privileges};

/// The one default capability that cannot make a user into root.
const HELD_UNASKED: &str = "NET_BIND_SERVICE";

pub(super) struct TaskConfig {
    pub(super) command: String,
    pub(super) args: Vec<String>,
    pub(super) work_dir: Option<PathBuf>,
    pub(super) pid_mode: Option<NamespaceMode>,
    pub(super) ipc_mode: Option<NamespaceMode>,
    cap_add: Vec<String>,
    cap_drop: Vec<String>,
}

impl TaskConfig {
    pub(super) fn decode(config: &Map<String, Value>) -> Result<Self, DriverError> {
        block::decode(super::NAME, config, Self::read)
    }

    pub(super) fn read(block: &mut Block<'_>) -> Self {
        Self::running(block.required("command"), block.get("args"), block)
    }

    /// Reads the keys that say how a command is isolated.
    pub(super) fn running(command: String, args: Vec<String>, block: &mut Block<'_>) -> Self {
        Self {
            command,
            args,
            work_dir: block.absolute_path("work_dir"),
            pid_mode: mode(block, "pid_mode"),
            ipc_mode: mode(block, "ipc_mode"),
            cap_add: capability_names(block, "cap_add"),
            cap_drop: capability_names(block, "cap_drop"),
        }
    }

    /// Root holds all that it is granted. Another user holds only what it asks for, and [`HELD_UNASKED`].
    /// `available` is what the agent has.
    pub(super) fn privileges(
        &self,
        driver: &str,
        allowed: &[String],
        is_root: bool,
        available: u64,
    ) -> Result<Privileges, DriverError> {
        let bits =
            |names: &BTreeSet<String>| names.iter().filter_map(|name| privileges::bit(name)).sum::<u64>();
        let mut asked = capabilities::plain(&self.cap_add);
        let bound = available
            & match capabilities::grant(driver, &self.cap_add, &self.cap_drop, allowed)? {
                Grant::Only(names) => bits(&names),
                Grant::AllBut(names) => !bits(&names),
            };
        if let Some(name) =
            asked.iter().find(|name| privileges::bit(name).is_some_and(|bit| bit & available == 0))
        {
            return Err(DriverError::Invalid(format!(
                "the agent itself lacks the capability {}: remove it from `cap_add`",
                name.to_lowercase()
            )));
        }
        asked.insert(HELD_UNASKED.into());
        Ok(Privileges {
            bound,
            held: if is_root || asked.contains(ALL) { bound } else { bound & bits(&asked) },
        })
    }
}

fn mode(block: &mut Block<'_>, key: &'static str) -> Option<NamespaceMode> {
    let mode = NamespaceMode::from_name(&block.text(key)?);
    block.require(mode.is_some(), key, "must be \"private\" or \"host\"");
    mode
}

fn capability_names(block: &mut Block<'_>, key: &'static str) -> Vec<String> {
    let names: Vec<String> = block.get(key);
    for name in capabilities::plain(&names) {
        let rule = format!("names {:?}, which is not a capability", name.to_lowercase());
        block.require(name == ALL || privileges::bit(&name).is_some(), key, &rule);
    }
    names
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use yurta_config::ExecConfig;

    use super::*;

    const BIND: u64 = 1 << 10;
    const RAW: u64 = 1 << 13;
    const DEFAULTS: u64 = 0xa804_05fb;

    fn sets(mut task: Value, allowed: &[String], is_root: bool) -> Result<(u64, u64), String> {
        task["command"] = json!("x");
        let all_but_syslog = (1 << 34) - 1;
        TaskConfig::decode(task.as_object().unwrap())
            .and_then(|task| task.privileges("exec", allowed, is_root, all_but_syslog))
            .map(|Privileges { bound, held }| (bound, held))
            .map_err(|error| error.to_string())
    }

    #[test]
    fn a_plain_user_holds_only_what_it_asks_for_and_low_ports() {
        let (usual, all) = (ExecConfig::default().allow_caps, ["all".to_owned()]);
        assert_eq!(sets(json!({}), &usual, false), Ok((DEFAULTS, BIND)));
        assert_eq!(sets(json!({}), &usual, true), Ok((DEFAULTS, DEFAULTS)));
        assert_eq!(sets(json!({"cap_drop": ["all"]}), &usual, true), Ok((0, 0)));
        assert_eq!(sets(json!({"cap_add": ["CAP_NET_RAW"]}), &all, false), Ok((DEFAULTS | RAW, BIND | RAW)));
        let rest = (1 << 34) - 1 - RAW;
        assert_eq!(sets(json!({"cap_add": ["all"], "cap_drop": ["net_raw"]}), &all, false), Ok((rest, rest)));
    }

    #[test]
    fn what_cannot_be_granted_is_refused_by_name() {
        let (usual, all) = (ExecConfig::default().allow_caps, ["all".to_owned()]);
        let refusal = |task, allowed: &[String]| sets(task, allowed, false).unwrap_err();
        assert!(refusal(json!({"cap_add": ["net_raw"]}), &usual).contains("exec plugin block"));
        assert!(refusal(json!({"cap_add": ["syslog"]}), &all).contains("lacks the capability syslog"));
        let mistakes = refusal(json!({"cap_drop": ["flying"], "pid_mode": "shared", "work_dir": "x"}), &all);
        assert!(
            ["\"flying\"", "`pid_mode`", "`work_dir`"].iter().all(|part| mistakes.contains(part)),
            "{mistakes}"
        );
    }
}
