//! Finds the account that we are logged in as, so that its password can be changed.

use serde_json::Value;

use super::answer::{Answer, PASSWORD_CHANGE_REQUIRED, path_of};
use super::client::Client;
use crate::model::json::Walk;

/// Each account costs a request, so no more than this many are examined.
const MAX_ACCOUNTS: usize = 64;
const STANDARD_SERVICE_PATH: &str = "/redfish/v1/AccountService";
const STANDARD_ACCOUNTS_PATH: &str = "/redfish/v1/AccountService/Accounts";

impl Client<'_> {
    /// The path of the account named `user`, on the BMC whose service root is `root`.
    ///
    /// A BMC that demands a new password refuses most reads, but names the account in its refusal,
    /// so every answer is also searched for such a refusal.
    pub async fn own_account(&self, root: &Value, user: &str) -> Result<String, String> {
        let service_path = root["AccountService"]["@odata.id"]
            .as_str()
            .unwrap_or(STANDARD_SERVICE_PATH);
        let service = self.fetch(service_path).await?;
        let accounts_path = service.body["Accounts"]["@odata.id"]
            .as_str()
            .unwrap_or(STANDARD_ACCOUNTS_PATH);
        let accounts = self.fetch(accounts_path).await?;
        for answer in [&service, &accounts] {
            if let Some(path) = account_in_refusal(answer) {
                return Ok(path);
            }
        }

        for member in accounts.body["Members"].items().iter().take(MAX_ACCOUNTS) {
            let Some(path) = member["@odata.id"].as_str() else {
                continue;
            };
            let account = self.fetch(path).await?;
            if let Some(own_path) = account_in_refusal(&account) {
                return Ok(own_path);
            }
            if account.body["UserName"] == user {
                return Ok(path.to_owned());
            }
        }
        Err(format!("the BMC lists no account of its own named {user}"))
    }

    /// Reads a resource that does not become evidence, and returns the answer whatever its status.
    async fn fetch(&self, path: &str) -> Result<Answer, String> {
        match self.session.get(path).await {
            Ok(attempt) => attempt.result.map_err(|no_answer| no_answer.to_string()),
            Err(failure) => Err(failure.detail),
        }
    }
}

/// The path of the account that `answer` names, if the answer demands a new password.
fn account_in_refusal(answer: &Answer) -> Option<String> {
    let demand = answer.messages().find(|message| {
        let id = message["MessageId"].as_str();
        id.is_some_and(|id| id.ends_with(PASSWORD_CHANGE_REQUIRED))
    })?;
    let link = demand["MessageArgs"][0].as_str()?;
    path_of(link).filter(|path| path.to_lowercase().contains("/accounts/"))
}
