//! Writes the JavaScript that calls the compiler into `generated/`, so that wasm-bindgen's command need not be installed.

use std::error::Error;

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let module = std::env::args().nth(1).ok_or("usage: bindings MODULE.wasm")?;
    let mut bindgen = Bindgen::new();
    bindgen.input_path(module).out_name("compiler").web(true)?.typescript(true).omit_default_module_path(true);
    Ok(bindgen.generate("generated")?)
}
