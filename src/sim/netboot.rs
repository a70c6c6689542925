//! A node that boots from the network. It fetches what its scripts name, and reports as the installers do.
//!
//! Whatever host a URL names, it goes to the one boot server that the simulator was given, on loopback.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use futures::TryStreamExt;
use hyper::Request;
use hyper::header::RANGE;
use hyper::http::request::Builder;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;

use super::life::Happening;
use super::machine::Machine;
use super::values::Values;

/// It holds "firmware" until the node has its boot script, then that script, and at last the path of its own files.
pub const NETBOOT: &str = "life.netboot";
const WRITING: Duration = Duration::from_millis(200);
const PATIENCE: Duration = Duration::from_secs(60);
const LARGEST_TEXT: usize = 1 << 20;

struct Node<'a> {
    machine: &'a Machine,
    client: Client<HttpConnector, String>,
    server: SocketAddr,
}

pub async fn live(machine: Arc<Machine>) -> Option<()> {
    let (mut values, is_on_the_network) = (machine.values.subscribe(), |values: &Arc<Values>| {
        !values.is(NETBOOT, "")
    });
    loop {
        values.wait_for(is_on_the_network).await.ok()?;
        let server = (*machine
            .fleet
            .boot_server
            .subscribe()
            .wait_for(Option::is_some)
            .await
            .ok()?)?;
        let node = Node {
            machine: &machine,
            client: Client::builder(TokioExecutor::new()).build_http(),
            server,
        };
        let is_cut = async {
            values
                .wait_for(|values| !is_on_the_network(values))
                .await
                .map(drop)
        };
        let is_to_reboot =
            tokio::select! { ended = node.boot() => ended.is_some(), _ = is_cut => continue };
        // An installer that has stopped stays at its message until the power is cut.
        machine.act(|values| {
            values.set(NETBOOT, "");
            is_to_reboot.then(|| values.expect(Happening::Booted { is_cold: false }));
        });
    }
}

impl Node<'_> {
    /// Some if it goes on to boot from its disk.
    async fn boot(&self) -> Option<()> {
        let values = self.machine.values();
        if values.is("trouble.no_dhcp", true) {
            return Some(());
        }
        let mut script = values.text(NETBOOT)?.to_owned();
        if script.starts_with('/') {
            return self.finish(&script).await;
        } else if script == "firmware" {
            let chain = paths(&self.get("/boot.ipxe").await?)
                .next()?
                .replace("${netX/mac:hexhyp}", values.text("mac")?);
            script = self.get(&chain).await?;
            self.machine
                .act(|values| values.set(NETBOOT, script.as_str()));
        }
        let Some(own) =
            paths(&script).find_map(|path| Some(path.strip_suffix("/media/kernel")?.to_owned()))
        else {
            return Some(());
        };
        for path in paths(&script).filter(|path| path.starts_with(&format!("{own}/"))) {
            if path.ends_with("/initrd") && values.is("trouble.download_stalls", true) {
                return self
                    .send(
                        Request::get(self.url(&path)).header(RANGE, "bytes=0-26214"),
                        "",
                    )
                    .await
                    .and(None);
            }
            self.get(&if path.ends_with('/') {
                path + "user-data"
            } else {
                path
            })
            .await?;
        }
        let report = async |stage: &str, text: String| self.report(&own, stage, text).await;
        self.get(&format!("{own}/install.sh")).await?;
        // It is turned down if this process carries on an install that another began.
        report("started", String::new()).await;
        if values.is("trouble.wrong_disk", true) {
            let why = "wrong disk: none fits the rule; it has nvme0n1 (SIMULATED DATA DRIVE, SIMDATA1, 7680 GB)";
            return report("stopped", why.into()).await.and(None);
        }
        if script.contains("bringup.url=") {
            self.get(&format!("{own}/media/disk.raw.zst")).await?;
        }
        let change = report(
            "writing",
            format!(
                "nvme0n1 (SIMULATED BOOT DRIVE)\n{}",
                values.text("host.serial")?
            ),
        )
        .await?;
        self.machine.count_write("disk erased".into());
        self.machine.act(|values| {
            values.set(NETBOOT, own.as_str());
            values.replace(
                "host.install",
                values.is("trouble.boots_old_os", false).then_some(change),
            );
        });
        self.finish(&own).await
    }

    async fn finish(&self, own: &str) -> Option<()> {
        tokio::time::sleep(WRITING + self.machine.latency * 10).await;
        self.report(own, "installed", String::new()).await;
        Some(())
    }

    async fn report(&self, own: &str, stage: &str, text: String) -> Option<String> {
        self.send(
            Request::post(self.url(&format!("{own}/report/{stage}"))),
            &text,
        )
        .await
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.server)
    }

    async fn get(&self, path: &str) -> Option<String> {
        self.send(Request::get(self.url(path)), "").await
    }

    /// An image is read to its end, and only its start is kept.
    async fn send(&self, request: Builder, body: &str) -> Option<String> {
        let fetch = async {
            let response = self
                .client
                .request(request.body(body.into()).ok()?)
                .await
                .ok();
            let mut chunks = Body::new(response.filter(|it| it.status().is_success())?.into_body())
                .into_data_stream();
            let mut bytes = Vec::new();
            while let Some(chunk) = chunks.try_next().await.ok()? {
                bytes.extend(chunk.iter().take(LARGEST_TEXT - bytes.len()));
            }
            Some(String::from_utf8_lossy(&bytes).into_owned())
        };
        tokio::time::timeout(PATIENCE, fetch).await.ok()?
    }
}

/// The paths of a script's URLs.
fn paths(script: &str) -> impl Iterator<Item = String> {
    let urls = script
        .split_whitespace()
        .filter_map(|word| word.split_once("http://"));
    urls.filter_map(|(_, rest)| Some(rest[rest.find('/')?..].to_owned()))
}
