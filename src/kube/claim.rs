//! Devices that a pod claims through dynamic resource allocation.

use crate::base::source::Spanned;
use crate::base::text::{Text, digest, text};

#[derive(Clone, Debug, Default)]
pub struct Claim {
    /// What the pod calls it.
    pub name: Text,
    /// The template, if a driver makes it. Otherwise accelc writes one from the other fields.
    pub template: Option<Text>,
    pub class: Text,
    pub count: u64,
    /// Expressions in CEL, which each device must meet.
    pub selectors: Vec<Text>,
    /// An attribute that all its devices must have the same value of.
    pub shared_attribute: Option<Text>,
    /// The accelerators among its devices, if it is known to have any.
    pub chips: Option<ClaimedChips>,
}

#[derive(Clone, Debug)]
pub struct ClaimedChips {
    pub class: Spanned<Text>,
    pub count: Spanned<u64>,
    /// The claim has no other device, such as a network card.
    pub are_alone: bool,
}

impl ClaimedChips {
    pub fn alone(class: &Text, count: Spanned<u64>) -> Self {
        Self { class: Spanned::new(class.clone(), count.span), count, are_alone: true }
    }
}

impl Claim {
    pub fn of_class(name: Text, class: Text, count: u64) -> Self {
        Self { name, class, count, ..Self::default() }
    }

    /// A template cannot be changed, so its name follows from its content.
    pub fn template_name(&self, owner: &str) -> Text {
        let count = self.count.to_string();
        let content = [self.class.as_str(), &count]
            .into_iter()
            .chain(self.selectors.iter().chain(&self.shared_attribute).map(Text::as_str));
        self.template.clone().unwrap_or_else(|| text!("{owner}-{}-{}", self.name, digest(content, 10)))
    }
}
