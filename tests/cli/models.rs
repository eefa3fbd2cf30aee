//! Models from Hugging Face configs, and the files of `training`.

use serde_json::{Value, json};

use crate::support::{BASE, Sandbox};

fn llama_8b() -> Value {
    json!({
        "model_type": "llama", "hidden_size": 4096, "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 8,
        "intermediate_size": 14336, "vocab_size": 128256, "max_position_embeddings": 131072, "torch_dtype": "bfloat16",
    })
}

/// The bytes of the weights, as LoRA on one chip needs them.
fn weight_bytes(config: &Value) -> Option<u64> {
    let source = format!(
        "{BASE}model \"m\" {{ config = \"config.json\" }}\njob \"a\" extends \"t\" {{ accelerator = \"b200\", training \
         {{ model = \"m\", method = \"lora\" }} }}"
    );
    Sandbox::of(&source).with("config.json", config.to_string()).run("plan --json").json()["workloads"][0]["memory"]["needed_bytes"].as_u64()
}

#[test]
fn parameters_are_counted_from_a_config() {
    let with = |changes: Value| {
        Value::Object(
            llama_8b().as_object().unwrap().clone().into_iter().chain(changes.as_object().unwrap().clone()).collect(),
        )
    };
    let embeddings = 128_256 * 4_096;
    assert_eq!(weight_bytes(&llama_8b()), Some(2 * 8_030_261_248));
    assert_eq!(weight_bytes(&json!({ "model_type": "llava", "text_config": llama_8b() })), Some(2 * 8_030_261_248));
    assert_eq!(weight_bytes(&with(json!({ "tie_word_embeddings": true }))), Some(2 * (8_030_261_248 - embeddings)));
    assert_eq!(
        weight_bytes(&with(json!({ "model_type": "mixtral", "num_local_experts": 8, "vocab_size": 32000 }))),
        Some(2 * 46_702_792_704)
    );
    assert_eq!(weight_bytes(&with(json!({ "hidden_size": 4096.0 }))), Some(2 * 8_030_261_248));
    let quantized = with(json!({ "quantization_config": { "quant_method": "awq", "bits": 4 } }));
    assert_eq!(weight_bytes(&quantized), Some((8_030_261_248 - 2 * embeddings) / 2 + 4 * embeddings));
    assert_eq!(weight_bytes(&with(json!({ "model_type": "mamba" }))), None);
}

#[test]
fn training_writes_both_files() {
    let source = format!(
        "{BASE}job \"a\" extends \"t\" {{ accelerator = \"trainium\", nodes = 2, training {{ model = \"qwen3-4b\", \
         zero = 3, offload = \"all\", micro_batch = 2, accumulation = 3, learning_rate = 2e-5 }} }}"
    );
    let data = Sandbox::of(&source).run("build").objects()[0]["data"].clone();
    let [deepspeed, training] = ["deepspeed.json", "training.json"]
        .map(|name| serde_json::from_str::<Value>(data[name].as_str().unwrap()).unwrap());
    assert_eq!(
        json!([deepspeed["train_batch_size"], deepspeed["zero_optimization"]["offload_param"]["device"]]),
        json!([2 * 3 * 64, "cpu"])
    );
    assert_eq!(
        training,
        json!({ "model": { "name": "Qwen/Qwen3-4B", "dtype": "bfloat16" }, "training": { "batch_size": 2, "gradient_accumulation_steps": 3, "learning_rate": 2e-5 } })
    );
}
