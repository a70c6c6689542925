//! Reads YAML so that text stays as it was typed and every error has a position.
//!
//! [`read`] checks a file's `schema` number and then parses the file. `explain` turns the YAML
//! library's errors into messages with a remedy. The file types are built from the wrappers here,
//! which guard against YAML's surprises: [`Optional`] and [`OptionalNumber`] refuse a key left
//! blank, [`TextOr`] keeps `1.10` from becoming `1.1`, and [`Switch`] reads `on` and `off`.

mod document;
mod explain;
mod text_or;
mod values;

pub use self::document::{parse, read};
pub use self::text_or::TextOr;
pub use self::values::{Optional, OptionalNumber, Switch, not_blank};
