//! Serves a plan's packages, and nothing else, to BMCs that offer only SimpleUpdate.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::config::catalogue::Image;
use crate::redfish::chunks;

/// Each is at `/SHA256/NAME` until the handle is dropped.
pub fn serve(listener: TcpListener, images: Vec<Image>) -> AbortOnDropHandle<()> {
    let by_path: HashMap<String, Image> =
        images.into_iter().map(|image| (format!("/{}/{}", image.sha256, image.name), image)).collect();
    let routes = Router::new().fallback(axum::routing::get(package)).with_state(Arc::new(by_path));
    AbortOnDropHandle::new(tokio::spawn(async move { _ = axum::serve(listener, routes).await }))
}

async fn package(State(images): State<Arc<HashMap<String, Image>>>, uri: Uri) -> Response {
    match images.get(uri.path()).and_then(|image| Some((image, image.size?))) {
        Some((image, size)) => ([(header::CONTENT_LENGTH, size)], Body::from_stream(chunks(image))).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
