//! Batch scripts, run by a real bash against stand-ins for Slurm and the container runtimes. CI also uses a real Slurm.

use crate::support::{Run, Sandbox};

/// Records its options, and runs its command once for each node on a copy of its input.
const SRUN: &str = r#"#!/bin/bash
while [[ $1 == --* ]]; do [[ $1 == --nodes=* ]] && nodes=${1#*=}; [[ $1 == --container* ]] && echo "$1"; shift; done
# The step that only waits is ended by Slurm's signal, if there has been one.
[[ $* != *'exec cat' ]] || { "$@"; exit "${WATCHER_STATUS:-0}"; }
input=$(cat)
for ((node = 0; node < nodes; node++)); do SLURM_NODEID=$node "$@" <<<"$input" || exit; done
"#;
const SCONTROL: &str = r#"#!/bin/bash
case "$1 $2" in
  'show hostnames') printf 'n1\nn2\n' ;;
  show*) echo "NodeName=$3 NodeAddr=address-of-$3 NodeHostName=$3" ;;
  *) echo "scontrol $*" ;;
esac
"#;
const APPTAINER: &str =
    "#!/bin/bash\necho \"$APPTAINERENV_ACCEL_NODE_RANK $*\" | sed \"s|$ACCEL_FILES|FILES|\"; cat \"$ACCEL_FILES/1\"\n";

pub fn submit(container: &str, fields: &str, variables: &str) -> (Sandbox, Run) {
    let source = format!(
        "cluster \"hpc\" {{ scheduler = \"slurm\", container = \"{container}\", pool \"p\" {{ accelerator = \
         \"a100-80gb\", nodes = 2, chips_per_node = 4, cpu = 64, memory = 400Gi }} }}
         job \"a\" {{ accelerator = \"a100-80gb\", image = \"example.com/a:1\"\n{fields}\n}}"
    );
    let sandbox =
        Sandbox::of(&source).with("bin/srun", SRUN).with("bin/scontrol", SCONTROL).with("bin/apptainer", APPTAINER);
    let run = sandbox.shell(&format!(
        "chmod +x bin/* && accelc build a.accel > a.sbatch && SLURM_JOB_ID=$$ SLURM_CPUS_PER_TASK=1 {variables} bash \
         a.sbatch"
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
    let expected = "job-name=a nodes=2 ntasks-per-node=1 gres=gpu:4 cpus-per-task=2 mem=954M time=1-02:03:00 \
        signal=TERM@120 partition=gpu qos=high \
                    open-mode=append requeue constraint=ib&fast comment=\"two words\" exclusive mail-type=END";
    assert_eq!(directives.join(" "), expected);
}

#[test]
fn the_program_runs_on_each_node_after_setup() {
    let fields = "chips = 8, setup = \"export LOADED=yes\", env = { WHO = \"rank $(ACCEL_NODE_RANK)\" }, args = \
        [\"$(WHO)\"], script = 'echo \"$1 $LOADED $PET_MASTER_ADDR\"'";
    assert_eq!(submit("none", fields, "").1.ok(), "rank 0 yes address-of-n1\nrank 1 yes address-of-n1\n");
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

fn directives(fields: &str) -> String {
    let script = submit("none", &format!("command = \"true\", {fields}"), "").0.read("a.sbatch");
    script.lines().filter_map(|line| line.strip_prefix("#SBATCH --")).skip(4).collect::<Vec<_>>().join(" ")
}

#[test]
fn chips_come_with_their_share_of_the_node() {
    assert_eq!(directives("chips = 2"), "cpus-per-task=32 mem=204800M no-requeue");
    assert_eq!(
        directives("sbatch = { exclusive = true, mem_per_gpu = 8Gi }"),
        "no-requeue exclusive mem-per-gpu=8192M"
    );
}

#[test]
fn literals_are_written_as_slurm_reads_them() {
    assert_eq!(
        directives("cpu = 1, sbatch = { time = 2h, begin = 10m, mem = 8G, tmp = 1.5Gi }"),
        "cpus-per-task=1 no-requeue time=0-02:00:00 begin=now+600 mem=8G tmp=1536M"
    );
}

#[test]
fn each_job_has_a_port_of_its_own_and_jax_all_its_chips() {
    let fields = "chips = 2, framework = \"jax\", script = 'echo \"$JAX_COORDINATOR_ADDRESS $JAX_LOCAL_DEVICE_IDS\"'";
    assert_eq!(submit("none", fields, "SLURM_JOB_ID=1230007").1.ok(), "localhost:20007 0,1\n");
}

#[test]
fn a_job_that_ran_out_of_time_fails_and_is_retried() {
    let run = submit("none", "timeout = 1h, grace = 1m, retries = 1, command = \"true\"", "WATCHER_STATUS=143").1;
    assert!(run.status == Some(124) && run.stdout.starts_with("scontrol requeue"), "{run:?}");

    let stopped = |timeout: &str| {
        let fields = format!("timeout = {timeout}, retries = 1, setup = 'export SCRIPT=$$', script = 'kill $SCRIPT'");
        submit("none", &fields, "").1.stdout
    };
    assert!(stopped("5s").starts_with("scontrol requeue"));
    assert_eq!(stopped("1h"), "", "a cancelled job must stay cancelled");
}

#[test]
fn a_job_that_resumes_is_requeued_at_its_time_limit_whatever_its_status() {
    let ended = |variables: &str| submit("none", "resume = true, timeout = 1h, command = \"true\"", variables).1.stdout;
    assert!(ended("WATCHER_STATUS=143").starts_with("scontrol requeue"));
    assert_eq!(ended(""), "");
}

#[test]
fn pyxis_is_told_that_a_relative_image_is_a_file() {
    let site = "cluster \"c\" { scheduler = \"slurm\", container = \"pyxis\", pool \"p\" { accelerator = \"cpu\" } }";
    let job = "job \"a\" { accelerator = \"cpu\", image = \"images/a.sqsh\", command = \"x\" }";
    assert!(Sandbox::of(&format!("{site}\n{job}")).run("build").ok().contains("--container-image=./images/a.sqsh"));
}

#[test]
fn files_are_private_and_replace_nothing() {
    let home = Sandbox::new().with("mine", "mine");
    let writing = |name: &str| {
        submit("none", &format!("command = \"true\", files = {{ {:?} = \"new\" }}", home.path(name)), "").1
    };
    writing("mine").fails(&["exists with other content"]);
    writing("new").ok();
    writing("new").ok();
    assert_eq!(home.shell("cat *; stat -c %a new; ls -A | wc -l").ok(), "minenew700\n2\n");
}

#[test]
fn the_private_folder_ends_with_a_job_that_fails() {
    let fields = "script = 'echo \"$ACCEL_CONFIG\"; ls \"$ACCEL_CONFIG\"; false', training { model = \"qwen3-0.6b\" }";
    let run = submit("none", fields, "").1;
    let (folder, files) = run.stdout.split_once('\n').unwrap();
    assert_eq!((run.status, files), (Some(1), "deepspeed.json\ntraining.json\n"));
    assert!(folder.starts_with("/tmp/accel-") && !std::path::Path::new(folder).exists());
}

#[test]
fn the_start_of_an_option_is_that_option() {
    assert_eq!(directives("cpu = 1, sbatch = { mem_per_g = 8Gi }"), "cpus-per-task=1 no-requeue mem-per-gpu=8192M");
    for (fields, words) in
        [("array = 1, sbatch = { arr = \"0-2\" }", "`--array` follows"), ("sbatch = { me = 1 }", "several")]
    {
        submit("none", &format!("command = \"true\", {fields}"), "").1.fails(&[words]);
    }
}
