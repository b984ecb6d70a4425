//! kubectl's flags, and the client that they describe.

use std::{path::PathBuf, process::Command, time::Duration};

use anyhow::Context;
use arpscope_api::{ConsoleUrl, connect};
use arpscope_notation::{Span, SpanError};
use kube::config::{AuthInfo, KubeConfigOptions, Kubeconfig};
use tower::BoxError;

use crate::output::tell;

const HEADING: &str = "As in kubectl";

#[derive(clap::Args)]
pub(crate) struct ClusterArgs {
    /// The kubeconfig file [default: $KUBECONFIG, else ~/.kube/config, else the pod's own account]
    #[arg(long, global = true, value_name = "PATH", help_heading = HEADING)]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig context
    #[arg(long, global = true, value_name = "NAME", help_heading = HEADING)]
    context: Option<String>,

    /// The namespace for new Devices [default: the context's, if Devices are honoured there]
    #[arg(short, long, global = true, value_name = "NS", help_heading = HEADING)]
    pub(crate) namespace: Option<String>,

    /// Read every namespace's Devices, as is the default. It overrides -n for export
    #[arg(short = 'A', long, global = true, help_heading = HEADING)]
    all_namespaces: bool,

    /// The API server's URL
    #[arg(short, long, global = true, value_name = "URL", value_parser = server, help_heading = HEADING)]
    server: Option<http::Uri>,

    /// The certificates of the API server's CA, or with --console of the console's
    #[arg(long, global = true, value_name = "PATH", help_heading = HEADING)]
    certificate_authority: Option<PathBuf>,

    /// A bearer token, in place of the kubeconfig's credentials
    #[arg(long, global = true, help_heading = HEADING)]
    token: Option<String>,

    /// Act as this user or service account
    #[arg(long = "as", global = true, value_name = "USER", help_heading = HEADING)]
    as_user: Option<String>,

    /// Act as a member of this group too
    #[arg(long = "as-group", global = true, value_name = "GROUP", requires = "as_user", help_heading = HEADING)]
    as_groups: Vec<String>,

    /// Give up on a request that has no answer by then. A bare number is seconds
    #[arg(long, global = true, value_name = "DURATION", value_parser = timeout, help_heading = HEADING)]
    request_timeout: Option<Duration>,

    /// Ask this console, which answers for all its clusters, and gets your token. It is for devices, whohas, history, export,
    /// report, replace, incidents, acknowledge and maintenance
    #[arg(long, global = true, value_name = "URL", help_heading = "Many clusters")]
    #[arg(conflicts_with_all = ["server", "as_user"])]
    pub(crate) console: Option<ConsoleUrl>,
}

fn server(text: &str) -> Result<http::Uri, http::uri::InvalidUri> {
    if text.contains("://") { text.parse() } else { format!("https://{text}").parse() }
}

fn timeout(text: &str) -> Result<Duration, SpanError> {
    let seconds = text.parse::<u32>().map(|seconds| Duration::from_secs(seconds.into()));
    seconds.or_else(|_| text.parse::<Span>().map(Duration::from))
}

impl ClusterArgs {
    /// The namespace that a listing is limited to.
    pub(crate) fn only_namespace(&self) -> Option<String> {
        self.namespace.clone().filter(|_| !self.all_namespaces)
    }

    async fn stored_config(&self) -> anyhow::Result<kube::Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        Ok(match (&self.kubeconfig, &self.server) {
            (Some(path), _) => kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
            _ if self.context.is_some() => kube::Config::from_kubeconfig(&options).await?,
            (None, Some(url)) => {
                kube::Config::from_kubeconfig(&options).await.unwrap_or_else(|_| kube::Config::new(url.clone()))
            }
            (None, None) => {
                kube::Config::infer().await.context("cannot find a cluster: pass --kubeconfig or --server")?
            }
        })
    }

    /// Runs kubectl so that it renews an expired OIDC token. A refresh token may work only once, so the new one must go
    /// into the kubeconfig, under kubectl's lock. kube's own refresh would keep it in memory, and sign the user out.
    fn refresh_oidc_token(&self, server: &http::Uri) -> anyhow::Result<()> {
        let mut kubectl = Command::new("kubectl");
        if let Some(path) = &self.kubeconfig {
            kubectl.arg("--kubeconfig").arg(path);
        }
        if let Some(context) = &self.context {
            kubectl.args(["--context", context]);
        }
        let output =
            kubectl.args(["get", "--raw=/version", "--request-timeout=15s", &format!("--server={server}")]).output()?;
        anyhow::ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(())
    }

    async fn config(&self) -> anyhow::Result<kube::Config> {
        let mut config = self.stored_config().await?;
        let server = self.server.clone().unwrap_or(config.cluster_url.clone());
        if let Some(token) = &self.token {
            config.auth_info = AuthInfo { token: Some(token.as_str().into()), ..AuthInfo::default() };
        } else if config.auth_info.auth_provider.as_ref().is_some_and(|provider| provider.name == "oidc") {
            match self.refresh_oidc_token(&server) {
                Ok(()) => config = self.stored_config().await?,
                Err(cause) => tell("warning", &format!("kubectl could not check the OIDC token: {cause}")),
            }
        }
        if self.server.is_some() && server.scheme_str() == Some("http") {
            // As with kubectl, credentials go only over TLS.
            config.auth_info = AuthInfo::default();
        }
        config.cluster_url = server;
        if let Some(path) = &self.certificate_authority {
            config.root_cert = Some(arpscope_api::read_certificates(path)?);
            config.root_cert_file = None;
        }
        if self.as_user.is_some() {
            config.auth_info.impersonate.clone_from(&self.as_user);
            config.auth_info.impersonate_groups = Some(self.as_groups.clone());
        }
        Ok(config)
    }

    /// A client from the flags, the kubeconfig or the pod's service account.
    pub(crate) async fn client(&self) -> anyhow::Result<kube::Client> {
        self.client_with(self.config().await?)
    }

    /// A client for a console. Of the kubeconfig it has only the credentials, and a console's local port needs none.
    pub(crate) async fn console_client(&self, url: &ConsoleUrl) -> anyhow::Result<kube::Client> {
        let mut config = kube::Config::new(url.uri().clone());
        config.default_retry = false;
        config.root_cert = self.certificate_authority.as_deref().map(arpscope_api::read_certificates).transpose()?;
        match (&self.token, self.config().await) {
            (Some(token), _) => config.auth_info.token = Some(token.as_str().into()),
            (None, Ok(stored)) => config.auth_info = stored.auth_info,
            (None, Err(error)) if self.kubeconfig.is_some() || self.context.is_some() => return Err(error),
            (None, Err(_)) => {}
        }
        if url.is_secure() {
            let proxy = ureq::Proxy::try_from_env().filter(|proxy| !proxy.is_no_proxy(url.uri()));
            config.proxy_url = proxy.map(|proxy| proxy.uri().clone());
        }
        self.client_with(config)
    }

    fn client_with(&self, config: kube::Config) -> anyhow::Result<kube::Client> {
        let client = connect(config).context("cannot set up a client")?;
        let Some(limit) = self.request_timeout.filter(|limit| !limit.is_zero()) else { return Ok(client) };
        let namespace = client.default_namespace().to_owned();
        let limited = tower::service_fn(move |request: http::Request<kube::client::Body>| {
            let client = client.clone();
            async move {
                let answer = tokio::time::timeout(limit, client.send(request)).await;
                Ok::<_, BoxError>(answer.map_err(|_| format!("no answer within {limit:?}"))??)
            }
        });
        Ok(kube::Client::new(limited, namespace))
    }
}
