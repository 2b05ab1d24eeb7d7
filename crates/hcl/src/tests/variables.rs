use serde_json::json;

use super::Run;
use crate::Inputs;

fn pairs(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

fn flags(vars: &[(&str, &str)]) -> Inputs {
    Inputs { vars: pairs(vars), strict: true, ..Inputs::default() }
}

fn declared(lines: &str, inputs: Inputs) -> Run {
    Run::with(&format!("variable \"x\" {{\n{lines}\n}}\nv = var.x"), inputs, &[])
}

#[test]
fn a_flag_beats_a_file_which_beats_the_environment_which_beats_the_default() {
    let job = "variables {\n a = \"default\"\n b = \"\"\n c = \"\"\n d = \"\"\n e = \"\"\n}\nv = values(var)";
    let environment =
        pairs(&[("NOMAD_VAR_b", "env"), ("NOMAD_VAR_c", "env"), ("NOMAD_VAR_other", ""), ("a", "no")]);
    let inputs = Inputs { environment, ..flags(&[("e", "flag")]) };
    let run = Run::with(job, inputs, &["c = \"hcl\"\nd = \"hcl\"", r#"{"d": "json", "e": "json"}"#]);
    assert_eq!(run.json()["v"], json!(["default", "env", "hcl", "json", "flag"]));
}

#[test]
fn a_flag_is_read_according_to_the_type() {
    for (lines, text, expected) in [
        ("", "[1]", json!("[1]")),
        ("default = 1", "2", json!(2)),
        ("default = null", "word", json!("word")),
        ("type = string", "007", json!("007")),
        ("type = bool", "true", json!(true)),
        ("type = list(string)", "[1, \"a\"]", json!(["1", "a"])),
        ("type = map(object({a = number}))", "{k = {a = \"1\", b = 2}}", json!({"k": {"a": 1}})),
    ] {
        assert_eq!(declared(lines, flags(&[("x", text)])).json()["v"], expected, "{lines}");
    }
}

#[test]
fn optional_attributes_work_with_a_warning() {
    let run = declared(
        "type = object({a = optional(number, \"1\"), b = optional(bool)})\ndefault = {}",
        flags(&[]),
    );
    assert_eq!(run.json()["v"], json!({"a": 1, "b": null}));
    run.assert_says("Nomad's own CLI refuses `optional`");
}

#[test]
fn a_bad_variable_is_one_error() {
    for (lines, vars, words) in [
        ("", &[][..], "the variable `x` has no value"),
        ("type = number", &[("x", "many")], "invalid value for -var x: expected a number"),
        ("type = list(string)", &[("x", "[\"a")], "invalid value for -var x: this string is never closed"),
        ("type = bool\ndefault = 5", &[], "invalid value for the default of `x`"),
        ("type = \"string\"\ndefault = 1", &[], "type = string"),
        ("default = upper(\"a\")", &[], "cannot use references or functions"),
        ("default = 1\ndescripton = \"\"", &[], "did you mean `description`?"),
        ("default = 1", &[("y", "1")], "the job does not declare it"),
    ] {
        let run = declared(lines, flags(vars));
        run.assert_says(words);
        assert_eq!(run.errors().len(), 1, "{}", run.report);
    }
}

#[test]
fn without_strictness_an_undeclared_variable_is_a_warning() {
    let run = Run::with("v = 1", Inputs { strict: false, ..flags(&[("a", "1")]) }, &["b = 1"]);
    assert_eq!((run.json(), run.diagnostics.warnings().count()), (json!({"v": 1}), 2));
}

#[test]
fn each_rule_that_fails_gives_its_message() {
    let rule = |limit| {
        format!("validation {{\ncondition = var.x > {limit}\nerror_message = \"Over {limit}.\"\n}}\n")
    };
    let lines = format!("default = 0\n{}{}{}", rule(1), rule(5), rule(9));
    let run = declared(&lines, flags(&[("x", "3")]));
    assert_eq!(
        run.errors(),
        ["Over 5.", "Over 9."].map(|text| format!("invalid value for the variable `x`: {text}"))
    );
    assert_eq!(declared(&lines, flags(&[("x", "10")])).json()["v"], 10);
}
