//! The names of the warnings and notes that no rule gives, because they are about a source or a command and not a pod.

macro_rules! topics {
    ($($variant:ident = $name:literal, $doc:literal;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Topic { $($variant),* }

        impl Topic {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn doc(self) -> &'static str {
                match self { $(Self::$variant => $doc),* }
            }
        }
    };
}

topics! {
    BusyPool = "busy-pool", "The chosen pool is large enough, but an inventory shows that others use too much of it.";
    ClusterSetup = "cluster-setup", "`infra` leaves a part of a cluster's setup to its owner, or had to guess at it.";
    CodeCredentials = "code-credentials", "A snapshot leaves out the files that hold credentials by convention.";
    CodeEndsWithPod = "code-ends-with-pod", "A job with `code` has no volume on which what it writes would last.";
    CpuOffload = "cpu-offload", "A service with `cpu_offload` departs from what sysHAX's guide asks for.";
    CutShort = "cut-short", "There are more findings than are shown.";
    FabricOnPart = "fabric-on-part", "Pods talk over TCP, since their fabric needs whole nodes or serves only NCCL.";
    Import = "import", "`import` left something out, or wrote it in another way.";
    JoinedLines = "joined-lines", "A later line of a `command` becomes arguments, and was likely meant as a command.";
    LargeObject = "large-object", "An object is too large for a plain `kubectl apply`.";
    LeftAlone = "left-alone", "`--fix` or `fmt` did not rewrite a file, which is read-only or lies outside the root.";
    LongRequest = "long-request", "The requests of a `load` are longer than the context.";
    NoKnownCause = "no-known-cause", "A log shows a failure, and none of the symptoms that `why` knows.";
    NoWeights = "no-weights", "Nothing says where the weights of a model are.";
    NotChecked = "not-checked", "A file or an object could not be judged. The message says why.";
    OperatorLimit = "operator-limit", "An operator honours a field only in part, or needs an add-on for it.";
    RepeatedKey = "repeated-key", "A map in YAML has a key twice, so that kubectl uses only one of the values.";
    SameName = "same-name", "Two workloads make objects of one name if they land in the same namespace.";
    SlurmCores = "slurm-cores", "Slurm gives a job one core on each node unless something asks for more.";
    SlurmPath = "slurm-path", "A path on Slurm is not what it would be in a pod.";
    SlurmSite = "slurm-site", "A job needs a setting that not every Slurm site has.";
    StaleFile = "stale-file", "An output folder has a file that this run does not build.";
    SuperPod = "super-pod", "Volcano places the pods of an Ascend super-pod by rank, which several roles repeat.";
    UnknownChip = "unknown-chip", "An inventory has chips whose model is not known.";
    UnknownPlace = "unknown-place", "A region has no cluster, or a zone is not known to offer a chip.";
    UnusedField = "unused-field", "A field has no effect where it stands, or another setting wins over it.";
}
