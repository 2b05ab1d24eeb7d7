use crate::Namespace::*;
use crate::capability::Capability;
use crate::*;

fn granted(policies: &[&str]) -> Permissions {
    let policies: Vec<_> = policies.iter().map(|rules| Policy::parse("policy", rules).unwrap()).collect();
    Permissions::of(&policies)
}

fn mistakes(rules: &str) -> String {
    Policy::parse("policy", rules).unwrap_err().to_string()
}

#[test]
fn nothing_is_allowed_without_a_rule_and_everything_to_management() {
    for &(_, capability) in Namespace::WORDS {
        assert!(!granted(&[""]).in_namespace("default", capability));
        assert!(Permissions::management().in_namespace("any", capability));
    }
}

#[test]
fn a_policy_word_and_capabilities_add_up_with_what_they_imply() {
    let may = granted(&[r#"namespace { policy = "read", capabilities = ["read-fs", "submit-job"] }"#]);
    for capability in [ListJobs, ReadJob, ReadLogs, PurgeJob, ScaleJob, CsiListVolume] {
        assert!(may.in_namespace("default", capability), "{capability}");
    }
    assert!(!may.in_namespace("default", AllocExec) && !may.in_namespace("other", ListJobs));
    let write = granted(&[r#"namespace "*" { policy = "write" }"#]);
    assert!(write.in_namespace("a", AllocExec) && !write.in_namespace("a", AllocNodeExec));
    assert!(!write.on_variable("a", "b", Variable::Read));
}

#[test]
fn only_the_closest_label_applies() {
    let may = granted(&[r#"
        namespace "*"          { policy = "write" }
        namespace "*-web"      { policy = "deny" }
        namespace "public-web" { policy = "read" }
    "#]);
    let reach = |namespace| [ReadJob, SubmitJob].map(|capability| may.in_namespace(namespace, capability));
    assert_eq!(["batch", "shop-web", "public-web"].map(reach), [[true, true], [false, false], [true, false]]);
    assert!(!may.sees_namespace("shop-web") && may.in_some_namespace(SubmitJob));
}

#[test]
fn a_denial_wins_in_any_order_and_any_tie() {
    let allow = "namespace \"a*\" { policy = \"write\" }\nnode { policy = \"write\" }";
    for deny in ["namespace \"a*\" { capabilities = [\"deny\"] }", "namespace \"*z\" { policy = \"deny\" }"] {
        assert!(!granted(&[allow, deny]).in_namespace("az", ReadJob));
        assert!(!granted(&[deny, allow]).in_namespace("az", ReadJob));
    }
    assert!(!granted(&["node { policy = \"deny\" }", allow]).in_area(Area::Node, Level::Read));
}

#[test]
fn variables_go_by_the_closest_path() {
    let may = granted(&[r#"namespace "dev" { variables {
        path "*"           { capabilities = ["list"] }
        path "shop/*"      { capabilities = ["write"] }
        path "shop/secret" { capabilities = ["deny"] }
    } }"#]);
    let reach =
        |path| [Variable::List, Variable::Read, Variable::Write].map(|it| may.on_variable("dev", path, it));
    assert_eq!(
        ["shop", "shop/", "shop/secret"].map(reach),
        [[true, false, false], [true, false, true], [false; 3]]
    );
    assert!(!may.on_variable("prod", "shop", Variable::List) && may.on_some_variable(Variable::List));
}

#[test]
fn a_workload_reads_its_own_variables_and_its_namespaces_services() {
    let may = granted(&[]).for_workload("dev", "shop", "web", Some("app"));
    for path in ["nomad/jobs", "nomad/jobs/shop", "nomad/jobs/shop/web", "nomad/jobs/shop/web/app"] {
        assert!(may.on_variable("dev", path, Variable::Read), "{path}");
        assert!(
            !may.on_variable("dev", path, Variable::Write) && !may.on_variable("prod", path, Variable::Read)
        );
    }
    for path in ["nomad/jobs/shop2", "nomad/jobs/shop/db", "nomad/jobs/shop/web/app/more"] {
        assert!(!may.on_variable("dev", path, Variable::Read), "{path}");
    }
    assert!(may.reads_services("dev") && !may.reads_services("prod") && !may.in_namespace("dev", ReadJob));

    let denied =
        granted(&[r#"namespace "dev" { variables { path "nomad/*" { capabilities = ["deny"] } } }"#]);
    assert!(!denied.for_workload("dev", "shop", "web", None).on_variable(
        "dev",
        "nomad/jobs/shop",
        Variable::Read
    ));
}

#[test]
fn pools_volumes_and_areas_have_their_own_words() {
    let may = granted(&[r#"
        node_pool "dev-*" { policy = "read", capabilities = ["write"] }
        host_volume "certs" { policy = "read" }
        agent { policy = "write" }
        plugin { policy = "list" }
        operator { capabilities = ["keyring-rotate"] }
    "#]);
    assert!(may.on_node_pool("dev-1", NodePool::Write) && !may.on_node_pool("dev-1", NodePool::Delete));
    assert!(may.on_volume("certs", Volume::MountReadOnly) && !may.on_volume("certs", Volume::MountReadWrite));
    assert!(may.in_area(Area::Agent, Level::Read) && !may.in_area(Area::Plugin, Level::Read));
    assert!(may.as_operator(Operator::KeyringRotate) && !may.in_area(Area::Operator, Level::Read));
}

#[test]
fn json_and_windows_files_give_the_same_policy() {
    let hcl = "namespace \"a\" {\n policy = \"read\"\n variables {\n path \"p\" { capabilities = [\"read\"] }\n }\n}\n";
    let json = r#"{"namespace": {"a": {"policy": "read", "variables": {"path": {"p": {"capabilities": ["read"]}}}}}}"#;
    assert_eq!(granted(&[json]), granted(&[hcl]));
    assert_eq!(granted(&[&format!("\u{feff}{}", hcl.replace('\n', "\r\n"))]), granted(&[hcl]));
}

#[test]
fn every_mistake_is_reported_with_its_line() {
    let report = mistakes(
        "namespace \"a\" { capabilities = [\"read-jobs\"] }\nnode { policy = \"list\" }\nagnet {}\n\
         host_volume { polcy = \"read\" }\nnode { policy = \"read\" }",
    );
    for expected in
        ["policy:1", "`read-job`", "policy:2", "`agent`", "needs a label", "`policy`", "one `node` rule"]
    {
        assert!(report.contains(expected), "{expected}: {report}");
    }
    assert!(
        mistakes(r#"namespace "a" { variables { path "/p" { capabilities = ["read"] } } }"#)
            .contains("slash")
    );
}
