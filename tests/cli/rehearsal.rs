//! `run --local`, and what `run` says before it reaches any cluster.

use crate::support::Sandbox;

fn project(fields: &str) -> Sandbox {
    let job = "job \"a\" {\n  accelerator = \"h100\", nodes = 8, network = \"tcp\", image = \"a\"\n  code {}\n";
    Sandbox::new().with("project/a.accel", format!("{job}  {fields}\n}}\n"))
}

const RUN: &str = "export HOME=$PWD; cd project; accelc run";

#[test]
fn two_nodes_of_two_ranks_get_their_variables_and_the_words() {
    let program = "echo \"$RANK/$WORLD_SIZE $LOCAL_RANK $ACCEL_NODE_RANK $1\"; touch made";
    let sandbox =
        project("tasks = \"per-chip\", command = \"sh a.sh\", install = \"exit 9\"").with("project/a.sh", program);
    let run = sandbox.shell(&format!("{RUN} --local -- '$(id) `x`'"));
    assert!(run.stderr.contains("leaves out") && run.stderr.contains("`install`"), "{}", run.stderr);
    let output = run.ok();
    let mut lines: Vec<&str> = output.lines().collect();
    lines.sort();
    let wanted = [(0, 0, 0), (1, 1, 0), (2, 0, 1), (3, 1, 1)]
        .map(|(rank, local, node)| format!("[node {node}] {rank}/4 {local} {node} $(id) `x`"));
    assert_eq!(lines, wanted);
    assert_eq!(sandbox.list("project"), ["a.accel", "a.sh"]);
    assert_eq!(sandbox.list(".accelc").iter().filter(|path| path.ends_with("/made")).count(), 1);
}

#[test]
fn a_failure_ends_the_other_node_and_is_explained() {
    let program =
        "[ $ACCEL_NODE_RANK = 1 ] || exec sleep 600; echo \"ModuleNotFoundError: No module named 'peft'\"; exit 1";
    let run = project("command = \"sh a.sh\"").with("project/a.sh", program).shell(&format!("{RUN} --local"));
    assert!(run.status == Some(3) && run.stderr.contains("lacks the module 'peft'"), "{run:?}");
}

#[test]
fn the_programs_output_cannot_drive_the_terminal() {
    let sandbox = project("command = \"sh a.sh\"").with("project/a.sh", r"printf '\033]0;x\007\033[2Jplain\n'");
    assert_eq!(sandbox.shell(&format!("{RUN} --local")).ok().matches("] plain\n").count(), 2);
}

#[test]
fn a_mistake_stops_it_before_any_cluster_is_asked() {
    project("chips_per_node = 9").shell(RUN).fails(&["E303"]);
}

#[test]
fn a_missing_kubectl_is_named() {
    let run = project("").shell("cd project; binary=$(command -v accelc); PATH=/nowhere $binary run");
    assert!(run.status == Some(4) && run.stderr.contains("install kubectl"), "{run:?}");
}
