{{- $topology := "4x4" }}
{{- $hosts := get (dict "2x4" 2 "4x4" 4 "4x8" 8) $topology }}
{{- range $index := until (int .Values.count) }}
{{- $name := printf "sweep-%d" $index }}
{{- $labels := dict "app.kubernetes.io/name" $name | toJson }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}, namespace: ml, labels: {{ $labels }}}
spec: {clusterIP: None, publishNotReadyAddresses: true, selector: {{ $labels }}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: {{ $name }}, namespace: ml, labels: {{ $labels }}}
spec:
  completionMode: Indexed
  completions: {{ $hosts }}
  parallelism: {{ $hosts }}
  backoffLimit: 0
  template:
    metadata: {labels: {{ $labels }}}
    spec:
      subdomain: {{ $name }}
      restartPolicy: Never
      nodeSelector:
        cloud.google.com/gke-tpu-accelerator: tpu-v5-lite-podslice
        cloud.google.com/gke-tpu-topology: {{ $topology }}
      tolerations: [{key: google.com/tpu, operator: Exists, effect: NoSchedule}]
      containers:
        - name: main
          image: example.com/ml/train:1.4
          command: [python, train.py, --seed={{ $index }}]
          env: [{name: RUN, value: {{ $name }}}]
          ports: [{containerPort: 8471}]
          resources: {limits: {google.com/tpu: 4}}
{{- end }}
