use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::Run;

const JOB: &str = r#"# Größe
variable "n" { default = 2 }
locals {
  ports = { for i, name in ["a", "é"] : name => i + var.n } // two
}
job shop {
  /* a
     comment */
  text = <<-EOF
    größe: ${local.ports["é"]}
    %{ if true }x%{ endif }
  EOF
  dynamic "port" {
    for_each = local.ports
    labels   = [port.key]
    content { to = port.value }
  }
  empty {}
}
"#;

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let job = json!({"text": "größe: 3\nx\n", "port a": [{"to": 2}], "port é": [{"to": 3}], "empty": [{}]});
    assert_eq!(Run::of(JOB).json(), json!({"job shop": [job]}));
    assert_eq!(Run::of(&format!("\u{feff}{}", JOB.replace('\n', "\r\n"))).body, Run::of(JOB).body);
    assert_eq!(Run::of(&JOB.replace('\n', "\r")).body, Run::of(JOB).body);
    assert_eq!(Run::of(&JOB.replace("EOF\n", "EOF \n")).json(), Run::of(JOB).json());
}

#[test]
fn dynamic_blocks_nest_and_keep_their_place() {
    let run = Run::of(
        r#"a { n = "first" }
        dynamic "a" {
          for_each = [[1, 2], []]
          iterator = outer
          content {
            dynamic "b" {
              for_each = outer.value
              content { n = "${outer.key}.${b.value}" }
            }
          }
        }
        a { n = "last" }"#,
    );
    assert_eq!(
        run.json(),
        json!({"a": [{"n": "first"}, {"b": [{"n": "0.1"}, {"n": "0.2"}]}, {}, {"n": "last"}]})
    );
}

#[test]
fn a_dynamic_block_that_fails_marks_its_parent_incomplete() {
    for (inside, words) in [
        ("for_each = 1\ncontent {}", "a list or a map to loop over"),
        ("foreach = []\ncontent {}", "did you mean `for_each`?"),
        ("for_each = []", "exactly one `content` block"),
        ("for_each = [1]\nlabels = 1\ncontent {}", "expected a list"),
    ] {
        let run = Run::of(&format!("dynamic \"a\" {{\n{inside}\n}}"));
        run.assert_says(words);
        assert!(run.body.unwrap().incomplete);
    }
}

#[test]
fn every_mistake_is_reported_once_and_none_follows_from_another() {
    let run = Run::of(
        "locals {\n bad = 1 / 0\n worse = local.bad + 1\n}\na = local.worse\nb = nope()\nc = 1\nc = 2",
    );
    assert_eq!(run.errors(), ["`c` is set twice", "division by zero", "there is no function `nope`"]);
    assert_eq!(super::outline(&run.body.unwrap()), json!({"a": "failed", "b": "failed", "c": 1}));
}

#[test]
fn locals_come_in_any_order_but_not_in_a_circle() {
    assert_eq!(
        Run::of("v = local.a\nlocals { a = local[\"b\"] + 1 }\nlocals { b = 1 }").json(),
        json!({"v": 2})
    );
    let run = Run::of("locals {\n x = local.a\n a = local.b\n b = local.a\n}\nv = local.x");
    assert_eq!(run.errors(), ["the local `a` depends on itself"]);
    run.assert_says("a -> b -> a");
}

#[test]
fn a_habit_of_hcl1_is_shown_mended() {
    for (text, words) in [
        ("meta {\n  \"my-key\" = \"v\"\n}", "2 +   my-key = \"v\""),
        ("meta {\n  \"a.b\" = \"v\"\n}", "meta = { \"a.b\" = ... }"),
        ("meta {\n  a.b = \"v\"\n}", "meta = { \"a.b\" = ... }"),
        ("\"task\" \"a\" {\n}", "1 + task \"a\" {"),
        ("env {\n  a = 1,\n}", "2 +   a = 1\n"),
        ("env { a = 1 b = 2 }", "only a block with one argument"),
        ("network { port \"a\" {} }", "only a block with one argument"),
        ("env {\n  a = 1 }", "put the `}` on a line of its own"),
    ] {
        let run = Run::of(&format!("{text}\nlater = nope()"));
        run.assert_says(words);
        assert_eq!(run.errors().len(), 2, "{}", run.report);
    }
}

#[test]
fn json_is_recognised() {
    Run::of("\n{\"Job\": {}}").assert_says("is JSON, not HCL");
}

#[test]
fn an_unclosed_block_is_reported_where_it_opens() {
    Run::of("a = 1\njob \"a\" {\n  b {\n  }\n").assert_says("never closed\n --> job.hcl:2:9");
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_file_gives_a_tree_or_an_error(
        edits in prop::collection::vec((0..JOB.len(), 0..6_usize, r#"[{}\[\]()"$%~<.*,=?:\\\né0a-]{0,3}"#), 1..4),
    ) {
        let mut text = JOB.to_owned();
        for (at, length, insert) in edits {
            text.replace_range(text.floor_char_boundary(at)..text.floor_char_boundary(at + length), &insert);
        }
        let run = Run::of(&text);
        prop_assert!(run.body.is_some() || run.report.starts_with("error"));
        prop_assert_ne!(super::hcl1::read(&text), Err(String::new()));
    }
}
