//! Helm's environment variables, which a pipeline that used Helm may still set.

use crate::cluster::{Endpoint, variable};
use crate::report::{Failure, Result};

/// Those that say how Helm connects, beside the flag that does so here.
const CONNECTION: [(&str, &str); 8] = [
    ("HELM_KUBECONTEXT", "--context"),
    ("HELM_KUBEAPISERVER", "--server"),
    ("HELM_KUBETOKEN", "--token"),
    ("HELM_KUBEASUSER", "--as"),
    ("HELM_KUBEASGROUPS", "--as-group"),
    ("HELM_KUBECAFILE", "--certificate-authority"),
    ("HELM_KUBEINSECURE_SKIP_TLS_VERIFY", "--insecure-skip-tls-verify"),
    ("HELM_KUBETLS_SERVER_NAME", "--tls-server-name"),
];

/// How many revisions `HELM_MAX_HISTORY` keeps, where zero is all.
pub fn max_history() -> Result<Option<usize>> {
    let read = |text: String| {
        text.trim().parse::<i64>().map(|most| usize::try_from(most).unwrap_or(0)).map_err(|_| {
            Failure::usage(format!("HELM_MAX_HISTORY is `{text}`, which is not a number"))
                .hint("set it to the number of revisions to keep, or to 0 to keep all")
        })
    };
    variable("HELM_MAX_HISTORY").map(read).transpose()
}

/// Refuses a driver that would have Helm look for a release where we cannot put it.
pub fn check_driver() -> Result<()> {
    let is_unknown = |driver: &String| !["secret", "secrets", "configmap", "configmaps"].contains(&driver.as_str());
    variable("HELM_DRIVER").filter(is_unknown).map_or(Ok(()), |driver| {
        Err(Failure::usage(format!("HELM_DRIVER={driver} is not supported, and releases stored there are not seen"))
            .hint("unset it to keep a chart's records in Secrets, or set it to configmap"))
    })
}

/// A warning for each variable that has Helm look elsewhere than this command does. A value may be a token.
pub fn warnings(endpoint: &Endpoint, namespace: &str) -> Vec<String> {
    let ignored = |(name, flag): (&str, &str)| {
        let value = variable(name)?;
        let ours = match name {
            "HELM_NAMESPACE" => Some(("namespace", namespace)),
            "HELM_KUBECONTEXT" => Some(("context", endpoint.context.as_str())),
            "HELM_KUBEAPISERVER" => Some(("server", endpoint.server.as_str())),
            _ => None,
        };
        match ours {
            Some((_, ours)) if ours == value.trim_end_matches('/') => None,
            Some((what, ours)) => Some(format!(
                "{name}={value} applies only to Helm, and this command uses the {what} {ours}; {flag} changes that"
            )),
            None => (value != "false").then(|| format!("{name} applies only to Helm; {flag} does the same here")),
        }
    };
    let driver = check_driver().err().map(|failure| failure.message);
    [("HELM_NAMESPACE", "-n")].into_iter().chain(CONNECTION).filter_map(ignored).chain(driver).collect()
}
