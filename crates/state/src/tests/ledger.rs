//! The revocation ledger.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

fn credential(alloc: AllocId, id: u128, task: &str) -> Credential {
    Credential {
        id: CredentialId::from_u128(id),
        alloc,
        job: key("web"),
        node: NODE,
        holder: Holder::Task(task.into()),
        issuer: Issuer::Vault,
        cluster: "default".into(),
        address: String::new(),
        namespace: String::new(),
        accessor: id.to_string(),
        secret: Some(sealed("old")),
        released: false,
        debt: Debt::default(),
        create_time: Timestamp(0),
        modify_index: 0,
    }
}

fn sealed(key_id: &str) -> SealedVariable {
    SealedVariable { key_id: key_id.into(), ..SealedVariable::default() }
}

fn record(credential: &Credential) -> Op {
    Op::Ledger(LedgerOp::Record(credential.clone().into()))
}

fn verdict(key: CredentialKey, seen: Index, debt: Option<Debt>) -> Op {
    Op::Ledger(LedgerOp::Attempted(vec![Attempt { key, seen, debt }]))
}

fn statuses(state: &State) -> Vec<&'static str> {
    state.credentials().values().map(|it| state.revocation(it).status.as_str()).collect()
}

/// A running allocation with one token.
fn holding() -> (Cluster, Credential) {
    let mut cluster = Cluster::new();
    let token = credential(cluster.launch(job("web", 1)), 1, "main");
    cluster.write(record(&token));
    (cluster, token)
}

#[test]
fn a_token_is_owed_once_it_is_replaced_or_its_allocation_has_ended() {
    let (mut cluster, first) = holding();
    cluster.write(record(&credential(first.alloc, 2, "other")));
    cluster.write(record(&credential(first.alloc, 3, "main")));
    // A node that repeats itself must not make the older token the one in use.
    cluster.write(record(&first));
    assert_eq!(statuses(&cluster.state), ["owed", "in-use", "in-use"]);
    cluster.write(Op::ApplyPlan(Box::new(Plan { stop: vec![stopping(first.alloc)], ..cluster.plan("web") })));
    assert_eq!(statuses(&cluster.state), ["owed", "in-use", "in-use"]);
    cluster.write(report(first.alloc, ClientStatus::Complete));
    assert_eq!(statuses(&cluster.state), ["owed"; 3]);
}

#[test]
fn an_entry_outlives_its_node_its_job_and_a_snapshot() {
    let (mut cluster, _) = holding();
    cluster.write(Op::PurgeNode(NODE));
    cluster.write(stop("web", true));
    cluster.write(record(&credential(AllocId::from_u128(u128::MAX), 2, "main")));
    let stored: State = rmp_serde::from_slice(&rmp_serde::to_vec_named(&cluster.state).unwrap()).unwrap();
    assert_eq!(statuses(&stored), ["owed"; 2]);
}

#[test]
fn a_verdict_counts_only_for_the_entry_that_was_attempted() {
    let (mut cluster, token) = holding();
    let seen = cluster.state.index();
    let touched = cluster.write(record(&token)).index;
    cluster.write(verdict(token.key(), seen, None));
    assert_eq!(cluster.state.credentials().len(), 1);
    cluster.write(verdict(token.key(), touched, None));
    assert!(cluster.state.credentials().is_empty());
}

#[test]
fn an_operator_retries_what_is_parked_and_forgets_only_what_is_owed() {
    let (mut cluster, token) = holding();
    let (seen, forget) = (cluster.state.index(), Op::Ledger(LedgerOp::Forget(token.key())));
    let debt = Debt { attempts: 9, streak: 9, parked: true, last_error: "no".into(), ..Debt::default() };
    assert!(cluster.refusal(forget.clone()).contains("in use"));
    cluster.write(verdict(token.key(), seen, Some(debt)));
    assert_eq!(statuses(&cluster.state), ["parked"]);
    cluster.write(Op::Ledger(LedgerOp::Retry(vec![token.key()])));
    let debt = &cluster.state.credentials().get(&token.key()).unwrap().debt;
    assert_eq!(*debt, Debt { attempts: 9, last_error: "no".into(), ..Debt::default() });
    cluster.write(forget.clone());
    assert!(cluster.refusal(forget).contains("not found"));
}

#[test]
fn a_key_stays_while_a_token_is_under_it() {
    let (mut cluster, token) = holding();
    assert!(cluster.refusal(Op::RetireKey("old".into())).contains("ledger entry"));
    cluster.write(Op::Ledger(LedgerOp::Reseal(vec![(token.key(), sealed("new"))])));
    cluster.write(Op::RetireKey("old".into()));
    cluster.refusal(record(&credential(token.alloc, 2, "main")));
}

#[test]
fn a_restore_loses_no_entry_and_no_debt() {
    for seed in 0..100 {
        let (mut cluster, mut rng) = (Cluster::new(), StdRng::seed_from_u64(seed));
        let (mut allocs, mut snapshots) = (Vec::new(), Vec::new());
        for step in 0..40 {
            snapshots.push(cluster.state.clone());
            let name = format!("job{step}");
            cluster.write(register(job(&name, 1)));
            let new = cluster.new_alloc(&name, 1, None);
            allocs.push(new.id);
            cluster.write(cluster.placing(new));
            let alloc = allocs[rng.random_range(0..allocs.len())];
            let known = cluster.state.credentials_of(alloc).next().map(|it| (it.key(), it.modify_index));
            cluster.write(match (rng.random_range(0..5), known) {
                (0, _) => report(alloc, ClientStatus::Failed),
                (1, Some((key, _))) => Op::Ledger(LedgerOp::Release { key, gone: false }),
                (2, Some((key, seen))) => verdict(key, seen, None),
                _ => record(&credential(alloc, step, "main")),
            });
        }
        let (current, mut restored) = (cluster.state, snapshots.swap_remove(rng.random_range(0..40)));
        restored.keep_ledger_of(&current);
        for entry in current.credentials().values() {
            let is_owed = restored.is_owed(restored.credentials().get(&entry.key()).unwrap());
            let is_orphan = restored.allocs().get(&entry.alloc).is_none();
            assert_eq!(is_owed, current.is_owed(entry) || is_orphan, "seed {seed}");
        }
    }
}
