//! The library gives what the command does.

use accelc::{MemoryHost, Request};

use crate::support::{BASE, Sandbox};

const JOB: &str = "import \"base.accel\"\nparam n = 1\njob \"a\" extends \"t\" {accelerator=\"h100\", chips=n}\n";

fn host() -> MemoryHost {
    MemoryHost::default().with("jobs/a.accel", JOB).with("jobs/base.accel", BASE)
}

#[test]
fn it_builds_plans_and_formats_as_the_command_does() {
    let mut request = Request::new(["jobs/a.accel"]);
    request.params.push(("n".into(), "8".into()));
    request.namespace = Some("ml".into());
    let sandbox = Sandbox::of(JOB).with("base.accel", BASE);
    let built = accelc::build(&host(), &request).value.unwrap();
    assert_eq!(built[0].path, "ml/a.yaml");
    assert_eq!(built[0].text, sandbox.run("build a.accel --set n=8 -n ml").ok());
    assert_eq!(accelc::plan(&host(), &request).value.unwrap(), sandbox.run("plan a.accel --set n=8 -n ml --json").ok());
    assert_eq!(accelc::format(&host(), &request).value.unwrap()[0].text, sandbox.run("fmt - <a.accel").ok());
}

#[test]
fn an_error_leaves_no_value() {
    let codes = |host: MemoryHost, request: &Request| {
        let outcome = accelc::check(&host, request);
        assert!(outcome.value.is_none());
        outcome.diagnostics.iter().map(|found| found.code).collect::<Vec<_>>()
    };
    assert_eq!(codes(host(), &Request::new(["missing.accel"])), ["E001"]);
    assert_eq!(codes(host().with("a.yaml", "a: ["), &Request::new(["a.yaml"])), ["E601"]);
    let escaping = host().with("jobs/b.accel", "import \"../c.accel\"").with("c.accel", "");
    assert_eq!(codes(escaping, &Request::new(["jobs/b.accel"])), ["E003"]);
    let mut request = Request::new(["jobs/a.accel"]);
    request.platform = Some("gce".into());
    assert_eq!(codes(host(), &request), ["E007"]);
}

#[test]
fn a_fragment_is_only_named_by_lint_by_check_and_by_the_library() {
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a}]}}";
    for (name, is_fragment) in [("patch.yaml", true), ("template.yaml", true), ("a.yaml", false)] {
        let sandbox = Sandbox::new().with(name, pod);
        for command in ["lint", "check"] {
            assert_eq!(sandbox.run(&format!("{command} {name}")).status == Some(0), is_fragment, "{command} {name}");
        }
        let outcome = accelc::check(&MemoryHost::default().with(name, pod), &Request::new([name]));
        assert_eq!(outcome.value.is_some(), is_fragment, "{name}");
    }
}
