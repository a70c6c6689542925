//! What a machine keeps between commands: the values that have changed, and the writes it was sent.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::values::Values;
use crate::config::source::read_limited;
use crate::model::SCHEMA;
use crate::model::name::Name;
use crate::sharing;

/// The writes that a device has been sent since the last `sim reset`. `folder` holds the memories.
pub fn writes(folder: &Path, device: &Name) -> Result<Vec<String>, String> {
    Ok(Memory::load(folder, device)?.writes)
}

/// One machine's file in the state folder.
#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    schema: u32,
    /// A machine of another model under the same name starts afresh.
    model: Value,
    /// The faults that it had when it was written to. Its changes were made on top of them.
    pub faults: Vec<String>,
    /// The keys of each value that has changed, with the new value.
    changes: Vec<(Vec<String>, Value)>,
    /// A description of each write, oldest first.
    pub writes: Vec<String>,
    /// `None` for a capture, which keeps nothing.
    #[serde(skip)]
    path: Option<PathBuf>,
}

impl Memory {
    /// Reads the device's memory, which is empty if it has no file.
    pub fn load(folder: &Path, device: &Name) -> Result<Self, String> {
        let path = folder.join(format!("{device}.json"));
        let memory = Self::read(&path).map_err(|error| {
            let remedy = match error.kind() {
                ErrorKind::PermissionDenied => sharing::how_to_get_access(&path),
                _ => "run `bringup sim reset`".into(),
            };
            format!("{}: {error}; {remedy}", path.display())
        })?;
        Ok(Self {
            schema: SCHEMA,
            path: Some(path),
            ..memory
        })
    }

    fn read(path: &Path) -> io::Result<Self> {
        match read_limited(path, 32 << 20) {
            Ok(bytes) => Ok(serde_json::from_slice(&bytes)?),
            Err(error) => match error.kind() {
                ErrorKind::NotFound | ErrorKind::NotADirectory => Ok(Self::default()),
                _ => Err(error),
            },
        }
    }

    /// This memory if it is of a machine of this model, and otherwise an empty one.
    pub fn of_model(self, model: &Value) -> Self {
        if self.model == *model {
            return self;
        }
        Self {
            schema: SCHEMA,
            model: model.clone(),
            path: self.path,
            ..Self::default()
        }
    }

    /// Whether the machine had this fault when it was last written to.
    pub fn had_fault(&self, name: &str) -> bool {
        self.faults.iter().any(|fault| fault == name)
    }

    /// Makes the remembered changes again.
    pub fn restore(&self, values: &mut Values) {
        for (keys, value) in &self.changes {
            *values.slot(keys.iter().map(String::as_str)) = value.clone();
        }
    }

    /// Remembers every value in which `after` differs from `before`.
    pub fn note_changes(&mut self, before: &Values, after: &Values) {
        self.note_changes_under(&mut Vec::new(), &before.0, &after.0);
    }

    fn note_changes_under(&mut self, keys: &mut Vec<String>, before: &Value, after: &Value) {
        if before == after {
            return;
        }
        // A section that has lost a key is remembered whole, since a change cannot say "remove".
        if let (Value::Object(old), Value::Object(new)) = (before, after)
            && old.keys().all(|key| new.contains_key(key))
        {
            for (key, value) in new {
                keys.push(key.clone());
                self.note_changes_under(keys, &before[key], value);
                keys.pop();
            }
            return;
        }
        self.changes
            .retain(|(changed, _)| !changed.starts_with(keys));
        self.changes.push((keys.clone(), after.clone()));
    }

    /// Writes the file whole, or not at all.
    pub fn save(&self) -> io::Result<()> {
        let Some(path) = &self.path else {
            return Ok(());
        };
        let folder = path.parent().ok_or(ErrorKind::NotFound)?;
        sharing::make_folders(folder)?;
        let mut file = sharing::temporary_file(folder)?;
        file.write_all(&serde_json::to_vec(self)?)?;
        file.persist(path)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::round_trip::any_text;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn changes_are_read_back(key in any_text(), text in any_text(), number: i64) {
            let before = Values(json!({"bios": {"version": "1"}, "tasks": {"1": "Running"}}));
            let bios = json!({"version": text, "new": {key: number}});
            let after = Values(json!({"bios": bios, "tasks": {}}));
            let mut memory = Memory::default().of_model(&json!(text));
            memory.faults.push(text.clone());
            memory.writes.push(text);
            memory.note_changes(&before, &after);

            let read: Memory = serde_json::from_value(json!(memory)).unwrap();
            prop_assert_eq!(json!(read), json!(memory));
            let mut restored = before;
            read.restore(&mut restored);
            prop_assert_eq!(restored, after);
        }
    }
}
