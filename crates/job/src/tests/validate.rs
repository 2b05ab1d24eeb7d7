use super::*;

/// Each case is the text to add, ` => `, and a part of the only error that it causes.
fn refuses(cases: &str, wrap: impl Fn(&str) -> String) {
    for case in cases.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (text, expected) = case.split_once(" => ").unwrap();
        let Err(rejected) = admit(draft(&wrap(text)), &Context::default()) else {
            panic!("accepted: {text}")
        };
        let errors: Vec<_> = rejected.errors.iter().map(ToString::to_string).collect();
        assert!(errors.len() == 1 && errors[0].contains(expected), "{text}: {errors:#?}");
    }
}

#[test]
fn rules_for_jobs() {
    let cases = r#"
        id = "a b" => `id` must not contain a space
        priority = 101 => job_max_priority
        node_pool = "a b" => `node_pool` must be 1 to 128 letters
        datacenters = [""] => `datacenters` must not have an empty name
        group "g" { task "t" { driver = "x" } } => group "g" has the same name
        group "empty" {} => needs at least one task
        periodic { crons = ["@daily"] } => periodic is only for batch
        type = "batch"; periodic {} => needs either `crons` or `cron`
        type = "batch"; periodic { crons = ["61 * * * *"] } => invalid expression "61 * * * *"
        type = "batch"; update {} => update is not for batch jobs
        type = "batch"; migrate {} => migrate is not for batch jobs
        type = "system"; reschedule {} => reschedule is not for system jobs
        type = "system"; spread { attribute = "a" } => is not for system jobs
        type = "batch"; parameterized { meta_required = ["a"]; meta_optional = ["a"] } => also required
        multiregion { strategy { on_failure = "fail_al" } } => did you mean `fail_all`?
    "#;
    refuses(cases, |text| source(text, "", ""));
}

#[test]
fn rules_for_groups() {
    let cases = r#"
        count = 50001 => job_max_count is 50000
        count = 9; scaling { min = 1; max = 5 } => `count` must be within
        update { auto_promote = true } => needs a `canary`
        update { min_healthy_time = "6m" } => less than `healthy_deadline`
        migrate { health_check = "manual" } => `health_check` must be
        restart { attempts = 10; interval = "1m" } => cannot fit 10 attempts
        restart { attempts = 0; mode = "delay" } => with no attempts
        reschedule { attempts = 2; interval = "1h" } => cannot be combined with `unlimited`
        reschedule { attempts = 5; interval = "2m"; unlimited = false } => more than 8m0s for 5 attempts
        reschedule { attempts = 4; interval = "1m"; unlimited = false; delay_function = "fibonacci" } => 1m30s
        reschedule { delay = "1s" } => at least 5s
        disconnect { lost_after = "1m"; stop_on_client_after = "1m" } => cannot be combined
        constraint { attribute = "a"; operator = "regex"; value = "b" } => did you mean `regexp`?
        constraint { attribute = "a"; regexp = "([" } => in "(["
        constraint { attribute = "a"; semver = "~> 1.2" } => must be a range
        constraint { attribute = "${node.datacentre}"; value = "b" } => did you mean `${node.datacenter}`?
        constraint { distinct_property = "a"; value = 0 } => count of at least 1
        affinity { attribute = "a"; value = "b"; weight = 0 } => `weight` must be between
        spread { attribute = "a"; target "x" { percent = 60 } target "y" { percent = 60 } } => 120%
        network { port "a" { static = 4455 } port "b" { static = 4455 } } => is 4455, which port "a" already holds
        network { port "a" {}; port "a" {} } => same label
        network { port "a" { static = 70000 } } => port "a": `static` must be between 0 and 65535
        volume "v" { type = "csi"; source = "s"; access_mode = "multi-node-multi-writer" } => `attachment_mode`
        task "t" { driver = "x" } => task "t" has the same name
        task "../up" { driver = "x" } => must not contain a slash
        task ".." { driver = "x" } => is taken by another
        task "u" {} => `driver` is required
    "#;
    refuses(cases, |text| source("", text, ""));
}

#[test]
fn rules_for_tasks() {
    let cases = r#"
        kill_timeout = "11m" => the group's `progress_deadline`
        resources { cpu = 5; cores = 1 } => cannot be combined with `cpu`
        resources { memory_max = 100 } => `memory_max` (100) must be at least
        logs { max_files = 30 } => logs may take 300 MB
        lifecycle { hook = "prestar" } => did you mean `prestart`?
        constraint { distinct_hosts = true } => belongs in a group or a job
        artifact { source = "a"; destination = "local/../../../x" } => escapes
        artifact { source = "a"; options { checksum = "md5:ab" } } => options "checksum" must be md5
        template { data = "a"; destination = "/../../x" } => escapes
        template { data = "a"; destination = "x"; perms = "999" } => octal
        template { data = "a"; destination = "x"; change_mode = "script" } => needs a `change_script`
        dispatch_payload { file = "../../../x" } => escapes
        volume_mount { volume = "data" } => refers to the volume "data"
        identity { ttl = "1h" } => only for identities with a `name`
        identity { name = "a"; change_mode = "signal" } => `change_signal` must be given
        secret "s" { provider = "vault"; path = "p" } => needs a `vault` block
        csi_plugin { id = "a" } => `type` is required
        service { port = "http" } => refers to the port "http"
    "#;
    refuses(cases, |text| source("", "", text));
}

#[test]
fn rules_for_services() {
    let cases = r#"
        name = "a_b" => `name` must be up to 63
        address_mode = "driver" => in a group's service
        check { type = "tcp"; interval = "5s" } => `timeout` must be at least 1s
        check { type = "http"; interval = "5s"; timeout = "1s" } => `path` is required
        check { type = "script"; command = "x"; interval = "5s"; timeout = "1s" } => `task` is required
        provider = "nomad"; check { type = "grpc"; interval = "5s"; timeout = "1s" } => must be one of "http", "tcp"
        connect {} => needs exactly one of
        connect { sidecar_service {} } => in the mode "bridge"
        connect { gateway { ingress {} } } => needs at least one `listener`
    "#;
    refuses(cases, |text| {
        source("", &format!(r#"network {{ port "p" {{}} }} service {{ port = "p"; {text} }}"#), "")
    });
}

#[test]
fn unusual_jobs_are_accepted() {
    job(r#"type = "batch"; periodic { crons = ["0 0 * * * 2099", "0/10 * L * ?", "@weekly"] }"#, "", "");
    job(
        "",
        r#"constraint { attribute = "a"; version = "~> 1.2, != v1.3.0-beta+x" }"#,
        "resources { memory_max = -1 }",
    );
    let own_port = r#"resources { network { port "http" {} } } service { port = "http" }"#;
    job("", &format!(r#"task "u" {{ driver = "x"; {own_port} }}"#), own_port);
    job("", "", r#"service { name = "${meta.tier}-db"; port = "80"; address_mode = "driver" }"#);
}

#[test]
fn limits_are_named() {
    let deep = format!("config {{ a = {}1{} }}", "[".repeat(65), "]".repeat(65));
    refuses(&format!("{deep} => limit of 64 levels"), |text| source("", "", text));
    refuses(&format!("name = {:?} => limit of 1024 bytes", "n".repeat(1025)), |text| source(text, "", ""));
}

#[test]
fn the_report_of_a_very_wrong_job_is_bounded() {
    let rejected =
        admit(draft(&source("", &"constraint {};".repeat(200), "")), &Context::default()).unwrap_err();
    assert_eq!(rejected.errors.len(), 100);
    assert!(
        rejected.to_string().starts_with("at least 100 errors occurred:\n\t* group \"g\", constraint 1:")
    );
}
