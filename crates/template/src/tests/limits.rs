use proptest::prelude::*;
use proptest::sample::select;

use super::*;

/// The stack of an agent's threads.
fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(2 << 20).spawn(test).unwrap().join().unwrap();
}

fn assert_stops(template: String, limit: Limit) {
    on_small_stack(move || {
        assert_eq!(World::default().error(&template).kind, limit.into(), "{template:.200}")
    });
}

#[test]
fn deep_source_is_refused() {
    assert_stops(format!("{{{{ {}", "(".repeat(400_000)), Limit::Nesting);
    assert_stops("{{ if 1 }}".repeat(40_000), Limit::Nesting);
    assert_stops("{{ block \"a\" 1 }}".repeat(40_000), Limit::Nesting);
    assert_stops("a".repeat(5 << 20), Limit::Source);
}

#[test]
fn a_pack_blames_the_file_that_is_too_large() {
    let large = "a".repeat(5 << 20);
    let error = Library::parse([("small", "a"), ("large", large.as_str())]).unwrap_err();
    assert_eq!(error, PackError { origin: Origin { file: 1, offset: 0 }, kind: Limit::Source.into() });
}

#[test]
fn a_long_chain_of_else_if_needs_no_stack() {
    let template = format!("{{{{ if 0 }}}}{}{{{{ else }}}}z{{{{ end }}}}", "{{ else if 0 }}".repeat(20_000));
    on_small_stack(move || assert_eq!(World::default().output(&template), "z"));
}

#[test]
fn endless_recursion_stops() {
    let deep = r#"{{ $v := 1 }}{{ range 120 }}{{ $v = sprig_dict "k" $v }}{{ end }}"#;
    for body in [
        r#"{{ template "a" . }}"#,
        r#"{{ $_ := toYAML . }}{{ $_ := toJSON . }}{{ executeTemplate "a" . }}"#,
        r#"{{ print (print (print (executeTemplate "a" .))) }}"#,
    ] {
        assert_stops(
            format!(r#"{{{{ define "a" }}}}{body}{{{{ end }}}}{deep}{{{{ template "a" $v }}}}"#),
            Limit::CallDepth,
        );
    }
}

#[test]
fn endless_work_and_growth_stop() {
    for (template, limit) in [
        ("{{ range 9000000000000000000 }}{{ end }}", Limit::Steps),
        ("{{ loop 9000000000000000000 }}", Limit::Size),
        (r#"{{ $s := "a" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}"#, Limit::Size),
        ("{{ $l := 1 }}{{ range 99 }}{{ $l = sprig_list $l $l }}{{ end }}{{ $l }}", Limit::Size),
        (r#"{{ range 999 }}{{ sprig_repeat 1000000 "a" }}{{ end }}"#, Limit::Size),
        (r#"{{ range 999 }}{{ $_ := sprig_repeat 1000000 "a" }}{{ end }}"#, Limit::Memory),
        (r#"{{ printf "%999999999d" 1 }}"#, Limit::Size),
        ("{{ $l := 1 }}{{ range 100000 }}{{ $l = sprig_list $l }}{{ end }}{{ $l }}", Limit::Nesting),
        (
            r#"{{ $top := sprig_dict }}{{ $m := $top }}{{ range 50000 }}{{ $n := sprig_dict }}
               {{- $_ := sprig_set $m "k" $n }}{{ $m = $n }}{{ end }}{{ $top }}"#,
            Limit::Nesting,
        ),
    ] {
        assert_stops(template.into(), limit);
    }
}

#[test]
fn costly_patterns_stop() {
    assert_stops(r#"{{ regexMatch "a[ab]{999}c" (sprig_repeat 1000000 "ab") }}"#.into(), Limit::Steps);
    let quadratic = r#"{{ regexReplaceAll ".*[^A-Z]|[A-Z]" "" (sprig_repeat 1000000 "A") }}"#;
    assert_stops(quadratic.into(), Limit::Searching);
}

#[test]
fn a_long_text_may_have_many_matches() {
    let template = r#"{{ sprig_repeat 10000 (printf "%50s" "a") | regexReplaceAll "a" "" | len }}"#;
    assert_eq!(World::default().output(template), "490000");
}

#[test]
fn a_map_cannot_hold_itself() {
    let error = World::default().error(r#"{{ $m := sprig_dict }}{{ sprig_set $m "k" (sprig_list $m) }}"#);
    assert!(error.to_string().ends_with("a map cannot hold itself"));
}

#[test]
fn queries_are_bounded() {
    assert_eq!(
        World::default().render(&parse("{{ range 9999 }}{{ nomadVar (print .) }}{{ end }}")).used.len(),
        4096
    );
}

const ARGUMENTS: &[&str] = &[
    "nil",
    "true",
    "0",
    "2",
    "-1",
    "9223372036854775807",
    "-9223372036854775808",
    "1e308",
    r#""""#,
    r#""é a/é.b""#,
    r#""%[9]*.*f%\xff""#,
    r#""1.2.3""#,
    r#""2006""#,
    "(sprig_list)",
    r#"(sprig_list 1 "a" nil)"#,
    r#"(sprig_dict "a" nil)"#,
    "sprig_now",
    r#"(nomadVar "nomad/jobs")"#,
];

#[test]
fn no_function_panics_on_odd_arguments() {
    let (world, mut state) = (World::sample(), 1usize);
    let methods = crate::functions::METHODS_OF_TIME.iter().map(|method| format!("sprig_now.{}", method.name));
    let slow = ["sprig_bcrypt", "sprig_htpasswd"];
    let names = crate::functions::names().into_iter().filter(|name| !slow.contains(name));
    for name in names.map(String::from).chain(methods) {
        for round in 0..240 {
            let arguments = (0..[1, 2, 2, 3, 3, 3, 4, 0][round % 8]).map(|_| {
                state = state.wrapping_mul(1_103_515_245).wrapping_add(12_345);
                ARGUMENTS[(state >> 16) % ARGUMENTS.len()]
            });
            let text = format!("{{{{ {name} {} }}}}", arguments.collect::<Vec<_>>().join(" "));
            if let Outcome::Failed(error) = world.render(&parse(&text)).outcome {
                assert_eq!(error.line, 1, "{text}");
            }
        }
    }
}

const FRAGMENTS: &[&str] = &[
    "{{", "}}", "{{- ", " -}}", " ", "\n", "if ", "else", "end", "range ", "with ", "define ", "block ", "(",
    ")", "|", "$", "$x", ":=", "=", ",", ".", ".A", "1", "-", "\"", "\"a\"", "`", "'", "\\", "/*", "*/", "é",
    "print", "{{end}}",
];

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn any_text_parses_or_names_one_of_its_lines(fragments in prop::collection::vec(select(FRAGMENTS), 0..12)) {
        let text = format!("{{{{{}}}}}", fragments.concat());
        match Template::parse(&text, &Delimiters::default()) {
            Ok(template) => prop_assert_eq!(World::default().render(&template), World::default().render(&template)),
            Err(error) => prop_assert!(error.line <= text.lines().count()),
        }
    }
}
