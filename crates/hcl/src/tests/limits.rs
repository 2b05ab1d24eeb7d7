use super::Run;

/// Runs on a stack of the size that an agent's worker threads have.
fn on_small_stack(text: String) -> Run {
    std::thread::Builder::new().stack_size(2 << 20).spawn(move || Run::of(&text)).unwrap().join().unwrap()
}

#[track_caller]
fn assert_refused(text: String, limit: &str) {
    let run = on_small_stack(text);
    run.assert_says(limit);
    assert!(run.body.is_none() && run.report.len() < 2048, "{}", run.report);
}

/// What comes before and after the innermost part, for each way in which things nest.
const NESTINGS: [(&str, &str); 13] = [
    ("(", ")"),
    ("[", "]"),
    ("{a = ", "}"),
    ("-", ""),
    ("abs(", ")"),
    ("try(", ")"),
    ("\"a${", "}\""),
    ("<<E\n${", "}\nE\n"),
    ("false ? 0 : ", ""),
    ("[0, 1][", "]"),
    ("{for x in [1] : x => ", "}"),
    ("[for x in [1] : ", "]"),
    ("", "[*]"),
];

fn nest((before, after): (&str, &str), depth: usize) -> String {
    format!("v = {}1{}", before.repeat(depth), after.repeat(depth))
}

#[test]
fn nesting_up_to_the_limit_fits_on_the_stack() {
    let dynamic = "dynamic \"a\" {\nfor_each = [1]\ncontent {\n".repeat(63) + &"}\n}\n".repeat(63);
    let directives = format!("v = \"{}{}\"", "%{for x in [1]}".repeat(125), "%{endfor}".repeat(125));
    let operators = nest(("0 * (", ") + 1 > 0 == true ? 1 : 0"), 60);
    let deep_value = format!(
        "locals {{ {} }}\n{}",
        nest(("[", "]"), 120),
        nest(("try(", ")"), 120).replace('1', "yamlencode(true ? local.v : local.v)")
    );
    let others = ["a {\n".repeat(128) + &"}\n".repeat(128), dynamic, directives, operators, deep_value];
    for text in NESTINGS.map(|nesting| nest(nesting, 126)).into_iter().chain(others) {
        assert_eq!(on_small_stack(text).report, "");
    }
}

#[test]
fn deeper_nesting_is_refused() {
    let others = [
        "a {\n".repeat(200_000),
        format!("v = \"{}\"", "%{if true}".repeat(200_000)),
        nest(("", ".*"), 200_000),
    ];
    for text in NESTINGS.map(|nesting| nest(nesting, 200_000)).into_iter().chain(others) {
        assert_refused(text, "limit of 128 levels");
    }
    assert_refused(locals(200, "[PREVIOUS]"), "limit of 128 levels");
    assert_refused(format!("v = yamldecode(\"{}\")", "- ".repeat(10_000)), "limit of 128 levels");
}

/// Locals of which each is made from the one before, written last first.
fn locals(count: usize, step: &str) -> String {
    let line = |n: usize| format!("l{n} = {}\n", step.replace("PREVIOUS", &format!("local.l{}", n - 1)));
    format!(
        "locals {{\n{}l0 = \"ab\"\n}}\nv = local.l{count}",
        (1..=count).rev().map(line).collect::<String>()
    )
}

#[test]
fn long_chains_need_no_stack() {
    assert_eq!(on_small_stack(nest(("", " + 1"), 20_000)).json()["v"], 20_001);
    assert_eq!(on_small_stack(locals(10_000, "PREVIOUS")).json()["v"], "ab");
    on_small_stack(nest(("", ".a"), 50_000)).assert_says("a list or a map to look into");
}

#[test]
fn endless_work_is_refused() {
    let thrice = |body: &str| {
        format!("v = [for a in range(1000) : [for b in range(1000) : [for c in range(1000) : {body}]]]")
    };
    for text in [
        thrice("c"),
        thrice("try(uper(c), 1)"),
        thrice("regex_replace(c, \"1+\", \"\")"),
        thrice("timeadd(\"2020-01-01T00:00:00Z\", \"1h\")"),
        "v = try(setproduct(range(1000), range(1000), range(1000)), 1)".to_owned(),
        "v = bcrypt(\"a\", 31)".to_owned(),
        "dynamic \"a\" {\nfor_each = range(1000)\ncontent {\n".repeat(3) + &"}\n}\n".repeat(3),
    ] {
        assert_refused(text, "more than the limit of");
    }
    assert_refused(format!("v = [{}]", "1,".repeat(600_000)), "limit of 500000 terms");
    assert_refused(format!("{} = 1", "a".repeat(2000)), "limit of 1024 bytes");
}

#[test]
fn endless_memory_is_refused() {
    let wide = "format(\"%100000s\", \"\")";
    let laughs: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\\n", n - 1)).collect();
    for text in [
        locals(60, "\"${PREVIOUS}${PREVIOUS}\""),
        locals(60, "[PREVIOUS, PREVIOUS]"),
        locals(60, "{a = PREVIOUS, b = PREVIOUS}"),
        locals(60, "jsonencode(PREVIOUS)"),
        "v = format(\"%99999999999999999999999d\", 1)".to_owned(),
        "v = indent(1e12, \"a\\nb\")".to_owned(),
        format!("v = replace({wide}, \" \", {wide})"),
        format!("v = regex_replace({wide}, \" \", {wide})"),
        format!("v = join({wide}, split(\"\", {wide}))"),
        format!("v = formatlist(\"%s%s\", {wide}, split(\"\", {wide}))"),
        format!("v = yamldecode(\"a0: &a0 x\\n{laughs}\")"),
    ] {
        assert_refused(text, "more than the limit of");
    }
}

#[test]
fn ten_megabytes_of_text_are_read() {
    let run = Run::of(&format!("variables {{ a = \"{}\" }}\nv = \"${{var.a}}!\"", "x".repeat(10_000_000)));
    assert_eq!(run.json()["v"].as_str().unwrap().len(), 10_000_001);
}
