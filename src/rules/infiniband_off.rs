use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::plan::{BatchScript, Language};

pub static RULE: Rule = Rule {
    name: "infiniband-off",
    doc: "Templates often carry NCCL_IB_DISABLE=1. Between nodes NCCL then talks over TCP sockets, unless a plugin \
          such as EFA's or Slingshot's takes over.",
    examples: &[(Language::Batch, IN_SCRIPT)],
    check: Check::Script(check),
};

const IN_SCRIPT: &str = r#"
#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=4 --gpus-per-node=4 --cpus-per-task=8
«export NCCL_IB_DISABLE=1
|»srun python train.py"#;

fn check(script: &BatchScript, _: &Surroundings<'_, '_>, found: &mut Findings) {
    for call in script.calls.iter().filter(|_| script.size.several_nodes().is_some()) {
        let is_of_plugin =
            |name: &str| name.starts_with("FI_") || name.contains("OFI") || name.contains("EFA_") || name == "NCCL_NET";
        let has_plugin = call.env.0.iter().any(|variable| is_of_plugin(&variable.name));
        if let Some(value) = call.env.text_of("NCCL_IB_DISABLE").filter(|value| value.value == "1" && !has_plugin) {
            let message = "NCCL_IB_DISABLE=1 turns InfiniBand and RoCE off, so the nodes talk over TCP sockets";
            return found.push(
                Diagnostic::new(Code::Slow, value.span, message).help("remove it, unless the nodes have only Ethernet"),
            );
        }
    }
}
