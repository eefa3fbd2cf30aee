//! Flags for the launchers that read no variables, and would otherwise run each node as a job of its own.

use crate::base::source::Spanned;
use crate::base::text::{Text, text};
use crate::catalog::{Launch, Launcher, LauncherFlag, Meaning};
use crate::engines::flags::CommandLine;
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

/// Adds the flags of a launcher whose values are in the container's own variables.
pub fn from_variables(container: &mut Container) {
    let words: Vec<_> = container.words().cloned().collect();
    if let Some(launch) = in_command(container, &words)
        && launch.launcher.variable.as_ref().is_some_and(|name| container.env.has(name))
    {
        add(container, &launch, None);
    }
}

/// Adds the flags with which a launcher joins the nodes of a PyTorch job.
pub fn for_nodes(pod: &mut Pod, nodes: &Nodes) {
    let main = &mut pod.containers[0];
    let words: Vec<_> = main.words().cloned().collect();
    let Some(launch) = in_command(main, &words) else { return };
    if launch.launcher.variable.is_some() || launch.launcher.own_hosts.iter().any(|flag| has_flag(&launch, flag)) {
        return;
    }
    add(main, &launch, Some(nodes));
    if !launch.launcher.flags_for(Meaning::HostFile).is_empty() {
        let lines = (0..nodes.count).map(|rank| format!("node-{rank} slots={}\n", nodes.processes_each));
        pod.files.push(Pair::new(nodes.host_file(), lines.collect::<String>()));
    }
}

/// The launcher that the container's `command` starts with.
fn in_command<'w>(container: &Container, words: &'w [Spanned<Text>]) -> Option<Launch<'w>> {
    Launcher::find(words).filter(|launch| launch.start == 0 && launch.end <= container.command.len())
}

fn has_flag(launch: &Launch<'_>, flag: &str) -> bool {
    CommandLine::new(launch.own_words).place(&[flag]).is_some()
}

fn add(container: &mut Container, launch: &Launch<'_>, nodes: Option<&Nodes>) {
    let mut added = Vec::new();
    for flag in launch.launcher.flags.iter().filter(|flag| is_missing(flag, launch, nodes)) {
        let word = match flag.value.clone().or_else(|| nodes?.value(flag.means?)) {
            Some(value) => text!("{}={value}", flag.name),
            None => flag.name.clone(),
        };
        added.push(Spanned::nowhere(word));
    }
    container.command.splice(launch.end..launch.end, added);
}

fn is_missing(flag: &LauncherFlag, launch: &Launch<'_>, nodes: Option<&Nodes>) -> bool {
    let has_several_devices = nodes.is_some_and(|nodes| nodes.has_chips && nodes.processes_each > 1);
    flag.is_added
        && !(flag.is_for_one_device && has_several_devices)
        && !flag.unless.iter().chain([&flag.name]).any(|other| has_flag(launch, other))
        && flag.with.as_ref().is_none_or(|other| has_flag(launch, other))
}

impl Nodes {
    fn value(&self, meaning: Meaning) -> Option<Text> {
        match meaning {
            Meaning::Nodes => Some(text!("{}", self.count)),
            Meaning::ProcessesOfNode => Some(text!("{}", self.processes_each)),
            Meaning::AllProcesses => Some(text!("{}", self.count * self.processes_each)),
            Meaning::Rank => Some(self.rank.clone()),
            Meaning::Address => Some(self.address.clone()),
            Meaning::Port => Some(self.port.clone()),
            Meaning::HostFile => Some(self.host_file()),
            Meaning::Alone => None,
        }
    }

    fn host_file(&self) -> Text {
        text!("/tmp/accel-hostfile-{}x{}", self.count, self.processes_each)
    }
}
