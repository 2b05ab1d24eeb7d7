//! One node.

use askama::Template;
use serde_json::{Value, json};
use yurta_acl::Area;
use yurta_job::Duration;
use yurta_model::api::NodeStub;
use yurta_model::{Eligibility, Node};

use super::nodes::{Gauge, Palette, badge, gauges, is_partial, tenants};
use super::tables::Allocations;
use crate::action::{Action, Kind};
use crate::failure::{Failure, Result};
use crate::layout::{Outcome, done, page};
use crate::show::{Badge, Time};
use crate::visit::Visit;

#[derive(Template)]
#[template(path = "node.html")]
struct One<'a> {
    v: &'a Visit,
    node: Node,
    status: Badge,
    gauges: Vec<Gauge>,
    palette: Palette,
    allocations: Allocations<'a>,
}

impl One<'_> {
    fn actions(&self) -> Vec<Action> {
        let Self { v, node, .. } = self;
        let action =
            |verb, label| Action::new(v.node(node.id), verb, label, v.visitor.lacks_write(Area::Node));
        if node.drain {
            let consequence = "What has not moved yet stays, and the node takes new work again.";
            return vec![
                action("undrain", "Cancel drain")
                    .asking(format!("Stop draining {}?", node.name), consequence),
            ];
        }
        let eligibility = match node.scheduling_eligibility {
            Eligibility::Eligible => action("ineligible", "Mark ineligible"),
            Eligibility::Ineligible => action("eligible", "Mark eligible"),
        };
        let consequence = "Its allocations move to other nodes, and it takes no new ones. \
                           Those that are left at the deadline are stopped.";
        let drain = action("drain", "Drain")
            .dangerous()
            .asking(format!("Drain {}?", node.name), consequence)
            .input(Kind::Line, "deadline", "Deadline (empty for none)", "1h")
            .input(Kind::Switch, "force", "Stop everything at once", "")
            .input(Kind::Switch, "ignore_system", "Leave system jobs running", "");
        vec![eligibility, drain]
    }
}

pub(crate) async fn show(v: &Visit, id: &str) -> Outcome {
    let node: Node = v.api.watch(v.v1("node").then(id)).await?;
    let allocs = tenants(v, node.id).await?;
    let (status, palette) = (badge(&NodeStub::from(&node)), Palette::of(&allocs));
    let gauges = gauges(&node.node_resources, &node.reserved_resources, &allocs, &palette);
    let allocations = Allocations { v, allocs, on_node: true };
    page(node.name.clone(), &One { v, node, status, gauges, palette, allocations })
}

pub(crate) async fn act(v: &Visit, id: &str) -> Outcome {
    let (verb, request) = match v.form.text("do") {
        word @ ("eligible" | "ineligible") => ("eligibility", json!({"Eligibility": word})),
        "drain" => ("drain", json!({"DrainSpec": drain_spec(v)?})),
        "undrain" => ("drain", json!({"DrainSpec": null, "MarkEligible": true})),
        _ => return Err(Failure::unknown_action()),
    };
    v.api.write(v.v1("node").then(id).then(verb), request).await?;
    done(v, v.node(id))
}

/// To the API, a deadline of zero is none and a negative one is now.
fn drain_spec(v: &Visit) -> Result<Value> {
    let deadline = match v.form.text("deadline").trim() {
        _ if v.form.has("force") => -1,
        "" => 0,
        text => text.parse::<Duration>().ok().map(Duration::as_nanos).filter(|nanos| *nanos > 0).ok_or_else(
            || {
                Failure::invalid(format_args!(
                    "The deadline must be a time such as 30m or 1h, but is \"{text:.64}\"."
                ))
            },
        )?,
    };
    Ok(json!({"Deadline": deadline, "IgnoreSystemJobs": v.form.has("ignore_system")}))
}
