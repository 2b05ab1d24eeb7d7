use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use super::*;

fn asked(text: &str) -> Vec<String> {
    World::default().render(&parse(text)).used.iter().map(Query::to_string).collect()
}

/// Renders with `reply` as the answer to whatever is asked.
fn given(reply: &Json, text: &str) -> String {
    let queries = World::default().render(&parse(text)).used;
    let answers = queries.into_iter().map(|query| (query, Answer::Document(reply.clone().into()))).collect();
    World { answers, ..World::default() }.output(text)
}

#[test]
fn a_selector_becomes_the_parameters_of_one_query() {
    for (call, query) in [
        (r#"key "/a/b~c@east""#, r#"Consul key "a/b~c" dc=east"#),
        (r#"tree "a?ns=n&partition=p""#, r#"Consul keys under "a" ns=n partition=p"#),
        (
            r#"service "v1.2.web?peer=p@east~_agent|any""#,
            r#"Consul service "web" dc=east near=_agent peer=p tag=v1.2"#,
        ),
        (r#"nodes "@east" "~_agent""#, "Consul's nodes dc=east near=_agent"),
        ("node", "the Consul agent's node"),
        (r#"node "a.example""#, r#"Consul node "a.example""#),
        (r#"secret "/kv/a?version=2""#, r#"Vault secret "kv/a?version=2""#),
        (r#"secrets "kv/""#, r#"Vault secrets under "kv""#),
    ] {
        assert_eq!(asked(&format!("{{{{ {call} }}}}")), [query]);
    }
    assert!(World::default().error(r#"{{ key "a/../b" }}"#).to_string().contains("between its slashes"));
    assert!(World::default().error(r#"{{ caLeaf ".." }}"#).to_string().contains("is no name"));
}

#[test]
fn only_key_and_the_safe_lists_wait_for_what_is_absent() {
    let lenient =
        r#"{{ keyExists "a" }} {{ keyOrDefault "a" "d" }} {{ ls "a" }} {{ tree "a" }} {{ service "a" }}"#;
    assert_eq!(given(&Json::Null, lenient), "false d [] [] []");
    for function in ["key", "safeLs", "safeTree"] {
        assert!(
            given(&Json::Null, &format!(r#"{{{{ {function} "a" }}}}"#)).starts_with("Waiting"),
            "{function}"
        );
    }
    let empty = json!([{"Key": "a", "Value": null}]);
    assert_eq!(
        given(&empty, r#"[{{ key "a" }}] {{ keyExists "a" }} {{ keyOrDefault "a" "d" }}"#),
        "[] true d"
    );
}

#[test]
fn keys_are_named_from_their_prefix_and_folders_are_left_out() {
    let pair = |key: &str, value: &str| json!({"Key": key, "Value": value});
    let reply = json!([pair("a/", ""), pair("a/b/", ""), pair("a/b/c", "Mg=="), pair("a/x", "MQ==")]);
    assert_eq!(given(&reply, r#"{{ range ls "a" }}{{ .Path }} {{ .Key }} {{ .Value }}{{ end }}"#), "a/x x 1");
    assert_eq!(given(&reply, r#"{{ tree "a/" | explode | toJSON }}"#), r#"{"b":{"c":"2"},"x":"1"}"#);
    assert_eq!(
        given(&reply, r#"{{ range (tree "a" | byKey).b }}{{ .Path }} {{ .Key }}{{ end }}"#),
        "a/b/c c"
    );
}

#[test]
fn instances_are_chosen_by_their_worst_check() {
    let instance = |id: &str, address: &str, check: &str, status: &str| {
        json!({
            "Node": {"Node": "n", "Address": "10.0.0.1"},
            "Service": {"ID": id, "Address": address, "Port": 80, "Tags": ["z", "a"], "Meta": {"shard": id}},
            "Checks": [{"Status": "passing"}, {"CheckID": check, "Status": status}],
        })
    };
    let reply = json!([
        instance("d", "", "_service_maintenance:d", "critical"),
        instance("c", "", "", "critical"),
        instance("b", "10.0.0.2", "", "warning"),
        instance("a", "", "", "passing"),
    ]);
    let ids = |selector: &str| {
        given(&reply, &format!("{{{{ range service {selector} }}}}{{{{ .ID }}}}{{{{ end }}}}"))
    };
    assert_eq!(
        [r#""w""#, r#""w|passing,warning""#, r#""w" "critical""#, r#""w|any""#].map(ids),
        ["a", "ab", "c", "abcd"]
    );
    let fields = r#"{{ range service "w|passing,warning" }}{{ .Address }}:{{ .Port }}{{ .Tags }}{{ end }}"#;
    assert_eq!(given(&reply, fields), "10.0.0.1:80[a z]10.0.0.2:80[a z]");
    let grouped = r#"{{ len (service "w|any" | byTag).z }} {{ len (service "w|any" | byMeta "shard") }}"#;
    assert_eq!(given(&reply, grouped), "4 4");
}

#[test]
fn a_secret_keeps_its_nesting_and_its_whole_numbers() {
    let reply = json!({"lease_duration": 60, "data": {"data": {"n": 12345678901_i64}, "certificate": "C"}});
    let text = r#"{{ with secret "a" }}{{ .Data.data.n }} {{ .LeaseDuration }} {{ .Data.none }}{{ end }}"#;
    assert_eq!(given(&reply, text), "12345678901 60 <no value>");
    assert_eq!(given(&reply, r#"{{ with pkiCert "p" "a=b" }}{{ .Cert }}{{ .Data.Cert }}{{ end }}"#), "CC");
}

#[test]
fn nothing_is_written_to_vault_on_a_guess() {
    let text = r#"{{ secret "pki/issue/a" (print "common_name=" (key "name")) }}"#;
    assert_eq!(asked(text), [r#"Consul key "name""#]);
    let data = BTreeMap::from([("a".into(), "b=hush".into())]);
    let used = World::default().render(&parse(r#"{{ secret "p" "a=b=hush" }}"#)).used;
    assert!(!format!("{used:?}").contains("hush"));
    assert_eq!(used, BTreeSet::from([Query::Vault(VaultQuery::Write { path: "p".into(), data })]));
}
