use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa;
use base64::prelude::{BASE64_STANDARD, Engine};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::Run;
use crate::{Diagnostics, Inputs, Number, Sandbox, Sources, evaluate};

fn value(expression: &str) -> serde_json::Value {
    Run::of(&format!("v = {expression}")).json()["v"].take()
}

const CASES: &str = include_str!("expressions.txt");

#[test]
fn expressions_give_what_nomad_gives() {
    let lines: Vec<&str> = CASES.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let differs = |case: &[&str]| {
        let run = Run::of(&format!("v = jsonencode({})", case[0].replace('⏎', "\n")));
        let found = if run.diagnostics.has_errors() { json!("error") } else { run.json()["v"].take() };
        let found = format!("= {}", found.as_str().unwrap());
        (found != case[1]).then(|| format!("{}\nwanted {}\nfound  {found}\n{}", case[0], case[1], run.report))
    };
    let differences: Vec<String> = lines.chunks(2).filter_map(differs).collect();
    assert!(lines.len() > 200 && differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn every_function_is_tested() {
    let tests = [CASES, include_str!("expressions.rs")].concat();
    let untested: Vec<&str> =
        crate::functions::names().filter(|name| !tests.contains(&format!("{name}("))).collect();
    assert_eq!(untested, [""; 0]);
}

#[test]
fn reverse_takes_a_list_as_the_manual_says() {
    assert_eq!(value("reverse([1, 2])"), json!([2, 1]));
}

#[test]
fn a_pattern_is_in_the_syntax_of_go() {
    assert_eq!(value(r#"regex_replace("a[b", "[[]", "-")"#), json!("a-b"));
    assert_eq!(value(r#"regex_replace("a&b", "[a&&b]", "-")"#), json!("---"));
    assert_eq!(value(r#"regex_replace("a.b axb", "\\Qa.b\\E", "-")"#), json!("- axb"));
}

#[test]
fn files_come_from_the_host() {
    let read = r#"[file("a.txt"), file("~/d"), filebase64("conf/b.txt"), fileexists("a.txt"), fileexists("b"), abspath("x/../y")]"#;
    assert_eq!(value(read), json!(["hello\r\n", "home", "/w==", true, false, "/work/y"]));
    let sets = r#"[fileset(".", "*"), fileset("conf", "**"), fileset(".", "conf/*/*.{yml,txt}"), fileset("none", "*")]"#;
    assert_eq!(value(sets), json!([["a.txt"], ["b.txt", "deep/c.yml"], ["conf/deep/c.yml"], []]));
    Run::of(r#"v = file("conf/b.txt")"#).assert_says("use `filebase64`");
    Run::of(r#"v = file("nope")"#).assert_says("cannot read nope");
}

#[test]
fn a_sandbox_refuses_every_look_at_the_machine() {
    for call in [
        r#"file("a")"#,
        r#"filebase64("a")"#,
        r#"fileexists("a")"#,
        r#"fileset("/", "*")"#,
        r#"abspath("a")"#,
        r#"pathexpand("~")"#,
    ] {
        let (mut sources, mut diagnostics) = (Sources::new(), Diagnostics::new());
        let file = sources.add("job.hcl", &format!("v = {call}"));
        evaluate(&sources, file, &Inputs::default(), &Sandbox { random: || [0; 16] }, &mut diagnostics);
        assert!(diagnostics.errors().any(|error| error.message.contains("disabled on a server")), "{call}");
    }
}

#[test]
fn randomness_comes_from_the_host() {
    assert_eq!(value("uuidv4()"), "07070707-0707-4707-8707-070707070707");
    let hash = value(r#"bcrypt("secret", 4)"#);
    let hash = hash.as_str().unwrap();
    assert!(hash.starts_with("$2a$04$") && bcrypt::verify("secret", hash).unwrap());
}

#[test]
fn rsa_decrypts_what_its_public_key_encrypted() {
    let key = rsa::PrivateDecryptingKey::generate(rsa::KeySize::Rsa2048).unwrap();
    let mut buffer = [0; 256];
    let secret =
        rsa::Pkcs1PublicEncryptingKey::new(key.public_key()).unwrap().encrypt(b"hi", &mut buffer).unwrap();
    let [secret, key] = [&*secret, key.as_der().unwrap().as_ref()].map(|bytes| BASE64_STANDARD.encode(bytes));
    assert_eq!(
        value(&format!(r#"rsadecrypt("{secret}", "-----BEGIN KEY-----\n{key}\n-----END KEY-----")"#)),
        "hi"
    );
}

#[test]
fn a_mistake_names_its_cause_and_the_way_out() {
    for (expression, words) in [
        ("1 / 0", "division by zero"),
        ("1e308 * 10", "too large"),
        (r#"uper("a")"#, "did you mean `upper`?"),
        ("toset([])", "convert(VALUE, set(string))"),
        ("upper()", "`upper` takes 1 argument"),
        ("{port = 1}.prot", "did you mean `port`?"),
        (r#""${HOME:-/}""#, "write `$${`"),
        (r#""\d+""#, r#"v = "\\d+""#),
        ("'a'", "plain double quotes"),
        ("[1 2]", "expected `,` or `]`, found `2`"),
        ("<<EOF\na\n", "this heredoc is never closed"),
        (
            r#"convert({a = ["x"]}, map(list(number)))"#,
            r#"expected a number, found the string "x" at ["a"][0]"#,
        ),
    ] {
        Run::of(&format!("v = {expression}")).assert_says(words);
    }
}

fn awkward_argument() -> impl Strategy<Value = &'static str> {
    prop::sample::select(vec![
        "null",
        "0",
        "-1",
        "3",
        "200",
        "0.5",
        "1e37",
        "-1e300",
        "9223372036854775807",
        "-9223372036854775808",
        "true",
        r#""""#,
        r#""é%[9]5.3d""#,
        r#""%.99999f""#,
        r#""%70000d""#,
        r#""::/0""#,
        r#""0.0.0.0/0""#,
        r#""9999-12-30T00:00:00Z""#,
        r#""2000000h""#,
        r#""~/{a,[""#,
        "[]",
        "[null]",
        "[1, [2]]",
        "{}",
        "{a = null}",
        "setunion([1])",
    ])
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_call_gives_a_value_or_an_error(
        name in prop::sample::select(crate::functions::names().filter(|name| *name != "bcrypt").collect::<Vec<_>>()),
        arguments in prop::collection::vec(awkward_argument(), 1..4),
    ) {
        let run = Run::of(&format!("v = {name}({})", arguments.join(", ")));
        let has_value = run.body.is_some_and(|body| body.attributes[0].value.is_some());
        prop_assert_ne!(has_value, run.diagnostics.has_errors());
    }

    #[test]
    fn decimals_add_exactly_and_print_as_they_parse(a: i32, b: i32, scale in 0..9) {
        let number = |whole: i64| Number::parse(&format!("{whole}e-{scale}")).unwrap();
        let sum = number(a.into()).checked_add(number(b.into())).unwrap();
        prop_assert_eq!(sum.to_string(), number(i64::from(a) + i64::from(b)).to_string());
        prop_assert_eq!(Number::parse(&sum.to_string()), Some(sum));
    }

    #[test]
    fn any_text_survives_json_and_yaml(text in "[a :#\"\\\\\n\té😀]{0,100}") {
        let source = "variable \"t\" {}\nlocals { v = {k = [var.t]} }\n\
                      v = [jsondecode(jsonencode(local.v)).k[0], yamldecode(yamlencode(local.v)).k[0]]";
        let inputs = Inputs { vars: vec![("t".into(), text.clone())], ..Inputs::default() };
        prop_assert_eq!(Run::with(source, inputs, &[]).json(), json!({"v": [text, text]}));
    }
}
