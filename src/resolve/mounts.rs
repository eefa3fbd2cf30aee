//! Volumes and files: their sources, and that no two claim one path.

use rustc_hash::FxHashMap;

use super::assemble::Resolved;
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::limits;
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, or_list, shown, text};
use crate::kube::names::{check_dns_label, check_object_name};
use crate::lang::schema::Record;
use crate::plan::{Mount, Source};

pub const SHARED_MEMORY: &str = "/dev/shm";
const SOURCES: [&str; 7] = ["pvc", "host", "secret", "config_map", "nfs", "bucket", "scratch"];

/// Every mount of a group: shared memory, the chip's, then the user's. For one path the user's wins.
pub fn read(part: &Resolved<'_, '_>, platform: Option<&str>, report: &Reporter) -> Vec<Mount> {
    let record = &part.record;
    let own: Vec<Mount> =
        record.blocks("mount").filter_map(|block| report.ok(mount(block, platform, report))?).collect();
    check_paths(record, report);
    check_names(record, report);
    if let Some((shm, block)) =
        record.span("shm").zip(record.blocks("mount").find(|block| tidy(&block.name) == SHARED_MEMORY))
    {
        report.push(
            Diagnostic::new(Code::Conflict, shm, "`shm` caps a volume that this workload replaces")
                .label(block.name.span, "mounted here")
                .help("keep one of the two"),
        );
    }
    let chip = part.assignment.map(|assignment| &assignment.chip);
    let cap = record.amount("shm").or(record.block("cpu_offload").map(|_| super::offload::SHARED_MEMORY));
    let shared = Mount {
        path: SHARED_MEMORY.into(),
        source: Source::SharedMemory(cap),
        name: Some("shm".into()),
        read_only: false,
        sub_path: None,
    };
    let of_chip = chip.iter().flat_map(|chip| &chip.needs.mounts).map(|mount| Mount {
        path: mount.path.clone(),
        source: Source::Host(mount.host.clone()),
        name: mount.name.clone(),
        read_only: mount.read_only,
        sub_path: None,
    });
    let mut all: Vec<Mount> = (cap.is_some() || chip.is_some_and(|chip| !chip.is_cpu()))
        .then_some(shared)
        .into_iter()
        .chain(of_chip)
        .collect();
    all.retain(|mount| own.iter().all(|user| tidy(&user.path) != mount.path));
    for mount in &mut all {
        mount.name.take_if(|name| own.iter().any(|user| user.name.as_ref() == Some(name)));
    }
    all.extend(own);
    all
}

/// `None` if one of its fields has failed.
fn mount(block: &Record, platform: Option<&str>, report: &Reporter) -> Result<Option<Mount>, Diagnostic> {
    report.check(check_absolute(&block.name, "a mount's path"));
    block.text_at("name").into_iter().for_each(|name| report.check(check_dns_label(&name, "a volume")));
    if let Some(path) =
        block.text_at("sub_path").filter(|path| path.starts_with('/') || path.split('/').any(|step| step == ".."))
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
            .help(format!("add {}", or_list(SOURCES.map(|name| format!("`{name}`"))))));
    };
    if let Some(second) = given.next() {
        let error = Diagnostic::new(
            Code::Conflict,
            second.key,
            format!("this mount has two sources, `{}` and `{}`", field.name, second.name),
        );
        return Err(error.label(field.key, "the first").help("keep one"));
    }
    if let Some(options) = block.span("options").filter(|_| field.name != "bucket") {
        return Err(Diagnostic::new(
            Code::Unsupported,
            options,
            format!("Kubernetes gives a pod no mount options for `{}`", field.name),
        )
        .help("put them in the `mountOptions` of a PersistentVolume, and mount its claim with `pvc`"));
    }
    let source = source(block, field.name, platform)?;
    Ok(Some(Mount {
        path: block.name.value.clone(),
        source,
        name: block.text("name"),
        read_only: block.is_on("read_only"),
        sub_path: block.text("sub_path"),
    }))
}

fn source(block: &Record, field: &str, platform: Option<&str>) -> Result<Source, Diagnostic> {
    let text = block.text_at(field).unwrap_or_default();
    let invalid =
        |form: &str| Diagnostic::new(Code::InvalidValue, block.place(&[field]), format!("`{field}` is written {form}"));
    match field {
        "pvc" => check_object_name(&text, "a claim").map(|()| Source::Claim(text.value)),
        "secret" => check_object_name(&text, "a Secret").map(|()| Source::Secret(text.value)),
        "config_map" => check_object_name(&text, "a ConfigMap").map(|()| Source::ConfigMap(text.value)),
        "host" => check_absolute(&text, "`host`").map(|()| Source::Host(text.value)),
        "nfs" => {
            let (server, path) = text
                .split_once(":/")
                .filter(|(server, path)| !server.is_empty() && !path.starts_with('/'))
                .ok_or_else(|| invalid("\"server:/path\""))?;
            Ok(Source::Nfs { server: server.into(), path: text!("/{path}") })
        }
        "bucket" => {
            let place = text.strip_prefix("gs://").filter(|place| !place.is_empty() && !place.starts_with('/'));
            let place = place.ok_or_else(|| {
                invalid("\"gs://name\"")
                    .help("only Cloud Storage is mounted this way; for another store, mount its claim with `pvc`")
            })?;
            if let Some(platform) = platform.filter(|&platform| platform == "eks") {
                return Err(Diagnostic::new(
                    Code::Platform,
                    text.span,
                    format!("a bucket is mounted by GKE's driver, and this is {platform}"),
                )
                .help("mount a claim with `pvc`"));
            }
            let (name, folder) = place
                .trim_end_matches('/')
                .split_once('/')
                .map_or((place.trim_end_matches('/'), None), |(name, folder)| (name, Some(folder)));
            Ok(Source::Bucket {
                name: name.into(),
                options: block
                    .texts("options")
                    .into_iter()
                    .chain(folder.map(|folder| text!("only-dir={folder}")))
                    .collect(),
            })
        }
        _ => block
            .amount(field)
            .filter(|&bytes| bytes > 0)
            .map(Source::Scratch)
            .ok_or_else(|| invalid("as a size above zero")),
    }
}

pub fn check_absolute(path: &Spanned<Text>, what: &str) -> Result<(), Diagnostic> {
    let error = |problem: &str| Diagnostic::new(Code::InvalidValue, path.span, format!("{what} {problem}"));
    match () {
        _ if !path.starts_with('/') => {
            Err(error(&format!("must be absolute, and {} is not", shown(path))).help("start it with `/`"))
        }
        _ if path.split('/').any(|step| step == "..") => {
            Err(error("cannot hold `..`").help("write the path that it leads to"))
        }
        _ => Ok(()),
    }
}

/// The path without repeated or final slashes.
pub fn tidy(path: &str) -> String {
    path.split('/').filter(|step| !step.is_empty() && *step != ".").flat_map(|step| ["/", step]).collect()
}

fn check_paths(record: &Record, report: &Reporter) {
    if record.blocks.is_empty() && record.field("files").is_none() {
        return;
    }
    let mut claimed: FxHashMap<String, Span> = FxHashMap::default();
    let mut claim = |path: &str, span: Span| {
        if let Some(first) = claimed.insert(tidy(path), span) {
            let error = Diagnostic::new(Code::Collision, span, format!("two things are mounted at {}", shown(path)));
            report.push(error.label(first, "the first").help("move one of them"));
        }
    };
    record.blocks("mount").for_each(|block| claim(&block.name, block.name.span));
    for (keyword, paths) in
        [("training", &super::training::FILES[..]), ("rank_table", &[super::ascend::RANK_TABLE_FILE])]
    {
        record.block(keyword).into_iter().for_each(|block| paths.iter().for_each(|path| claim(path, block.name.span)));
    }
    let mut bytes = 0;
    let files = std::iter::once(record).chain(&record.blocks).flat_map(|holder| holder.entries("files"));
    for (path, entry, content) in files.filter_map(|(path, entry)| Some((path, entry, entry.value.as_text()?))) {
        report.check(check_absolute(&Spanned::new(path.clone(), entry.key), "a file's path"));
        if path.ends_with('/') || tidy(path).is_empty() {
            report.push(Diagnostic::new(
                Code::InvalidValue,
                entry.key,
                format!("{} names a folder, not a file", shown(path)),
            ));
        }
        claim(path, entry.key);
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
    for (block, name) in record.blocks("mount").filter_map(|block| Some((block, block.text_at("name")?))) {
        let first = *named.entry(name.value.clone()).or_insert(block);
        let same = |field: &&str| first.value(field).zip(block.value(field)).is_some_and(|(a, b)| a.equals(b));
        if !std::ptr::eq(first, block) && !SOURCES.iter().any(same) && !first.has_failure() && !block.has_failure() {
            let error = Diagnostic::new(Code::Collision, name.span, format!("two volumes are named {}", shown(&name)));
            report.push(error.label(first.place(&["name"]), "the first").help("give one another name"));
        }
    }
}
