use proptest::prelude::*;

use super::*;

#[test]
fn values_follow_nomads_quoting() {
    for (line, expected) in [
        ("# c\n\nA=a b  # c\r\n", "a b"),
        (r#"export A = "x\ty\u00e9\"" ' q\n' r"#, "x\tyé\"  q\\n r"),
        ("A=a#b", "a"),
        ("A=1\nA=", ""),
        (r#"  A="a#b" # c"#, "a#b"),
        (r"A=a\nb $HOME", r"a\nb $HOME"),
        (r#"A={"a": "b"}"#, "{a: b}"),
        (r#"A="\ud83d\ude00""#, "😀"),
    ] {
        assert_eq!(parse_env(line.as_bytes()), Ok(BTreeMap::from([("A".into(), expected.into())])), "{line}");
    }
}

#[test]
fn a_bad_line_is_named() {
    use EnvFileProblem::*;
    for (line, problem) in [
        ("A", MissingEquals),
        ("A-B=1", BadKey),
        ("1A=1", BadKey),
        ("A=it's", UnmatchedQuote('\'')),
        ("A=\"a", UnmatchedQuote('"')),
        (r#"A="\q""#, BadEscape),
        (r#"A="\u0000""#, NotText),
    ] {
        assert_eq!(parse_env(format!("B=1\n{line}").as_bytes()), Err(EnvFileError { line: 2, problem }));
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn any_value_survives_to_json(text in "[^\\x00]{0,12}|[\"'\\\\#<\n ]{0,6}") {
        let literal = crate::go::quote::quote(&text, '"', true);
        let file = World::default().output(&format!("A={{{{ {literal} | toJSON }}}}"));
        prop_assert_eq!(&parse_env(file.as_bytes()).unwrap()["A"], &text);
    }
}
