use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{Sources, Span, Spanned};
use crate::base::text::{Text, and_list};
use crate::catalog::{Launch, Launcher, LauncherFlag, Meaning};
use crate::engines::flags::CommandLine;
use crate::kube::Container;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "launcher-peers",
    doc: "On several nodes a launcher must be told where the others are, and which node it is on. Otherwise each waits \
          for ever, or trains alone and succeeds. accelc tells the launcher of a `command` by itself, but leaves a \
          `script` and the flags that you wrote as they are.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "l4", nodes = 2, image = "example.com/a:1"
  command = "torchrun «--rdzv_backend=c10d |»train.py"
}"#;

const IN_YAML: &str = r#"
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: a}
spec:
  pytorchReplicaSpecs:
    Worker:
      replicas: 2
      template:
        spec:
          containers: [{name: pytorch, image: example.com/a:1, command: [torchrun, «--node_rank=0, |»train.py]}]"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(peers) = set.peers.filter(|peers| peers.value > 1 && set.is_whole) else { return };
    // A driver starts the program itself, and Ray's nodes are joined already.
    if set.kind.is_some_and(|kind| !kind.paths.driver.is_empty()) || set.written.is_some() && !work_together(set) {
        return;
    }
    for container in &set.pod.containers {
        let lines = container.command_lines();
        let launches: Vec<_> = lines.iter().filter_map(|line| Some((Launcher::find(line)?, line))).collect();
        // A script that has several may choose between them by its rank.
        let [(launch, line)] = &launches[..] else { continue };
        let place = line[launch.end - 1].span;
        let check = LaunchCheck { set, container, launch, flags: CommandLine::new(launch.own_words), place };
        let first = check
            .no_endpoint()
            .or_else(|| check.fixed_rank(around.sources()))
            .or_else(|| check.untold())
            .or_else(|| check.untold_by_slurm());
        found.extend(first.map(|finding| finding.label(peers.span, "the nodes")));
    }
}

/// The pods of a Job in YAML may be runs that know nothing of each other.
fn work_together(set: &PodSet<'_>) -> bool {
    set.hardware.is_some()
        || set.pod.subdomain.is_some()
        || set.kind.is_some_and(|kind| !kind.is(crate::kinds::plain()))
}

struct LaunchCheck<'c> {
    set: &'c PodSet<'c>,
    container: &'c Container,
    launch: &'c Launch<'c>,
    flags: CommandLine<'c>,
    place: Span,
}

impl LaunchCheck<'_> {
    fn given(&self, meaning: Meaning) -> Option<Spanned<Text>> {
        self.flags.text(&self.launch.launcher.flags_for(meaning))
    }

    /// Whether a variable is set, or may be by something that cannot be seen here.
    fn may_be_set(&self, name: &str) -> bool {
        let is_injected = |names: &[&str]| names.contains(&name);
        self.container.env.has(name)
            || !self.container.env_from.is_empty()
            || self.container.script().is_some_and(|script| script.contains(name) || script.contains("source "))
            || self.set.kind.is_some_and(|kind| kind.rendezvous.sets_last.iter().any(|(_, names)| is_injected(names)))
    }

    fn has_unknown_words(&self) -> bool {
        let words = self.launch.own_words;
        let follows_flag =
            |index: usize| index > 0 && words[index - 1].starts_with('-') && !words[index - 1].contains('=');
        words.iter().enumerate().any(|(index, word)| word.starts_with('$') && !follows_flag(index))
    }

    fn is_elastic(&self) -> bool {
        self.set.written.as_ref().is_some_and(|written| written.object.at("spec.elasticPolicy").is_some())
    }

    fn no_endpoint(&self) -> Option<Diagnostic> {
        let backend = self.given(Meaning::Backend).filter(|backend| backend.value == "c10d")?;
        // A launcher without a flag for the endpoint makes it from the address.
        let makes_one = self.launch.launcher.flags_for(Meaning::Endpoint).is_empty();
        let may_have_one = makes_one || self.given(Meaning::Endpoint).is_some() || self.may_be_set("PET_RDZV_ENDPOINT");
        if may_have_one || self.has_unknown_words() || self.is_elastic() {
            return None;
        }
        let message = "with c10d and no endpoint, each node waits for the others at its own localhost";
        let help = self.set.wording.choose(
            "remove the backend, or add `--rdzv_endpoint=$(ACCEL_COORDINATOR):$(ACCEL_PORT)`",
            "add `--rdzv_endpoint` with the host of the first node",
        );
        Some(Diagnostic::new(Code::Doubtful, backend.span, message).help(help))
    }

    fn fixed_rank(&self, sources: &Sources) -> Option<Diagnostic> {
        let rank = self.given(Meaning::Rank).filter(|rank| rank.parse::<u64>().is_ok())?;
        // Any backend but the static one hands out ranks by itself.
        let is_ignored = self.given(Meaning::Backend).is_some_and(|backend| backend.value != "static");
        if is_ignored || self.is_elastic() || self.set.pods <= self.set.replicas.max(1) {
            return None;
        }
        let mut from_flag = self.launch.own_words.iter().skip_while(|word| word.span != rank.span).take(2);
        let value = from_flag.find(|word| word.ends_with(rank.as_str()));
        if self.set.hardware.is_none()
            && self.set.kind.is_none()
            && value.is_some_and(|word| sources.text(word.span).contains("SLURM_"))
        {
            let message = "the batch shell expands this variable before srun starts, so every node gets rank 0";
            let help =
                "let each task expand it: run the command with `srun bash -c '…'`, or write `\\$` in double quotes";
            return Some(Diagnostic::new(Code::Doubtful, rank.span, message).help(help));
        }
        let message =
            format!("every node is told that its rank is {}, so they wait for each other for ever", rank.value);
        let help = self.set.wording.choose("leave the flag out, and accelc sets it", "give each node its own rank");
        Some(Diagnostic::new(Code::Doubtful, rank.span, message).help(help))
    }

    /// On Slurm no operator sets the variables from which torchrun takes what its flags leave out.
    fn untold_by_slurm(&self) -> Option<Diagnostic> {
        let launcher = self.launch.launcher;
        if self.set.kind.is_some() || self.has_unknown_words() {
            return None;
        }
        let has = |flag: &str| self.flags.place(&[flag]).is_some();
        if launcher.own_hosts.iter().any(|flag| has(flag)) && !has("--no_ssh") {
            let message = format!("{} reaches all nodes by itself, and here each node starts it", launcher.name);
            let help = "start it once, without srun; or add `--no_ssh` and each node's `--node_rank`";
            return Some(Diagnostic::new(Code::Doubtful, self.place, message).help(help));
        }
        let is_alone = launcher.flags_for(Meaning::Alone).into_iter().any(has);
        if launcher.flags_for(Meaning::Endpoint).is_empty()
            || is_alone
            || self.container.env.0.iter().any(|own| own.name.starts_with("PET_"))
        {
            return None;
        }
        let is_static = self.given(Meaning::Backend).is_none_or(|backend| backend.value == "static");
        let (missing, result) = if self.given(Meaning::Nodes).is_none() {
            (Meaning::Nodes, "trains each node alone")
        } else if self.given(Meaning::Address).or(self.given(Meaning::Endpoint)).is_none() {
            (Meaning::Endpoint, "looks for the other nodes at localhost, whatever MASTER_ADDR says")
        } else if is_static && self.given(Meaning::Rank).is_none() {
            (Meaning::Rank, "takes every node for rank 0")
        } else {
            return None;
        };
        let message = format!("without `{}`, {} {result}", launcher.flags_for(missing).first()?, launcher.name);
        let help = "give it `--nnodes`, `--rdzv-backend=c10d`, and the first host as `--rdzv-endpoint`";
        Some(Diagnostic::new(Code::Doubtful, self.place, message).help(help))
    }

    /// The launcher lacks what tells it of the other nodes.
    fn untold(&self) -> Option<Diagnostic> {
        let launcher = self.launch.launcher;
        let is_vital =
            |setting: &&LauncherFlag| matches!(setting.means, Some(Meaning::Nodes | Meaning::Rank | Meaning::HostFile));
        let has = |flag: &str| self.flags.place(&[flag]).is_some();
        let may_be_told =
            self.has_unknown_words() || launcher.own_settings.iter().chain(&launcher.own_hosts).any(|flag| has(flag));
        let flags = launcher.flags.iter().filter(|flag| flag.is_added && !may_be_told).filter(is_vital);
        let variables = launcher.variables.iter().filter(is_vital).filter(|variable| !self.may_be_set(&variable.name));
        let missing: Vec<String> =
            flags.filter(|flag| !has(&flag.name)).chain(variables).map(|one| format!("`{}`", one.name)).collect();
        if missing.is_empty() {
            return None;
        }
        let message = format!("without {}, {} trains each node alone", and_list(missing), launcher.name);
        let in_fields = match self.container.script() {
            Some(_) => {
                "start it with `command`, or give it ACCEL_NUM_NODES, ACCEL_NODE_RANK, ACCEL_COORDINATOR and \
                        ACCEL_PORT"
            }
            None => "use framework \"pytorch\" and the default kind, where accelc sets it",
        };
        let help = self.set.wording.choose(in_fields, "tell it the number of nodes, its own rank and the first host");
        Some(Diagnostic::new(Code::Doubtful, self.place, message).help(help))
    }
}
