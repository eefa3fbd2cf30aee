//! Flags and variables for the launchers that do not read torchrun's, and would otherwise run each node alone.

use crate::base::source::Spanned;
use crate::base::text::{Text, text};
use crate::catalog::{Launch, Launcher, LauncherFlag, Meaning};
use crate::engines::flags::CommandLine;
use crate::kube::{Container, Content, Pair, Pod, Variable, Variables};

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
    if nodes.count > 1 && !launch.launcher.flags_for(Meaning::HostFile).is_empty() {
        let lines = (0..nodes.count).map(|rank| format!("node-{rank} slots={}\n", nodes.processes_each));
        pod.files.push(Pair::new(nodes.host_file(), lines.collect::<String>()));
    }
}

/// The variables of the launchers that a container starts, in its command or anywhere in its script.
pub fn variables(container: &Container, nodes: &Nodes) -> Variables {
    let mut all = Variables::default();
    for line in container.command_lines() {
        let Some(launch) = Launcher::find(&line) else { continue };
        for variable in &launch.launcher.variables {
            if let Some(value) = variable.value.clone().or_else(|| nodes.value(variable.means?)) {
                all.put(Variable { name: Spanned::nowhere(variable.name.clone()), content: Content::text(value) });
            }
        }
    }
    all
}

/// The launcher that the container's `command` starts with.
fn in_command<'w>(container: &Container, words: &'w [Spanned<Text>]) -> Option<Launch<'w>> {
    Launcher::find(words).filter(|launch| launch.end <= container.command.len())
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
    let is_alone = nodes.is_some_and(|nodes| nodes.count == 1);
    flag.is_added
        && (!is_alone || flag.is_for_shared_node)
        && !(flag.is_for_one_device && has_several_devices)
        && !flag.unless.iter().chain([&flag.name]).any(|other| has_flag(launch, other))
        && (flag.with.is_empty() || flag.with.iter().any(|other| has_flag(launch, other)))
}

impl Nodes {
    fn value(&self, meaning: Meaning) -> Option<Text> {
        match meaning {
            Meaning::Nodes => Some(text!("{}", self.count)),
            Meaning::ProcessesOfNode => Some(text!("{}", self.processes_each)),
            Meaning::AllProcesses => Some(text!("{}", self.count * self.processes_each)),
            Meaning::Rank => Some(self.rank.clone()).filter(|rank| !rank.is_empty()),
            Meaning::Address => Some(self.address.clone()),
            Meaning::Port => Some(self.port.clone()),
            Meaning::Endpoint => Some(text!("{}:{}", self.address, self.port)),
            Meaning::HostFile => Some(self.host_file()),
            Meaning::Alone | Meaning::Backend => None,
        }
    }

    fn host_file(&self) -> Text {
        text!("/tmp/accel-hostfile-{}x{}", self.count, self.processes_each)
    }
}
