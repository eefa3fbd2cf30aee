# The paths at which an engine answers a GET and changes nothing, read from the routes of vLLM 0.36, and of SGLang 0.4.6 to 1.0.
# `keyed` ones refuse a request without the key, if the engine has one from `key_flag` or `key_variable`.
# With a flag of `unless`, the engine may answer at other paths.

vllm:
  open: [/health, /ping, /version, /metrics, /load, /docs, /redoc, /openapi.json, /server_info, /is_sleeping, /is_paused, /tokenizer_info]
  keyed: [/v1/models]
  key_flag: --api-key
  key_variable: VLLM_API_KEY
  unless: [--middleware, --root-path, --grpc, --data-parallel-multi-port-external-lb, -dpm]

sglang:
  open: [/health, /health_generate, /ready, /metrics]
  keyed: [/, /ping, /v1/models, /model_info, /get_model_info, /server_info, /get_server_info, /get_load, /get_weight_version, /weight_version, /v1/loads, /docs, /redoc, /openapi.json]
  key_flag: --api-key
  unless: [--fastapi-root-path, --grpc-mode]
