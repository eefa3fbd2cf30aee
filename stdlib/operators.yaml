# Where the operators that accelc only reads keep their pods. Each item of `pods` is one sort of pod:
#
#   each       The parts of the object that it is found in. `*` is every item or key. All other paths start there.
#   when       It is there only if one of these is, and `unless` only if none of those is.
#   pod        Maps with the fields of a pod. Later ones win, and "" is the part itself.
#   container  The same for its main container. Without this, the pod has `containers`.
#   gpus       A bare count of NVIDIA's GPUs.
#   machine    A machine type, all of whose chips the pod gets unless it asks for some.
#   profile    `NAME:COUNT`, whose name starts with a key of `resources` and ends in a chip.
#   nodes      The pods of one replica, 1 if it is left out. With `has_leader` there is one more.
#   spans      With one of these, the pods of one replica are not known.
#   model      The model, with or without `hf://`.
#   runs       The command of a container that has none, if `runs_when` holds. The model and `args` follow it.

- name: KServe
  source: https://kserve.github.io/website/docs/model-serving/generative-inference/multi-node
  group: serving.kserve.io
  kinds: [InferenceService]
  pods:
    - { each: [spec.predictor, spec.transformer, spec.explainer], when: [containers], unless: [model], pod: [""], spans: [workerSpec] }
    - each: [spec.predictor]
      when: [model]
      pod: [""]
      container: [model]
      spans: [workerSpec]
      model: model.storageUri
      runs: [huggingfaceserver]
      runs_when: { model.modelFormat.name: [huggingface, vLLM, vllm] }

- name: KServe
  source: https://kserve.github.io/website/docs/model-serving/generative-inference/llmisvc/llmisvc-configuration
  group: serving.kserve.io
  kinds: [LLMInferenceService, LLMInferenceServiceConfig]
  pods:
    - { each: [spec], when: [template], pod: [template], spans: [worker], model: model.uri }
    - { each: [spec], when: [prefill.template], pod: [prefill.template], spans: [prefill.worker], model: model.uri }
    - { each: [spec, spec.prefill], when: [worker], pod: [worker], spans: [worker] }

- name: KServe
  source: https://kserve.github.io/website/docs/concepts/resources/servingruntime
  group: serving.kserve.io
  kinds: [ServingRuntime, ClusterServingRuntime]
  pods:
    - { each: [spec], pod: [""], spans: [workerSpec] }

- name: OME
  source: https://github.com/sgl-project/ome/tree/17b77eda/config/runtimes
  group: ome.io
  kinds: [ServingRuntime, ClusterServingRuntime, InferenceService]
  pods:
    - each: &ome [spec.engineConfig, spec.decoderConfig, spec.routerConfig, spec.engine, spec.decoder, spec.router]
      when: [runner]
      unless: [leader, worker]
      pod: [""]
      container: [runner]
    - { each: *ome, when: [leader], pod: ["", leader], container: [runner, leader.runner], nodes: worker.size, has_leader: true }
    - { each: *ome, when: [worker], pod: ["", worker], container: [runner, worker.runner], nodes: worker.size, has_leader: true }
    - { each: [spec], when: [containers], pod: [""], spans: [workers] }

- name: Dynamo
  source: https://github.com/ai-dynamo/dynamo/tree/main/recipes
  group: nvidia.com
  kinds: [DynamoGraphDeployment, DynamoComponentDeployment]
  pods:
    - each: &dynamo [spec.services.*, spec.components.*, spec]
      when: [extraPodSpec, resources]
      pod: [extraPodSpec]
      container: [extraPodSpec.mainContainer]
      gpus: [resources.limits.gpu, resources.requests.gpu]
      nodes: multinode.nodeCount
    - { each: *dynamo, when: [podTemplate], pod: [podTemplate.spec], nodes: multinode.nodeCount }

- name: NIM
  source: https://github.com/NVIDIA/k8s-nim-operator/tree/f63f74d7/config/samples
  group: apps.nvidia.com
  kinds: [NIMService, NIMPipeline]
  pods:
    - { each: [spec, spec.services.*.spec], when: [resources], pod: [""], container: [""], nodes: multiNode.parallelism.pipeline }

- name: llm-d
  source: https://github.com/llm-d/llm-d/tree/main/guides
  group: disaggregatedset.x-k8s.io
  kinds: [DisaggregatedSet]
  pods:
    - { each: &roles [spec.roles.*.spec.leaderWorkerTemplate], when: [leaderTemplate], pod: [leaderTemplate.spec], nodes: size }
    - { each: *roles, when: [workerTemplate], pod: [workerTemplate.spec], nodes: size }

- name: KAITO
  source: https://github.com/kaito-project/kaito/tree/056b8280b/examples
  group: kaito.sh
  kinds: [Workspace]
  pods:
    - { each: [""], when: [inference.template], pod: [inference.template.spec], machine: resource.instanceType }
    - each: [""]
      unless: [inference.template]
      container: [resource]
      machine: resource.instanceType
      nodes: resource.count
      model: inference.preset.name

- name: KubeAI
  source: https://github.com/kubeai-project/kubeai/tree/f442a2cd/manifests/models
  group: kubeai.org
  kinds: [Model]
  pods:
    - each: [spec]
      container: [""]
      profile: resourceProfile
      resources: { nvidia-gpu-: nvidia.com/gpu, amd-gpu-: amd.com/gpu }
      model: url
      runs: [vllm, serve]
      runs_when: { engine: [VLLM] }

- name: HyperPod
  source: https://docs.aws.amazon.com/sagemaker/latest/dg/sagemaker-hyperpod-model-deployment.html
  group: inference.sagemaker.aws.amazon.com
  kinds: [InferenceEndpointConfig, JumpStartModel]
  pods:
    - { each: [spec], when: [worker], container: [worker], machine: instanceType, model: modelSourceConfig.huggingFaceModel.modelId }
    - { each: [spec], when: [server], container: [server], machine: server.instanceType }

- name: HyperPod
  source: https://docs.aws.amazon.com/sagemaker/latest/dg/sagemaker-eks-operator-usage.html
  group: sagemaker.amazonaws.com
  kinds: [HyperPodPyTorchJob]
  pods:
    - { each: [spec.replicaSpecs.*], pod: [template.spec], nodes: replicas }
