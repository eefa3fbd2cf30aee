# A manifest as a team might have written it by hand. Kubernetes accepts it, and it has three mistakes.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: chat}
  template:
    metadata:
      labels: {app: chat}
    spec:
      nodeSelector:
        cloud.google.com/gke-accelerator: nvidia-l4
      containers:
        - name: vllm
          image: vllm/vllm-openai:v0.28.0
          args: [Qwen/Qwen3-32B, --tensor-parallel-size=2]
          resources:
            limits:
              nvidia.com/gpu: 2
          livenessProbe:
            httpGet: {path: /health, port: 8000}
