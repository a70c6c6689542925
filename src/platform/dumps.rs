//! Defines what a dialect file can say about a BMC's diagnostic dumps.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::model::name::Name;

/// How to get one kind of dump from a BMC. It is used only if the BMC shows the service.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DumpRecipe {
    /// What the dump is called in a bundle. Of recipes with one name, the first that fits is used.
    #[schemars(with = "String")]
    pub name: Name,
    /// What it is, in words for the plan.
    pub description: String,
    /// The resource that has the service: `{manager}`, `{system}`, or a path.
    pub owner: String,
    /// How the owner leads to the service.
    pub service: DumpService,
    /// The service's action that makes the dump.
    #[serde(default = "standard_action")]
    pub action: String,
    /// The parameters to post. The recipe does not fit a BMC that rules one of the values out.
    #[serde(default)]
    pub body: Map<String, Value>,
    /// The service's link to the collection in which new dumps appear.
    #[serde(default = "standard_entries")]
    pub entries: String,
    /// Where the dump's file is found.
    #[serde(default)]
    pub file: DumpFile,
    /// What the operator should know, and should try if the BMC refuses.
    #[serde(default)]
    pub advice: Option<String>,
}

/// The way from a resource to its service for dumps.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum DumpService {
    /// The first of its `LogServices` whose id fits this pattern, and that has the action.
    Log(String),
    /// The link at this JSON pointer.
    Link(String),
}

/// Where a dump's file is found.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum DumpFile {
    /// At the `AdditionalDataURI` of the new log entry.
    #[default]
    Entry,
    /// At the `Location` header that the finished task is served with.
    Location,
    /// At this path below the service, once the task has finished.
    Below(String),
    /// At the link that the service gives at this JSON pointer. Nothing is posted.
    Ready(String),
}

fn standard_action() -> String {
    "#LogService.CollectDiagnosticData".into()
}

fn standard_entries() -> String {
    "Entries".into()
}
