//! One file's part in the instructions.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    File { name: String, text: String, is_whole: bool },
    LeftOut { name: String, why: Why },
}

impl Entry {
    pub(super) fn name_mut(&mut self) -> &mut String {
        let (Self::File { name, .. } | Self::LeftOut { name, .. }) = self;
        name
    }

    /// It is empty for a file that is left out.
    pub(super) fn text(&self) -> &str {
        match self {
            Self::File { text, .. } => text,
            Self::LeftOut { .. } => "",
        }
    }
}

/// Why a file is left out.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Why {
    OutsideProject,
    OutsideConfinement,
    Restricted,
    TooDeep,
    TooMany,
    Missing,
    NotRegular,
    NotText,
    Unreadable,
    NotSent,
}

impl Why {
    /// For the model.
    pub(super) fn words(self) -> &'static str {
        match self {
            Self::OutsideProject => "it leads outside the project",
            Self::OutsideConfinement => {
                "it leads outside the folders that this session is confined to"
            }
            Self::Restricted => "a rule restricts reading it",
            Self::TooDeep => "imports are nested too deeply",
            Self::TooMany => "there are too many",
            Self::Missing => "it does not exist",
            Self::NotRegular => "it is not a regular file",
            Self::NotText => "it is not text",
            Self::Unreadable => "it cannot be read",
            Self::NotSent => "the workspace did not send them",
        }
    }
}
