use proptest::prelude::*;

use super::*;

#[track_caller]
fn formatted(text: &str) -> String {
    let once = format("f.hcl", text, Style::Plain).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(format("f.hcl", &once, Style::Plain).as_ref(), Ok(&once));
    once
}

#[test]
fn lines_are_indented_spaced_and_aligned() {
    let text = "a   \"b\"{\n\tx=-1 # one\nlonger=f( 1,[ 2 ] )[0] . y+z // two\n\n m={\nk=[for a in[1]:a -1 if !a]\n}\n}\n";
    let expected = "a \"b\" {\n  x      = -1                 # one\n  longer = f(1, [2])[0].y + z // two\n\n  \
                    m = {\n    k = [for a in [1] : a - 1 if !a]\n  }\n}\n";
    assert_eq!(formatted(text), expected);
}

#[test]
fn strings_heredocs_and_comments_stay_as_written() {
    let text = "/* a\n     b */\na = \"${ f( \"}\" ) }  #\"\nb = <<-EOF\n\t x=1  \n   EOF\n";
    assert_eq!(formatted(text), text);
}

#[test]
fn line_ends_and_the_byte_order_mark_are_kept() {
    assert_eq!(formatted("\u{feff}a { b {} }\r\nc=1 # d\r\n"), "\u{feff}a {\r\n  b {}\r\n}\r\nc = 1 # d\r\n");
}

#[test]
fn the_habits_of_hcl1_are_rewritten() {
    let text = r#"job "a" # why
{
  "type" = "batch", priority = 1,
  meta { "a.b" = 1 c.d = 2 }
  network { port "http" {} }
  resources = { cpu = 1 }
  config { args = ["${PORT:-80}", "${a%b}", "$${X:-1}"]
    logs = {}
    labels { "x/y" = "z" } }
}
"#;
    let expected = r#"job "a" { # why
  type     = "batch"
  priority = 1
  meta = {
    "a.b" = 1
    "c.d" = 2
  }
  network {
    port "http" {}
  }
  resources { cpu = 1 }
  config {
    args   = ["$${PORT:-80}", "${a%b}", "$${X:-1}"]
    logs   = {}
    labels = { "x/y" = "z" }
  }
}
"#;
    assert_eq!(formatted(text), expected);
}

#[test]
fn a_mistake_is_shown_where_it_is_in_the_file_as_written() {
    let error = format("f.hcl", "a { b = 1, c = 2 }\nd = 1\nd = 2\n", Style::Plain).unwrap_err();
    assert!(error.contains("f.hcl:3:1") && !error.contains("f.hcl:1"), "{error}");
    assert!(format("f.hcl", "a = \"${B:-1}\"", Style::Plain).is_err());
}

#[test]
fn only_a_block_outside_all_others_makes_a_job_file() {
    assert!(has_job_block("variable \"a\" {}\njob \"b\" { c = \"unclosed\n"));
    assert!(!has_job_block("job = \"a\"\nb {\n job \"c\" {}\n}\n# job \"d\" {}"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn the_meaning_and_the_comments_survive(pieces in prop::collection::vec(prop::sample::select(vec![
        "a = 1", "b= - 1 -2", "c =[ 1,\n2 ]", "d=<<E\n x\nE\n", "e {\n", "e { f = \"é\" }", "\n}", "\n", "\n", "\n",
        " ", "# note\n", "/* note */", ",", "\"g\" = {h:1}", "i = true ? 1:2",
    ]), 0..9)) {
        fn outline(body: &crate::Body) -> String {
            let values = body.attributes.iter().map(|it| format!("{}={:?}", it.name, it.value));
            values.chain(body.blocks.iter().map(|it| format!("{}{{{}}}", it.kind, outline(&it.body)))).collect()
        }
        let meaning = |text: &str| {
            let (mut sources, mut found) = (Sources::new(), Diagnostics::new());
            let file = sources.add("f", text);
            let host = crate::Sandbox { random: || [0; 16] };
            let body = crate::evaluate(&sources, file, &crate::Inputs::default(), &host, &mut found);
            body.filter(|_| !found.has_errors()).as_ref().map(outline)
        };
        let text = pieces.concat();
        if meaning(&text).is_some() || format("f", &text, Style::Plain).is_ok() {
            let after = formatted(&text);
            prop_assert_eq!(after.matches("note").count(), text.matches("note").count());
            prop_assert!(meaning(&text).is_none_or(|before| Some(before) == meaning(&after)));
        }
    }
}
