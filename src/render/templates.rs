//! The templates in groups. A file that ends in `.tera` is rendered, and any other is copied.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};
use tera::{Context, Kwargs, State, Tera};

use super::{Files, Node, Service, Software};
use crate::config::provision::image::Installer;
use crate::config::source::Source;
use crate::model::shell::quote;
use crate::model::text::chain;

/// A line that holds one tag and nothing else.
static LONE_TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^[ \t]*(\{%[^%\n]*[^%\n-])%\}\n").expect("the pattern is fixed")
});

pub struct Templates {
    tera: Tera,
    sources: BTreeMap<String, Source>,
}

impl Templates {
    pub fn new(sources: BTreeMap<String, Source>) -> Result<Self, String> {
        let mut tera = Tera::new();
        tera.autoescape_on([""; 0]);
        tera.register_filter("sh", |text: &str, _: Kwargs, _: &State| quote(text));
        tera.register_filter("json", |value: tera::Value, _: Kwargs, _: &State| {
            json!(value).to_string()
        });
        tera.register_filter("lines", |lines: Vec<String>, _: Kwargs, _: &State| {
            lines.join("\n")
        });
        let prepared = |(name, source): (&String, &Source)| {
            // A lone tag takes its line ending inside, so that it leaves no blank line and errors keep their lines.
            let text = match name.ends_with(".tera") {
                true => LONE_TAG.replace_all(&source.text, "$1\n%}").into_owned(),
                false => format!("{{% raw %}}{}{{% endraw %}}", source.text),
            };
            (name.clone(), text)
        };
        let is_template =
            |(name, _): &(&String, &Source)| name.ends_with(".tera") || name.starts_with("parts/");
        tera.add_raw_templates(sources.iter().filter(is_template).map(prepared))
            .map_err(|error| {
                format!("a template in images/templates is wrong: {}", chain(&error))
            })?;
        Ok(Self { tera, sources })
    }

    /// What any node may fetch, by TFTP or HTTP.
    pub fn boot(&self, service: &Service) -> Result<Files, String> {
        self.group("boot/", "", &service.context(&[]))
    }

    pub fn dhcp(&self, service: &Service, nodes: &[Node]) -> Result<Files, String> {
        self.group("dhcp/", "", &service.context(nodes))
    }

    /// What a golden image has in it from the start.
    pub fn os(&self, software: &Software) -> Result<Files, String> {
        self.group("os/", "", &software.context())
    }

    pub fn node(&self, node: &Node) -> Result<Files, String> {
        let (mut context, named) = (node.context(), |why| format!("{}: {why}", node.name));
        let mut files = self.group("os/", "root/", &context).map_err(named)?;
        files.extend(self.group("host/", "root/", &context).map_err(named)?);
        // Ubuntu's installer hands cloud-init its data by itself.
        let is_seeded = node.software.image.definition.installer != Installer::Autoinstall;
        let seed = ["cloud-init/user-data", "cloud-init/meta-data"]
            .into_iter()
            .filter(|_| is_seeded);
        context["files"] = files.keys().map(String::as_str).chain(seed).collect();
        files.extend(self.group("node/", "", &context).map_err(named)?);
        let needed = [
            format!("install.{}", node.service().loader),
            "install.sh".into(),
        ];
        let blank = needed.into_iter().find(|name| !files.contains_key(name));
        blank.map_or(Ok(files), |name| {
            Err(named(format!(
                "it cannot be installed without {name}; fill in that template"
            )))
        })
    }

    /// A file that comes out blank is left out. A site's `NAME` or `NAME.tera` takes the place of either.
    fn group(&self, from: &str, to: &str, context: &Value) -> Result<Files, String> {
        let (context, mut files) = (
            Context::from_serialize(context).map_err(|error| chain(&error))?,
            Files::new(),
        );
        let mut members: Vec<_> = self
            .sources
            .iter()
            .filter(|(name, _)| name.starts_with(from))
            .collect();
        members.sort_by_key(|(_, source)| source.folder.is_some());
        for (name, source) in members {
            let failed = |error| format!("{} cannot be rendered: {}", source.label, chain(&error));
            let (path, text) = match name.strip_suffix(".tera") {
                Some(path) => (path, self.tera.render(name, &context).map_err(failed)?),
                None => (name.as_str(), source.text.clone()),
            };
            files.insert(path.replacen(from, to, 1), text);
        }
        files.retain(|_, text| !text.trim().is_empty());
        match files
            .iter()
            .find(|(_, text)| text.contains("PRIVATE KEY-----"))
        {
            Some((path, _)) => Err(format!(
                "{path} would hold a private key, and be served to nodes; take it out"
            )),
            None => Ok(files),
        }
    }
}
