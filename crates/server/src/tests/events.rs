use yurta_model::{ClientStatus, JobKey};
use yurta_state::Op;

use super::fixtures::{job, node, register, report};
use super::*;
use crate::{EventFilter, Subscription};

/// The topic and type of each event, up to one of the type `last`.
async fn story(mut subscription: Subscription, last: &str) -> Vec<(&'static str, &'static str, bool)> {
    let mut story: Vec<(_, _, _)> = Vec::new();
    while story.last().is_none_or(|told| told.1 != last) {
        let write = tokio::time::timeout(PATIENCE, subscription.next()).await.unwrap().unwrap();
        story.extend(write.events.iter().map(|event| (event.topic(), event.kind, event.deleted)));
    }
    story
}

#[tokio::test]
async fn events_are_found_by_namespace_topic_and_key() {
    let (_dir, server) = start(|_| ()).await;
    let mut fake = FakeNode::join(&server, 1).await;
    server.write(register(job("web", 1))).await.unwrap();
    let reports = vec![report(fake.assignments().await.allocations[0].id, ClientStatus::Running)];
    server.write(register(job("noise", 1))).await.unwrap();
    server.write(Op::ReportAllocs { node: node(1).id, reports }).await.unwrap();
    let (job, accessor) = (JobKey::new("default", "web"), String::new());
    let purge = Op::StopJob { job, purge: true, no_shutdown_delay: false, eval_priority: None, accessor };
    server.write(purge).await.unwrap();
    server.write(Op::PurgeNode(node(1).id)).await.unwrap();

    let subscribe = |namespace: &str, topics: &[(&str, &str)]| {
        let topics = topics.iter().map(|&(topic, key)| (topic.into(), key.into())).collect();
        server.subscribe(0, EventFilter { namespace: Some(namespace.into()), topics }).unwrap()
    };
    assert_eq!(
        story(subscribe("default", &[("Job", "web")]), "JobDeregistered").await,
        [("Job", "JobRegistered", false), ("Job", "PlanResult", false), ("Job", "JobDeregistered", true)]
    );
    assert_eq!(
        story(subscribe("default", &[("Allocation", "web")]), "AllocationUpdated").await,
        [("Allocation", "PlanResult", false), ("Allocation", "AllocationUpdated", false)]
    );
    assert_eq!(
        story(subscribe("other", &[("*", "*")]), "NodeDeregistration").await,
        [("Node", "NodeRegistration", false), ("Node", "NodeDeregistration", true)]
    );
}
