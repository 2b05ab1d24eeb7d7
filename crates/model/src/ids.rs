//! Typed identifiers.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use uuid::Uuid;

/// Text that should have been a UUID.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not an ID: give all 36 characters, as in 5456bd7a-9fc0-c0dd-6131-cbee77f57577")]
pub struct BadId(String);

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub struct $name(Uuid);

        /// The order of the bytes, found without a call to `memcmp`.
        impl Ord for $name {
            #[inline]
            fn cmp(&self, other: &Self) -> std::cmp::Ordering {
                u128::from_be_bytes(*self.0.as_bytes()).cmp(&u128::from_be_bytes(*other.0.as_bytes()))
            }
        }

        impl PartialOrd for $name {
            #[inline]
            fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
                Some(self.cmp(other))
            }
        }

        impl $name {
            /// The ID made of these bits.
            pub const fn from_u128(bits: u128) -> Self {
                Self(Uuid::from_u128(bits))
            }

            /// A new ID drawn from `rng`.
            pub fn random(rng: &mut impl rand::Rng) -> Self {
                Self::from_u128(rand::RngExt::random(rng))
            }

            /// The first eight characters, which commands show by default.
            pub fn short(self) -> String {
                format!("{:08x}", self.0.as_u128() >> 96)
            }

            /// Every ID whose text starts with `prefix`, or `None` if no ID can.
            pub fn with_prefix(prefix: &str) -> Option<RangeInclusive<Self>> {
                prefix_bounds(prefix).map(|(low, high)| Self(low)..=Self(high))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.0.hyphenated().encode_lower(&mut Uuid::encode_buffer()))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $name {
            type Err = BadId;

            fn from_str(text: &str) -> Result<Self, BadId> {
                Uuid::try_parse(text).map(Self).map_err(|_| BadId(text.chars().take(64).collect()))
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.0.hyphenated().encode_lower(&mut Uuid::encode_buffer()))
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                // Nomad sends an empty string for an ID that it has not chosen yet.
                Ok(crate::encoding::blank::deserialize(deserializer)?.unwrap_or_default())
            }
        }
    };
}

id!(
    /// Names an allocation.
    AllocId
);
id!(
    /// Names an entry of the revocation ledger.
    CredentialId
);
id!(
    /// Names a deployment.
    DeploymentId
);
id!(
    /// Names an evaluation.
    EvalId
);
id!(
    /// Names a node.
    NodeId
);
id!(
    /// Names a rollout over several regions.
    RolloutId
);

fn prefix_bounds(prefix: &str) -> Option<(Uuid, Uuid)> {
    let filled = |filler: &str| Uuid::try_parse(&format!("{prefix}{}", filler.get(prefix.len()..)?)).ok();
    Some((filled("00000000-0000-0000-0000-000000000000")?, filled("ffffffff-ffff-ffff-ffff-ffffffffffff")?))
}

/// Names a job. Keys sort by namespace and then by ID, which is the order of job lists.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct JobKey {
    pub namespace: String,
    #[serde(rename = "ID")]
    pub id: String,
}

impl JobKey {
    /// The key of the job `id` in `namespace`.
    pub fn new(namespace: impl Into<String>, id: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), id: id.into() }
    }

    /// The key that `job` is stored under.
    pub fn of(job: &yurta_job::Job) -> Self {
        Self::new(&job.namespace, &job.id)
    }
}

impl fmt::Display for JobKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "job {:?} in namespace {:?}", self.id, self.namespace)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "5456bd7a-9fc0-c0dd-6131-cbee77f57577";

    #[test]
    fn every_prefix_of_an_id_finds_it() {
        let id: AllocId = TEXT.parse().unwrap();
        assert_eq!((id.to_string().as_str(), id.short().as_str()), (TEXT, "5456bd7a"));
        for length in 0..=TEXT.len() {
            assert!(AllocId::with_prefix(&TEXT[..length]).unwrap().contains(&id));
        }
        assert!(!AllocId::with_prefix("5457").unwrap().contains(&id));
    }

    #[test]
    fn text_that_starts_no_id_has_no_range() {
        for prefix in ["web", "5456bd7a9", "é", &format!("{TEXT}0")] {
            assert_eq!(AllocId::with_prefix(prefix), None, "{prefix}");
        }
    }
}
