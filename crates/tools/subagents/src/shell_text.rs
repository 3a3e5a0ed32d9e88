//! Puts a value into a shell command so that it stays text.

/// Where in a command a value goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Spot {
    Bare,
    InSingleQuotes,
    InDoubleQuotes,
    PowerShell,
}

impl Spot {
    /// The spot that follows `before` in a bash command. Fails wherever quotes would not protect a
    /// value, or this scan cannot tell that they would.
    pub(crate) fn in_bash(before: &str) -> Result<Self, String> {
        let mut spot = Self::Bare;
        let mut rest = before;
        let mut previous = ' ';
        while let Some(c) = rest.chars().next() {
            let mut length = c.len_utf8();
            match (spot, c) {
                (Self::InSingleQuotes, '\'') | (Self::InDoubleQuotes, '"') => spot = Self::Bare,
                (Self::InSingleQuotes, _) => {}
                (_, '\\') => match rest[1..].chars().next() {
                    Some('\n') if !previous.is_whitespace() => return Err(after("a split word")),
                    Some(escaped) => length += escaped.len_utf8(),
                    None => return Err(after("a backslash")),
                },
                (Self::Bare, '\'') => spot = Self::InSingleQuotes,
                (Self::Bare, '"') => spot = Self::InDoubleQuotes,
                (Self::Bare, '#') if previous.is_whitespace() || ";&|()".contains(previous) => {
                    length = rest.find('\n').ok_or_else(|| after("a comment's `#`"))?;
                }
                (Self::Bare, '<') if rest.starts_with("<<<") => length = 3,
                _ if rest == "$" => return Err(after("`$`")),
                _ => {
                    let unclear: &[&str] = match spot {
                        Self::Bare => &["`", "$[", "$'", "((", "<<"],
                        _ => &["`", "$[", "$("],
                    };
                    if let Some(start) = unclear.iter().find(|start| rest.starts_with(**start)) {
                        return Err(after(&format!("`{start}`")));
                    } else if rest.starts_with("${") {
                        length = plain_variable(rest).ok_or_else(|| after("`${`"))?;
                    }
                }
            }
            previous = c;
            rest = &rest[length..];
        }
        Ok(spot)
    }

    /// The same for PowerShell, where a value may go only outside all quotes.
    pub(crate) fn in_powershell(before: &str) -> Result<Self, String> {
        let is_unclear = |c: char| "'\"`#@%".contains(c) || ('\u{2018}'..='\u{201e}').contains(&c);
        match before.chars().find(|c| is_unclear(*c)) {
            Some(c) => Err(after(&format!("`{c}`"))),
            None => Ok(Self::PowerShell),
        }
    }

    /// Always fails: any program may read what is typed, and a control character can undo a quote.
    pub(crate) fn in_terminal(_: &str) -> Result<Self, String> {
        Err("a value cannot be quoted safely in what is typed; put it into `command`".to_owned())
    }

    /// The value as it is, if that is safe here, and otherwise quoted.
    pub(crate) fn quote_if_needed(self, value: &str) -> String {
        let is_safe = self == Self::InDoubleQuotes && !value.contains(['"', '$', '`', '\\', '!']);
        if is_safe || is_plain(value) { value.to_owned() } else { self.quote(value) }
    }

    /// The value as it must be written here.
    pub(crate) fn quote(self, value: &str) -> String {
        let bash = || value.replace('\'', r"'\''");
        match self {
            Self::Bare => format!("'{}'", bash()),
            Self::InSingleQuotes => bash(),
            Self::InDoubleQuotes => format!("\"'{}'\"", bash()),
            Self::PowerShell => {
                // Typographic quotes close a string too.
                let is_quote = |c| c == '\'' || ('\u{2018}'..='\u{201b}').contains(&c);
                let doubled = |c| std::iter::repeat_n(c, 1 + usize::from(is_quote(c)));
                format!("'{}'", value.chars().flat_map(doubled).collect::<String>())
            }
        }
    }
}

/// Whether a value has no character that a shell gives a meaning to.
pub(crate) fn is_plain(value: &str) -> bool {
    value.chars().all(|c| c.is_alphanumeric() || "_-./:+".contains(c))
}

/// The length of a leading `${NAME}`.
fn plain_variable(text: &str) -> Option<usize> {
    let (name, _) = text.strip_prefix("${")?.split_once('}')?;
    name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_').then_some(name.len() + 3)
}

fn after(what: &str) -> String {
    format!("a value cannot be quoted safely after {what}; put it into a shell variable first")
}
