//! Reads what `bundle` wrote.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;

use flate2::read::GzDecoder;

use super::Site;

/// The files of a bundle, by their paths below its top folder.
pub struct Bundle(pub BTreeMap<String, Vec<u8>>);

impl Bundle {
    /// Reads the bundle in the site's file `name`.
    pub fn open(site: &Site, name: &str) -> Self {
        let file = File::open(site.path(name)).unwrap();
        let mut files = BTreeMap::new();
        for entry in tar::Archive::new(GzDecoder::new(file)).entries().unwrap() {
            let mut entry = entry.unwrap();
            let path = entry.path().unwrap().display().to_string();
            let mut contents = Vec::new();
            entry.read_to_end(&mut contents).unwrap();
            files.insert(path.split_once('/').unwrap().1.to_owned(), contents);
        }
        Self(files)
    }

    /// The text of one file.
    #[track_caller]
    pub fn text(&self, path: &str) -> String {
        let Some(contents) = self.0.get(path) else {
            panic!("{path} is not among {:?}", self.0.keys());
        };
        String::from_utf8_lossy(contents).into()
    }

    /// The names of the files in `collected/`.
    pub fn collected(&self) -> Vec<&str> {
        let paths = self.0.keys();
        let names = paths.filter_map(|path| path.strip_prefix("collected/"));
        names.collect()
    }
}
