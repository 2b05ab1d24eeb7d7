//! The decisions about a job, against a server that adds things of its own to what it is given.

use serde_json::{Value as Json, json};
use yurta_job::OnChange;
use yurta_model::api::PlanReply;
use yurta_model::{Deployment, DeploymentStatus, EvalStatus, Evaluation};

use super::apply::plan_holds;
use super::effects::{self, Cluster};
use super::jobspec::Jobspec;
use super::plan::{Verdict, verdict};
use super::record::Record;
use super::refresh::{outlives_collection, place_of_import};
use super::remote::finds_change;
use super::rollout::{Progress, progress};
use super::snapshot::{Preserve, Snapshot};
use super::spec_map::View;
use crate::resource::{Change, Context};
use crate::value::Value;

const COLOR: &str = "group[web].task[app].env.COLOR";

fn text(in_job: &str, color: &str) -> String {
    let task = |name| format!("task \"{name}\" {{\ndriver = \"exec\"\nconfig {{\ncommand = \"x\"\n}}\n");
    let (app, side) = (task("app"), task("side"));
    format!(
        "job \"shop\" {{\n{in_job}\ngroup \"web\" {{\n{app}env {{\nCOLOR = {color}\n}}\n}}\n{side}}}\n}}\n}}\n"
    )
}

fn hcl(text: String) -> Jobspec {
    Jobspec { text, ..Jobspec::default() }
}

fn job(in_job: &str, color: &str) -> Json {
    hcl(text(in_job, &format!("{color:?}"))).read([0; 16]).unwrap().job
}

/// The record after applying `job` to a server that adds a constraint and a field that our model lacks.
fn applied(job: &Json) -> Record {
    let mut stored = serde_json::to_value(Snapshot::submitted(job).job.unwrap()).unwrap();
    stored["Constraints"] = json!([{"LTarget": "${attr.x}", "RTarget": "1", "Operand": "="}]);
    stored["TaskGroups"][0]["Novel"] = json!({"Limit": 1});
    (stored["CreateIndex"], stored["JobModifyIndex"], stored["Version"]) = (json!(5), json!(5), json!(0));
    Record { applied: Some(job.clone()), baseline: Some(stored), ..Record::default() }
}

/// That record, once someone else has set the value at `pointer`.
fn edited(job: &Json, pointer: &str, value: Json) -> Record {
    let mut record = applied(job);
    let mut live = record.baseline.clone().unwrap();
    (live["JobModifyIndex"], live["NomadTokenID"]) = (json!(9), json!("another"));
    *live.pointer_mut(pointer).unwrap() = value;
    record.observe(&live);
    record
}

fn judge(record: &Record, arguments: Json, wanted: &Json) -> Verdict {
    let arguments = Value::from(arguments);
    verdict(record, &arguments, &arguments, wanted)
}

#[test]
fn another_spelling_or_submitter_is_no_change() {
    let record = edited(&job("", "red"), "/Version", json!(1));
    assert_eq!(judge(&record, json!({}), &job("# Ours.\npriority = 50", "red")), Verdict::Keep);
    assert_eq!(judge(&record, json!({}), &job("", "green")), Verdict::Write);
}

#[test]
fn each_outside_edit_is_drift_and_changes_one_line() {
    let red = job("", "red");
    let before = View::default().current(&applied(&red));
    for (pointer, value, path) in [
        ("/Stop", json!(true), "stop"),
        ("/Priority", json!(70), "priority"),
        ("/Meta", json!({"hotfix": "yes"}), "meta.hotfix"),
        ("/TaskGroups/0/Count", json!(2), "group[web].count"),
        ("/TaskGroups/0/Tasks/0/Env/COLOR", json!("blue"), COLOR),
        ("/TaskGroups/0/Novel/Limit", json!(2), "Job.TaskGroups[web].Novel.Limit"),
    ] {
        let record = edited(&red, pointer, value);
        assert_eq!(judge(&record, json!({}), &red), Verdict::Write, "{pointer}");
        let now = View::default().current(&record);
        let changed: Vec<_> = now.keys().filter(|path| before.get(*path) != now.get(*path)).collect();
        assert_eq!(changed, [path]);
    }
}

#[test]
fn a_secret_shows_that_it_changes_but_not_how() {
    let (record, green) = (applied(&job("", "red")), job("", "green"));
    assert_eq!(View::default().current(&record)[COLOR], "(masked)");
    assert_eq!(View::default().planned(&record, &green, &green).unwrap()[COLOR], None);
    let open = View { show_values: true, ..View::default() };
    assert_eq!(open.planned(&record, &green, &green).unwrap()[COLOR].as_deref(), Some("green"));
}

#[test]
fn what_is_preserved_is_no_drift_until_it_is_reclaimed() {
    let red = job("", "red");
    for (switch, pointer) in [
        ("preserve_counts", "/TaskGroups/0/Count"),
        ("preserve_resources", "/TaskGroups/0/Tasks/0/Resources/CPU"),
    ] {
        let mut record = edited(&red, pointer, json!(7));
        assert_eq!(judge(&record, json!({switch: true}), &red), Verdict::Keep);
        // A later apply makes the autoscaler's value part of the baseline.
        record.baseline = record.seen.take();
        assert_eq!(verdict(&record, &json!({switch: true}).into(), &Value::Null, &red), Verdict::Write);
    }
}

#[test]
fn without_a_baseline_the_server_decides() {
    let red = job("", "red");
    let record =
        Record { seen: applied(&red).baseline, ..Record::from_private(&json!({"schema_version": "1"})) };
    assert_eq!(judge(&record, json!({}), &red), Verdict::AskServer);
    let exact =
        Record { seen: serde_json::to_value(Snapshot::submitted(&red).job).ok(), ..Record::default() };
    assert_eq!(judge(&exact, json!({}), &red), Verdict::Keep);
    let diff = |field: &str| -> PlanReply {
        let diff = json!({"Type": "Edited", "Fields": [{"Type": "Edited", "Name": field}]});
        serde_json::from_value(json!({"Diff": diff})).unwrap()
    };
    assert!(finds_change(&diff("Priority")) && !finds_change(&diff("NomadTokenID")));
}

#[test]
fn a_write_whose_rollout_failed_stays_planned() {
    let red = job("", "red");
    assert_eq!(judge(&Record { unsettled: Some(5), ..applied(&red) }, json!({}), &red), Verdict::Write);
}

#[test]
fn only_batch_work_that_was_left_alone_outlives_collection() {
    let once = job("type = \"batch\"", "red");
    let outlives = |mut record, value: Json| outlives_collection(&value.into(), &mut record);
    assert!(outlives(applied(&once), json!({})));
    assert!(outlives(Record::default(), json!({"jobspec": text("type = \"batch\"", "1")})));
    assert!(!outlives(applied(&once), json!({"rerun_if_dead": true})));
    assert!(!outlives(edited(&once, "/Stop", json!(true)), json!({})));
    assert!(!outlives(applied(&job("", "red")), json!({})));
    assert!(!outlives(
        applied(&job("type = \"batch\"\nperiodic {\ncrons = [\"@daily\"]\n}", "red")),
        json!({})
    ));
    assert_eq!(judge(&Record { collected: true, ..applied(&once) }, json!({}), &once), Verdict::Keep);
    assert_eq!(
        judge(&applied(&once), json!({"rerun_if_dead": true, "status": "dead"}), &once),
        Verdict::Write
    );
}

#[test]
fn a_plan_does_not_hold_after_a_later_edit() {
    let red = job("", "red");
    let (record, scaled) = (applied(&red), edited(&red, "/TaskGroups/0/Count", json!(3)).seen);
    let change = |config: Json| Change { config: config.into(), ..Change::default() };
    assert!(plan_holds(&record, &change(json!({})), true, record.live()));
    assert!(!plan_holds(&record, &change(json!({})), true, scaled.as_ref()));
    assert!(!plan_holds(&record, &change(json!({})), true, None));
    assert!(plan_holds(&record, &change(json!({"preserve_counts": true})), true, scaled.as_ref()));
    let new = Record { takes_over: Some(0), ..Record::default() };
    assert!(!plan_holds(&new, &change(json!({})), false, record.live()));
}

#[test]
fn effects_are_those_of_the_kind_of_cluster() {
    let record = applied(&job("", "red"));
    let on =
        |cluster, wanted: &Json| effects::of_update(&record, wanted, Preserve::default(), cluster).unwrap();
    let (green, owned) = (job("", "green"), job("meta {\nowner = \"ann\"\n}", "red"));
    let yurta = Cluster::Yurta(OnChange::Minimal);
    assert_eq!(
        on(yurta, &green),
        ["group[web].task[app]: restart (env.COLOR)", "group[web].task[side]: untouched"]
    );
    assert_eq!(on(Cluster::Nomad, &green), ["group[web]: replace (env.COLOR)"]);
    assert_eq!(on(yurta, &owned), ["group[web]: in place (meta.owner)"]);
    assert_eq!(on(Cluster::Nomad, &owned), ["group[web]: replace (meta.owner)"]);
}

#[test]
fn a_rollout_is_judged_by_the_deployment_of_its_own_version() {
    let job = json!({"Version": 2, "CreateIndex": 5, "JobModifyIndex": 9});
    let deployment =
        |job_version, status| Deployment { job_version, job_create_index: 5, status, ..Default::default() };
    let reverted = [deployment(3, DeploymentStatus::Successful), deployment(2, DeploymentStatus::Failed)];
    assert!(matches!(progress(&job, &[], &reverted), Progress::Failed(_)));
    let eval = |status| [Evaluation { create_index: 9, status, ..Evaluation::default() }];
    let earlier = [deployment(1, DeploymentStatus::Successful)];
    assert!(matches!(progress(&job, &eval(EvalStatus::Pending), &earlier), Progress::Waiting(_)));
    assert_eq!(progress(&job, &eval(EvalStatus::Complete), &earlier), Progress::Done(None));
}

#[tokio::test]
async fn what_depends_on_chance_is_unknown_and_is_no_perpetual_diff() {
    let jobspec = text("", "uuidv4()");
    let context = Context::new(None, Default::default());
    let config = Value::from(json!({"jobspec": jobspec}));
    let change = Change { config: config.clone(), planned: config, ..Change::default() };
    let planned = super::plan::plan(&context, change).await.unwrap().value;
    assert_eq!((&planned["spec"][COLOR], &planned["id"]), (&Value::Unknown, &"shop".into()));
    let read = |seed| hcl(jobspec.clone()).read(seed).unwrap().job;
    assert_eq!(judge(&applied(&read([7; 16])), json!({}), &read([7; 16])), Verdict::Keep);
}

#[test]
fn files_are_read_only_when_allowed() {
    let error = hcl(text("", "file(\"Cargo.toml\")")).read([0; 16]).unwrap_err();
    assert!(error.contains("allow_fs = true"), "{error}");
}

#[test]
fn a_field_newer_than_the_model_reaches_the_server_and_counts_as_a_change() {
    let read = |limit: u32| {
        let text = json!({"Job": {"id": "shop", "Novel": limit}}).to_string();
        Jobspec { json: true, ..hcl(text) }.read([0; 16]).unwrap().job
    };
    assert_eq!((&read(1)["ID"], &read(1)["Novel"]), (&json!("shop"), &json!(1)));
    assert!(!Snapshot::submitted(&read(1)).same_as(&Snapshot::submitted(&read(2))));
}

#[test]
fn an_import_id_ends_in_its_namespace() {
    let place = place_of_import("a@b@shop").unwrap();
    assert_eq!((place.id.as_str(), place.namespace.as_str()), ("a@b", "shop"));
    assert!(place_of_import("web@").is_err());
}
