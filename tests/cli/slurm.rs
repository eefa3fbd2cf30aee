//! Batch scripts, run by a real bash against stand-ins for Slurm and the container runtimes. CI also uses a real Slurm.

use crate::support::{Run, Sandbox};

/// Records its options, and runs its command once for each node on a copy of its input.
const SRUN: &str = r#"#!/bin/bash
while [[ $1 == --* ]]; do [[ $1 == --nodes=* ]] && nodes=${1#*=}; [[ $1 == --container* ]] && echo "$1"; shift; done
input=$(cat)
for ((node = 0; node < nodes; node++)); do SLURM_NODEID=$node "$@" <<<"$input" || exit; done
"#;
const SCONTROL: &str = "#!/bin/bash\nif [ \"$1\" = show ]; then printf 'n1\\nn2\\n'; else echo \"scontrol $*\"; fi\n";
const APPTAINER: &str =
    "#!/bin/bash\necho \"$APPTAINERENV_ACCEL_NODE_RANK $*\" | sed \"s|$ACCEL_FILES|FILES|\"; cat \"$ACCEL_FILES/1\"\n";

pub fn submit(container: &str, fields: &str, variables: &str) -> (Sandbox, Run) {
    let source = format!(
        "cluster \"hpc\" {{ scheduler = \"slurm\", container = \"{container}\", pool \"p\" {{ accelerator = \
         \"a100-80gb\", nodes = 2, chips_per_node = 4 }} }}
         job \"a\" {{ accelerator = \"a100-80gb\", image = \"example.com/a:1\"\n{fields}\n}}"
    );
    let sandbox =
        Sandbox::of(&source).with("bin/srun", SRUN).with("bin/scontrol", SCONTROL).with("bin/apptainer", APPTAINER);
    let run = sandbox.shell(&format!(
        "chmod +x bin/* && accelc build a.accel > a.sbatch && SLURM_JOB_ID=$$ \
        SLURM_CPUS_PER_TASK=1 {variables} bash a.sbatch"
    ));
    (sandbox, run)
}

#[test]
fn fields_become_directives() {
    let fields = "chips = 8, cpu = 1.5, memory = 1G, timeout = 26h, grace = 2m, queue = \"gpu\", priority = \
        \"high\", retries = 1, command = \"true\"
                  sbatch = { constraint = \"ib&fast\", comment = \"two words\", exclusive = true, mail_type = \
                  \"END\", hold = false }";
    let script = submit("none", fields, "").0.read("a.sbatch");
    let directives: Vec<&str> = script.lines().filter_map(|line| line.strip_prefix("#SBATCH --")).collect();
    let expected = "job-name=a nodes=2 ntasks-per-node=1 gres=gpu:4 cpus-per-task=2 mem=954M time=1-02:00:00 \
        signal=TERM@120 partition=gpu qos=high \
                    open-mode=append requeue constraint=ib&fast comment=\"two words\" exclusive mail-type=END";
    assert_eq!(directives.join(" "), expected);
}

#[test]
fn the_program_runs_on_each_node_after_setup() {
    let fields = "chips = 8, setup = \"export LOADED=yes\", env = { WHO = \"rank $(ACCEL_NODE_RANK)\" }, args = \
        [\"$(WHO)\"], script = 'echo \"$1 $LOADED $PET_MASTER_ADDR\"'";
    assert_eq!(submit("none", fields, "").1.ok(), "rank 0 yes n1\nrank 1 yes n1\n");
}

#[test]
fn one_nodes_failure_fails_the_job_until_retries_run_out() {
    let attempt = |restarts: u32| {
        submit(
            "none",
            "chips = 8, retries = 2, script = 'exit $((ACCEL_NODE_RANK * 7))'",
            &format!("SLURM_RESTART_COUNT={restarts}"),
        )
        .1
    };
    let (second, third) = (attempt(1), attempt(2));
    assert!(second.stdout.starts_with("scontrol requeue") && third.stdout.is_empty());
    assert_eq!([second.status, third.status], [Some(7), Some(7)]);
}

#[test]
fn container_runtimes_get_the_image_mounts_and_files() {
    let fields = "command = \"echo hi\", files = { \"/etc/a b\" = \"text\" }, mount \"/data\" { host = \"/fs\", \
        sub_path = \"c4\", read_only = true }";
    assert_eq!(
        submit("apptainer", fields, "").1.ok(),
        "0 exec --no-eval --nv --bind /fs/c4:/data:ro --bind FILES/1:/etc/a b:ro docker://example.com/a:1 echo hi\ntext"
    );
    let printed = submit("pyxis", fields, "").1.ok();
    assert!(
        printed.starts_with("--container-image=example.com#a:1\n--container-mounts=/fs/c4:/data:ro,/tmp/accel-")
            && printed.ends_with("/1:/etc/a b:ro\nhi\n"),
        "{printed}"
    );
}
