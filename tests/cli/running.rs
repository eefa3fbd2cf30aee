//! Ray, MPI, schedules, arrays, pipelines, and runs that continue.

use serde_json::json;

use crate::support::{build, env, job, words};

#[test]
fn a_ray_cluster_ends_with_its_job_and_its_head_has_no_chips() {
    let spec = job("kind = \"RayJob\", accelerator = \"h100\", nodes = 2")["spec"].clone();
    let cluster = &spec["rayClusterSpec"];
    assert_eq!(json!([spec["entrypoint"], spec["shutdownAfterJobFinishes"]]), json!(["python a.py", true]));
    assert!(!cluster["headGroupSpec"]["template"]["spec"]["containers"].to_string().contains("nvidia.com/gpu"));
    assert_eq!(cluster["workerGroupSpecs"][0]["replicas"], 2);
    let slice = &job("kind = \"RayJob\", accelerator = \"v6e-16\"")["spec"]["rayClusterSpec"]["workerGroupSpecs"][0];
    assert_eq!([&slice["replicas"], &slice["numOfHosts"]], [1, 4]);
}

#[test]
fn mpirun_starts_a_rank_for_each_chip_and_passes_the_variables_on() {
    let job = job("framework = \"mpi\", accelerator = \"h100\", nodes = 2, env = { NCCL_DEBUG = \"INFO\" }");
    let launcher = words(&job["spec"]["mpiReplicaSpecs"]["Launcher"]["template"]["spec"]["containers"][0]);
    assert_eq!(json!([job["kind"], job["spec"]["slotsPerWorker"]]), json!(["MPIJob", 8]));
    assert!(launcher.contains("-np 16") && launcher.ends_with("-x NCCL_DEBUG python a.py"), "{launcher}");
}

#[test]
fn schedules_never_overlap_and_wrong_ones_are_refused() {
    let spec =
        job("accelerator = \"l4\", schedule = \"0 2 * * mon-fri\", time_zone = \"Europe/Paris\"")["spec"].clone();
    assert_eq!([&spec["concurrencyPolicy"], &spec["timeZone"]], ["Forbid", "Europe/Paris"]);
    for (fields, words) in [
        ("schedule = \"0 25 * * *\"", "no hour"),
        ("schedule = \"0 2 * *\"", "five fields"),
        ("schedule = \"0 2 L * *\"", "day of the month"),
        ("schedule = \"@daily\", time_zone = \"Europe/Pariss\"", "Europe/Paris"),
        ("time_zone = \"UTC\"", "without `schedule`"),
    ] {
        build("job", &format!("accelerator = \"l4\", {fields}")).fails(&[words]);
    }
}

#[test]
fn the_runs_of_an_array_are_independent() {
    let spec = job("accelerator = \"l4\", array = 50, array_limit = 4, retries = 2")["spec"].clone();
    assert_eq!([&spec["completions"], &spec["parallelism"], &spec["backoffLimitPerIndex"]], [50, 4, 2]);
    let main = &spec["template"]["spec"]["containers"][0];
    assert!(main["env"].to_string().contains("ACCEL_ARRAY_INDEX") && env(main)["PET_NNODES"] == "1");
    build("job", "accelerator = \"l4\", array = 2, nodes = 2").fails(&["one node"]);
}

#[test]
fn a_pipeline_waits_for_each_step_and_succeeds_with_all() {
    let roles = |after: &str| {
        format!(
            "role \"fetch\" {{ accelerator = \"cpu\" }}\nrole \"train\" {{ accelerator = \"l4\", after = \"{after}\" }}"
        )
    };
    let spec = job(&roles("fetch"))["spec"].clone();
    assert_eq!(spec["replicatedJobs"][1]["dependsOn"], json!([{ "name": "fetch", "status": "Complete" }]));
    assert!(spec["successPolicy"]["targetReplicatedJobs"].is_null());
    build("job", &roles("fetsh")).fails(&["did you mean \"fetch\""]);
    build("job", &roles("train")).fails(&["does not stand before"]);
}

#[test]
fn a_preemption_uses_no_retry_of_a_job_that_resumes() {
    let rule = &job("accelerator = \"l4\", resume = true")["spec"]["podFailurePolicy"]["rules"][0];
    assert_eq!([&rule["action"], &rule["onPodConditions"][0]["type"]], ["Ignore", "DisruptionTarget"]);
    let set = job("accelerator = \"l4\", nodes = 2, resume = true");
    assert_eq!(set["spec"]["failurePolicy"]["rules"][0]["action"], "RestartJobSetAndIgnoreMaxRestarts");
}

#[test]
fn colocation_needs_a_queue_and_flex_start_excludes_spot() {
    let hardware = "accelerator = \"h100\", platform = \"gke\", nodes = 2";
    let pod = &job(&format!("{hardware}, queue = \"q\", colocate = \"required\""))["spec"]["template"];
    let level = &pod["metadata"]["annotations"]["kueue.x-k8s.io/podset-required-topology"];
    assert_eq!(level, "cloud.google.com/gce-topology-block");
    build("job", &format!("{hardware}, colocate = \"required\"")).fails(&["needs a `queue`"]);
    build("job", &format!("{hardware}, flex_start = true, spot = true")).fails(&["E204"]);
}

#[test]
fn launchers_that_read_no_variables_get_flags() {
    let started = |command: &str, nodes: u64| {
        let job = job(&format!("accelerator = \"h100\", nodes = {nodes}, command = \"{command}\""));
        words(&job["spec"]["template"]["spec"]["containers"][0])
    };
    assert!(started("accelerate launch a.py", 2).contains("--num_machines=2 --num_processes=16"));
    assert!(started("deepspeed a.py", 2).contains("--no_ssh --node_rank=$(PET_NODE_RANK)"));
    assert_eq!(started("accelerate launch --num-processes 16 a.py", 2).matches("processes").count(), 1);
    assert!(started("deepspeed a.py", 1).ends_with(" main deepspeed a.py"));
    let torchtune = "tune run --nnodes=2 --nproc_per_node=8 --rdzv_endpoint=$(PET_MASTER_ADDR):$(PET_MASTER_PORT) full";
    assert!(started("tune run full", 2).ends_with(torchtune));
    assert!(started("axolotl train a.yml", 2).ends_with("axolotl train --launcher=torchrun a.yml"));
    assert!(started("uv run accelerate launch a.py", 2).contains("launch --num_machines=2"));
}
