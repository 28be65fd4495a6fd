//! Which proxy a request goes through, by the rules of Go's HTTP client.
//!
//! kube's rules differ: it sends loopback to the proxy, lets `NO_PROXY` overrule `proxy-url`, fails on an empty entry of
//! that list, and knows neither `HTTP_PROXY` nor a SOCKS login.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use crate::error::{Error, Result};

/// How a proxy is asked to carry a connection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Http,
    Socks,
}

/// The proxy that applies to one server.
#[derive(Debug, PartialEq)]
pub struct Proxy {
    pub protocol: Protocol,
    /// With a port, and without the login.
    pub url: Uri,
    pub login: Option<(String, String)>,
}

/// Parts an address from the user and the password in it. `None` if it is no URL with a host.
pub fn split_login(address: &str) -> Option<(Uri, Option<(String, String)>)> {
    let url = Url::parse(address).ok()?;
    if url.username().is_empty() && url.password().is_none() {
        // As it was written: `Url` would drop a port that is the scheme's usual one.
        return Some((
            address
                .parse::<Uri>()
                .ok()
                .filter(|uri| uri.host().is_some())?,
            None,
        ));
    }
    let [user, password] = [url.username(), url.password().unwrap_or_default()]
        .map(|text| percent_decode_str(text).decode_utf8_lossy().into_owned());
    let bare = format!(
        "{}://{}",
        url.scheme(),
        &url[Position::BeforeHost..Position::AfterPath]
    );
    Some((bare.parse().ok()?, Some((user, password))))
}

impl Proxy {
    /// `configured` is the kubeconfig's `proxy-url`, to which no exception applies.
    pub fn choose(
        server: &Uri,
        configured: Option<&str>,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Option<Self>> {
        if let Some(url) = configured {
            return Self::parse("proxy-url", url).map(Some);
        }
        let (name, usual_port) = if server.scheme_str() == Some("https") {
            ("HTTPS_PROXY", 443)
        } else {
            ("HTTP_PROXY", 80)
        };
        let Some(url) = in_either_case(name, &variable) else {
            return Ok(None);
        };
        let host = server
            .host()
            .unwrap_or_default()
            .trim_matches(['[', ']'])
            .to_lowercase();
        let address = host
            .parse::<IpAddr>()
            .ok()
            .map(|address| address.to_canonical());
        if host == "localhost" || address.is_some_and(|address| address.is_loopback()) {
            return Ok(None);
        }
        let port = server.port_u16().unwrap_or(usual_port);
        let exceptions = in_either_case("NO_PROXY", &variable)
            .unwrap_or_default()
            .to_lowercase();
        if exceptions
            .split(',')
            .any(|entry| excepts(entry.trim(), &host, address, port))
        {
            return Ok(None);
        }
        Self::parse(name, &url).map(Some)
    }

    fn parse(source: &str, text: &str) -> Result<Self> {
        let text = text.trim();
        let address = if text.contains("://") {
            text.into()
        } else {
            format!("http://{text}")
        };
        Self::from_address(&address).ok_or_else(|| {
            Error::new(format!("{source} is not the address of a proxy"))
                .hint("write SCHEME://HOST:PORT, with http, https or socks5 for the scheme")
        })
    }

    fn from_address(address: &str) -> Option<Self> {
        let (url, login) = split_login(address)?;
        let (protocol, scheme, usual_port) = match url.scheme_str()?.to_lowercase().as_str() {
            "http" => (Protocol::Http, "http", 80),
            "https" => (Protocol::Http, "https", 443),
            "socks5" | "socks5h" => (Protocol::Socks, "socks5", 1080),
            _ => return None,
        };
        let url = format!(
            "{scheme}://{}:{}",
            url.host()?,
            url.port_u16().unwrap_or(usual_port)
        );
        Some(Self {
            protocol,
            url: url.parse().ok()?,
            login,
        })
    }
}

/// An environment variable, by its name in upper case or else in lower.
fn in_either_case(name: &str, variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    [name, &name.to_lowercase()]
        .into_iter()
        .filter_map(variable)
        .find(|value| !value.is_empty())
}

/// Whether one entry of `NO_PROXY` covers a server.
fn excepts(entry: &str, host: &str, address: Option<IpAddr>, port: u16) -> bool {
    if let Ok(network) = entry.parse::<IpNet>() {
        return address.is_some_and(|address| network.contains(&address));
    }
    let (name, only_port) = match entry.rsplit_once(':') {
        Some((name, port)) if entry.parse::<IpAddr>().is_err() => {
            (name.trim_matches(['[', ']']), port)
        }
        _ => (entry, ""),
    };
    let is_named = match (
        name.parse::<IpAddr>(),
        name.strip_prefix("*.").or(name.strip_prefix('.')),
    ) {
        (Ok(listed), _) => address == Some(listed),
        _ if address.is_some() || name.is_empty() => false,
        (_, Some(domain)) => host.ends_with(&format!(".{domain}")),
        (_, None) => host == name || host.ends_with(&format!(".{name}")),
    };
    entry == "*" || (is_named && (only_port.is_empty() || only_port.parse() == Ok(port)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn choose(server: &str, proxy: &str, exceptions: &str) -> Result<Option<Proxy>> {
        Proxy::choose(&server.parse().unwrap(), None, |name| match name {
            "https_proxy" => Some(proxy.into()),
            "NO_PROXY" => Some(exceptions.into()),
            _ => None,
        })
    }

    #[test]
    fn exceptions_are_read_as_go_reads_them() {
        for (server, exceptions, is_direct) in [
            ("localhost:6443", "", true),
            ("[::1]:6443", "", true),
            ("127.9.9.9", "", true),
            ("api.a.test", ",, ,", false),
            ("api.a.test", "b.test, *", true),
            ("api.a.test", "A.test", true),
            ("a.test", "a.test:443", true),
            ("a.test:6443", "a.test:443", false),
            ("a.test", ".a.test,*.a.test", false),
            ("api.a.test", "*.a.test", true),
            ("data.test", "a.test", false),
            ("10.1.2.3", "10.0.0.0/8", true),
            ("10.1.2.3", "2.3,10.1.2.30", false),
            ("10.1.2.3:6443", "10.1.2.3:6443", true),
            ("[fd00::1]", "fd00::1", true),
            ("[fd00::1]:6443", "[fd00::1]:6443", true),
        ] {
            let proxy = choose(&format!("https://{server}"), "proxy.test", exceptions).unwrap();
            assert_eq!(proxy.is_none(), is_direct, "{server} with {exceptions}");
        }
        assert_eq!(choose("http://a.test", "proxy.test", "").unwrap(), None);
    }

    #[test]
    fn a_proxys_login_is_decoded_and_never_shown() {
        let proxy = choose("https://a.test", "socks5h://me:p%40ss@proxy.test/", "")
            .unwrap()
            .unwrap();
        assert_eq!(
            (proxy.url.port_u16(), proxy.login),
            (Some(1080), Some(("me".into(), "p@ss".into())))
        );
        assert!(
            !choose("https://a.test", "ftp://me:CANARY@proxy.test", "")
                .unwrap_err()
                .to_string()
                .contains("CANARY")
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn no_setting_sends_loopback_to_a_proxy(proxy in "[ -~]{0,12}", exceptions in "[a.:*/,0-9\\[\\]]{0,12}") {
            prop_assert_eq!(choose("https://127.0.0.1:6443", &proxy, &exceptions).unwrap(), None);
            prop_assert!(choose("https://a.test", &proxy, &exceptions).err().is_none_or(|error| error.hint.is_some()));
        }
    }
}
