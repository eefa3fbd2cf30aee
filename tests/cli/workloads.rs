//! What jobs and services become.

use serde_json::json;

use crate::support::{BASE, Sandbox, env, job, of_kind};

#[test]
fn an_mpi_job_on_the_nodes_network_keeps_clear_of_the_nodes_sshd() {
    let yaml = crate::support::build("job", r#"kind = "MPIJob", machine_type = "BM.GPU.H100.8", nodes = 2"#).ok();
    assert_eq!(yaml.matches("containerPort: 2222").count(), 1, "{yaml}");
    assert!(yaml.contains("port=2222") && yaml.matches("LogLevel=ERROR -p 2222").count() == 2, "{yaml}");
}

#[test]
fn a_pytorch_job_gets_the_coordinator_that_it_names() {
    let fields = r#"kind = "PyTorchJob", accelerator = "l4", nodes = 2, args = ["--at=$(ACCEL_COORDINATOR)"]"#;
    assert!(crate::support::build("job", fields).ok().contains("value: a-master-0"));
}

#[test]
fn every_example_builds_without_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.run("build \"$REPOSITORY/examples\" --deny-warnings -o out").ok();
    sandbox.run("fmt --check \"$REPOSITORY/examples\" \"$REPOSITORY/stdlib\"").ok();
}

#[test]
fn flags_override_the_files() {
    let sandbox = Sandbox::of(&format!(
        "{BASE}for n in [\"a\", \"b\"] {{ job \"\\(n)\" extends \"t\" {{ accelerator = \"h100\", nodes = 2, platform = \
         \"eks\", namespace = \"x\", args = [self.name, self.namespace] }} }}"
    ));
    let built = sandbox.run("build --only b --run r7 --platform gke --namespace ml").objects();
    let pod = &built[1]["spec"]["template"]["spec"];
    assert_eq!(
        json!([built.len(), built[0]["spec"]["selector"], built[1]["metadata"]["name"], pod["containers"][0]["args"]]),
        json!([2, { "job-name": "b-r7" }, "b-r7", ["b", "ml"]])
    );
    assert_eq!(pod["nodeSelector"], json!({ "cloud.google.com/gke-accelerator": "nvidia-h100-80gb" }));
    assert_eq!(env(&pod["containers"][0])["PET_MASTER_ADDR"], "b-r7-0.b-r7");
    sandbox.run("build --only c").fails(&["--only c"]);
    assert_eq!(sandbox.run("build --namespace Not_Valid").status, Some(2));
}

#[test]
fn a_timeout_is_that_of_one_attempt() {
    let single = job("accelerator = \"l4\", retries = 2, timeout = 1h");
    assert_eq!(
        json!([
            single["spec"]["backoffLimit"],
            single["spec"]["activeDeadlineSeconds"],
            single["spec"]["template"]["spec"]["activeDeadlineSeconds"]
        ]),
        json!([2, null, 3600])
    );
    let spread = job("accelerator = \"l4\", nodes = 2, retries = 2, timeout = 1h");
    assert_eq!(
        json!([
            spread["kind"],
            spread["spec"]["failurePolicy"],
            spread["spec"]["replicatedJobs"][0]["template"]["spec"]["activeDeadlineSeconds"]
        ]),
        json!(["JobSet", { "maxRestarts": 2 }, 3600])
    );
}

#[test]
fn a_patch_merges_appends_replaces_and_deletes() {
    let built = job(r#"accelerator = "tpu-v5e", env = { A = "yes" }, patch = {
        object = { spec = { suspend = true, backoffLimit = null } }
        pod = { tolerations = [{ operator = "Exists" }], volumes = [{ name = "shm", emptyDir = { sizeLimit = 1Gi } }] }
        container = { command = ["sleep"], env = [{ name = "ACCEL_NUM_NODES", value = "on" }] }
    }"#);
    let pod = &built["spec"]["template"]["spec"];
    assert_eq!(
        json!([built["spec"]["suspend"], built["spec"].get("backoffLimit"), pod["tolerations"][1]]),
        json!([true, null, { "operator": "Exists" }])
    );
    assert_eq!(pod["volumes"], json!([{ "name": "shm", "emptyDir": { "medium": "Memory", "sizeLimit": "1Gi" } }]));
    assert_eq!(
        json!([pod["containers"][0]["command"], env(&pod["containers"][0])["ACCEL_NUM_NODES"]]),
        json!([["sleep"], "on"])
    );
}

#[test]
fn each_launcher_finds_its_peers() {
    let main = |fields: &str, path: &str| {
        job(&format!("nodes = 2, {fields}")).pointer(&format!("{path}/template/spec/containers/0")).unwrap().clone()
    };
    assert_eq!(
        env(&main("accelerator = \"h100\", framework = \"jax\"", "/spec"))["JAX_COORDINATOR_ADDRESS"],
        "a-0.a:1234"
    );
    assert_eq!(
        env(&main("accelerator = \"trainium\", kind = \"VolcanoJob\"", "/spec/tasks/0"))["PET_MASTER_ADDR"],
        "a-worker-0.a"
    );
    assert_eq!(
        env(&main("accelerator = \"910b\", kind = \"AscendJob\"", "/spec/replicaSpecs/Worker"))["PET_RDZV_ENDPOINT"],
        "a-master-0:2222"
    );
    assert_eq!(
        env(&main("accelerator = \"h100\", kind = \"PyTorchJob\"", "/spec/pytorchReplicaSpecs/Worker")),
        json!({
            "ACCEL_NUM_NODES": "2", "ACCEL_CHIPS_PER_NODE": "8", "ACCEL_PORT": "23456"
        })
    );
    let mindspore =
        main("accelerator = \"910b\", framework = \"mindspore\", command = \"msrun --join=False a.py\"", "/spec");
    assert_eq!(env(&mindspore)["MS_WORKER_NUM"], "16");
    assert!(crate::support::words(&mindspore).ends_with("--node_rank=$(MS_NODE_RANK) --join=False a.py"));
}

#[test]
fn dollars_reach_the_program_as_the_language_says() {
    let built =
        job(r#"accelerator = "cpu", env = { A = "1" }, args = ["$(A)", "$$(A)", "a$$b", "$(date +%s)", "$A$"]"#);
    assert_eq!(
        built["spec"]["template"]["spec"]["containers"][0]["args"],
        json!(["$(A)", "$$(A)", "a$$$b", "$$(date +%s)", "$A$"])
    );
}

#[test]
fn a_replica_on_several_nodes_is_served_by_its_leader() {
    let built = Sandbox::of(
        "service \"s\" { engine = \"vllm\", model = \"llama-3.1-405b\", accelerator = \"mi300x\", nodes = 2, args = \
         [\"--seed=1\"] }",
    )
    .run("build")
    .objects();
    let container =
        |template: &str| built[1]["spec"]["leaderWorkerTemplate"][template]["spec"]["containers"][0].clone();
    let (leader, worker) = (container("leaderTemplate"), container("workerTemplate"));
    assert_eq!(
        json!([built[0]["metadata"]["name"], built[0]["spec"]["selector"]["leaderworkerset.sigs.k8s.io/worker-index"]]),
        json!(["s-leader", "0"])
    );
    assert_eq!(
        worker["command"].as_array().unwrap().split_last().unwrap(),
        (&json!("--headless"), &leader["command"].as_array().unwrap()[..])
    );
    assert_eq!(
        json!([leader["startupProbe"]["httpGet"]["path"], worker["startupProbe"], worker["args"]]),
        json!(["/health", null, ["--seed=1"]])
    );
}

#[test]
fn shares_follow_the_platform() {
    let pod = |fields: &str| {
        job(&format!("accelerator = \"a100-80gb\", share = \"1g.10gb\", {fields}"))["spec"]["template"]["spec"].clone()
    };
    assert_eq!(
        pod("platform = \"generic\"")["containers"][0]["resources"]["limits"],
        json!({ "nvidia.com/mig-1g.10gb": 1 })
    );
    let on_gke = pod("platform = \"gke\"");
    assert_eq!(
        json!([
            on_gke["containers"][0]["resources"]["limits"],
            on_gke["nodeSelector"]["cloud.google.com/gke-gpu-partition-size"]
        ]),
        json!([{ "nvidia.com/gpu": 1 }, "1g.10gb"])
    );
}

#[test]
fn a_bucket_of_s3_is_a_claim_that_workloads_share() {
    let mount = "mount \"/data\" { bucket = \"s3://ml.data/text/\", options = \"region=us-east-1\" }";
    let jobs = format!(
        "{BASE}for name in [\"a\", \"b\"] {{ job \"\\(name)\" extends \"t\" {{ accelerator = \"l4\"\n{mount} }} }}"
    );
    let sandbox = Sandbox::of(&jobs);
    sandbox.run("build").fails(&["E202", "--namespace"]);
    let objects = sandbox.run("build --namespace ml").objects();
    let (volume, claim) = (of_kind(&objects, "PersistentVolume"), of_kind(&objects, "PersistentVolumeClaim"));
    assert_eq!(volume["spec"]["csi"]["volumeAttributes"]["bucketName"], "ml.data");
    assert_eq!(volume["spec"]["mountOptions"], json!(["region=us-east-1", "prefix=text/", "allow-other"]));
    assert_eq!(volume["spec"]["claimRef"], json!({ "namespace": "ml", "name": claim["metadata"]["name"] }));
    assert!(volume["metadata"]["namespace"].is_null());
    assert_eq!(
        (&claim["spec"]["volumeName"], &claim["spec"]["storageClassName"]),
        (&volume["metadata"]["name"], &json!(""))
    );
    for job in objects.iter().filter(|object| object["kind"] == "Job") {
        let volumes = &job["spec"]["template"]["spec"]["volumes"];
        assert_eq!(volumes[1]["persistentVolumeClaim"]["claimName"], claim["metadata"]["name"]);
    }
    let elsewhere = sandbox.run("build --namespace other").objects();
    assert_ne!(of_kind(&elsewhere, "PersistentVolume")["metadata"]["name"], volume["metadata"]["name"]);
    assert!(sandbox.run("build --namespace ml | accelc lint -").stderr.contains("no findings"));
}
