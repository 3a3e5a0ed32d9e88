//! Reading a repository's configuration, with a list of what is known to run nothing.

use crate::words::is_listed;

/// Sections in which no key makes a reading command run a program or use the network.
const HARMLESS_SECTIONS: &str = "advice branch checkout clone color column commit fetch gc gui \
    index init lfs maintenance pack pull push rebase rerere status submodule tag url user";

/// Harmless keys of other sections, whatever their subsection.
const HARMLESS_KEYS: &str = "core.abbrev core.autocrlf core.bare core.commentchar core.commitgraph \
    core.compression core.eol core.excludesfile core.filemode core.fscache core.ignorecase \
    core.logallrefupdates core.longpaths core.multipackindex core.precomposeunicode \
    core.preloadindex core.quotepath core.repositoryformatversion core.safecrlf \
    core.sharedrepository core.sparsecheckout core.sparsecheckoutcone core.symlinks \
    core.trustctime core.untrackedcache core.whitespace blame.ignorerevsfile diff.algorithm \
    diff.colormoved diff.context diff.ignoresubmodules diff.mnemonicprefix diff.noprefix \
    diff.renamelimit diff.renames diff.xfuncname extensions.refstorage \
    extensions.relativeworktrees extensions.worktreeconfig gpg.format http.extraheader \
    http.postbuffer http.sslverify log.abbrevcommit log.date log.decorate log.follow \
    merge.conflictstyle merge.ff merge.renamelimit remote.fetch remote.gh-resolved remote.mirror \
    remote.prune remote.push remote.pushdefault remote.pushurl remote.tagopt remote.url";

/// The settings that decide what else has to be looked at.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Settings {
    pub(super) hooks: Option<String>,
    pub(super) work_tree: Option<String>,
    pub(super) hash_bytes: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { hooks: None, work_tree: None, hash_bytes: 20 }
    }
}

impl Settings {
    /// Takes in one file. Fails with the cause unless all of it is known to be harmless.
    pub(super) fn add(&mut self, text: &str) -> Result<(), String> {
        let mut section = String::new();
        for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
            if line.is_empty() || line.starts_with(['#', ';']) {
                continue;
            }
            // A continued line could pass for a header to us and not to git.
            let unusual = || "its configuration has unusual syntax".to_owned();
            if line.ends_with('\\') {
                return Err(unusual());
            }
            if line.starts_with('[') {
                section = section_of(line).ok_or_else(unusual)?.to_ascii_lowercase();
            } else {
                let (key, value) = line.split_once('=').unwrap_or((line, "true"));
                self.set(&section, &key.trim().to_ascii_lowercase(), value.trim())?;
            }
        }
        Ok(())
    }

    fn set(&mut self, section: &str, key: &str, value: &str) -> Result<(), String> {
        let name = format!("{section}.{key}");
        let is_plain = !value.contains(['"', '\\', '#', ';', '~', '%']);
        match (name.as_str(), value) {
            ("core.hookspath", _) if is_plain => self.hooks = Some(value.to_owned()),
            ("core.worktree", _) if is_plain => self.work_tree = Some(value.to_owned()),
            ("extensions.objectformat", "sha256") => self.hash_bytes = 32,
            ("extensions.objectformat", "sha1") | ("core.fsmonitor", "false") => {}
            _ if is_harmless_key(&name) => {}
            _ => return Err(format!("it sets {name:.60}")),
        }
        Ok(())
    }
}

/// Whether a key such as `user.name` or `remote.origin.url` is harmless with any value.
pub(crate) fn is_harmless_key(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let Some((section, rest)) = key.split_once('.') else { return false };
    let name = rest.rsplit('.').next().unwrap_or(rest);
    // Only built-in commands count as reading, and no alias can replace one of those.
    section == "alias"
        || is_listed(HARMLESS_SECTIONS, section)
        || is_listed(HARMLESS_KEYS, &format!("{section}.{name}"))
}

/// The section that a line such as `[remote "origin"]` opens, if that is all that it does. A
/// subsection of `core` or `extensions` is refused, since git would ignore what we took from it.
fn section_of(line: &str) -> Option<&str> {
    let inside = line.strip_prefix('[')?.strip_suffix(']')?;
    let (name, subsection) = inside.split_once(' ').unwrap_or((inside, ""));
    let is_simple = subsection.is_empty()
        || !["core", "extensions"].iter().any(|each| name.eq_ignore_ascii_case(each))
            && !subsection.strip_prefix('"')?.strip_suffix('"')?.contains(['"', '\\']);
    (is_simple && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::Settings;

    #[test]
    fn an_ordinary_file_passes_however_it_was_saved() {
        let text = "\u{feff}[Core]\r\n\tBare = false\r\n# note\r\n\thooksPath = .husky/_\r\n\
                    [remote \"origin\"]\r\n\turl = git@example.invalid:a/b\r\n[branch \"a]b\"]\r\n\tremote = origin";
        let mut settings = Settings::default();
        assert_eq!(settings.add(text), Ok(()));
        assert_eq!(settings, Settings { hooks: Some(".husky/_".into()), ..Settings::default() });
    }

    #[test]
    fn a_program_is_noticed_however_it_is_written() {
        for text in [
            "[core]\nfsmonitor = ./x",
            "[CORE]\n  FsMonitor=./x",
            "[core] fsmonitor = ./x",
            "[user][core]\nfsmonitor = ./x",
            "[user \"a\"] [diff \"b\"]\ntextconv = ./x",
            "[core]\nbare = \\\n[user]\nfsmonitor = ./x",
            "[core]\nhooksPath = a\n[core \"x\"]\nhooksPath = b",
            "[diff.a]\ncommand = ./x",
            "[filter \"a\"]\nclean = ./x",
            "[include]\npath = ../more",
            "[remote \"origin\"]\npromisor = true",
            "[log]\nshowSignature",
        ] {
            assert!(Settings::default().add(text).is_err(), "{text}");
        }
    }
}
