//! Takes the passwords and tokens that stand in a manifest out of it. Each becomes a param, which has no default.

use indexmap::IndexMap;

use super::placeholders::Placeholders;
use crate::base::data::Data;
use crate::base::secrets;

/// Gives the names of the params.
pub fn replace(object: &mut Data, placeholders: &mut Placeholders) -> Vec<String> {
    let mut replacer = Replacer { placeholders, params: IndexMap::new() };
    replacer.visit(object);
    replacer.params.into_values().map(|(name, _)| name).collect()
}

struct Replacer<'r> {
    placeholders: &'r mut Placeholders,
    /// The name and the stand-in of each value.
    params: IndexMap<String, (String, String)>,
}

impl Replacer<'_> {
    fn visit(&mut self, data: &mut Data) {
        if let Some(name) = data.get("name").scalar()
            && let Some(value) = data.at_mut("value")
        {
            self.replace_value(&name, value);
        }
        match data {
            Data::Text(text) => *text = self.without_credentials(text).into(),
            Data::List(items) => {
                let mut flag = None;
                for item in items {
                    if let Some(flag) = flag.as_deref() {
                        self.replace_value(flag, item);
                    }
                    flag = item.scalar().filter(|word| word.starts_with("--"));
                    self.visit(item);
                }
            }
            Data::Map(entries) => {
                for (key, value) in entries {
                    self.replace_value(key, value);
                    self.visit(value);
                }
            }
            _ => {}
        }
    }

    fn replace_value(&mut self, name: &str, value: &mut Data) {
        if let Some(text) = value.scalar()
            && is_credential(name, &text)
        {
            *value = self.stand_in(name, &text).into();
        }
    }

    /// For a script, a flag with its value, a URL or a file.
    fn without_credentials(&mut self, text: &str) -> String {
        let mut kept = String::new();
        let mut done = 0;
        for secret in secrets::find(text) {
            let value = &text[secret.clone()];
            let before = text[..secret.start].trim_end_matches([' ', '=', ':', '"', '\'']);
            let name =
                before.rsplit(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c)).next().unwrap_or_default();
            let name = if secrets::is_credential_name(name) { name } else { "password" };
            if is_credential(name, value) {
                kept += &text[done..secret.start];
                kept += &self.stand_in(name, value);
                done = secret.end;
            }
        }
        kept + &text[done..]
    }

    fn stand_in(&mut self, name: &str, value: &str) -> String {
        self.params.entry(value.into()).or_insert_with(|| self.placeholders.add(name)).1.clone()
    }
}

/// Names like these also go with paths, references, switches, the names of Secrets, and the tokens of a vocabulary.
fn is_credential(name: &str, value: &str) -> bool {
    const OF_OTHERS: [&str; 10] = ["pad", "eos", "bos", "stop", "unk", "existing", "pull", "tls", "automount", "per_"];
    let lower = name.to_lowercase();
    let is_other = OF_OTHERS.iter().any(|word| lower.trim_start_matches('-').starts_with(word))
        || name.ends_with("Secret") && !lower.contains("client");
    let is_plain = value.len() < 4
        || value.starts_with(['/', '$', '<', '-'])
        || value.contains("{{")
        || Placeholders::are_in(value)
        || ["true", "false", "none", "null", "empty"].contains(&value.to_lowercase().as_str());
    secrets::is_credential_name(name) && !is_other && !is_plain
}
