//! Losing the agent, the machine, the record or the server.

use yurta_job::Hook;
use yurta_job::JobKind::{Batch, Service};
use yurta_model::ClientStatus::{Complete, Failed, Running};

use super::rig::{ID, Rig, hooked, pass, story, task};

#[tokio::test(start_paused = true)]
async fn a_new_agent_learns_how_tasks_ended_and_reruns_nothing() {
    let mut rig = Rig::new(Batch, vec![hooked("init", Hook::Prestart, false), task("main")]).launch().await;
    rig.shut_down(false).await;
    rig.run("init").exit(0);
    rig.start("boot").await;
    assert_eq!(rig.journal().await, ["start init", "start main"]);
    rig.shut_down(false).await;
    rig.run("main").exit(42);
    rig.start("boot").await;
    rig.connect().await;
    let report = rig.status(Failed).await;
    assert_eq!(story(&report, "main"), ["Received", "Task Setup", "Started", "Terminated", "Not Restarting"]);
    assert_eq!(report.task_states["main"].events[3].exit_code, 42);
    assert!(rig.journal().await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_task_that_died_with_the_machine_waits_for_the_servers_word() {
    for still_wanted in [true, false] {
        let mut rig = Rig::new(Service, vec![task("main")]).launch().await;
        rig.shut_down(false).await;
        rig.run("main").exit(255);
        rig.start("next boot").await;
        pass(100).await;
        assert_eq!(rig.journal().await, ["start main"]);
        rig.connect().await;
        if still_wanted {
            rig.assign().await;
            assert_eq!(rig.status(Running).await.task_states["main"].restarts, 0);
        } else {
            rig.stop().await;
            rig.status(Complete).await;
        }
        assert_eq!(rig.journal().await.len(), usize::from(still_wanted));
    }
}

#[tokio::test(start_paused = true)]
async fn a_damaged_record_never_leads_to_a_second_copy() {
    let mut rig = Rig::new(Service, vec![task("main")]).launch().await;
    rig.shut_down(false).await;
    std::fs::write(rig.config.state_dir().join(format!("allocs/{ID}/record.json")), "").unwrap();
    let rig = rig.launch().await;
    assert_eq!(rig.journal().await, ["start main"]);
}

#[tokio::test(start_paused = true)]
async fn a_silent_server_is_given_up_and_the_next_hears_what_it_missed() {
    let mut rig = Rig::new(Batch, vec![task("main")]).launch().await;
    rig.run("main").exit(0);
    rig.connect().await;
    rig.status(Complete).await;
}

#[tokio::test(start_paused = true)]
async fn without_any_record_the_servers_knowledge_keeps_finished_work_finished() {
    let mut rig = Rig::new(Batch, vec![task("done"), task("main")]).launch().await;
    rig.journal().await;
    rig.run("done").exit(0);
    rig.allocation.task_states =
        rig.report(|it| it.task_states["done"].finished_at.is_some()).await.task_states.into();
    rig.shut_down(false).await;
    std::fs::remove_dir_all(rig.config.state_dir().join("allocs")).unwrap();
    assert_eq!(rig.launch().await.journal().await, ["start main"]);
}

/// Whenever the agent ends during a start, the task runs exactly once.
#[tokio::test(start_paused = true)]
async fn an_agent_that_ends_at_any_step_of_a_start_leaves_one_copy() {
    for steps in (0..400).step_by(10) {
        let mut rig = Rig::new(Service, vec![task("main")]);
        rig.start("boot").await;
        rig.connect().await;
        rig.assign().await;
        for _ in 0..steps {
            tokio::task::yield_now().await;
        }
        rig.shut_down(false).await;
        assert_eq!(rig.launch().await.journal().await, ["start main"], "after {steps} steps");
    }
}

#[tokio::test(start_paused = true)]
async fn assignments_do_not_make_up_for_an_unanswered_heartbeat() {
    let mut rig = Rig::new(Service, vec![task("main")]).launch().await;
    let welcomed = tokio::time::Instant::now();
    pass(300).await;
    rig.assign().await;
    rig.connect().await;
    // The rig asks for a heartbeat every 900 seconds, and answers none.
    assert!(welcomed.elapsed().as_secs() < 1000);
}
