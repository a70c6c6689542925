//! Runs dnsmasq, for DHCP and TFTP on one interface, and follows its log to see nodes get their
//! leases. dnsmasq ends when bringup does, even if bringup is killed.

use std::collections::HashSet;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStderr, Command};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::server::BootServer;
use crate::model::mac::Mac;
use crate::model::text::printable;

/// A shell script that starts a watcher in the background and then becomes dnsmasq. The watcher
/// kills dnsmasq when its input, which is a pipe from bringup, closes.
const RUN_WITH_WATCHER: &str = "exec 3<&0; (read -r _ <&3; kill $$) >/dev/null 2>&1 & \
                                PATH=$PATH:/usr/sbin exec dnsmasq \"$@\"";
const START_TIMEOUT: Duration = Duration::from_secs(20);
/// Each unknown machine that asks for DHCP is reported once, up to this many machines.
const MAX_UNKNOWN_MACS: usize = 1000;
/// The length of a MAC address as dnsmasq writes it, which is as in `02:00:00:00:00:01`.
const MAC_TEXT_LENGTH: usize = 17;

type LogLines = Lines<BufReader<ChildStderr>>;

/// A running dnsmasq, which ends when this value is dropped.
pub struct Dnsmasq {
    /// This holds our end of the watcher's pipe.
    _child: Child,
    _log_follower: AbortOnDropHandle<()>,
    /// The configuration and the TFTP root.
    _folder: TempDir,
}

impl Dnsmasq {
    /// Starts dnsmasq on `interface`, to serve the public files of `server` by TFTP, and waits
    /// until it is running. `render_config` is given the TFTP root, and returns the configuration.
    pub async fn start(
        interface: &str,
        server: Arc<BootServer>,
        render_config: impl FnOnce(&Path) -> Result<String, String>,
    ) -> Result<Self, String> {
        let describe = |error: io::Error| error.to_string();
        let folder = TempDir::new().map_err(describe)?;
        let tftp_root = folder.path().join("tftp");
        let config_file = folder.path().join("dnsmasq.conf");
        let config = render_config(&tftp_root)?;
        fill_tftp_root(&tftp_root, folder.path(), &server).map_err(describe)?;
        fs::write(&config_file, config).map_err(describe)?;

        let mut child = command(interface, &config_file).spawn().map_err(describe)?;
        let stderr = child.stderr.take().ok_or("its log cannot be read")?;
        let mut log = BufReader::new(stderr).lines();
        tokio::time::timeout(START_TIMEOUT, wait_until_started(&mut log))
            .await
            .map_err(|_| "it did not start in time")??;
        let log_follower = tokio::spawn(follow_log(log, server).in_current_span());
        Ok(Self {
            _child: child,
            _log_follower: AbortOnDropHandle::new(log_follower),
            _folder: folder,
        })
    }
}

/// The command that runs dnsmasq with its log on stderr, and with no file of its own on the disk.
fn command(interface: &str, config_file: &Path) -> Command {
    let mut command = Command::new("sh");
    command
        .args(["-c", RUN_WITH_WATCHER, "sh"])
        .args(["--keep-in-foreground", "--log-facility=-"])
        .args(["--pid-file=", "--leasefile-ro"])
        // Whatever a site's own template says, dnsmasq must answer only on this interface, and
        // only to the machines that its configuration lists.
        .args(["--bind-interfaces", "--dhcp-ignore=tag:!known"])
        .arg(format!("--interface={interface}"))
        .arg(format!("--conf-file={}", config_file.display()))
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        // In a process group of its own, dnsmasq does not get the terminal's Ctrl-C.
        .process_group(0);
    command
}

/// Reads the log until dnsmasq says that it has started. If dnsmasq ends first, the error is the
/// last line that says why.
async fn wait_until_started(log: &mut LogLines) -> Result<(), String> {
    let mut reason = "it ended without saying why".to_owned();
    while let Ok(Some(line)) = log.next_line().await {
        if line.contains("started, version") {
            return Ok(());
        }
        // The very last line, "FAILED to start up", explains nothing.
        if !line.trim().is_empty() && !line.contains("FAILED") {
            reason = printable(&line);
        }
    }
    Err(reason)
}

/// Tells `server` of each lease, and of each unknown machine that asks for one.
async fn follow_log(mut log: LogLines, server: Arc<BootServer>) {
    let mut unknown_macs = HashSet::new();
    while let Ok(Some(line)) = log.next_line().await {
        tracing::debug!("{}", printable(&line));
        let Some(mac) = mac_in(&line) else {
            continue;
        };
        if line.contains("DHCPACK(") {
            server.record_lease(mac);
        } else if line.trim_end().ends_with("ignored") && unknown_macs.len() < MAX_UNKNOWN_MACS {
            let is_first_request = unknown_macs.insert(mac);
            if is_first_request {
                server.note(format!("{mac} asks for DHCP, and is no target's boot port"));
            }
        }
    }
    tracing::warn!("dnsmasq has ended, so no node gets DHCP; run the command again");
}

/// The first MAC address in a line of the log.
fn mac_in(line: &str) -> Option<Mac> {
    line.split(' ')
        .filter(|word| word.len() == MAC_TEXT_LENGTH)
        .find_map(|word| word.parse().ok())
}

/// Copies the server's public files and boot loaders into `tftp_root`, which is in `temp_folder`.
fn fill_tftp_root(tftp_root: &Path, temp_folder: &Path, server: &BootServer) -> io::Result<()> {
    for (name, text) in &server.files {
        let path = tftp_root.join(name);
        if let Some(parent) = path.parent() {
            fs::create_dir_all(parent)?;
        }
        fs::write(&path, text)?;
        make_public(&path, temp_folder)?;
    }
    for (name, source) in &server.loaders {
        let path = tftp_root.join(name);
        fs::copy(source, &path)?;
        make_public(&path, temp_folder)?;
    }
    Ok(())
}

/// Lets every user read `file`, and each folder above it up to and including `top_folder`. dnsmasq
/// reads as the user `nobody`, whom our umask may have shut out.
fn make_public(file: &Path, top_folder: &Path) -> io::Result<()> {
    let paths = file.ancestors();
    for path in paths.take_while(|path| path.starts_with(top_folder)) {
        fs::set_permissions(path, Permissions::from_mode(0o755))?;
    }
    Ok(())
}
