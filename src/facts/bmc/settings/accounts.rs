//! Reads a BMC's local accounts.

use super::reader::SettingsReader;
use crate::facts::bmc::resource::{Resource, service_path};
use crate::facts::json::Lenient;
use crate::model::evidence::REDACTED;
use crate::model::reading::{Listing, Reading, Unread};

const USE_AN_ADMINISTRATOR: &str =
    "give bringup an account that may manage users, or check the accounts by hand and waive this";

/// One local account.
#[derive(Debug)]
pub struct Account {
    pub path: String,
    pub name: String,
    pub role: Option<String>,
    /// False only if the BMC says so. iLO 5 gives its accounts no such state, and all can log in.
    pub is_enabled: bool,
}

impl<'a> SettingsReader<'_, 'a> {
    /// The accounts. The list has a gap if the BMC may be showing only some of them.
    pub fn accounts(&self) -> Listing<Account> {
        let path = match self.accounts_path() {
            Ok(path) => path,
            Err(unread) => return Listing::unread(unread),
        };
        let members = self.tree.members_at(path, &["UserName", "Enabled"]);
        let mut accounts = members.flat_map(|member| Listing::optional(account(member)));
        if matches!(self.tree.status_of(path), Some(401 | 403)) {
            for gap in &mut accounts.gaps {
                gap.remedy = Some(USE_AN_ADMINISTRATOR.into());
            }
        }
        if accounts.gaps.is_empty() {
            accounts.gaps.extend(doubt_about(&accounts.items));
        }
        accounts
    }

    fn accounts_path(&self) -> Reading<&'a str> {
        let service_path = service_path(self.root, "AccountService");
        let not_offered = || {
            let unread = Unread::new("the BMC does not list its accounts").never_offered();
            unread.remedy("check them by hand, and waive this or remove `bmc.accounts`")
        };
        if self.tree.is_not_found(&service_path) {
            return Err(not_offered());
        }
        let service = self.tree.get(&service_path)?;
        let path = self.tree.served_link(service, "Accounts");
        path.ok_or_else(not_offered)
    }
}

/// The account in a member of the collection. `None` for an empty slot, of which Dell has many.
fn account(member: Resource<'_>) -> Option<Reading<Account>> {
    let enabled = member["Enabled"].flag();
    let unread = |fault: &str| {
        let unread = Unread::new(format!("{} {fault}", member.path));
        Some(Err(unread.remedy("look at that account by hand")))
    };
    // A name such as `unknown` is no placeholder here.
    let name = match member["UserName"].as_str().map(str::trim) {
        Some("") => return None,
        Some(name) if name.contains(REDACTED) => {
            return unread("has a name that holds the password, and so was not saved");
        }
        Some(name) => name,
        None if enabled == Some(false) => return None,
        None => return unread("gives no user name"),
    };
    Some(Ok(Account {
        path: member.path.into(),
        name: name.into(),
        role: member.text("RoleId"),
        is_enabled: enabled != Some(false),
    }))
}

/// Why a list that was read in full may still lack accounts. To a user who may not manage the
/// others, OpenBMC lists only that user's own, and gives no sign of it.
fn doubt_about(accounts: &[Account]) -> Option<Unread> {
    let is_lesser = |role: &str| !role.eq_ignore_ascii_case("Administrator");
    let why = match accounts {
        [] => "the BMC lists no account at all",
        [only] if only.role.as_deref().is_some_and(is_lesser) => {
            "the BMC lists one account, which is no administrator, and so may be hiding the others"
        }
        _ => return None,
    };
    Some(Unread::new(why).remedy(USE_AN_ADMINISTRATOR))
}
