use lopdf::{
    Dictionary, Document, EncryptionState, EncryptionVersion, Object, Permissions, Stream,
    dictionary,
};
use toolyard_media::{Pdf, PdfError};

use crate::assert_says;

const TREE: (u32, u16) = (1, 0);

/// One page per content stream. All inherit what `resources` makes, and Helvetica as `/F`.
fn document(pages: &[&str], resources: impl FnOnce(&mut Document) -> Dictionary) -> Document {
    let mut document = Document::with_version("1.5");
    assert_eq!(document.new_object_id(), TREE);
    let mut resources = resources(&mut document);
    if !resources.has(b"Font") {
        let font =
            dictionary! { "Type" => "Font", "Subtype" => "Type1", "BaseFont" => "Helvetica" };
        resources.set("Font", dictionary! { "F" => font });
    }
    let mut add_page = |content: &&str| {
        let content = document.add_object(Stream::new(dictionary! {}, content.as_bytes().into()));
        let page = dictionary! { "Type" => "Page", "Parent" => TREE, "Contents" => content };
        Object::from(document.add_object(page))
    };
    let kids: Vec<Object> = pages.iter().map(&mut add_page).collect();
    let tree = dictionary! {
        "Type" => "Pages", "Count" => kids.len() as i64, "Kids" => kids, "Resources" => resources,
    };
    document.objects.insert(TREE, tree.into());
    let catalog = document.add_object(dictionary! { "Type" => "Catalog", "Pages" => TREE });
    document.trailer.set("Root", catalog);
    document
}

fn plain(pages: &[&str]) -> Document {
    document(pages, |_| dictionary! {})
}

fn numbered(count: usize) -> Document {
    let pages: Vec<_> = (1..=count).map(|n| format!("BT /F 10 Tf (PAGE-{n}) Tj ET")).collect();
    plain(&pages.iter().map(String::as_str).collect::<Vec<_>>())
}

fn saved(mut document: Document) -> Vec<u8> {
    let mut file = Vec::new();
    document.save_to(&mut file).unwrap();
    file
}

fn texts(file: &[u8]) -> Vec<Result<String, PdfError>> {
    let pdf = Pdf::open(file).unwrap();
    pdf.text(&pdf.select(None).unwrap()).into_iter().map(|page| page.text).collect()
}

fn form(content: &str) -> Stream {
    Stream::new(dictionary! { "Subtype" => "Form" }, content.into())
}

#[test]
fn positions_become_spaces_lines_and_paragraphs() {
    let page = "BT /F 10 Tf 12 TL 50 700 Td [(Ker) 20 (ned) -300 (word)] TJ (second) ' \
                200 0 Td (cell) Tj 0 -30 Td (x) Tj 5 3 Td (2) Tj ET";
    let sideways = "0 1 -1 0 0 0 cm BT /F 10 Tf (up) Tj 0 -12 Td (next) Tj ET";
    let expected = ["Kerned word\nsecond  cell\n\nx2", "up\nnext"];
    assert_eq!(texts(&saved(plain(&[page, sideways]))), expected.map(|text| Ok(text.into())));
}

#[test]
fn glyph_names_and_unicode_maps_are_read() {
    let file = saved(document(&["BT /A 10 Tf <01020341> Tj /B 10 Tf <00070008> Tj ET"], |doc| {
        let names = vec![1.into(), "fi".into(), "uni20AC".into(), "madeup".into()];
        let map = "/CIDInit /ProcSet findresource begin\n12 dict begin\nbegincmap\n\
                   /CMapName /M def\n/CMapType 2 def\n1 begincodespacerange\n<0000> <FFFF>\n\
                   endcodespacerange\n2 beginbfchar\n<0007> <65E5>\n<0008> <672C>\nendbfchar\n\
                   endcmap\nCMapName currentdict /CMap defineresource pop\nend\nend\n";
        let composite = dictionary! {
            "Type" => "Font", "Subtype" => "Type0", "Encoding" => "Identity-H",
            "DescendantFonts" => vec![dictionary! {}.into()],
            "ToUnicode" => doc.add_object(Stream::new(dictionary! {}, map.into())),
        };
        let simple =
            dictionary! { "Type" => "Font", "Encoding" => dictionary! { "Differences" => names } };
        dictionary! { "Font" => dictionary! { "A" => simple, "B" => composite } }
    }));
    assert_eq!(texts(&file), [Ok("fi€A日本".into())]);
}

#[test]
fn forms_are_read_and_one_that_draws_itself_fails_only_its_page() {
    let file = saved(document(&["/Text Do", "/Loop Do"], |doc| {
        let text = doc.add_object(form("BT /F 10 Tf (inside) Tj ET"));
        let endless = doc.add_object(form("/Loop Do /Loop Do"));
        dictionary! { "XObject" => dictionary! { "Text" => text, "Loop" => endless } }
    }));
    assert_eq!(texts(&file)[0], Ok("inside".into()));
    assert_says(texts(&file).remove(1), "damaged");
}

#[test]
fn a_page_without_text_says_so() {
    let pdf = Pdf::open(&saved(plain(&["0 0 9 9 re f"]))).unwrap();
    let shown = pdf.text(&pdf.select(None).unwrap())[0].to_string();
    assert!(shown.starts_with("--- Page 1 ---\n(No text can be extracted"), "{shown}");
}

#[test]
fn pages_are_required_over_ten_and_limited_to_twenty() {
    let pdf = Pdf::open(&saved(numbered(25))).unwrap();
    for (choice, pages) in
        [("3", "3"), (" 1 - 20", "1-20"), ("23-", "23-25"), ("24-99", "24-25"), ("7,1-2", "1-2, 7")]
    {
        assert_eq!(pdf.select(Some(choice)).unwrap().to_string(), pages);
    }
    for choice in ["", "1-21", "0", "5-3", "26", "first", "-2", "1-15,17-25"] {
        assert!(pdf.select(Some(choice)).unwrap_err().to_string().contains("`pages`"), "{choice}");
    }
    assert_eq!(texts(&saved(numbered(10))).len(), 10);
}

#[test]
fn an_excerpt_holds_its_pages_and_nothing_of_the_others() {
    let pages = ["/A Do", "/B Do", "BT /F 10 Tf (OTHER) Tj ET"];
    let pdf = Pdf::open(&saved(document(&pages, |doc| {
        let [a, b] = ["OTHER", "WANTED"].map(|text| form(&format!("BT /F 10 Tf ({text}) Tj ET")));
        let forms = dictionary! { "A" => doc.add_object(a), "B" => doc.add_object(b) };
        dictionary! { "XObject" => forms }
    })));
    let pdf = pdf.unwrap();
    let excerpt = pdf.excerpt(&pdf.select(Some("2")).unwrap()).unwrap();
    assert_eq!(texts(&excerpt), [Ok("WANTED".into())]);
    assert!(!String::from_utf8_lossy(&excerpt).contains("OTHER"));
}

#[test]
fn only_a_file_that_needs_a_password_is_refused() {
    let protected = |user_password| {
        let mut document = numbered(1);
        document.trailer.set("ID", vec![Object::string_literal("0123456789abcdef"); 2]);
        let state = EncryptionState::try_from(EncryptionVersion::V2 {
            document: &document,
            owner_password: "owner",
            user_password,
            key_length: 128,
            permissions: Permissions::default(),
        });
        document.encrypt(&state.unwrap()).unwrap();
        saved(document)
    };
    assert_says(Pdf::open(&protected("secret")), "needs a password");
    let pdf = Pdf::open(&protected("")).unwrap();
    assert_eq!(texts(&pdf.excerpt(&pdf.select(None).unwrap()).unwrap()), [Ok("PAGE-1".into())]);
}

#[test]
fn broken_files_say_so_and_a_shifted_index_is_repaired() {
    let mut cyclic = numbered(1);
    cyclic.get_dictionary_mut(TREE).unwrap().set("Kids", vec![TREE.into(), TREE.into()]);
    let mut whole = saved(numbered(1));
    for file in [&saved(cyclic), &saved(plain(&[])), &whole[..40], b"%PDF-1.4\n", b""] {
        assert_says(Pdf::open(file), "damaged");
    }
    whole.splice(9..9, *b"% a comment that moves every object\n");
    assert_eq!(texts(&whole), [Ok("PAGE-1".into())]);
}

#[test]
fn a_decompression_bomb_is_refused() {
    let mut document = numbered(1);
    // Each layer of run-length coding turns these two bytes into 128 of the same.
    let layers = dictionary! { "Filter" => vec![Object::from("RunLengthDecode"); 2] };
    document.objects.insert((2, 0), Stream::new(layers, vec![0x81; 16 << 10]).into());
    assert_says(texts(&saved(document)).remove(0), "too large");
}

#[test]
fn many_bombs_that_are_each_under_the_limit_are_refused() {
    let mut file = b"%PDF-1.5\n1 0 obj <</Type/Catalog>> endobj\n".to_vec();
    for id in 2..1000 {
        let entries =
            "/Type/ObjStm/N 0/First 0/Length 4000/Filter[/RunLengthDecode/RunLengthDecode]";
        file.extend(format!("{id} 0 obj <<{entries}>>\nstream\n").bytes());
        file.extend([0x81; 4000].iter().chain(b"\nendstream\nendobj\n"));
    }
    file.extend(b"trailer <</Root 1 0 R/Size 1000>>\n%%EOF\n");
    assert_says(Pdf::open(&file), "too large");
}

#[test]
fn what_was_typed_into_a_form_is_read() {
    let mut document = plain(&["BT /F 10 Tf 0 50 Td (Name:) Tj ET"]);
    let typed = document.add_object(form("BT /F 10 Tf (Ada) Tj ET"));
    let place: Vec<Object> = [30, 50, 90, 60].map(Object::from).into();
    let field = dictionary! { "Rect" => place, "AP" => dictionary! { "N" => typed } };
    document.get_dictionary_mut((3, 0)).unwrap().set("Annots", vec![field.into()]);
    assert_eq!(texts(&saved(document)), [Ok("Name: Ada".into())]);
}
