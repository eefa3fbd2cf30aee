//! Diagnostics as one SARIF 2.1.0 log, which code scanning services read.

use indexmap::IndexSet;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Code, Edit, Located};

/// `describe` gives the text of a rule or a code.
pub fn log<'l>(all: impl Iterator<Item = &'l Located> + Clone, describe: impl Fn(&str) -> String) -> String {
    let ids: IndexSet<&str> = all.clone().map(id).collect();
    let rule = |id: &&str| {
        let short = json!({ "text": id });
        let full = json!({ "text": describe(id) });
        json!({ "id": id, "shortDescription": short, "fullDescription": full })
    };
    let rules: Value = ids.iter().map(rule).collect();
    let driver = json!({ "name": "accelc", "version": env!("CARGO_PKG_VERSION"), "rules": rules });
    let unchecked = all.clone().filter(|entry| entry.code == Code::Unchecked.as_str()).count();
    let results: Value = all.map(|entry| result(entry, ids.get_index_of(id(entry)))).collect();
    let run = json!({
        "tool": { "driver": driver },
        "columnKind": "unicodeCodePoints",
        "results": results,
        "properties": { "notFullyChecked": unchecked },
    });
    format!(
        "{:#}\n",
        json!({ "$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run] })
    )
}

fn id(entry: &Located) -> &'static str {
    entry.rule.unwrap_or(entry.code)
}

fn result(entry: &Located, index: Option<usize>) -> Value {
    let text = entry.help.iter().fold(entry.message.clone(), |first, help| format!("{first}\nhelp: {help}"));
    let related = entry.related.iter().enumerate().filter_map(|(id, note)| {
        Some(json!({ "id": id, "physicalLocation": place(note)?, "message": message(&note.message) }))
    });
    let mut result = json!({
        "ruleId": id(entry),
        "ruleIndex": index,
        "level": entry.severity,
        "message": message(&text),
        "locations": place(entry).map(|place| json!({ "physicalLocation": place })).into_iter().collect::<Value>(),
        "relatedLocations": related.collect::<Value>(),
        "properties": { "code": entry.code },
    });
    if let Some((fix, file)) = entry.fix.as_ref().zip(entry.file.as_ref()) {
        let replacements: Value = fix.edits.iter().map(replacement).collect();
        let change = json!({ "artifactLocation": { "uri": uri(file) }, "replacements": replacements });
        result["fixes"] = json!([{ "artifactChanges": [change] }]);
    }
    result
}

/// A single brace would start a placeholder.
fn message(text: &str) -> Value {
    json!({ "text": text.replace('{', "{{").replace('}', "}}") })
}

fn replacement(edit: &Edit) -> Value {
    let deleted = region([edit.line, edit.column, edit.end_line, edit.end_column]);
    json!({ "deletedRegion": deleted, "insertedContent": { "text": edit.text } })
}

fn place(entry: &Located) -> Option<Value> {
    let mut place = json!({ "artifactLocation": { "uri": uri(entry.file.as_ref()?) } });
    if let [Some(line), Some(column), Some(end_line), Some(end_column)] =
        [entry.line, entry.column, entry.end_line, entry.end_column]
    {
        place["region"] = region([line, column, end_line, end_column]);
    }
    Some(place)
}

fn region([line, column, end_line, end_column]: [usize; 4]) -> Value {
    json!({ "startLine": line, "startColumn": column, "endLine": end_line, "endColumn": end_column })
}

fn uri(path: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(&path.replace(std::path::MAIN_SEPARATOR, "/"), ESCAPED).to_string()
}
