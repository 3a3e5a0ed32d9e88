//! The `fileEncoding` key.

use toolyard_fs::FileEncoding;

use super::document::Document;
use super::section::Section;
use super::{Settings, SettingsFile, SettingsProblem};

impl Settings {
    pub(super) fn read_file_encoding(
        &mut self,
        found: &[(SettingsFile, Document)],
    ) -> Result<(), SettingsProblem> {
        let Some(section) = Section::all(found, "/fileEncoding").next() else { return Ok(()) };
        let expected = r#"the name of an encoding, such as "gbk", "shift_jis" or "windows-1251""#;
        self.file_encoding = section.get(|value| FileEncoding::named(value.as_str()?), expected)?;
        Ok(())
    }
}
