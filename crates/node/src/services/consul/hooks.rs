//! What the service mesh adds to a registration.

use yurta_consul::Registration;
use yurta_job::Service;

use crate::alloc::{Alloc, Spec};

/// Completes the registration of a service that has a `connect` block. An error leaves the service out.
pub(super) fn connect(
    _alloc: &Alloc,
    _spec: &Spec,
    service: &Service,
    _fill: &dyn Fn(&str) -> String,
    registration: &mut Registration,
) -> Result<(), String> {
    if service.connect.as_ref().is_some_and(|connect| connect.native) {
        registration.connect = Some(serde_json::json!({"Native": true}));
    }
    Ok(())
}
