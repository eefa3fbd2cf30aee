# The servers that accelc only reads, each as the engine that it is `like`. Their sizes and their fit are judged, and no more.
#
#   programs                 A program or a Python module that starts it.
#   images                   A part of the name of the images whose entry point it is.
#   other_builds             A part of the name of the images in which it runs otherwise, and is not read.
#   flags                    Its own flags, as that engine spells them. With `has_only_these`, the others are not read.
#   reads_variables          A variable stands for each flag that is named here, as NUM_SHARD does for --num_shard.
#   memory_fraction          The part of a device's memory that it may use unless it is told.
#   takes_all_chips_without  Without a size and without this flag, it shares each layer among all its chips.
#   changes_weights          After this flag, the size of the weights is not known.
#   unless                   With one of these words, something else decides its devices.

- title: Dynamo's vLLM
  source: https://github.com/ai-dynamo/dynamo/tree/main/recipes
  programs: [dynamo.vllm]
  like: vllm

- title: Dynamo's SGLang
  source: https://github.com/ai-dynamo/dynamo/tree/main/recipes
  programs: [dynamo.sglang]
  like: sglang

- title: KServe's runtime
  source: https://kserve.github.io/website/docs/model-serving/generative-inference/overview
  programs: [huggingfaceserver]
  like: vllm
  flags: { --model_id: --model, --max_length: --max-model-len }

- title: TensorRT-LLM
  source: https://nvidia.github.io/TensorRT-LLM/commands/trtllm-serve/trtllm-serve.html
  programs: [trtllm-serve, dynamo.trtllm]
  like: vllm
  has_only_these: true
  unless: [trtllm-llmapi-launch, mpirun, disaggregated]
  flags:
    --tp_size: --tensor-parallel-size
    --tensor_parallel_size: --tensor-parallel-size
    --pp_size: --pipeline-parallel-size
    --pipeline_parallel_size: --pipeline-parallel-size
    --model_path: --model
    --config: --config
    --extra_llm_api_options: --config
    --extra_engine_args: --config

- title: TGI
  source: https://github.com/huggingface/text-generation-inference/blob/main/launcher/src/main.rs
  programs: [text-generation-launcher]
  images: [huggingface/text-generation-inference, huggingface-text-generation-inference]
  like: vllm
  has_only_these: true
  reads_variables: true
  memory_fraction: 1.0
  takes_all_chips_without: --sharded
  changes_weights: --quantize
  other_builds: [-neuron, -gaudi, -trtllm, -llamacpp, -tpu]
  flags:
    --model_id: --model
    --num_shard: --tensor-parallel-size
    --cuda_memory_fraction: --gpu-memory-utilization
