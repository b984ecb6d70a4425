//! A real NetBox.

use std::{path::PathBuf, process::Command};

use serde_json::Value;

use crate::{Json, Process, Run, repository, scratch};

/// A NetBox on the lab's loopback. A lab can have only one.
pub struct Netbox {
    folder: PathBuf,
    /// A superuser's API token.
    admin_token: String,
    _process: Process,
}

impl Netbox {
    /// The URL at which NetBox serves HTTP.
    pub const URL: &str = "http://127.0.0.1:8000";
    /// The URL at which NetBox serves HTTPS, under [`Self::ca_file`].
    pub const TLS_URL: &str = "https://127.0.0.1:8443";

    /// Starts a NetBox with an empty database. The first start on a machine takes many minutes.
    pub fn start() -> Self {
        let folder = scratch("netbox");
        let mut process =
            Process::start(&format!("{} {}", repository("tests/boot-netbox").display(), folder.display()));
        while process.log().matches("Booting worker").count() < 2 {
            assert!(!process.has_ended(), "{}", process.log());
            std::thread::sleep(std::time::Duration::from_millis(250));
        }
        let mut netbox = Self { folder, admin_token: String::new(), _process: process };
        netbox.admin_token = netbox.token_of("User.objects.create_superuser('admin')", "", 2);
        netbox
    }

    /// The certificate of the CA behind [`Self::TLS_URL`].
    pub fn ca_file(&self) -> PathBuf {
        self.folder.join("ca.crt")
    }

    /// Runs Python in NetBox's shell, and gives the last line that it prints.
    pub fn python(&self, program: &str) -> String {
        let shell =
            format!("NETBOX_ROOT={} $TOOLS/netbox/bin/netbox shell --command \"$(cat)\"", self.folder.display());
        Run::shell(Command::new("env"), &shell, program).ok().lines().last().unwrap_or_default().to_owned()
    }

    fn token_of(&self, user: &str, permissions: &str, version: u8) -> String {
        self.python(&format!(
            "from core.models import ObjectType
from users.models import ObjectPermission, Token, User
user = {user}
for name in '{permissions}'.split():
    app, action, model = name.replace('.', '_').split('_')
    permission = ObjectPermission.objects.create(name=name, actions=[action])
    permission.object_types.add(ObjectType.objects.get(app_label=app, model=model))
    permission.users.add(user)
token = Token(user=user, version={version})
token.save()
print(token.token if {version} == 1 else f'nbt_{{token.key}}.{{token.token}}')"
        ))
    }

    /// A token of version 1 or 2, for a new user with only these permissions, such as `dcim.view_device`.
    pub fn token(&self, user: &str, permissions: &str, version: u8) -> String {
        self.token_of(&format!("User.objects.create_user('{user}')"), permissions, version)
    }

    /// Makes a request as the superuser, for a path under `/api/`. The request must succeed.
    #[track_caller]
    pub fn request(&self, method: &str, path: &str, body: &Value) -> Json {
        let headers =
            format!("--header 'Authorization: Bearer {}' --header 'Content-Type: application/json'", self.admin_token);
        let curl = format!(
            "curl --silent --fail-with-body --request {method} {headers} --data-binary @- '{}/api/{path}'",
            Self::URL
        );
        Run::shell(Command::new("env"), &curl, &body.to_string()).json()
    }

    /// How many objects a list such as `ipam/ip-addresses/?tag=a` has.
    #[track_caller]
    pub fn count(&self, list: &str) -> u64 {
        self.request("GET", &format!("{list}&limit=1"), &Value::Null).at("count").as_u64().expect("a count")
    }
}
