//! How chips are handed out: by a device plugin, through claims, or by HAMi.

use super::{Chip, Platform, Share};
use crate::base::choice::choices;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, text};
use crate::base::units::{MIB, gib, size_text};
use crate::kube::{Claim, ClaimedChips};

choices! {
    pub enum Allocation { Plugin = "plugin", Dra = "dra", Hami = "hami" }
}

/// HAMi lets at most this many pods share one chip, unless its owner says otherwise.
pub const HAMI_TENANTS: u64 = 10;

/// The names of a chip outside its own device plugin. keys.rs describes them.
#[derive(Debug, Default)]
pub struct OtherNames {
    pub device_class: Option<Text>,
    pub share_class: Option<Text>,
    pub device_model: Option<Text>,
    pub device_group: Option<Text>,
    pub hami_resource: Option<Text>,
    pub hami_memory: Option<Text>,
    pub ray_resource: Option<Text>,
}

impl Chip {
    pub fn check_allocation(&self, allocation: Allocation, span: Span) -> Result<(), Diagnostic> {
        let (name, what) = match allocation {
            Allocation::Plugin => return Ok(()),
            Allocation::Dra => (&self.other_names.device_class, "no DRA driver is known"),
            Allocation::Hami => (&self.other_names.hami_memory, "no resource of HAMi's is known"),
        };
        if name.is_some() || self.is_cpu() {
            return Ok(());
        }
        let help = "use `allocation = \"plugin\"`, or give the accelerator its `device_class` or `hami_memory`";
        Err(Diagnostic::new(Code::Unsupported, span, format!("{what} for {}", self.name)).help(help))
    }

    /// A part of so many bytes of each chip, which only HAMi hands out.
    pub fn sized_share(&self, size: Spanned<u64>, allocation: Allocation) -> Result<Share, Diagnostic> {
        let refuse = |message: String, help: &str| Err(Diagnostic::new(Code::Share, size.span, message).help(help));
        let mebibytes = size.div_ceil(MIB);
        if allocation != Allocation::Hami {
            return refuse(
                "only HAMi hands out a part of a chip by its size".into(),
                "add `allocation = \"hami\"`, or name a profile",
            );
        }
        if size.value < MIB {
            return refuse("this part is too small to run anything".into(), "give it a unit, such as Gi");
        }
        if let Some(whole) = self.memory.filter(|&whole| whole < size.value) {
            return refuse(
                format!("a {} has only {}", self.name, gib(whole as f64)),
                "ask for less, or remove `share` to get whole chips",
            );
        }
        Ok(Share {
            name: size_text(mebibytes * MIB),
            resource: self.other_names.hami_resource.clone().unwrap_or(self.resource.clone()),
            memory: Some(mebibytes * MIB),
            per_chip: self.memory.map(|whole| (whole / (mebibytes * MIB)).clamp(1, HAMI_TENANTS)),
            is_sized: true,
        })
    }

    /// The names that its driver gives it, with hyphens for spaces.
    pub fn products(&self) -> impl Iterator<Item = &Text> {
        let terms = self.labels_on(Platform::generic()).filter(|_| self.other_names.device_model.is_some());
        terms
            .into_iter()
            .flatten()
            .flatten()
            .filter(|(key, _)| key.ends_with(".product"))
            .flat_map(|(_, values)| values)
    }

    /// The claim for the chips of one pod. It compares whole names, since `H20` is a part of `H200`.
    pub fn claim(&self, count: Spanned<u64>, share: Option<&Share>) -> Option<Claim> {
        let names = &self.other_names;
        let driver = names.device_class.as_ref()?;
        let class = names.share_class.as_ref().filter(|_| share.is_some()).unwrap_or(driver);
        let mut claim = Claim::of_class("chips".into(), class.clone(), count.value);
        claim.chips = Some(ClaimedChips::alone(class, count));
        let products: Vec<String> = self.products().map(|product| format!("'{product}'")).collect();
        if let Some(model) = names.device_model.as_ref().filter(|_| !products.is_empty()) {
            claim
                .selectors
                .push(text!("device.attributes['{driver}'].{model}.replace(' ', '-') in [{}]", products.join(", ")));
        }
        claim.selectors.extend(share.map(|share| text!("device.attributes['{driver}'].profile == '{}'", share.name)));
        let group = names.device_group.as_ref().filter(|_| count.value > 1);
        claim.shared_attribute = group.map(|name| name.replace('N', &count.value.to_string()).into());
        Some(claim)
    }
}
