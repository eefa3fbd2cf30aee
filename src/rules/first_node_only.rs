use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::count;
use crate::catalog::{Launcher, Meaning};
use crate::engines::flags::CommandLine;
use crate::plan::{BatchScript, Call, Language, Program};

pub static RULE: Rule = Rule {
    name: "first-node-only",
    doc: "A batch script runs once, on the job's first node. Without srun, a launcher there waits for ever for the \
          other nodes or trains alone, while those stand idle. DeepSpeed's launcher does not read the allocation \
          either.",
    examples: &[(Language::Batch, IN_SCRIPT)],
    check: Check::Script(check),
};

const IN_SCRIPT: &str = r#"
#!/bin/bash
#SBATCH --nodes=2 --gpus-per-node=4 --cpus-per-task=32
«|srun »torchrun --nnodes=2 --nproc-per-node=4 --rdzv-backend=c10d --rdzv-endpoint="$(hostname)" train.py"#;

fn check(script: &BatchScript, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let mut works = script.calls.iter().filter(|call| call.is_known_work());
    let may_spread = |call: &Call| call.step.is_some() || matches!(call.program, Program::Spreader | Program::Opaque);
    if !script.is_whole || script.has_host_file {
        return;
    }
    if let Some(nodes) = script.size.several_nodes() {
        // An srun that only prepares does not help a launcher that expects its peers.
        let may_start_peers = script.calls.iter().any(|call| may_spread(call) && call.program != Program::Worker);
        let expects_peers = |call: &&Call| call.step.is_none() && !may_start_peers && nodes_told(call) > Some(1);
        let is_alone = !script.calls.iter().any(may_spread);
        let launcher = works.clone().find(|call| call.program == Program::Launcher);
        let Some(call) = works.clone().find(expects_peers).or(launcher.or(works.next_back()).filter(|_| is_alone))
        else {
            return;
        };
        let message =
            format!("without srun this runs on the first node alone, and the job has {}", count(nodes.value, "node"));
        let has_host_flag = Launcher::find(&call.words).is_some_and(|launch| !launch.launcher.own_hosts.is_empty());
        let help = if has_host_flag {
            "give it a `--hostfile`, or start the program with torchrun under srun"
        } else {
            "put `srun` before it"
        };
        found.push(
            Diagnostic::new(Code::Doubtful, call.words[0].span, message).label(nodes.span, "the nodes").help(help),
        );
    } else if let Some(tasks) = script
        .size
        .tasks_per_node
        .filter(|tasks| tasks.value > 1 && Some(tasks.value) == script.size.gpus_per_node.map(|gpus| gpus.value))
        && script.calls.iter().all(|call| call.program == Program::Worker && call.step.is_none())
        && let Some(call) = works.next_back()
    {
        let message = format!("without srun this runs once, and not as {} tasks", tasks.value);
        let warning = Diagnostic::new(Code::Doubtful, call.words[0].span, message).label(tasks.span, "the tasks");
        found.push(warning.help("put `srun` before it; or, if it starts its own processes, ask for one task"));
    }
}

fn nodes_told(call: &Call) -> Option<u64> {
    let launch = Launcher::find(&call.words)?;
    Some(CommandLine::new(launch.own_words).count(&launch.launcher.flags_for(Meaning::Nodes))?.value)
}
