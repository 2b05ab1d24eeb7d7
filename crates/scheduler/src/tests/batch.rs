use super::*;

#[test]
fn finished_work_is_run_again_only_by_a_new_version() {
    let mut cluster = Cluster::running(1, &batch(2));
    cluster.live().iter().for_each(|alloc| cluster.report(alloc, ClientStatus::Complete, None));
    cluster.take_down(node(1).id);
    cluster.join(node(2));
    assert_eq!(cluster.run(&batch(2)).updates["app"].ignore, 2);
    assert_eq!(cluster.layout(), []);
    cluster.run(&batch(2).release("two"));
    assert_eq!(cluster.layout(), [(0, 1), (1, 1)]);
}

#[test]
fn running_work_is_replaced_all_at_once_and_without_a_deployment() {
    let mut cluster = Cluster::running(1, &batch(3));
    assert_eq!(cluster.run(&batch(3).release("two")).updates["app"].destructive_update, 3);
    assert!(cluster.state.deployments().is_empty());
}

#[test]
fn work_that_does_not_fit_at_once_runs_in_turns() {
    let mut cluster = Cluster::running(1, &batch(3).memory(3000));
    for index in 0..3 {
        assert_eq!(cluster.layout(), [(index, 0)]);
        cluster.report(&cluster.live()[0], ClientStatus::Complete, None);
        cluster.evaluate();
    }
    assert_eq!((cluster.allocs().len(), cluster.state.open_evals().count()), (3, 0));
}
