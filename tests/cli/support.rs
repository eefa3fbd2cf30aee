//! A scratch project, and what the binary does in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_accelc");
pub const BASE: &str = "template \"t\" { image = \"example.com/a:1\", command = \"python a.py\" }\n";

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn files_under(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let all = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    all.filter(|path| path.extension().is_some_and(|own| own == extension)).collect()
}

pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With one file, `a.accel`.
    pub fn of(source: &str) -> Self {
        Self::new().with("a.accel", source)
    }

    pub fn with(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(path, content);
        self
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// The files under a folder, hidden ones too.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = walkdir::WalkDir::new(self.path(folder)).sort_by_file_name().into_iter().filter_map(Result::ok);
        entries
            .filter(|entry| !entry.file_type().is_dir())
            .map(|entry| entry.path().strip_prefix(self.path(folder)).unwrap().display().to_string())
            .collect()
    }

    /// Runs bash with `accelc`, and the sandbox's `bin`, on its path.
    pub fn shell(&self, script: &str) -> Run {
        let path = format!(
            "{}:{}:{}",
            self.path("bin").display(),
            Path::new(BINARY).parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        let mut bash = Command::new("bash");
        bash.args(["-c", script]).env("PATH", path).env("REPOSITORY", repository("")).env_remove("CLICOLOR_FORCE");
        // Without these, kubectl and Slurm would look for the developer's own clusters.
        bash.env("KUBECONFIG", self.path("no-kubeconfig")).env("SLURM_CONF", self.path("no-slurm.conf"));
        bash.env_remove("KUBERNETES_SERVICE_HOST");
        let output = bash.current_dir(self.path("")).output().unwrap();
        Run {
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    pub fn run(&self, arguments: &str) -> Run {
        self.shell(&format!("accelc {arguments}"))
    }
}

#[derive(Debug)]
pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self.stdout
    }

    /// It passed, with notes at most.
    pub fn is_clean(&self) -> bool {
        self.status == Some(0) && !self.stderr.contains("warning[")
    }

    /// It failed as bad input must, and said all of `words`.
    #[track_caller]
    pub fn fails(self, words: &[&str]) -> String {
        assert_eq!((self.status, self.stdout.as_str()), (Some(1), ""), "{}", self.stderr);
        for word in words {
            assert!(self.stderr.contains(word), "no `{word}` in:\n{}", self.stderr);
        }
        self.stderr
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn objects(self) -> Vec<Value> {
        documents(&self.ok())
    }

    /// What `--message-format json` wrote, but for the count at the end.
    pub fn diagnostics(&self) -> Vec<Value> {
        self.stderr
            .lines()
            .filter(|line| !line.contains("not fully checked: "))
            .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("{}", self.stderr)))
            .collect()
    }
}

pub fn documents(yaml: &str) -> Vec<Value> {
    serde_yaml::Deserializer::from_str(yaml)
        .map(|document| Value::deserialize(document).unwrap())
        .filter(|document| !document.is_null())
        .collect()
}

/// The last object of one job with these fields.
#[track_caller]
pub fn job(fields: &str) -> Value {
    Sandbox::of(&format!("{BASE}job \"a\" extends \"t\" {{\n{fields}\n}}")).run("build").objects().pop().unwrap()
}

/// What a kind cannot be built without, beside its name.
pub fn kind_fields(kind: &str) -> String {
    format!("kind = \"{kind}\"{}", if kind == "CronJob" { ", schedule = \"@daily\"" } else { "" })
}

/// What one job or service with these fields builds to.
pub fn build(keyword: &str, fields: &str) -> Run {
    let template = if fields.contains("engine =") { "" } else { "extends \"t\"" };
    Sandbox::of(&format!("{BASE}{keyword} \"a\" {template} {{\n{fields}\n}}")).run("build")
}

/// The first object of a kind.
#[track_caller]
pub fn of_kind<'o>(objects: &'o [Value], kind: &str) -> &'o Value {
    objects.iter().find(|object| object["kind"] == kind).unwrap_or_else(|| panic!("no {kind}"))
}

/// The command and the arguments of a container, on one line.
pub fn words(container: &Value) -> String {
    let all = ["command", "args"].into_iter().flat_map(|key| container[key].as_array().into_iter().flatten());
    all.map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

/// The variables of a container that have a plain value.
pub fn env(container: &Value) -> Value {
    let variables = container["env"].as_array().into_iter().flatten().filter(|variable| variable["value"].is_string());
    variables.map(|variable| (variable["name"].as_str().unwrap().to_owned(), variable["value"].clone())).collect()
}

/// The kinds that a job can name, as the error for an unknown one lists them.
pub fn job_kinds() -> Vec<String> {
    let found = Sandbox::of("template \"t\" { kind = \"?\" }").run("check --message-format json").diagnostics();
    found[0]["help"].as_str().unwrap().split('"').skip(1).step_by(2).map(String::from).collect()
}
