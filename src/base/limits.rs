//! The limits past which accelc refuses quickly instead of running long. docs/language.md lists them for users.

pub const SOURCE_BYTES: usize = 16 << 20;
pub const STRING_BYTES: usize = 16 << 20;
pub const INVENTORY_BYTES: usize = 512 << 20;
pub const NESTING: usize = 128;
/// References, imports or `extends`, one after another.
pub const CHAIN: usize = 1_000;
pub const LIST_ITEMS: usize = 1_000_000;
pub const WORKLOADS: usize = 100_000;
pub const NODES: u64 = 100_000;
pub const STEPS: u64 = 100_000_000;
pub const VALUE_BYTES: u64 = 1 << 30;
/// Linux's `MAX_ARG_STRLEN`, less the closing NUL.
pub const ARGUMENT_BYTES: usize = 131_071;
/// What one ConfigMap holds.
pub const FILES_BYTES: usize = 1 << 20;
/// Client-side `kubectl apply` copies the object into an annotation, and annotations stop here.
pub const ANNOTATION_BYTES: usize = 256 << 10;
/// What etcd stores of one object.
pub const OBJECT_BYTES: usize = 3 << 19;
/// How many diagnostics are listed; the rest are counted.
pub const DIAGNOSTICS: usize = 1_000;
/// A file with more is hardly a program, and the rest of it is not read.
pub const SYNTAX_ERRORS: usize = 10_000;
/// Import compares each item of a list or a map with every other.
pub const IMPORTED_ITEMS: usize = 2_000;
/// A snapshot of code, compressed. In base64 it must fit the 4 MiB that Slurm allows a script by default.
pub const CODE_BYTES: usize = 5 << 19;
pub const UNPACKED_CODE_BYTES: u64 = 256 << 20;
pub const CODE_FILES: usize = 100_000;
