# Manifests that the API server takes. test_agreement.py spoils them, and test_import.py imports them.
apiVersion: apps/v1
kind: Deployment
metadata: {name: chat, namespace: default, labels: {team: speech}, annotations: {note: first}}
spec:
  replicas: 2
  revisionHistoryLimit: 3
  minReadySeconds: 5
  progressDeadlineSeconds: 900
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 1}}
  selector: {matchLabels: {app: chat}}
  template:
    metadata: {labels: {app: chat, tier: model}, annotations: {example.com/scrape: "yes"}}
    spec:
      serviceAccountName: runner
      terminationGracePeriodSeconds: 60
      dnsPolicy: ClusterFirst
      imagePullSecrets: [{name: registry}]
      nodeSelector: {pool: large}
      securityContext: {runAsUser: 1000, runAsGroup: 1000, fsGroup: 2000, seccompProfile: {type: RuntimeDefault}}
      tolerations: [{key: nvidia.com/gpu, operator: Equal, value: present, effect: NoSchedule}]
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: chat}}}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a, b]}]}]
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 50, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: chat}}}}
      initContainers:
        - {name: fetch, image: "example.com/fetch:1", command: [fetch, /models], volumeMounts: [{name: models, mountPath: /models}]}
      containers:
        - {name: proxy, image: "example.com/proxy:1", ports: [{containerPort: 9000}]}
        - name: server
          image: example.com/server:1
          imagePullPolicy: IfNotPresent
          workingDir: /app
          command: [sh, -c]
          args: ["serve --port=8000 --since=$(date -u) --pod=$(POD)"]
          ports: [{name: http, containerPort: 8000, protocol: TCP}]
          envFrom: [{configMapRef: {name: settings}}]
          env:
            - {name: LEVEL, value: info}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: CORES, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
            - {name: KEY, valueFrom: {secretKeyRef: {name: keys, key: first}}}
          resources:
            requests: {cpu: 500m, memory: 8Gi}
            limits: {cpu: 2, memory: 16Gi, nvidia.com/gpu: 1}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
          startupProbe: {httpGet: {path: /health, port: http, scheme: HTTP}, periodSeconds: 10, failureThreshold: 60}
          readinessProbe: {tcpSocket: {port: 8000}, initialDelaySeconds: 5, successThreshold: 2}
          livenessProbe: {exec: {command: [alive]}, timeoutSeconds: 5}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true, subPath: chat}
            - {name: dshm, mountPath: /dev/shm}
            - {name: settings, mountPath: /etc/chat}
            - {name: logs, mountPath: /logs, mountPropagation: HostToContainer}
      volumes:
        - {name: dshm, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
        - {name: models, persistentVolumeClaim: {claimName: models}}
        - {name: settings, configMap: {name: settings, defaultMode: 493, items: [{key: a.json, path: a.json}]}}
        - {name: logs, hostPath: {path: /var/log/chat, type: DirectoryOrCreate}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: train, namespace: default}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 1
  activeDeadlineSeconds: 3600
  ttlSecondsAfterFinished: 600
  podFailurePolicy:
    rules: [{action: FailJob, onExitCodes: {containerName: train, operator: In, values: [42]}}]
  template:
    spec:
      restartPolicy: Never
      hostIPC: true
      hostAliases: [{ip: 10.0.0.1, hostnames: [store.example.com]}]
      containers:
        - name: train
          image: example.com/train:1
          resources: {limits: {amd.com/gpu: 1, memory: 4Gi, hugepages-2Mi: 64Mi}}
          volumeMounts: [{name: data, mountPath: /data}, {name: keys, mountPath: /keys}, {name: bucket, mountPath: /out}]
      volumes:
        - {name: data, nfs: {server: files.example.com, path: /data}}
        - {name: keys, secret: {secretName: keys}}
        - {name: bucket, csi: {driver: gcsfuse.csi.storage.gke.io, volumeAttributes: {bucketName: results}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly, namespace: default}
spec:
  schedule: 0 2 * * *
  timeZone: Europe/Oslo
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 2
  jobTemplate:
    spec:
      template:
        spec: {restartPolicy: OnFailure, containers: [{name: score, image: "example.com/score:1"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: probe, namespace: default}
spec:
  restartPolicy: Never
  activeDeadlineSeconds: 60
  hostname: probe
  containers: [{name: probe, image: "example.com/probe:1", resources: {limits: {habana.ai/gaudi: 1}}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: store, namespace: default}
spec:
  serviceName: store
  replicas: 2
  podManagementPolicy: Parallel
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}}
  selector: {matchExpressions: [{key: app, operator: In, values: [store]}]}
  template:
    metadata: {labels: {app: store}}
    spec: {containers: [{name: store, image: "example.com/store:1"}]}
---
apiVersion: v1
kind: Service
metadata: {name: chat, namespace: default}
spec:
  type: ClusterIP
  sessionAffinity: None
  selector: {app: chat}
  ports: [{name: http, port: 80, targetPort: http, protocol: TCP}, {name: proxy, port: 9000, targetPort: 9000}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: models, namespace: default}
spec: {accessModes: [ReadOnlyMany], storageClassName: fast, volumeMode: Filesystem, resources: {requests: {storage: 100Gi}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: default}
data: {a.json: "[]"}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: chat, namespace: default}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: chat}
  minReplicas: 1
  maxReplicas: 4
  metrics: [{type: Pods, pods: {metric: {name: waiting}, target: {type: AverageValue, averageValue: "5"}}}]
