//! The name under which runs, journals and notes record the person who runs bringup.

use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use crate::model::text::printable;

const ROOT: &str = "root";

/// The person who runs bringup, as `user@host`. Under sudo, that is the user who ran sudo.
pub fn operator_name() -> String {
    static NAME: LazyLock<String> = LazyLock::new(|| {
        let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or("unknown".into());
        let sudo_user = env::var("SUDO_USER").ok();
        let name = describe(&account(), sudo_user.as_deref(), host.trim());
        printable(&name).to_string()
    });
    NAME.clone()
}

/// The name of the account that the process runs as. `id` knows the accounts of a directory
/// service too, whereas `$USER` may be left over from another account.
fn account() -> String {
    let output = Command::new("/usr/bin/id").arg("-un").output();
    let printed = output.map(|output| output.stdout).unwrap_or_default();
    match String::from_utf8_lossy(&printed).trim() {
        "" => env::var("USER").unwrap_or("unknown".into()),
        name => name.into(),
    }
}

/// Anyone can set `$SUDO_USER`, so an account other than root is always named too.
fn describe(account: &str, sudo_user: Option<&str>, host: &str) -> String {
    match sudo_user {
        None | Some("" | ROOT) => format!("{account}@{host}"),
        Some(person) if account == ROOT || account == person => format!("{person}@{host}"),
        Some(person) => format!("{person}@{host} (as {account})"),
    }
}

#[cfg(test)]
mod tests {
    use super::describe;

    #[test]
    fn the_person_is_named_through_sudo() {
        assert_eq!(describe("lead", None, "jump"), "lead@jump");
        assert_eq!(describe("root", Some("lead"), "jump"), "lead@jump");
        assert_eq!(describe("lead", Some("root"), "jump"), "lead@jump");
        assert_eq!(describe("ops", Some("lead"), "jump"), "lead@jump (as ops)");
    }
}
