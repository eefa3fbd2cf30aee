use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Change, Code, Diagnostic};
use crate::plan::{Language, PodSet, PodTemplate};

pub static RULE: Rule = Rule {
    name: "host-network-dns",
    doc: "A pod on its node's network asks the node's resolver, which does not know the names of other pods.",
    examples: &[(Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_YAML: &str = r#"
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata: {name: a}
spec:
  leaderWorkerTemplate:
    size: 2
    workerTemplate:
      spec:
        hostNetwork: true«|
        dnsPolicy: ClusterFirstWithHostNet»
        containers: [{name: a, image: example.com/a:1}]"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    const POLICY: &str = "ClusterFirstWithHostNet";
    let Some(written @ PodTemplate { spec, kind, .. }) = set.whole_template() else { return };
    if !set.pod.settings.host_network {
        return;
    }
    // GKE tells the hosts of a slice about each other, and Huawei's operator gives addresses.
    let has_addresses = kind.rendezvous.gets_rank_table || kind.uses_volcano;
    let has_peers =
        set.peers.is_some_and(|peers| peers.value > 1) || (!kind.paths.driver.is_empty() && !written.is_driver());
    if !has_peers || has_addresses || spec.text_at("dnsPolicy").is_some_and(|policy| policy != "ClusterFirst") {
        return;
    }
    let warning = Diagnostic::new(
        Code::Doubtful,
        spec.get("hostNetwork").unwrap_or(spec).span,
        "on the node's network these pods cannot resolve each other's names",
    );
    let change = match spec.get("dnsPolicy") {
        Some(old) => Change::replace(old.span, POLICY),
        None => Change::insert(spec, "dnsPolicy", POLICY),
    };
    found.push(warning.help(format!("set `dnsPolicy: {POLICY}`")).safe_fix([change]));
}
