//! The types of Kubernetes and of the operators, as the standard library lists them.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

/// A line for each type: its name, then `field:type` for each field, with `!` after a required one. `[T]` is a list,
/// `{T}` a map and `(A|B)` a choice. A line that starts with `@` lists the kinds of an apiVersion.
const TYPES: &str =
    concat!(include_str!("../../../stdlib/kubernetes-fields.txt"), include_str!("../../../stdlib/kind-fields.txt"));
const DEMANDS: &str = include_str!("../../../stdlib/kubernetes-values.txt");

static TABLE: LazyLock<FxHashMap<&'static str, Type>> = LazyLock::new(read_table);

pub struct Type {
    pub fields: Vec<Field>,
    pub alternatives: Option<Alternatives>,
}

pub struct Field {
    pub name: &'static str,
    pub type_name: &'static str,
    pub is_required: bool,
    pub demands: Vec<&'static str>,
}

/// Fields that exclude each other.
pub struct Alternatives {
    pub names: Vec<&'static str>,
    pub needs_one: bool,
}

impl Type {
    pub fn named(name: &str) -> Option<&'static Self> {
        TABLE.get(name)
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }
}

/// Whether some type of Kubernetes has a field of this name.
pub fn is_field_anywhere(name: &str) -> bool {
    TABLE.iter().any(|(type_name, known)| !type_name.contains('.') && known.field(name).is_some())
}

/// Each of Kubernetes' own apiVersions that is known here, with its kinds.
pub fn served_kinds() -> impl Iterator<Item = (&'static str, &'static str)> + Clone {
    let lines = TYPES.lines().filter_map(|line| line.strip_prefix('@')?.split_once(' '));
    lines.flat_map(|(version, kinds)| kinds.split(' ').map(move |kind| (version, kind)))
}

fn read_table() -> FxHashMap<&'static str, Type> {
    let mut table = FxHashMap::default();
    for (name, fields) in rows(TYPES) {
        table.insert(name, Type { fields: fields.split(' ').filter_map(read_field).collect(), alternatives: None });
    }
    for (subject, demands) in rows(DEMANDS) {
        let (type_name, field_name) = subject.split_once('.').unwrap_or((subject, ""));
        let known: &mut Type = table.get_mut(type_name).expect("demands are about known types");
        if field_name.is_empty() {
            known.alternatives = Some(read_alternatives(demands, &known.fields));
        } else {
            let field = known.fields.iter_mut().find(|field| field.name == field_name);
            add_demands(field.expect("demands are about known fields"), demands);
        }
    }
    table
}

fn rows(text: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    text.lines().filter(|line| !line.starts_with(['#', '@'])).filter_map(|line| line.split_once(' '))
}

fn read_field(text: &'static str) -> Option<Field> {
    let (name, type_name) = text.split_once(':')?;
    Some(Field { name: name.trim_end_matches('!'), type_name, is_required: name.ends_with('!'), demands: Vec::new() })
}

fn read_alternatives(text: &'static str, fields: &[Field]) -> Alternatives {
    let mut names: Vec<&str> = text.split(' ').skip(1).collect();
    if names == ["*"] {
        names = fields.iter().filter(|field| !field.is_required).map(|field| field.name).collect();
    }
    Alternatives { names, needs_one: text.starts_with("one-of") }
}

fn add_demands(field: &mut Field, demands: &'static str) {
    for demand in demands.split(' ') {
        match demand {
            "required" => field.is_required = true,
            "optional" => field.is_required = false,
            _ if demand.starts_with('(') => field.type_name = demand,
            _ => field.demands.push(demand),
        }
    }
}
