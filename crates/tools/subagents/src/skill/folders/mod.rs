//! Putting a skill's supporting files within reach of the session's tools.

mod copy;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolyard_core::far::Service;
use toolyard_core::support::{any_path, spawn_blocking};
use toolyard_core::{Context, ToolError, Verdict};
use toolyard_dispatch::{RuntimeBuilder, Session};
use toolyard_permissions::literal;

use super::definition::Skill;
use crate::library::{Found, Kind, Variables};

/// A skill whose files can be used.
pub(super) struct Opened {
    pub(super) variables: Variables,
    /// What comes before its text, and says where its files are.
    pub(super) heading: String,
}

pub(crate) fn serve(builder: RuntimeBuilder) -> RuntimeBuilder {
    builder
        .service(|question: MakeDataFolder, _: Context| make_folder(question.path))
        .service(copy::receive)
}

/// Lets the model read the skill's folders without asking.
pub(super) async fn open(found: &Found<Skill>, session: &Session) -> Result<Opened, ToolError> {
    let skill = &found.definition;
    let file = &found.file;
    let variables = skill.variables.in_session(session);
    if session.is_remote() && !file.place.is_far {
        return Ok(bring_to_workspace(found, variables, session).await);
    }
    // The rules go to the root, because a sub-agent may read only what its parents may.
    let root = session.root();
    for folder in file.real_folder.iter().chain(&skill.plugin_folder) {
        let rule = rule_to_read(folder);
        if file.place.is_far {
            root.allow_to_workspace(&[rule])?;
        } else {
            root.add_rule(Verdict::Allow, &rule)?;
        }
    }
    // A command shares its folder with the others.
    let folder = (file.kind == Kind::Skill).then(|| file.folder());
    Ok(Opened { variables, heading: heading(found, folder, "") })
}

fn rule_to_read(folder: &Path) -> String {
    format!("Read({}/**)", literal::path(folder))
}

/// A skill of the host's, in a remote session. Its folders are copied, and the model is told of any
/// that cannot be.
async fn bring_to_workspace(
    found: &Found<Skill>,
    mut variables: Variables,
    session: &Session,
) -> Opened {
    let skill = &found.definition;
    let file = &found.file;
    let mut notes = String::new();
    let mut out_of_reach = |folder: &Path, why: &str| {
        notes += &format!(
            "[{} is on the user's machine, where your tools cannot reach it: {why}. If you need \
             its files, tell the user.]\n\n",
            folder.display()
        );
    };

    let mut own_copy = None;
    if let Some(plugin) = &skill.plugin_folder {
        match copy::send(plugin, session).await {
            Ok(copy) => {
                variables.replace_path("PLUGIN_ROOT", &copy);
                let within = file.real_folder.as_ref().and_then(|it| it.strip_prefix(plugin).ok());
                own_copy = within.map(|within| copy.join(within));
            }
            Err(why) => out_of_reach(plugin, &why),
        }
    }
    match &file.real_folder {
        Some(_) if own_copy.is_some() => {}
        // Most skills are one file, which the model is given anyway.
        Some(own) if !skill.names_own_folder && copy::has_one_file(own).await => {}
        Some(own) => match copy::send(own, session).await {
            Ok(copy) => own_copy = Some(copy),
            Err(why) => out_of_reach(file.folder(), &why),
        },
        None if skill.names_own_folder => out_of_reach(file.folder(), "it is not copied"),
        None => {}
    }
    if let Some(data) = &skill.data_folder {
        out_of_reach(data, "a plugin's data is not copied");
    }
    if let Some(copy) = &own_copy {
        variables.replace_path("SKILL_DIR", copy);
    }
    Opened { variables, heading: heading(found, own_copy.as_deref(), &notes) }
}

fn heading(found: &Found<Skill>, folder: Option<&Path>, notes: &str) -> String {
    let name = &found.name;
    match folder {
        Some(it) => format!("The skill {name}, whose files are in {}:\n\n{notes}", it.display()),
        None => format!("The skill {name}:\n\n{notes}"),
    }
}

#[derive(Serialize, Deserialize)]
struct MakeDataFolder {
    #[serde(with = "any_path")]
    path: PathBuf,
}

impl Service for MakeDataFolder {
    const NAME: &'static str = "make_plugin_data_folder";
    type Answer = ();
}

/// Makes the lasting folder of the skill's plugin, on the machine that has the plugin.
pub(super) async fn make_data_folder(
    found: &Found<Skill>,
    session: &Session,
) -> Result<(), ToolError> {
    let Some(path) = found.definition.data_folder.clone() else { return Ok(()) };
    if !found.file.place.is_far {
        return make_folder(path).await;
    }
    match &session.state().elsewhere {
        Some(workspace) => workspace.ask(&MakeDataFolder { path }).await,
        None => Ok(()),
    }
}

async fn make_folder(folder: PathBuf) -> Result<(), ToolError> {
    let make = move || {
        std::fs::create_dir_all(&folder).map_err(|error| {
            let folder = folder.display();
            ToolError::failed(format!(
                "Its plugin's folder {folder} cannot be made: {error}. Tell the user."
            ))
        })
    };
    spawn_blocking(make).await.map_err(|_| ToolError::cancelled())?
}
