//! What the owner of each cluster applies.

use indexmap::IndexMap;

use super::{Project, read_back};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::Text;
use crate::emit;
use crate::lower::infra::{self, Demands};
use crate::rules::Objects;

/// The files of one cluster, each with its name.
pub struct ClusterFiles {
    pub cluster: Text,
    pub manifests: Vec<(String, String)>,
    pub networks: Option<String>,
    /// REST bodies for Google's APIs, and a script that does the same.
    pub bodies: Vec<(String, String)>,
    pub script: Option<String>,
}

impl Project<'_, '_> {
    pub fn infra(&self) -> Vec<ClusterFiles> {
        let (report, mut demands) = (self.report(), IndexMap::<Text, Demands>::new());
        // A workload that cannot be built is `build`'s to report: the cluster that it needs may be the one to be made.
        report.capture(|| {
            self.check(|_, workload| {
                if let Some(cluster) = &workload.cluster {
                    let objects = read_back::objects(&workload);
                    let sets = read_back::pod_sets(&workload, &Objects::new(&objects), self.catalog, &self.modules[0]);
                    demands.entry(cluster.name.clone()).or_default().add(&workload, &sets);
                }
            });
        });
        self.check_flags();
        let mut all: Vec<ClusterFiles> = Vec::new();
        for cluster in self.clusters() {
            if all.iter().any(|files| files.cluster == cluster.name) {
                let error =
                    Diagnostic::general(Code::Collision, format!("two files declare a cluster `{}`", cluster.name));
                report.push(error.help("declare it once, and import that file").at_any(cluster.span));
            }
            let lowered = infra::lower(&cluster, demands.entry(cluster.name.clone()).or_default(), report);
            let manifests =
                lowered.manifests.into_iter().map(|(name, part)| (format!("{name}.yaml"), emit::render(part)));
            all.push(ClusterFiles {
                cluster: cluster.name.clone(),
                manifests: manifests.collect(),
                bodies: lowered.bodies.into_iter().map(|(name, body)| (name.into(), emit::render_json(body))).collect(),
                networks: lowered.networks.map(emit::render),
                script: lowered.script.map(emit::render),
            });
        }
        if all.is_empty() && !report.has_errors() {
            let error = Diagnostic::general(Code::MissingField, "these files declare no cluster");
            report.push(error.help("describe one in a `cluster` block; docs/clusters.md shows how"));
        }
        all
    }
}
