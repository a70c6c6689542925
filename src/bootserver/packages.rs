//! Serves a plan's packages, and nothing else, to BMCs that offer only SimpleUpdate.

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::Body;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::listen::listen;
use crate::config::catalogue::Image;
use crate::redfish::chunks;

/// Each is at `/SHA256/NAME` until the handle is dropped.
pub fn serve(listener: TcpListener, images: Vec<Image>) -> AbortOnDropHandle<()> {
    let by_path: HashMap<String, Image> = images
        .into_iter()
        .map(|image| (format!("/{}/{}", image.sha256, image.name), image))
        .collect();
    let by_path = Arc::new(by_path);
    listen(listener, move |_, request| {
        let is_a_read = [Method::GET, Method::HEAD].contains(request.method());
        std::future::ready(package(
            by_path.get(request.uri().path()).filter(|_| is_a_read),
        ))
    })
}

fn package(image: Option<&Image>) -> Response {
    match image.and_then(|image| Some((image, image.size?))) {
        Some((image, size)) => (
            [(header::CONTENT_LENGTH, size)],
            Body::from_stream(chunks(image)),
        )
            .into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
