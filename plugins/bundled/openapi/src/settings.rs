//! What the plugin's settings give the adapter.

pub trait Settings {
    fn config(&self, name: &str) -> Option<String>;

    /// A secret that is both granted and set.
    fn secret(&self, name: &str) -> Option<String>;

    /// The name of the secret that a security scheme takes.
    fn secret_name(&self, scheme: &str) -> String {
        self.config(&format!("secret.{scheme}"))
            .unwrap_or_else(|| scheme.to_owned())
    }

    /// A secret that was read from a file often ends in a line break, which is no part of it.
    fn secret_for(&self, scheme: &str) -> Option<String> {
        let secret = self.secret(&self.secret_name(scheme))?;
        let secret = secret.trim_start_matches('\u{feff}');
        let secret = secret.trim_end_matches(['\r', '\n']);
        (!secret.is_empty()).then(|| secret.to_owned())
    }
}
