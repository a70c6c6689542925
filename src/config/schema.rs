//! JSON Schemas of the input files, for editors. They know the keys and their shapes; the loaders know the rest.

use std::borrow::Cow;
use std::fmt;

use clap::ValueEnum;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::access::{Password, Trust, WrittenPassword, WrittenTrust};
use super::pin::Pin;
use super::ports::LinkLayer;
use super::provision::Arch;
use super::yaml::{Optional, Switch, TextOr, Whole};
use super::{baseline, catalogue, inventory, playbook, provision};
use crate::model::SCHEMA;
use crate::model::text::list;
use crate::model::units::{self, Limit, Quantity};

#[derive(Clone, Copy, ValueEnum)]
pub enum Input {
    Inventory,
    Baseline,
    Playbook,
    Catalogue,
    Image,
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value()
            .map_or(Ok(()), |value| f.pad(value.get_name()))
    }
}

impl Input {
    /// `platforms` are the names that a baseline may give as its platform.
    pub fn schema(self, platforms: &[&str]) -> Value {
        let generator = SchemaSettings::draft07()
            .with_transform(RecursiveTransform(as_yaml_reads_it))
            .into_generator();
        let mut schema: Value = match self {
            Self::Inventory => generator.into_root_schema_for::<inventory::File>(),
            Self::Baseline => generator.into_root_schema_for::<baseline::Baseline>(),
            Self::Playbook => generator.into_root_schema_for::<playbook::File>(),
            Self::Catalogue => generator.into_root_schema_for::<catalogue::Written>(),
            Self::Image => generator.into_root_schema_for::<provision::image::Definition>(),
        }
        .into();
        schema["title"] = format!("bringup {self}").into();
        schema["properties"]["schema"] =
            json!({"description": "The version of this format.", "const": SCHEMA});
        if let Self::Baseline = self {
            (schema["required"], schema["properties"]["platform"]) =
                (json!(["schema"]), json!({"enum": platforms}));
        }
        schema
    }
}

/// An editor takes `1.10` for a number, where bringup keeps the text. A key left out has no value to suggest.
fn as_yaml_reads_it(schema: &mut Schema) {
    schema.remove("default");
    let is_text = schema
        .get("type")
        .is_some_and(|it| *it == "string" || *it == json!(["string", "null"]));
    if is_text && schema.get("enum").or(schema.get("const")).is_none() {
        schema.insert("type".into(), json!(["string", "number", "boolean"]));
    }
}

/// For a type that reads itself.
macro_rules! written_as {
    ($([$($generics:tt)*] $name:ty, |$generator:pat_param| $schema:expr;)*) => {$(
        impl<$($generics)*> JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    )*};
}

fn units_of<Q: Quantity>() -> String {
    list(Q::UNITS.iter().map(|(name, _)| name))
}

fn quantity<Q: Quantity>() -> Schema {
    let units = Q::UNITS
        .iter()
        .map(|(name, _)| *name)
        .collect::<Vec<_>>()
        .join("|");
    let description = format!("A number and a unit: {}.", units_of::<Q>());
    json_schema!({"type": ["string"], "pattern": format!(r"\d\s*({units})\s*$"), "description": description})
}

written_as! {
    [T: JsonSchema] Optional<T>, |generator| generator.subschema_for::<T>();
    [T] Whole<T>, |_| json_schema!({"type": ["integer", "string"], "minimum": 0, "pattern": r"^\s*\d+\s*$"});
    [T: JsonSchema] TextOr<T>, |generator| json_schema!({"anyOf": [{"type": "string"}, generator.subschema_for::<T>()]});
    [] Switch, |_| json_schema!({
        "type": ["boolean", "string"],
        "pattern": "^([Tt]rue|[Ff]alse|[Yy]es|[Nn]o|[Oo]n|[Oo]ff|[Ee]nabled|[Dd]isabled)$",
    });
    [] Pin, |generator| json_schema!({
        "description": "Exact text, a glob, a bound such as \">= 580.65\", or a list of those.",
        "allOf": [generator.subschema_for::<TextOr<Vec<String>>>()],
    });
    [] Password, |generator| generator.subschema_for::<WrittenPassword>();
    [] Trust, |generator| json_schema!({
        "anyOf": [{"enum": ["first-use", "known", "insecure"]}, generator.subschema_for::<WrittenTrust>()],
    });
    [] LinkLayer, |_| json_schema!({"enum": ["infiniband", "ethernet", "InfiniBand", "Ethernet", "roce"]});
    [] Arch, |_| json_schema!({"type": "string", "enum": ["x86-64", "arm64", "x86_64", "amd64", "aarch64"]});
    [Q: Quantity] Limit<Q>, |_| json_schema!({
        "description": format!("A range such as `18..27 C`, or a bound such as \"<= 50 kW\". Units: {}.", units_of::<Q>()),
        "type": ["string"],
        "pattern": r"^\s*[<>≤≥]|\.\.",
    });
    [] units::Celsius, |_| quantity::<Self>();
    [] units::Gbps, |_| quantity::<Self>();
    [] units::GiB, |_| quantity::<Self>();
    [] units::Seconds, |_| quantity::<Self>();
    [] units::Watts, |_| quantity::<Self>();
}
