//! The stable codes. docs/diagnostics.md explains each one, and `accelc explain` prints from it.

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
    Note,
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

macro_rules! codes {
    ($($name:ident = $code:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Code { $($name),* }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$name => $code),* }
            }
        }
    };
}

codes! {
    Unreadable = "E001",
    Encoding = "E002",
    OutsideRoot = "E003",
    Limit = "E004",
    Output = "E005",
    Stale = "E006",
    Flag = "E007",

    Syntax = "E101",
    Literal = "E102",
    UnknownName = "E103",
    Duplicate = "E104",
    Cycle = "E105",
    Type = "E106",
    Evaluation = "E107",
    Param = "E108",
    SelfUse = "E109",

    UnknownField = "E201",
    MissingField = "E202",
    InvalidValue = "E203",
    Conflict = "E204",
    InvalidName = "E205",
    NameTooLong = "E206",
    NeedsShell = "E207",
    OwnedVariable = "E208",
    Patch = "E209",
    Collision = "E210",
    Unsupported = "E211",
    Security = "E212",
    Policy = "E213",

    UnknownAccelerator = "E301",
    Topology = "E302",
    ChipCount = "E303",
    ShapeConflict = "E304",
    MachineSize = "E305",
    Share = "E306",
    Platform = "E307",
    RankTable = "E308",
    Network = "E309",

    OutOfMemory = "E401",
    Parallelism = "E402",
    Precision = "E403",
    Model = "E404",
    Context = "E405",

    FitsNowhere = "E501",
    Queue = "E502",
    Inventory = "E503",
    PoolMismatch = "E504",

    Yaml = "E601",
    Selector = "E602",
    NoPeers = "E603",
    TwoVendors = "E604",
    SharedMemory = "E605",

    Unreachable = "E701",
    Refused = "E702",
    NoRun = "E703",
    NotYours = "E704",
    Stopped = "E705",

    UndefinedVariable = "W001",
    Privileged = "W002",
    QueueNeedsPlatform = "W003",
    TightFit = "W004",
    LargeObject = "W005",
    MayWait = "W006",
    Doubtful = "W007",
    NotImported = "W008",
    UnknownChip = "W009",
    NotPruned = "W010",

    OutsidePool = "W011",
    Slow = "W013",
    LeftAlone = "W014",
    Unchecked = "N001",
    CutShort = "N002",
    ClusterSetup = "N003",
    Habit = "N004",
    Pruned = "N005",
    Seen = "N006",
}

impl Code {
    pub fn severity(self) -> Severity {
        match self.as_str().as_bytes()[0] {
            b'E' => Severity::Error,
            b'W' => Severity::Warning,
            _ => Severity::Note,
        }
    }

    /// This code's section of the manual.
    pub fn explanation(self) -> Option<&'static str> {
        let manual = include_str!("../../../docs/diagnostics.md");
        manual.split("\n## ").find(|section| section.starts_with(self.as_str())).map(str::trim_end)
    }
}
