use super::glob::{Token, match_text, text_pieces};

/// A pattern for a command or a name, in which `*` spans any text.
#[derive(Debug, Clone)]
pub(crate) struct TextPattern {
    tokens: Vec<Token>,
    /// It is `words *`, which matches the words alone too.
    tail_is_optional: bool,
    ignores_case: bool,
}

impl TextPattern {
    /// A pattern in which nothing but `*` is special.
    pub(crate) fn glob(text: &str) -> Self {
        let tokens = text.chars().map(Token::star_or_char).collect();
        Self { tokens, tail_is_optional: false, ignores_case: false }
    }

    /// What a rule's specifier can mean. `\(` may be an escape, or the shell's own backslash copied
    /// from a command, so a specifier with backslashes is read both ways.
    pub(crate) fn readings(specifier: &str, ignores_case: bool) -> impl Iterator<Item = Self> {
        let specifier = match specifier.strip_suffix(":*") {
            Some(words) => format!("{} *", words.trim_end()),
            None => specifier.to_owned(),
        };
        let unescaped = unescape(&specifier);
        let verbatim = (specifier.contains('\\') && !specifier.contains("\\*"))
            .then(|| Self::glob(&specifier).tokens)
            .filter(|verbatim| *verbatim != unescaped);
        std::iter::once(unescaped).chain(verbatim).map(move |tokens| {
            let tail_is_optional = tokens
                .strip_suffix(&[Token::Char(' '), Token::Star])
                .is_some_and(|words| !words.contains(&Token::Star));
            Self { tokens, tail_is_optional, ignores_case }
        })
    }

    pub(crate) fn matches(&self, text: &str) -> bool {
        match_text(&self.tokens, text, self.ignores_case)
            || self.tail_is_optional && match_text(self.required(), text, self.ignores_case)
    }

    pub(crate) fn is_exact(&self) -> bool {
        !self.tokens.contains(&Token::Star)
    }

    pub(crate) fn pieces(&self) -> Vec<String> {
        text_pieces(self.required())
    }

    fn required(&self) -> &[Token] {
        &self.tokens[..self.tokens.len() - if self.tail_is_optional { 2 } else { 0 }]
    }
}

fn is_escapable(c: &char) -> bool {
    matches!(c, '*' | '\\' | '(' | ')')
}

fn unescape(specifier: &str) -> Vec<Token> {
    let mut chars = specifier.chars().peekable();
    let next_token = || match chars.next()? {
        '\\' => Some(Token::Char(chars.next_if(is_escapable).unwrap_or('\\'))),
        c => Some(Token::star_or_char(c)),
    };
    std::iter::from_fn(next_token).collect()
}

/// The specifier that matches just this text.
pub(crate) fn escape_text(text: &str) -> String {
    let mut escaped = String::new();
    let mut depth = 0_usize;
    for c in text.chars() {
        let closes_nothing = c == ')' && depth == 0;
        match c {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if closes_nothing || c == '*' || c == '\\' {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}
