use super::{Check, Findings, Object, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::value::Value;
use crate::kinds;
use crate::kube::names::QUEUE_LABEL;
use crate::plan::Language;

pub static RULE: Rule = Rule {
    name: "operator-refusal",
    doc: "An operator refuses more than its schema shows. A JobSet, for one, must have each job that it refers to, and \
        the address of its coordinator must fit in a label. Kueue has demands of its own on what is in its queues.",
    examples: &[(Language::Yaml, IN_YAML)],
    check: Check::Object(check),
};

const IN_YAML: &str = r#"
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: a}
spec:
  coordinator: {replicatedJob: «leader|head»}
  replicatedJobs:
    - name: head
      template: {spec: {template: {spec: {containers: [{name: a, image: example.com/a:1}]}}}}"#;

/// As of Kueue 0.19. Older releases take eight.
const MOST_QUEUED_TEMPLATES: usize = 18;

fn check(object: &Object<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(kind) = kinds::of_object(object.value) else { return };
    found.extend((kind.refusals)(object.value));
    let queue_of = |part: &Value| part.at("metadata.labels")?.get(QUEUE_LABEL).map(|queue| queue.span);
    let written = around.sets.iter().filter_map(|set| set.written.as_ref());
    let mut templates = written.filter(|template| std::ptr::eq(template.object, object.value));
    if queue_of(object.value).is_some() {
        found.extend(templates.clone().filter_map(|pods| two_topologies(pods.template)));
    } else if let Some(queue) = object.value.at("metadata.annotations").and_then(|all| all.get(QUEUE_LABEL)) {
        let message = "Kueue reads the queue from a label, and not from an annotation";
        found.push(Diagnostic::new(Code::Doubtful, queue.span, message).help("move it to the labels"));
    }
    match queue_of(object.value) {
        Some(queue) if templates.clone().count() > MOST_QUEUED_TEMPLATES => {
            let message = format!("Kueue takes at most {MOST_QUEUED_TEMPLATES} sorts of pod in one workload");
            found.push(Diagnostic::new(Code::Limit, queue, message).help("join some of them"));
        }
        None if kind.runs_as_jobs && !kind.can.keep_schedule => {
            let message = format!("Kueue reads the queue of a {} from the object, and not from its pods", kind.name);
            let warning =
                |label| Diagnostic::new(Code::Doubtful, label, message).help("move it to the object's labels");
            found.extend(templates.find_map(|pods| queue_of(pods.template)).map(warning));
        }
        _ => {}
    }
}

fn two_topologies(template: &Value) -> Option<Diagnostic> {
    let annotations = template.at("metadata.annotations")?;
    let given = |how: &&str| annotations.get(&format!("kueue.x-k8s.io/podset-{how}-topology"));
    let second = ["required", "preferred", "unconstrained"].iter().filter_map(given).nth(1)?;
    let message = "Kueue takes only one of a required, a preferred and an unconstrained topology";
    Some(Diagnostic::new(Code::Conflict, second.span, message).help("keep one"))
}
