//! The credentials that the cluster still has to revoke.

use askama::Template;
use serde_json::json;
use yurta_acl::Area;
use yurta_model::{Revocation, RevocationStatus};

use crate::action::Action;
use crate::api::{PAGE_SIZE, Pager};
use crate::failure::Failure;
use crate::layout::{Outcome, done, page};
use crate::show::{Badge, Time, Tone};
use crate::visit::Visit;

#[derive(Template)]
#[template(path = "revocations.html")]
struct List<'a> {
    v: &'a Visit,
    entries: Vec<Revocation>,
    pager: Pager,
}

impl List<'_> {
    fn actions(&self, entry: &Revocation) -> [Action; 2] {
        let action = |verb, label| {
            let lack = self.v.visitor.lacks_write(Area::Operator);
            Action::new(self.v.ui("revocations"), verb, label, lack).with("id", entry.id)
        };
        let consequence = "It is not revoked, and stays valid if it still exists. Nothing will try again.";
        let question = format!("Forget {} token {}?", entry.issuer, entry.accessor);
        [action("retry", "Retry"), action("forget", "Forget").dangerous().asking(question, consequence)]
    }
}

fn badge(entry: &Revocation) -> Badge {
    match entry.status {
        RevocationStatus::InUse => Tone::Quiet,
        RevocationStatus::Owed => Tone::Warn,
        RevocationStatus::Parked => Tone::Bad,
    }
    .says(entry.status)
}

pub(crate) async fn list(v: &Visit) -> Outcome {
    let (entries, pager) = v.list(v.v1("yurta/revocations"), PAGE_SIZE).await?;
    page("Revocations", &List { v, entries, pager })
}

pub(crate) async fn act(v: &Visit) -> Outcome {
    let route = v.v1("yurta/revocation").then(v.form.text("id"));
    match v.form.text("do") {
        "retry" => v.api.write(route.then("retry"), json!({})).await?,
        "forget" => v.api.delete(route).await?,
        _ => return Err(Failure::unknown_action()),
    }
    done(v, v.ui("revocations"))
}
