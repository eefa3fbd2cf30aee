//! Follows a script's shell text to the commands that it will run. Both sides of a branch are followed, and what
//! differs after them is unknown.

use std::rc::Rc;

use brush_parser::ast::{self, CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList, IoRedirect};
use rustc_hash::FxHashMap;

use super::commands::{self, Sort};
use super::expand::{ARGUMENTS, Shell};
use super::field::{ALL_HOSTS, Field, HOST_OF_TASK, UNKNOWN, UNKNOWN_TEXT};
use super::{options, size, syntax};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{FileId, Span, Spanned};
use crate::base::text::{Text, is_identifier};
use crate::catalog::Launcher;
use crate::catalog::slurm_options::SlurmCommand;
use crate::kube::expansion::verbatim;
use crate::kube::{Content, Variable, Variables};
use crate::plan::{BatchScript, Call, Flaw, JobSize, Program, Step};

/// The bytes that may be expanded and the variables that may be copied, and how many calls may be within each other.
const BUDGET: usize = 20 << 20;
const MOST_DEPTH: usize = 12;

struct Walker<'w> {
    text: &'w str,
    file: FileId,
    script: &'w mut BatchScript,
    functions: FxHashMap<String, Rc<(CompoundCommand, Rc<Field>)>>,
    budget: usize,
    depth: usize,
}

/// Where a command stands.
#[derive(Clone)]
struct Scene {
    /// The text that it was parsed from.
    source: Rc<Field>,
    step: Option<Rc<Step>>,
    is_conditional: bool,
}

impl Scene {
    fn in_branch(&self) -> Self {
        Self { is_conditional: true, ..self.clone() }
    }

    fn field(&self, word: &ast::Word) -> Field {
        self.source.find(&word.value, word.loc.as_ref().map_or(0, |place| place.start.index))
    }
}

pub fn follow(text: &str, file: FileId, script: &mut BatchScript) {
    let mut shell = Shell::default();
    set_size(&mut shell, &script.size);
    for (variable, option) in [("SLURM_GPUS_PER_NODE", "gpus-per-node"), ("SLURM_GPUS", "gpus")] {
        shell.set_of_slurm(variable, script.options.count(option).map(|count| count.value));
    }
    for name in ["SLURM_NODEID", "SLURM_PROCID", "SLURM_LOCALID"] {
        shell.set_of_slurm(name, Some(0));
    }
    script.is_whole = true;
    let mut walker = Walker { text, file, script, functions: FxHashMap::default(), budget: BUDGET, depth: 0 };
    let source = Field::of_script(syntax::prepared(text));
    walker.read(source, None, false, &mut shell);
    if walker.budget == 0 {
        walker.give_up(walker.script.origin, "it is too long to follow");
    }
}

fn set_size(shell: &mut Shell, size: &JobSize) {
    let [nodes, each, gpus, cores] =
        [size.nodes, size.tasks_per_node, size.gpus_per_node, size.cores_per_task].map(|count| Some(count?.value));
    // What the script leaves out, its user often gives on sbatch's own line.
    let nodes = nodes.filter(|_| size.nodes.is_some_and(|nodes| nodes.span.is_written()));
    let tasks = nodes.zip(each).and_then(|(nodes, each)| nodes.checked_mul(each));
    for (name, value) in [
        ("SLURM_NNODES", nodes),
        ("SLURM_JOB_NUM_NODES", nodes),
        ("SLURM_NTASKS", tasks),
        ("SLURM_NTASKS_PER_NODE", each),
        ("SLURM_GPUS_ON_NODE", gpus),
        ("SLURM_CPUS_PER_TASK", cores),
    ] {
        shell.set_of_slurm(name, value);
    }
}

impl Walker<'_> {
    fn spend(&mut self, amount: usize) -> bool {
        self.budget = self.budget.saturating_sub(amount + 16);
        self.budget > 0
    }

    fn give_up(&mut self, span: Span, problem: &str) {
        self.script.is_whole = false;
        let message = format!("these commands are not checked, since {problem}");
        self.script.flaws.push((Flaw::NotFollowed, Diagnostic::new(Code::Unchecked, span, message)));
    }

    fn span_at(&self, origin: u32) -> Span {
        Field::mark(UNKNOWN, origin).word(self.text, self.file).span
    }

    /// Parses some shell text, and follows it.
    fn read(&mut self, source: Field, step: Option<Rc<Step>>, is_conditional: bool, shell: &mut Shell) {
        if self.depth == MOST_DEPTH || !self.spend(source.text.len()) {
            self.budget = 0;
            return;
        }
        let program = match syntax::program(&source.text) {
            Ok(program) => program,
            Err(unread) => {
                let last = source.text[..unread.offset.min(source.text.len())].trim_end().len().saturating_sub(1);
                let offset = if source.text[last..].trim().len() > 1 { unread.offset } else { last };
                return self.give_up(self.span_at(source.origin(offset)).or(self.script.origin), unread.problem);
            }
        };
        let scene = Scene { source: Rc::new(source), step, is_conditional };
        self.depth += 1;
        for list in &program.complete_commands {
            self.list(list, &scene, shell);
        }
        self.depth -= 1;
    }

    fn list(&mut self, list: &CompoundList, scene: &Scene, shell: &mut Shell) {
        for ast::CompoundListItem(chain, _) in &list.0 {
            for command in &chain.first.seq {
                self.command(command, scene, shell);
            }
            for ast::AndOr::And(pipeline) | ast::AndOr::Or(pipeline) in &chain.additional {
                self.perhaps(shell, |walker, shell| {
                    for command in &pipeline.seq {
                        walker.command(command, &scene.in_branch(), shell);
                    }
                });
            }
        }
    }

    fn copy(&mut self, shell: &Shell) -> Shell {
        if self.spend(shell.variables.len() * 4) { shell.clone() } else { Shell::default() }
    }

    /// Follows what may or may not run.
    fn perhaps(&mut self, shell: &mut Shell, work: impl FnOnce(&mut Self, &mut Shell)) {
        let before = self.copy(shell);
        if self.budget > 0 {
            work(self, shell);
            shell.merge(&before);
        }
    }

    /// A first turn shows which variables change, and a second what runs with those unknown.
    fn repeatedly(&mut self, body: &CompoundList, scene: &Scene, shell: &mut Shell) {
        let found = (self.script.calls.len(), self.script.flaws.len());
        self.perhaps(shell, |walker, shell| walker.list(body, &scene.in_branch(), shell));
        self.script.calls.truncate(found.0);
        self.script.flaws.truncate(found.1);
        self.perhaps(shell, |walker, shell| walker.list(body, &scene.in_branch(), shell));
    }

    fn one_of<'b>(&mut self, bodies: impl Iterator<Item = Option<&'b CompoundList>>, scene: &Scene, shell: &mut Shell) {
        let mut after: Option<Shell> = None;
        for body in bodies {
            let mut own = self.copy(shell);
            if let Some(body) = body {
                self.list(body, &scene.in_branch(), &mut own);
            }
            match &mut after {
                Some(after) => after.merge(&own),
                None => after = Some(own),
            }
        }
        if let Some(after) = after {
            *shell = after;
        }
    }

    fn command(&mut self, command: &ast::Command, scene: &Scene, shell: &mut Shell) {
        match command {
            _ if !self.spend(0) => {}
            ast::Command::Simple(simple) => self.simple(simple, scene, shell),
            ast::Command::Compound(compound, _) => self.compound(compound, scene, shell),
            ast::Command::Function(function) => {
                self.spend(scene.source.text.len().min(4_096));
                self.functions
                    .insert(function.fname.value.clone(), Rc::new((function.body.0.clone(), scene.source.clone())));
            }
            ast::Command::ExtendedTest(..) => {}
        }
    }

    fn compound(&mut self, compound: &CompoundCommand, scene: &Scene, shell: &mut Shell) {
        stacker::maybe_grow(1 << 18, 8 << 20, || match compound {
            CompoundCommand::BraceGroup(group) => self.list(&group.list, scene, shell),
            CompoundCommand::Subshell(inner) => {
                let mut own = self.copy(shell);
                self.list(&inner.list, scene, &mut own);
            }
            CompoundCommand::IfClause(clause) => {
                let others = clause.elses.as_deref().unwrap_or_default();
                self.list(&clause.condition, scene, shell);
                let may_skip_all = others.last().is_none_or(|last| last.condition.is_some());
                let bodies = others.iter().map(|other| &other.body).chain([&clause.then]).map(Some);
                self.one_of(bodies.chain(may_skip_all.then_some(None)), scene, shell);
            }
            CompoundCommand::CaseClause(clause) => {
                self.one_of(clause.cases.iter().map(|case| case.cmd.as_ref()).chain([None]), scene, shell);
            }
            CompoundCommand::ForClause(clause) => {
                forget(&clause.variable_name, shell);
                self.repeatedly(&clause.body.list, scene, shell);
            }
            CompoundCommand::ArithmeticForClause(clause) => {
                clause.initializer.iter().for_each(|start| forget(&start.value, shell));
                self.repeatedly(&clause.body.list, scene, shell);
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.list(&clause.0, &scene.in_branch(), shell);
                self.repeatedly(&clause.1.list, scene, shell);
            }
            CompoundCommand::Arithmetic(arithmetic) if arithmetic.expr.value.contains(['=', '+', '-']) => {
                forget(&arithmetic.expr.value, shell);
            }
            CompoundCommand::Arithmetic(_) | CompoundCommand::Coprocess(_) => {}
        });
    }

    fn simple(&mut self, command: &ast::SimpleCommand, scene: &Scene, shell: &mut Shell) {
        let before = command.prefix.iter().flat_map(|prefix| &prefix.0);
        let after = command.suffix.iter().flat_map(|suffix| &suffix.0);
        let Some(name) = &command.word_or_name else {
            return before.for_each(|item| self.assign(item, false, scene, shell));
        };
        if ["export", "declare", "typeset", "local", "readonly"].contains(&name.value.as_str()) {
            let exports = name.value == "export"
                || after.clone().any(|item| matches!(item, Item::Word(flag) if flag.value == "-x"));
            return after.for_each(|item| self.assign(item, exports, scene, shell));
        }
        let mut fields = shell.words(&scene.field(name));
        let mut input = None;
        for item in after {
            match item {
                Item::Word(word) | Item::AssignmentWord(_, word) if self.budget > 0 => {
                    let more = shell.words(&scene.field(word));
                    self.spend(more.iter().map(|field| field.text.len() + 16).sum());
                    fields.extend(more);
                }
                Item::IoRedirect(IoRedirect::HereDocument(_, document)) => input = Some(document),
                _ => {}
            }
        }
        // Only a shell runs its input, and some scripts hold megabytes of data in theirs.
        let input =
            input.filter(|_| fields.iter().any(|field| commands::sort(&field.text) == Sort::Shell)).map(|document| {
                let text = scene.field(&document.doc);
                if document.requires_expansion { shell.unsplit(&text, syntax::here_document(&text.text)) } else { text }
            });
        if before.clone().any(|item| matches!(item, Item::AssignmentWord(..))) {
            let mut own = self.copy(shell);
            before.for_each(|item| self.assign(item, true, scene, &mut own));
            return self.run(&fields, input, scene, &mut own);
        }
        self.run(&fields, input, scene, shell);
    }

    fn assign(&mut self, item: &Item, exports: bool, scene: &Scene, shell: &mut Shell) {
        let name = match item {
            Item::AssignmentWord(assignment, whole) => self.assignment(assignment, &scene.field(whole), shell),
            Item::Word(word) if exports && is_identifier(&word.value) => {
                if !shell.variables.contains_key(word.value.as_str()) {
                    forget(&word.value, shell);
                }
                word.value.clone()
            }
            _ => return,
        };
        if let Some(variable) = shell.variables.get_mut(name.as_str()) {
            variable.is_exported |= exports;
        }
    }

    /// Gives the name of the variable.
    fn assignment(&mut self, assignment: &ast::Assignment, whole: &Field, shell: &mut Shell) -> String {
        let name = match &assignment.name {
            ast::AssignmentName::VariableName(name) => name,
            ast::AssignmentName::ArrayElementName(name, _) => {
                forget(name, shell);
                return name.clone();
            }
        };
        let old = shell.variables.get(name.as_str()).filter(|_| assignment.append).map(|old| old.elements.to_vec());
        let mut elements = old.unwrap_or_default();
        let mut offset = whole.text.find('=').map_or(0, |at| at + 1);
        match &assignment.value {
            ast::AssignmentValue::Scalar(word) => {
                let value = shell.text(&whole.find(&word.value, offset));
                elements.resize_with(elements.len().max(1), Field::default);
                elements[0].push(&value);
            }
            ast::AssignmentValue::Array(items) => {
                for (_, word) in items.iter().take_while(|_| self.budget > 0).collect::<Vec<_>>() {
                    offset += whole.text.get(offset..).and_then(|rest| rest.find(&word.value)).unwrap_or(0);
                    let written = whole.find(&word.value, offset);
                    let words = shell.words(&written);
                    if items.len() == 1 && words.iter().any(|word| word.text.contains(ALL_HOSTS)) {
                        self.hosts_in_one_element(&written);
                    }
                    if self.spend(words.iter().map(|word| word.text.len() + 16).sum()) {
                        elements.extend(words);
                    }
                    offset += word.value.len();
                }
            }
        }
        self.spend(elements.iter().map(|field| field.text.len() + 16).sum());
        shell.set(name, elements);
        name.clone()
    }

    fn hosts_in_one_element(&mut self, written: &Field) {
        if self.script.size.nodes.is_some_and(|nodes| nodes.value == 1 && nodes.span.is_written()) {
            return;
        }
        let range = written.origin(0) as usize..written.origin(written.text.len()) as usize + 1;
        let own = self.text.get(range.clone()).filter(|own| *own == written.text);
        let span = own.map_or(self.span_at(written.origin(0)), |_| Span::new(self.file, range));
        let message = "the quotes put the names of all nodes into the array's first element";
        let mut warning =
            Diagnostic::new(Code::Doubtful, span, message).help("remove them, so that the names are split");
        if let Some(bare) = own
            .and_then(|own| own.strip_prefix('"')?.strip_suffix('"'))
            .filter(|bare| bare.ends_with(')') || !bare.contains(['"', ' ']))
        {
            warning.set_edits(vec![Spanned::new(bare.into(), span)]);
        }
        self.script.flaws.push((Flaw::HostsInOneElement, warning));
    }

    /// Follows one command, whose words are expanded.
    fn run(&mut self, fields: &[Field], input: Option<Field>, scene: &Scene, shell: &mut Shell) {
        let Some(first) = fields.first().filter(|_| self.depth < MOST_DEPTH) else { return };
        self.depth += 1;
        if let Some(function) = self.functions.get(&first.text).cloned() {
            self.call_function(&function, &fields[1..], scene, shell);
        } else {
            match first.text.as_str() {
                "eval" => self.read(Field::joined(&fields[1..]), scene.step.clone(), scene.is_conditional, shell),
                "read" | "mapfile" | "readarray" | "getopts" | "let" | "unset" => {
                    fields[1..].iter().for_each(|field| forget(&field.text, shell));
                }
                "printf" if fields.len() > 2 && fields[1].text == "-v" => forget(&fields[2].text, shell),
                "shift" => shell.set(ARGUMENTS, vec![Field::mark(UNKNOWN, first.origin(0))]),
                name if commands::sort(name) == Sort::Plain => {}
                _ => self.start(fields, input, scene, shell),
            }
        }
        self.depth -= 1;
    }

    fn call_function(
        &mut self,
        (body, source): &(CompoundCommand, Rc<Field>),
        arguments: &[Field],
        scene: &Scene,
        shell: &mut Shell,
    ) {
        let outer = shell.variables.remove(ARGUMENTS);
        shell.set(ARGUMENTS, arguments.to_vec());
        self.compound(body, &Scene { source: source.clone(), ..scene.clone() }, shell);
        shell.variables.remove(ARGUMENTS);
        shell.variables.extend(outer.map(|outer| (ARGUMENTS.into(), outer)));
    }

    fn start(&mut self, fields: &[Field], input: Option<Field>, scene: &Scene, shell: &mut Shell) {
        let words: Vec<Spanned<Text>> = fields.iter().map(|field| field.word(self.text, self.file)).collect();
        let is_unknown = words[0].value == UNKNOWN_TEXT;
        let program = match commands::sort(&words[0]) {
            Sort::Srun => return self.srun(fields, &words, input, scene, shell),
            Sort::Shell => {
                let flag = words
                    .iter()
                    .position(|word| word.starts_with('-') && !word.starts_with("--") && word.contains('c'));
                let flag = flag.filter(|&at| {
                    words[1..at].iter().all(|word| word.starts_with(['-', '+']) || word.value == "pipefail")
                });
                let Some(text) = flag.and_then(|at| fields.get(at + 1)).cloned().or(input) else {
                    return self.record(Program::Opaque, words, scene, shell);
                };
                let mut own = self.copy(shell).child();
                own.set(ARGUMENTS, flag.and_then(|at| fields.get(at + 3..)).unwrap_or_default().to_vec());
                return self.read(text, scene.step.clone(), scene.is_conditional, &mut own);
            }
            sort if sort == Sort::Wrapper || is_unknown => match commands::behind_wrapper(&words) {
                // A word that is not known may hold an srun.
                Some(_) if is_unknown && scene.step.is_none() => Program::Opaque,
                Some(at) => return self.run(&fields[at..], input, scene, shell),
                None if ["activate", "deactivate", "install", "sync", "pip", "-v"]
                    .iter()
                    .any(|verb| words.get(1).is_some_and(|word| word.value == *verb))
                    || words.len() == 1 && !is_unknown =>
                {
                    return;
                }
                None if words.iter().any(|word| word.ends_with(".py")) && !is_unknown => Program::Worker,
                None => Program::Opaque,
            },
            _ if Launcher::find(&words).is_some() => Program::Launcher,
            Sort::Worker => Program::Worker,
            Sort::Spreader => Program::Spreader,
            _ => Program::Opaque,
        };
        self.record(program, words, scene, shell);
    }

    fn srun(
        &mut self,
        fields: &[Field],
        words: &[Spanned<Text>],
        input: Option<Field>,
        scene: &Scene,
        shell: &mut Shell,
    ) {
        if scene.step.is_some() {
            return self.record(Program::Spreader, words.to_vec(), scene, shell);
        }
        let (options, length) = options::of_srun(&words[1..], &mut self.script.flaws);
        options::check_company(SlurmCommand::Srun, &options, &mut self.script.flaws);
        let size = size::of_step(&options, &self.script.options, &self.script.size);
        let mut own = self.copy(shell).child();
        own.is_task = true;
        set_size(
            &mut own,
            &JobSize {
                nodes: self.script.size.nodes.filter(|all| Some(all.value) == size.nodes.map(|own| own.value)),
                ..size
            },
        );
        own.set_of_slurm("SLURM_STEP_NUM_NODES", size.nodes.map(|nodes| nodes.value));
        for name in ["SLURM_NODEID", "SLURM_PROCID", "SLURM_LOCALID"] {
            own.set_of_slurm(name, None);
        }
        own.set("SLURMD_NODENAME", vec![Field::mark(HOST_OF_TASK, 0)]);
        own.variables.entry("SLURMD_NODENAME".into()).or_default().is_of_slurm = true;
        let step = Some(Rc::new(Step { options, size }));
        self.run(&fields[1 + length..], input, &Scene { step, is_conditional: false, ..scene.clone() }, &mut own);
    }

    fn record(&mut self, program: Program, words: Vec<Spanned<Text>>, scene: &Scene, shell: &Shell) {
        let mut env = Variables::default();
        if program != Program::Opaque && self.spend(shell.variables.len() * 64) {
            for (name, variable) in shell.variables.iter().filter(|(_, own)| own.is_exported && !own.is_of_slurm) {
                let Some(value) = variable.elements.first().filter(|value| value.text.len() < 1_024) else { continue };
                let value = value.word(self.text, self.file);
                let content = Content::Text(Spanned::new(verbatim(&value).into(), value.span));
                env.0.push(Variable { name: Spanned::new(name.clone(), value.span), content });
            }
        }
        self.script.calls.push(Call {
            program,
            words,
            env,
            step: scene.step.clone(),
            is_conditional: scene.is_conditional,
        });
    }
}

/// Makes unknown each variable that a text names.
fn forget(text: &str, shell: &mut Shell) {
    for name in text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|name| is_identifier(name)) {
        let origin = shell.variables.get(name).and_then(|old| old.elements.first()).map_or(0, |old| old.origin(0));
        shell.set(name, vec![Field::mark(UNKNOWN, origin)]);
    }
}
