//! Cargo's build script.
#![allow(clippy::disallowed_methods)]

mod index;
mod link;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    index::write()?;
    link::choose()
}
