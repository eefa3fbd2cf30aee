//! Takes the values of secrets out of a diagnostic's words. Its excerpts are masked where they are drawn.

use super::Diagnostic;
use crate::base::source::Sources;

const MASK: &str = "***";

impl Diagnostic {
    pub(super) fn concealed(&self, sources: &Sources) -> Self {
        let mut concealed = self.clone();
        let mut secrets = Vec::new();
        let mut is_about_secret = false;
        for span in self.span.into_iter().chain(self.related.iter().map(|label| label.span)) {
            let file = sources.get(span.file);
            for secret in file.secrets_in(span.range()) {
                secrets.push(file.text[secret.clone()].trim_matches(['"', '\'']).to_owned());
                is_about_secret |= self.span == Some(span) && span.range().len() <= secret.len() + 2;
            }
        }
        if secrets.is_empty() {
            return concealed;
        }
        // A message may spell a value in another way than the file does, as it spells 0x10 as 16.
        concealed.0.message = without(&self.message, &secrets, is_about_secret);
        concealed.0.help = self.help.as_ref().map(|help| without(help, &secrets, false));
        concealed.0.fix = None;
        concealed.0.edits.retain(|edit| secrets.iter().all(|secret| !edit.contains(secret.as_str())));
        if concealed.edits.len() < self.edits.len() {
            concealed.0.edits.clear();
        }
        concealed
    }
}

/// Masks what a sentence quotes of the secrets, or with `masks_all` whatever it quotes.
fn without(sentence: &str, secrets: &[String], masks_all: bool) -> String {
    let mut pieces = Vec::new();
    for (index, piece) in sentence.split('`').enumerate() {
        let is_quoted = index % 2 == 1;
        let is_cut_short = piece.ends_with('…');
        let is_part = piece.len() > 3 && secrets.iter().any(|secret| secret.contains(piece));
        if is_quoted && (masks_all || is_cut_short || is_part) {
            pieces.push(MASK.to_owned());
        } else {
            let told = secrets.iter().filter(|secret| is_quoted || secret.len() > 3);
            pieces.push(told.fold(piece.to_owned(), |piece, secret| piece.replace(secret, MASK)));
        }
    }
    pieces.join("`")
}
