//! Chooses a workload's kind, and refuses what that kind cannot honour.

use super::assemble::Resolved;
use super::blocks;
use super::kinds::{self, KindSpec, Member, Retries, names_where};
use crate::base::choice::Named;
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::source::Span;
use crate::base::text::{count, or_list, shown};
use crate::catalog::mount;
use crate::kube::names::{LONGEST_LABEL, is_dns_label};
use crate::lang::schema::Record;
use crate::plan::{Framework, Group, Workload, fields};

pub fn choose(whole: &Record, parts: &[Resolved<'_>], is_slurm: bool) -> &'static KindSpec {
    let (nodes, slices) =
        parts[0].assignment.map_or((1, 1), |assignment| (assignment.shape.nodes, assignment.shape.slices));
    match whole.value(blocks::KIND).and_then(|name| kinds::named(&name)) {
        _ if is_slurm => &kinds::SLURM,
        Some(kind) => kind,
        None if whole.spec.keyword == "service" && nodes > 1 => &kinds::LEADER_WORKER_SET,
        None if whole.spec.keyword == "service" => &kinds::DEPLOYMENT,
        None if slices > 1 || parts[0].role.is_some() || (nodes > 1 && whole.value(fields::RETRIES) > Some(0)) => {
            &kinds::JOB_SET
        }
        None => &kinds::JOB,
    }
}

pub fn check_durations(whole: &Record, report: &Reporter) {
    if let Some(zero) = whole.get(fields::TIMEOUT).filter(|timeout| timeout.value == 0) {
        report.push(
            Diagnostic::new(Code::InvalidValue, zero.span, "`timeout` cannot be zero")
                .help("leave it out for no deadline"),
        );
    }
    for long in [fields::TIMEOUT, fields::KEEP, fields::GRACE]
        .into_iter()
        .filter_map(|field| whole.get(field))
        .filter(|seconds| seconds.value > i32::MAX as u64)
    {
        report.push(
            Diagnostic::new(
                Code::InvalidValue,
                long.span,
                "this is longer than the 68 years that Kubernetes can count",
            )
            .help("leave it out for no limit"),
        );
    }
}

struct Rules<'r> {
    workload: &'r Workload,
    kind: &'static KindSpec,
    whole: &'r Record,
    report: &'r Reporter,
}

pub fn check(workload: &Workload, whole: &Record, parts: &[Resolved<'_>], report: &Reporter) {
    let rules = Rules { workload, kind: workload.kind, whole, report };
    if workload.has_roles() && !rules.kind.has_roles {
        return rules.refuse(parts[0].record.name.span, "cannot have roles", || {
            format!("use kind {}", names_where(|kind| kind.has_roles))
        });
    }
    for (group, part) in workload.groups.iter().zip(parts) {
        if rules.hardware(group, part) {
            rules.framework(group, part);
        }
        rules.pod(group, part);
        rules.name(group);
    }
    rules.running();
}

impl Workload {
    pub fn member<'m>(&self, group: &'m Group) -> Member<'m> {
        let shape = group.hardware.shape;
        Member {
            role: group.role.as_deref(),
            nodes: shape.nodes,
            copies: shape.slices * self.replicas(),
            framework: group.framework,
        }
    }

    /// Whether a Service is emitted for it: one that serves, or a headless one through which its pods find each other.
    pub fn has_service(&self) -> bool {
        self.serving.as_ref().map_or(self.kind.needs_service && self.groups[0].hardware.shape.nodes > 1, |serving| {
            serving.expose.is_some()
        })
    }
}

impl Rules<'_> {
    fn refuse(&self, span: Span, problem: &str, help: impl FnOnce() -> String) {
        let article = if self.kind.name.starts_with(['A', 'M']) { "an" } else { "a" };
        let error =
            Diagnostic::new(Code::Unsupported, span, format!("{article} {} {problem}", self.kind.name)).help(help());
        self.report
            .push(self.whole.span(blocks::KIND).into_iter().fold(error, |error, kind| error.label(kind, "the kind")));
    }

    /// Says whether the kind can run this hardware at all.
    fn hardware(&self, group: &Group, part: &Resolved<'_>) -> bool {
        let (kind, chip, shape) = (self.kind, &group.hardware.chip, group.hardware.shape);
        let size = part.early.place(&[
            fields::TOPOLOGY.name,
            fields::NODES.name,
            fields::CHIPS.name,
            fields::ACCELERATOR.name,
        ]);
        let suits = |other: &KindSpec| {
            (!other.only_for_ascend || chip.volcano.is_some())
                && (other.has_roles || group.role.is_none())
                && shape.nodes <= other.most_nodes
                && (shape.slices == 1 || other.has_slices)
                && (shape.nodes == 1 || chip.torus.is_none() || other.spans_tpu_hosts)
                && (other.frameworks.is_empty() || other.frameworks.iter().any(|framework| chip.runs(framework.name())))
        };
        let (span, problem) = match () {
            _ if suits(kind) => return true,
            _ if kind.only_for_ascend && chip.volcano.is_none() => {
                (part.early.at(fields::ACCELERATOR), format!("runs only on Ascend chips, not on {}", chip.name))
            }
            _ if shape.nodes > kind.most_nodes => {
                (size, format!("can have at most {}, and this needs {}", count(kind.most_nodes, "node"), shape.nodes))
            }
            _ if shape.slices > 1 => (part.early.at(fields::SLICES), "cannot span several slices".into()),
            _ if shape.nodes > 1 && chip.torus.is_some() => (
                size,
                format!(
                    "cannot run a TPU slice of {} hosts: GKE introduces them only to the pods of an indexed Job",
                    shape.nodes
                ),
            ),
            _ => (
                part.early.at(fields::ACCELERATOR),
                format!("runs {}, which is not known to run on {}", kind.frameworks[0].name(), chip.name),
            ),
        };
        self.refuse(span, &problem, || format!("use kind {}", names_where(suits)));
        false
    }

    fn framework(&self, group: &Group, part: &Resolved<'_>) {
        let (kind, chip, framework) = (self.kind, &group.hardware.chip, group.framework);
        let Some(span) = part.record.span(fields::FRAMEWORK) else { return };
        if !kind.frameworks.is_empty() && !kind.frameworks.contains(&framework) {
            let help = || {
                format!(
                    "use framework {}, or kind \"Job\"",
                    or_list(kind.frameworks.iter().map(|known| format!("\"{}\"", known.name())))
                )
            };
            self.refuse(span, &format!("cannot carry framework \"{}\"", framework.name()), help);
        } else if !chip.runs(framework.name()) {
            let warning = Diagnostic::new(
                Code::Doubtful,
                span,
                format!("{} is not known to run on {}", framework.name(), chip.name),
            );
            self.report.push(warning.help(format!("it runs {}", or_list(&chip.frameworks))));
        } else if framework == Framework::PyTorch && group.hardware.shape.slices > 1 {
            self.report.push(
                Diagnostic::new(Code::Doubtful, span, "torchrun will join the hosts of each slice, but not the slices")
                    .help("use framework \"jax\", or join them in the program"),
            );
        }
    }

    fn pod(&self, group: &Group, part: &Resolved<'_>) {
        let (kind, record, selector) = (self.kind, &part.record, &group.hardware.selector);
        if let Some(sidecar) = record.block(&blocks::SIDECAR).filter(|_| !kind.has_sidecars) {
            self.refuse(sidecar.name.span, "cannot have a sidecar: its schema has no place for one", || {
                format!("use kind {}", names_where(|kind| kind.has_sidecars))
            });
        }
        if !kind.has_pod_metadata {
            for field in [fields::LABELS, fields::ANNOTATIONS].into_iter().filter_map(|name| record.field(name)) {
                let warning = Diagnostic::new(
                    Code::Doubtful,
                    field.key,
                    format!(
                        "`{}` reach only the {} itself: its schema has no place for those of pods",
                        field.name, kind.name
                    ),
                );
                self.report.push(warning.help("use kind \"AscendJob\" if the pods need them"));
            }
            for bucket in record.blocks(&mount::BLOCK).filter_map(|mount| mount.span(mount::BUCKET)) {
                self.refuse(bucket, "cannot annotate its pods, which mounting a bucket needs", || {
                    "mount a claim with `pvc`".into()
                });
            }
        }
        if let Some(queue) = self
            .whole
            .span(fields::QUEUE)
            .filter(|_| !kind.uses_volcano && selector.terms.len() > 1 && group.hardware.platform.is_none())
        {
            let warning = Diagnostic::new(
                Code::QueueNeedsPlatform,
                queue,
                "these pods accept the node labels of any platform, and Kueue cannot pick a flavor from that",
            );
            self.report.push(warning.help("set `platform` to \"gke\", \"eks\" or \"generic\""));
        }
    }

    fn name(&self, group: &Group) {
        let (workload, name) = (self.workload, &self.workload.object_name);
        if !is_dns_label(&workload.name) {
            return;
        }
        let suffix = (self.kind.longest_suffix)(workload.member(group));
        let most = LONGEST_LABEL.saturating_sub(suffix.len());
        if name.len() > most {
            let run = if *name == workload.name.value { "" } else { " with the suffix of --run" };
            let message = format!(
                "this name has {} characters{run}, and this {} can have at most {most}",
                name.len(),
                self.kind.name
            );
            let why = if suffix.is_empty() {
                String::new()
            } else {
                format!(": names are made from it by adding `{suffix}`, and end at {LONGEST_LABEL}")
            };
            self.report.push(
                Diagnostic::new(Code::NameTooLong, workload.name.span, message)
                    .help(format!("shorten it by {}{why}", name.len() - most)),
            );
        }
        let names_a_service = workload.has_service() || !matches!(self.kind.name, "Job" | "Pod" | "Deployment");
        if names_a_service && name.starts_with(|c: char| c.is_ascii_digit()) {
            let error = Diagnostic::new(
                Code::InvalidName,
                workload.name.span,
                format!("{} must start with a letter, since a Service is named after it", shown(name)),
            );
            self.report.push(error.help(format!("write \"job-{}\", say", workload.name.value)));
        }
    }

    fn running(&self) {
        let (kind, workload, whole) = (self.kind, self.workload, self.whole);
        let is_one_pod = workload.groups[0].hardware.shape.pods() == 1;
        if let Some(retries) = whole.span(fields::RETRIES).filter(|_| workload.retries > 0) {
            let problem = match kind.retries {
                Retries::Never => Some("cannot restart a limited number of times"),
                Retries::OnePod | Retries::OneContainer if !is_one_pod => {
                    Some("restarts pods one by one, and cannot restart a job of several as a whole")
                }
                Retries::OneContainer if workload.timeout.is_some() => {
                    Some("with retries has one deadline for all attempts, so it cannot give each the `timeout`")
                }
                _ => None,
            };
            problem.into_iter().for_each(|problem| {
                self.refuse(retries, problem, || {
                    format!("remove `retries`, or use kind {}", names_where(|kind| kind.retries == Retries::WholeJob))
                })
            });
        }
        if let Some(keep) = whole.span(fields::KEEP).filter(|_| !kind.has_keep) {
            self.refuse(keep, "is never removed by itself, so it cannot have `keep`", || {
                format!("remove it, or use kind {}", names_where(|kind| kind.has_keep))
            });
        }
        if let Some(queue) = whole.span(fields::QUEUE).filter(|_| !kind.has_pod_metadata) {
            self.refuse(queue, "cannot be queued: Kueue does not know the kind", || {
                "use kind \"AscendJob\" or \"VolcanoJob\"".into()
            });
        }
        if let Some(patch) = workload.service_patch.as_ref().filter(|_| !workload.has_service()) {
            self.refuse(patch.span, "like this one has no Service to patch", || {
                "remove `service` from the patch".into()
            });
        }
    }
}
