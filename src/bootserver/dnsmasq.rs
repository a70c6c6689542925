//! dnsmasq, for DHCP and TFTP on one interface. It ends with bringup, however bringup ends.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio_util::task::AbortOnDropHandle;

use super::BootServer;
use crate::model::mac::Mac;
use crate::model::text::printable;

/// The watcher in the background sees our end of the pipe close.
const WATCHED: &str = r#"exec 3<&0; (read -r _ <&3; kill $$) >/dev/null 2>&1 & PATH=$PATH:/usr/sbin exec dnsmasq "$@""#;
const START_DEADLINE: Duration = Duration::from_secs(20);
const MOST_STRANGERS: usize = 1000;

pub struct Dnsmasq {
    _child: Child,
    _log: AbortOnDropHandle<()>,
    _folder: TempDir,
}

impl Dnsmasq {
    /// `configure` renders its configuration for a TFTP root.
    pub async fn start(
        interface: &str,
        server: Arc<BootServer>,
        configure: impl FnOnce(&Path) -> Result<String, String>,
    ) -> Result<Self, String> {
        let folder = TempDir::new().map_err(|error| error.to_string())?;
        let (root, configuration) = (
            folder.path().join("tftp"),
            folder.path().join("dnsmasq.conf"),
        );
        let text = configure(&root)?;
        let mut command = Command::new("sh");
        command.args([
            "-c",
            WATCHED,
            "sh",
            "--keep-in-foreground",
            "--log-facility=-",
            "--pid-file=",
            "--leasefile-ro",
        ]);
        // These hold whatever a site's own template says.
        command.args([
            "--bind-interfaces",
            "--dhcp-ignore=tag:!known",
            &format!("--interface={interface}"),
        ]);
        command.arg(format!("--conf-file={}", configuration.display()));
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .process_group(0);
        let started = fill(&root, &server)
            .and_then(|()| fs::write(&configuration, text))
            .and_then(|()| command.spawn());
        let mut child = started.map_err(|error| error.to_string())?;

        let mut lines = BufReader::new(child.stderr.take().ok_or("it has no log")?).lines();
        let starting = async {
            let mut last = "it ended at once".to_owned();
            while let Ok(Some(line)) = lines.next_line().await {
                if line.contains("started, version") {
                    return Ok(());
                }
                last = if line.trim().is_empty() || line.contains("FAILED") {
                    last
                } else {
                    printable(&line)
                };
            }
            Err(last)
        };
        tokio::time::timeout(START_DEADLINE, starting)
            .await
            .map_err(|_| "it did not start in time")??;
        let log = tokio::spawn(async move {
            let mut strangers = HashSet::new();
            while let Ok(Some(line)) = lines.next_line().await {
                tracing::debug!("{}", printable(&line));
                let mac = line
                    .split(' ')
                    .filter(|word| word.len() == 17)
                    .find_map(|word| word.parse::<Mac>().ok());
                match mac {
                    Some(mac) if line.contains("DHCPACK(") => server.leased(mac),
                    Some(mac)
                        if line.trim_end().ends_with("ignored")
                            && strangers.len() < MOST_STRANGERS
                            && strangers.insert(mac) =>
                    {
                        server.note(format!("{mac} asks for DHCP, and is no target's boot port"));
                    }
                    _ => {}
                }
            }
            tracing::warn!("dnsmasq has ended, so no node gets DHCP; run the command again");
        });
        Ok(Self {
            _child: child,
            _log: AbortOnDropHandle::new(log),
            _folder: folder,
        })
    }
}

/// dnsmasq reads it as nobody, whatever our umask.
fn fill(root: &Path, server: &BootServer) -> io::Result<()> {
    let open_up = |path: &Path| {
        let own = path
            .ancestors()
            .take_while(|path| root.parent().is_some_and(|folder| path.starts_with(folder)));
        own.into_iter()
            .try_for_each(|path| fs::set_permissions(path, fs::Permissions::from_mode(0o755)))
    };
    for (name, text) in &server.files {
        let path = root.join(name);
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(&path, text).and_then(|()| open_up(&path))?;
    }
    server.loaders.iter().try_for_each(|(name, path)| {
        fs::copy(path, root.join(name)).and_then(|_| open_up(&root.join(name)))
    })
}
