//! Answers the HTTP requests of nodes that boot from the network.
//!
//! | Request | Answer |
//! | --- | --- |
//! | `GET /by-mac/MAC.ipxe` or `.grub` | A boot script, to install or else to boot from disk |
//! | `GET /nodes/NAME/FILE` | One of an armed node's own files |
//! | `POST /nodes/NAME/report/STAGE` | Takes the installer's report, and allows it to go on |
//! | `GET /FILE` | A file that anyone may fetch, such as a boot loader |
//!
//! A path is only ever looked up in a table of names, so nothing else on the disk can be reached.

use std::net::IpAddr;
use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::http::{HeaderMap, Method, Request, header};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::content::Content;
use super::listen::{REQUEST_TIMEOUT, listen};
use super::refusal::HttpRefusal;
use super::server::BootServer;
use crate::model::mac::Mac;
use crate::model::name::Name;
use crate::plan::provision::{Arming, InstallStage};

const MAX_REPORT_BYTES: usize = 16 << 10;
/// A simulated install has no real media, so this many zeros are served in place of each file.
const PLACEHOLDER_MEDIA_BYTES: usize = 64 << 10;
/// A download's progress is saved to disk in steps of this many per cent.
const PROGRESS_STEP_PERCENT: u8 = 5;
/// The boot loaders for which there are scripts. Each name is also its scripts' file extension.
const SCRIPT_LOADERS: [&str; 2] = ["ipxe", "grub"];

impl BootServer {
    /// Serves HTTP on `listener` until the returned handle is dropped.
    pub fn serve(self: Arc<Self>, listener: TcpListener) -> AbortOnDropHandle<()> {
        listen(listener, move |peer, request| {
            let server = self.clone();
            async move { server.route(peer, request).await.into_response() }
        })
    }

    async fn route(
        self: Arc<Self>,
        peer: IpAddr,
        request: Request<Incoming>,
    ) -> Result<Response, HttpRefusal> {
        let (head, body) = request.into_parts();
        let path = percent_decode_str(head.uri.path()).decode_utf8_lossy();
        let path = path.trim_start_matches('/');
        let segments: Vec<&str> = path.splitn(3, '/').collect();
        match (&head.method, segments.as_slice()) {
            // Not HEAD, which would use up the node's one offer of an install.
            (&Method::GET, ["by-mac", script_name]) => {
                self.boot_script(script_name, peer, &head.headers).await
            }
            (&Method::GET | &Method::HEAD, ["nodes", device, file]) => {
                self.node_file(device, file, peer, &head.headers).await
            }
            (&Method::GET | &Method::HEAD, _) => self.public_file(path, &head.headers).await,
            (&Method::POST, ["nodes", device, report_path]) => {
                self.receive_report(device, report_path, peer, Body::new(body))
                    .await
            }
            _ => Err(HttpRefusal::WRONG_METHOD),
        }
    }

    /// Serves a file that anyone may fetch.
    async fn public_file(&self, name: &str, headers: &HeaderMap) -> Result<Response, HttpRefusal> {
        let (content, content_type) = if let Some(text) = self.files.get(name) {
            (Content::from_bytes(text.as_str()), "text/plain")
        } else if let Some(path) = self.loaders.get(name) {
            (Content::open(path).await?, "application/efi")
        } else {
            return Err(HttpRefusal::NOT_FOUND);
        };
        let response = content.respond(headers).await?;
        Ok(([(header::CONTENT_TYPE, content_type)], response).into_response())
    }

    /// Serves the script named `MAC.ipxe` or `MAC.grub`. An armed node gets its install script
    /// once, and in every other case the script boots from the disk.
    async fn boot_script(
        &self,
        script_name: &str,
        peer: IpAddr,
        headers: &HeaderMap,
    ) -> Result<Response, HttpRefusal> {
        let (mac, loader) = script_name.rsplit_once('.').ok_or(HttpRefusal::NOT_FOUND)?;
        if !SCRIPT_LOADERS.contains(&loader) {
            return Err(HttpRefusal::NOT_FOUND);
        }
        let mac: Mac = mac.parse().map_err(|_| HttpRefusal::NOT_FOUND)?;

        if let Some(device) = self.armed_device(mac)? {
            let offer = |arming: &mut Arming| offer_install(arming, loader, peer);
            if let Some(install_script) = self.update_arming(&device, offer)?.flatten() {
                return Ok(install_script.into_response());
            }
        }
        self.note(format!(
            "{mac} at {peer} is not armed, and boots from its disk"
        ));
        self.public_file(&format!("disk.{loader}"), headers).await
    }

    /// Serves one of an armed node's own files to that node: a rendered text, or `media/NAME`.
    async fn node_file(
        self: &Arc<Self>,
        device: &str,
        file: &str,
        peer: IpAddr,
        headers: &HeaderMap,
    ) -> Result<Response, HttpRefusal> {
        let device: Name = device.parse().map_err(|_| HttpRefusal::NOT_FOUND)?;
        let arming = self.armings.get(&device)?.ok_or(HttpRefusal::NOT_ARMED)?;
        if !arming.is_from(peer) || !arming.may_fetch(Timestamp::now()) {
            return Err(HttpRefusal::NOT_ARMED);
        }
        if let Some(text) = arming.boot_files.files.get(file) {
            return Ok(Content::from_bytes(text.as_str()).respond(headers).await?);
        }

        let media_name = file.strip_prefix("media/").ok_or(HttpRefusal::NOT_FOUND)?;
        let content = match arming.boot_files.media.get(media_name) {
            Some(Some(path)) => Content::open(path).await?,
            Some(None) => Content::from_bytes(vec![0; PLACEHOLDER_MEDIA_BYTES]),
            None => return Err(HttpRefusal::NOT_FOUND),
        };
        let on_progress = self.download_recorder(arming.device, media_name.to_owned());
        Ok(content.respond_with_progress(headers, on_progress).await?)
    }

    /// A callback that records in the arming of `device` what percentage of `file` has been sent.
    fn download_recorder(self: &Arc<Self>, device: Name, file: String) -> impl FnMut(u8) + use<> {
        let server = self.clone();
        let mut last_step = None;
        move |percent| {
            let step = percent / PROGRESS_STEP_PERCENT;
            if last_step == Some(step) {
                return;
            }
            last_step = Some(step);
            // An error has already been logged, and must not stop the download.
            _ = server.update_arming(&device, |arming| {
                arming.record_download(&file, percent, Timestamp::now());
            });
        }
    }

    /// Takes an installer's report that it has reached the stage in `report_path`. Success is the
    /// installer's permission to go on, including to erase a disk. The body of the response is the
    /// id of the change, which the installer leaves on the new host.
    async fn receive_report(
        &self,
        device: &str,
        report_path: &str,
        peer: IpAddr,
        body: Body,
    ) -> Result<Response, HttpRefusal> {
        let stage = parse_stage(report_path).ok_or(HttpRefusal::NOT_FOUND)?;
        let device: Name = device.parse().map_err(|_| HttpRefusal::NOT_FOUND)?;
        let Ok(Ok(body)) = timeout(REQUEST_TIMEOUT, to_bytes(body, MAX_REPORT_BYTES)).await else {
            return Err(HttpRefusal::BAD_REPORT);
        };
        let report = String::from_utf8_lossy(&body);

        let apply = |arming: &mut Arming| apply_report(arming, stage, &report, peer);
        match self.update_arming(&device, apply)? {
            Some(Ok(change_id)) => Ok(change_id.into_response()),
            Some(Err(refusal)) => Err(refusal),
            None => Err(HttpRefusal::NOT_ARMED),
        }
    }
}

/// The node's install script for `loader`, if `peer` is the node and has not had the script yet.
/// The offer is recorded, so that a node which boots again is not installed again.
fn offer_install(arming: &mut Arming, loader: &str, peer: IpAddr) -> Option<String> {
    let script_name = format!("install.{loader}");
    let script = arming.boot_files.files.get(&script_name)?.clone();
    if !arming.is_from(peer) {
        return None;
    }
    let is_first_offer = arming.advance_to(InstallStage::Offered, Timestamp::now());
    is_first_offer.then_some(script)
}

/// Applies a report from `peer` to the arming, and returns the id of the change if it is accepted.
fn apply_report(
    arming: &mut Arming,
    stage: InstallStage,
    report: &str,
    peer: IpAddr,
) -> Result<String, HttpRefusal> {
    if !arming.is_from(peer) {
        return Err(HttpRefusal::NOT_ARMED);
    }
    arming
        .take_report(stage, report, Timestamp::now())
        .map_err(HttpRefusal::forbidden)?;
    Ok(arming.change.clone())
}

/// The stage in `report/STAGE`, where it is spelled as in stored JSON.
fn parse_stage(report_path: &str) -> Option<InstallStage> {
    let name = report_path.strip_prefix("report/")?;
    serde_json::from_value(name.into()).ok()
}
