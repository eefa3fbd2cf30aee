local topology = '4x4';
local hosts = { '2x4': 2, '4x4': 4, '4x8': 8 }[topology];

local objects(index) =
  local name = 'sweep-' + index;
  local labels = { 'app.kubernetes.io/name': name };
  local metadata = { name: name, namespace: 'ml', labels: labels };
  local container = {
    name: 'main',
    image: 'example.com/ml/train:1.4',
    command: ['python', 'train.py', '--seed=' + index],
    env: [{ name: 'RUN', value: name }],
    ports: [{ containerPort: 8471 }],
    resources: { limits: { 'google.com/tpu': 4 } },
  };
  local pod = {
    subdomain: name,
    restartPolicy: 'Never',
    nodeSelector: {
      'cloud.google.com/gke-tpu-accelerator': 'tpu-v5-lite-podslice',
      'cloud.google.com/gke-tpu-topology': topology,
    },
    tolerations: [{ key: 'google.com/tpu', operator: 'Exists', effect: 'NoSchedule' }],
    containers: [container],
  };
  local peers = { clusterIP: 'None', publishNotReadyAddresses: true, selector: labels };
  local job = {
    completionMode: 'Indexed',
    completions: hosts,
    parallelism: hosts,
    backoffLimit: 0,
    template: { metadata: { labels: labels }, spec: pod },
  };
  [
    { apiVersion: 'v1', kind: 'Service', metadata: metadata, spec: peers },
    { apiVersion: 'batch/v1', kind: 'Job', metadata: metadata, spec: job },
  ];

std.flatMap(objects, std.range(0, std.parseInt(std.extVar('count')) - 1))
