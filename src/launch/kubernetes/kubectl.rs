//! The user's own kubectl, held to one context and one namespace.

use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::thread;

use crate::base::data::Data;
use crate::base::text::Text;
use crate::launch::process::{self, Owned};
use crate::launch::{Failure, Outcome};

const IF_MISSING: &str = "install kubectl, which accelc reaches the cluster through; `accelc run --local` needs none";

/// What kubectl says of a connection that failed, and of a server that is starting or overloaded.
const BROKEN: [&str; 16] = [
    "connection refused",
    "was refused",
    "connection reset",
    "connection lost",
    "broken pipe",
    "dial tcp",
    "i/o timeout",
    "TLS handshake timeout",
    "Client.Timeout",
    "deadline exceeded",
    "EOF",
    "GOAWAY",
    "(ServiceUnavailable)",
    "(Timeout)",
    "(TooManyRequests)",
    "Unable to connect to the server",
];
const LOGGED_OUT: [&str; 5] = [
    "You must be logged in",
    "(Unauthorized)",
    "provide credentials",
    "getting credentials",
    "certificate has expired",
];

#[derive(Clone, Default)]
pub struct Kubectl {
    pub context: Option<Text>,
    pub namespace: Option<Text>,
}

/// All that one call printed.
pub struct Answer {
    pub has_succeeded: bool,
    pub output: Vec<u8>,
    pub errors: String,
}

impl Kubectl {
    /// The context and the namespace are fixed here, since another terminal may switch them in the middle of a run.
    pub fn pinned(context: Option<Text>, namespace: Option<Text>) -> Outcome<Self> {
        let loose = Self { context, namespace };
        let config = match loose.json(&["config", "view", "--minify", "--output=json"]) {
            Ok(config) => config,
            Err(Failure::Refused(_)) if is_in_a_pod() && loose.context.is_none() => return Ok(loose),
            Err(Failure::Refused(said)) => {
                let help = "`kubectl config get-contexts` lists them; `accelc run --local` needs no cluster".into();
                return Err(Failure::Barred { problem: format!("kubectl has no context to use: {said}"), help });
            }
            Err(other) => return Err(other),
        };
        Ok(Self {
            context: loose.context.or(config.at("contexts.0.name").scalar()),
            namespace: loose
                .namespace
                .or(config.at("contexts.0.context.namespace").scalar())
                .or(Some("default".into())),
        })
    }

    pub fn start(&self, words: &[&str], input: Stdio) -> Outcome<Owned> {
        let mut command = Command::new("kubectl");
        command.args(self.context.iter().map(|context| format!("--context={context}")));
        command.args(self.namespace.iter().map(|namespace| format!("--namespace={namespace}")));
        command.args(words).stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
        process::spawn(&mut command, IF_MISSING).map(Owned)
    }

    pub fn answer(&self, words: &[&str], input: Option<&[u8]>) -> Outcome<Answer> {
        // With this flag, kubectl would not look for a pod's own credentials.
        let limit = (self.context.is_some() && words[0] != "logs").then_some("--request-timeout=60s");
        let words: Vec<&str> = limit.into_iter().chain(words.iter().copied()).collect();
        let mut child = self.start(&words, if input.is_some() { Stdio::piped() } else { Stdio::inherit() })?;
        let asks_to_log_in = |line: &str| ["browser", "visit", "sign in"].iter().any(|word| line.contains(word));
        let errors = child.0.stderr.take().map(|stream| process::gather(stream, asks_to_log_in));
        let mut output = Vec::new();
        thread::scope(|scope| {
            if let Some((mut stream, input)) = child.0.stdin.take().zip(input) {
                scope.spawn(move || stream.write_all(input));
            }
            child.0.stdout.take().map(|mut stream| stream.read_to_end(&mut output));
        });
        let code = child.0.wait().ok().and_then(|status| status.code());
        let errors = errors.and_then(|errors| errors.join().ok()).unwrap_or_default();
        match code {
            Some(code) => Ok(Answer { has_succeeded: code == 0, output, errors }),
            None => Err(Failure::Unreachable("kubectl was interrupted".into())),
        }
    }

    pub fn call(&self, words: &[&str]) -> Outcome<Vec<u8>> {
        self.answer(words, None)?.result()
    }

    pub fn json(&self, words: &[&str]) -> Outcome<Data> {
        Ok(parse(&self.call(words)?))
    }

    /// Runs a verb on some objects, and gives those that kubectl prints.
    pub fn with_objects(&self, words: &[&str], objects: &[Data]) -> Outcome<Answer> {
        let stream: String = objects.iter().map(Data::to_json).collect();
        self.answer(&[words, &["--filename=-"]].concat(), Some(stream.as_bytes()))
    }
}

fn is_in_a_pod() -> bool {
    std::env::var_os("KUBERNETES_SERVICE_HOST").is_some()
}

fn parse(output: &[u8]) -> Data {
    serde_json::from_slice(output).unwrap_or_default()
}

/// The objects in kubectl's JSON, which are a list or follow each other.
pub fn objects(output: &[u8]) -> Vec<Data> {
    let mut all = Vec::new();
    for mut document in serde_json::Deserializer::from_slice(output).into_iter::<Data>().map_while(Result::ok) {
        match document.remove("items") {
            Data::List(items) => all.extend(items),
            _ => all.push(document),
        }
    }
    all
}

impl Answer {
    /// Its errors, without the warnings and the library's own log.
    pub fn complaints(&self) -> impl Iterator<Item = &str> {
        let is_log =
            |line: &str| line.get(1..5).is_some_and(|date| date.parse::<u16>().is_ok()) && line.contains(".go:");
        self.errors.lines().filter(move |line| !line.is_empty() && !line.starts_with("Warning:") && !is_log(line))
    }

    pub fn result(self) -> Outcome<Vec<u8>> {
        if self.has_succeeded { Ok(self.output) } else { Err(self.failure()) }
    }

    /// The same, but errors of these sorts do not count.
    pub fn tolerating(self, sorts: &[&str]) -> Outcome<Vec<u8>> {
        let is_tolerated = |line: &str| sorts.iter().any(|sort| line.contains(sort));
        let is_fine = self.complaints().next().is_some() && self.complaints().all(is_tolerated);
        Self { has_succeeded: self.has_succeeded || is_fine, ..self }.result()
    }

    pub fn failure(&self) -> Failure {
        let mut lines: Vec<&str> = self.complaints().map(|line| line.trim_start_matches("error: ")).collect();
        lines.dedup();
        let said = lines[..lines.len().min(8)].join("\n").replace("error when creating \"STDIN\": ", "");
        // An admission webhook that is down is a refusal by a server that works.
        let is_answer = said.contains("webhook") || said.contains("(Forbidden)") || said.contains("(Invalid)");
        if !is_answer && LOGGED_OUT.iter().any(|words| said.contains(words)) {
            let problem = format!("the cluster does not take your credentials, which may have expired: {said}");
            Failure::Barred { problem, help: "log in again, until `kubectl get pods` works".into() }
        } else if !is_answer && BROKEN.iter().any(|words| said.contains(words)) {
            Failure::Unreachable(lines.last().copied().unwrap_or_default().into())
        } else {
            Failure::Refused(said)
        }
    }
}
