//! Templates in running tasks.

use serde_json::json;
use yurta_testkit::{Agent, IDLE, Signal, batch, service, task, wait_until};

use crate::support::{eager, story, template};

/// Records each `SIGHUP` with the file's contents.
const RELOADING: &str =
    "trap 'cat local/out >> local/seen' HUP; echo $$ > local/pid; while :; do sleep 0.05; done";
const VALUE: &str = r#"{{ with nomadVar "nomad/jobs/app" }}{{ .value }}{{ end }}"#;

fn set(agent: &Agent, value: &str) {
    agent.api.put("/v1/var/nomad/jobs/app", &json!({"Items": {"value": value}}));
}

fn launch(agent: &Agent, script: &str, templates: &str) -> (String, u32) {
    agent.deploy(&service("app", &task("main", script, templates)));
    let alloc = agent.wait_alloc("app", "running");
    let pid = agent.pid(&alloc, "main");
    (alloc, pid)
}

#[test]
fn files_and_variables_are_there_when_the_task_starts() {
    let agent = eager().start();
    let templates = [
        template(
            r#"[[ env "node.datacenter" ]] {{ as is }}"#,
            "${NOMAD_ALLOC_DIR}/deep/out",
            "left_delimiter = \"[[\"\nright_delimiter = \"]]\"\nperms = \"640\"",
        ),
        template("WHO=template", "secrets/env", "env = true"),
        template(r#"{{ file "local/later" }}"#, "local/copy", ""),
        template("later", "local/later", ""),
        "env {\nWHO = \"job\"\n}".to_owned(),
    ];
    let script = "f=../alloc/deep/out; echo $(cat $f) $(stat -c %a $f) $WHO $(cat local/copy) > local/seen";
    agent.submit(&batch("app", &task("main", script, &templates.concat())));
    let alloc = agent.wait_alloc("app", "complete");
    assert_eq!(agent.cat(&alloc, "main/local/seen"), "dc1 {{ as is }} 640 template later\n");
}

#[test]
fn a_task_waits_for_a_variable_and_restarts_when_it_changes() {
    let agent = eager().start();
    let env = template(&format!("VALUE={VALUE}"), "secrets/env", "env = true");
    agent.submit(&service("app", &task("main", &format!("echo $VALUE >> local/seen; {IDLE}"), &env)));
    let alloc = agent.wait_alloc("app", "pending");
    wait_until("the event", || {
        story(&agent, &alloc).contains("Template: Missing: variable \"nomad/jobs/app\"")
    });
    set(&agent, "one");
    agent.wait_file(&alloc, "main/local/seen", "one\n");
    set(&agent, "two");
    agent.wait_file(&alloc, "main/local/seen", "one\ntwo\n");
    wait_until("the event", || {
        story(&agent, &alloc).contains("Restart Signaled: Template with change_mode restart")
    });
}

#[test]
fn a_change_made_while_the_node_was_down_is_signalled_once() {
    let server = crate::agent().server_only().start();
    let mut node = eager().node_of(&server).start();
    set(&server, "one");
    let signalling = template(VALUE, "local/out", "change_mode = \"signal\"\nchange_signal = \"SIGHUP\"");
    let (alloc, pid) = launch(&server, RELOADING, &signalling);
    node.end(Signal::KILL);
    set(&server, "two");
    node.start_again();
    server.wait_file(&alloc, "main/local/seen", "two");
    node.end(Signal::TERM);
    node.start_again();
    set(&server, "three");
    server.wait_file(&alloc, "main/local/seen", "twothree");
    assert_eq!(server.pid(&alloc, "main"), pid);
}

#[test]
fn a_file_that_a_template_reads_is_followed() {
    let agent = eager().start();
    let templates = template("first", "local/in", "change_mode = \"noop\"")
        + &template(r#"{{ file "local/in" | toUpper }}"#, "local/out", "change_mode = \"noop\"");
    let (alloc, _) =
        launch(&agent, &format!("cp local/out local/seen; printf second > local/in; {IDLE}"), &templates);
    agent.wait_file(&alloc, "main/local/out", "SECOND");
    assert_eq!(agent.cat(&alloc, "main/local/seen"), "FIRST");
}

#[test]
fn a_script_runs_on_each_change_and_its_timeout_fails_the_task() {
    let agent = eager().start();
    set(&agent, "0");
    let script = "change_mode = \"script\"\nchange_script {\ncommand = \"/bin/sh\"\n\
        args = [\"-c\", \"sleep $(cat local/out)\"]\ntimeout = \"3s\"\nfail_on_error = true\n}";
    let (alloc, _) = launch(&agent, IDLE, &template(VALUE, "local/out", script));
    set(&agent, "0.01");
    wait_until("the script", || story(&agent, &alloc).contains("Template successfully ran script /bin/sh"));
    set(&agent, "600");
    assert_eq!(agent.wait_alloc("app", "failed"), alloc);
    assert!(story(&agent, &alloc).contains("did not end within its timeout of 3s"));
}

#[test]
fn a_bad_template_fails_its_task_and_reaches_nothing_outside() {
    let agent = eager().config("client {\ntemplate {\nfunction_denylist = [\"toUpper\"]\n}\n}").start();
    let outside = agent.dir().join("outside");
    std::fs::create_dir(&outside).unwrap();
    std::fs::write(outside.join("key"), "hush").unwrap();
    let link = format!("ln -s {} ../alloc/away", outside.display());
    let plant = task("plant", &link, "lifecycle {\nhook = \"prestart\"\n}");
    let escapes = "leads outside the allocation's folder";
    let source = "template {\nsource = \"../alloc/away/key\"\ndestination = \"local/out\"\n}".to_owned();
    let cases = [
        (template("x", "../alloc/away/key", ""), escapes),
        (template(r#"{{ file "../alloc/away/key" }}"#, "local/out", ""), escapes),
        (source, escapes),
        (template("\n{{ toUpper \"x\" }}", "local/out", ""), "Template failed: local/out: line 2"),
        (
            template(r#"{{ (parseJSON "{}").key }}"#, "local/out", "error_on_missing_key = true"),
            "no entry for key",
        ),
        (template("word", "local/out", "env = true"), "failed to read environment variables: local/out"),
    ];
    for (number, (template, expected)) in cases.iter().enumerate() {
        let name = format!("case-{number}");
        agent.submit(&batch(&name, &(plant.clone() + &task("main", "true", template))));
        let story = story(&agent, &agent.wait_alloc(&name, "failed"));
        assert!(story.contains(expected) && !story.contains("Started"), "{story}");
    }
    assert_eq!(std::fs::read_to_string(outside.join("key")).unwrap(), "hush");
}

#[test]
fn a_node_can_let_templates_read_its_files() {
    let agent = eager().config("client {\ntemplate {\ndisable_file_sandbox = true\n}\n}").start();
    let path = agent.dir().join("motd");
    std::fs::write(&path, "hello").unwrap();
    let reading = template(&format!("{{{{ file {} }}}}", json!(path)), "local/out", "");
    agent.submit(&batch("app", &task("main", "true", &reading)));
    assert_eq!(agent.cat(&agent.wait_alloc("app", "complete"), "main/local/out"), "hello");
}
