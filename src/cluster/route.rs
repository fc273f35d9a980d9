//! A server, a way to it and a credential: all that a client is made from.

use http::header::{AUTHORIZATION, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use kube::client::Body;
use kube::client::middleware::BaseUriLayer;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tower::Layer;

use super::dial::{Dialer, Versions};
use super::kubeconfig::{ClusterEntry, UserEntry, embedded_or_file};
use super::proxy::{self, Protocol, Proxy};
use super::tls::{self, ClientIdentity, Trust};

const AGENT: &str = concat!("kubectl-lifecycle/", env!("CARGO_PKG_VERSION"));
const NOT_IN_HEADER_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

#[derive(Clone)]
pub struct Route {
    url: Uri,
    dialer: Dialer,
    headers: HeaderMap,
}

impl Route {
    /// The entries hold their certificates, and name no files.
    pub fn new(url: &Uri, cluster: &ClusterEntry, user: &UserEntry) -> Result<Self, String> {
        // A kubeconfig's own proxy holds whatever the environment says.
        let proxy = match cluster.proxy_url.as_str() {
            "" => proxy::from_environment(url)?,
            own => Some(Proxy::parse(own)?),
        };
        let has_tls =
            url.scheme_str() == Some("https") || proxy.as_ref().is_some_and(|proxy| proxy.protocol == Protocol::Https);
        let authority = embedded_or_file("certificate-authority", &cluster.certificate_authority_data, "")?;
        let trust = match (authority, cluster.insecure_skip_tls_verify) {
            (Some(_), true) => return Err("it has both a certificate authority and insecure-skip-tls-verify".into()),
            (Some(authority), false) => Trust::Authorities(authority),
            (None, false) if has_tls => Trust::System,
            (None, _) => Trust::Anyone,
        };
        let chain = embedded_or_file("client-certificate", &user.client_certificate_data, "")?;
        let key = embedded_or_file("client-key", &user.client_key_data, "")?;
        let tls = tls::config(&trust, chain.zip(key).map(|(chain, key)| ClientIdentity { chain, key }))?;
        let dialer = Dialer::new(url, tls, &cluster.tls_server_name, proxy)?;
        Ok(Self { url: url.clone(), dialer, headers: headers(user)? })
    }

    /// A client with a connection of its own.
    pub fn client(&self, versions: Versions) -> kube::Client {
        let (route, http) = (self.clone(), self.dialer.client(versions));
        let send = tower::service_fn(move |mut request: http::Request<Body>| {
            request.headers_mut().extend(route.headers.clone());
            http.request(route.dialer.addressed(request))
        });
        kube::Client::new(BaseUriLayer::new(self.url.clone()).layer(send), "default")
    }
}

fn headers(user: &UserEntry) -> Result<HeaderMap, String> {
    let login = match (user.token.as_str(), user.username.as_str()) {
        ("", "") => String::new(),
        ("", name) => proxy::basic(name, &user.password),
        (token, _) => format!("Bearer {token}"),
    };
    let single = [
        (USER_AGENT.as_str(), AGENT),
        (AUTHORIZATION.as_str(), &login),
        ("impersonate-user", &user.as_user),
        ("impersonate-uid", &user.as_uid),
    ]
    .map(|(name, value)| (name.to_owned(), value));
    let groups = user.as_groups.iter().map(|group| ("impersonate-group".to_owned(), group.as_str()));
    let extra = user.as_user_extra.iter().flat_map(|(key, values)| {
        let name = format!("impersonate-extra-{}", utf8_percent_encode(key, NOT_IN_HEADER_NAME));
        values.iter().map(move |value| (name.clone(), value.as_str()))
    });
    let mut headers = HeaderMap::new();
    for (name, value) in single.into_iter().chain(groups).chain(extra).filter(|(_, value)| !value.is_empty()) {
        let header = HeaderName::try_from(&name).ok().zip(HeaderValue::from_bytes(value.as_bytes()).ok());
        let (name, mut value) = header.ok_or_else(|| format!("the header `{name}` would hold a control character"))?;
        value.set_sensitive(name == AUTHORIZATION);
        headers.try_append(name, value).map_err(|error| error.to_string())?;
    }
    Ok(headers)
}
