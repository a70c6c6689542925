//! Makes a write, to the BMC or on the host. None is abandoned half-way, even when the run is stopped.

use std::sync::atomic::{AtomicU64, Ordering};

use futures::StreamExt;

use super::Changer;
use super::line::BmcSession;
use crate::config::catalogue::Image;
use crate::config::device::Device;
use crate::model::evidence::CommandEnd;
use crate::model::shell::quote;
use crate::model::text::excerpt;
use crate::plan::Write;
use crate::plan::firmware::shell;
use crate::plan::journal::Reception;
use crate::redfish::{Upload, chunks};
use crate::ssh::{Connection, Job, Kind, Script};

impl Changer<'_> {
    pub(super) async fn send(&self, line: &mut BmcSession<'_>, write: &Write) -> Reception {
        let (device, patience) = (line.device, self.engine.patience);
        let client = match line.client().await {
            Ok((client, _)) => client,
            Err(failure) => return Reception::Rejected(failure.detail),
        };
        let (path, image, upload) = match write {
            Write::Post { path, body } => return client.post(path, body).await,
            Write::Patch {
                path,
                body,
                other_path,
            } => return client.patch(path, body, other_path.as_deref()).await,
            Write::Shell {
                folder,
                command,
                image,
            } => return self.install(device, folder, command, image).await,
            Write::Password | Write::Arm => {
                return Reception::Rejected("it is not sent this way".into());
            }
            Write::Multipart { path, parts, image } => {
                (path, image, Upload::multipart(parts, image, patience))
            }
            Write::Push { path, image } => (path, image, Upload::plain(image, patience)),
        };
        let (mut sent, report) = (upload.sent.subscribe(), self.reporter(device, image));
        let reporting = async {
            while sent.changed().await.is_ok() {
                report(*sent.borrow_and_update());
            }
            std::future::pending().await
        };
        tokio::select! { reception = client.upload(path, &upload) => reception, never = reporting => never }
    }

    /// Tells each per cent of an upload once.
    fn reporter(&self, device: &Device, image: &Image) -> impl Fn(u64) {
        let (size, told) = (image.size.unwrap_or(0).max(1), AtomicU64::new(0));
        move |bytes| {
            let percent = bytes.saturating_mul(100) / size;
            if told.swap(percent, Ordering::Relaxed) != percent {
                self.tell(device, format!("uploading, {percent} %"), false);
            }
        }
    }

    async fn install(
        &self,
        device: &Device,
        folder: &str,
        command: &str,
        image: &Image,
    ) -> Reception {
        let Some(access) = &device.ssh else {
            return Reception::Rejected("the inventory gives no ssh address".into());
        };
        let connection = match self.engine.dialler.connect(access, &device.route).await {
            Ok(connection) => connection,
            Err(failure) => {
                return Reception::Rejected(format!("{}: {}", failure.hop, failure.detail));
            }
        };
        let reception = match self.copy(&connection, device, folder, image).await {
            Err(why) => Reception::Rejected(format!("{} could not be copied: {why}", image.name)),
            Ok(()) => {
                let start = shell::start_command(folder, command, image);
                let jobs = vec![Job {
                    id: "flash".into(),
                    command: &start,
                }];
                let deadline = self.engine.patience.transfer(image.size.unwrap_or(0));
                match (Script {
                    jobs,
                    kind: Kind::Commands,
                    sudo: access.sudo,
                    deadline,
                })
                .run(&connection)
                .await
                .as_deref()
                {
                    Ok([(_, output)]) if output.end == CommandEnd::Exited(0) => {
                        Reception::Accepted { task: None }
                    }
                    Ok([(_, output)]) if matches!(output.end, CommandEnd::Exited(_)) => {
                        Reception::Rejected(excerpt(&output.stderr))
                    }
                    _ => {
                        Reception::Unanswered("the connection broke as the command started".into())
                    }
                }
            }
        };
        connection.close().await;
        reception
    }

    async fn copy(
        &self,
        connection: &Connection,
        device: &Device,
        folder: &str,
        image: &Image,
    ) -> Result<(), String> {
        let (report, mut sent) = (self.reporter(device, image), 0);
        let bytes = chunks(image).inspect(|chunk| {
            sent += chunk.as_ref().map_or(0, Vec::len) as u64;
            report(sent);
        });
        let command = format!("sh -c {}", quote(&shell::copy_command(folder, image)));
        let copied = tokio::time::timeout(
            self.engine.patience.transfer(image.size.unwrap_or(0)),
            connection.feed(&command, bytes),
        );
        copied.await.map_err(|_| "it took too long".to_owned())?
    }
}
