//! The files of a group: the user's, and those that `training` and `rank_table` write.

use rustc_hash::FxHashSet;

use crate::base::data::{Data, map};
use crate::base::text::{Text, digest, text};
use crate::catalog::Precision;
use crate::estimate::{Offloaded, Training};
use crate::plan::{Group, Pairs, Server};
use crate::resolve::{RANK_TABLE_FILE, TRAINING_FILES};

/// The files that the main container sees, by path.
pub fn of_group(group: &Group) -> Pairs {
    let mut files = group.main.files.clone();
    if let Some(training) = &group.training {
        let contents = [deepspeed(training, group), settings(training, group)];
        files.extend(
            TRAINING_FILES.into_iter().zip(contents).map(|(path, content)| (path.into(), content.to_json().into())),
        );
    }
    if !group.rank_table.is_empty() {
        files.push((RANK_TABLE_FILE.into(), rank_table(&group.rank_table).to_json().into()));
    }
    files
}

/// Files as one ConfigMap. Its name follows from its content, so a change makes new pods rather than altering running ones.
pub struct Bundle {
    pub name: Text,
    /// Each file's path, key and content.
    pub files: Vec<(Text, Text, Text)>,
}

impl Bundle {
    pub fn new<'f>(owner: &str, files: impl Iterator<Item = &'f (Text, Text)>) -> Option<Self> {
        let mut taken: FxHashSet<Text> = FxHashSet::default();
        let entry = |(index, (path, content)): (usize, &(Text, Text))| {
            let safe = |c: char| if c.is_ascii_alphanumeric() || "-_.".contains(c) { c } else { '_' };
            let base: String = path
                .rsplit('/')
                .next()
                .unwrap_or_default()
                .trim_start_matches('.')
                .chars()
                .take(200)
                .map(safe)
                .collect();
            let mut keys =
                std::iter::once(Text::from(&base)).chain((index + 1..).map(|number| text!("{number}-{base}")));
            let key = keys.find(|key| !key.is_empty() && taken.insert(key.clone())).unwrap_or_default();
            (path.clone(), key, content.clone())
        };
        let files: Vec<_> = files.enumerate().map(entry).collect();
        let hash = || digest(files.iter().flat_map(|(_, key, content)| [key.as_str(), content]), 10);
        (!files.is_empty()).then(|| text!("{owner}-files-{}", hash())).map(|name| Self { name, files })
    }
}

fn deepspeed(training: &Training, group: &Group) -> Data {
    let processes = group.hardware.processes_per_node() * group.hardware.shape.pods();
    let to_host = |offloaded: Offloaded| {
        (training.offload >= offloaded).then(|| map! { "device" => "cpu", "pin_memory" => true })
    };
    map! {
        "train_batch_size" => (training.micro_batch * training.accumulation).saturating_mul(processes),
        "train_micro_batch_size_per_gpu" => training.micro_batch,
        "gradient_accumulation_steps" => training.accumulation,
        "bf16" => map! { "enabled" => training.precision == Precision::Bf16 },
        "fp16" => map! { "enabled" => training.precision == Precision::Fp16 },
        "zero_optimization" => map! {
            "stage" => training.zero,
            "offload_optimizer" => to_host(Offloaded::Optimizer),
            "offload_param" => to_host(Offloaded::All),
        },
    }
}

fn settings(training: &Training, group: &Group) -> Data {
    let on_gaudi = group.hardware.chip.device_plugin.as_deref() == Some("gaudi");
    map! {
        "model" => map! { "name" => training.model.hf_id.as_ref().unwrap_or(&training.model.name), "dtype" => training.precision.dtype() },
        "training" => map! {
            "batch_size" => training.micro_batch,
            "gradient_accumulation_steps" => training.accumulation,
            "learning_rate" => training.learning_rate,
            "warmup_steps" => training.warmup_steps,
            "max_steps" => training.max_steps,
        },
        "gaudi_config" => on_gaudi.then(|| map! { "use_habana" => true, "use_lazy_mode" => true, "use_hpu_graphs" => true, "throughput_warmup_steps" => 3 }),
    }
}

/// HCCL's version 1.0, in which every scalar is a string.
fn rank_table(servers: &[Server]) -> Data {
    let mut ranks = 0u64..;
    let server = |server: &Server| {
        let devices = server.devices.iter().zip(ranks.by_ref());
        let devices = devices.map(|((id, address), rank)| map! { "device_id" => id.to_string(), "device_ip" => address, "rank_id" => rank.to_string() });
        map! { "server_id" => &server.address, "device" => devices.collect::<Data>(), "host_nic_ip" => "reserve" }
    };
    map! {
        "status" => "completed",
        "version" => "1.0",
        "server_count" => servers.len().to_string(),
        "server_list" => servers.iter().map(server).collect::<Data>(),
    }
}
