use proptest::prelude::*;

use super::*;

#[test]
fn outputs_are_those_of_nomad() {
    let lines: Vec<_> = include_str!("outputs.txt").lines().skip(1).filter(|line| !line.is_empty()).collect();
    let mut wrong = Vec::new();
    for [template, expected] in lines.as_chunks().0 {
        let (found, expected) =
            (World::sample().output(template), serde_json::from_str::<String>(expected).unwrap());
        if found != expected {
            wrong.push(format!("{template}\n   found {found:?}\nexpected {expected:?}"));
        }
    }
    assert!(lines.len() > 60 && wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn functions_give_what_their_manuals_say() {
    for (template, expected) in [
        (
            "{{ add 1 2.5 }} {{ subtract 2 5 }} {{ divide 2 5 }} {{ divide 2.0 5 }} {{ modulo 2 5 }}",
            "3.5 3 2 2.5 1",
        ),
        (
            r#"{{ parseInt "-4" }} {{ parseInt "" }} {{ parseFloat "1.50" }} {{ parseBool "T" }}"#,
            "-4 0 1.5 true",
        ),
        (
            r#"{{ $l := split "," " a,b " }}{{ contains "a" $l }} {{ in $l "c" }} {{ join "-" $l }}"#,
            "true false a-b",
        ),
        (r#"{{ $l := sprig_list 1 2 }}{{ containsAll $l $l }} {{ containsNone $l (loop 2) }}"#, "true false"),
        (
            r#"{{ timestamp }} {{ timestamp "unix" }} {{ sprig_now | sprig_date "Jan 2" }}"#,
            "2024-02-29T13:04:05Z 1709211845 Feb 29",
        ),
        (r#"{{ sprig_expandenv "$NOMAD_TASK_NAME-${NOMAD_TASK_NAME}$X $" }}"#, "t-t $"),
        (r#"{{ range $tag, $all := nomadService "web" | byTag }}{{ $tag }}{{ len $all }}{{ end }}"#, "a1z1"),
        (
            r#"{{ $l := parseJSON `[{"Key":"a/b","Value":"1"}]` }}{{ explode $l }} {{ byKey $l }}"#,
            "map[a:map[b:1]] map[a:[{b 1}]]",
        ),
        (
            r#"{{ parseJSON `[{"ServiceMeta":{"n":"7"}}]` | byMeta "x,n|int" | sprig_keys }}"#,
            "[_no_x__00007]",
        ),
        (r#"{{ define "a" }}<{{ . }}>{{ end }}{{ executeTemplate "a" 1 | toUpper }}"#, "<1>"),
        (r#"{{ with nomadVar "nomad/jobs" }}{{ .b | toUpper }} {{ eq .a "1" }}{{ end }}"#, "TWO true"),
        (r#"{{ sprig_hasKey .absent "a" }} {{ sprig_merge (sprig_dict "a" 1) .absent }}"#, "false map[a:1]"),
        (r#"{{ spew_sdump (sprig_list 1) }}"#, "([]interface {}) (len=1) {\n (int) 1\n}\n"),
    ] {
        assert_eq!(World::sample().output(template), expected, "{template}");
    }
}

#[test]
fn an_error_names_its_place_and_cause() {
    for (template, expected) in [
        (
            "a\né {{ nomadvar 1 }}",
            "line 2, column 6: function \"nomadvar\" is not defined; did you mean `nomadVar`?",
        ),
        ("{{ default 1 }}", "did you mean `sprig_default`?"),
        ("{{ $port := 1 }}{{ $prot }}", "column 20: variable $prot is not defined; did you mean `$port`?"),
        ("{{ if 1 }}{{ $x := 1 }}{{ end }}{{ $x }}", "variable $x is not defined"),
        ("\n{{ range 1 }}a", "line 2, column 4: this `range` has no `end`"),
        ("a{{ end }}b", "this `end` closes nothing"),
        ("{{ if 1 }}{{ else }}{{ else }}{{ end }}", "column 24: this `else` has no"),
        ("{{ break }}", "outside a `range`"),
        ("{{ 1 ", "expected `}}`, found the end of the template"),
        ("{{ \"a }}", "not closed"),
        (r#"{{ "\d" }}"#, "unknown escape"),
        ("{{ 1 2 }}", "not a function"),
        ("{{ divide 0 1 }}", "error calling divide: division by zero"),
        ("{{ toUpper 1 }}", "argument 1 must be a string, not int"),
        ("{{ scratch.Set 1 }}", "want 2, got 1"),
        (r#"{{ eq 1 "1" }}"#, "incompatible types"),
        (r#"{{ range nomadService "web" }}{{ .Adress }}{{ end }}"#, "did you mean `Address`?"),
        (r#"{{ template "x" }}"#, "template \"x\" is not defined"),
        (r#"{{ mustEnv "X" }}"#, "variable X is empty"),
        (r#"{{ service "web|well" }}"#, "\"well\" is no state of health"),
        (r#"{{ key "a?dc=b" }}"#, "takes only ns, partition"),
        (r#"{{ secret "a" "b" }}"#, "argument 2 must have the form key=value"),
        (r#"{{ sprig_genCA "a" 1 }}"#, "cannot make keys or certificates"),
        (r#"{{ plugin "a" }}"#, "cannot run programs"),
    ] {
        let found = World::sample().error(template).to_string();
        assert!(found.contains(expected), "{template}: {found}");
    }
}

#[test]
fn a_missing_key_fails_only_when_asked_to() {
    let template = r#"{{ (nomadVar "nomad/jobs").c }}"#;
    assert_eq!(World::sample().output(template), "");
    assert_eq!(
        World { strict: true, ..World::sample() }.error(template).kind,
        ErrorKind::MissingKey("c".into())
    );
}

#[test]
fn a_denied_function_fails_when_called() {
    let world = World { denied: vec!["env".into(), "sprig_*".into()], ..World::default() };
    for template in [r#"{{ env "A" }}"#, "{{ sprig_hello }}"] {
        assert!(
            matches!(world.error(template).kind, ErrorKind::Call { cause, .. } if *cause == ErrorKind::Denied)
        );
    }
    assert_eq!(world.output(r#"{{ if false }}{{ env "A" }}{{ end }}{{ envOrDefault "A" "b" }}"#), "b");
}

#[test]
fn other_delimiters_leave_braces_alone() {
    let template = Template::parse("{{ a }} [[- 1 -]] [[/* c */]]", &Delimiters::new("[[", "]]")).unwrap();
    assert_eq!(World::default().render(&template).outcome, Outcome::Rendered(b"{{ a }}1".into()));
}

#[test]
fn random_values_follow_the_seed() {
    let draw = |seed| World { seed, ..World::default() }.output("{{ sprig_randAlpha 9 }}{{ sprig_uuidv4 }}");
    assert_eq!((draw(1), draw(1).len()), (draw(1), 45));
    assert_ne!(draw(1), draw(2));
}

#[test]
fn a_password_hash_verifies() {
    let line = World::default().output(r#"{{ sprig_htpasswd "me" "secret" }}"#);
    assert!(bcrypt::verify("secret", line.strip_prefix("me:").unwrap()).unwrap());
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn any_bytes_pass_through_unchanged(start: Vec<u8>, text in "[a\u{10FF70}-\u{10FFFF}]*") {
        let bytes = [&start, text.as_bytes()].concat();
        let answers = HashMap::from([(Query::File { path: "f".into() }, Answer::File(bytes.clone()))]);
        let rendering = World { answers, ..World::default() }.render(&parse(r#"{{ file "f" | base64Encode | base64Decode }}"#));
        prop_assert_eq!(rendering.outcome, Outcome::Rendered(bytes));
    }

    #[test]
    fn any_string_survives_yaml_and_json(text in r#"[-a1e.:#"'\\ \n\t|>&é]{0,8}"#) {
        for (write, read) in [("toYAML | printf \"%s\\n\"", "parseYAML"), ("toJSON", "parseJSON")] {
            let template = format!("{{{{ (sprig_dict \"k\" {text:?} | {write} | {read}).k }}}}");
            prop_assert_eq!(&World::default().output(&template), &text);
        }
    }
}
