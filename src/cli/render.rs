//! `lint --render`: has the user's own helm and kustomize render the charts and kustomizations of some folders.

use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use crate::base::data::{Data, map};
use crate::base::host;
use crate::disk;
use crate::manifest::asking;

const CHART: &str = "Chart.yaml";
const ORIGIN: &str = "config.kubernetes.io/origin";
/// The lists of a kustomization that name folders or files, which kustomize would also fetch from elsewhere.
const REFERENCES: [&str; 8] =
    ["resources", "bases", "components", "crds", "generators", "transformers", "validators", "configurations"];
/// Its other keys that name files.
const FILES: [&str; 6] = ["path", "files", "envs", "env", "patchesStrategicMerge", "valuesFile"];

/// What one chart or kustomization has rendered to.
pub struct Rendering {
    pub tool: &'static str,
    /// The objects that came from each file.
    pub by_source: IndexMap<PathBuf, String>,
    /// The file of values whose request for chips is in those objects.
    pub values: Option<PathBuf>,
}

/// `None` for a file that is neither, or is only a part of another. The error says why it could not be rendered.
pub fn render(path: &Path) -> Option<Result<Rendering, String>> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if path.file_name()? == CHART {
        let is_inner = folder.ancestors().nth(2).is_some_and(|outer| outer.join(CHART).is_file());
        let is_library = settings(path).get("type").text() == Some("library");
        return (!is_inner && !is_library).then(|| chart(folder));
    }
    let is_whole = is_kustomization(path) && settings(path).get("kind").text() != Some("Component");
    is_whole.then(|| kustomization(folder))
}

pub fn is_kustomization(path: &Path) -> bool {
    path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("kustomization"))
}

fn settings(path: &Path) -> Data {
    disk::read(path).ok().and_then(|text| serde_saphyr::from_str(&text).ok()).unwrap_or_default()
}

/// Without `--dependency-update`, helm stops at a dependency that is not in the chart's folder.
fn chart(folder: &Path) -> Result<Rendering, String> {
    let schemas =
        walkdir::WalkDir::new(folder).into_iter().flatten().filter(|file| file.file_name() == "values.schema.json");
    let refers_elsewhere = |text: String| {
        text.split("\"$ref\"").skip(1).any(|rest| rest.trim_start_matches([':', ' ', '"']).starts_with("http"))
    };
    let mut helm = Command::new("helm");
    helm.args(["template", "release"]).arg(Path::new(".").join(folder));
    // helm would fetch such a schema.
    if schemas.filter_map(|file| disk::read(file.path()).ok()).any(refers_elsewhere) {
        helm.arg("--skip-schema-validation");
    }
    let source = |document: &str| {
        let (_, inside) = document.lines().find_map(|line| line.strip_prefix("# Source: "))?.split_once('/')?;
        Some(folder.join(inside))
    };
    let output = output_of(helm)?;
    let values = asking::in_text(&output).then(|| host::tidy(&folder.join("values.yaml")));
    Ok(Rendering { tool: "helm", by_source: by_source(&output, &folder.join(CHART), source), values })
}

/// It is rendered through one of our own, which asks for the origin of each object.
fn kustomization(folder: &Path) -> Result<Rendering, String> {
    let own = check_local(folder, &mut FxHashSet::default())?;
    let failed = |error: std::io::Error| error.to_string();
    let scratch = tempfile::tempdir().map_err(failed)?;
    let (outer, target) = (scratch.path().canonicalize().map_err(failed)?, folder.canonicalize().map_err(failed)?);
    // kustomize takes no absolute path.
    let up = outer.components().skip(1).map(|_| Component::ParentDir);
    let relative: PathBuf = up.chain(target.components().skip(1)).collect();
    let wrapper =
        map! { "resources" => vec![&*relative.to_string_lossy()], "buildMetadata" => vec!["originAnnotations"] };
    std::fs::write(outer.join("kustomization.yaml"), wrapper.to_json()).map_err(failed)?;
    let mut kustomize = Command::new("kustomize");
    kustomize.arg("build").arg(&outer);
    let here = Path::new(".").canonicalize().map_err(failed)?;
    let source = |document: &str| {
        let object: Data = serde_saphyr::from_str(document).ok()?;
        let origin: Data = serde_saphyr::from_str(object.at("metadata.annotations").get(ORIGIN).text()?).ok()?;
        let path = outer.join(origin.get("path").text()?).canonicalize().ok()?;
        Some(path.strip_prefix(&here).unwrap_or(&path).to_owned())
    };
    Ok(Rendering { tool: "kustomize", by_source: by_source(&output_of(kustomize)?, &own, source), values: None })
}

/// Makes sure that all that a folder's kustomization refers to is on this disk, and gives that file.
fn check_local(folder: &Path, seen: &mut FxHashSet<PathBuf>) -> Result<PathBuf, String> {
    let names = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
    let file = names.iter().map(|name| folder.join(name)).find(|file| file.is_file());
    let file = file.ok_or_else(|| format!("`{}` has no kustomization", disk::name_of(folder)))?;
    if !seen.insert(file.canonicalize().unwrap_or_default()) {
        return Ok(file);
    }
    let settings = settings(&file);
    let elsewhere = |name: &str| format!("`{name}` is not on this disk, and accelc fetches nothing");
    if settings.entries().is_empty() {
        return Err(format!("`{}` cannot be read", disk::name_of(&file)));
    }
    if let Some(address) = address_in(&settings, false) {
        return Err(elsewhere(&address));
    }
    for (key, list) in
        settings.entries().iter().filter(|(key, _)| REFERENCES.iter().any(|own| own.eq_ignore_ascii_case(key)))
    {
        for name in list.items().iter().filter_map(Data::text) {
            let path = folder.join(name);
            // A plugin's settings, in a file or written out, may name files too.
            let inner = if name.contains('\n') { Some(name.to_owned()) } else { disk::read(&path).ok() };
            let is_plugin = key.ends_with("ors") || key.ends_with("ers");
            if inner.as_ref().is_some_and(|text| is_plugin && text.contains("://")) {
                return Err(format!("one of its `{key}` names an address, and accelc fetches nothing"));
            } else if path.is_dir() && !name.contains(':') && !name.starts_with("github.com") {
                check_local(&path, seen)?;
            } else if inner.is_none() || (name.contains(':') && !name.contains('\n')) {
                return Err(elsewhere(name));
            }
        }
    }
    Ok(file)
}

fn address_in(part: &Data, names_files: bool) -> Option<String> {
    let own = part.text().filter(|text| names_files && text.contains("://") && !text.contains('\n'));
    let mut entries = part.entries().iter();
    own.map(String::from).or_else(|| part.items().iter().find_map(|item| address_in(item, names_files))).or_else(|| {
        entries.find_map(|(key, value)| address_in(value, FILES.iter().any(|own| own.eq_ignore_ascii_case(key))))
    })
}

fn output_of(mut command: Command) -> Result<String, String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command.stdin(Stdio::null()).output().map_err(|error| format!("cannot run `{name}`: {error}"))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let cause = said.split_once("Error: ").map_or(&*said, |(_, cause)| cause);
    Err(format!("{name} says: {}", cause.split_whitespace().collect::<Vec<_>>().join(" ")))
}

fn by_source(text: &str, otherwise: &Path, source: impl Fn(&str) -> Option<PathBuf>) -> IndexMap<PathBuf, String> {
    let mut files = IndexMap::<PathBuf, String>::new();
    for document in format!("\n{text}").split("\n---\n").filter(|document| !document.trim().is_empty()) {
        let file = files.entry(host::tidy(&source(document).unwrap_or(otherwise.into()))).or_default();
        *file += if file.is_empty() { "" } else { "---\n" };
        *file += &format!("{}\n", document.trim_start_matches('\n'));
    }
    files
}
