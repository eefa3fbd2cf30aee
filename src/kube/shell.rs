//! The simple commands of a shell script, as far as they can be told without running it.

use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, is_identifier};

/// The words of each command, without quotes and without the variables that it is started with.
///
/// What a shell would expand keeps its `$`, so no reader takes it for a number or a name. A here-document ends the
/// reading.
pub fn commands(script: &Spanned<Text>) -> Vec<Vec<Spanned<Text>>> {
    let mut reader = ScriptReader { span: script.span, ..ScriptReader::default() };
    let mut characters = script.chars().peekable();
    while let Some(character) = characters.next() {
        match (reader.quote, character) {
            (Some(open), _) if character == open => reader.quote = None,
            (None | Some('"'), '\\') => reader.extend(characters.next().filter(|next| *next != '\n')),
            (None | Some('"'), '$') if matches!(characters.peek(), Some('(' | '{')) => {
                let mut depth = 0;
                reader.extend(Some('$'));
                for inner in characters.by_ref() {
                    reader.extend(Some(inner));
                    depth += i32::from("({".contains(inner)) - i32::from(")}".contains(inner));
                    if depth == 0 {
                        break;
                    }
                }
            }
            (Some(_), _) => reader.extend(Some(character)),
            (None, '\'' | '"') => {
                reader.quote = Some(character);
                reader.word.get_or_insert_default();
            }
            (None, '#') if reader.word.is_none() => while characters.next_if(|next| *next != '\n').is_some() {},
            (None, '<') if characters.peek() == Some(&'<') => break,
            (None, '<' | '>') => {
                // The number before a redirection, and the file after it, are no arguments.
                reader.word.take_if(|word| word.bytes().all(|byte| byte.is_ascii_digit()));
                reader.end_word();
                while characters.next_if(|next| ">& ".contains(*next)).is_some() {}
                while characters.next_if(|next| !next.is_whitespace() && !";&|".contains(*next)).is_some() {}
            }
            (None, '\n' | ';' | '&' | '|' | '(' | ')') => reader.end_command(),
            (None, _) if character.is_whitespace() => reader.end_word(),
            (None, _) => reader.extend(Some(character)),
        }
    }
    reader.end_command();
    reader.commands
}

#[derive(Default)]
struct ScriptReader {
    span: Span,
    quote: Option<char>,
    word: Option<String>,
    words: Vec<Spanned<Text>>,
    commands: Vec<Vec<Spanned<Text>>>,
}

impl ScriptReader {
    fn extend(&mut self, character: Option<char>) {
        if let Some(character) = character {
            self.word.get_or_insert_default().push(character);
        }
    }

    fn end_word(&mut self) {
        const OPENERS: [&str; 7] = ["exec", "env", "then", "else", "do", "nohup", "time"];
        let Some(word) = self.word.take() else { return };
        let is_opener =
            OPENERS.contains(&word.as_str()) || word.split_once('=').is_some_and(|(name, _)| is_identifier(name));
        if !self.words.is_empty() || !is_opener {
            self.words.push(Spanned::new(word.into(), self.span));
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        if !self.words.is_empty() {
            self.commands.push(std::mem::take(&mut self.words));
        }
    }
}
