//! Renders the targets' DHCP, boot, installer and host files into a folder. It writes only to a
//! folder that is empty, or that an earlier render made.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use crate::app::context::JobContext;
use crate::app::error::{AppError, Result};
use crate::app::files::create_parents;
use crate::app::installs::InstallInputs;
use crate::app::site::Targets;
use crate::config::provision::media::parse_two_columns;
use crate::config::provision::word::InterfaceName;
use crate::config::source::read_limited;
use crate::model::text::sha256;
use crate::render::{NodeInstall, RenderedFiles};

/// Lists what was rendered, in the form that `sha256sum -c` reads.
const LIST_FILE: &str = "rendered.sha256";
const LARGEST_LIST: u64 = 256 << 20;
const LARGEST_FILE: u64 = 64 << 20;

/// What to render, and where.
pub struct RenderJob {
    pub folder: PathBuf,
    pub targets: Targets,
    /// The name or path of an image to use in place of the inventory's.
    pub image: Option<String>,
    /// The interface that the DHCP server is to listen on.
    pub interface: Option<InterfaceName>,
    /// Read the MACs that the inventory lacks from the BMCs.
    pub ask_bmcs: bool,
}

/// Files that have been rendered in memory, and how the folder differs from them.
pub struct Rendering {
    pub files: RenderedFiles,
    pub changes: Vec<FileChange>,
    pub node_count: usize,
    folder: PathBuf,
    /// The paths that the previous render wrote.
    earlier_paths: Vec<String>,
}

/// A file that is not as it should be.
pub struct FileChange {
    /// The path inside the folder.
    pub path: String,
    /// None if the file is new.
    pub old_text: Option<String>,
    /// None if the file is to be removed.
    pub new_text: Option<String>,
}

/// Renders the files and compares them with the folder, but writes nothing. None if a BMC could not
/// give its MAC.
pub async fn render(context: &JobContext, job: RenderJob) -> Result<Option<Rendering>> {
    let inventory = context.site.inventory()?;
    let earlier_paths = earlier_paths(&job.folder)?;
    let inputs = InstallInputs::load(&inventory)?;
    let devices = inputs.hosts(&job.targets)?;
    let Some(macs) = inputs.missing_macs(context, &devices, job.ask_bmcs).await? else {
        return Ok(None);
    };
    let nodes = inputs.nodes(&devices, job.image.as_deref(), &macs)?;
    let files = render_files(&inputs, &nodes, job.interface).map_err(AppError::Usage)?;

    let mut changes = Vec::new();
    let paths: BTreeSet<&String> = files.keys().chain(&earlier_paths).collect();
    for path in paths {
        let old_bytes = read_limited(&job.folder.join(path), LARGEST_FILE).ok();
        let old_text = old_bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let new_text = files.get(path).cloned();
        if old_text != new_text {
            changes.push(FileChange {
                path: path.clone(),
                old_text,
                new_text,
            });
        }
    }
    Ok(Some(Rendering {
        files,
        changes,
        node_count: devices.len(),
        folder: job.folder,
        earlier_paths,
    }))
}

fn render_files(
    inputs: &InstallInputs<'_>,
    nodes: &[NodeInstall],
    interface: Option<InterfaceName>,
) -> std::result::Result<RenderedFiles, String> {
    let mut service = nodes
        .first()
        .ok_or("there is no node to render")?
        .boot_service();
    service.interface = interface;
    let mut files = inputs.templates.render_dhcp(&service, nodes)?;
    for (path, text) in inputs.templates.render_boot(&service)? {
        files.insert(format!("boot/{path}"), text);
    }
    for node in nodes {
        for (path, text) in inputs.templates.render_node(node)? {
            files.insert(format!("nodes/{}/{path}", node.name), text);
        }
    }
    Ok(files)
}

/// The paths that an earlier render listed. A path that leads outside the folder is ignored.
fn earlier_paths(folder: &Path) -> Result<Vec<String>> {
    if let Ok(list) = read_limited(&folder.join(LIST_FILE), LARGEST_LIST) {
        let listed = parse_two_columns(&String::from_utf8_lossy(&list));
        let paths = listed.into_iter().map(|(_sum, path)| path);
        return Ok(paths.filter(|path| stays_inside(path)).collect());
    }
    let is_empty = match folder.read_dir() {
        Ok(mut entries) => entries.next().is_none(),
        Err(error) => error.kind() == ErrorKind::NotFound,
    };
    if !is_empty {
        return Err(AppError::Usage(format!(
            "{} holds files that bringup did not render; give -o a new folder",
            folder.display()
        )));
    }
    Ok(Vec::new())
}

fn stays_inside(path: &str) -> bool {
    Path::new(path)
        .components()
        .all(|part| matches!(part, Component::Normal(_)))
}

impl Rendering {
    /// Brings the folder up to date. Until the end its list names both the old files and the new,
    /// so that an interrupted render leaves no file unaccounted for.
    pub fn write(&self) -> Result<()> {
        let old_and_new = self.list(self.files.keys().chain(&self.earlier_paths));
        self.put(LIST_FILE, Some(&old_and_new))?;
        for change in &self.changes {
            self.put(&change.path, change.new_text.as_deref())?;
        }
        self.put(LIST_FILE, Some(&self.list(self.files.keys())))
    }

    fn list<'a>(&self, paths: impl Iterator<Item = &'a String>) -> String {
        let mut list = String::new();
        for path in paths {
            let text = self.files.get(path).map_or("", String::as_str);
            list.push_str(&format!("{}  {path}\n", sha256(text.as_bytes())));
        }
        list
    }

    /// Writes a file or, with no text, removes it.
    fn put(&self, path: &str, text: Option<&str>) -> Result<()> {
        let path = self.folder.join(path);
        let result = match text {
            Some(text) => create_parents(&path).and_then(|()| fs::write(&path, text)),
            None => self.remove(&path),
        };
        result.map_err(|error| AppError::cannot_write(&path, error))
    }

    /// Removes a file, and the folders that this leaves empty.
    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)?;
        for folder in path.ancestors().skip(1) {
            if folder == self.folder || fs::remove_dir(folder).is_err() {
                break;
            }
        }
        Ok(())
    }
}
