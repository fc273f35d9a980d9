//! Kubeconfigs that make another program connect exactly as we do. They hold credentials.

use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::kubeconfig::UserEntry;
use super::{ApiError, Cluster, login};
use crate::manifest::yaml;

/// A credential with less time left than this may not see a program to its end.
const LONG_ENOUGH: SignedDuration = SignedDuration::from_mins(10);

impl Cluster {
    /// For a program that soon ends. It gets the credential that we have, and so has no helper to run.
    pub async fn kubeconfig_for_now(&self, namespace: &str) -> Result<String, ApiError> {
        Ok(self.kubeconfig_with(&self.shared.link.session().await?.credential.user, namespace))
    }

    /// For a program that may run for long, and so may have to renew the credential. It never gets a refresh token,
    /// since the tokens that it got in return would be lost.
    pub fn kubeconfig_for_long(&self, namespace: &str) -> String {
        let (configured, credential) = (&self.settings().user, self.shared.link.latest().credential.clone());
        let is_ending = credential.expires.is_some_and(|end| Timestamp::now().duration_until(end) < LONG_ENOUGH);
        let user = match login::helper(configured).filter(|_| is_ending) {
            Some(helper) => UserEntry { exec: Some(helper.clone()), ..configured.impersonation() },
            None if Path::new(&configured.token_file).is_file() => {
                UserEntry { token_file: configured.token_file.clone(), ..credential.user }
            }
            None => credential.user,
        };
        self.kubeconfig_with(&user, namespace)
    }

    fn kubeconfig_with(&self, user: &UserEntry, namespace: &str) -> String {
        let name = &self.endpoint().context;
        yaml::to_string(&json!({
            "apiVersion": "v1", "kind": "Config", "current-context": name,
            "clusters": [{"name": name, "cluster": self.shared.link.cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
        }))
    }
}
