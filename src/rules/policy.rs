//! A team's own demands, and the levels that it gives the rules.

use std::rc::Rc;

use crate::base::choice::{Named, choices};
use crate::base::data::lookup;
use crate::base::diagnostic::{Code, Diagnostic, Severity};
use crate::base::source::Sources;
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

choices! { pub enum Level { Off = "off", Note = "note", Warning = "warning", Error = "error" } }

#[derive(Debug, Clone, Default)]
pub struct Policy {
    pub registries: Vec<Text>,
    pub labels: Vec<Text>,
    pub max_chips: Option<u64>,
    pub exclude: Vec<Text>,
    levels: Vec<(Text, Level)>,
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
        let names = || super::ALL.iter().map(|rule| rule.name);
        let mut levels = Vec::new();
        for (name, entry) in record.entries(RULES) {
            if !names().any(|known| known == name) {
                let error = Diagnostic::new(Code::UnknownName, entry.key, format!("there is no rule {}", shown(name)));
                let help = nearest(name, names())
                    .map_or("docs/rules.md lists them".into(), |near| format!("did you mean \"{near}\"?"));
                catalog.report().push(error.help(help));
            }
            levels
                .extend(entry.value.as_text().and_then(|level| Level::named(level)).map(|level| (name.clone(), level)));
        }
        Some(Self {
            registries: record.texts(REGISTRIES),
            labels: record.texts(LABELS),
            max_chips: record.value(MAX_CHIPS),
            exclude: record.texts(EXCLUDE),
            levels,
        })
    }

    /// A finding at the level that the team gives its rule, unless that is off or a comment silences it.
    pub fn apply(&self, finding: Diagnostic, sources: &Sources) -> Option<Diagnostic> {
        let severity = match lookup(&self.levels, finding.rule?) {
            Some(Level::Off) => return None,
            Some(Level::Note) => Severity::Note,
            Some(Level::Warning) => Severity::Warning,
            Some(Level::Error) => Severity::Error,
            None => finding.severity(),
        };
        (!is_ignored(&finding, sources)).then(|| finding.with_severity(severity))
    }
}

/// Whether `# accelc: ignore[…]` names it, at the end of its line or in the comments just above that.
fn is_ignored(finding: &Diagnostic, sources: &Sources) -> bool {
    let Some(span) = finding.span else { return false };
    let file = sources.get(span.file);
    let own = file.locate(span.range().start).0;
    let line = |number: usize| &file.text[file.line_range(number)];
    let above = (0..own).rev().map(line).take_while(|line| line.trim_start().starts_with('#'));
    let lists = std::iter::once(line(own)).chain(above).filter_map(|line| {
        let (_, directive) = line.split_once('#')?.1.split_once("accelc:")?;
        Some(directive.trim_start().strip_prefix("ignore[")?.split_once(']')?.0)
    });
    lists
        .flat_map(|names| names.split(','))
        .any(|name| Some(name.trim()) == finding.rule || name.trim() == finding.code.as_str())
}
