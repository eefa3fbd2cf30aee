//! `lint` of batch scripts. The rules' own examples hold the single mistakes.

use proptest::prelude::*;

use crate::properties::config;
use crate::support::{Sandbox, files_under, repository};

const HEAD: &str = "#!/bin/bash\n#SBATCH --nodes=2 --gpus-per-node=4 --cpus-per-task=16\n";
const PEERS: &str = "--rdzv_backend=c10d --rdzv_endpoint=$first:29500";

/// The rule and the line of each finding.
fn findings(script: impl AsRef<[u8]>) -> Vec<String> {
    let found = Sandbox::new().with("job", script).run("lint --message-format json").diagnostics();
    found.iter().map(|one| format!("{}:{}", one["rule"].as_str().unwrap(), one["line"])).collect()
}

#[test]
fn a_value_is_followed_to_the_command_and_reported_where_it_was_written() {
    let launch = format!("torchrun --nnodes=2 --nproc_per_node=$gpus {PEERS} a.py");
    for body in [
        format!("srun {launch}"),
        format!("line=\"{launch}\"\nsrun bash -c \"$line\""),
        format!("words=({launch})\nsrun \"${{words[@]}}\""),
        format!("start() {{ srun \"$@\"; }}\nstart {launch}"),
        format!("srun apptainer exec --nv a.sif {launch}"),
        format!("srun bash <<END\n{launch}\nEND"),
        format!("eval \"srun {launch}\""),
    ] {
        assert_eq!(findings(format!("{HEAD}gpus=4\n{body}\n")), [""; 0], "{body}");
        let found = findings(format!("{HEAD}gpus=8\n{body}\n"));
        assert!(found.len() == 1 && found[0].starts_with("launcher"), "{body}: {found:?}");
    }
}

#[test]
fn what_is_not_known_is_not_guessed_at() {
    for gpus in
        ["gpus=$(nvidia-smi -L | wc -l)", "gpus=8; if [ -e x ]; then gpus=4; fi", "gpus=8; read gpus", "gpus=$1"]
    {
        let script = format!("{HEAD}{gpus}\nsrun torchrun --nnodes=2 --nproc_per_node=$gpus {PEERS} a.py\n");
        assert_eq!(findings(script), [""; 0], "{gpus}");
    }
    assert_eq!(findings(format!("{HEAD}if then\n")), ["not-followed:3"]);
}

#[test]
fn nothing_in_a_script_is_run() {
    let sandbox = Sandbox::new().with("a.sh", format!("{HEAD}x=$(touch made) y=`touch made`\nsource b.sh\nsrun $x\n"));
    sandbox.write("b.sh", "touch made");
    assert!(sandbox.run("lint").stderr.contains("1 workload"));
    assert_eq!(sandbox.list(""), ["a.sh", "b.sh"]);
}

#[test]
fn a_fix_changes_only_the_slip_and_an_ignore_silences_it() {
    let script = "#!/bin/bash\r\n#SBATCH --cpus_per_task=4 # cores\r\nhostname\r\n";
    let sandbox = Sandbox::new().with("a.sbatch", script);
    sandbox.run("lint - <a.sbatch").fails(&["--cpus-per-task"]);
    assert!(sandbox.run("lint --message-format sarif").stdout.contains("\"slurm-option\""));
    sandbox.run("lint --fix").ok();
    assert_eq!(sandbox.read("a.sbatch"), script.replace('_', "-"));
    assert_eq!(
        findings("#!/bin/bash\n# accelc: ignore[slurm-option]\n#SBATCH --site-flag\n#SBATCH -N1\nhostname\n"),
        [""; 0]
    );
}

#[test]
fn the_scripts_that_build_writes_have_no_warnings() {
    let sandbox = Sandbox::new();
    for example in files_under(&repository("examples/slurm"), "accel") {
        let name = example.file_stem().unwrap().display();
        sandbox.run(&format!("build {} -o {name}", example.display())).ok();
    }
    let run = sandbox.run("lint --deny-warnings");
    assert!(run.is_clean(), "{}", run.stderr);
    assert!(run.stderr.contains("6 workloads"), "{}", run.stderr);
}

#[test]
fn scripts_that_grow_or_nest_without_end_are_answered() {
    let doubling = "x=$x$x$x$x\n".repeat(200);
    let bodies = [
        format!("x=a\n{doubling}srun python $x"),
        "f() { f; f; f; f; f; f; f; f; }\nf".into(),
        "x='eval $x; eval $x; eval $x'\neval \"$x\"".into(),
        format!("echo {}x{}", "$(".repeat(5_000), ")".repeat(5_000)),
        format!("echo {}", "${x:-\"".repeat(5_000)),
        format!("{}true{}", "for x in a; do ".repeat(50), "; done".repeat(50)),
        format!("{}true", "true && ".repeat(50_000)),
        format!("[[ a{} ]]", " && a".repeat(50_000)),
        "x=(a a)\n".to_owned() + &"x=(\"${x[@]}\" \"${x[@]}\")\n".repeat(200),
        "echo {1..99999999999}{1..99999999999} $((9**9**9)) $((1/0))".into(),
    ];
    for body in bodies {
        let run = Sandbox::new().with("a.sh", format!("{HEAD}{body}\n")).run("lint");
        assert_eq!(run.status, Some(0), "{}: {}", &body[..20], run.stderr);
    }
}

fn shell_text() -> impl Strategy<Value = String> {
    const PIECES: &str = "srun |torchrun |python a.py|bash -c |vllm serve |--nnodes=|--nproc_per_node |-N|-n |--gres=gpu:|\
        x=|$x|${x:-|${x[@]}|$(|$((|`|(|)|{ |}|\"|'|\\|\n|\n#SBATCH |;| |&&|<<E\n|\nE\n|if |then |fi|for x in |do |done|\
        case |esac|f() |f|eval |export |0|8|99999999999999999999|é|\u{1}|#|=|$SLURM_NNODES|mem=|--time=|:|-";
    let pieces: Vec<&str> = PIECES.split('|').collect();
    prop::collection::vec(prop::sample::select(pieces), 0..25).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(config(4))]

    #[test]
    fn any_shell_text_gets_findings_that_stand_in_it(texts in prop::collection::vec(shell_text(), 200)) {
        let sandbox = Sandbox::new();
        for (index, text) in texts.iter().enumerate() {
            sandbox.write(&format!("{index}.sh"), format!("{HEAD}{text}\n"));
        }
        let run = sandbox.run("lint --message-format json");
        prop_assert!(matches!(run.status, Some(0 | 1)), "{}", run.stderr);
        for found in run.diagnostics() {
            let lines = sandbox.read(found["file"].as_str().unwrap()).lines().count() as u64;
            prop_assert!((1..=lines).contains(&found["line"].as_u64().unwrap()), "{found}");
        }
    }
}
