//! Enums that users choose from by name.

pub trait Named: Copy + 'static {
    const ALL: &[Self];

    fn name(self) -> &'static str;

    fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|choice| choice.name() == name)
    }

    fn names() -> Vec<&'static str> {
        Self::ALL.iter().map(|choice| choice.name()).collect()
    }
}

/// Declares a [`Named`] enum, whose default is its first choice.
macro_rules! choices {
    ($(#[$doc:meta])* pub enum $name:ident { $($choice:ident = $written:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { $($choice),+ }

        impl $crate::base::choice::Named for $name {
            const ALL: &[Self] = &[$(Self::$choice),+];

            fn name(self) -> &'static str {
                match self { $(Self::$choice => $written),+ }
            }
        }

        impl Default for $name {
            fn default() -> Self {
                <Self as $crate::base::choice::Named>::ALL[0]
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str($crate::base::choice::Named::name(*self))
            }
        }
    };
}
pub(crate) use choices;
