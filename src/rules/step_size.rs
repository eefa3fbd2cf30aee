use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::count;
use crate::catalog::{Launcher, Meaning};
use crate::engines::flags::CommandLine;
use crate::plan::{BatchScript, Language};

pub static RULE: Rule = Rule {
    name: "step-size",
    doc: "srun cannot have more nodes or GPUs than its job has, and a launcher waits for ever for nodes that the \
          job lacks. These are warnings, since sbatch's own command line may ask for more than the directives do.",
    examples: &[(Language::Batch, IN_SCRIPT)],
    check: Check::Script(check),
};

const IN_SCRIPT: &str = r#"
#!/bin/bash
#SBATCH --nodes=2
srun --nodes=«4|2» python prepare.py"#;

fn check(script: &BatchScript, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let job = script.size;
    for call in &script.calls {
        if let Some(step) = &call.step {
            found.extend(too_many("this step asks for", step.size.nodes, job.nodes, "node"));
            let gpus = job.gpus_per_node.filter(|_| !script.options.has_any(&["exclusive", "gpus"]));
            found.extend(too_many("on each node, this step asks for", step.size.gpus_per_node, gpus, "GPU"));
        }
        let tasks = call.step.as_ref().map_or(Some(1), |step| Some(step.size.tasks_per_node?.value));
        if let Some(launch) = Launcher::find(&call.words).filter(|_| tasks == Some(1)) {
            let told = CommandLine::new(launch.own_words).count(&launch.launcher.flags_for(Meaning::Nodes));
            // With several nodes in its step, `launcher-flag` compares the two.
            let is_compared = call.step.as_ref().is_some_and(|step| step.size.several_nodes().is_some());
            found.extend(too_many("the launcher waits for", told.filter(|_| !is_compared), job.nodes, "node"));
        }
    }
}

fn too_many(start: &str, asked: Option<Spanned<u64>>, has: Option<Spanned<u64>>, noun: &str) -> Option<Diagnostic> {
    let (asked, has) = asked.zip(has).filter(|(asked, has)| asked.value > has.value && has.span.is_written())?;
    let message = format!("{start} {}, and the job has {}", count(asked.value, noun), has.value);
    Some(Diagnostic::new(Code::Doubtful, asked.span, message).label(has.span, "the job's").help("make the two agree"))
}
