//! The boot server. A path only ever looks up a name in a table, so nothing else on the disk can be reached.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use axum::body::Body;
use axum::http::{HeaderMap, Method, Request, StatusCode, header};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use jiff::Timestamp;
use tokio::net::TcpListener;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::block_in_place;
use tokio_util::task::AbortOnDropHandle;

use super::listen::{REQUEST_DEADLINE, listen};
use super::ranges::Content;
use crate::model::event::Event;
use crate::model::mac::Mac;
use crate::model::name::Name;
use crate::plan::provision::{Arming, Stage};
use crate::render::Files;
use crate::store::Armings;

const LARGEST_REPORT: usize = 16 << 10;
const STAND_IN: usize = 64 << 10;

type Answer = Result<Response, Refusal>;

struct Refusal(StatusCode, &'static str);

const NOT_FOUND: Refusal = Refusal(StatusCode::NOT_FOUND, "there is no such file");
const NOT_ARMED: Refusal = Refusal(
    StatusCode::FORBIDDEN,
    "this is only for a node that is being installed",
);

impl<E: std::error::Error> From<E> for Refusal {
    fn from(error: E) -> Self {
        tracing::warn!("the boot server cannot answer: {error}");
        Self(
            StatusCode::INTERNAL_SERVER_ERROR,
            "the server has trouble of its own",
        )
    }
}

pub struct BootServer {
    pub armings: Armings,
    /// What anyone may fetch.
    pub files: Files,
    pub loaders: BTreeMap<String, PathBuf>,
    /// None where `provision` shows the progress.
    pub events: Option<UnboundedSender<Event>>,
}

impl BootServer {
    pub fn serve(self: Arc<Self>, listener: TcpListener) -> AbortOnDropHandle<()> {
        listen(listener, move |peer, request| {
            let answering = self.clone().answer(peer, request);
            async {
                answering
                    .await
                    .unwrap_or_else(|Refusal(status, why)| (status, why).into_response())
            }
        })
    }

    async fn answer(self: Arc<Self>, peer: IpAddr, request: Request<Incoming>) -> Answer {
        let (asked, body) = request.into_parts();
        let path = percent_encoding::percent_decode_str(asked.uri.path()).decode_utf8_lossy();
        let path = path.trim_start_matches('/');
        tracing::debug!("{peer} asks for {} {path:?}", asked.method);
        match (&asked.method, &path.splitn(3, '/').collect::<Vec<_>>()[..]) {
            (&Method::GET, ["by-mac", script]) => self.offer(script, peer, &asked.headers).await,
            (&Method::GET | &Method::HEAD, ["nodes", name, file]) => {
                self.own_file(name, file, peer, &asked.headers).await
            }
            (&Method::GET | &Method::HEAD, _) => self.public_file(path, &asked.headers).await,
            (&Method::POST, ["nodes", name, report]) => {
                self.hear(name, report, peer, Body::new(body)).await
            }
            _ => Err(Refusal(
                StatusCode::METHOD_NOT_ALLOWED,
                "nothing takes that",
            )),
        }
    }

    async fn public_file(&self, path: &str, asked: &HeaderMap) -> Answer {
        let (content, kind) = match (self.files.get(path), self.loaders.get(path)) {
            (Some(text), _) => (Content::of(text.as_str()), "text/plain"),
            (_, Some(loader)) => (Content::open(loader).await?, "application/efi"),
            _ => return Err(NOT_FOUND),
        };
        Ok((
            [(header::CONTENT_TYPE, kind)],
            content.respond(asked, drop).await?,
        )
            .into_response())
    }

    /// `script` is `MAC.ipxe` or `MAC.grub`.
    async fn offer(&self, script: &str, peer: IpAddr, asked: &HeaderMap) -> Answer {
        let (mac, loader) = script
            .rsplit_once('.')
            .filter(|(_, it)| ["ipxe", "grub"].contains(it))
            .ok_or(NOT_FOUND)?;
        let mac: Mac = mac.parse().map_err(|_| NOT_FOUND)?;
        let take = |arming: &mut Arming| {
            let script = arming
                .parcel
                .files
                .get(&format!("install.{loader}"))
                .cloned();
            script
                .filter(|_| arming.is_from(peer) && arming.reach(Stage::Offered, Timestamp::now()))
        };
        if let Some(script) = self.update_by_mac(mac, take)?.flatten() {
            return Ok(script.into_response());
        }
        self.note(format!(
            "{mac} at {peer} is not armed, and boots from its disk"
        ));
        self.public_file(&format!("disk.{loader}"), asked).await
    }

    async fn own_file(
        self: &Arc<Self>,
        name: &str,
        file: &str,
        peer: IpAddr,
        asked: &HeaderMap,
    ) -> Answer {
        let arming = self.armings.get(&name.parse().map_err(|_| NOT_FOUND)?)?;
        let Arming { device, parcel, .. } = arming
            .filter(|arming| arming.is_from(peer) && arming.may_fetch(Timestamp::now()))
            .ok_or(NOT_ARMED)?;
        if let Some(text) = parcel.files.get(file) {
            return Ok(Content::of(text.as_str()).respond(asked, drop).await?);
        }
        let (file, path) = file
            .strip_prefix("media/")
            .and_then(|file| parcel.media.get_key_value(file))
            .ok_or(NOT_FOUND)?;
        let content = if let Some(path) = path {
            Content::open(path).await?
        } else {
            Content::of([0; STAND_IN])
        };
        let (server, file, mut told) = (self.clone(), file.clone(), None);
        let passed = move |percent: u8| {
            if told.replace(percent / 5) != Some(percent / 5) {
                _ = server.update(&device, |arming| {
                    arming.fetched(&file, percent, Timestamp::now())
                });
            }
        };
        Ok(content.respond(asked, passed).await?)
    }

    /// The answer is the change's id, which the installer leaves on the new host.
    async fn hear(&self, name: &str, report: &str, peer: IpAddr, body: Body) -> Answer {
        let stage = report
            .strip_prefix("report/")
            .and_then(|stage| serde_json::from_value(stage.into()).ok());
        let (stage, name) = stage.zip(name.parse().ok()).ok_or(NOT_FOUND)?;
        let body =
            tokio::time::timeout(REQUEST_DEADLINE, axum::body::to_bytes(body, LARGEST_REPORT))
                .await;
        let body = body
            .ok()
            .and_then(Result::ok)
            .ok_or(Refusal(StatusCode::BAD_REQUEST, "a report is a few lines"))?;
        let take = |arming: &mut Arming| {
            let heard = arming
                .is_from(peer)
                .then(|| arming.hear(stage, &String::from_utf8_lossy(&body), Timestamp::now()));
            Some(heard?.map(|()| arming.change.clone()))
        };
        let change = self.update(&name, take)?.flatten().ok_or(NOT_ARMED)?;
        Ok(change
            .map_err(|why| Refusal(StatusCode::FORBIDDEN, why))?
            .into_response())
    }

    pub(super) fn leased(&self, mac: Mac) {
        _ = self.update_by_mac(mac, |arming| arming.reach(Stage::Leased, Timestamp::now()));
    }

    fn update_by_mac<T>(
        &self,
        mac: Mac,
        change: impl FnOnce(&mut Arming) -> T,
    ) -> Result<Option<T>, Refusal> {
        let is_it = |arming: &Arming| arming.parcel.mac == mac && arming.stands(Timestamp::now());
        let found = block_in_place(|| self.armings.all())?
            .into_iter()
            .find(is_it);
        found.map_or(Ok(None), |arming| self.update(&arming.device, change))
    }

    fn update<T>(
        &self,
        device: &Name,
        change: impl FnOnce(&mut Arming) -> T,
    ) -> Result<Option<T>, Refusal> {
        let telling = |arming: &mut Arming| {
            let (before, outcome) = (arming.shows(), change(arming));
            let (device, text) = (arming.device.clone(), arming.shows());
            let is_milestone = arming.unfinished_download().is_none();
            let events = self.events.as_ref().filter(|_| text != before);
            _ = events.map(|events| {
                events.send(Event::Changing {
                    device,
                    text,
                    is_milestone,
                })
            });
            outcome
        };
        Ok(block_in_place(|| self.armings.update(device, telling))?)
    }

    pub(super) fn note(&self, text: String) {
        match &self.events {
            Some(events) => _ = events.send(Event::Note(text)),
            None => tracing::info!("{text}"),
        }
    }
}
