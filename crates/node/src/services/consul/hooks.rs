//! What the service mesh adds to a registration.

use yurta_consul::Registration;
use yurta_job::Service;

use crate::alloc::Alloc;
use crate::connect::{self, Site};

/// Completes the registration of a service that has a `connect` block. An error leaves the service out.
pub(super) fn connect(
    alloc: &Alloc,
    service: &Service,
    fill: &dyn Fn(&str) -> String,
    registration: &mut Registration,
) -> Result<(), String> {
    let allocation = alloc.read().allocation.clone();
    registration.connect =
        connect::registration(service, &Site { allocation: &allocation, id: &registration.id, fill })?;
    Ok(())
}
