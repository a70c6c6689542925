//! Carries a BMC's HTTPS through a jump host.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use tempfile::TempDir;
use tokio::net::UnixListener;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::dial::{Stream, Way};
use crate::config::access::Address;
use crate::model::evidence::{Failure, FailureKind, Hop};
use crate::model::timeouts::Timeouts;

/// Its near end is a Unix socket in a private folder. A TCP port would be open to every local user.
pub struct Tunnel {
    pub socket: PathBuf,
    _forwarding: AbortOnDropHandle<()>,
    _folder: TempDir,
}

impl Tunnel {
    pub(super) async fn open(way: Way, bmc: Address, patience: Timeouts) -> Result<Self, Failure> {
        // The first connection is made here, where its failure can still be put down to a hop.
        let first = way.open(&bmc, Hop::Bmc, patience).await?;
        let listen = || {
            let folder = tempfile::Builder::new()
                .permissions(PermissionsExt::from_mode(0o700))
                .tempdir()?;
            let socket = folder.path().join("bmc");
            std::io::Result::Ok((UnixListener::bind(&socket)?, socket, folder))
        };
        let (listener, socket, folder) = listen().map_err(|error| {
            Failure::new(
                Hop::JumpHost,
                FailureKind::Unreachable,
                format!("cannot make a local socket: {error}"),
            )
        })?;
        let forwarding = tokio::spawn(forward(listener, first, way, bmc, patience));
        Ok(Self {
            socket,
            _forwarding: AbortOnDropHandle::new(forwarding),
            _folder: folder,
        })
    }
}

async fn forward(
    listener: UnixListener,
    first: Box<dyn Stream>,
    way: Way,
    bmc: Address,
    patience: Timeouts,
) {
    let (mut ready, mut connections) = (Some(first), JoinSet::new());
    while let Ok((mut near, _)) = listener.accept().await {
        let (ready, way, bmc) = (ready.take(), way.clone(), bmc.clone());
        connections.spawn(async move {
            let mut far = match ready {
                Some(far) => far,
                None => way.open(&bmc, Hop::Bmc, patience).await.ok()?,
            };
            tokio::io::copy_bidirectional(&mut near, &mut far)
                .await
                .ok()
        });
    }
}
