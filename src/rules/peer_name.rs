use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::{Text, shown};
use crate::base::value::Value;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "peer-name",
    doc: "The pods of a JobSet are called `SET-JOB-INDEX-INDEX.SUBDOMAIN`. An address that misses one of them never \
        resolves, as happens when a name is changed in only one place.",
    examples: &[(Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_YAML: &str = r#"
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: a}
spec:
  replicatedJobs:
    - name: workers
      template:
        spec:
          template:
            spec:
              containers:
                - {name: a, image: example.com/a:1, env: [{name: MASTER_ADDR, value: a-«worker|workers»-0-0.a}]}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(object) = set.written.as_ref().map(|written| written.object) else { return };
    let Some(name) = object.text_at("metadata.name") else { return };
    let jobs = object.items_at("spec.replicatedJobs");
    let jobs: Vec<&Text> = jobs.iter().filter_map(|job| job.text_at("name")).collect();
    let subdomain = object.text_at("spec.network.subdomain").unwrap_or(name);
    if jobs.is_empty() || jobs.iter().chain([&name]).any(|own| set.is_open(own)) {
        return;
    }
    let has_names = object.at("spec.network.enableDNSHostnames").and_then(Value::as_flag) != Some(false);
    for container in set.pod.all_containers() {
        let values = container.env.0.iter().filter_map(|variable| variable.content.as_text());
        for text in values.chain(container.words()).filter(|text| text.span.is_written()) {
            let is_own = |stem: &str| jobs.iter().any(|job| stem == format!("{name}-{job}"));
            // Several JobSets may share a subdomain that they name.
            let may_be_foreign = |stem: &str| subdomain != name && !stem.starts_with(&format!("{name}-"));
            let mut hosts = hosts_in(text, subdomain).filter(|(_, stem)| !may_be_foreign(stem));
            let Some((host, _)) = hosts.find(|(_, stem)| !has_names || !is_own(stem)) else { continue };
            let (why, help) = match has_names {
                true => ("no pod has that name", format!("the first is `{name}-{}-0-0`", jobs[0])),
                false => ("`enableDNSHostnames` is off", "turn it on".into()),
            };
            let message = format!("the host {} will not resolve: {why}", shown(host));
            found.push(Diagnostic::new(Code::Doubtful, text.span, message).help(help));
        }
    }
}

/// Each `STEM-0-0` before `.SUBDOMAIN` that is written out in full, with its stem.
fn hosts_in<'t>(text: &'t str, subdomain: &'t str) -> impl Iterator<Item = (&'t str, &'t str)> {
    let words = text.split(|c: char| c.is_whitespace() || "=:/,;'\"".contains(c));
    words.filter_map(move |word| {
        let mut labels = word.split('.');
        let host =
            labels.next().filter(|host| host.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'))?;
        let mut parts = host.rsplitn(3, '-');
        let has_indexes = parts.by_ref().take(2).all(|index| index.parse::<u32>().is_ok());
        let stem = parts.next().filter(|stem| has_indexes && !stem.contains(char::is_uppercase))?;
        (labels.next() == Some(subdomain)).then_some((host, stem))
    })
}
