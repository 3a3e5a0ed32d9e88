//! Follows a page's drawing instructions, as far as they place text.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use lopdf::content::Content;
use lopdf::{Dictionary, Document, Object, ObjectId, Stream};

use super::font::{Font, UNKNOWN};
use super::layout::{Layout, Matrix};
use super::tree::{self, dictionary, get, items, number};
use super::{Fault, MAX_STREAM_BYTES, PdfError, broken, fields, too_large};

const MAX_FORM_DEPTH: usize = 16;
const MAX_FORMS_PER_PAGE: usize = 100_000;
const MAX_SAVED_STATES: usize = 256;
const MAX_PAGE_TEXT_BYTES: usize = 1 << 20;
/// The backstop for whatever the other limits let through.
const MAX_TIME: Duration = Duration::from_secs(15);
/// lopdf stops at what it cannot parse, and does not say so. This operator is put last, to tell.
const END_MARK: &str = "EndOfContent";
const CUT_SHORT: &str = "[A part of this page is damaged, and any text in that part is missing.]";

/// Takes text from the pages of one document.
pub(super) struct Extractor<'a> {
    document: &'a Document,
    /// By the address of the font's dictionary, since one that is written inline has no id.
    fonts: HashMap<*const Dictionary, Rc<Font>>,
    /// Forms found to draw no text; a plot may draw the same marker a million times.
    textless: HashSet<*const Stream>,
    deadline: Instant,
    layout: Layout,
    forms_drawn: usize,
    /// Whether some of this page's instructions could not be parsed.
    is_cut_short: bool,
}

#[derive(Clone)]
struct State<'a> {
    resources: Option<&'a Dictionary>,
    transform: Matrix,
    font: Option<Rc<Font>>,
    size: f32,
    character_spacing: f32,
    word_spacing: f32,
    stretch: f32,
    leading: f32,
    line_start: Matrix,
    cursor: Matrix,
}

impl State<'_> {
    fn start_line(&mut self, at: Matrix) {
        self.line_start = at;
        self.cursor = at;
    }

    fn move_line(&mut self, x: f32, y: f32) {
        self.start_line(Matrix::shift(x, y).then(self.line_start));
    }

    fn advance(&mut self, distance: f32) {
        self.cursor = Matrix::shift(distance * self.stretch, 0.0).then(self.cursor);
    }
}

impl<'a> Extractor<'a> {
    pub(super) fn new(document: &'a Document) -> Self {
        Self {
            document,
            fonts: HashMap::new(),
            textless: HashSet::new(),
            deadline: Instant::now() + MAX_TIME,
            layout: Layout::default(),
            forms_drawn: 0,
            is_cut_short: false,
        }
    }

    pub(super) fn page(&mut self, id: ObjectId) -> Result<String, PdfError> {
        self.layout = Layout::default();
        self.forms_drawn = 0;
        self.is_cut_short = false;
        let page = tree::page(self.document, id)?;
        let resources = tree::inherited(self.document, page, b"Resources");
        let state = State {
            resources: resources.and_then(|resources| resources.as_dict().ok()),
            transform: Matrix::IDENTITY,
            font: None,
            size: 1.0,
            character_spacing: 0.0,
            word_spacing: 0.0,
            stretch: 1.0,
            leading: 0.0,
            line_start: Matrix::IDENTITY,
            cursor: Matrix::IDENTITY,
        };
        self.run(tree::content(self.document, page)?, state.clone(), 0)?;
        // What was typed into a form is not in the page's content.
        let mut remarks = Vec::new();
        let mut room = MAX_PAGE_TEXT_BYTES;
        for annotation in items(self.document, page, b"Annots") {
            self.check_limits()?;
            let Ok(annotation) = annotation.as_dict() else { continue };
            if fields::is_hidden(self.document, annotation) {
                continue;
            }
            if let Some(remark) = fields::describe(self.document, annotation) {
                room = room.checked_sub(remark.len()).ok_or_else(too_much_text)?;
                remarks.push(remark);
                if fields::has_stale_pictures(self.document) {
                    continue;
                }
            }
            if let Some((appearance, transform)) = self.appearance(annotation) {
                self.form(appearance, State { transform, ..state.clone() }, 0)?;
            }
        }
        let text = std::mem::take(&mut self.layout).finish();
        let is_legible = text.split(UNKNOWN).any(|part| !part.trim().is_empty());
        if !is_legible && !text.is_empty() && remarks.is_empty() {
            return Err(PdfError(Fault::Illegible));
        }
        if self.is_cut_short {
            remarks.push(CUT_SHORT.to_owned());
        }
        Ok(format!("{text}\n\n{}", remarks.join("\n")).trim().to_owned())
    }

    fn appearance(&self, annotation: &'a Dictionary) -> Option<(&'a Stream, Matrix)> {
        let normal = get(self.document, dictionary(self.document, annotation, b"AP")?, b"N")?;
        let [x, y, ..] = items(self.document, annotation, b"Rect")[..] else { return None };
        Some((normal.as_stream().ok()?, Matrix::shift(number(x)?, number(y)?)))
    }

    /// Says whether the instructions may draw text or other forms.
    fn run(
        &mut self,
        mut content: Vec<u8>,
        mut state: State<'a>,
        depth: usize,
    ) -> Result<bool, PdfError> {
        let mut saved = Vec::new();
        let mut draws = false;
        content.extend(format!("\n{END_MARK}").bytes());
        for operation in Content::decode_iter(&content).map_while(Result::ok) {
            self.check_limits()?;
            let operator = operation.operator.as_str();
            let operands = &operation.operands[..];
            draws |= matches!(operator, "Do" | "BT");
            match (operator, operands) {
                (END_MARK, _) => return Ok(draws),
                ("q", _) if saved.len() < MAX_SAVED_STATES => saved.push(state.clone()),
                ("Q", _) => state = saved.pop().unwrap_or(state),
                ("Tf", [Object::Name(name), size]) => {
                    state.font = self.font(&state, name);
                    state.size = number(size).unwrap_or(1.0);
                }
                ("Do", [Object::Name(name)]) => {
                    if let Some(Object::Stream(form)) = self.resource(&state, b"XObject", name) {
                        self.form(form, state.clone(), depth)?;
                    }
                }
                ("TJ", [Object::Array(parts)]) => self.show(&mut state, parts)?,
                ("Tj", string) => self.show(&mut state, string)?,
                ("'" | "\"", [spacing @ .., string]) => {
                    set_parameter(&mut state, operator, spacing);
                    state.move_line(0.0, -state.leading);
                    self.show(&mut state, std::slice::from_ref(string))?;
                }
                _ => set_parameter(&mut state, operator, operands),
            }
        }
        self.is_cut_short = true;
        Ok(true)
    }

    fn form(
        &mut self,
        form: &'a Stream,
        mut state: State<'a>,
        depth: usize,
    ) -> Result<(), PdfError> {
        let is_picture = form.dict.get(b"Subtype").is_ok_and(|kind| *kind != Object::from("Form"));
        if is_picture || self.textless.contains(&std::ptr::from_ref(form)) {
            return Ok(());
        }
        self.forms_drawn += 1;
        if depth == MAX_FORM_DEPTH || self.forms_drawn > MAX_FORMS_PER_PAGE {
            return Err(broken("the page's drawings contain each other without end"));
        }
        let matrix: Vec<Object> =
            items(self.document, &form.dict, b"Matrix").into_iter().take(6).cloned().collect();
        set_parameter(&mut state, "cm", &matrix);
        state.resources = dictionary(self.document, &form.dict, b"Resources").or(state.resources);
        let content = form.get_plain_content_with_limit(MAX_STREAM_BYTES);
        if !self.run(content.map_err(PdfError::from_parser)?, state, depth + 1)? {
            self.textless.insert(form);
        }
        self.check_limits()
    }

    fn show(&mut self, state: &mut State<'a>, parts: &[Object]) -> Result<(), PdfError> {
        let Some(font) = state.font.clone() else { return Ok(()) };
        let glyph_space = Matrix([state.size * state.stretch, 0.0, 0.0, state.size, 0.0, 0.0]);
        for part in parts {
            let Object::String(string, _) = part else {
                state.advance(-number(part).unwrap_or(0.0) / 1000.0 * state.size);
                continue;
            };
            for (text, width, is_space) in font.glyphs(string) {
                self.check_limits()?;
                let place = glyph_space.then(state.cursor).then(state.transform);
                self.layout.glyph(&text, width, place);
                let word_spacing = if is_space { state.word_spacing } else { 0.0 };
                state.advance(width * state.size + state.character_spacing + word_spacing);
            }
        }
        Ok(())
    }

    fn resource(&self, state: &State<'a>, kind: &[u8], name: &[u8]) -> Option<&'a Object> {
        get(self.document, dictionary(self.document, state.resources?, kind)?, name)
    }

    fn font(&mut self, state: &State<'a>, name: &[u8]) -> Option<Rc<Font>> {
        let font = self.resource(state, b"Font", name)?.as_dict().ok()?;
        let load = || Rc::new(Font::new(self.document, font));
        Some(self.fonts.entry(font).or_insert_with(load).clone())
    }

    fn check_limits(&self) -> Result<(), PdfError> {
        if self.layout.len() > MAX_PAGE_TEXT_BYTES {
            return Err(too_much_text());
        }
        if Instant::now() > self.deadline {
            return Err(too_large("reading these pages takes over 15 seconds; ask for fewer"));
        }
        Ok(())
    }
}

fn too_much_text() -> PdfError {
    too_large("the page holds over 1 MiB of text")
}

/// Applies the operators that take only numbers.
fn set_parameter(state: &mut State<'_>, operator: &str, operands: &[Object]) {
    let numbers: Vec<f32> = operands.iter().filter_map(number).collect();
    match (operator, &numbers[..]) {
        ("cm", &[a, b, c, d, e, f]) => {
            state.transform = Matrix([a, b, c, d, e, f]).then(state.transform);
        }
        ("BT", _) => state.start_line(Matrix::IDENTITY),
        ("Tm", &[a, b, c, d, e, f]) => state.start_line(Matrix([a, b, c, d, e, f])),
        ("Td", &[x, y]) => state.move_line(x, y),
        ("TD", &[x, y]) => {
            state.leading = -y;
            state.move_line(x, y);
        }
        ("T*", _) => state.move_line(0.0, -state.leading),
        ("TL", &[leading]) => state.leading = leading,
        ("Tc", &[spacing]) => state.character_spacing = spacing,
        ("Tw", &[spacing]) => state.word_spacing = spacing,
        ("Tz", &[percent]) => state.stretch = percent / 100.0,
        ("\"", &[word, character]) => {
            state.word_spacing = word;
            state.character_spacing = character;
        }
        _ => {}
    }
}
