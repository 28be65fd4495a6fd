//! Which proxy a request goes through, by the rules of Go's HTTP client.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;
use percent_encoding::percent_decode_str;

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Http,
    Socks,
}

#[derive(Debug, PartialEq)]
pub struct Proxy {
    pub protocol: Protocol,
    /// With a port, and without the login.
    pub url: Uri,
    pub login: Option<(String, String)>,
}

/// The user and the password before the `@` of an authority.
pub fn login_in(authority: &str) -> Option<(String, String)> {
    let (login, _) = authority.rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((decode(user), decode(password)))
}

pub fn bare_host(url: &Uri) -> &str {
    url.host().unwrap_or_default().trim_matches(['[', ']'])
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
        let either = |name: &str| {
            [name.into(), name.to_lowercase()]
                .iter()
                .find_map(|name: &String| variable(name).filter(|value| !value.is_empty()))
        };
        let (name, usual_port) =
            if server.scheme_str() == Some("https") { ("HTTPS_PROXY", 443) } else { ("HTTP_PROXY", 80) };
        let (host, port) = (bare_host(server).to_lowercase(), server.port_u16().unwrap_or(usual_port));
        let address = host.parse::<IpAddr>().ok().map(|address| address.to_canonical());
        let exceptions = either("NO_PROXY").unwrap_or_default().to_lowercase();
        let is_direct = host == "localhost"
            || address.is_some_and(|address| address.is_loopback())
            || exceptions.split(',').any(|entry| excepts(entry.trim(), &host, address, port));
        either(name).filter(|_| !is_direct).map(|url| Self::parse(name, &url)).transpose()
    }

    fn parse(source: &str, text: &str) -> Result<Self> {
        let unusable = || {
            Error::new(format!("{source} is not the address of a proxy"))
                .hint("write SCHEME://HOST:PORT, with http, https or socks5 for the scheme")
        };
        let (scheme, rest) = text.trim().split_once("://").unwrap_or(("http", text.trim()));
        let (protocol, scheme, usual_port) = match scheme.to_lowercase().as_str() {
            "http" => (Protocol::Http, "http", 80),
            "https" => (Protocol::Http, "https", 443),
            "socks5" | "socks5h" => (Protocol::Socks, "socks5", 1080),
            _ => return Err(unusable()),
        };
        let place: Uri =
            format!("{scheme}://{}", rest.rsplit('@').next().unwrap_or_default()).parse().map_err(|_| unusable())?;
        let url =
            format!("{scheme}://{}:{}", place.host().ok_or_else(unusable)?, place.port_u16().unwrap_or(usual_port));
        Ok(Self { protocol, url: url.parse().map_err(|_| unusable())?, login: login_in(rest) })
    }
}

/// Whether one entry of `NO_PROXY` covers a server.
fn excepts(entry: &str, host: &str, address: Option<IpAddr>, port: u16) -> bool {
    if let Ok(network) = entry.parse::<IpNet>() {
        return address.is_some_and(|address| network.contains(&address));
    }
    let (name, only_port) = match entry.rsplit_once(':') {
        Some((name, port)) if entry.parse::<IpAddr>().is_err() => (name.trim_matches(['[', ']']), port),
        _ => (entry, ""),
    };
    let is_named = match (name.parse::<IpAddr>(), name.strip_prefix("*.").or(name.strip_prefix('.'))) {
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
        let proxy = choose("https://a.test", "socks5h://me:p%40ss@proxy.test/", "").unwrap().unwrap();
        assert_eq!((proxy.url.port_u16(), proxy.login), (Some(1080), Some(("me".into(), "p@ss".into()))));
        assert!(
            !choose("https://a.test", "ftp://me:CANARY@proxy.test", "").unwrap_err().to_string().contains("CANARY")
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
