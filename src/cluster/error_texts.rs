//! Every match on the API server's words. Only what an error's code and reason cannot tell belongs here.

use super::ApiError;

const IMMUTABLE: [&str; 6] =
    ["immutable", "may not change", "may not be changed", "cannot change", "updates to", "pod updates may not"];

impl ApiError {
    fn says(&self, words: &str) -> bool {
        self.status().is_some_and(|status| status.message.contains(words))
    }

    /// A webhook could not be reached, which is not a denial.
    pub fn is_webhook_down(&self) -> bool {
        self.code() == Some(500) && self.says("failed calling webhook")
    }

    /// The object does not fit its schema well enough to be applied: an unknown field, a wrong type, a repeated key.
    pub fn is_untypable(&self) -> bool {
        self.says("failed to create typed patch object")
    }

    pub fn wants_text(&self) -> bool {
        self.explanation().contains("expected string")
    }

    pub fn is_about_null(&self) -> bool {
        self.says("null")
    }

    pub(super) fn wants_https(&self) -> bool {
        self.says("HTTP request to an HTTPS server")
    }

    pub(super) fn is_failed_precondition(&self) -> bool {
        self.is_conflict() && self.says("recondition")
    }

    /// RBAC forbids it, and not admission control, which answers with the same code.
    pub fn lacks_permission(&self) -> bool {
        self.is_forbidden() && self.says("cannot ") && self.says(" resource ")
    }

    /// A webhook or a policy said no, with whatever code it chose.
    pub fn is_denied(&self) -> bool {
        self.says("denied")
    }

    pub fn is_over_quota(&self) -> bool {
        self.is_forbidden() && self.says("exceeded quota")
    }

    /// The PVC's class does not allow expansion.
    pub fn is_not_expandable(&self) -> bool {
        self.is_forbidden() && self.says("can be resized")
    }

    pub fn lacks_namespace(&self) -> bool {
        self.is_not_found() && self.says("namespaces \"")
    }

    /// A Service's address or node port is in use.
    pub fn is_already_allocated(&self) -> bool {
        self.says("already allocated")
    }

    pub fn is_node_port_taken(&self) -> bool {
        self.says("port is already allocated")
    }

    /// A CRD would lose a version in which objects are stored.
    pub fn drops_stored_version(&self) -> bool {
        self.says("storedVersions")
    }

    pub fn is_about_dry_run(&self) -> bool {
        self.says("dry run")
    }

    /// Whether a dry run failed only for want of something that the run itself may bring first.
    pub fn is_premature(&self) -> bool {
        let is_missing_reference =
            self.is_forbidden() && (self.says("not found") || self.says("was found") || self.says("being terminated"));
        self.is_not_found() || is_missing_reference || self.is_webhook_down() || self.says("does not support dry run")
    }

    /// Each contested field, and the manager that has it.
    pub fn conflicts(&self) -> Vec<(&str, &str)> {
        self.causes_of(409).filter_map(|(field, message)| Some((field.as_str(), message.split('"').nth(1)?))).collect()
    }

    pub fn immutable_fields(&self) -> impl Iterator<Item = &str> {
        let causes = self.causes_of(422).filter(|(_, message)| IMMUTABLE.iter().any(|words| message.contains(words)));
        causes.map(|(field, _)| field.as_str())
    }

    fn causes_of(&self, code: u16) -> impl Iterator<Item = &(String, String)> {
        self.status().filter(|status| status.code == code).into_iter().flat_map(|status| &status.causes)
    }

    /// The server's message, without the preamble that repeats which object it is.
    pub fn explanation(&self) -> String {
        let text = self.to_string();
        let text = text.split_once("): ").filter(|_| self.is_untypable()).map_or(text.as_str(), |(_, rest)| rest);
        // Go prints a wrongly typed value with its internals.
        let text = text.replace("&value.valueUnstructured{Value:", "{").replace("errors:\n", "").replace('\n', ";");
        if text.len() > 600 { text.chars().take(600).chain("…".chars()).collect() } else { text }
    }
}
