//! A team's own demands, and the levels that it gives the rules.

use std::rc::Rc;

use crate::base::choice::Named;
use crate::base::diagnostic::{Code, Diagnostic, Level, Levels, Topic};
use crate::base::text::{Text, nearest, shown};
use crate::catalog::Catalog;
use crate::lang::eval::{Module, This};
use crate::lang::schema::{BlockSpec, Form, List, Map, Type, Wanted, keys};

keys! {
    static FIELDS;
    REGISTRIES: List = "registries", Form::one_or_more(&Type::Text),
        "What the name of every image must start with, one of these.";
    LABELS: List = "labels", Form::one_or_more(&Type::Text), "The labels that every workload must have.";
    MAX_CHIPS: u64 = "max_chips", Form::COUNT, "The most chips that one workload may have.";
    RULES: Map = "rules", Form::map(&Type::Choice(Level::names)), "Levels for rules, by their names.";
    EXCLUDE: List = "exclude", Form::one_or_more(&Type::Text),
        "Files that are left out of folders, as .gitignore would name them.";
}

pub static BLOCK: BlockSpec = BlockSpec {
    keyword: "policy",
    doc: "A team's rules. The one in `policy.accel` at the root holds for every .accel file and manifest; any other \
        for its own file.",
    fields: &[FIELDS],
    ..BlockSpec::EMPTY
};

#[derive(Debug, Clone, Default)]
pub struct Policy {
    pub registries: Vec<Text>,
    pub labels: Vec<Text>,
    pub max_chips: Option<u64>,
    pub exclude: Vec<Text>,
    pub levels: Levels,
}

impl Policy {
    /// The one that a file declares.
    pub fn of<'a>(module: &Module<'a>, catalog: &Catalog<'_, 'a>) -> Option<Self> {
        let declaration = module.declarations().iter().find(|declaration| declaration.keyword() == BLOCK.keyword)?;
        let this = Rc::new(This::named(&declaration.name));
        let record = catalog.reader.read(
            &catalog.evaluator.stack_of(declaration),
            &BLOCK,
            &declaration.name,
            &this,
            Wanted::All,
        );
        let names = super::ALL.iter().map(|rule| rule.name).chain(Topic::ALL.iter().map(|topic| topic.name()));
        let mut levels = Levels::default();
        for (name, entry) in record.entries(RULES) {
            if !names.clone().any(|known| known == name) {
                let error = Diagnostic::new(Code::UnknownName, entry.key, format!("there is no rule {}", shown(name)));
                let help = match nearest(name, names.clone()) {
                    Some(near) => format!("did you mean \"{near}\"?"),
                    None => "docs/rules.md lists them".into(),
                };
                catalog.report().push(error.help(help));
            }
            if let Some(level) = entry.value.as_text().and_then(|level| Level::named(level)) {
                levels.0.push((name.clone(), level));
            }
        }
        Some(Self {
            registries: record.texts(REGISTRIES),
            labels: record.texts(LABELS),
            max_chips: record.value(MAX_CHIPS),
            exclude: record.texts(EXCLUDE),
            levels,
        })
    }
}
