//! The processes of a rehearsal: the words and variables of each, as a batch script would give them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use rustc_hash::FxHashMap;

use crate::base::text::{Text, and_list, text};
use crate::base::value::Reference;
use crate::kube::Content;
use crate::kube::expansion::{self, Piece};
use crate::plan::{Framework, Group, Workload, role_variable};

const LOOPBACK: &str = "127.0.0.1";
const LOOPBACK_INTERFACE: &str = if cfg!(target_os = "macos") { "lo0" } else { "lo" };

/// The ranks of all nodes would meet on this machine's own chips, so those are hidden.
const SETTINGS: [(&str, &str); 7] = [
    ("CUDA_VISIBLE_DEVICES", ""),
    ("HIP_VISIBLE_DEVICES", ""),
    ("JAX_PLATFORMS", "cpu"),
    ("GLOO_SOCKET_IFNAME", LOOPBACK_INTERFACE),
    ("NCCL_SOCKET_IFNAME", LOOPBACK_INTERFACE),
    ("PET_LOCAL_ADDR", LOOPBACK),
    ("PYTHONUNBUFFERED", "1"),
];

pub struct Task {
    /// The position of its group.
    pub group: usize,
    pub log: String,
    pub words: Vec<String>,
    pub variables: Vec<(Text, String)>,
    pub workdir: Option<PathBuf>,
}

/// What all processes share.
pub struct Stage<'s> {
    workload: &'s Workload,
    folder: &'s Path,
    known: FxHashMap<Text, String>,
    exported: Vec<(Text, String)>,
    /// Each of the job's `files`, and where it is instead.
    moved: Vec<(Text, String)>,
    pub notes: Vec<String>,
}

impl<'s> Stage<'s> {
    pub fn new(workload: &'s Workload, folder: &'s Path) -> io::Result<Self> {
        let path = |name: &str| folder.join(name).to_string_lossy().into_owned();
        let port = fastrand::u16(20_000..30_000).to_string();
        let mut exported: Vec<(Text, String)> = vec![
            ("ACCEL_RUN".into(), folder.to_string_lossy().into_owned()),
            ("ACCEL_FILES".into(), path("config")),
            ("ACCEL_COORDINATOR".into(), LOOPBACK.into()),
            ("ACCEL_PORT".into(), port.clone()),
        ];
        let roles = workload.groups.iter().filter_map(|group| group.role.as_deref());
        exported.extend(roles.map(|role| (role_variable(role), LOOPBACK.into())));
        if workload.groups.iter().any(|group| group.framework.value == Framework::Ray) {
            let mut token = [0; 32];
            getrandom::fill(&mut token).map_err(|error| io::Error::other(error.to_string()))?;
            exported.push(("RAY_AUTH_TOKEN".into(), token.iter().map(|byte| format!("{byte:02x}")).collect()));
            exported.push(("RAY_AUTH_MODE".into(), "token".into()));
        }
        let mut known: FxHashMap<Text, String> = exported.iter().cloned().collect();
        known.extend([("SLURM_JOB_ID".into(), port), ("SLURM_ARRAY_TASK_ID".into(), "0".into())]);
        let mut stage = Self { workload, folder, known, exported, moved: Vec::new(), notes: Vec::new() };
        stage.write_files()?;
        Ok(stage)
    }

    /// Nothing is written outside the run's folder.
    fn write_files(&mut self) -> io::Result<()> {
        for group in &self.workload.groups {
            for file in &group.pod.files {
                let path = match group.config_name(&file.key) {
                    Some(name) => self.folder.join("config").join(group.role.as_deref().unwrap_or_default()).join(name),
                    None => self.folder.join("files").join(file.key.trim_start_matches('/')),
                };
                fs::create_dir_all(path.parent().unwrap_or(&path))?;
                fs::write(&path, file.value.as_bytes())?;
                #[cfg(unix)]
                fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
                if group.config_name(&file.key).is_none() {
                    self.moved.push((file.key.value.clone(), path.to_string_lossy().into_owned()));
                }
            }
        }
        self.moved.sort();
        self.moved.dedup();
        if !self.moved.is_empty() {
            let paths = and_list(self.moved.iter().map(|(path, _)| path));
            self.notes.push(format!(
                "{paths} went under {}, and the command names them there",
                self.folder.join("files").display()
            ));
        }
        Ok(())
    }

    pub fn tasks(&mut self) -> Vec<Task> {
        let mut tasks = Vec::new();
        for (position, group) in self.workload.groups.iter().enumerate() {
            let each = if group.per_chip.is_some() { group.hardware.processes_per_node() } else { 1 };
            let nodes = if group.framework.value == Framework::Mpi { 1 } else { group.hardware.shape.nodes };
            for rank in 0..nodes * each {
                let place = [("SLURM_NODEID", rank / each), ("SLURM_PROCID", rank), ("SLURM_LOCALID", rank % each)];
                self.known.extend(place.map(|(name, number)| (name.into(), number.to_string())));
                tasks.push(self.task(position, group, rank / each));
            }
        }
        self.notes.dedup();
        tasks
    }

    fn task(&mut self, position: usize, group: &Group, node: u64) -> Task {
        let pod = group.worker.as_ref().filter(|_| node > 0).unwrap_or(&group.pod);
        let main = &pod.containers[0];
        let mut known = self.known.clone();
        let mut variables = self.exported.clone();
        for variable in &main.env.0 {
            let value = match &variable.content {
                Content::Text(value) => Some(self.expand(value, &known)),
                Content::Reference(Reference::Host(name)) => std::env::var(name.as_str()).ok(),
                Content::Reference(_) => std::env::var(variable.name.as_str()).ok(),
            };
            known.extend(value.clone().map(|value| (variable.name.value.clone(), value)));
            variables.extend(value.map(|value| (variable.name.value.clone(), value)));
        }
        variables.extend(SETTINGS.map(|(name, value)| (name.into(), value.into())));

        let mut words: Vec<Text> = Vec::new();
        if group.framework.value == Framework::Mpi {
            let ranks = group.hardware.shape.nodes * group.hardware.processes_per_node();
            words.extend(["mpirun".into(), "--oversubscribe".into(), "-np".into(), text!("{ranks}")]);
        }
        words.extend(main.wrappers.launch.clone().into_iter().flat_map(|wrapper| wrapper.words(&main.name)));
        words.extend(main.words().map(|word| word.value.clone()));

        let mut workdir = main.workdir.as_ref().map(|folder| PathBuf::from(self.expand(folder, &known)));
        if let Some(missing) = workdir.take_if(|folder| !folder.is_dir()) {
            self.notes.push(format!("this machine has no {}, so the program starts elsewhere", missing.display()));
        }
        Task {
            group: position,
            log: format!("{}-{node}.log", group.role.as_deref().unwrap_or("node")),
            words: words.iter().map(|word| self.expand(word, &known)).collect(),
            variables,
            workdir: workdir.or(self.workload.code.as_ref().map(|_| self.folder.join("code"))),
        }
    }

    fn expand(&self, text: &str, known: &FxHashMap<Text, String>) -> String {
        let piece = |piece| match piece {
            Piece::Variable(name) => known.get(name).cloned().unwrap_or_else(|| format!("$({name})")),
            Piece::Text(text) => self.with_moved_files(text),
        };
        expansion::pieces(text).into_iter().map(piece).collect()
    }

    /// Only a whole path is replaced, and not a part of a longer one.
    fn with_moved_files(&self, text: &str) -> String {
        let is_separator = |c: char| c.is_whitespace() || "=\"',:;<>()".contains(c);
        let moved = |piece: &str| {
            let path = piece.trim_end_matches(is_separator);
            match self.moved.iter().find(|(old, _)| old == path) {
                Some((_, new)) => format!("{new}{}", &piece[path.len()..]),
                None => piece.to_owned(),
            }
        };
        text.split_inclusive(is_separator).map(moved).collect()
    }
}
