//! Compares what Consul lists with what it should.

use std::collections::BTreeSet;

use super::OWNER_KEY;
use crate::Registration;
use crate::services::{Listed, Listing, SIDECAR_SUFFIX};

/// Whether Consul has `service` as it was sent, as far as a listing shows.
pub(super) fn is_intact(service: &Registration, listing: &Listing) -> bool {
    let Some(listed) = listing.services.get(&service.id) else { return false };
    let has_tags = BTreeSet::from_iter(&listed.tags) == BTreeSet::from_iter(&service.tags);
    (&listed.service, &listed.address, listed.port) == (&service.name, &service.address, service.port)
        && listed.meta == service.meta
        && listed.enable_tag_override == service.enable_tag_override
        && (has_tags || service.enable_tag_override)
        && (service.weights.is_none() || listed.weights == service.weights)
        && service.checks.iter().all(|check| listing.checks.contains_key(&check.id))
        && service.sidecar_id().is_none_or(|id| listing.services.contains_key(&id))
}

/// What to send for `service`. Tags that may be edited in Consul stay as they are there, unless the job
/// has changed them since `sent`.
pub(super) fn to_send(
    service: &Registration,
    sent: Option<&Registration>,
    listing: &Listing,
) -> Registration {
    let keeps_tags = service.enable_tag_override && sent.is_none_or(|sent| sent.tags == service.tags);
    let listed = listing.services.get(&service.id).filter(|listed| keeps_tags && listed.enable_tag_override);
    Registration { tags: listed.map_or(&service.tags, |listed| &listed.tags).clone(), ..service.clone() }
}

pub(super) fn is_marked(owner: &str, service: &Listed) -> bool {
    service.meta.get(OWNER_KEY).is_some_and(|it| it == owner)
}

/// The listed services that `owner` registered. A sidecar inherits the mark, but goes with its service.
pub(super) fn owned<'a>(owner: &'a str, listing: &'a Listing) -> impl Iterator<Item = &'a String> {
    let is_sidecar =
        |id: &str| id.strip_suffix(SIDECAR_SUFFIX).is_some_and(|it| listing.services.contains_key(it));
    let marked = listing.services.iter().filter(move |(_, it)| is_marked(owner, it));
    marked.map(|(id, _)| id).filter(move |id| !is_sidecar(id))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Check;

    fn web(tags: &[&str], enable_tag_override: bool) -> Registration {
        let tags = tags.iter().map(|tag| (*tag).to_owned()).collect();
        Registration {
            id: "web-1".into(),
            name: "web".into(),
            tags,
            enable_tag_override,
            ..Default::default()
        }
    }

    fn listing(service: &Registration) -> Listing {
        let Registration { id, name, tags, enable_tag_override, .. } = service.clone();
        let listed = Listed { service: name, tags, enable_tag_override, ..Default::default() };
        Listing { services: [(id, listed)].into(), ..Default::default() }
    }

    #[test]
    fn a_lost_service_or_check_or_an_edited_tag_is_drift() {
        let service = web(&["a", "b"], false);
        assert!(is_intact(&service, &listing(&web(&["b", "a"], false))));
        assert!(!is_intact(&service, &Listing::default()));
        assert!(!is_intact(&service, &listing(&web(&["a"], false))));
        assert!(!is_intact(
            &Registration { checks: vec![Check::default()], ..service.clone() },
            &listing(&service)
        ));
    }

    #[test]
    fn overridden_tags_stay_until_the_job_changes_its_own() {
        let (service, edited) = (web(&["a"], true), listing(&web(&["primary"], true)));
        assert!(is_intact(&service, &edited));
        assert_eq!(to_send(&service, None, &edited).tags, ["primary"]);
        assert_eq!(to_send(&service, Some(&service), &edited).tags, ["primary"]);
        assert_eq!(to_send(&web(&["b"], true), Some(&service), &edited).tags, ["b"]);
    }

    #[test]
    fn only_marked_services_are_owned() {
        let by =
            |owner: &str| Listed { meta: [(OWNER_KEY.into(), owner.into())].into(), ..Default::default() };
        let services =
            [("a", by("me")), ("a-sidecar-proxy", by("me")), ("b", by("you")), ("c", Listed::default())];
        let listing =
            Listing { services: services.map(|(id, it)| (id.into(), it)).into(), ..Default::default() };
        assert_eq!(Vec::from_iter(owned("me", &listing)), ["a"]);
    }
}
