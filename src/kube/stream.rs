//! Cuts a file into documents as kubectl does, before any of them is parsed.

use std::ops::Range;

use serde::de::IgnoredAny;

pub fn documents(text: &str) -> Vec<Range<usize>> {
    json_documents(text).unwrap_or_else(|| yaml_documents(text))
}

/// JSON objects need nothing between them.
fn json_documents(text: &str) -> Option<Vec<Range<usize>>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut documents = Vec::new();
    let mut start = 0;
    while let Some(value) = values.next() {
        value.ok()?;
        documents.push(start..values.byte_offset());
        start = values.byte_offset();
    }
    Some(documents)
}

fn yaml_documents(text: &str) -> Vec<Range<usize>> {
    let mut documents = Vec::new();
    let mut start = 0;
    let mut line_start = 0;
    let mut follows_directive = false;
    for line in text.split_inclusive('\n') {
        if is_separator(line) && !follows_directive {
            documents.push(start..line_start);
            start = line_start + line.len();
        }
        follows_directive = line.starts_with('%');
        line_start += line.len();
    }
    documents.push(start..text.len());
    // Files that were joined each bring their byte-order mark.
    for document in &mut documents {
        document.start = document.end - text[document.clone()].trim_start_matches('\u{feff}').len();
    }
    documents
}

fn is_separator(line: &str) -> bool {
    line.strip_prefix("---").is_some_and(|rest| rest.trim().is_empty() || rest.trim_start().starts_with('#'))
}
