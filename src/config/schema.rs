//! JSON Schemas of the input files, which give editors completion and descriptions.
//!
//! A schema knows the keys and the shapes of their values. The loaders check everything else. Most
//! schemas are derived. The types that have a hand-written `Deserialize` get theirs here.

use std::borrow::Cow;
use std::fmt;

use clap::ValueEnum;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::access::{PasswordSource, Trust, WrittenPassword, WrittenTrust};
use super::baseline::Baseline;
use super::catalogue::WrittenCatalogue;
use super::inventory::WrittenInventory;
use super::pin::Pin;
use super::playbook;
use super::ports::LinkLayer;
use super::provision::image::ImageDefinition;
use super::readings_form::EitherForm;
use super::yaml::{Optional, OptionalNumber, Switch, TextOr};
use crate::model::SCHEMA;
use crate::model::arch::Arch;
use crate::model::text::list;
use crate::model::units::{self, Limit, Quantity};
use crate::platform::{Dialect, Platform};

/// A kind of input file that has a schema.
#[derive(Clone, Copy, ValueEnum)]
pub enum InputKind {
    Inventory,
    Baseline,
    Playbook,
    Catalogue,
    Image,
    Platform,
    Dialect,
    // The JSON that a site's command prints for a PDU or a CDU.
    Readings,
}

impl fmt::Display for InputKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to_possible_value() {
            Some(value) => f.pad(value.get_name()),
            None => Ok(()),
        }
    }
}

impl InputKind {
    /// The JSON Schema of this kind of file. `platforms` are the names that an editor offers as a
    /// baseline's platform. It accepts others, since a site may add one at any time.
    ///
    /// `Stage` describes a playbook's stage, whose keys only `acceptance/` knows.
    pub fn schema<Stage: JsonSchema>(self, platforms: &[&str]) -> Value {
        let adapt: fn(&mut Schema) = match self {
            Self::Platform | Self::Dialect => adapt_to_inheritance,
            Self::Readings => adapt_to_json,
            _ => adapt_to_yaml_editors,
        };
        let generator = SchemaSettings::draft07()
            .with_transform(RecursiveTransform(adapt))
            .into_generator();
        let derived = match self {
            Self::Inventory => generator.into_root_schema_for::<WrittenInventory>(),
            Self::Baseline => generator.into_root_schema_for::<Baseline>(),
            Self::Playbook => generator.into_root_schema_for::<playbook::File<Stage>>(),
            Self::Catalogue => generator.into_root_schema_for::<WrittenCatalogue>(),
            Self::Image => generator.into_root_schema_for::<ImageDefinition>(),
            Self::Platform => generator.into_root_schema_for::<Platform>(),
            Self::Dialect => generator.into_root_schema_for::<Dialect>(),
            Self::Readings => generator.into_root_schema_for::<EitherForm>(),
        };
        let mut schema = Value::from(derived);
        schema["title"] = format!("bringup {self}").into();
        schema["properties"]["schema"] =
            json!({"description": "The version of this format.", "const": SCHEMA});
        if let Self::Baseline = self {
            schema["required"] = json!(["schema"]);
            schema["properties"]["platform"] = json!({
                "description": "A built-in platform, or one of the site's own in `platforms/`.",
                "anyOf": [{"enum": platforms}, {"type": "string"}],
            });
        }
        schema
    }
}

/// Adjusts one node of the schema of a JSON document, in which a number is never taken for text.
fn adapt_to_json(schema: &mut Schema) {
    schema.remove("default");
}

/// Adjusts one node of a derived schema so that an editor accepts what bringup accepts.
fn adapt_to_yaml_editors(schema: &mut Schema) {
    // A key that is left out has no value that is worth suggesting.
    schema.remove("default");

    // An editor takes `1.10` for a number, where bringup keeps the text.
    let is_text = schema
        .get("type")
        .is_some_and(|kind| *kind == "string" || *kind == json!(["string", "null"]));
    let has_fixed_values = schema.get("enum").is_some() || schema.get("const").is_some();
    if is_text && !has_fixed_values {
        schema.insert("type".into(), json!(["string", "number", "boolean"]));
    }
}

/// Adjusts one node of the schema of a platform or a dialect, which may inherit any key, and may
/// remove an optional one with `null`.
fn adapt_to_inheritance(schema: &mut Schema) {
    let is_optional_text = schema.get("type") == Some(&json!(["string", "null"]));
    adapt_to_yaml_editors(schema);
    schema.remove("required");
    if is_optional_text && schema.get("pattern").is_none() {
        schema.insert(
            "type".into(),
            json!(["string", "number", "boolean", "null"]),
        );
    }
}

/// Implements `JsonSchema` with a schema that is inlined wherever the type is used. Each entry is
/// `[generic parameters] Type, |generator| schema;`.
macro_rules! inline_schemas {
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

inline_schemas! {
    [T: JsonSchema] Optional<T>, |generator| generator.subschema_for::<T>();
    [T] OptionalNumber<T>, |_| json_schema!({
        "type": ["integer", "string"],
        "minimum": 0,
        "pattern": r"^\s*\d+\s*$",
    });
    [T: JsonSchema] TextOr<T>, |generator| json_schema!({
        "anyOf": [{"type": "string"}, generator.subschema_for::<T>()],
    });
    [] Switch, |_| json_schema!({
        "type": ["boolean", "string"],
        "pattern": "^([Tt]rue|[Ff]alse|[Yy]es|[Nn]o|[Oo]n|[Oo]ff|[Ee]nabled|[Dd]isabled)$",
    });
    [] Pin, |generator| json_schema!({
        "description": "Exact text, a glob, a bound such as \">= 580.65\", or a list of those.",
        "allOf": [generator.subschema_for::<TextOr<Vec<String>>>()],
    });
    [] PasswordSource, |generator| generator.subschema_for::<WrittenPassword>();
    [] Trust, |generator| json_schema!({
        "anyOf": [
            {"enum": ["first-use", "known", "insecure"]},
            generator.subschema_for::<WrittenTrust>(),
        ],
    });
    [] LinkLayer, |_| json_schema!({
        "enum": ["infiniband", "ethernet", "InfiniBand", "Ethernet", "roce"],
    });
    [] Arch, |_| json_schema!({
        "type": "string",
        "enum": ["x86-64", "arm64", "x86_64", "amd64", "aarch64"],
    });
    [Q: Quantity] Limit<Q>, |_| limit_schema::<Q>();
    [] units::Celsius, |_| quantity_schema::<Self>();
    [] units::Gbps, |_| quantity_schema::<Self>();
    [] units::GiB, |_| quantity_schema::<Self>();
    [] units::Seconds, |_| quantity_schema::<Self>();
    [] units::Watts, |_| quantity_schema::<Self>();
}

// The next two schemas give their type as `["string"]`, which `adapt_to_yaml_editors` leaves alone,
// so that an editor flags a bare number with no unit.

/// The schema of a number with its unit, such as `700 W`.
fn quantity_schema<Q: Quantity>() -> Schema {
    let units = unit_names::<Q>();
    let pattern = format!(r"\d\s*({})\s*$", units.join("|"));
    let description = format!("A number and a unit: {}.", list(units));
    json_schema!({"type": ["string"], "pattern": pattern, "description": description})
}

/// The schema of a range or a bound, such as `18..27 C`.
fn limit_schema<Q: Quantity>() -> Schema {
    let description = format!(
        "A range such as `18..27 C`, or a bound such as \"<= 50 kW\". Units: {}.",
        list(unit_names::<Q>())
    );
    json_schema!({"description": description, "type": ["string"], "pattern": r"^\s*[<>≤≥]|\.\."})
}

fn unit_names<Q: Quantity>() -> Vec<&'static str> {
    Q::UNITS.iter().map(|(name, _factor)| *name).collect()
}
