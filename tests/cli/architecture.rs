//! Holds the source to docs/architecture.md.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::{Sandbox, files_under, job_kinds, repository};

/// Each file of the library, by its path under src/.
fn sources() -> Vec<(String, String)> {
    let root = repository("src");
    let read = |path: std::path::PathBuf| {
        (
            path.strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/"),
            std::fs::read_to_string(&path).unwrap(),
        )
    };
    let is_layered =
        |(name, _): &(String, String)| !["lib", "main", "build", "tests", "fuzzing"].contains(&first_word(name));
    files_under(&root, "rs").into_iter().map(read).filter(is_layered).collect()
}

fn first_word(text: &str) -> &str {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
}

#[test]
fn each_folder_imports_only_those_above_it() {
    let page = std::fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with("| `base`")).take_while(|line| line.starts_with('|'));
    let mut rows = BTreeMap::new();
    for (row, line) in table.enumerate() {
        rows.extend(line.split('|').nth(1).unwrap().split('`').skip(1).step_by(2).map(|folder| (folder, row)));
    }
    let mut folders = BTreeSet::new();
    for (name, text) in sources() {
        let own = first_word(&name);
        for path in text.split("crate::").skip(1) {
            let listed = path.strip_prefix('{').map_or(first_word(path), |list| list.split('}').next().unwrap());
            for used in listed.split(',').map(|item| first_word(item.trim())).filter(|used| !used.is_empty()) {
                assert!(used == own || rows[used] < rows[own], "{name} imports {used}");
            }
        }
        let depth = name.matches('/').count() + usize::from(!name.ends_with("/mod.rs"));
        assert!(!text.contains(&format!("\nuse {}", "super::".repeat(depth))), "{name} reaches out of its folder");
        folders.insert(own.to_owned());
    }
    assert!(folders.iter().eq(rows.keys()), "the table has {:?}, and src/ has {folders:?}", rows.keys());
}

#[test]
fn names_of_kinds_vendors_and_engines_stay_in_their_folders() {
    let chips = Sandbox::new().run("chips --json").json();
    let vendors = chips.as_array().unwrap().iter().map(|chip| chip["vendor"].as_str().unwrap().to_owned());
    let mut owners: Vec<(String, &str)> =
        vendors.filter(|name| name != "none").map(|name| (name, "vendors/")).collect();
    let kinds = job_kinds().into_iter().chain(["Deployment", "LeaderWorkerSet", "TrainingRuntime"].map(String::from));
    owners.extend(kinds.map(|name| (name, "kinds/")));
    owners.extend(["vllm", "sglang"].map(|name| (name.to_owned(), "engines/")));
    for (file, text) in sources() {
        // A rule's examples are programs, and `kube` knows Kubernetes' own objects.
        let code: String = text.split("r#\"").map(|part| part.rsplit("\"#").next().unwrap()).collect();
        for (name, _) in owners.iter().filter(|(_, folder)| {
            !file.starts_with(folder) && file != "kube/names.rs" && !file.starts_with("kube/schema/")
        }) {
            assert!(!code.contains(&format!("\"{name}\"")), "{file} names {name}");
        }
    }
}

/// rustfmt leaves a whole expression as it is when one of its lines cannot fit.
#[test]
fn no_line_escapes_the_formatter() {
    for (file, text) in sources() {
        assert!(text.lines().all(|line| line.chars().count() <= 120), "{file} has a line that is too long");
    }
}

#[test]
fn no_files_of_resolve_import_each_other() {
    let files: Vec<_> = sources().into_iter().filter(|(name, _)| name.starts_with("resolve/")).collect();
    let module = |name: &str| first_word(&name["resolve/".len()..]).to_owned();
    let mut imports: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (name, text) in files.iter().filter(|(name, _)| name != "resolve/mod.rs") {
        let outer =
            if name.matches('/').count() > 1 && !name.ends_with("/mod.rs") { "crate::resolve::" } else { "super::" };
        let used = imports.entry(module(name)).or_default();
        for path in text.split(outer).skip(1) {
            let listed = path.strip_prefix('{').map_or(first_word(path), |list| list.split('}').next().unwrap());
            used.extend(
                listed.split(',').map(|item| first_word(item.trim()).to_owned()).filter(|item| !item.is_empty()),
            );
        }
    }
    assert!(imports["assemble"].contains("group"));
    // What imports nothing that is left can be taken away. Only a circle remains.
    loop {
        let left: BTreeSet<String> = imports.keys().cloned().collect();
        imports.retain(|_, used| !used.is_disjoint(&left));
        if imports.len() == left.len() {
            break;
        }
    }
    assert!(imports.is_empty(), "{:?}", imports.keys());
}
