//! A region's side of a rollout and its credential, against a real server.

use std::sync::Arc;

use serde_json::json;
use tempfile::TempDir;
use yurta_config::AgentConfig;
use yurta_job::{Multiregion, MultiregionRegion};
use yurta_model::{JobKey, RolloutId, Secret, Timestamp};
use yurta_rpc::FaultKind;
use yurta_state::{DeploymentAction, Offer, Op, Order, Replica, Rollout, Standing};

use super::part::{Errand, carry_out};
use crate::{Server, Topic};

fn offer(id: &str, command: &str) -> Offer {
    let task = json!({"Name": "main", "Driver": "raw_exec", "Config": {"command": command}});
    let draft = json!({"ID": id, "TaskGroups": [{"Name": "app", "Tasks": [task]}]});
    Offer { draft: draft.to_string(), ..Offer::default() }
}

#[tokio::test]
async fn a_credential_is_good_for_one_version_of_one_job_until_its_rollout_ends() {
    let dir = TempDir::new().unwrap();
    let mut config = AgentConfig { data_dir: dir.path().to_owned(), ..AgentConfig::dev() };
    config.acl.enabled = true;
    let server = Server::start(&config).await.unwrap();
    let (web, other) = (JobKey::new("default", "web"), JobKey::new("default", "other"));
    let regions = vec![MultiregionRegion { name: config.region.clone(), ..MultiregionRegion::default() }];
    let block = Multiregion { regions, ..Multiregion::default() };
    // With no node, the deployment stays under way.
    let (part, _) = server.roll_out(web.clone(), block, offer("web", "v1")).await.unwrap();

    let state = server.snapshot();
    let rollout = state.rollouts().get(&web).unwrap();
    let own = Errand::new(rollout, Standing::Unregistered, Some(Order::Register));
    let refusal = async |errand| carry_out(&server, errand).await.err().map(|fault| fault.kind);
    assert_eq!(refusal(own.clone()).await, None);
    for stolen in [
        Errand { job: other.clone(), offer: Arc::new(offer("other", "v1")), ..own.clone() },
        Errand { job: other.clone(), order: Some(Order::Start), ..own.clone() },
        Errand { job: JobKey::new("prod", "web"), ..own.clone() },
        Errand { offer: Arc::new(offer("web", "v2")), ..own.clone() },
        Errand { secret: Secret("a guess".into()), ..own.clone() },
    ] {
        assert_eq!(refusal(stolen).await, Some(FaultKind::Forbidden));
    }
    assert!(server.snapshot().jobs().get(&other).is_none());
    assert!(!state.grant(rollout.id).unwrap().allows(&own.secret, &web, "mars", None));
    assert!(server.authenticate(&own.secret).is_err(), "it is no token");
    let replicated = serde_json::to_string(&Replica::default().towards(&Replica::of(&state))).unwrap();
    assert!(replicated.contains(&rollout.id.to_string()) && !replicated.contains(&own.secret.0));

    let mut watch = server.watch([Topic::Rollouts]);
    let action = DeploymentAction::Fail { description: String::new() };
    server.write(Op::UpdateDeployment { deployment: part.deployment.unwrap(), action }).await.unwrap();
    while server.snapshot().rollouts().get(&web).unwrap().ended.is_none() {
        tokio::time::timeout(std::time::Duration::from_secs(60), watch.changed()).await.unwrap();
    }
    assert_eq!(refusal(own).await, Some(FaultKind::Forbidden));
    server.shutdown().await;
}

#[tokio::test]
async fn refusing_a_rollout_fails_the_pending_part_of_an_earlier_one() {
    let dir = TempDir::new().unwrap();
    let config = AgentConfig { data_dir: dir.path().to_owned(), ..AgentConfig::dev() };
    let server = Server::start(&config).await.unwrap();
    let web = JobKey::new("default", "web");
    let if_absent = Offer { origin: config.region.clone(), expect_index: Some(0), ..offer("web", "v1") };
    for (number, answer, first) in [
        (2_u8, Standing::Pending, Standing::Pending),
        (1, Standing::Refused, Standing::Pending),
        (3, Standing::Refused, Standing::Failed),
    ] {
        let rollout = Rollout {
            id: RolloutId::from_u128(number.into()),
            job: web.clone(),
            offer: Arc::new(if_absent.clone()),
            begun: Timestamp(number.into()),
            ..Rollout::default()
        };
        let errand = Errand::new(&rollout, Standing::Unregistered, Some(Order::Register));
        assert_eq!(carry_out(&server, errand).await.unwrap().standing, answer);
        assert_eq!(server.snapshot().standing(&web, RolloutId::from_u128(2)), first);
    }
    server.shutdown().await;
}
