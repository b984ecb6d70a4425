//! The flags of sign-in by OpenID Connect.

use std::path::PathBuf;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Sign-in by OpenID Connect")]
pub(crate) struct OidcArgs {
    /// The provider. Without one, people sign in only with Kubernetes tokens
    #[arg(long, value_name = "URL", requires_all = ["oidc_client_id", "url"])]
    pub(super) oidc_issuer: Option<String>,

    /// The console's name at the provider
    #[arg(long, value_name = "ID", requires = "oidc_issuer")]
    pub(super) oidc_client_id: Option<String>,

    /// Its secret, unless it is a public client
    #[arg(long, value_name = "SECRET", env = "ARPSCOPE_OIDC_CLIENT_SECRET", hide_env_values = true)]
    pub(super) oidc_client_secret: Option<String>,

    /// What to ask for besides openid. The scope groups is added if the provider offers it
    #[arg(long, value_name = "SCOPE", value_delimiter = ',', default_value = "email,profile")]
    pub(super) oidc_scopes: Vec<String>,

    /// The claim that names a user to RBAC
    #[arg(long, value_name = "CLAIM", default_value = "email")]
    pub(super) oidc_username_claim: String,

    /// Believe an email address that the provider doesn't call verified. Safe only if users can't choose their own
    #[arg(long)]
    pub(super) oidc_trust_email: bool,

    /// The claim that lists their groups
    #[arg(long, value_name = "CLAIM", default_value = "groups")]
    pub(super) oidc_groups_claim: String,

    /// What goes before each of those names, to keep them apart from the cluster's own
    #[arg(long, value_name = "TEXT", default_value = "oidc:")]
    pub(super) oidc_prefix: String,

    /// The certificates to trust for the provider [default: the public authorities]
    #[arg(long, value_name = "FILE")]
    pub(super) oidc_ca_file: Option<PathBuf>,
}
