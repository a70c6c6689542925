//! The account that we are logged in as.

use serde_json::Value;

use super::Client;
use super::answer::{Answer, PASSWORD_CHANGE_REQUIRED, path_of};
use crate::model::json::Walk;

const MOST_ACCOUNTS: usize = 64;

impl Client<'_> {
    /// A BMC that insists on a new password shows little else, and names the account in its refusal.
    pub async fn own_account(&self, root: &Value, user: &str) -> Result<String, String> {
        let link = |body: &Value, key: &str, usual: &str| {
            body[key]["@odata.id"].as_str().unwrap_or(usual).to_owned()
        };
        let service = self
            .fetch(&link(root, "AccountService", "/redfish/v1/AccountService"))
            .await?;
        let accounts = self
            .fetch(&link(
                &service.body,
                "Accounts",
                "/redfish/v1/AccountService/Accounts",
            ))
            .await?;
        if let Some(named) = [&service, &accounts].into_iter().find_map(named_account) {
            return Ok(named);
        }
        let members = accounts.body["Members"].items().iter().take(MOST_ACCOUNTS);
        for path in members.filter_map(|member| member["@odata.id"].as_str()) {
            let account = self.fetch(path).await?;
            if let Some(own) =
                named_account(&account).or((account.body["UserName"] == user).then(|| path.into()))
            {
                return Ok(own);
            }
        }
        Err(format!("the BMC lists no account of its own named {user}"))
    }

    async fn fetch(&self, path: &str) -> Result<Answer, String> {
        let (answer, _) = self
            .session
            .get(path)
            .await
            .map_err(|failure| failure.detail)?;
        answer.map_err(|no_answer| no_answer.to_string())
    }
}

fn named_account(answer: &Answer) -> Option<String> {
    let message = answer.messages().find(|message| {
        message["MessageId"]
            .as_str()
            .is_some_and(|id| id.ends_with(PASSWORD_CHANGE_REQUIRED))
    })?;
    path_of(message["MessageArgs"][0].as_str()?)
        .filter(|path| path.to_lowercase().contains("/accounts/"))
}
