//! The compiler as the playground's worker calls it. Everything passes as JSON.

use std::collections::BTreeMap;

use accelc::{MemoryHost, Request};
use serde_json::{Value, json};
use wasm_bindgen::prelude::{JsError, wasm_bindgen};

/// `files` maps paths to texts, and `path` is the one to build. A manifest or a script is only checked, and a
/// log is explained.
#[wasm_bindgen]
pub fn compile(path: &str, files: &str) -> Result<String, JsError> {
    let files: BTreeMap<String, String> = serde_json::from_str(files)?;
    if let Some(log) = files.get(path).filter(|_| path.ends_with(".log")) {
        return Ok(json!({ "diagnostics": accelc::why(path, log.as_bytes()) }).to_string());
    }
    let host = files.into_iter().fold(MemoryHost::default(), |host, (path, text)| host.with(path, text));
    let mut request = Request::new([path]);
    request.root = Some("/".into());
    if !path.ends_with(".accel") {
        return Ok(json!({ "diagnostics": accelc::check(&host, &request).diagnostics }).to_string());
    }
    let built = accelc::build(&host, &request);
    let plan = built.value.as_ref().and_then(|_| accelc::plan(&host, &request).value);
    let plan: Option<Value> = plan.map(|text| serde_json::from_str(&text)).transpose()?;
    Ok(json!({ "diagnostics": built.diagnostics, "files": built.value, "plan": plan }).to_string())
}
