//! What `docker login` has kept for a registry.

use std::path::PathBuf;

use anyhow::{Result, bail};
use docker_credential::{CredentialRetrievalError, DockerCredential, get_credential_from_reader};

use crate::{access::read_trimmed, cli::output::warn};

/// Docker keeps its Hub's credentials under the first of these, and other tools under the rest.
/// A helper knows only the very text that it was given.
const DOCKER_HUB: [&str; 4] = [
    "https://index.docker.io/v1/",
    "index.docker.io",
    "docker.io",
    "registry-1.docker.io",
];

/// A public artifact needs none, so a set-up that is broken is only a warning.
pub fn find(registry: &str) -> Option<DockerCredential> {
    let file = config_file().filter(|file| file.exists())?;
    let found = read_trimmed(&file).and_then(|config| find_in(&config, registry));
    found.unwrap_or_else(|error| {
        let file = file.display();
        warn(format!("{file}: {error:#}; pulling without credentials"));
        None
    })
}

fn config_file() -> Option<PathBuf> {
    let folder = match std::env::var_os("DOCKER_CONFIG") {
        Some(folder) if !folder.is_empty() => folder.into(),
        _ => dirs::home_dir()?.join(".docker"),
    };
    Some(folder.join("config.json"))
}

fn keys_of(registry: &str) -> Vec<&str> {
    if DOCKER_HUB.contains(&registry) {
        DOCKER_HUB.into()
    } else {
        vec![registry]
    }
}

fn find_in(config: &str, registry: &str) -> Result<Option<DockerCredential>> {
    use CredentialRetrievalError::{
        HelperCommunicationError, HelperFailure, NoCredentialConfigured,
    };
    for key in keys_of(registry) {
        match get_credential_from_reader(config.as_bytes(), key) {
            // Some helpers answer so for a registry that they do not know.
            Ok(DockerCredential::UsernamePassword(_, password)) if password.is_empty() => {}
            Ok(credential) => return Ok(Some(credential)),
            Err(NoCredentialConfigured) => {}
            Err(HelperFailure { stdout, .. }) if stdout.contains("credentials not found") => {}
            Err(HelperFailure {
                helper,
                stdout,
                stderr,
            }) => bail!("{helper} failed: {}", format!("{stdout} {stderr}").trim()),
            Err(HelperCommunicationError) => {
                bail!("the docker-credential-* helper that it names cannot be run")
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn registry_of(reference: &str) -> String {
        let reference: oci_client::Reference = reference.parse().unwrap();
        reference.resolve_registry().to_owned()
    }

    #[test]
    fn a_helper_is_first_asked_for_the_key_under_which_docker_keeps_its_hub() {
        for reference in ["docker.io/a/b:1", "a/b:1", "registry-1.docker.io/a/b:1"] {
            let registry = registry_of(reference);
            assert_eq!(keys_of(&registry)[0], "https://index.docker.io/v1/");
        }
        assert_eq!(keys_of("registry.example.com"), ["registry.example.com"]);
    }

    #[test]
    fn the_hub_is_found_under_each_of_its_keys_and_for_no_other_registry() {
        let hub = registry_of("docker.io/a/b:1");
        for key in DOCKER_HUB {
            let config = serde_json::json!({"auths": {key: {"auth": "YTpi"}}}).to_string();
            let login = DockerCredential::UsernamePassword("a".into(), "b".into());
            assert_eq!(find_in(&config, &hub).unwrap(), Some(login));
            assert_eq!(find_in(&config, "registry.example.com").unwrap(), None);
        }
    }
}
