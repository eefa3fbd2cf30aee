//! The files of a pod, as a ConfigMap.

use rustc_hash::FxHashSet;

use crate::base::text::{Text, digest, text};
use crate::kube::{Pair, Pod};

/// Its name follows from its content, so a change makes new pods rather than altering running ones.
pub struct Bundle {
    pub name: Text,
    /// Each file's path, key and content.
    pub files: Vec<(Text, Text, Text)>,
}

impl Bundle {
    /// The pod's own files come first, then each container's.
    pub fn of(owner: &str, pod: &Pod) -> Option<Self> {
        let files = pod.files.iter().chain(pod.helpers.iter().flat_map(|helper| &helper.files));
        let mut taken: FxHashSet<Text> = FxHashSet::default();
        let entry = |(index, Pair { key: path, value: content }): (usize, &Pair)| {
            let safe = |c: char| if c.is_ascii_alphanumeric() || "-_.".contains(c) { c } else { '_' };
            let base: String = path
                .rsplit('/')
                .next()
                .unwrap_or_default()
                .trim_start_matches('.')
                .chars()
                .take(200)
                .map(safe)
                .collect();
            let mut keys =
                std::iter::once(Text::from(&base)).chain((index + 1..).map(|number| text!("{number}-{base}")));
            let key = keys.find(|key| !key.is_empty() && taken.insert(key.clone())).unwrap_or_default();
            (path.value.clone(), key, content.value.clone())
        };
        let files: Vec<_> = files.enumerate().map(entry).collect();
        let hash = || digest(files.iter().flat_map(|(_, key, content)| [key.as_str(), content]), 10);
        (!files.is_empty()).then(|| text!("{owner}-files-{}", hash())).map(|name| Self { name, files })
    }
}
