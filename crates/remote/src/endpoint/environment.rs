//! The variables that a connecting command gets.

use std::ffi::OsString;
use std::path::Path;

use toolyard_core::EnvPolicy;

/// Programs that log in somewhere, themselves or through a helper, and keep their environment on
/// this side. Any other command may be the worker itself, which must get no credentials.
const CLIENTS: &[&str] = &[
    "autossh", "aws", "az", "coder", "docker", "fly", "flyctl", "gcloud", "gh", "kubectl",
    "nerdctl", "oc", "podman", "ssh", "sshpass", "tsh",
];

/// The starts of the names of what those log in with, where the name looks like a secret's.
const LOGINS: &[&str] = &[
    "AAD_",
    "AWS_ACCESS_KEY_ID",
    "AWS_CONTAINER_",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SECURITY_TOKEN",
    "AWS_SESSION_TOKEN",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AZURE_CLIENT_",
    "AZURE_FEDERATED_TOKEN_FILE",
    "CLOUDSDK_",
    "CODER_SESSION_TOKEN",
    "CONTAINER_PASSPHRASE",
    "CONTAINER_SSHKEY",
    "DIGITALOCEAN_ACCESS_TOKEN",
    "DOCKER_",
    "FLY_ACCESS_TOKEN",
    "FLY_API_TOKEN",
    "GH_TOKEN",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "KUBE",
    "SSH",
    "TELEPORT_",
    "TUNNEL_SERVICE_TOKEN_",
];

/// A provider's extra headers or base URL may hold a key, though their names do not say so.
const PROVIDERS: &[&str] = &["ANTHROPIC_", "GEMINI_", "OPENAI_"];

/// Which of the variables with these `names` the command gets.
pub(super) fn for_command(
    words: &[OsString],
    names: impl IntoIterator<Item = OsString>,
) -> EnvPolicy {
    let logs_in = names_a_client(words);
    let mut policy = EnvPolicy::default();
    for name in names {
        let text = name.to_string_lossy();
        if PROVIDERS.iter().any(|start| text.starts_with(start)) {
            policy = policy.unset(name);
        } else if logs_in && LOGINS.iter().any(|start| text.starts_with(start)) {
            policy = policy.pass(name);
        }
    }
    policy
}

/// Programs that only start another, so that a client may follow.
const WRAPPERS: &[&str] = &["bash", "env", "nice", "sh", "sudo", "timeout", "zsh"];

/// The client need not come first, as in `timeout 1h ssh …` or `sh -c 'kubectl exec …'`.
pub(super) fn names_a_client(words: &[OsString]) -> bool {
    let Some(program) = words.first().and_then(|word| Path::new(word).file_stem()) else {
        return false;
    };
    if CLIENTS.iter().any(|client| program == *client) {
        return true;
    }
    if !WRAPPERS.iter().any(|wrapper| program == *wrapper) {
        return false;
    }
    // Only a bare name counts here, since a path may be a folder's.
    for word in words {
        if word.to_string_lossy().split_whitespace().any(|part| CLIENTS.contains(&part)) {
            return true;
        }
    }
    false
}
