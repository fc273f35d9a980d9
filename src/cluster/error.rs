//! What can go wrong with a request.

use std::fmt;

use serde_json::Value;

use crate::manifest::{Fields, without_objects};
use crate::report::Failure;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{}", .0.message)]
    Status(Box<Status>),
    /// No connection could be made.
    #[error("{0}")]
    Unreachable(String),
    /// The connection broke or stalled, so the request may or may not have been carried out.
    #[error("{0}")]
    Broken(String),
    #[error("{0}")]
    Login(String),
    #[error("the server does not serve {0}")]
    UnknownKind(String),
    #[error("the server's reply cannot be read: {0}")]
    Malformed(String),
    #[error("this change to {0} was not part of the preview, so it was not made")]
    Unjudged(String),
}

/// The server's refusal.
#[derive(Clone, Debug, Default)]
pub struct Status {
    pub code: u16,
    pub reason: String,
    pub message: String,
    /// For each cause, the field and what is wrong with it.
    pub causes: Vec<(String, String)>,
    pub retry_after: Option<u64>,
}

impl Status {
    pub(super) fn from_json(code: u16, status: &Value) -> Self {
        // A patch that cannot be decoded is quoted together with the whole live object.
        let shown = |text: &str| if text.contains("Secret") { without_objects(text) } else { text.to_owned() };
        let cause = |cause: &Value| (cause.text("field").to_owned(), shown(cause.text("message")));
        Self {
            code,
            reason: status.text("reason").to_owned(),
            message: shown(status.text("message")),
            causes: status.items("details.causes").iter().map(cause).collect(),
            retry_after: None,
        }
    }

    pub(super) fn from_reply(code: http::StatusCode, body: &[u8]) -> Self {
        let mut status = Self::from_json(code.as_u16(), &serde_json::from_slice(body).unwrap_or_default());
        if status.message.is_empty() {
            let text: String = String::from_utf8_lossy(body).trim().chars().take(200).collect();
            status.message = format!("the server answered {code} {text}").trim_end().to_owned();
        }
        status
    }
}

impl From<Status> for ApiError {
    fn from(status: Status) -> Self {
        Self::Status(Box::new(status))
    }
}

impl ApiError {
    /// Sorts an error of the HTTP stack, and keeps its innermost cause, which is the one that explains it.
    pub(super) fn from_transport(error: &(dyn std::error::Error + 'static)) -> Self {
        let chain = || std::iter::successors(Some(error), |error| error.source());
        let cause = chain().last().map(ToString::to_string).unwrap_or_default();
        // rustls puts this before the reasons of a verifier that is not its own.
        let cause = cause.trim_start_matches("other error: ").to_owned();
        let is_connect = |error: &(dyn std::error::Error + 'static)| {
            error.downcast_ref::<hyper_util::client::legacy::Error>().is_some_and(|error| error.is_connect())
        };
        if chain().any(is_connect) { Self::Unreachable(cause) } else { Self::Broken(cause) }
    }

    pub fn status(&self) -> Option<&Status> {
        if let Self::Status(status) = self { Some(status) } else { None }
    }

    pub fn code(&self) -> Option<u16> {
        self.status().map(|status| status.code)
    }

    /// The object, its namespace or its whole kind does not exist.
    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404) || matches!(self, Self::UnknownKind(_))
    }

    pub fn is_forbidden(&self) -> bool {
        self.code() == Some(403)
    }

    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    pub fn is_already_exists(&self) -> bool {
        self.status().is_some_and(|status| status.reason == "AlreadyExists")
    }

    /// A failure that starts with what was being done.
    pub fn during(self, doing: impl fmt::Display) -> Failure {
        Failure::from(self).context(doing)
    }
}

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Self {
        let message = error.to_string();
        match &error {
            ApiError::Unreachable(_) if message.contains("HandshakeFailure") => Self::failed(message).hint(
                "the server needs a client certificate, or TLS that is not supported: over TLS 1.2, a key on P-521 \
                 or a cipher suite with CBC",
            ),
            ApiError::Unreachable(_) | ApiError::Broken(_) => Self::failed(message)
                .hint("check that the cluster is up and can be reached, and that the context is right"),
            ApiError::Login(_) => Self::failed(message).hint("log in again, then check with `kubectl auth whoami`"),
            ApiError::UnknownKind(_) => Self::usage(message)
                .hint("check the spelling against `kubectl api-resources`, and that its CRD is installed"),
            _ if error.code() == Some(401) => {
                Self::failed("the server refused the login (Unauthorized)").hint("it may have expired: log in again")
            }
            _ if error.wants_https() => Self::failed(message).hint("start the server's address with https://"),
            _ if error.is_forbidden() => Self::refused(message)
                .hint("ask for that RBAC permission, or choose another user with --context or --as"),
            ApiError::Malformed(_) => Self::failed(message)
                .hint("check that the context's server is a Kubernetes API server; -v shows each request"),
            ApiError::Unjudged(_) => Self::failed(message).hint("run again to preview that change too"),
            ApiError::Status(_) => Self::failed(message),
        }
    }
}
