//! The pod without chips that directs a job's other pods.

use super::program::Programs;
use super::{mounts, pod};
use crate::base::source::Spanned;
use crate::catalog::{Chip, tolerate};
use crate::kube::names::ARCHITECTURE_LABEL;
use crate::kube::{Mount, Needs, Pair, Pod, Variables};
use crate::plan::{Context, Driver};

/// The user's own pod, on any node that can run its image. Nothing of the hardware or its fabric is added.
pub fn plain(
    driver: &Driver,
    mut pod: Pod,
    programs: Programs,
    description: Variables,
    own_mounts: Vec<Mount>,
    context: &Context<'_>,
) -> Pod {
    let chip = &context.hardware.chip;
    let nothing = Needs::default();
    pod.mounts = mounts::merge(context, &nothing, own_mounts);
    pod::add_programs(&mut pod, programs, description, &nothing, context);
    pod::add_marks(&mut pod, &nothing, context);
    pod.apart.clear();
    if !context.outline.adds {
        let main = &mut pod.containers[0];
        (main.requests, main.limits, main.patch, pod.patch) = Default::default();
        return pod;
    }
    if let Some(architecture) = chip.architecture.as_ref() {
        pod.node_selector.push(Pair::new(ARCHITECTURE_LABEL, architecture.clone()));
    }
    // A cluster may have only nodes with chips.
    pod.tolerations.extend((!chip.is_cpu()).then(|| tolerate(&chip.resource)));
    pod.tolerations.extend_from_slice(&chip.tolerations);
    pod.tolerations.extend(context.hardware.pool.iter().flat_map(|pool| pool.tolerations.clone()));
    let main = pod.containers.remove(0);
    pod.containers.push(main.sized(Some(Spanned::nowhere(driver.millicores)), Some(Spanned::nowhere(driver.memory))));
    pod
}

/// MindSpore's scheduler runs the same program as the workers, on their nodes.
pub fn beside(pod: &Pod, chip: &Chip) -> Pod {
    let mut pod = Pod { together: Vec::new(), apart: Vec::new(), claims: Vec::new(), ..pod.clone() };
    let main = &mut pod.containers[0];
    (main.requests, main.limits, main.claims) = Default::default();
    main.env.0.retain(|variable| !chip.owned_env.contains(&variable.name));
    pod
}
