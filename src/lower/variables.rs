//! A container's variables, merged from everyone who sets some.

use rustc_hash::FxHashSet;

use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::{Text, nearest};
use crate::base::value::Reference;
use crate::kube::expansion;
use crate::plan::{Launch, Program, Variable};

/// Each warning looks through all variables for a near name, and a workload with more has been told enough.
const MOST_WARNINGS: usize = 100;

/// In order: a variable can expand those before it.
#[derive(Debug, Clone, Default)]
pub struct Variables(pub Vec<(Text, Variable)>);

impl Variable {
    /// A value that accelc writes. `$(NAME)` in it expands.
    pub fn text(text: impl Into<Text>) -> Self {
        Self::Text(Spanned { value: text.into(), ..Spanned::default() })
    }

    pub fn number(number: u64) -> Self {
        Self::text(crate::base::text::text!("{number}"))
    }

    pub fn pod_field(path: &'static str) -> Self {
        Self::Reference(Reference::PodField(Text::new_static(path)))
    }
}

impl Variables {
    pub fn set(&mut self, name: &'static str, value: Variable) {
        crate::base::data::upsert(&mut self.0, Text::new_static(name), value);
    }

    pub fn set_all(&mut self, pairs: &[(Text, Text)]) {
        pairs.iter().for_each(|(name, value)| {
            crate::base::data::upsert(&mut self.0, name.clone(), Variable::text(value.clone()))
        });
    }

    /// Adds the user's variables after the others, in written order. For one name the user's wins.
    pub fn add_own(&mut self, program: &Program) {
        self.0.retain(|(name, _)| program.env.iter().all(|(own, _)| own != name));
        self.0.extend(program.env.iter().filter_map(|(name, value)| Some((name.clone(), value.clone()?))));
    }

    /// Warns of each `$(NAME)` of the user's that will not do what it seems to. `injected` are set by an operator.
    pub fn check_references(&self, program: &Program, injected: &[&str], found: &mut Vec<Diagnostic>) {
        let own = program
            .env
            .iter()
            .filter_map(|(_, value)| if let Some(Variable::Text(text)) = value { Some(text) } else { None });
        let (words, script) = match &program.launch {
            Launch::Command(words) => (&words[..], None),
            Launch::Script { text, .. } => (&[][..], Some(text)),
            Launch::EntryPoint => (&[][..], None),
        };
        if !own.chain(words).chain(&program.args).chain(script).any(|text| text.contains("$(")) {
            return;
        }
        // What `env_from` brings is not known here.
        let mut undefined = |text: &Spanned<Text>, defined: &FxHashSet<&str>| {
            let names =
                expansion::variables(text).filter(|name| !defined.contains(name) && program.env_from.is_empty());
            found.extend(
                names.take(usize::from(found.len() < MOST_WARNINGS)).map(|name| self.undefined(name, text, defined)),
            );
        };
        let mut defined: FxHashSet<&str> = injected.iter().copied().filter(|name| name.starts_with("LWS_")).collect();
        let own_names: FxHashSet<&Text> = program.env.iter().map(|(name, _)| name).collect();
        for (name, value) in &self.0 {
            if let Variable::Text(text) = value
                && own_names.contains(name)
            {
                undefined(text, &defined);
            }
            defined.insert(name);
        }
        defined.extend(injected);
        words.iter().chain(&program.args).for_each(|word| undefined(word, &defined));
        if let Some((script, name)) =
            script.and_then(|script| Some((script, expansion::variables(script).find(|name| defined.contains(name))?)))
        {
            let warning = Diagnostic::new(
                Code::UndefinedVariable,
                script.span,
                format!("in a script, `$({name})` runs a command named `{name}`"),
            );
            found.push(warning.help(format!("for the variable, write `${name}`")));
        }
    }

    fn undefined(&self, name: &str, text: &Spanned<Text>, defined: &FxHashSet<&str>) -> Diagnostic {
        let help = match nearest(name, defined.iter().copied()) {
            _ if self.0.iter().any(|(later, _)| later == name) => {
                "a variable can expand only those that are written before it".into()
            }
            Some(near) => format!("did you mean `$({near})`?"),
            None if name.starts_with("ACCEL_") => {
                "this kind leaves the rank and the size to its operator's variables".into()
            }
            None => format!("set it in `env`; write `$$({name})` for the text; or use `script` to run a command"),
        };
        Diagnostic::new(Code::UndefinedVariable, text.span, format!("nothing defines `$({name})`, so it stays as text"))
            .help(help)
    }
}
