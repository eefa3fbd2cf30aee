# The servers that accelc only reads, each as the engine that it is `like`. Their sizes and their fit are judged, and no more.
#
#   programs  A program or a Python module that starts it.
#   flags     Its own flags, as that engine spells them. With `has_only_these`, the others are not read.
#   unless    With one of these words, something else decides its devices.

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
