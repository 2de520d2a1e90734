//! A loopback HTTP server that records what it is sent.

use std::{net::SocketAddr, sync::Arc};

use axum::{extract::Request, response::Response};
use bytes::Bytes;
use http_body_util::BodyExt;
use parking_lot::Mutex;

pub struct Mock {
    pub url: String,
    pub address: SocketAddr,
    pub requests: Arc<Mutex<Vec<http::Request<Bytes>>>>,
    pub connections: Arc<Mutex<usize>>,
}

impl Mock {
    pub async fn start(
        answer: impl Fn(&http::Request<Bytes>) -> Response + Clone + Send + Sync + 'static,
    ) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let mock = Self {
            url: format!("http://{address}"),
            address,
            requests: Arc::default(),
            connections: Arc::default(),
        };
        let requests = mock.requests.clone();
        let connections = mock.connections.clone();
        let router = axum::Router::new().fallback(async move |request: Request| {
            let (head, body) = request.into_parts();
            let request = http::Request::from_parts(head, body.collect().await.unwrap().to_bytes());
            let response = answer(&request);
            requests.lock().push(request);
            response
        });
        tokio::spawn(
            axum::serve(
                axum::serve::ListenerExt::tap_io(listener, move |_| *connections.lock() += 1),
                router,
            )
            .into_future(),
        );
        mock
    }

    pub async fn saying(text: &'static str) -> Self {
        Self::start(move |_| Response::new(text.into())).await
    }

    pub fn last_header(&self, name: &str) -> Option<String> {
        self.requests
            .lock()
            .last()
            .unwrap()
            .headers()
            .get(name)
            .map(|value| value.to_str().unwrap().to_owned())
    }
}
