//! Writes a formula as TeX. Its text alone would lose the structure: x²/3 would read as `x23`.
//!
//! It reads MathML, and the elements in which MathJax draws a formula.

use super::render::one_line;
use super::tex::{self, Element};

/// Deeper elements keep their text but lose their structure.
const MAX_DEPTH: usize = 64;
const TEX_ENCODINGS: [&str; 4] = ["application/x-tex", "application/x-latex", "TeX", "LaTeX"];

/// One formula, built from its tags and text in the order of the page.
pub(crate) struct Formula {
    root: Element,
    open: Vec<Element>,
    too_deep: usize,
    is_block: bool,
    /// The page's own description, for a formula that has nothing else.
    description: String,
}

impl Formula {
    pub(crate) fn starts_with(tag: &str) -> bool {
        matches!(local(tag), "math" | "mjx-container")
    }

    /// `attribute` gives the attributes of its outermost tag.
    pub(crate) fn new<'a>(tag: &str, attribute: &dyn Fn(&str) -> Option<&'a str>) -> Self {
        Self {
            root: Element::new(local(tag), attribute),
            open: Vec::new(),
            too_deep: 0,
            is_block: matches!(attribute("display"), Some("block" | "true")),
            description: attribute("alttext").or(attribute("aria-label")).unwrap_or("").to_owned(),
        }
    }

    pub(crate) fn open<'a>(&mut self, tag: &str, attribute: &dyn Fn(&str) -> Option<&'a str>) {
        if self.open.len() == MAX_DEPTH {
            self.too_deep += 1;
            return;
        }
        let mut element = Element::new(local(tag), attribute);
        element.is_source = element.name == "annotation"
            && attribute("encoding").is_some_and(|name| TEX_ENCODINGS.contains(&name));
        // MathJax 4 keeps the TeX in an attribute of the formula that it has drawn.
        if tag == "mjx-math" || attribute("data-mml-node") == Some("math") {
            self.root.source = attribute("data-latex").map(without_comments);
        }
        self.open.push(element);
    }

    pub(crate) fn text(&mut self, text: &str) {
        self.innermost().text += text;
    }

    /// Returns whether that was the formula's own end tag.
    pub(crate) fn close(&mut self, tag: &str) -> bool {
        if self.too_deep > 0 {
            self.too_deep -= 1;
            return false;
        }
        match self.open.iter().rposition(|element| element.name == local(tag)) {
            Some(depth) => self.close_from(depth),
            None => return self.root.name == local(tag),
        }
        false
    }

    pub(super) fn is_open(&self, tag: &str) -> bool {
        self.root.name == local(tag) || self.open.iter().any(|element| element.name == local(tag))
    }

    /// Whether blocks of HTML may stand here.
    pub(super) fn takes_html(&self) -> bool {
        self.open.iter().any(|it| matches!(&*it.name, "mtext" | "annotation-xml" | "svg"))
    }

    /// The TeX between dollar signs, or nothing if the formula is empty.
    pub(crate) fn finish(mut self) -> String {
        self.close_from(0);
        let tex = tex::write(self.root, "");
        delimited(if tex.is_empty() { &self.description } else { &tex }, self.is_block)
    }

    fn innermost(&mut self) -> &mut Element {
        self.open.last_mut().unwrap_or(&mut self.root)
    }

    fn close_from(&mut self, depth: usize) {
        while self.open.len() > depth {
            let Some(element) = self.open.pop() else { return };
            let parent = self.innermost();
            if element.is_source {
                parent.source = Some(without_comments(&element.text));
            } else if element.name == "mjx-assistive-mml" {
                // MathJax's copy for screen readers is more exact than its drawing.
                parent.source = parent.source.take().or_else(|| Some(tex::write(element, "")));
            } else {
                parent.add(element);
            }
        }
    }
}

/// TeX on one line, between dollar signs.
pub(super) fn delimited(tex: &str, is_block: bool) -> String {
    let tex = one_line(tex);
    // Wikipedia puts this around every formula.
    let bare = tex.strip_prefix(r"{\displaystyle ").and_then(|rest| rest.strip_suffix('}'));
    let is_one_group = |inner: &&str| {
        let mut depth = 0i64;
        inner.chars().all(|character| {
            depth += i64::from(character == '{') - i64::from(character == '}');
            depth >= 0
        })
    };
    match bare.filter(is_one_group).unwrap_or(&tex) {
        "" => String::new(),
        tex if is_block => format!("$${tex}$$"),
        tex => format!("${tex}$"),
    }
}

/// On one line, a comment would swallow the rest of the formula. arXiv wraps long lines with them.
pub(super) fn without_comments(tex: &str) -> String {
    let mut kept = String::new();
    for line in tex.split_inclusive('\n') {
        let mut signs = line.match_indices('%').map(|(at, _)| &line[..at]);
        let code = signs.find(|before| !before.ends_with('\\'));
        kept += code.filter(|_| line.ends_with('\n')).unwrap_or(line);
    }
    kept
}

/// A tag's name without a prefix such as `mml:`.
fn local(tag: &str) -> &str {
    tag.rsplit(':').next().unwrap_or(tag)
}
