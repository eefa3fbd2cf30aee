use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::plan::{Language, PodSet, Started};

pub static RULE: Rule = Rule {
    name: "engine-variable",
    doc: "On some chips an engine needs a variable before it can share a layer among devices. On the node's network, \
        Gloo needs to be told the interface, since it may bind to loopback. An image may set these itself.",
    examples: &[(Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      command: [vllm, serve, Qwen/Qwen3-4B, --tensor-parallel-size=2]
      env: [«|{name: PT_HPU_ENABLE_LAZY_COLLECTIVES, value: "true"}»]
      resources: {limits: {habana.ai/gaudi: 2}}"#;

const GLOO_INTERFACE: &str = "GLOO_SOCKET_IFNAME";

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(chips) = &set.chips else { return };
    let is_first =
        around.sets.iter().find(|other| other.origin == set.origin).is_some_and(|first| std::ptr::eq(first, set));
    for (container, Started { engine, given, .. }) in
        set.started().filter(|(container, _)| container.env_from.is_empty())
    {
        let lacks = |name: &str| !container.mentions(name);
        let chip = chips.nearest();
        if let Some(tensor) = given.tensor.filter(|size| size.value > 1)
            && let Some(setup) = chip.engine(engine.name)
            && let Some((name, value)) = setup.parallel_env.iter().find(|(name, _)| lacks(name))
            && container.words().all(|word| !word.contains("enforce-eager"))
        {
            let message = format!("on {}, {} may need `{name}` for tensor parallelism", chip.name, engine.title);
            found.push(Diagnostic::new(Code::Habit, tensor.span, message).help(format!("set it to \"{value}\"")));
        }
        if let Some(peers) = set.peers.filter(|peers| peers.value > 1 && is_first && set.kind.is_some())
            && set.pod.settings.host_network
            && lacks(GLOO_INTERFACE)
        {
            let message = format!("on the node's network, Gloo may bind to loopback without `{GLOO_INTERFACE}`");
            found.push(Diagnostic::new(Code::Habit, peers.span, message).help("set it to the node's interface"));
        }
    }
}
