//! The `filter` parameter of the API's lists. Its module is private, so it is compiled in from its source.
#![no_main]

#[path = "../../crates/http/src/filter/mod.rs"]
mod filter;

/// All that `filter` takes from the rest of its crate.
mod query {
    pub(crate) fn parse_bool(text: &str) -> Option<bool> {
        text.parse().ok()
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let entry = serde_json::json!({
        "ID": "web", "Stop": false, "Priority": 50, "Update": null,
        "Meta": {"a": "b"}, "Datacenters": ["dc1", "dc2"], "TaskGroups": [{"Count": 0.5}],
    });
    let outcome = filter::Filter::parse(text).and_then(|filter| {
        std::hint::black_box((
            filter.reads("Meta"),
            filter.reads_only(&["ID"]),
            filter.check(&entry).is_ok(),
        ));
        filter.accepts(&entry)
    });
    drop(outcome.map_err(|error| error.to_string()));
});
