//! The things that a policy can grant.

use std::fmt;
use std::marker::PhantomData;

/// One kind of rule's closed set of capabilities.
pub(crate) trait Capability: Copy + PartialEq + fmt::Display + 'static {
    /// Each capability with its word.
    const WORDS: &'static [(&'static str, Self)];
    /// Each value of `policy` but `deny`, with what it is short for.
    const SHORTHANDS: &'static [(&'static str, &'static [Self])];

    /// The capabilities that come with this one.
    fn implies(self) -> &'static [Self];

    /// Its position in [`Self::WORDS`].
    fn position(self) -> u32;
}

macro_rules! capabilities {
    (
        $(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal $(=> [$($implied:ident),*])?,)* }
        $($shorthand:literal => [$($granted:ident),*],)*
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($variant,)*
        }

        impl Capability for $name {
            const WORDS: &'static [(&'static str, Self)] = &[$(($word, Self::$variant),)*];
            const SHORTHANDS: &'static [(&'static str, &'static [Self])] = &[$(($shorthand, &[$(Self::$granted),*]),)*];

            fn implies(self) -> &'static [Self] {
                match self {
                    $(Self::$variant => &[$($(Self::$implied),*)?],)*
                }
            }

            fn position(self) -> u32 {
                self as u32
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self {
                    $(Self::$variant => $word,)*
                })
            }
        }
    };
}

capabilities! {
    /// What may be done in a namespace. Ask for the narrowest one: the broader ones imply it.
    Namespace {
        ListJobs = "list-jobs" => [CsiListVolume],
        ParseJob = "parse-job",
        ReadJob = "read-job" => [CsiReadVolume],
        SubmitJob = "submit-job" => [
            ParseJob, RegisterJob, RevertJob, DeregisterJob, PurgeJob, EvaluateJob, PlanJob, TagJobVersion,
            StableJob, ScaleJob, FailDeployment, PauseDeployment, PromoteDeployment, UnblockDeployment,
            CancelDeployment, SetAllocHealthDeployment, GcAllocation, PauseAllocation, ForcePeriodicJob,
            DeleteServiceRegistration
        ],
        RegisterJob = "register-job",
        RevertJob = "revert-job",
        DeregisterJob = "deregister-job",
        PurgeJob = "purge-job" => [DeregisterJob],
        EvaluateJob = "evaluate-job",
        PlanJob = "plan-job",
        TagJobVersion = "tag-job-version",
        StableJob = "stable-job",
        FailDeployment = "fail-deployment",
        PauseDeployment = "pause-deployment",
        PromoteDeployment = "promote-deployment",
        UnblockDeployment = "unblock-deployment",
        CancelDeployment = "cancel-deployment",
        SetAllocHealthDeployment = "set-alloc-health-deployment",
        GcAllocation = "gc-allocation",
        PauseAllocation = "pause-allocation",
        ForcePeriodicJob = "force-periodic-job",
        DeleteServiceRegistration = "delete-service-registration",
        DispatchJob = "dispatch-job" => [ForcePeriodicJob],
        ReadLogs = "read-logs",
        ReadFs = "read-fs" => [ReadLogs],
        AllocExec = "alloc-exec",
        AllocNodeExec = "alloc-node-exec",
        AllocLifecycle = "alloc-lifecycle",
        CsiRegisterPlugin = "csi-register-plugin",
        CsiWriteVolume = "csi-write-volume" => [CsiReadVolume],
        CsiReadVolume = "csi-read-volume" => [CsiListVolume],
        CsiListVolume = "csi-list-volume",
        CsiMountVolume = "csi-mount-volume" => [CsiReadVolume],
        HostVolumeCreate = "host-volume-create" => [HostVolumeRead],
        HostVolumeDelete = "host-volume-delete",
        HostVolumeRead = "host-volume-read",
        HostVolumeRegister = "host-volume-register" => [HostVolumeCreate],
        HostVolumeWrite = "host-volume-write" => [HostVolumeRegister, HostVolumeDelete],
        ListScalingPolicies = "list-scaling-policies",
        ReadScalingPolicy = "read-scaling-policy",
        ReadJobScaling = "read-job-scaling",
        ScaleJob = "scale-job",
        SentinelOverride = "sentinel-override",
        SubmitRecommendation = "submit-recommendation",
    }
    "read" => [ListJobs, ParseJob, ReadJob, HostVolumeRead, ListScalingPolicies, ReadScalingPolicy, ReadJobScaling],
    "write" => [
        ListJobs, ReadJob, SubmitJob, DispatchJob, ReadFs, AllocExec, AllocLifecycle, CsiWriteVolume, CsiMountVolume,
        HostVolumeWrite, ListScalingPolicies, ReadScalingPolicy, ReadJobScaling, SubmitRecommendation
    ],
    // Nomad grants `read-job` here, though its manual does not say so.
    "scale" => [ReadJob, ListScalingPolicies, ReadScalingPolicy, ReadJobScaling, ScaleJob],
}

capabilities! {
    /// What may be done to the variables at a path.
    Variable {
        List = "list",
        Read = "read" => [List],
        Write = "write" => [List],
        Destroy = "destroy",
    }
}

capabilities! {
    /// What may be done to a node pool.
    NodePool {
        Read = "read",
        Write = "write",
        Delete = "delete",
    }
    "read" => [Read],
    "write" => [Read, Write, Delete],
}

capabilities! {
    /// How a host volume may be mounted.
    Volume {
        MountReadOnly = "mount-readonly",
        MountReadWrite = "mount-readwrite" => [MountReadOnly],
    }
    "read" => [MountReadOnly],
    "write" => [MountReadWrite],
}

capabilities! {
    /// What an `operator` rule can grant apart from its level.
    Operator {
        SnapshotSave = "snapshot-save",
        LicenseRead = "license-read",
        KeyringRead = "keyring-read",
        KeyringRotate = "keyring-rotate",
        KeyringDelete = "keyring-delete",
    }
    "read" => [LicenseRead, KeyringRead],
    "write" => [SnapshotSave, LicenseRead, KeyringRead, KeyringRotate, KeyringDelete],
}

capabilities! {
    /// How far an [`Area`] is open.
    Level {
        List = "list",
        Read = "read" => [List],
        Write = "write" => [Read],
    }
    "list" => [List],
    "read" => [Read],
    "write" => [Write],
}

/// A part of the cluster that has one rule, without a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Area {
    Node,
    Agent,
    Operator,
    Quota,
    Plugin,
    Sentinel,
}

impl Area {
    pub(crate) const WORDS: [(&str, Self); 6] = [
        ("node", Self::Node),
        ("agent", Self::Agent),
        ("operator", Self::Operator),
        ("quota", Self::Quota),
        ("plugin", Self::Plugin),
        ("sentinel", Self::Sentinel),
    ];
}

impl fmt::Display for Area {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::WORDS.iter().find(|(_, area)| area == self).map_or("", |(word, _)| word))
    }
}

/// What one rule says. A denial beats all that the same rule grants, in any policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Grant<C> {
    granted: u64,
    denied: bool,
    kind: PhantomData<C>,
}

impl<C> Default for Grant<C> {
    fn default() -> Self {
        Self { granted: 0, denied: false, kind: PhantomData }
    }
}

impl<C: Capability> Grant<C> {
    pub(crate) fn add(&mut self, capability: C) {
        const { assert!(C::WORDS.len() <= u64::BITS as usize) };
        self.granted |= 1 << capability.position();
        capability.implies().iter().for_each(|implied| self.add(*implied));
    }

    pub(crate) fn deny(&mut self) {
        self.denied = true;
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.granted |= other.granted;
        self.denied |= other.denied;
    }

    pub(crate) fn allows(self, capability: C) -> bool {
        !self.denied && self.granted & (1 << capability.position()) != 0
    }

    pub(crate) fn allows_anything(self) -> bool {
        !self.denied && self.granted != 0
    }

    pub(crate) fn is_denial(self) -> bool {
        self.denied
    }
}
