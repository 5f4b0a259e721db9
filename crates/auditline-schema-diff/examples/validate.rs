//! Reads lines of `[schema file, JSON text]`, and prints whether the jsonschema crate accepts each.
//! `cargo xtask ci validators` compares the results with validators in other languages.

use std::collections::HashMap;
use std::{fs, io};

use anyhow::{Result, anyhow};
use serde_json::Value;

fn main() -> Result<()> {
    let mut validators = HashMap::new();
    for line in io::read_to_string(io::stdin())?.lines() {
        let (file, text): (String, String) = serde_json::from_str(line)?;
        if !validators.contains_key(&file) {
            let schema: Value = serde_json::from_str(&fs::read_to_string(&file)?)?;
            let validator = jsonschema::validator_for(&schema).map_err(|error| anyhow!("{file}: {error}"))?;
            validators.insert(file.clone(), validator);
        }
        println!("{}", validators[&file].is_valid(&serde_json::from_str(&text)?));
    }
    Ok(())
}
