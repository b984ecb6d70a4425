//! Where a program sends a token to a console.

use std::{fmt, net::IpAddr, str::FromStr};

use http::Uri;

/// A console's origin, such as `https://lan.example.com`. It is `https`, unless it is on this machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConsoleUrl(Uri);

impl ConsoleUrl {
    /// Whether requests go over TLS.
    pub fn is_secure(&self) -> bool {
        self.0.scheme_str() == Some("https")
    }

    /// The origin, as an HTTP client takes it.
    pub fn uri(&self) -> &Uri {
        &self.0
    }
}

/// Whether a URL's host is this machine.
pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

impl FromStr for ConsoleUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write it as https://HOST or https://HOST:PORT, with no user and no path";
        let uri: Uri = text.trim().parse().or(Err(FORM))?;
        let is_origin = uri.path_and_query().is_some_and(|target| target == "/") && !text.contains('@');
        match uri.scheme_str().zip(uri.host()).filter(|_| is_origin) {
            Some(("https", _)) => Ok(Self(uri)),
            Some(("http", host)) if is_loopback(host) => Ok(Self(uri)),
            Some(("http", _)) => Err("it must begin with https://, or the token would go unencrypted"),
            _ => Err(FORM),
        }
    }
}

/// Writes the origin with no slash at its end.
impl fmt::Display for ConsoleUrl {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.0.to_string().trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_goes_only_over_tls_or_to_this_machine() {
        for good in ["https://lan.example.com", "https://lan.example.com:8443", "http://localhost:1", "http://[::1]:1"]
        {
            for typed in [good.to_owned(), format!(" {good}/\n")] {
                assert_eq!(typed.parse::<ConsoleUrl>().map(|url| url.to_string()).as_deref(), Ok(good));
            }
        }
        for bad in ["", "lan.example.com", "http://lan.example.com", "http://127.0.0.1.example.com", "ftp://localhost"]
        {
            assert!(bad.parse::<ConsoleUrl>().is_err(), "{bad}");
        }
        for bad in ["https://a:b@lan.example.com", "https://lan.example.com/hub", "https://lan.example.com/?key=1"] {
            assert!(bad.parse::<ConsoleUrl>().is_err(), "{bad}");
        }
    }
}
