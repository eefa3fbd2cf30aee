//! Whose a run is.

use crate::base::text::{Text, digest};
use crate::kube::names::is_label_value;

/// Accounts that many people use, by the defaults of clouds and installers.
const SHARED_ACCOUNTS: [&str; 8] =
    ["root", "admin", "ubuntu", "ec2-user", "azureuser", "kubernetes-admin", "masterclient", "clusterUser"];

/// The account as a label's value, with the local user and host where it is shared or not known.
pub fn name(account: Option<&str>, is_shared: bool) -> Text {
    let full = match account {
        Some(account) if !is_shared && !SHARED_ACCOUNTS.contains(&account) => account.to_owned(),
        Some(account) => format!("{}.{}", local(), account),
        None => local(),
    };
    if is_label_value(&full) {
        return full.into();
    }
    let plain = |c: char| if c.is_ascii_alphanumeric() || "-.".contains(c) { c } else { '_' };
    let readable: String = full.chars().skip_while(|c| !c.is_ascii_alphanumeric()).map(plain).take(54).collect();
    // Two names may be alike in all that a label can hold.
    format!("{readable}-{}", digest([full.as_str()], 8)).trim_start_matches('-').into()
}

fn local() -> String {
    let user = ["USER", "LOGNAME", "USERNAME"].into_iter().find_map(|name| std::env::var(name).ok());
    let host = gethostname::gethostname();
    // The domain of a laptop changes with its network.
    let host = host.to_string_lossy().split('.').next().unwrap_or_default().to_owned();
    format!("{}.{host}", user.unwrap_or("user".into()))
}
