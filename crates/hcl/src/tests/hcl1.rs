use serde_json::json;

use crate::{Diagnostics, Sources, Style, read_hcl1};

pub(super) fn read(text: &str) -> Result<serde_json::Value, String> {
    let (mut sources, mut diagnostics) = (Sources::new(), Diagnostics::new());
    let file = sources.add("agent.hcl", text);
    let body = read_hcl1(&sources, file, &mut diagnostics);
    body.as_ref().map(super::outline).ok_or_else(|| diagnostics.render(&sources, Style::Plain))
}

#[test]
fn hcl1_has_quoted_keys_and_commas_and_no_interpolation() {
    let text = r#"
        "a.b" = "${f("x")}\t", c.d = -1.5 // comment
        mode = 0644, list = [1, "two", true,]
        plugin "docker" { config = { on = false } }
        many = [{ n = 1 }, { n = 2 }]
        text = <<-EOF
          one
        EOF
    "#;
    let expected = json!({
        "a.b": "${f(\"x\")}\t", "c.d": -1.5, "mode": 420, "list": [1, "two", true], "text": "  one\n",
        "plugin docker": [{"config": [{"on": false}]}], "many": [{"n": 1}, {"n": 2}],
    });
    assert_eq!(read(text), Ok(expected));
}

#[test]
fn json_objects_are_blocks() {
    let text = r#" {"a": "\/\ud83d\ude00", "b": null, "plugin": [{"docker": {"n": [1e2]}}]} "#;
    assert_eq!(read(text), Ok(json!({"a": "/😀", "b": null, "plugin": [{"docker": [{"n": [100]}]}]})));
}

#[test]
fn a_syntax_error_has_a_place() {
    for (text, words) in [
        ("a = 1\nb = 10.0.0.1", "b = \"10.0.0.1\""),
        ("a = /var/lib", "a = \"/var/lib\""),
        ("a {\n b = 1", "never closed\n --> agent.hcl:1:3"),
        ("a = \"b\nc = 1", "this string is never closed"),
        ("{\"a\": 1 \"b\": 2}", "expected `,` or `}`"),
        ("{} x", "expected the end of the file"),
    ] {
        let report = read(text).unwrap_err();
        assert!(report.contains(words), "{report}");
    }
}

#[test]
fn nesting_is_bounded() {
    for text in [
        "a {".repeat(100_000),
        format!("a = {}", "[".repeat(100_000)),
        "a ".repeat(100_000),
        "{\"a\":".repeat(100_000),
    ] {
        assert!(read(&text).unwrap_err().contains("limit of 128 levels"));
    }
}
