#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| accelc::fuzzing::read_script(bytes));
