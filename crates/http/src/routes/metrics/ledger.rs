//! A server's gauges of the revocation ledger.

use yurta_model::Issuer;
use yurta_state::State;

use super::gauges::{Gauges, count};

pub(super) fn collect(gauges: &mut Gauges, state: &State) {
    for issuer in [Issuer::Consul, Issuer::Vault] {
        let all = || state.credentials().values().filter(|it| it.issuer == issuer);
        let values = [
            ("in_use", count(all(), |it| !state.is_owed(it))),
            ("owed", count(all(), |it| state.is_owed(it))),
            ("failing", count(all(), |it| it.debt.next_attempt.is_some())),
            ("parked", count(all(), |it| it.debt.parked)),
        ];
        gauges.set("yurta.revocations", &[("issuer", issuer.as_str())], &values);
    }
}
