//! The values that describe one machine, by dotted path.

use serde_json::{Map, Value, json};

/// More of one part than any machine has. It keeps a wild pin from filling the memory.
pub const MOST_PARTS: u64 = 1024;

#[derive(Clone, Debug, PartialEq)]
pub struct Values(pub Value);

impl Values {
    /// Follows references: `=bios.version` stands for the value at that path. A missing value is null.
    pub fn get(&self, path: &str) -> &Value {
        self.resolved(path.split('.').fold(&self.0, |value, key| &value[key]))
    }

    pub fn resolved<'a>(&'a self, value: &'a Value) -> &'a Value {
        let target = value.as_str().and_then(|text| text.strip_prefix('='));
        let target = target.map(|path| path.split('.').fold(&self.0, |value, key| &value[key]));
        target.filter(|target| !target.is_null()).unwrap_or(value)
    }

    pub fn is(&self, path: &str, value: impl Into<Value>) -> bool {
        *self.get(path) == value.into()
    }

    pub fn text(&self, path: &str) -> Option<&str> {
        self.get(path).as_str()
    }

    pub fn set(&mut self, path: &str, value: impl Into<Value>) {
        *self.slot(path.split('.')) = value.into();
    }

    /// Changes a value only if this kind of machine has one.
    pub fn replace(&mut self, path: &str, value: Option<impl Into<Value>>) {
        if let Some(value) = value.filter(|_| !self.get(path).is_null()) {
            self.set(path, value);
        }
    }

    pub fn push(&mut self, path: &str, item: Value) {
        self.slot(path.split('.'))
            .as_array_mut()
            .into_iter()
            .for_each(|list| list.push(item.clone()));
    }

    pub fn slot<'k>(&mut self, keys: impl IntoIterator<Item = &'k str>) -> &mut Value {
        keys.into_iter().fold(&mut self.0, |value, key| {
            if !value.is_object() {
                *value = json!({});
            }
            &mut value[key]
        })
    }

    /// Gives each entry of `ports` whatever it does not say for itself, from `port`.
    pub fn complete_ports(&mut self) {
        let usual = self.get("port").clone();
        for port in self
            .0
            .get_mut("ports")
            .and_then(Value::as_object_mut)
            .into_iter()
            .flat_map(Map::values_mut)
        {
            *port = merged(merged(json!({"rdma": true}), &usual), port);
            // A BlueField-3's versions begin with 32, and a ConnectX-7's with 28.
            let is_dpu = port["firmware"]
                .as_str()
                .is_some_and(|version| version.starts_with("32."));
            port["board"] = if is_dpu {
                "MT_0000000884"
            } else {
                "MT_0000001244"
            }
            .into();
        }
    }

    /// For templates: references are resolved, and a part with a `count` gets `each`, a list of that many.
    pub fn expanded(&self) -> Value {
        let mut whole = self.without_references(&self.0);
        for section in whole.as_object_mut().into_iter().flat_map(Map::values_mut) {
            let Some(count) = section["count"].as_u64().map(|count| count.min(MOST_PARTS)) else {
                continue;
            };
            let one = |n: u64| {
                let part = merged(section.clone(), &json!({"n": n}));
                if n + 1 == count && section["last"].is_object() {
                    merged(part, &section["last"])
                } else {
                    part
                }
            };
            section["each"] = (0..count).map(one).collect();
        }
        whole
    }

    fn without_references(&self, value: &Value) -> Value {
        match value {
            Value::Object(map) => map
                .iter()
                .map(|(key, value)| (key.clone(), self.without_references(value)))
                .collect(),
            other => self.resolved(other).clone(),
        }
    }
}

/// `over` laid on `base`, key by key.
pub fn merged(base: Value, over: &Value) -> Value {
    let (Value::Object(mut map), Value::Object(over)) = (base, over) else {
        return over.clone();
    };
    for (key, value) in over {
        let slot = map.entry(key).or_insert(Value::Null);
        *slot = merged(slot.take(), value);
    }
    map.into()
}
