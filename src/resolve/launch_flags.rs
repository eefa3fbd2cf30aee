//! Flags for the launchers that read no variables, and would otherwise run each node as a job of its own.

use crate::base::source::Spanned;
use crate::base::text::{Text, text};
use crate::kube::{Container, Pair, Pod};

/// The nodes of a PyTorch job. The texts are what a command can say to get each value.
pub struct Nodes {
    pub count: u64,
    pub processes_each: u64,
    pub has_chips: bool,
    pub rank: Text,
    pub address: Text,
    pub port: Text,
}

fn starts_with(container: &Container, words: &[&str]) -> bool {
    let mut given = container.command.iter().map(|word| word.rsplit('/').next().unwrap_or_default());
    words.iter().all(|word| given.next() == Some(word))
}

/// Whether the launcher itself, and not its script, is given a flag.
fn has_flag(container: &Container, flag: &str) -> bool {
    let own = container.words().take_while(|word| !word.ends_with(".py"));
    own.filter_map(|word| word.strip_prefix("--")?.split('=').next()).any(|name| name.replace('-', "_") == flag)
}

/// Inserts the flags that the user has not given. One with an empty value is a switch.
fn add(container: &mut Container, at: usize, flags: &[(&str, &str)]) {
    let written =
        |(flag, value): &(&str, &str)| if value.is_empty() { text!("--{flag}") } else { text!("--{flag}={value}") };
    let missing: Vec<Spanned<Text>> =
        flags.iter().filter(|(flag, _)| !has_flag(container, flag)).map(written).map(Spanned::nowhere).collect();
    container.command.splice(at..at, missing);
}

/// Without `--join` it would return at once.
pub fn for_msrun(container: &mut Container) {
    const FLAGS: [(&str, &str); 6] = [
        ("worker_num", "$(MS_WORKER_NUM)"),
        ("local_worker_num", "$(MS_LOCAL_WORKER)"),
        ("master_addr", "$(MS_SCHED_HOST)"),
        ("master_port", "$(MS_SCHED_PORT)"),
        ("node_rank", "$(MS_NODE_RANK)"),
        ("join", "True"),
    ];
    if starts_with(container, &["msrun"]) && container.env.has("MS_NODE_RANK") {
        add(container, 1, &FLAGS);
    }
}

pub fn for_nodes(pod: &mut Pod, nodes: &Nodes) {
    let main = &mut pod.containers[0];
    if starts_with(main, &["accelerate", "launch"]) {
        for_accelerate(main, nodes);
    } else if starts_with(main, &["deepspeed"])
        && !has_flag(main, "hostfile")
        && !main.words().any(|word| word.value == "-H")
    {
        // It learns the size of the job only from a host file. Without ssh the names in that are never looked up.
        let path = text!("/tmp/accel-hostfile-{}x{}", nodes.count, nodes.processes_each);
        let hosts: String =
            (0..nodes.count).map(|rank| format!("node-{rank} slots={}\n", nodes.processes_each)).collect();
        add(
            main,
            1,
            &[
                ("hostfile", &path),
                ("no_ssh", ""),
                ("node_rank", &nodes.rank),
                ("master_addr", &nodes.address),
                ("master_port", &nodes.port),
            ],
        );
        pod.files.push(Pair::new(path, hosts));
    }
}

fn for_accelerate(main: &mut Container, nodes: &Nodes) {
    const MODES: [&str; 7] = ["config_file", "cpu", "tpu", "multi_gpu", "use_deepspeed", "use_fsdp", "use_megatron_lm"];
    let (machines, processes) = (text!("{}", nodes.count), text!("{}", nodes.count * nodes.processes_each));
    let mut flags = vec![
        ("num_machines", machines.as_str()),
        ("num_processes", &processes),
        ("machine_rank", &nodes.rank),
        ("main_process_ip", &nodes.address),
        ("main_process_port", &nodes.port),
    ];
    // By itself it starts a group only on a node with several devices.
    if !MODES.iter().any(|mode| has_flag(main, mode)) && (nodes.processes_each == 1 || !nodes.has_chips) {
        flags.push(("multi_gpu", ""));
    }
    // For DeepSpeed it would otherwise reach for the other nodes through ssh.
    if has_flag(main, "use_deepspeed") {
        flags.push(("deepspeed_multinode_launcher", "standard"));
    }
    add(main, 2, &flags);
}
