//! A pod's volumes, and where its containers mount them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::files::Bundle;
use crate::base::data::{Data, map};
use crate::base::text::{Text, text};
use crate::base::units::size_text;
use crate::kube::names::{LONGEST_LABEL, to_dns_label};
use crate::kube::{Mount, Source};

#[derive(Default)]
pub struct Volumes {
    pub volumes: Vec<Data>,
    /// The mounts that every container gets.
    pub mounts: Vec<Data>,
    names: FxHashSet<Text>,
}

impl Volumes {
    pub fn new(mounts: &[Mount]) -> Self {
        let mut volumes =
            Self { names: mounts.iter().filter_map(|mount| mount.name.clone()).collect(), ..Self::default() };
        // A kubelet hangs on two volumes of one claim, so mounts of one claim share a volume.
        let mut claims: FxHashMap<&Text, Text> = FxHashMap::default();
        for mount in mounts {
            if let (Source::Claim(claim), Some(name)) = (&mount.source, &mount.name) {
                claims.entry(claim).or_insert(name.clone());
            }
        }
        let mut written: FxHashSet<Text> = FxHashSet::default();
        for mount in mounts {
            let claim = if let Source::Claim(claim) = &mount.source { Some(claim) } else { None };
            let name = mount
                .name
                .clone()
                .or_else(|| claims.get(claim?).cloned())
                .unwrap_or_else(|| volumes.free_name(&mount.path));
            claims.extend(claim.map(|claim| (claim, name.clone())));
            if written.insert(name.clone()) {
                volumes.volumes.push(volume(&name, &mount.source));
            }
            let read_only = mount.read_only.then_some(true);
            volumes.mounts.push(map! {
                "name" => name,
                "mountPath" => &mount.path.value,
                "subPath" => mount.sub_path.clone(),
                "readOnly" => read_only,
            });
        }
        volumes
    }

    fn free_name(&mut self, wanted: &str) -> Text {
        let base =
            Some(to_dns_label(wanted, LONGEST_LABEL - 8)).filter(|base| !base.is_empty()).unwrap_or("volume".into());
        let mut names =
            std::iter::once(Text::from(&base)).chain((self.names.len() + 1..).map(|number| text!("{base}-{number}")));
        names.find(|name| self.names.insert(name.clone())).unwrap_or_default()
    }

    /// Adds the volume of some files, and gives the mount of each. Each is mounted alone, so as not to hide its folder.
    pub fn add_files(&mut self, bundle: &Bundle) -> Vec<Data> {
        let name = self.free_name("files");
        // Executable, so that a script among them can be the command.
        self.volumes
            .push(map! { "name" => &name, "configMap" => map! { "name" => &bundle.name, "defaultMode" => 0o555 } });
        bundle
            .files
            .iter()
            .map(|(path, key, _)| map! { "name" => &name, "mountPath" => path, "subPath" => key, "readOnly" => true })
            .collect()
    }
}

fn volume(name: &Text, source: &Source) -> Data {
    let (kind, details) = match source {
        Source::Claim(claim) => ("persistentVolumeClaim", map! { "claimName" => claim }),
        Source::Host(path) => ("hostPath", map! { "path" => path }),
        Source::Secret(secret) => ("secret", map! { "secretName" => secret }),
        Source::Other => ("emptyDir", Data::Null),
        Source::ConfigMap(config_map) | Source::Companion(config_map) => ("configMap", map! { "name" => config_map }),
        Source::Nfs { server, path } => ("nfs", map! { "server" => server, "path" => path }),
        Source::Bucket { name, options } => {
            let attributes =
                map! { "bucketName" => name, "mountOptions" => (!options.is_empty()).then(|| options.join(",")) };
            ("csi", map! { "driver" => "gcsfuse.csi.storage.gke.io", "volumeAttributes" => attributes })
        }
        Source::Scratch(bytes) => ("emptyDir", map! { "sizeLimit" => size_text(*bytes) }),
        Source::SharedMemory(cap) => ("emptyDir", map! { "medium" => "Memory", "sizeLimit" => cap.map(size_text) }),
    };
    map! { "name" => name, kind => details }
}
