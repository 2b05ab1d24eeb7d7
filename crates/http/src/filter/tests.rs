use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::*;

fn apply(text: &str) -> Result<bool, FilterError> {
    let job = json!({
        "ID": "web", "ParentID": "", "Priority": 50, "Stop": false, "Periodic": null,
        "SubmitTime": 1_645_230_445_788_556_001_i64, "Datacenters": ["dc1", "dc2"],
        "Meta": {"tier": "gold", "a.b/c": "x\ny"},
        "TaskGroups": [{"Name": "app", "Tasks": [{"Name": "main", "Config": {"auth": {"user": "u"}}}]}],
    });
    let filter = Filter::parse(text)?;
    filter.check(&job)?;
    filter.accepts(&job)
}

#[test]
fn these_hold_and_their_negations_do_not() {
    for text in [
        r#"ID == "web" and ID == web and ID != `db`"#,
        r#"Priority == 50 and Priority == "50" and Priority == 50.0 and Stop == false"#,
        "SubmitTime == 1645230445788556001 and SubmitTime != 1645230445788556000",
        "ParentID is empty and Meta is not empty and Periodic is nil and Meta is not nil",
        r#""dc2" in Datacenters and dc3 not in Datacenters and tier in Meta and ID contains "we""#,
        r#"ID matches "^w.b$" and ID not matches `\d` and Datacenters not contains "dc""#,
        r#"Meta["a.b/c"] == "x\ny" and "/Meta/a.b~1c" == "x\u000ay" and TaskGroups["0"].Name == app"#,
        r#"Meta.absent != "a" and Meta.absent is empty and Periodic.Enabled != true"#,
        "TaskGroups.0.Tasks.0.Config.auth.password is empty and TaskGroups.7.Name != app",
        "ID == db and ID == db or ID == web",
        "not ID == db and not (ID == web and Stop == true)",
        "any TaskGroups as g { any g.Tasks as i, t { t.Name == main and i == 0 and g.Name == app } }",
        "all Meta as key { key != gold } and any Meta as _, value { value == gold }",
        "all Periodic as x { x == 1 }",
    ] {
        assert_eq!(apply(text), Ok(true), "{text}");
        assert_eq!(apply(&format!("not ({text})")), Ok(false), "{text}");
    }
}

#[test]
fn mistakes_say_where_and_why() {
    for (text, part) in [
        ("Priority ===", "at character 12"),
        ("Priority > 1", "==, !=, in"),
        ("(ID == web", "expected `)` at character 11"),
        (r#"ID == "web"#, "closing quote"),
        ("ID == web web", "`and`, `or` or the end"),
        ("ID == web or Priorty == 1", "did you mean `Priority`?"),
        ("TaskGroups.Name == app", "give an index"),
        ("Priority == high", "is a number, which cannot be compared with \"high\""),
        ("Datacenters == dc1", "is a list"),
        (r#"ID matches "([""#, "unclosed"),
    ] {
        let error = apply(text).unwrap_err().to_string();
        assert!(error.contains(part), "{text}: {error}");
    }
}

#[test]
fn size_depth_and_work_are_bounded() {
    let loops = format!("{}ID == web{}", "all Datacenters as d {".repeat(20), "}".repeat(20));
    let patterns = ["ID matches w"; 40].join(" and ");
    for text in ["(".repeat(1000), "not ".repeat(1000), " ".repeat(MAX_BYTES + 1), loops, patterns] {
        assert!(matches!(apply(&text), Err(FilterError::Limit(..))), "{text:.40}");
    }
}

#[test]
fn any_run_of_tokens_is_refused_or_is_the_opposite_of_its_negation() {
    let words: Vec<_> = r#"ID Meta.tier Datacenters == != in is not empty and or ( ) [ ] "é" web any as { } \ `"#
        .split(' ')
        .collect();
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..20_000 {
        let length = rng.random_range(1..8);
        let text = (0..length).map(|_| *words.choose(&mut rng).unwrap()).collect::<Vec<_>>().join(" ");
        if let Ok(holds) = apply(&text) {
            assert_eq!(apply(&format!("not ({text})")), Ok(!holds), "{text}");
        }
    }
}
