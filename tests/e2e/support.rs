//! Helpers that the tests of several files use.

use serde_json::{Value, json};
use yurta_testkit::{Agent, AgentBuilder, IDLE, items, task, text, wait_for, wait_until};

use crate::agent;

/// Waits in a way that lets the shell run its traps.
pub(crate) const NAP: &str = "echo $$ > local/pid; while :; do sleep 0.05; done";

/// Waits for a task to have another process than `old`.
pub(crate) fn next_pid(agent: &Agent, alloc: &str, task: &str, old: u32) -> u32 {
    wait_for("a new process", || Some(agent.pid(alloc, task)).filter(|pid| *pid != old))
}

/// A server without a node.
pub(crate) fn server() -> AgentBuilder {
    agent().server_only()
}

/// A write that a change of leader interrupts may fail, and is safe to repeat.
pub(crate) fn put(agent: &Agent, path: &str, value: &str) {
    let body = json!({"Items": {"value": value}}).to_string();
    wait_until("a write", || agent.api.request("PUT", &format!("/v1/var/{path}"), &body).0 == 200);
}

/// Waits for a server's own copy of a variable, which it needs the key for.
pub(crate) fn wait_copy(agent: &Agent, path: &str, value: &str) {
    wait_until(&format!("a copy of {path}"), || {
        agent
            .api
            .try_get(&format!("/v1/var/{path}?stale"))
            .is_some_and(|found| found["Items"]["value"] == value)
    });
}

/// An agent that renders a template as soon as what it reads changes.
pub(crate) fn eager() -> AgentBuilder {
    agent().config("client {\ntemplate {\nwait {\nmin = \"0s\"\nmax = \"0s\"\n}\n}\n}")
}

/// A `template` block whose changes take effect without a splay.
pub(crate) fn template(data: &str, destination: &str, more: &str) -> String {
    format!(
        "template {{\ndata = {}\ndestination = \"{destination}\"\nsplay = \"0s\"\n{more}\n}}\n",
        json!(data)
    )
}

/// The events of the task `main`, one to a line.
pub(crate) fn story(agent: &Agent, alloc: &str) -> String {
    let events = items(&agent.task_state(alloc, "main")["Events"]);
    events
        .iter()
        .map(|event| format!("{}: {}\n", text(&event["Type"]), text(&event["DisplayMessage"])))
        .collect()
}

/// Waits for one of an allocation's native checks to have this status, and gives its result.
pub(crate) fn wait_check(agent: &Agent, alloc: &str, status: &str) -> Value {
    wait_for(status, || {
        let checks = agent.api.try_get(&format!("/v1/client/allocation/{alloc}/checks"))?;
        checks.as_object()?.values().find(|check| check["Status"] == status).cloned()
    })
}

/// The latest deployment of the job `web`.
pub(crate) fn rollout(agent: &Agent) -> Value {
    agent.api.get("/v1/job/web/deployment")
}

/// A task with these lines in its `vault` block, which records its token in `local/token`.
pub(crate) fn recording(name: &str, vault: &str) -> String {
    let script = format!("printf %s $VAULT_TOKEN > local/token; {IDLE}");
    task(name, &script, &format!("vault {{\n{vault}\n}}"))
}

/// Every entry of the revocation ledger.
pub(crate) fn ledger(agent: &Agent) -> Vec<Value> {
    items(&agent.api.get("/v1/yurta/revocations?all=true"))
}
