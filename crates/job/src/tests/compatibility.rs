use yurta_hcl::Outline;
use yurta_testkit::compatibility::{Status, Table};

use crate::parse::outline::OUTLINE;
use crate::unsupported::features;

fn kinds(outline: &Outline) -> Vec<&'static str> {
    outline.blocks.iter().flat_map(|(kind, inner)| [vec![*kind], kinds(inner)].concat()).collect()
}

#[test]
fn the_compatibility_page_lists_every_block() {
    let blocks = kinds(&OUTLINE).into_iter().chain(["env", "meta"]);
    Table::read("Job blocks", "")
        .assert_lists(&[Status::Supported, Status::Different, Status::Missing], blocks);
}

#[test]
fn the_compatibility_page_names_exactly_the_features_that_are_not_carried_out() {
    let Table(rows) = Table::read("Job blocks", "");
    let mentions = |notes: &str, feature: &str| notes.to_lowercase().contains(&feature.to_lowercase());
    for (feature, blocks) in features() {
        let row = rows.iter().find(|row| mentions(&row.notes, feature)).expect(feature);
        assert_ne!(row.status, Status::Supported, "{feature}");
        assert!(blocks || row.status == Status::Different, "{feature} gives only a warning");
    }
    for row in rows.iter().filter(|row| row.status == Status::Missing) {
        assert!(
            features().any(|(feature, _)| mentions(&row.notes, feature)),
            "{:?} is carried out",
            row.names
        );
    }
}
