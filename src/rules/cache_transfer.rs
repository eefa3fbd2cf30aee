use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, text};
use crate::plan::{Language, PodSet, Side, Started};

pub static RULE: Rule = Rule {
    name: "cache-transfer",
    doc: "Pods that prefill hand their KV cache to those that decode. Each must announce an address that the other can \
        reach, and the two must agree on the engine, the model and the form of the cache. Otherwise both start, and \
        every request fails.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
service "a" {
  machine_type = "p5.48xlarge", chips = 1, engine = "vllm", model = "qwen3-4b"
  prefill { args = [«"--kv-cache-dtype=fp8"|»] }
}"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      command: [vllm, serve, Qwen/Qwen3-4B]
      args: [--kv-transfer-config, '{"kv_connector": "NixlConnector", "kv_role": "kv_both"}']
      env: [«|{name: VLLM_NIXL_SIDE_CHANNEL_HOST, valueFrom: {fieldRef: {fieldPath: status.podIP}}}»]
      resources: {limits: {nvidia.com/gpu: 1}}"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    found.extend(on_localhost(set));
    let Some(prefill) = Handshake::of(set).filter(|own| own.side.value == Side::Prefill) else { return };
    let mut others = around.sets.iter().filter_map(Handshake::of);
    found.extend(others.find(|other| other.side.value == Side::Decode).and_then(|decode| prefill.refusal(&decode)));
}

fn on_localhost(set: &PodSet<'_>) -> Option<Diagnostic> {
    let (container, Started { engine, given, .. }) =
        set.started().find(|(_, started)| started.given.transfer.is_some())?;
    let transfer =
        given.transfer.as_ref().filter(|transfer| transfer.is_nixl() && transfer.side.value != Side::Decode)?;
    let name = engine.address_variable?;
    let may_be_set = container.mentions(name) || !container.env_from.is_empty();
    // Two engines in one pod do reach each other.
    if may_be_set || !set.is_whole || set.engines.len() > 1 {
        return None;
    }
    let message = format!("without {name}, {} tells other pods to fetch its cache from localhost", engine.title);
    let help = set.wording.choose("set it to `pod_field(\"status.podIP\")`", "set it from the field `status.podIP`");
    Some(Diagnostic::new(Code::Doubtful, transfer.side.span, message).help(help))
}

/// What one side tells the other when they meet.
pub struct Handshake {
    side: Spanned<Side>,
    namespace: Option<Text>,
    model: Text,
    /// What must be equal, by what it is. An unknown value is left out.
    terms: Vec<(&'static str, Spanned<Text>)>,
    page: Option<Spanned<u64>>,
    /// The devices that share a layer, if the model has layers with a state.
    sharing_state: Option<u64>,
    /// Its partner is in the same workload.
    is_paired: bool,
}

impl Handshake {
    pub fn of(set: &PodSet<'_>) -> Option<Self> {
        let (container, started) = set.started().find(|(_, started)| started.given.transfer.is_some())?;
        let served = set.served.as_deref()?;
        let given = &started.given;
        let transfer = given.transfer.as_ref().filter(|_| given.headless.is_none())?;
        let side = if served.side.is_half() { served.side } else { transfer.side.value };
        let image = container.image.as_ref().map_or(Span::NOWHERE, |image| image.span);
        let cache = given.has_fp8_cache.filter(|is_fp8| is_fp8.value);
        let speculation = given.speculation.as_ref().map(|how| {
            Spanned::new(text!("{} {}", how.method, how.model.as_deref().unwrap_or_default()).trim().into(), how.span)
        });
        let mut terms = vec![
            ("engine", Spanned::new(started.engine.title.into(), image)),
            ("connector", Spanned::new(transfer.connector.clone(), transfer.side.span)),
            (
                "type of the model",
                Spanned::new(served.precision.dtype().into(), given.precision.map_or(Span::NOWHERE, |own| own.span)),
            ),
            (
                "type of the KV cache",
                cache.map_or(Spanned::nowhere("auto".into()), |own| Spanned::new("fp8".into(), own.span)),
            ),
        ];
        terms.extend(started.version.map(|version| ("version", Spanned::new(text!("{version}"), image))));
        // NIXL's handshake in vLLM compares these too.
        if started.engine.address_variable.is_some() && transfer.is_nixl() {
            terms.extend(given.attention_backend.clone().map(|name| ("attention backend", name)));
            terms.push(("speculative decoding", speculation.unwrap_or(Spanned::nowhere("none".into()))));
        }
        Some(Self {
            side: Spanned::new(side, transfer.side.span.or(set.size())),
            namespace: set.namespace.clone(),
            model: served.name.value.clone(),
            terms,
            page: given.page,
            sharing_state: served
                .model
                .as_ref()
                .filter(|model| model.linear_layers > Some(0))
                .map(|_| served.parallel.tensor),
            is_paired: served.side.is_half(),
        })
    }

    /// Why this side, which prefills, cannot work with one that decodes.
    fn refusal(&self, decode: &Self) -> Option<Diagnostic> {
        let differs = |what: &str, own: &Spanned<Text>, other: &Spanned<Text>| {
            let message =
                format!("prefill and decode must agree on the {what}, and have {} and {}", own.value, other.value);
            let error = Diagnostic::new(Code::Conflict, own.span.or(other.span).or(self.side.span), message);
            error.help("give both sides the same setting")
        };
        for (what, own) in &self.terms {
            if let Some((_, other)) = decode.terms.iter().find(|(same, other)| same == what && other.value != own.value)
            {
                return Some(differs(what, own, other));
            }
        }
        if let Some((own, other)) = self.page.zip(decode.page)
            && (own.value > other.value || (own.value < other.value && self.sharing_state.is_some()))
        {
            let [own, other] = [own, other].map(|page| Spanned::new(text!("{}", page.value), page.span));
            return Some(differs("size of a block of the cache", &own, &other));
        }
        let (own, other) = self.sharing_state.zip(decode.sharing_state)?;
        let message =
            format!("with linear attention one tensor size must divide the other, and they are {own} and {other}");
        (!own.max(other).is_multiple_of(own.min(other)))
            .then(|| Diagnostic::new(Code::Parallelism, self.side.span, message))
    }
}

/// Judges sides that stand in separate workloads. That two belong together is only likely, so these are warnings.
pub fn across_workloads(all: &[Handshake]) -> Findings {
    const MOST_COMPARED: usize = 200;
    let of_side =
        |side: Side| all.iter().filter(move |one| one.side.value == side && !one.is_paired).take(MOST_COMPARED);
    let mut found = Findings::new();
    for prefill in of_side(Side::Prefill) {
        let partners =
            of_side(Side::Decode).filter(|other| other.namespace == prefill.namespace && other.model == prefill.model);
        let refusals: Option<Vec<Diagnostic>> = partners.map(|decode| prefill.refusal(decode)).collect();
        found.extend(refusals.and_then(|all| all.into_iter().next()).map(|one| one.into_warning().of_rule(RULE.name)));
    }
    found
}
