//! What a machine keeps between commands: the values that writes have changed, and the writes themselves.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::values::Values;
use crate::config::source::read_limited;
use crate::model::SCHEMA;
use crate::model::name::Name;

#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    schema: u32,
    /// A machine of another model under the same name starts afresh.
    model: Value,
    /// Those that were in force when it was written to, and so lie under its changes.
    pub faults: Vec<String>,
    changes: Vec<(Vec<String>, Value)>,
    pub writes: Vec<String>,
    #[serde(skip)]
    path: Option<PathBuf>,
}

impl Memory {
    pub fn load(folder: &Path, device: &Name) -> Result<Self, String> {
        let path = folder.join(format!("{device}.json"));
        let read = match read_limited(&path, 32 << 20) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(Self::default())
            }
            read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        };
        let memory: Self =
            read.map_err(|error| format!("{}: {error}; run `bringup sim reset`", path.display()))?;
        Ok(Self {
            schema: SCHEMA,
            path: Some(path),
            ..memory
        })
    }

    pub fn of_model(self, model: &Value) -> Self {
        if self.model == *model {
            self
        } else {
            Self {
                schema: SCHEMA,
                model: model.clone(),
                path: self.path,
                ..Self::default()
            }
        }
    }

    pub fn restore(&self, values: &mut Values) {
        self.changes.iter().for_each(|(keys, value)| {
            *values.slot(keys.iter().map(String::as_str)) = value.clone()
        });
    }

    pub fn note(&mut self, before: &Values, after: &Values) {
        self.compare(&mut Vec::new(), &before.0, &after.0);
    }

    fn compare(&mut self, keys: &mut Vec<String>, before: &Value, after: &Value) {
        match (before, after) {
            _ if before == after => {}
            (Value::Object(old), Value::Object(new))
                if old.keys().all(|key| new.contains_key(key)) =>
            {
                for (key, value) in new {
                    keys.push(key.clone());
                    self.compare(keys, &before[key], value);
                    keys.pop();
                }
            }
            _ => {
                self.changes
                    .retain(|(changed, _)| !changed.starts_with(keys));
                self.changes.push((keys.clone(), after.clone()));
            }
        }
    }

    pub fn save(&self) -> io::Result<()> {
        use std::os::unix::fs::DirBuilderExt;
        let Some((path, folder)) = self
            .path
            .as_ref()
            .and_then(|path| Some((path, path.parent()?)))
        else {
            return Ok(());
        };
        std::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&serde_json::to_vec(self)?)?;
        file.persist(path)
            .map(drop)
            .map_err(|refused| refused.error)
    }
}
