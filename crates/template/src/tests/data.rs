use std::collections::BTreeSet;

use super::*;

#[test]
fn one_pass_finds_every_independent_query() {
    let template =
        parse(r#"{{ (nomadVar "x").n.Value | parseInt }}{{ nomadService "web" }}{{ nomadService "db" }}"#);
    let rendering = World::sample().render(&template);
    assert_eq!(rendering.used, BTreeSet::from([variable("x"), service("web"), service("db")]));
    assert_eq!(rendering.outcome, Outcome::Waiting(BTreeSet::from([variable("x"), service("db")])));
}

#[test]
fn an_error_that_missing_data_may_have_caused_is_a_wait() {
    let outcome = World::default().render(&parse(r#"{{ index (nomadService "db") 0 }}"#)).outcome;
    assert_eq!(outcome, Outcome::Waiting(BTreeSet::from([service("db")])));
}

#[test]
fn an_absent_variable_is_waited_for_unless_guarded() {
    let (world, absent) = (World::sample(), BTreeSet::from([variable("nomad/jobs/p")]));
    assert_eq!(
        world.render(&parse(r#"{{ nomadVar "nomad/jobs/p" }}"#)).outcome,
        Outcome::Waiting(absent.clone())
    );
    let guarded =
        world.render(&parse(r#"{{ if nomadVarExists "nomad/jobs/p" }}{{ nomadVar "y" }}{{ end }}"#));
    assert_eq!(guarded, Rendering { used: absent, outcome: Outcome::Rendered(Vec::new()) });
}

#[test]
fn only_the_safe_list_waits_while_empty() {
    let query = Query::Variables { prefix: String::new(), scope: Scope::default() };
    let world = World {
        answers: HashMap::from([(query.clone(), Answer::Variables(Vec::new()))]),
        ..World::default()
    };
    assert_eq!(world.output("{{ nomadVarList }}"), "[]");
    assert_eq!(
        world.render(&parse("{{ nomadVarListSafe }}")).outcome,
        Outcome::Waiting(BTreeSet::from([query]))
    );
}

#[test]
fn a_refusal_says_what_was_asked_and_where() {
    let scope = Scope { namespace: Some("prod".into()), region: None };
    let answers =
        HashMap::from([(Query::Variable { path: "a/b".into(), scope }, Answer::Refused("denied".into()))]);
    assert_eq!(
        World { answers, ..World::default() }.error(r#"{{ nomadVar "/a/b@prod" }}"#).to_string(),
        r#"line 1, column 4: error calling nomadVar: cannot read variable "a/b" in namespace "prod": denied"#
    );
}

#[test]
fn a_rendezvous_choice_changes_only_when_a_chosen_instance_leaves() {
    let choose = |key: &str, gone: &str| {
        let ids = ('a'..='j').map(String::from).filter(|id| id != gone);
        let instances = ids.map(|id| Instance { id, ..Instance::default() }).collect();
        let world = World {
            answers: HashMap::from([(service("s"), Answer::Service(instances))]),
            ..World::default()
        };
        world.output(&format!(r#"{{{{ range nomadService 2 "{key}" "s" }}}}{{{{ .ID }}}}{{{{ end }}}}"#))
    };
    let chosen = choose("k", "");
    assert_eq!(chosen.len(), 2);
    for gone in 'a'..='j' {
        assert_eq!(choose("k", &gone.to_string()) == chosen, !chosen.contains(gone));
    }
    assert!(["l", "m", "n"].iter().any(|key| choose(key, "") != chosen));
}

#[test]
fn sockaddr_picks_from_the_addresses_of_the_node() {
    let all = [("lo", "127.0.0.1"), ("eth0", "203.0.113.9"), ("eth1", "10.0.0.2"), ("eth1", "10.0.0.3")];
    let all = all.map(|(name, address)| InterfaceAddress {
        interface: name.into(),
        address: address.parse().unwrap(),
    });
    let world = World {
        answers: HashMap::from([(Query::Addresses, Answer::Addresses(all.into()))]),
        ..World::default()
    };
    assert_eq!(world.output(r#"{{ sockaddr "GetPrivateIPs" }}"#), "10.0.0.2 10.0.0.3");
    assert_eq!(world.output(r#"{{ sockaddr "GetPublicIP" }}"#), "203.0.113.9");
    assert_eq!(world.output(r#"{{ sockaddr `GetInterfaceIP "eth1"` }}"#), "10.0.0.2");
    let piped = r#"{{ sockaddr `GetPrivateInterfaces | include "network" "10.0.0.3/32" | attr "name"` }}"#;
    assert_eq!(world.output(piped), "eth1");
    let joined = r#"{{ sockaddr `GetAllInterfaces | exclude "name" "^lo|0" | join "address" ","` }}"#;
    assert_eq!(world.output(joined), "10.0.0.2,10.0.0.3");
    assert!(
        world
            .error(r#"{{ sockaddr "GetAllInterfaces | limit 1" }}"#)
            .to_string()
            .contains("takes GetPrivateIP")
    );
}
