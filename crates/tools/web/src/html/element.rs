//! What each element means for the Markdown.

use html5ever::tokenizer::Tag;

const MAX_COLUMN_SPAN: usize = 16;

#[derive(Debug)]
pub(super) enum Role {
    Dropped,
    /// Adds nothing.
    Inline,
    Block,
    Main,
    Heading(usize),
    Wrapped(&'static str),
    /// Raised or lowered text, with its mark.
    Script(char),
    Code,
    /// With its language.
    Preformatted(String),
    Link(String),
    Quote,
    /// With the next number, if it is numbered.
    List(Option<u16>),
    Item,
    Table(Table),
}

#[derive(Debug, Default)]
pub(super) struct Table {
    pub(super) rows: Vec<Vec<Cell>>,
    /// It holds code blocks, headings or tables, which no Markdown cell can.
    pub(super) is_layout: bool,
}

#[derive(Debug)]
pub(super) struct Cell {
    /// Where its text starts in the output.
    pub(super) start: usize,
    pub(super) columns: usize,
    pub(super) rows: usize,
}

impl Cell {
    pub(super) fn new(tag: &Tag, start: usize) -> Self {
        let span = |name| attribute(tag, name).and_then(|span| span.parse().ok()).unwrap_or(1usize);
        Self { start, columns: span("colspan").clamp(1, MAX_COLUMN_SPAN), rows: span("rowspan") }
    }
}

impl Role {
    pub(super) fn of(tag: &Tag) -> Self {
        match &*tag.name {
            _ if &*tag.name == "main" || attribute(tag, "role") == Some("main") => Self::Main,
            name @ ("h1" | "h2" | "h3" | "h4" | "h5" | "h6") => {
                Self::Heading(usize::from(name.as_bytes()[1] - b'0'))
            }
            "b" | "strong" => Self::Wrapped("**"),
            "i" | "em" => Self::Wrapped("*"),
            "s" | "del" | "strike" => Self::Wrapped("~~"),
            "sup" => Self::Script('^'),
            "sub" => Self::Script('_'),
            "code" | "kbd" | "samp" | "tt" => Self::Code,
            "pre" | "listing" => Self::Preformatted(language(tag).unwrap_or_default()),
            "a" => attribute(tag, "href")
                .map_or(Self::Inline, |href| Self::Link(href.trim().to_owned())),
            "blockquote" => Self::Quote,
            "ul" | "menu" => Self::List(None),
            "ol" => {
                Self::List(attribute(tag, "start").and_then(|start| start.parse().ok()).or(Some(1)))
            }
            "li" => Self::Item,
            "table" => Self::Table(Table::default()),
            name if is_block(name) => Self::Block,
            _ => Self::Inline,
        }
    }

    pub(super) fn is_block(&self) -> bool {
        !matches!(
            self,
            Self::Dropped
                | Self::Inline
                | Self::Wrapped(_)
                | Self::Script(_)
                | Self::Code
                | Self::Link(_)
        )
    }
}

fn is_block(name: &str) -> bool {
    let text = matches!(
        name,
        "p" | "div" | "dl" | "dt" | "dd" | "address" | "center" | "figure" | "figcaption"
    );
    let sections =
        matches!(name, "article" | "section" | "aside" | "header" | "footer" | "nav" | "hgroup");
    let controls =
        matches!(name, "details" | "summary" | "dialog" | "form" | "fieldset" | "legend");
    text || sections || controls || matches!(name, "caption" | "tr" | "td" | "th")
}

pub(super) fn is_void(name: &str) -> bool {
    matches!(
        name,
        "area" | "base" | "br" | "col" | "embed" | "hr" | "img" | "input" | "link" | "meta"
    ) || matches!(name, "param" | "source" | "track" | "wbr")
}

/// Navigation, controls and what is not shown.
pub(super) fn is_clutter(tag: &Tag) -> bool {
    let role = attribute(tag, "role").unwrap_or_default();
    // A tab's content is only a click away, and React streams a page's in hidden parts.
    let will_show =
        role == "tabpanel" || attribute(tag, "id").is_some_and(|id| id.starts_with("S:"));
    matches!(&*tag.name, "nav" | "template" | "svg" | "select" | "datalist")
        || matches!(
            role,
            "navigation" | "search" | "banner" | "contentinfo" | "menu" | "menubar" | "tooltip"
        )
        || !will_show && attribute(tag, "hidden").is_some_and(|value| value != "until-found")
}

/// What KaTeX and Wikipedia put after a formula's MathML, for the eye.
pub(super) fn draws_formula(tag: &Tag) -> bool {
    let mut classes = attribute(tag, "class").unwrap_or_default().split_whitespace();
    classes.any(|class| class == "katex-html" || class.starts_with("mwe-math-fallback-"))
}

/// The open elements that a start tag ends, and those that keep it from looking further out.
pub(super) fn implied_end(
    name: &str,
) -> Option<(&'static [&'static str], &'static [&'static str])> {
    Some(match name {
        "li" => (&["li"], &["ul", "ol", "menu", "table"]),
        "dt" | "dd" => (&["dt", "dd"], &["dl", "table"]),
        "td" | "th" => (&["td", "th"], &["table"]),
        "tr" => (&["tr"], &["table"]),
        "a" => (&["a"], &["table"]),
        _ => return None,
    })
}

pub(super) fn attribute<'a>(tag: &'a Tag, name: &str) -> Option<&'a str> {
    tag.attrs
        .iter()
        .find(|attribute| &*attribute.name.local == name)
        .map(|attribute| &*attribute.value)
}

/// Where a `<meta http-equiv=refresh>` tag sends the reader.
pub(super) fn refresh_target(tag: &Tag) -> Option<&str> {
    attribute(tag, "http-equiv").filter(|name| name.eq_ignore_ascii_case("refresh"))?;
    let rest = attribute(tag, "content")?.split_once([';', ','])?.1;
    let named = rest.split_once('=').filter(|(key, _)| key.trim().eq_ignore_ascii_case("url"));
    Some(named.map_or(rest, |(_, url)| url).trim().trim_matches(['\'', '"']))
}

pub(super) fn language(tag: &Tag) -> Option<String> {
    let named = attribute(tag, "class")?.split_whitespace().find_map(|class| {
        ["language-", "lang-"]
            .iter()
            .find_map(|prefix| class.strip_prefix(prefix))
            .or((class == "rust").then_some(class))
    })?;
    Some(
        named
            .chars()
            .take_while(|c| c.is_ascii_alphanumeric() || "+#-_".contains(*c))
            .take(20)
            .collect(),
    )
}
