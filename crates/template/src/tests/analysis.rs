use super::*;

#[test]
fn named_variables_are_found_wherever_they_are() {
    let found = parse(
        r#"{{ define "d" }}{{ env "A" }}{{ end }}{{ if eq (mustEnv "B") "x" }}{{ else }}{{ "C" | env }}{{ end }}
           {{ "NOT" | envOrDefault "D" }}{{ sprig_expandenv "${E}" }}{{/* env "NOR" */}} env "NEITHER""#,
    )
    .env_use();
    assert_eq!(Vec::from_iter(&found.names), ["A", "B", "C", "D", "E"]);
    assert!(found.may_read("A") && !found.may_read("NOT"));
}

#[test]
fn a_computed_name_could_be_any() {
    for template in [r#"{{ env (print "A") }}"#, r#"{{ "a" | toUpper | env }}"#, "{{ sprig_env . }}"] {
        assert!(parse(template).env_use().may_read("ANY"), "{template}");
    }
}

#[test]
fn outside_systems_are_found() {
    let systems = |text| Vec::from_iter(parse(text).systems());
    assert_eq!(
        systems(r#"{{ with secret "a" }}{{ len services }}{{ end }}"#),
        [System::Consul, System::Vault]
    );
    assert_eq!(systems(r#"{{ nomadService "key" }}"#), []);
}

#[test]
fn only_what_can_reach_the_output_makes_a_difference() {
    let original = parse(r#"ab {{ env "A" | toUpper }}"#);
    assert!(original.same_as(&parse("{{/* note */ -}}\na{{/* c */}}b {{env `A`|toUpper  }}")));
    for other in [
        r#"ab{{ env "A" | toUpper }}"#,
        r#"ab {{- env "A" | toUpper }}"#,
        r#"ab {{ env "A " | toUpper }}"#,
        r#"ab {{ env "A" | toLower }}"#,
    ] {
        assert!(!original.same_as(&parse(other)), "{other}");
    }
}
