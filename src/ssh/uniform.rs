//! Tells whether an OpenSSH configuration is uniform, which means the same for every host. Most
//! are, and `ssh -G` then has to be run only once for a whole fleet.
//!
//! The test is cautious: a configuration that is not fully understood counts as not uniform, which
//! costs only time.

use std::path::Path;

use crate::config::source::read_limited;
use crate::model::text::glob;

const MAX_INCLUDE_DEPTH: usize = 4;
const MAX_FILE_BYTES: u64 = 1 << 20;
/// These characters begin a token, a quotation, an escape or a variable, which are not parsed here.
const SPECIAL_CHARACTERS: [char; 5] = ['%', '"', '\'', '\\', '$'];

/// Whether `file`, with everything that it includes, certainly says the same of every host. A file
/// that does not exist says nothing, and so is uniform.
pub fn is_uniform(file: &Path) -> bool {
    is_uniform_file(file, MAX_INCLUDE_DEPTH)
}

/// `depth_left` is how many more levels of `Include` may be followed.
fn is_uniform_file(file: &Path, depth_left: usize) -> bool {
    let Ok(bytes) = read_limited(file, MAX_FILE_BYTES) else {
        return !file.exists();
    };
    String::from_utf8_lossy(&bytes)
        .lines()
        .all(|line| is_uniform_line(line.trim(), depth_left))
}

fn is_uniform_line(line: &str, depth_left: usize) -> bool {
    if line.starts_with('#') {
        return true;
    }
    if line.contains(SPECIAL_CHARACTERS) {
        return false;
    }
    let mut words = line
        .split(|character: char| character.is_whitespace() || character == '=')
        .filter(|word| !word.is_empty());
    let Some(keyword) = words.next() else {
        return true;
    };
    match keyword.to_lowercase().as_str() {
        "host" => words.eq(["*"]),
        "include" if depth_left == 0 => false,
        "include" => words.all(|pattern| is_uniform_include(Path::new(pattern), depth_left - 1)),
        "match" | "hostname" => false,
        keyword => !keyword.starts_with("canonical"),
    }
}

/// Whether every file that the `pattern` of an `Include` matches is uniform. Only an absolute path
/// is understood, with at most `*` and `?` in its last component.
fn is_uniform_include(pattern: &Path, depth_left: usize) -> bool {
    let Some(folder) = pattern.parent() else {
        return false;
    };
    let Some(name_pattern) = pattern.file_name().and_then(|name| name.to_str()) else {
        return false;
    };
    let is_understood = pattern.is_absolute()
        && !folder.to_string_lossy().contains(['*', '?', '['])
        && !name_pattern.contains('[');
    if !is_understood {
        return false;
    }
    let Ok(entries) = folder.read_dir() else {
        // Nothing is included from a folder that cannot be listed.
        return true;
    };
    entries
        .flatten()
        .filter(|entry| glob(name_pattern, &entry.file_name().to_string_lossy()))
        .all(|entry| is_uniform_file(&entry.path(), depth_left))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_could_depend_on_the_host_is_found() {
        let folder = tempfile::tempdir().unwrap();
        let main = folder.path().join("config");
        let included = folder.path().join("site.conf");
        let text = format!(
            "# Host a\nInclude {}/*.conf\nHost *\n  User ops\n",
            folder.path().display()
        );
        std::fs::write(&main, text).unwrap();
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
            std::fs::write(&included, line).unwrap();
            assert!(!is_uniform(&main), "{line}");
        }
    }
}
