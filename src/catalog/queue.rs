//! A Kueue queue that a cluster declares.

use super::{Cluster, Pool};
use crate::base::data::lookup;
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::source::Span;
use crate::base::text::{Text, shown};
use crate::kube::names::{check_dns_label, check_label_value, check_object_name};
use crate::lang::schema::{BlockSpec, Form, INT32, Map, Record, Type, keys};

keys! {
    static FIELDS;
    NAMESPACE: Text = "namespace", Form::TEXT, "The namespace whose workloads may use it. Default \"default\".";
    QUOTA: Map = "quota", Form::map(&Type::Int(0, INT32)),
        "Chips that it may hold at once, by pool; for a CPU pool, cores. By default all of every pool.";
}

pub static BLOCK: BlockSpec =
    BlockSpec { keyword: "queue", name: Some("name"), doc: "A Kueue queue.", fields: &[FIELDS], ..BlockSpec::EMPTY };

#[derive(Debug)]
pub struct Queue {
    pub name: Text,
    pub span: Span,
    pub namespace: Option<Text>,
    /// By pool. `None` is all of every pool.
    pub quota: Option<Vec<(Text, u64)>>,
}

impl Queue {
    pub(super) fn read(record: &Record, cluster: &Cluster, report: &Reporter) -> Self {
        let name = &record.name;
        if !cluster.is_slurm() {
            report.check(check_object_name(name, "a queue").and_then(|()| check_label_value(name, name.span)));
        }
        if let Some(namespace) = record.get(NAMESPACE) {
            report.check(check_dns_label(&namespace, "a namespace"));
        }
        let pools = cluster.pools.iter().map(|pool| pool.name.as_str());
        let mut quota = Vec::new();
        for (pool, entry) in record.entries(QUOTA) {
            if !pools.clone().any(|known| known == pool) {
                let message = format!("cluster `{}` has no pool {}", cluster.name, shown(pool));
                report.push(Diagnostic::new(Code::Queue, entry.key, message).suggest_string(pool, pools.clone()));
            }
            quota.extend(entry.value.as_amount().map(|amount| (pool.clone(), amount)));
        }
        let quota = record.raw(QUOTA).map(|_| quota);
        Self { name: name.value.clone(), span: name.span, namespace: record.value(NAMESPACE), quota }
    }
    /// The chips of a pool, or the cores of a CPU pool, that it may hold. `None` is all that there are.
    pub fn quota_of(&self, pool: &Pool) -> Option<u64> {
        let listed = lookup(self.quota.as_ref()?, &pool.name).copied();
        listed.or((!pool.chip.is_cpu()).then_some(0))
    }
}
