//! Finds which source file imports which, for the rules in `layout.rs`.
//!
//! It reads `use` lines and paths that start with `crate::` or `super::`. It does not see method
//! calls.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

/// The path of a file's module: `src/plan/firmware/mod.rs` is `["plan", "firmware"]`.
pub type Module = Vec<String>;

/// The files in the folders of `src/`.
pub struct Sources {
    /// Each file's code, without its comments and unit tests.
    pub code: BTreeMap<Module, String>,
    /// The other files that each file imports.
    pub imports: BTreeMap<Module, BTreeSet<Module>>,
}

impl Sources {
    pub fn read() -> Self {
        let mut code = BTreeMap::new();
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        read_folder(&source, &[], &mut code);

        let use_line = Regex::new(r"(?m)^ *(?:pub\S* )?use ([\w:{},*\s]+);").unwrap();
        let inline_path = Regex::new(r"\b(crate|super)(::\w+)+").unwrap();
        let mut imports = BTreeMap::new();
        for (module, text) in &code {
            let mut paths = Vec::new();
            for found in use_line.captures_iter(text) {
                paths.extend(expand_braces(&found[1]));
            }
            for found in inline_path.find_iter(&use_line.replace_all(text, "")) {
                paths.push(found.as_str().to_owned());
            }
            let files = paths.iter().filter_map(|path| file_of(path, module, &code));
            let others = files.filter(|file| file != module).collect();
            imports.insert(module.clone(), others);
        }
        Self { code, imports }
    }
}

fn read_folder(folder: &Path, parent: &[String], code: &mut BTreeMap<Module, String>) {
    let comment = Regex::new(r"(?m)^\s*//.*").unwrap();
    let unit_tests = Regex::new(r"(?s)#\[cfg\(test\)\]\n(pub )?mod \w+ \{.*").unwrap();
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let mut module = parent.to_vec();
        if name != "mod" {
            module.push(name.to_owned());
        }

        let is_rust = path.extension().is_some_and(|extension| extension == "rs");
        if path.is_dir() {
            read_folder(&path, &module, code);
        } else if is_rust && !parent.is_empty() && !name.ends_with("tests") {
            let text = fs::read_to_string(&path).unwrap();
            let text = unit_tests.replace(&text, "");
            code.insert(module, comment.replace_all(&text, "").into_owned());
        }
    }
}

/// Turns `a::{b, c::{d, e}}` into `a::b`, `a::c::d` and `a::c::e`.
fn expand_braces(tree: &str) -> Vec<String> {
    let Some((prefix, rest)) = tree.trim().split_once('{') else {
        let without_alias = tree.split_whitespace().next();
        return without_alias.map(str::to_owned).into_iter().collect();
    };
    let mut depth = 0;
    let branches = rest.strip_suffix('}').unwrap().split(|character| {
        match character {
            '{' => depth += 1,
            '}' => depth -= 1,
            _ => {}
        }
        character == ',' && depth == 0
    });
    let paths = branches.flat_map(expand_braces);
    paths.map(|path| format!("{prefix}{path}")).collect()
}

/// The file that a path in `module` leads to, unless that is in another crate.
fn file_of(path: &str, module: &Module, files: &BTreeMap<Module, String>) -> Option<Module> {
    let mut target = module.clone();
    for segment in path.split("::") {
        match segment {
            "crate" => target.clear(),
            "super" => _ = target.pop(),
            "self" => {}
            name => target.push(name.to_owned()),
        }
    }
    // The path ends with an item's name. Another crate's path shrinks to `module` itself.
    while !files.contains_key(&target) {
        target.pop()?;
    }
    Some(target)
}
