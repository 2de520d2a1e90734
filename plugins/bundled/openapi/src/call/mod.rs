//! Runs one call: builds the request, sends it, and makes a result of the response.

mod body;
mod credentials;
mod json;
mod multipart;
mod redact;
pub mod request;
pub mod result;
mod styles;

pub use credentials::Credentials;
use result::Response;

pub use crate::plan::Plan;
use crate::{Settings, berth::runtime::http};

/// In base64, or as both text and structured content, it still fits the host's default limit.
const MAX_RESPONSE_BYTES: usize = 8 << 20;
/// More than a result shows of an error, so that a secret across that cut is still recognised.
const MAX_ERROR_RESPONSE_BYTES: usize = 256 << 10;

/// Returns the JSON of a `CallToolResult`.
pub fn run(plan: &Plan, arguments: &str, settings: &dyn Settings) -> String {
    let credentials = Credentials::choose(plan, settings);
    let response = request::build(plan, arguments, &credentials).and_then(|request| send(&request));
    match response {
        Ok(response) => result::of_response(plan, response, &credentials),
        Err(message) => result::of_failure(&message, &credentials),
    }
}

/// Reads the body piece by piece, so that an endless one costs no more than the limit.
fn send(request: &http::Request) -> Result<Response, String> {
    let id = http::start(request);
    let mut response = Response::default();
    loop {
        // An instance may still hold a request of a call that was cancelled.
        for event in http::wait(None).into_iter().filter(|event| event.id == id) {
            if let Some(head) = event.head {
                response.status = head.status;
                response.headers = head.headers;
            }
            if let Some(error) = event.error {
                return Err(match response.status {
                    0 => format!("The request failed: {}", error.message),
                    status => format!("HTTP {status}, but its body failed: {}", error.message),
                });
            }
            response.body.extend(event.body);
            if response.body.len() > MAX_RESPONSE_BYTES {
                http::cancel(id);
                return Err(format!(
                    "HTTP {}, but its body is over the limit of {MAX_RESPONSE_BYTES} bytes",
                    response.status
                ));
            }
            if event.done {
                return Ok(response);
            }
            if response.is_error() && response.body.len() > MAX_ERROR_RESPONSE_BYTES {
                http::cancel(id);
                return Ok(response);
            }
        }
    }
}
