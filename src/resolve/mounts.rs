//! Volumes and files: their sources, their names and their paths.

use rustc_hash::FxHashMap;

use super::buckets;
use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::base::limits;
use crate::base::source::Spanned;
use crate::base::text::{Text, or_list, shown, text};
use crate::catalog::Platform;
use crate::catalog::mount::{self, SOURCES};
use crate::kube::expansion::{self, Piece};
use crate::kube::names::{check_absolute, check_dns_label, check_object_name, path_steps};
use crate::kube::{Mount, Needs, Pair, Pod, SHARED_MEMORY, Source, resources};
use crate::lang::schema::{FieldName, Record};
use crate::plan::{Context, fields};

/// The user's own mounts.
pub fn read(record: &Record, platform: Option<Platform>, report: &Reporter) -> Vec<Mount> {
    let own = of_container(record, platform, report);
    check_files(record, report);
    check_names(record, report);
    if let Some(shm) = record.span(fields::SHM)
        && let Some(replacement) = own.iter().find(|mount| mount.is_at(SHARED_MEMORY))
    {
        let error = Diagnostic::new(Code::Conflict, shm, "`shm` caps a volume that this workload replaces");
        report.push(error.label(replacement.path.span, "mounted here").help("keep one of the two"));
    }
    own
}

/// The `mount` blocks that stand directly in a block.
pub fn of_container(record: &Record, platform: Option<Platform>, report: &Reporter) -> Vec<Mount> {
    record.blocks(&mount::BLOCK).filter_map(|block| report.ok(mount(block, platform, report))?).collect()
}

/// Shared memory, what is needed, then the user's own. For one path or name the user's wins. As with `files`, a
/// ConfigMap that accelc emits comes last.
pub fn merge(Context { record, hardware, outline, .. }: &Context<'_>, needs: &Needs, own: Vec<Mount>) -> Vec<Mount> {
    let cap = record.value(fields::SHM).or(needs.shared_memory);
    let shared = Mount::new(Spanned::nowhere(Text::new_static(SHARED_MEMORY)), Source::SharedMemory(cap)).named("shm");
    let mut all: Vec<Mount> =
        (cap.is_some() || (outline.adds && !hardware.chip.is_cpu())).then_some(shared).into_iter().collect();
    all.extend_from_slice(&needs.mounts);
    all.retain(|mount| !own.iter().any(|user| user.is_at(&mount.path)));
    for mount in &mut all {
        mount.name.take_if(|name| own.iter().any(|user| user.name.as_ref() == Some(name)));
    }
    all.extend(own);
    all.sort_by_key(|mount| matches!(mount.source, Source::Companion(_)));
    all
}

/// `None` if one of its fields has failed.
fn mount(block: &Record, platform: Option<Platform>, report: &Reporter) -> Result<Option<Mount>, Diagnostic> {
    report.check(check_rooted(&block.name, "a mount's path"));
    if let Some(name) = block.get(mount::NAME) {
        report.check(check_dns_label(&name, "a volume"));
    }
    if let Some(path) =
        block.get(mount::SUB_PATH).filter(|path| path.starts_with('/') || path.split('/').any(|step| step == ".."))
    {
        report.push(
            Diagnostic::new(Code::InvalidValue, path.span, "`sub_path` must be relative, and hold no `..`")
                .help("write it as a path inside the source"),
        );
    }
    if block.has_failure() {
        return Ok(None);
    }
    let mut given = block.fields.iter().filter(|field| SOURCES.contains(&field.name));
    let Some(field) = given.next() else {
        return Err(Diagnostic::new(Code::MissingField, block.name.span, "this mount has no source")
            .help(format!("add {}", or_list(SOURCES.iter().map(|name| format!("`{name}`"))))));
    };
    if let Some(second) = given.next() {
        let error = Diagnostic::new(
            Code::Conflict,
            second.key,
            format!("this mount has two sources, `{}` and `{}`", field.name, second.name),
        );
        return Err(error.label(field.key, "the first").help("keep one"));
    }
    if let Some(options) = block.span(mount::OPTIONS)
        && field.name != mount::BUCKET.name
    {
        return Err(Diagnostic::new(
            Code::Unsupported,
            options,
            format!("Kubernetes gives a pod no mount options for `{}`", field.name),
        )
        .help("put them in the `mountOptions` of a PersistentVolume, and mount its claim with `pvc`"));
    }
    let with_sources = [
        (mount::SIZE.name, &[mount::EMPTY.name][..]),
        (mount::HOST_TYPE.name, &[mount::HOST.name]),
        (mount::MODE.name, &[mount::SECRET.name, mount::CONFIG_MAP.name]),
    ];
    for (detail, sources) in with_sources.into_iter().filter(|(_, sources)| !sources.contains(&field.name)) {
        if let Some(given) = block.field(detail) {
            let sources = or_list(sources.iter().map(|name| format!("`{name}`")));
            let error = Diagnostic::new(Code::Unsupported, given.key, format!("`{detail}` goes only with {sources}"));
            return Err(error.help("remove it"));
        }
    }
    let mode =
        block.value(mount::MODE).map(|digits| u64::from_str_radix(&digits, 8).ok().filter(|&mode| mode <= 0o777));
    let mode =
        mode.map(|mode| mode.ok_or_else(|| misshapen(block, mount::MODE.name, "in octal, as \"755\""))).transpose()?;
    let source = source(block, platform)?;
    Ok(Some(Mount {
        path: block.name.clone(),
        source,
        name: block.value(mount::NAME),
        read_only: block.is_on(mount::READ_ONLY),
        sub_path: block.value(mount::SUB_PATH),
        host_type: block.value(mount::HOST_TYPE),
        mode,
    }))
}

fn source(block: &Record, platform: Option<Platform>) -> Result<Source, Diagnostic> {
    if let Some(claim) = block.get(mount::PVC) {
        check_object_name(&claim, "a claim").map(|()| Source::Claim(claim.value))
    } else if let Some(secret) = block.get(mount::SECRET) {
        check_object_name(&secret, "a Secret").map(|()| Source::Secret(secret.value))
    } else if let Some(name) = block.get(mount::CONFIG_MAP) {
        check_object_name(&name, "a ConfigMap").map(|()| Source::ConfigMap(name.value))
    } else if let Some(path) = block.get(mount::HOST) {
        check_rooted(&path, "`host`").map(|()| Source::Host(path.value))
    } else if let Some(text) = block.get(mount::NFS) {
        match text.split_once(":/") {
            Some((server, path)) if !server.is_empty() && !path.starts_with('/') => {
                Ok(Source::Nfs { server: server.into(), path: text!("/{path}") })
            }
            _ => Err(misshapen(block, mount::NFS.name, "\"server:/path\"")),
        }
    } else if let Some(address) = block.get(mount::BUCKET) {
        buckets::source(&address, block, platform)
    } else if let Some(medium) = block.value(mount::EMPTY) {
        let size = block.value(mount::SIZE).filter(|&bytes| bytes > 0);
        Ok(if medium == "memory" { Source::SharedMemory(size) } else { size.map_or(Source::Empty, Source::Scratch) })
    } else {
        let bytes = block.value(mount::SCRATCH).filter(|&bytes| bytes > 0);
        bytes.map(Source::Scratch).ok_or_else(|| misshapen(block, mount::SCRATCH.name, "as a size above zero"))
    }
}

/// A path may also start with a variable, which only Slurm expands.
pub fn check_rooted(path: &Spanned<Text>, what: &str) -> Result<(), Diagnostic> {
    if starts_with_variable(path).is_some() { Ok(()) } else { check_absolute(path, what) }
}

pub fn starts_with_variable(path: &str) -> Option<&str> {
    if let Piece::Variable(name) = expansion::pieces(path).first()? { Some(name) } else { None }
}

fn misshapen(block: &Record, field: FieldName, form: &str) -> Diagnostic {
    Diagnostic::new(Code::InvalidValue, block.at(field), format!("`{field}` is written {form}"))
}

fn check_files(record: &Record, report: &Reporter) {
    let mut bytes = 0;
    let files = std::iter::once(record).chain(&record.blocks).flat_map(|holder| holder.entries(fields::FILES));
    for (path, entry, content) in files.filter_map(|(path, entry)| Some((path, entry, entry.value.as_text()?))) {
        report.check(check_absolute(&Spanned::new(path.clone(), entry.key), "a file's path"));
        if path.ends_with('/') || path_steps(path).next().is_none() {
            report.push(Diagnostic::new(
                Code::InvalidValue,
                entry.key,
                format!("{} names a folder, not a file", shown(path)),
            ));
        }

        bytes += content.len();
        if bytes > limits::FILES_BYTES && bytes - content.len() <= limits::FILES_BYTES {
            let error = Diagnostic::new(
                Code::Limit,
                entry.key,
                "with this one, the files are larger than the limit of 1 MiB that a ConfigMap holds",
            );
            report.push(error.help("put large files in the image, or on a volume"));
        }
    }
}

/// Mounts may share a volume's name only if they share its source.
fn check_names(record: &Record, report: &Reporter) {
    let mut named: FxHashMap<Text, &Record> = FxHashMap::default();
    let all = std::iter::once(record).chain(&record.blocks).flat_map(|holder| holder.blocks(&mount::BLOCK));
    for (block, name) in all.filter_map(|block| Some((block, block.get(mount::NAME)?))) {
        let first = *named.entry(name.value.clone()).or_insert(block);
        let has_same_source =
            SOURCES.iter().any(|&field| first.raw(field).zip(block.raw(field)).is_some_and(|(a, b)| a.equals(b)));
        if !std::ptr::eq(first, block) && !has_same_source && !first.has_failure() && !block.has_failure() {
            let error = Diagnostic::new(Code::Collision, name.span, format!("two volumes are named {}", shown(&name)));
            report.push(error.label(first.at(mount::NAME), "the first").help("give one another name"));
        } else if let Some(options) = block.span(mount::OPTIONS)
            && first.texts(mount::OPTIONS) != block.texts(mount::OPTIONS)
        {
            let message =
                format!("the volume {} has the `options` of its first mount, so these are not used", shown(&name));
            let warning = Diagnostic::new(Code::Doubtful, options, message)
                .topic(Topic::UnusedField)
                .label(first.name.span, "the first");
            report.push(warning.help("give this mount another `name`, or the same options"));
        }
    }
}

/// A cap on /dev/shm above the pod's memory is never reached.
pub fn check_shared_memory(pod: &Pod, report: &Reporter) {
    let Some(own) = Pair::find(&pod.containers[0].limits, resources::MEMORY) else { return };
    let limit = pod.limit(resources::MEMORY);
    for mount in &pod.mounts {
        if let Source::SharedMemory(Some(size)) = mount.source
            && size > limit
        {
            report.push(mount.outgrows(size, limit, "memory", own.value.span).of_rule("volume-size"));
        }
    }
}
