//! Whether an OpenSSH configuration is the same for every host, as most are, so that ssh need read it only once.

use std::path::Path;

use crate::config::source::read_limited;
use crate::model::text::glob;

const DEEPEST: usize = 4;

/// In any doubt, it is not. A file that is missing says nothing.
pub fn is_uniform(file: &Path) -> bool {
    is_uniform_within(file, DEEPEST)
}

fn is_uniform_within(file: &Path, depth: usize) -> bool {
    let Ok(bytes) = read_limited(file, 1 << 20) else {
        return !file.exists();
    };
    let is_uniform_line = |line: &str| {
        let words: Vec<&str> = line
            .split(|c: char| c.is_whitespace() || c == '=')
            .filter(|it| !it.is_empty())
            .collect();
        let Some((key, values)) = words.split_first().filter(|_| !line.starts_with('#')) else {
            return true;
        };
        match key.to_lowercase().as_str() {
            _ if line.contains(['%', '"', '\'', '\\', '$']) => false,
            "host" => values == ["*"],
            "include" => {
                depth > 0
                    && values
                        .iter()
                        .all(|pattern| includes_uniform(pattern.as_ref(), depth - 1))
            }
            key => key != "match" && key != "hostname" && !key.starts_with("canonical"),
        }
    };
    String::from_utf8_lossy(&bytes)
        .lines()
        .map(str::trim)
        .all(is_uniform_line)
}

fn includes_uniform(pattern: &Path, depth: usize) -> bool {
    let (Some(folder), Some(name)) = (
        pattern.parent(),
        pattern.file_name().and_then(|name| name.to_str()),
    ) else {
        return false;
    };
    let is_plain = pattern.is_absolute()
        && !folder.to_string_lossy().contains(['*', '?', '['])
        && !name.contains('[');
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut files = entries.filter(|entry| glob(name, &entry.file_name().to_string_lossy()));
    is_plain && files.all(|entry| is_uniform_within(&entry.path(), depth))
}

#[test]
fn whatever_could_depend_on_the_host_is_found() {
    let folder = tempfile::tempdir().unwrap();
    let (main, inner) = (
        folder.path().join("config"),
        folder.path().join("site.conf"),
    );
    std::fs::write(
        &main,
        format!(
            "# Host a\nInclude {}/*.conf\nHost *\n  User ops\n",
            folder.path().display()
        ),
    )
    .unwrap();
    assert!(is_uniform(&main));
    for line in [
        "Host n*",
        "host=* !a",
        "Match all",
        "HostName a",
        "ControlPath %h",
        "Include other",
        "\"Host\" a",
    ] {
        std::fs::write(&inner, line).unwrap();
        assert!(!is_uniform(&main), "{line}");
    }
}
