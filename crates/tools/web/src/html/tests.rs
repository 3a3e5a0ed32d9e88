use super::*;

fn markdown(html: &str) -> String {
    to_markdown(html, &Url::parse("https://a.test/docs/page").unwrap(), &Cancellation::new())
        .unwrap()
}

#[track_caller]
fn check(table: &[(&str, &str)]) {
    for (html, expected) in table {
        assert_eq!(markdown(html), *expected, "{html}");
    }
}

#[test]
fn text_keeps_its_structure() {
    check(&[
        (
            "<h2>A <em>b</em><a href=#x>¶</a></h2>one\n two<p>x<b> y </b>z<br>&lt;T&gt;",
            "## A *b*\n\none two\n\nx **y** z\n<T>",
        ),
        (
            "<ol start=9><li>a<ul><li>b<li>c</ul><li><p>d<p>e</ol>f",
            "9. a\n   - b\n   - c\n10. d\n\n    e\n\nf",
        ),
        ("<blockquote><p>a<p>b</blockquote><p># c", "> a\n>\n> b\n\n\\# c"),
        ("<title>T</title><p>a<svg><title>icon</title></svg>", "# T\n\na"),
        ("<h1>a</h2>b<dl><dt>c<dd>d</dl>", "# a\n\nb\n\nc\n\nd"),
    ]);
}

#[test]
fn code_is_kept_exactly() {
    check(&[
        ("<pre>\n a  <b>*</b>\r\n\n\tb<a href=x>c</a></pre>", "```\n a  *\n\n\tbc\n```"),
        ("<pre><code class='language-md'>```\nx</code></pre>", "````md\n```\nx\n````"),
        ("<pre><div>a</div><div>b<br>c</div><button>Copy</button></pre>", "```\na\nb\nc\n```"),
        (
            "<code>a<i>`</i></code> <a href=x><code>b</code></a>",
            "`` a` `` [`b`](https://a.test/docs/x)",
        ),
        ("<ul><li>a<pre>b\n  c</pre></ul>", "- a\n\n  ```\n  b\n    c\n  ```"),
    ]);
}

#[test]
fn links_become_absolute() {
    check(&[
        ("<base href=//b.test/v/><a href='x (1)'>a</a>", "[a](https://b.test/v/x%20%281%29)"),
        (
            "<a href='javascript:go()'>a</a> <img alt=b src=/i> <img src=/j> <img alt=c src=data:,>",
            "a ![b](https://a.test/i) c",
        ),
        ("<a href=/x><h3>a</h3>b</a>", "### a\n\nb\n\n<https://a.test/x>"),
    ]);
}

#[test]
fn tables_become_grids_unless_they_hold_blocks() {
    check(&[
        (
            "<table><caption>T</caption><tr><th colspan=2>a<tr><td>b|c<td><td><p>d<p>e</table>f",
            "T\n\n| a | | |\n| --- | --- | --- |\n| b\\|c |  | d e |\n\nf",
        ),
        ("<table><tr><td>1<td><pre>a\nb</pre></table>", "1\n\n```\na\nb\n```"),
    ]);
}

#[test]
fn scripts_styles_and_navigation_are_dropped() {
    check(&[
        (
            "<script>'<p>x</style>'</script><style>a{}</style><nav><p>x</nav><!-- x -->a<footer>x</footer>",
            "a",
        ),
        (
            "<p>x<div role=main>a<i hidden><i>x</i>x</i><div role=tabpanel hidden>b</div></div>x",
            "a\n\nb",
        ),
        ("<main></main><svg/><body hidden>a", "a"),
    ]);
}

#[test]
fn hostile_nesting_takes_bounded_space() {
    for tag in ["<div>", "<span>", "<blockquote>", "<ul><li>", "<table><tr><td>", "<b>"] {
        assert!(markdown(&(tag.repeat(30_000) + "deep")).contains("deep"), "{tag}");
    }
    let many_links =
        format!("<base href=/{}/>{}", "x".repeat(100_000), "<a href=a>b</a>".repeat(2000));
    assert!(markdown(&many_links).len() < 17 << 20);
}

#[test]
fn no_tag_soup_loses_text() {
    let names = [
        "p",
        "b",
        "a href=x",
        "code",
        "pre",
        "ul",
        "li",
        "table",
        "tr",
        "td",
        "h1",
        "blockquote",
        "br",
        "div",
        "sub",
        "math",
        "mfrac",
        "mmultiscripts",
        "mprescripts",
    ];
    let mut seed = 1u64;
    for _ in 0..3000 {
        let mut html = String::new();
        for _ in 0..30 {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let name = names[(seed >> 33) as usize % names.len()];
            html += &[
                format!("<{name}>"),
                format!("<{name}>"),
                format!("</{name}>"),
                "é ".into(),
                " ".into(),
            ][(seed >> 50) as usize % 5];
        }
        assert_eq!(markdown(&html).matches('é').count(), html.matches('é').count(), "{html}");
    }
}

#[test]
fn the_first_real_meta_tag_names_the_charset() {
    let html = b"<!-- <meta charset=x> --><META HTTP-EQUIV=content-type content='text/html; Charset=KOI8-R'><meta charset=y>";
    assert_eq!(meta_charset(html).as_deref(), Some("koi8-r"));
}

#[test]
fn a_cell_that_spans_rows_keeps_those_below_in_their_columns() {
    check(&[(
        "<table><tr><th rowspan=3>a<th>b<th rowspan=2>c<th>d<tr><td>e<td>f<tr><td>g<td>h<tr><td>i",
        "| a | b | c | d |\n| --- | --- | --- | --- |\n| | e | | f |\n| | g | h |\n| i |",
    )]);
    let tall = "<td colspan=16 rowspan=99999>a".repeat(2000);
    assert!(markdown(&format!("<table><tr>{tall}{}", "<tr><td>b".repeat(2000))).len() < 1 << 20);
}

#[test]
fn a_power_does_not_run_into_its_base() {
    check(&[
        ("10<sup>3</sup> <code>2<sup>n-1</sup></code>", "10^3 `2^(n-1)`"),
        ("a<sup>[1]</sup> b<sup>®</sup>", "a[1] b®"),
        ("10<sub>2</sub> x<sub>i+1</sub> x<sub>i</sub><sup>2</sup>", "10_2 x_(i+1) x_i^2"),
        ("H<sub>2</sub>O <b>2<sup>3</sup>4</b>", "H_(2)O **2^(3)4**"),
    ]);
}

#[test]
fn mathml_becomes_tex() {
    for (mathml, tex) in [
        ("<mfrac><msup><mi>x</mi><mn>2</mn></msup> <mn>3</mn></mfrac>", r"\frac{x^{2}}{3}"),
        ("<mfrac linethickness=0px><mi>n</mi><mi>k</mi></mfrac>", r"{n \atop k}"),
        ("<msup><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow><mn>2</mn></msup>", "{a+1}^{2}"),
        ("<mroot><mi>x</mi><mn>3</mn></mroot><msqrt><mn>2</mn></msqrt>", r"\sqrt[3]{x}\sqrt{2}"),
        ("<munderover><mo>∑</mo><mi>i</mi><mi>n</mi></munderover>", "∑_{i}^{n}"),
        ("<mover><mi mathvariant=bold>v</mi><mo>→</mo></mover>", r"\overset{→}{\mathbf{v}}"),
        ("<mn>2</mn><mn>3</mn><mi>sin</mi><mo>&af;</mo><mi>x</mi><mi>y</mi>", "2 3 sin xy"),
        ("<mmultiscripts><mi>C</mi><mprescripts/><none/><mn>14</mn></mmultiscripts>", "{}^{14}C"),
        ("<mfenced open=[><mi>a</mi><mi>b</mi></mfenced><mphantom><mi>c</mi></mphantom>", "[a,b)"),
        (
            "<mtable><mtr><mtd>1</mtd><mtd/></mtr><mtr><mtd>3</mtd><mtd>4</mtd></mtr></mtable>",
            r"\begin{matrix} 1 & \\ 3 & 4 \end{matrix}",
        ),
        ("<m:msub><m:mi>a</m:mi><m:mtext>top</m:mtext></m:msub>", r"a_{\text{top}}"),
        ("<apply><power/><ci>x</ci><cn>2</cn></apply>", "power(x, 2)"),
        ("<msup><mi>a</mi><mi>b</mi><mi>c</mi></msup>", "abc"),
        ("<semantics><mi>a</mi><annotation encoding=text/plain>b</annotation></semantics>", "a"),
    ] {
        assert_eq!(markdown(&format!("<p>Is <math>{mathml}</math>.")), format!("Is ${tex}$."));
    }
}

#[test]
fn a_formula_that_a_page_holds_twice_is_written_once() {
    let math = |tex| {
        format!(
            "<math><semantics><mi>x</mi><annotation encoding=application/x-tex>{tex}</annotation>\
             </semantics></math>"
        )
    };
    let katex = "<span class=katex-html><span><span>x</span>2</span></span>";
    let wikipedia = "<img class='mwe-math-fallback-image-inline skin-invert' alt=x2 src=/x>";
    let drawn = "<mjx-math><mjx-msup><mjx-mi><mjx-c class=mjx-c78></mjx-c></mjx-mi><mjx-script>\
        <mjx-mn><mjx-c>2</mjx-c></mjx-mn></mjx-script></mjx-msup></mjx-math>";
    for html in [
        format!("<span><span class=katex-mathml>{}</span>{katex}</span>", math("x^{2}")),
        format!("<span>{}</span>{wikipedia}", math(r"{\displaystyle x^{2}}")),
        math("x^%\n{2}"),
        format!("<mjx-container>{drawn}</mjx-container>"),
        format!(
            "<mjx-container><mjx-math>?</mjx-math><mjx-assistive-mml>{}</mjx-assistive-mml>\
             </mjx-container>",
            math("x^{2}")
        ),
        "<mjx-container><svg><g data-mml-node=math data-latex=x^{2}></g></svg></mjx-container>"
            .into(),
        "<script type=math/tex>x^{2}</script>".into(),
    ] {
        assert_eq!(markdown(&format!("a {html} b")), "a $x^{2}$ b", "{html}");
    }
    check(&[
        (katex, "x2"),
        (&format!("<span hidden>{}</span>{katex}", math("x^{2}")), "x2"),
        (
            "<mjx-container><mjx-frac atop=true><mjx-num>n</mjx-num><mjx-dbox>k</mjx-container>",
            r"${n \atop k}$",
        ),
        (
            "<script type='math/tex; mode=display'>a<b</script> <script type=math/tex>c</script>",
            "$$a<b$$ $c$",
        ),
    ]);
}

#[test]
fn a_broken_formula_costs_nothing_around_it() {
    check(&[
        ("<p><math><mi>a</p><h1>b</h1>", "$a$\n\n# b"),
        ("<math></math>a<math/>b<math alttext=c></math><math>d", "ab$c$ $d$"),
        ("<template><math></template>a <code><math></code> b", "a b"),
        ("<nav><math><mi>a</mi></math></nav>b", "b"),
    ]);
    let deep =
        format!("<math>{}deep{}</math>a", "<msqrt>".repeat(30_000), "</msqrt>".repeat(30_000));
    assert!(markdown(&deep).ends_with(&format!("deep{}$a", "}".repeat(64))));
}

#[test]
fn a_page_with_something_to_say_is_not_empty() {
    check(&[
        ("<nav><a href=/>x</a><main>a</main>", "a"),
        ("<div hidden id=S:0><p>a</div><div hidden>x</div>", "a"),
        (
            "<title>T</title><meta http-equiv=Refresh content=\"0; URL='new?a=b'\">",
            "This page only forwards to <https://a.test/docs/new?a=b>.",
        ),
        ("<meta http-equiv=refresh content='9;url=/new'>a", "a"),
    ]);
}

#[test]
fn a_bar_that_mathjax_draws_in_pieces_is_kept() {
    let bar = "<mjx-mo><mjx-stretchy-v class=mjx-c7C><mjx-ext><mjx-c></mjx-c></mjx-ext>\
        <mjx-mark></mjx-mark></mjx-stretchy-v></mjx-mo>";
    let html = format!("<mjx-container>{bar}<mjx-mi>x</mjx-mi>{bar}</mjx-container>");
    assert_eq!(markdown(&html), "$|x|$");
}
