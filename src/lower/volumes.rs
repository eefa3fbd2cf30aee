//! A pod's volumes, and where its containers mount them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::files::Bundle;
use crate::base::data::{Data, map};
use crate::base::text::{Text, text};
use crate::base::units::size_text;
use crate::kube::names::{LONGEST_LABEL, to_dns_label};
use crate::kube::{Mount, Pod, Source};

#[derive(Default)]
pub struct Volumes {
    pub volumes: Vec<Data>,
    /// Those that are written, or that some mount asks for.
    names: FxHashSet<Text>,
    written: FxHashSet<Text>,
    /// A kubelet hangs on two volumes of one claim, so mounts of one claim share a volume.
    claims: FxHashMap<Text, Text>,
    /// Containers that each mount one path of the node at one place share that volume too.
    hosts: FxHashMap<(Text, Text), Text>,
}

impl Volumes {
    pub fn new(pod: &Pod) -> Self {
        let mut volumes = Self::default();
        for mount in pod.mounts.iter().chain(pod.all_containers().flat_map(|container| &container.mounts)) {
            volumes.names.extend(mount.name.clone());
            if let (Source::Claim(claim), Some(name)) = (&mount.source, &mount.name) {
                volumes.claims.entry(claim.clone()).or_insert(name.clone());
            }
        }
        volumes
    }

    /// Adds the volume of a mount unless it is there, and gives the mount as a container has it.
    pub fn add(&mut self, mount: &Mount) -> Data {
        let claim = if let Source::Claim(claim) = &mount.source { Some(claim) } else { None };
        let host =
            if let Source::Host(host) = &mount.source { Some((host.clone(), mount.path.value.clone())) } else { None };
        let shared =
            claim.and_then(|claim| self.claims.get(claim)).or(host.as_ref().and_then(|host| self.hosts.get(host)));
        let name = mount.name.as_ref().or(shared).cloned().unwrap_or_else(|| self.free_name(&mount.path));
        self.claims.extend(claim.map(|claim| (claim.clone(), name.clone())));
        self.hosts.extend(host.map(|host| (host, name.clone())));
        if self.written.insert(name.clone()) {
            self.volumes.push(volume(&name, mount));
        }
        let read_only = mount.read_only.then_some(true);
        map! {
            "name" => name,
            "mountPath" => &mount.path.value,
            "subPath" => mount.sub_path.clone(),
            "readOnly" => read_only,
        }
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

fn volume(name: &Text, Mount { source, host_type, mode, .. }: &Mount) -> Data {
    let (kind, details) = match source {
        Source::Claim(claim) => ("persistentVolumeClaim", map! { "claimName" => claim }),
        Source::Host(path) => ("hostPath", map! { "path" => path, "type" => host_type.clone() }),
        Source::Secret(secret) => ("secret", map! { "secretName" => secret, "defaultMode" => *mode }),
        Source::Other | Source::Empty => ("emptyDir", Data::Map(Vec::new())),
        Source::ConfigMap(config_map) | Source::Companion(config_map) => {
            ("configMap", map! { "name" => config_map, "defaultMode" => *mode })
        }
        Source::Nfs { server, path } => ("nfs", map! { "server" => server, "path" => path }),
        Source::Bucket { name, options } => {
            let attributes =
                map! { "bucketName" => name, "mountOptions" => (!options.is_empty()).then(|| options.join(",")) };
            ("csi", map! { "driver" => "gcsfuse.csi.storage.gke.io", "volumeAttributes" => attributes })
        }
        Source::Scratch(bytes) => ("emptyDir", map! { "sizeLimit" => size_text(*bytes) }),
        Source::SharedMemory(cap) => ("emptyDir", map! { "medium" => "Memory", "sizeLimit" => cap.map(size_text) }),
    };
    Data::Map(vec![("name".into(), name.into()), (kind.into(), details)])
}
