use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, count, mentions};
use crate::engines::flags::{CommandLine, Flag};
use crate::kube::Container;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "launcher-flag",
    doc: "The flags of torchrun, accelerate, deepspeed and Ray must agree with the pods. With more processes than \
        chips two share a device and fail. With a wrong count or address of nodes, each waits for ever or trains \
        alone.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    lenient_in: None,
    check,
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "l4", chips = 2, image = "example.com/a:1"
  command = "torchrun« --nproc_per_node=4|» train.py"
}"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      command: [torchrun, --nproc_per_node=«2|1», train.py]
      resources: {limits: {nvidia.com/gpu: 1}}"#;

/// A launcher's flags, by what they mean.
struct Launcher {
    /// The words that start it, in any of its spellings.
    starts: &'static [&'static [&'static str]],
    each: Flag,
    all: Flag,
    nodes: Flag,
    address: Flag,
    alone: Flag,
}

const NOTHING: Launcher = Launcher { starts: &[], each: &[], all: &[], nodes: &[], address: &[], alone: &[] };

const LAUNCHERS: [Launcher; 4] = [
    Launcher {
        starts: &[&["torchrun"], &["torch.distributed.run"], &["torch.distributed.launch"]],
        each: &["--nproc-per-node"],
        nodes: &["--nnodes"],
        address: &["--master-addr", "--rdzv-endpoint"],
        alone: &["--standalone"],
        ..NOTHING
    },
    Launcher {
        starts: &[&["accelerate", "launch"]],
        all: &["--num-processes"],
        nodes: &["--num-machines"],
        address: &["--main-process-ip"],
        ..NOTHING
    },
    Launcher {
        starts: &[&["deepspeed"]],
        each: &["--num-gpus"],
        nodes: &["--num-nodes"],
        address: &["--master-addr"],
        ..NOTHING
    },
    Launcher { starts: &[&["ray", "start"]], each: &["--num-gpus"], ..NOTHING },
];

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(chips) = &set.chips else { return };
    let has_launcher = |container: &&Container| {
        container.words().any(|word| LAUNCHERS.iter().any(|launcher| launcher.may_start_in(word)))
    };
    let mut launching = set.pod.containers.iter().filter(has_launcher).peekable();
    if launching.peek().is_none() && set.yaml().is_none() {
        return;
    }
    let per_chip = chips
        .candidates
        .iter()
        .map(|candidate| candidate.chip.processes_per_chip)
        .max()
        .unwrap_or(chips.family.processes_per_chip);
    let Some(devices) = set.asked().map(|asked| Spanned::new(asked.value * per_chip, asked.span)) else { return };
    let of_ray = set.yaml().and_then(|written| {
        let of_head = written.path.strip_suffix(".template").and_then(|path| written.object.at(path));
        let group = of_head.unwrap_or(written.holder);
        group.at("rayStartParams.num-gpus")
    });
    let told = of_ray.and_then(|given| Some(given.spanned(given.scalar_text()?.parse::<u64>().ok()?)));
    found.extend(told.and_then(|told| too_many(told, "num-gpus", devices)));
    for line in launching.flat_map(Container::command_lines) {
        for (launcher, flags) in LAUNCHERS.iter().filter_map(|launcher| Some((launcher, launcher.own_flags(&line)?))) {
            let flags = CommandLine::new(flags);
            // The processes of a TPU are not counted by its chips.
            let each = flags.count(launcher.each).filter(|_| chips.family.torus.is_none());
            found.extend(each.and_then(|each| too_many(each, &written(&line, each.span, launcher.each), devices)));
            found.extend(set.peers.and_then(|peers| launcher.against_peers(&flags, peers, devices)));
        }
    }
}

/// A flag as the user spelt it.
fn written(line: &[Spanned<Text>], span: Span, flag: Flag) -> String {
    let spellings = line.iter().filter(|word| word.span == span).filter_map(|word| word.split('=').next());
    spellings.into_iter().find(|name| name.replace('_', "-") == flag[0]).unwrap_or(flag[0]).into()
}

fn too_many(told: Spanned<u64>, flag: &str, devices: Spanned<u64>) -> Option<Diagnostic> {
    let message = format!("`{flag}` is {}, and the pod has {}", told.value, count(devices.value, "device"));
    let warning = Diagnostic::new(Code::Doubtful, told.span, message).label(devices.span, "its chips");
    (told.value > devices.value).then(|| warning.help(format!("make it {}, or leave it out", devices.value)))
}

impl Launcher {
    /// A quick test, since few commands have a launcher.
    fn may_start_in(&self, word: &str) -> bool {
        self.starts.iter().any(|start| mentions(word, start[0]))
    }

    /// The words between the launcher and its script.
    fn own_flags<'w>(&self, line: &'w [Spanned<Text>]) -> Option<&'w [Spanned<Text>]> {
        let ends_at = |start: &&[&str]| {
            let is_start = |words: &[Spanned<Text>]| {
                words.iter().zip(*start).all(|(word, wanted)| word.rsplit('/').next() == Some(wanted))
            };
            Some(line.windows(start.len()).take(3).position(is_start)? + start.len())
        };
        let rest = &line[self.starts.iter().find_map(ends_at)?..];
        Some(&rest[..rest.iter().position(|word| word.ends_with(".py") || word.ends_with(".sh")).unwrap_or(rest.len())])
    }

    fn against_peers(&self, flags: &CommandLine<'_>, peers: Spanned<u64>, devices: Spanned<u64>) -> Option<Diagnostic> {
        let warning = |span: Span, message: String, help: &str| {
            Some(Diagnostic::new(Code::Doubtful, span, message).label(peers.span, "the pods").help(help))
        };
        let (pods, nodes) = (peers.value, flags.count(self.nodes));
        if let Some(all) = flags
            .count(self.all)
            .filter(|all| all.value > devices.value.saturating_mul(nodes.map_or(pods, |nodes| nodes.value)))
        {
            return warning(
                all.span,
                format!("{} processes are more than the job has devices", all.value),
                "make the two agree",
            );
        }
        // One pod may be written out for each node.
        if pods == 1 {
            return None;
        }
        if let Some(span) = flags.place(self.alone) {
            return warning(span, format!("with `--standalone` each of the {pods} pods trains alone"), "remove it");
        }
        if let Some(nodes) = nodes.filter(|nodes| !nodes.is_multiple_of(pods)) {
            return warning(
                nodes.span,
                format!("`{}` is {}, and there are {pods} pods", self.nodes[0], nodes.value),
                "make the two agree",
            );
        }
        let address = flags
            .text(self.address)
            .filter(|address| matches!(address.split(':').next(), Some("localhost" | "127.0.0.1")))?;
        warning(
            address.span,
            format!("each of the {pods} pods looks for the others at {}, which is itself", address.value),
            "give the host name of the first pod, or leave it out where it is set for you",
        )
    }
}
