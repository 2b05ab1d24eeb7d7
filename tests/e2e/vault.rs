//! Tasks' Vault tokens, against a fake.

use yurta_testkit::{FakeVault, IDLE, Signal, batch, free_port, service, task, wait_until};

use crate::support::{ledger, recording};

const LONG: u32 = 3600;

#[test]
fn a_token_is_recorded_kept_across_a_crash_and_revoked_at_the_end() {
    let vault = FakeVault::start(LONG);
    let mut agent = crate::agent().config(&vault.config()).config("log_level = \"trace\"").start();
    agent.deploy(&service("app", &recording("main", "role = \"shop\"\nnamespace = \"east\"")));
    let alloc = agent.wait_alloc("app", "running");
    let pid = agent.pid(&alloc, "main");
    agent.wait_file(&alloc, "main/local/token", "hvs.hush1");
    let file = agent.dir().join(format!("data/alloc/{alloc}/main/secrets/vault_token"));
    assert_eq!(std::fs::read_to_string(file).unwrap(), "hvs.hush1");
    assert_eq!(vault.seen("/login")[0].json()["role"], "shop");
    let entry = ledger(&agent).remove(0);
    assert_eq!([&entry["Accessor"], &entry["Status"], &entry["Task"]], ["accessor1", "in-use", "main"]);
    assert!(!agent.log().contains("hush") && !entry.to_string().contains("hush"));

    agent.end(Signal::KILL);
    agent.start_again();
    wait_until("a look at the token", || !vault.seen("/lookup-self").is_empty());
    assert_eq!((agent.pid(&alloc, "main"), vault.seen("/login").len()), (pid, 1));

    agent.cli(&["job", "stop", "-detach", "app"]).exits(0);
    wait_until("an empty ledger", || ledger(&agent).is_empty());
    assert!(vault.valid().is_empty());
}

#[test]
fn a_token_ends_with_its_task_and_not_with_its_allocation() {
    let vault = FakeVault::start(LONG);
    let agent = crate::agent().config(&vault.config()).start();
    let hidden = "vault {\nenv = false\ndisable_file = true\n}\nlifecycle {\nhook = \"prestart\"\n}";
    let first = task("init", "test -z \"$VAULT_TOKEN\" -a ! -e secrets/vault_token", hidden);
    agent.deploy(&service("app", &(first + &recording("main", ""))));
    wait_until("one token", || vault.valid() == ["hvs.hush2"] && ledger(&agent).len() == 1);
}

#[test]
fn a_lost_token_is_replaced_by_each_tasks_change_mode() {
    let vault = FakeVault::start(3);
    let agent = crate::agent().config(&vault.config()).start();
    let script =
        "trap 'cp secrets/vault_token local/token' USR1; echo $$ > local/pid; while :; do sleep 0.1; done";
    let signalled =
        task("signalled", script, "vault {\nchange_mode = \"signal\"\nchange_signal = \"SIGUSR1\"\n}");
    let tasks = [recording("restarted", ""), signalled, recording("left", "change_mode = \"noop\"")];
    agent.deploy(&service("app", &tasks.concat()));
    let alloc = agent.wait_alloc("app", "running");
    let pids = || ["signalled", "left"].map(|task| agent.pid(&alloc, task));
    let before = pids();
    wait_until("renewals", || vault.seen("/renew-self").len() >= 3);

    vault.lose_tokens();
    for task in ["restarted", "signalled"] {
        wait_until("a new token", || {
            vault.valid().contains(&agent.cat(&alloc, &format!("{task}/local/token")))
        });
    }
    agent.wait_event(&alloc, "left", "new Vault token acquired");
    assert_eq!(pids(), before);
    wait_until("the old entries to be settled", || ledger(&agent).len() == 3);
}

#[test]
fn an_outage_holds_up_only_the_start_of_a_task_that_needs_vault() {
    let vault = FakeVault::start(LONG);
    let mut agent = crate::agent().config(&vault.config()).start();
    agent.deploy(&service("old", &recording("main", "")));
    vault.set_down(true);
    agent.end(Signal::KILL);
    agent.start_again();
    agent.submit(&service("new", &recording("main", "")));
    agent.submit(&service("given-up", &recording("main", "")));
    let alloc = agent.wait_alloc("new", "pending");
    agent.wait_event(&alloc, "main", "Vault: the task's token is being waited for");
    agent.deploy(&service("other", &task("main", IDLE, "")));
    for (job, status) in [("old", "running"), ("given-up", "pending")] {
        agent.wait_alloc(job, status);
        agent.cli(&["job", "stop", "-detach", job]).exits(0);
        agent.wait_alloc(job, "complete");
    }

    vault.set_down(false);
    agent.wait_file(&alloc, "main/local/token", "hvs.hush2");
    wait_until("the old token to go", || vault.valid() == ["hvs.hush2"]);
}

#[test]
fn a_refused_login_fails_the_start_and_says_why() {
    let vault = FakeVault::start(LONG);
    let agent = crate::agent().config(&vault.config()).start();
    agent.submit(&batch("app", &recording("main", "role = \"missing\"")));
    let alloc = agent.wait_alloc("app", "failed");
    agent.wait_event(&alloc, "main", "role \"missing\" could not be found");
}

#[test]
fn a_token_that_may_expire_is_replaced_only_by_the_next_start() {
    let vault = FakeVault::start(1);
    let agent = crate::agent().config(&vault.config()).start();
    agent.deploy(&service("app", &recording("main", "allow_token_expiration = true")));
    let alloc = agent.wait_alloc("app", "running");
    wait_until("a start with a new token", || {
        agent.cli(&["alloc", "restart", &alloc]);
        vault.seen("/login").len() > 1
    });
    assert!(vault.seen("/renew-self").is_empty());
}

#[test]
fn a_vault_that_is_not_enabled_is_not_contacted() {
    let vault = FakeVault::start(LONG);
    let agent = crate::agent().config(&vault.config()).config("vault { enabled = false }").start();
    agent.wait_for_node();
    let output = agent.cli_with(&["job", "run", "-"], &batch("app", &recording("main", ""))).exits(2);
    assert!(output.contains("vault.version"), "{output}");
    assert!(vault.seen("").is_empty());
}

#[test]
fn flags_and_variables_set_the_default_cluster_and_a_job_may_name_another() {
    let (usual, east) = (FakeVault::start(LONG), FakeVault::start(LONG));
    let named = east.config().replacen("vault {", "vault {\nname = \"east\"", 1);
    let agent = crate::agent().config(&usual.config()).config("vault { enabled = false }").config(&named);
    let agent =
        agent.args(&["-vault-enabled", "-vault-create-from-role=flagged"]).env("VAULT_NAMESPACE", "team");
    // Nothing listens there, so a token that was sent through it would not arrive.
    let agent = agent.env("http_proxy", &format!("http://127.0.0.1:{}", free_port())).start();
    let script = format!("echo $VAULT_NAMESPACE > local/namespace; {IDLE}");
    let tasks = task("near", &script, "vault {}") + &recording("far", "cluster = \"east\"");
    agent.deploy(&service("app", &tasks));
    let alloc = agent.wait_alloc("app", "running");
    agent.wait_file(&alloc, "near/local/namespace", "team\n");
    agent.wait_file(&alloc, "far/local/token", "hvs.hush1");
    assert_eq!([&usual, &east].map(|vault| vault.seen("/login")[0].json()["role"].take()), ["flagged", ""]);

    agent.cli(&["job", "stop", "-detach", "app"]).exits(0);
    wait_until("both revocations", || usual.valid().is_empty() && east.valid().is_empty());
}
