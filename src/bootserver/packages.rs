//! Serves a plan's firmware packages, and nothing else, to BMCs that offer only `SimpleUpdate`.
//! Such a BMC takes no upload: it is given a URL, and downloads the package itself.

use std::collections::HashMap;
use std::future::ready;
use std::sync::Arc;

use axum::body::Body;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::listen::listen;
use crate::config::catalogue::FirmwareFile;
use crate::redfish::chunks;

/// Serves each of `images` at `/SHA256/NAME`, until the returned handle is dropped.
pub fn serve(listener: TcpListener, images: Vec<FirmwareFile>) -> AbortOnDropHandle<()> {
    let images_by_path: HashMap<String, FirmwareFile> = images
        .into_iter()
        .map(|image| (format!("/{}/{}", image.sha256, image.name), image))
        .collect();
    let images_by_path = Arc::new(images_by_path);
    listen(listener, move |_peer, request| {
        let path = request.uri().path();
        ready(respond(&images_by_path, request.method(), path))
    })
}

/// The package at `path`, whose hash is checked as it is sent. Anything else is a 404, including a
/// package whose file is missing.
fn respond(
    images_by_path: &HashMap<String, FirmwareFile>,
    method: &Method,
    path: &str,
) -> Response {
    if matches!(*method, Method::GET | Method::HEAD)
        && let Some(image) = images_by_path.get(path)
        && let Some(size) = image.size
    {
        let headers = [(header::CONTENT_LENGTH, size)];
        return (headers, Body::from_stream(chunks(image))).into_response();
    }
    StatusCode::NOT_FOUND.into_response()
}
