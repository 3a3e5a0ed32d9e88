//! Finds the `charset` that `.editorconfig` files give a path.
//!
//! These files come with a stranger's checkout, so they are opened as safely as any other, and their
//! patterns are matched in linear time.

use std::io::Read;
use std::path::Path;

use globset::GlobBuilder;
use toolyard_disk::open_regular;
use toolyard_media::Encoding;

const MAX_BYTES: u64 = 64 * 1024;

/// Blocks on the file system.
pub(super) fn charset(path: &Path) -> Option<String> {
    for folder in path.ancestors().skip(1) {
        let Some(config) = read(&folder.join(".editorconfig")) else { continue };
        let said = look_up(&config, path.strip_prefix(folder).ok()?);
        if said.charset.is_some() || said.is_root {
            return said.charset.map(str::to_owned);
        }
    }
    None
}

fn read(path: &Path) -> Option<String> {
    let file = open_regular(&path.canonicalize().ok()?).ok()?;
    let mut bytes = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
    Some(Encoding::UTF_8.decode(&bytes).trim_start_matches('\u{feff}').to_owned())
}

/// What one file says.
#[derive(Default)]
struct Said<'a> {
    charset: Option<&'a str>,
    is_root: bool,
}

fn look_up<'a>(config: &'a str, relative: &Path) -> Said<'a> {
    let mut said = Said::default();
    let mut section = None;
    for line in config.lines().map(str::trim) {
        if let Some(header) = line.strip_prefix('[') {
            section = Some(header.rsplit_once(']').map_or("", |(pattern, _)| pattern));
            continue;
        }
        let Some((key, value)) = line.split_once('=') else { continue };
        let value = value.split(['#', ';']).next().unwrap_or_default().trim();
        match (key.trim().to_ascii_lowercase().as_str(), section) {
            ("root", None) => said.is_root = value.eq_ignore_ascii_case("true"),
            ("charset", Some(pattern)) if matches(pattern, relative) => said.charset = Some(value),
            _ => {}
        }
    }
    said
}

fn matches(pattern: &str, relative: &Path) -> bool {
    let anchored = match pattern.strip_prefix('/') {
        Some(from_here) => from_here.to_owned(),
        None if pattern.contains('/') => pattern.to_owned(),
        None => format!("**/{pattern}"),
    };
    // Here `lib/**.js` reaches into folders, which globset spells `lib/**/*.js`.
    let glob = anchored.replace("**.", "**/*.");
    let glob = GlobBuilder::new(&glob).literal_separator(true).empty_alternates(true).build();
    // A set reports a pattern that is too complex, where a single matcher would panic.
    let set = glob.and_then(|glob| globset::GlobSetBuilder::new().add(glob).build());
    set.is_ok_and(|set| set.is_match(relative))
}
