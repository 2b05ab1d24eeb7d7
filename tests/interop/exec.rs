//! The `exec` driver: what a task can see and do, and that it leaves nothing behind.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;
use yurta_testkit::{
    Agent, Api, Running, Signal, alive, batch, items, service, signal, text, wait_for, wait_until,
};

use crate::docker::{container, containers};
use crate::images::{Image, docker};

const READY: &str = "echo ready; while :; do sleep 0.1; done";
const STDOUT: &str = "alloc/logs/main.stdout.0";

fn agent_with(in_client: &str, more: &str) -> Agent {
    let options = r#"options = { "driver.allowlist" = "exec,docker", "user.denylist" = "daemon" }"#;
    crate::agent().config(&format!("client {{\n{options}\n{in_client}\n}}\n{more}")).start()
}

/// A `chroot_env` with enough for a shell, and `folder` as `/lent`.
fn lending(folder: &Path) -> String {
    let system = ["/bin", "/etc", "/lib", "/lib64", "/usr"].map(|path| format!("{path:?} = {path:?}\n"));
    format!("chroot_env {{\n{}{folder:?} = \"/lent\"\n}}", system.concat())
}

fn open_folder() -> TempDir {
    let folder = TempDir::new().expect("a temporary folder");
    fs::set_permissions(&folder, PermissionsExt::from_mode(0o777)).expect("a new mode");
    folder
}

fn task(script: &str, in_config: &str, in_task: &str) -> String {
    let args = json!(["-c", script]);
    format!(
        "task \"main\" {{\ndriver = \"exec\"\nconfig {{\ncommand = \"sh\"\nargs = {args}\n{in_config}\n}}\n\
         resources {{\ncpu = 50\nmemory = 32\n}}\n{in_task}\n}}"
    )
}

/// Starts a service whose script ends in [`READY`].
fn start(agent: &Agent, name: &str, group: &str) -> String {
    agent.submit(&service(name, group));
    let alloc = agent.wait_alloc(name, "running");
    agent.wait_file(&alloc, STDOUT, "ready\n");
    alloc
}

/// What a script prints in the task, with its errors.
fn inside(agent: &Agent, alloc: &str, script: &str) -> String {
    let script = format!("exec 2>&1; {script}; true");
    agent
        .cli(&["alloc", "exec", "-i=false", "-t=false", alloc, "sh", "-c", &script])
        .exits(0)
        .trim()
        .to_owned()
}

fn last_event(agent: &Agent, alloc: &str, kind: &str) -> serde_json::Value {
    agent.events(alloc, "main", kind).pop().expect("such an event")
}

/// Every process whose command line or cgroups name the allocation: the supervisor, process 1 and the task's.
fn processes(alloc: &str) -> Vec<u32> {
    let all = fs::read_dir("/proc").expect("/proc").flatten();
    let all = all.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok());
    let names = |pid: &u32, file| {
        fs::read_to_string(format!("/proc/{pid}/{file}")).is_ok_and(|it| it.contains(alloc))
    };
    all.filter(|pid| alive(*pid) && (names(pid, "cmdline") || names(pid, "cgroup"))).collect()
}

fn cgroups(alloc: &str) -> Vec<PathBuf> {
    let parents = ["yurta.slice", "memory/yurta", "cpu/yurta", "cpuacct/yurta"];
    let all = parents.iter().filter_map(|parent| Path::new("/sys/fs/cgroup").join(parent).read_dir().ok());
    all.flatten()
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.to_string_lossy().contains(alloc))
        .collect()
}

fn host_mounts(alloc: &str) -> Vec<String> {
    let table = fs::read_to_string("/proc/self/mounts").expect("the table of mounts");
    table
        .lines()
        .filter_map(|line| line.split(' ').nth(1))
        .filter(|at| at.contains(alloc))
        .map(String::from)
        .collect()
}

fn wait_for_no_trace(alloc: &str) {
    wait_until("the processes to end", || processes(alloc).is_empty());
    wait_until("the cgroups to go", || cgroups(alloc).is_empty());
    wait_until("the mounts to go", || host_mounts(alloc).is_empty());
}

fn namespace(kind: &str) -> String {
    fs::read_link(format!("/proc/self/ns/{kind}")).expect("a namespace").display().to_string()
}

#[test]
fn a_task_has_its_own_root_and_the_host_sees_none_of_its_mounts() {
    let (lent, unlent) = (open_folder(), open_folder());
    fs::write(lent.path().join("note"), "from the host").unwrap();
    let agent = agent_with(&lending(lent.path()), "");
    let alloc = start(&agent, "root", &task(READY, "", ""));
    let ask = |script: &str| inside(&agent, &alloc, script);

    assert_eq!(
        ask("echo $PWD $NOMAD_ALLOC_DIR $NOMAD_TASK_DIR $NOMAD_SECRETS_DIR"),
        "/ /alloc /local /secrets"
    );
    assert_eq!(ask("cat /lent/note"), "from the host");
    assert!(ask("touch /lent/new").contains("Read-only"));
    assert!(ask(&format!("ls {:?}", unlent.path())).contains("No such file"));
    assert_eq!(ask("for at in alloc local secrets tmp; do echo $at > /$at/mark; done"), "");
    let folder = agent.dir().join("data/alloc").join(&alloc);
    for (path, mark) in
        [("alloc", "alloc"), ("main/local", "local"), ("main/secrets", "secrets"), ("main/tmp", "tmp")]
    {
        assert_eq!(fs::read_to_string(folder.join(path).join("mark")).unwrap().trim(), mark);
    }
    assert_eq!(
        ask("echo $(ls /dev)"),
        "fd full mqueue null ptmx pts random shm stderr stdin stdout tty urandom zero"
    );
    assert_eq!(
        ask("cat /proc/keys /proc/timer_list 2>/dev/null; ls -A /sys/firmware /private | grep -v '[:]$'"),
        ""
    );
    let writable = r#"grep -E ' /(usr|etc|sys|proc/sys|proc/sysrq-trigger) \S+ rw' /proc/mounts"#;
    assert_eq!(ask(writable), "");

    assert!(host_mounts(&alloc).iter().all(|at| at.ends_with("/secrets")), "{:?}", host_mounts(&alloc));
    assert_eq!(folder.join("main/usr").read_dir().unwrap().count(), 0);
}

#[test]
fn commands_share_the_namespaces_cgroup_and_privileges_of_their_task() {
    let agent = agent_with("", "");
    let facts = "readlink /proc/self/ns/pid /proc/self/ns/ipc /proc/self/ns/mnt; id -un; cat /proc/self/cgroup; \
                 grep -E '^(Cap|NoNewPrivs)' /proc/self/status";
    let alloc = start(&agent, "apart", &task(&format!("({facts}) > /local/facts; {READY}"), "", ""));
    let seen = inside(&agent, &alloc, facts);
    assert_eq!(seen, agent.cat(&alloc, "main/local/facts").trim());
    for expected in
        ["\nnobody\n", &alloc, "CapEff:\t0000000000000400", "CapBnd:\t00000000a80405fb", "NoNewPrivs:\t1"]
    {
        assert!(seen.contains(expected), "{expected} in {seen}");
    }
    assert!(["pid", "ipc", "mnt"].iter().all(|kind| !seen.contains(&namespace(kind))), "{seen}");
    assert_eq!(inside(&agent, &alloc, "cat /proc/1/comm /proc/2/comm"), "yurta-init\nsh");
    assert!(inside(&agent, &alloc, "cat /proc/1/environ").contains("Permission denied"));

    let shared = start(&agent, "shared", &task(READY, "pid_mode = \"host\"\nipc_mode = \"host\"", ""));
    let seen = inside(&agent, &shared, facts);
    assert!(seen.contains(&namespace("pid")) && seen.contains(&namespace("ipc")), "{seen}");
}

#[test]
fn capabilities_stay_within_what_the_node_allows_even_for_root() {
    let plugin =
        "plugin \"exec\" {\nconfig {\nallow_caps = [\"mknod\", \"net_raw\"]\nno_pivot_root = true\n}\n}";
    let agent = agent_with("", plugin);
    let held = "grep CapEff /proc/self/status";
    let root = start(&agent, "root", &task(READY, "", "user = \"root\""));
    assert_eq!(inside(&agent, &root, held), "CapEff:\t0000000008000000");
    assert!(inside(&agent, &root, &format!("ls {:?}", agent.dir())).contains("No such file"));
    for folder in ["/dev", "/local", "/alloc"] {
        let another_null = format!("mknod {folder}/mine c 1 3 && cat {folder}/mine");
        assert!(inside(&agent, &root, &another_null).ends_with("mine: Permission denied"));
    }
    let raw = start(&agent, "raw", &task(READY, "cap_add = [\"net_raw\"]", ""));
    assert_eq!(inside(&agent, &raw, held), "CapEff:\t0000000000002000");

    agent.submit(&batch("refused", &task("true", "cap_add = [\"sys_admin\"]", "")));
    let refused = agent.wait_alloc("refused", "failed");
    let message = last_event(&agent, &refused, "Driver Failure")["DisplayMessage"].take();
    assert!(text(&message).contains("sys_admin") && text(&message).contains("allow_caps"), "{message}");
}

#[test]
fn signals_reach_a_task_that_handles_none() {
    let agent = agent_with("", "");
    agent.submit(&batch("plain", &task("echo ready; exec sleep 600", "", "")));
    let alloc = agent.wait_alloc("plain", "running");
    agent.wait_file(&alloc, STDOUT, "ready\n");
    agent.cli(&["alloc", "signal", "-s=SIGTERM", &alloc]).exits(0);
    agent.wait_alloc("plain", "failed");
    assert_eq!(last_event(&agent, &alloc, "Terminated")["Signal"], 15);
    wait_for_no_trace(&alloc);
}

#[test]
fn running_out_of_memory_is_reported_as_that() {
    let agent = agent_with("", "");
    agent.submit(&batch("greedy", &task("exec tail /dev/zero", "", "")));
    let alloc = agent.wait_alloc("greedy", "failed");
    assert_eq!(last_event(&agent, &alloc, "Terminated")["Details"]["oom_killed"], "true");
    wait_for_no_trace(&alloc);
}

#[test]
fn a_task_outlives_a_killed_agent_and_then_leaves_nothing_behind() {
    let mut agent = agent_with("", "");
    let alloc = start(&agent, "lasting", &task(&format!("(setsid sleep 600 &); {READY}"), "", ""));
    let identity = "readlink /proc/self/ns/pid; cut -d' ' -f22 /proc/2/stat";
    let before = inside(&agent, &alloc, identity);
    assert!(processes(&alloc).len() >= 4 && !cgroups(&alloc).is_empty());

    agent.end(Signal::KILL);
    agent.start_again();
    wait_until("the node to answer", || agent.cat(&alloc, STDOUT) == "ready\n");
    assert_eq!(inside(&agent, &alloc, identity), before);

    agent.cli(&["job", "stop", "lasting"]).exits(0);
    wait_for_no_trace(&alloc);
}

#[test]
fn nothing_is_left_when_both_the_agent_and_the_supervisor_are_killed() {
    let mut agent = agent_with("", "");
    let alloc = start(&agent, "orphan", &task(&format!("(setsid sleep 600 &); {READY}"), "", ""));

    agent.end(Signal::KILL);
    let is_supervisor =
        |pid: &u32| fs::read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|it| it == "yurta-task\n");
    signal(processes(&alloc).into_iter().find(is_supervisor).unwrap(), Signal::KILL);
    wait_until("the task to end with its supervisor", || processes(&alloc).is_empty());
    agent.start_again();
    agent.wait_file(&alloc, STDOUT, "ready\nready\n");
    agent.cli(&["job", "stop", "orphan"]).exits(0);
    wait_for_no_trace(&alloc);
}

#[test]
fn own_files_show_among_lent_ones_and_a_link_redirects_nothing() {
    let (lent, outside) = (open_folder(), open_folder());
    fs::write(lent.path().join("theirs"), "theirs\n").unwrap();
    let agent = agent_with(&lending(lent.path()), "");
    let alloc = start(&agent, "linked", &task(READY, "", ""));
    let folder = agent.dir().join("data/alloc").join(&alloc).join("main");
    assert!(inside(&agent, &alloc, "mv /local /elsewhere").contains("busy"));

    fs::write(folder.join("lent/mine"), "mine\n").unwrap();
    for starts in 2..4 {
        agent.cli(&["alloc", "restart", &alloc]).exits(0);
        agent.wait_file(&alloc, STDOUT, &"ready\n".repeat(starts));
        assert_eq!(inside(&agent, &alloc, "cat /lent/mine /lent/theirs"), "mine\ntheirs");
    }

    fs::remove_dir(folder.join("dev")).unwrap();
    symlink(&outside, folder.join("dev")).unwrap();
    agent.cli(&["alloc", "restart", &alloc]);
    agent.wait_alloc("linked", "failed");
    assert!(text(&last_event(&agent, &alloc, "Driver Failure")["DisplayMessage"]).contains("symbolic link"));
    assert_eq!(outside.path().read_dir().unwrap().count(), 0);
    wait_for_no_trace(&alloc);
}

#[test]
fn the_dns_block_becomes_the_resolver_of_the_task() {
    let agent = agent_with("", "");
    let network = "network {\ndns {\nservers = [\"127.0.0.9\"]\nsearches = [\"shop.test\"]\n}\n}";
    let alloc = start(&agent, "names", &format!("{network}\n{}", task(READY, "", "")));
    let lines = inside(&agent, &alloc, "grep -E '^(nameserver|search)' /etc/resolv.conf | sort");
    assert_eq!(lines, "nameserver 127.0.0.9\nsearch shop.test");
}

#[test]
fn no_descriptor_of_the_supervisor_is_open_when_a_command_is_looked_up() {
    let agent = agent_with("", "");
    let alloc = start(&agent, "closed", &task(READY, "", ""));
    fs::copy("/bin/busybox", agent.dir().join(format!("data/alloc/{alloc}/alloc/logs/true"))).unwrap();
    let runs =
        |path: &str| agent.cli(&["alloc", "exec", "-i=false", "-t=false", &alloc, path]).code == Some(0);
    assert!(runs("/alloc/logs/true"));
    // The supervisor holds the folder of the logs open.
    assert!(!(3..24).any(|descriptor| runs(&format!("/proc/self/fd/{descriptor}/true"))));
}

#[test]
fn without_root_the_driver_is_undetected_and_says_why() {
    let setup = crate::agent().config("client {\noptions = { \"driver.allowlist\" = \"exec\" }\n}");
    fs::set_permissions(setup.dir(), PermissionsExt::from_mode(0o777)).unwrap();
    fs::copy(crate::YURTA, setup.dir().join("yurta")).unwrap();
    let mut command = Command::new("setpriv");
    command
        .args(["--reuid=65534", "--regid=65534", "--clear-groups", "./yurta"])
        .args(setup.command().get_args());
    let mut process = Running::start(command.current_dir(setup.dir()), &setup.dir().join("log"));
    let api = Api::new(&process.wait_line("API:"));
    let node = wait_for("the node", || items(&api.try_get("/v1/nodes")?).pop());
    assert_eq!(node["Drivers"]["exec"]["Detected"], false);
    assert!(text(&node["Drivers"]["exec"]["HealthDescription"]).contains("as root"));
}

#[test]
fn volumes_keep_their_access_also_inside_a_lent_folder_and_in_a_container() {
    let (disk, image) = (open_folder(), Image::new("yurta-test-volumes"));
    let agent = agent_with(&format!("host_volume \"disk\" {{\npath = {:?}\n}}", disk.path()), "");
    let volume = "volume \"disk\" {\ntype = \"host\"\nsource = \"disk\"\n}";
    let mounts = "volume_mount {\nvolume = \"disk\"\ndestination = \"srv/data\"\n}\n\
                  volume_mount {\nvolume = \"disk\"\ndestination = \"/etc/app/conf\"\nread_only = true\n}";
    let in_container = container(&image, READY, "", "").replacen('\n', &format!("\n{mounts}\n"), 1);
    for (name, task) in [("isolated", task(READY, "", mounts)), ("contained", in_container)] {
        let alloc = start(&agent, name, &format!("{volume}\n{task}"));
        assert_eq!(
            inside(&agent, &alloc, &format!("echo kept > /srv/data/{name}; cat /etc/app/conf/{name}")),
            "kept"
        );
        assert!(inside(&agent, &alloc, "touch /etc/app/conf/new").contains("Read-only"));
        assert!(disk.path().join(name).exists());
        agent.cli(&["job", "stop", name]).exits(0);
        wait_for_no_trace(&alloc);
    }
    agent.api.put("/v1/client/gc", &json!({}));
    assert_eq!(disk.path().read_dir().unwrap().count(), 2);
}

#[test]
fn a_configured_infra_image_holds_the_network_and_is_removed_after_a_crash() {
    let (image, infra) =
        (Image::new("yurta-test-shared"), Image(format!("yurta-test-infra:1.{}", std::process::id())));
    let seed = docker(&["create", &image.0, "sleep", "600"]).exits(0);
    docker(&["commit", seed.trim(), &infra.0]).exits(0);
    docker(&["rm", seed.trim()]).exits(0);
    let mut agent =
        agent_with("", &format!("plugin \"docker\" {{\nconfig {{\ninfra_image = {:?}\n}}\n}}", infra.0));
    let main = container(&image, READY, "extra_hosts = [\"db:127.0.0.7\"]", "");
    let alloc = start(&agent, "held", &format!("network {{\nmode = \"none\"\n}}\n{main}"));
    assert!(containers(&alloc).iter().any(|found| found["Config"]["Image"] == infra.0.as_str()));
    assert_eq!(inside(&agent, &alloc, "ls /sys/class/net; tail -n 1 /etc/hosts"), "lo\n127.0.0.7\tdb");

    agent.end(Signal::KILL);
    agent.start_again();
    agent.cli(&["job", "stop", "held"]).exits(0);
    wait_until("both containers to be removed", || containers(&alloc).is_empty());
}
