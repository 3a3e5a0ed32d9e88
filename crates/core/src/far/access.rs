//! Accesses as they cross a link.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::support::any_path;
use crate::{Access, Confinement, Extent, HostAccess, NamedAccess, PathAccess, RunAccess};

/// For `#[serde(with = "accesses")]` on a `Vec<Access>`.
pub mod accesses {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::{Access, AccessForm};

    #[derive(Serialize)]
    struct Sent<'a>(#[serde(with = "AccessForm")] &'a Access);

    #[derive(Deserialize)]
    struct Received(#[serde(with = "AccessForm")] Access);

    /// The paths must be resolved.
    pub fn serialize<S: Serializer>(accesses: &[Access], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(accesses.iter().map(Sent))
    }

    /// The paths count as resolved, so that nothing looks them up on this machine.
    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Access>, D::Error> {
        Ok(Vec::<Received>::deserialize(from)?.into_iter().map(|access| access.0).collect())
    }
}

// With `remote`, a field that is added to a type and not to its form does not compile.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Access", rename_all = "snake_case")]
enum AccessForm {
    Read(#[serde(with = "path")] PathAccess),
    Write(#[serde(with = "path")] PathAccess),
    Remove(#[serde(with = "path")] PathAccess),
    Run(#[serde(with = "RunForm")] RunAccess),
    Host(#[serde(with = "HostForm")] HostAccess),
    Named(#[serde(with = "NamedForm")] NamedAccess),
    Unknown,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "RunAccess")]
struct RunForm {
    shell: String,
    text: String,
    forms: Vec<String>,
    hidden_forms: Vec<String>,
    exact_rule_only: bool,
    suggested_prefix: Option<String>,
    #[serde(with = "accesses")]
    operands: Vec<Access>,
    read_only: bool,
    edits_operands_only: bool,
    opaque: bool,
    shows_its_programs: bool,
    #[serde(with = "ConfinementForm")]
    confinement: Confinement,
    auto_allow_when_confined: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Confinement", rename_all = "snake_case")]
enum ConfinementForm {
    None,
    Partial,
    Full,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "HostAccess")]
struct HostForm {
    host: String,
    port: u16,
    path: String,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "NamedAccess")]
struct NamedForm {
    kind: String,
    name: String,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Extent", rename_all = "snake_case")]
enum ExtentForm {
    File,
    Tree,
    Unknown,
}

#[derive(Serialize, Deserialize)]
struct PathForm {
    #[serde(with = "any_path")]
    given: PathBuf,
    #[serde(with = "any_path")]
    typed: PathBuf,
    #[serde(with = "any_path")]
    resolved: PathBuf,
    #[serde(with = "ExtentForm")]
    extent: Extent,
    filtered: bool,
    names_only: bool,
}

mod path {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::{PathAccess, PathForm};

    pub(super) fn serialize<S: Serializer>(path: &PathAccess, to: S) -> Result<S::Ok, S::Error> {
        let form = PathForm {
            given: path.given().to_owned(),
            typed: path.typed().to_owned(),
            resolved: path.resolved().to_owned(),
            extent: path.extent(),
            filtered: path.is_filtered(),
            names_only: path.is_names_only(),
        };
        form.serialize(to)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<PathAccess, D::Error> {
        let form = PathForm::deserialize(from)?;
        let mut path = PathAccess::located(form.given, form.extent, form.typed, form.resolved);
        if form.filtered {
            path = path.filtered();
        }
        if form.names_only {
            path = path.names_only();
        }
        Ok(path)
    }
}
