//! Which proxy a request takes, by Go's rules. They are not curl's, which the HTTP crates follow.

use std::net::IpAddr;

use base64::prelude::*;
use http::Uri;
use ipnet::IpNet;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Http,
    Https,
    Socks,
}

#[derive(Clone)]
pub struct Proxy {
    pub protocol: Protocol,
    /// With its port, and without the login.
    pub address: Uri,
    pub login: Option<(String, String)>,
}

impl Proxy {
    /// The URL may hold a password, so an error does not repeat it.
    pub fn parse(url: &str) -> Result<Self, String> {
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        let (protocol, scheme, port) = match scheme.to_lowercase().as_str() {
            "http" => (Protocol::Http, "http", 80),
            "https" => (Protocol::Https, "https", 443),
            "socks5" | "socks5h" => (Protocol::Socks, "socks5", 1080),
            _ => return Err("a proxy's URL must start with http://, https:// or socks5://".to_owned()),
        };
        let authority = rest.split('/').next().unwrap_or_default();
        let (login, host) = authority.rsplit_once('@').map_or((None, authority), |(login, host)| (Some(login), host));
        let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = login.map(|login| login.split_once(':').unwrap_or((login, "")));
        let address = host
            .parse::<http::uri::Authority>()
            .ok()
            .and_then(|host| format!("{scheme}://{}:{}", host.host(), host.port_u16().unwrap_or(port)).parse().ok());
        let address = address.ok_or("the proxy's URL has no valid host")?;
        Ok(Self { protocol, address, login: login.map(|(user, password)| (decoded(user), decoded(password))) })
    }
}

/// The value of an `Authorization` header.
pub fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

pub fn from_environment(target: &Uri) -> Result<Option<Proxy>, String> {
    let variable = |name: &str| super::variable(name).or_else(|| super::variable(&name.to_lowercase()));
    let name = if target.scheme_str() == Some("https") { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    let url = variable(name).filter(|_| !is_exempt(target, &variable("NO_PROXY").unwrap_or_default()));
    url.map(|url| Proxy::parse(url.trim()).map_err(|reason| format!("cannot use {name}: {reason}"))).transpose()
}

fn is_exempt(target: &Uri, no_proxy: &str) -> bool {
    let host = target.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    let port = target.port_u16().unwrap_or(if target.scheme_str() == Some("https") { 443 } else { 80 }).to_string();
    let address = host.parse::<IpAddr>().ok().map(|address| address.to_canonical());
    let matches = |entry: &str| {
        if let Ok(network) = entry.parse::<IpNet>() {
            return address.is_some_and(|address| network.contains(&address));
        }
        let with_port = entry.rsplit_once(':').filter(|_| entry.parse::<IpAddr>().is_err());
        let (name, wanted_port) = with_port.unwrap_or((entry, ""));
        let domain = name.strip_prefix('*').filter(|rest| rest.starts_with('.')).unwrap_or(name);
        let is_host = match (address, name.trim_matches(['[', ']']).parse::<IpAddr>()) {
            (Some(address), listed) => listed.is_ok_and(|listed| listed.to_canonical() == address),
            (None, _) if domain.starts_with('.') => host.ends_with(domain),
            (None, _) => !domain.is_empty() && (host == domain || host.ends_with(&format!(".{domain}"))),
        };
        entry == "*" || is_host && (wanted_port.is_empty() || wanted_port == port)
    };
    host == "localhost"
        || address.is_some_and(|address| address.is_loopback())
        || no_proxy.to_lowercase().split(',').map(str::trim).any(matches)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_follows_go() {
        let cases = [
            ("api.corp.test", "other, Corp.Test,", true),
            ("corp.test", "corp.test", true),
            ("corp.test", ".corp.test", false),
            ("api.corp.test", "*.corp.test", true),
            ("mycorp.test", "corp.test", false),
            ("corp.test:6443", "corp.test:6443", true),
            ("corp.test", "corp.test:6443", false),
            ("corp.test", "corp.test:443", true),
            ("192.0.2.7", "bad/entry,192.0.2.0/24", true),
            ("192.0.2.7", "2.7", false),
            ("[2001:db8::1]:6443", "[2001:db8::1]:6443", true),
            ("[2001:db8::1]", "2001:db8::1", true),
            ("corp.test", "a,*", true),
            ("corp.test", ",", false),
            ("127.0.0.2", "", true),
        ];
        for (host, list, expected) in cases {
            assert_eq!(is_exempt(&format!("https://{host}").parse().unwrap(), list), expected, "{host} in {list}");
        }
    }

    #[test]
    fn a_url_keeps_its_login_and_gets_a_scheme_and_a_port() {
        let socks = Proxy::parse("socks5://me:p%40ss:@x@proxy.test").unwrap();
        assert_eq!(socks.address, "socks5://proxy.test:1080");
        assert_eq!(socks.login, Some(("me".into(), "p@ss:@x".into())));
        assert_eq!(Proxy::parse("proxy.test:3128").unwrap().address, "http://proxy.test:3128");
    }
}
