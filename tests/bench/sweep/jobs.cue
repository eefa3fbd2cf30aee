import "list"

count: int @tag(count,type=int)
_topology: "4x4"
_hosts: {"2x4": 2, "4x4": 4, "4x8": 8}[_topology]

objects: [
	for index in list.Range(0, count, 1)
	let Name = "sweep-\(index)"
	let Labels = {"app.kubernetes.io/name": Name}
	let Container = {
		name:  "main"
		image: "example.com/ml/train:1.4"
		command: ["python", "train.py", "--seed=\(index)"]
		env: [{name: "RUN", value: Name}]
		ports: [{containerPort: 8471}]
		resources: limits: "google.com/tpu": 4
	}
	let Pod = {
		subdomain:     Name
		restartPolicy: "Never"
		nodeSelector: "cloud.google.com/gke-tpu-accelerator": "tpu-v5-lite-podslice"
		nodeSelector: "cloud.google.com/gke-tpu-topology":    _topology
		tolerations: [{key: "google.com/tpu", operator: "Exists", effect: "NoSchedule"}]
		containers: [Container]
	}
	let Peers = {clusterIP: "None", publishNotReadyAddresses: true, selector: Labels}
	let Job = {
		completionMode: "Indexed"
		completions:    _hosts
		parallelism:    _hosts
		backoffLimit:   0
		template: {metadata: labels: Labels, spec: Pod}
	}
	for object in [{apiVersion: "v1", kind: "Service", spec: Peers}, {apiVersion: "batch/v1", kind: "Job", spec: Job}] {
		object
		metadata: {name: Name, namespace: "ml", labels: Labels}
	},
]
