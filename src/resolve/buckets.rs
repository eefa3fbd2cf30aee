//! Buckets as volumes. A pod names one of Cloud Storage itself, and one of S3 only through a claim.

use super::part::Part;
use crate::base::data::{Data, map};
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::source::Spanned;
use crate::base::text::{Text, digest, text};
use crate::base::value::Value;
use crate::catalog::{Platform, mount};
use crate::kube::names::{VOLUME_CLAIM, to_dns_label};
use crate::kube::{Patch, Source};
use crate::lang::schema::Record;

/// Kubernetes wants a size, which the driver ignores.
const ANY_SIZE: &str = "1Gi";

/// The bucket and the folder in it, if the address is in this scheme.
fn parts<'t>(address: &'t str, scheme: &str) -> Option<(&'t str, Option<&'t str>)> {
    let place = address.strip_prefix(scheme)?.trim_end_matches('/');
    let (name, folder) = place.split_once('/').map_or((place, None), |(name, folder)| (name, Some(folder)));
    (!name.is_empty()).then_some((name, folder))
}

pub fn source(address: &Spanned<Text>, block: &Record, platform: Option<Platform>) -> Result<Source, Diagnostic> {
    if let Some(bucket) = S3Bucket::of(block) {
        return Ok(Source::Claim(bucket.claim_name()));
    }
    let Some((name, folder)) = parts(address, "gs://") else {
        let error =
            Diagnostic::new(Code::InvalidValue, address.span, "`bucket` is written \"gs://name\" or \"s3://name\"");
        return Err(error.help("for another store, mount its claim with `pvc`"));
    };
    if let Some(platform) = platform.filter(|platform| !platform.mounts_buckets) {
        let message = format!("a bucket of Cloud Storage is mounted by GKE's driver, and this is {platform}");
        return Err(Diagnostic::new(Code::Platform, address.span, message).help("mount a claim with `pvc`"));
    }
    let mut options = block.texts(mount::OPTIONS);
    options.extend(folder.map(|folder| text!("only-dir={folder}")));
    Ok(Source::Bucket { name: name.into(), options })
}

pub fn is_in_s3(block: &Record) -> bool {
    S3Bucket::of(block).is_some()
}

/// The volume and the claim of each bucket of S3. Like the user's `objects`, several workloads may share them.
pub fn objects(parts: &[Part<'_>], namespace: Option<&Text>, report: &Reporter) -> Vec<Patch> {
    let on_kubernetes = parts.iter().filter(|part| !part.is_on_slurm());
    let holders = on_kubernetes.flat_map(|part| std::iter::once(&part.record).chain(&part.record.blocks));
    let mut objects = Vec::new();
    for block in holders.flat_map(|holder| holder.blocks(&mount::BLOCK)) {
        let Some(bucket) = S3Bucket::of(block) else { continue };
        let Some(namespace) = namespace else {
            let message = "a bucket of S3 is reserved for one namespace, and this workload names none";
            let help = "add `namespace = \"…\"`, or pass `--namespace`";
            report.push(Diagnostic::new(Code::MissingField, block.at(mount::BUCKET), message).help(help));
            break;
        };
        let own = bucket.objects(namespace);
        if !objects.contains(&own[0]) {
            objects.extend(own);
        }
    }
    objects.iter().filter_map(|object| Patch::new(&Value::from(object)).ok()).collect()
}

/// As Mountpoint's driver takes it (awslabs/mountpoint-s3-csi-driver at 57c6bed, docs/CONFIGURATION.md).
struct S3Bucket {
    name: Text,
    options: Vec<Text>,
}

impl S3Bucket {
    fn of(block: &Record) -> Option<Self> {
        let address = block.value(mount::BUCKET)?;
        let (name, folder) = parts(&address, "s3://")?;
        let mut options = block.texts(mount::OPTIONS);
        options.extend(folder.map(|folder| text!("prefix={folder}/")));
        // Without one of these, only root could open it.
        if !options.iter().any(|option| matches!(option.trim_start_matches('-'), "allow-other" | "allow-root")) {
            options.push("allow-other".into());
        }
        Some(Self { name: name.into(), options })
    }

    /// A volume cannot be changed, so the name follows from its content.
    fn claim_name(&self) -> Text {
        let content = std::iter::once(&self.name).chain(&self.options).map(Text::as_str);
        text!("{}-{}", to_dns_label(&format!("s3-{}", self.name), 40), digest(content, 10))
    }

    fn objects(&self, namespace: &Text) -> [Data; 2] {
        let claim = self.claim_name();
        let volume = text!("{claim}-{namespace}");
        let modes = vec![Data::from("ReadWriteMany")];
        let size = map! { "storage" => ANY_SIZE };
        let attributes = map! { "bucketName" => &self.name };
        let of_volume = map! {
            "accessModes" => modes.clone(),
            "capacity" => size.clone(),
            "claimRef" => map! { "namespace" => namespace, "name" => &claim },
            "mountOptions" => self.options.clone(),
            "csi" => map! { "driver" => "s3.csi.aws.com", "volumeHandle" => &volume, "volumeAttributes" => attributes },
        };
        let mut of_claim =
            map! { "accessModes" => modes, "resources" => map! { "requests" => size }, "volumeName" => &volume };
        // Without the empty name, the claim would get the cluster's default class, and not bind.
        of_claim.set("storageClassName", "");
        [object("PersistentVolume", &volume, of_volume), object(VOLUME_CLAIM, &claim, of_claim)]
    }
}

fn object(kind: &str, name: &Text, spec: Data) -> Data {
    map! { "apiVersion" => "v1", "kind" => kind, "metadata" => map! { "name" => name }, "spec" => spec }
}
