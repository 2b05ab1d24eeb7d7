//! Templates and identities in containers, and for other users.

use yurta_testkit::{batch, items, service, task};

use crate::docker::{container, containers};
use crate::images::Image;

const SETTINGS: &str = r#"template {
  destination = "${NOMAD_SECRETS_DIR}/store.env"
  env         = true
  data        = <<EOF
STORE_POOL={{ env "node.pool" }}
STORE_KEY={{ with nomadVar "nomad/jobs/store" }}{{ .key }}{{ end }}
EOF
}"#;

#[test]
fn a_container_in_its_own_namespace_and_pool_has_its_template_in_its_environment() {
    let image = Image::new("yurta-test-templates");
    let client = "client {\nnode_pool = \"stateful\"\noptions = { \"driver.allowlist\" = \"docker\" }\n}";
    let agent = crate::agent().config(&format!("datacenter = \"north\"\n{client}")).start();
    agent.wait_for_node();
    agent.cli(&["namespace", "apply", "live"]).exits(0);
    agent.cli(&["var", "put", "-namespace", "live", "nomad/jobs/store", "key=sesame"]).exits(0);
    let script = "(echo $STORE_KEY; cat /secrets/store.env) > /local/seen; exec sleep 600";
    let task = container(&image, script, "", "").replacen('\n', &format!("\n{SETTINGS}\n"), 1);
    let place = "\ndatacenters = [\"north\"]\nnamespace = \"live\"\nnode_pool = \"stateful\"\n";
    agent.deploy(&service("store", &task).replacen('\n', place, 1));

    let alloc = agent.wait_alloc("store", "running");
    agent.wait_file(&alloc, "main/local/seen", "sesame\nSTORE_POOL=stateful\nSTORE_KEY=sesame\n");
    let env = items(&containers(&alloc)[0]["Config"]["Env"]);
    assert!(env.contains(&"STORE_POOL=stateful".into()), "{env:?}");
}

#[test]
fn files_belong_to_the_users_that_the_job_names() {
    let agent = crate::agent().start();
    let blocks = "user = \"nobody\"\nidentity {\nfile = true\n}\n\
        template {\ndata = \"x\"\ndestination = \"local/out\"\nuid = 4321\ngid = 1234\nperms = \"440\"\n}";
    let script =
        "(stat -c '%U %a' secrets/nomad_token secrets/api.sock; stat -c '%u:%g %a' local/out) > local/seen";
    agent.submit(&batch("owned", &task("main", script, blocks)));
    let alloc = agent.wait_alloc("owned", "complete");
    assert_eq!(agent.cat(&alloc, "main/local/seen"), "nobody 600\nnobody 600\n4321:1234 440\n");
}

#[test]
fn an_exec_task_can_use_its_private_files() {
    let agent = crate::agent().config("client {\noptions = { \"driver.allowlist\" = \"exec\" }\n}").start();
    for (job, user) in [("nobody", ""), ("daemon", "user = \"daemon\"")] {
        let blocks = format!(
            "{user}\ntemplate {{\ndata = \"x\"\ndestination = \"local/conf/key\"\nperms = \"600\"\n}}"
        );
        let script =
            "touch local/conf/more && echo $(cat local/conf/key) $(stat -c %U local/conf/key) > local/seen";
        agent.submit(&batch(job, &task("main", script, &blocks).replace("raw_exec", "exec")));
        let alloc = agent.wait_alloc(job, "complete");
        assert_eq!(agent.cat(&alloc, "main/local/seen"), format!("x {job}\n"));
    }
}
