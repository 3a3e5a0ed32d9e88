use lopdf::{
    Dictionary, Document, EncryptionState, EncryptionVersion, Object, Permissions, Stream,
    dictionary,
};
use toolyard_media::{Kind, Pdf, PdfError, sniff};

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

#[test]
fn a_unicode_map_is_read_whatever_its_preamble() {
    let preambles = [
        "",
        "/CIDInit /ProcSet findresource begin 12 dict begin begincmap /CMapName //a/b.otf,0-UTF16 def",
        "%!PS\r/CIDSystemInfo 3 dict dup begin\r/Registry (Adobe) def\rend def\r",
    ];
    let mappings = "2 beginbfchar <01> <0048> <02> <> endbfchar\r\
                    3 beginbfrange<0003><0004><0061>\r<05> <06> [<00660069> <D83DDE42>]\r\
                    <00000100> <FFFFFFFF> <0020> endbfrange";
    for preamble in preambles {
        let page = "BT /A 10 Tf <0102030405065A> Tj /B 10 Tf <000100020004> Tj ET";
        let file = saved(document(&[page], |doc| {
            let map = Stream::new(dictionary! {}, format!("{preamble}\n{mappings}").into());
            let map = doc.add_object(map);
            let simple = dictionary! { "Type" => "Font", "ToUnicode" => map };
            let mut composite = simple.clone();
            composite.set("DescendantFonts", vec![dictionary! {}.into()]);
            dictionary! { "Font" => dictionary! { "A" => simple, "B" => composite } }
        }));
        assert_eq!(texts(&file), [Ok("Habfi🙂ZHb".into())]);
    }
}

#[test]
fn a_compact_font_says_what_its_codes_mean() {
    let program: [&[u8]; 7] = [
        b"\x01\0\x04\x01\0\x01\x01\x01\x02A", // The header and the font's name.
        b"\0\x01\x01\x01\x07\xa4\x0f\xa7\x10\xaa\x11", // Where the last three parts are.
        b"\0\0",                              // No strings.
        b"\0\0",                              // No subroutines.
        b"\0\0\x5c",                          // The one glyph is called braceleft.
        b"\0\x01f",                           // Its code is that of `f`, as in TeX's symbols.
        b"\0\x02\x01\x01\x02\x03\x0e\x0e",    // Empty outlines.
    ];
    let file = saved(document(&["BT /A 10 Tf (fP) Tj ET"], |doc| {
        let program = doc.add_object(Stream::new(dictionary! {}, program.concat()));
        let font = dictionary! {
            "FontDescriptor" => dictionary! { "FontFile3" => program },
            "Encoding" => dictionary! { "Differences" => vec![80.into(), "summationtext".into()] },
        };
        dictionary! { "Font" => dictionary! { "A" => font } }
    }));
    assert_eq!(texts(&file), [Ok("{∑".into())]);
}

#[test]
fn what_was_filled_in_or_remarked_is_shown() {
    let text = lopdf::text_string;
    let field = |kind: &str, name: &str, value: Object| {
        dictionary! { "Subtype" => "Widget", "FT" => kind, "T" => text(name), "V" => value }
    };
    let with = |mut field: Dictionary, key: &str, value: Object| {
        field.set(key, value);
        field
    };
    let radio = |state: &str| {
        dictionary! { "Subtype" => "Widget", "AS" => state, "Parent" => field("Btn", "size", "L".into()) }
    };
    let options = vec![Object::from(vec![text("de"), text("Germany")])];
    let mut form = numbered(1);
    let picture = form.add_object(self::form("BT /F 10 Tf (x) Tj ET"));
    let drawn = dictionary! { "N" => picture }.into();
    let at = vec![Object::from(0); 4].into();
    let annotations = [
        with(field("Tx", "f1", text("Köln 日本")), "TU", text("Town")),
        field("Tx", "blank", text("")),
        with(field("Tx", "password", text("x")), "Ff", 8192.into()),
        with(with(with(field("Tx", "hidden", text("x")), "F", 2.into()), "AP", drawn), "Rect", at),
        with(field("Ch", "land", text("de")), "Opt", options.into()),
        radio("Off"),
        radio("L"),
        dictionary! { "Subtype" => "Text", "Contents" => text("Check this") },
        dictionary! { "Subtype" => "Popup", "Contents" => text("Check this") },
        dictionary! { "Subtype" => "StrikeOut", "Contents" => text("Cut") },
    ];
    let page = form.get_dictionary_mut(form.get_pages()[&1]).unwrap();
    page.set("Annots", annotations.map(Object::from).to_vec());
    let expected = "PAGE-1\n\n[Form field \"Town\": Köln 日本]\n[Form field \"land\": Germany]\n\
                    [Form field \"size\": checked (L)]\n[Comment: Check this]\n[Comment: Cut]";
    assert_eq!(texts(&saved(form)), [Ok(expected.into())]);
}

#[test]
fn lines_before_the_header_are_passed_over_but_a_text_that_quotes_a_pdf_is_text() {
    let file = [b"Some program 1.0\nAll rights reserved\n", &saved(numbered(1))[..]].concat();
    assert_eq!(sniff(&file), Kind::Pdf);
    assert_eq!(texts(&file), [Ok("PAGE-1".into())]);
    let quoted = "Example:\n%PDF-1.4\n1 0 obj\n<< >>\nendobj\n%%EOF\n";
    assert_eq!(sniff(quoted.as_bytes()), Kind::Pdf);
    assert!(matches!(sniff(format!("{quoted}That is all.").as_bytes()), Kind::Text { .. }));
    assert_eq!(sniff(&[b"archive\0\0", &file[..]].concat()), Kind::Binary);
}

#[test]
fn small_print_under_a_heading_is_a_line_of_its_own() {
    let page = "BT /F 100 Tf (Big) Tj /F 10 Tf 0 -45 Td (small) Tj ET";
    assert_eq!(texts(&saved(plain(&[page]))), [Ok("Big\nsmall".into())]);
}

/// The text of a page that shows these strings in a composite font with these entries.
fn in_composite_font(
    strings: &str,
    entries: impl FnOnce(&mut Document) -> Dictionary,
) -> Result<String, PdfError> {
    let file = saved(document(&[&format!("BT /A 10 Tf {strings} ET")], |doc| {
        let mut font = entries(doc);
        let widths = vec![7.into(), vec![Object::from(300)].into()];
        font.set("DescendantFonts", vec![dictionary! { "W" => widths }.into()]);
        dictionary! { "Font" => dictionary! { "A" => font } }
    }));
    texts(&file).remove(0)
}

#[test]
fn a_fonts_own_encoding_says_how_long_its_codes_are_and_how_wide() {
    let codes = "2 begincodespacerange <00> <7F> <8000> <FFFF> endcodespacerange \
                 1 begincidrange <01> <02> 6 endcidrange";
    let meanings = "3 beginbfchar <01> <0061> <02> <0062> <8001> <65E5> endbfchar";
    let text = in_composite_font("<01800102> Tj 26 0 Td <01> Tj", |doc| {
        let [codes, meanings] =
            [codes, meanings].map(|map| doc.add_object(Stream::new(dictionary! {}, map.into())));
        dictionary! { "Encoding" => codes, "ToUnicode" => meanings }
    });
    assert_eq!(text.unwrap(), "a日b a");
}

#[test]
fn a_map_may_be_only_a_name() {
    for (key, name, string) in [
        ("ToUnicode", "Identity-H", "<65E5672C>"),
        ("Encoding", "EUC-H", "<C6FCCBDC>"),
        ("Encoding", "GBpc-EUC-H", "<C8D5B1BE>"),
        ("Encoding", "UniJIS-UTF8-H", "<E697A5E69CAC>"),
    ] {
        let text = in_composite_font(&format!("{string} Tj"), |_| dictionary! { key => name });
        assert_eq!(text.unwrap(), "日本", "{name}");
    }
}

#[test]
fn a_glyph_of_unknown_meaning_leaves_a_mark() {
    let file = saved(document(&["BT /A 10 Tf <41014202> Tj ET"], |_| {
        let widths = vec![Object::from(500)];
        let font = dictionary! { "Encoding" => "NULL", "FirstChar" => 1, "Widths" => widths };
        dictionary! { "Font" => dictionary! { "A" => font } }
    }));
    assert_eq!(texts(&file), [Ok("A\u{fffd}B".into())]);
}

#[test]
fn text_that_cannot_be_shown_does_not_pass_for_none() {
    assert_says(in_composite_font("<00010002> Tj", |_| dictionary! {}), "use OCR");
    for damage in ["[(a) - (b)] TJ", ". 0 0 rg", "BI /W 1 /H 1 /BPC 8 /CS /G ID X"] {
        let page = format!("BT /F 10 Tf (before) Tj {damage} (after) Tj ET");
        let text = texts(&saved(plain(&[&page]))).remove(0).unwrap();
        assert!(text.starts_with("before\n\n[A part of this page is damaged"), "{text}");
    }
}

#[test]
fn right_to_left_text_is_in_the_order_of_reading_however_it_is_drawn() {
    let text = |strings| {
        in_composite_font(strings, |_| dictionary! { "ToUnicode" => "Identity-H" }).unwrap()
    };
    let from_the_left = "[<05D305D2> -500 <00310032> -500 <05D105D0>] TJ 0 -12 Td <00610062> Tj";
    assert_eq!(text(from_the_left), "\u{5d0}\u{5d1} 12 \u{5d2}\u{5d3}\nab");
    let from_the_right = "[<05D0> 2000 <05D1> 2000 <05D2>] TJ";
    assert_eq!(text(from_the_right), "\u{5d0}\u{5d1}\u{5d2}");
}
