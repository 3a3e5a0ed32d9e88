//! The TeX for each element of a formula. Symbols stay as they are, since the reader is a model.

use super::render::one_line;

/// An element whose end tag has not come yet.
#[derive(Default)]
pub(super) struct Element {
    pub(super) name: String,
    /// Its text since its last child.
    pub(super) text: String,
    /// It holds the TeX of its parent.
    pub(super) is_source: bool,
    /// The TeX that it was made from, if the page gives that.
    pub(super) source: Option<String>,
    /// The TeX of each child.
    parts: Vec<String>,
    /// How many parts come before the scripts that stand left of the base.
    prescripts_from: Option<usize>,
    /// The attributes that change what it means.
    attributes: Vec<(&'static str, String)>,
}

impl Element {
    pub(super) fn new<'a>(name: &str, attribute: &dyn Fn(&str) -> Option<&'a str>) -> Self {
        let wanted: &[&str] = match name {
            "mi" | "mn" | "mstyle" => &["mathvariant"],
            "mfrac" => &["linethickness"],
            "mfenced" => &["open", "close", "separators"],
            "menclose" => &["notation"],
            "mjx-frac" => &["atop"],
            "mjx-c" | "mjx-stretchy-v" | "mjx-stretchy-h" => &["class"],
            "mglyph" => &["alt"],
            _ => &[],
        };
        let given = wanted.iter().filter_map(|name| Some((*name, attribute(name)?.to_owned())));
        Self { name: name.to_owned(), attributes: given.collect(), ..Self::default() }
    }

    pub(super) fn add(&mut self, child: Self) {
        if self.is_token() {
            self.text += &write(child, &self.name);
            return;
        }
        self.end_text();
        match child.name.as_str() {
            "mprescripts" => {
                self.prescripts_from = Some(self.parts.len());
                self.parts.extend(Some(write(child, "")).filter(|stray| !stray.is_empty()));
            }
            "annotation" | "annotation-xml" | "svg" | "mjx-surd" | "mjx-spacer" => {}
            _ => self.parts.push(write(child, &self.name)),
        }
    }

    fn is_token(&self) -> bool {
        matches!(self.name.trim_start_matches("mjx-"), "mi" | "mn" | "mo" | "mtext" | "ms")
    }

    fn end_text(&mut self) {
        // Such as "invisible times", which only says that two symbols are multiplied.
        let is_invisible = |character| matches!(character, '\u{2061}'..='\u{2064}' | '\u{200b}');
        let text = std::mem::take(&mut self.text).replace(is_invisible, "");
        if !text.trim().is_empty() {
            self.parts.push(if self.name == "mtext" { text } else { one_line(&text) });
        }
    }

    fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(own, _)| *own == name).map(|(_, value)| value.as_str())
    }
}

/// An element with an unexpected number of children is written as a row, so that none is lost.
pub(super) fn write(mut element: Element, parent: &str) -> String {
    if let Some(source) = element.source.take().filter(|source| !source.trim().is_empty()) {
        return source;
    }
    element.end_text();
    let parts = element.parts.as_slice();
    let all = row(parts);
    let is_zero = |width: &str| width.trim_end_matches(char::is_alphabetic).parse() == Ok(0.0);
    let has_no_bar = element.attribute("linethickness").is_some_and(is_zero)
        || element.attribute("atop") == Some("true");
    match (element.name.as_str(), parts) {
        ("mphantom" | "mjx-mphantom", _) => String::new(),
        ("mspace", _) => " ".to_owned(),
        ("mglyph", _) => element.attribute("alt").unwrap_or_default().to_owned(),
        ("mo" | "mjx-mo", [sign]) if matches!(sign.as_str(), "{" | "}" | "&") => {
            format!("\\{sign}")
        }
        ("mtext", [_]) => format!(r"\text{{{all}}}"),
        ("ms", _) => format!("\"{all}\""),
        ("mi" | "mn" | "mstyle", _) => styled(all, element.attribute("mathvariant")),
        ("mfrac" | "mjx-frac", [top, bottom]) if has_no_bar => format!(r"{{{top} \atop {bottom}}}"),
        ("mfrac" | "mjx-frac", [top, bottom]) => format!(r"\frac{{{top}}}{{{bottom}}}"),
        ("msqrt" | "mjx-msqrt", _) => format!(r"\sqrt{{{all}}}"),
        ("mroot", [base, index]) | ("mjx-mroot", [index, base]) => {
            format!(r"\sqrt[{index}]{{{base}}}")
        }
        ("msub" | "mjx-msub", [base, below]) => grouped(base) + &scripts(below, ""),
        ("msup" | "mjx-msup", [base, above]) => grouped(base) + &scripts("", above),
        ("msubsup" | "munderover", [base, below, above]) => grouped(base) + &scripts(below, above),
        ("munder", [base, below]) => format!(r"\underset{{{below}}}{{{base}}}"),
        ("mover", [base, above]) | ("mjx-mover" | "mjx-munderover", [above, base]) => {
            format!(r"\overset{{{above}}}{{{base}}}")
        }
        ("mmultiscripts", [_, ..]) => multiscripts(parts, element.prescripts_from),
        ("mtable" | "mjx-itable", _) => {
            format!(r"\begin{{matrix}} {} \end{{matrix}}", parts.join(r" \\ "))
        }
        ("mtr" | "mlabeledtr" | "mjx-mtr", _) => parts.join(" & "),
        ("mfenced", _) => fenced(&element),
        ("menclose", _) => {
            format!(r"\enclose{{{}}}{{{all}}}", element.attribute("notation").unwrap_or("longdiv"))
        }
        // The other children are what a click would show.
        ("maction", [shown, ..]) => shown.clone(),

        // Content MathML names an operation with an empty element, as in `<apply><plus/>…`.
        ("apply", [operation, operands @ ..]) => format!("{operation}({})", operands.join(", ")),
        (name, []) if parent == "apply" => name.to_owned(),

        // MathJax puts the parts in the order in which it draws them, in boxes of its own.
        ("mjx-under", _) => scripts(&all, ""),
        ("mjx-script", [above, below]) => scripts(below, above),
        // Version 3 leaves the character to a style sheet, and names it in a class.
        ("mjx-c", []) => element.attribute("class").and_then(drawn_character).unwrap_or_default(),
        // A tall bracket or a wide bar is drawn in pieces, and named only as a whole.
        ("mjx-stretchy-v" | "mjx-stretchy-h", _) => {
            element.attribute("class").and_then(drawn_character).unwrap_or(all)
        }
        _ => all,
    }
}

/// Puts a space only where two parts would read as one word or number, such as `sin x`.
fn row(parts: &[String]) -> String {
    let is_word =
        |part: &str| part.chars().nth(1).is_some() && part.chars().all(char::is_alphabetic);
    let mut row = String::new();
    let mut previous = "";
    for part in parts.iter().filter(|part| !part.is_empty()) {
        let meet = |kind: fn(char) -> bool| previous.ends_with(kind) && part.starts_with(kind);
        let has_word = is_word(previous) || is_word(part.split(['_', '^']).next().unwrap_or(part));
        if meet(char::is_numeric) || has_word && meet(char::is_alphanumeric) {
            row.push(' ');
        }
        row += part;
        previous = part;
    }
    row
}

/// A base that scripts apply to as a whole.
fn grouped(base: &str) -> String {
    let is_single = base.chars().count() == 1 || base.chars().all(char::is_alphanumeric);
    if is_single && !base.is_empty() { base.to_owned() } else { format!("{{{base}}}") }
}

fn scripts(below: &str, above: &str) -> String {
    let script = |mark, text: &str| match text {
        "" => String::new(),
        text => format!("{mark}{{{text}}}"),
    };
    script('_', below) + &script('^', above)
}

/// After the base come pairs of a lower and an upper script.
fn multiscripts(parts: &[String], prescripts_from: Option<usize>) -> String {
    let (right, left) = parts.split_at(prescripts_from.unwrap_or(parts.len()));
    let Some((base, right)) = right.split_first() else { return row(parts) };
    let pairs = |side: &[String]| {
        let pair = |pair: &[String]| scripts(&pair[0], pair.get(1).map_or("", String::as_str));
        side.chunks(2).map(pair).collect::<Vec<_>>().join("{}")
    };
    let anchor = if left.is_empty() { "" } else { "{}" };
    format!("{anchor}{}{}{}", pairs(left), grouped(base), pairs(right))
}

/// The last separator is repeated as often as needed.
fn fenced(element: &Element) -> String {
    let mut separators = element.attribute("separators").unwrap_or(",").chars();
    let mut separator = None;
    let fence = |name, default| {
        element.attribute(name).unwrap_or(default).replace('{', r"\{").replace('}', r"\}")
    };
    let mut tex = fence("open", "(");
    for (index, part) in element.parts.iter().enumerate() {
        if index > 0 {
            separator = separators.find(|each| !each.is_whitespace()).or(separator);
            tex.push(separator.unwrap_or(' '));
        }
        tex += part;
    }
    tex + &fence("close", ")")
}

/// The typefaces that make another symbol of a letter, as ℝ is not R.
fn styled(tex: String, variant: Option<&str>) -> String {
    let command = match variant {
        Some("bold" | "bold-italic") => "mathbf",
        Some("double-struck") => "mathbb",
        Some("script") => "mathcal",
        Some("fraktur") => "mathfrak",
        _ => return tex,
    };
    format!(r"\{command}{{{tex}}}")
}

fn drawn_character(classes: &str) -> Option<String> {
    let code = classes.split(' ').find_map(|class| class.strip_prefix("mjx-c"))?;
    char::from_u32(u32::from_str_radix(code, 16).ok()?).map(String::from)
}
