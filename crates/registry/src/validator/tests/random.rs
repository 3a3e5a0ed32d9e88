//! Random schemas and values. They draw on so few names and numbers that rules often bite.

use fastrand::Rng;
use serde_json::{Map, Value, json};

pub(super) const DRAFTS: [&str; 5] = [
    "http://json-schema.org/draft-04/schema#",
    "http://json-schema.org/draft-06/schema#",
    "http://json-schema.org/draft-07/schema#",
    "https://json-schema.org/draft/2019-09/schema",
    "https://json-schema.org/draft/2020-12/schema",
];
const NAMES: [&str; 5] = ["a", "b", "ab", "é/~", "type"];
const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];
const TEXTS: [&str; 12] =
    ["", "a", "b", "ab", "é", "😀😀", "٣", "12", "a\n", "e30=", "7B7D", "string"];
const PATTERNS: [&str; 9] =
    ["^a", "b$", r"^\d+$", r"^\w*$", "^.$", r"^(?!a)", r"\s", "^.{2,70000}$", r"\p{L}"];
const NUMBERS: &str = "[0, -0.0, 1, 1.0, 2, 3, -1, 6, 0.5, 1.5, 0.1, 0.3, 0.01, 19.99, 1e-8, 1e308,
    9007199254740992.0, 9007199254740993, 18446744073709551615, -9223372036854775808]";
const KEYWORDS: &str = "type type type enum const minimum maximum exclusiveMinimum exclusiveMaximum
    multipleOf minLength maxLength minItems maxItems minProperties maxProperties minContains
    maxContains pattern format contentEncoding contentMediaType uniqueItems required properties
    properties patternProperties additionalProperties propertyNames dependencies dependentRequired
    dependentSchemas items items prefixItems additionalItems contains allOf anyOf oneOf not if if then
    else unevaluatedProperties unevaluatedItems $ref $ref $dynamicRef $recursiveRef title";

pub(super) struct Random {
    rng: Rng,
    draft: usize,
    /// One keyword in so many gets a value of any kind.
    malformed_one_in: u32,
    /// How many of the definitions a reference may name. Each names only earlier ones, unless the
    /// value has been entered on the way: what a loop on one value means is not defined.
    definitions: usize,
    is_inside: bool,
}

impl Random {
    pub(super) fn new(seed: u64, malformed_one_in: u32) -> Self {
        let mut rng = Rng::with_seed(seed);
        let draft = rng.usize(..DRAFTS.len());
        Self { rng, draft, malformed_one_in, definitions: 0, is_inside: false }
    }

    pub(super) fn value(&mut self, depth: u32) -> Value {
        match self.rng.u32(..if depth == 0 { 6 } else { 12 }) {
            0 => Value::Null,
            1 => self.rng.bool().into(),
            2 | 3 => self.number(),
            4 | 5 => self.pick(&TEXTS).into(),
            6..9 => self.some(0, |random| random.value(depth - 1)),
            _ => self.named(&NAMES, |random| random.value(depth - 1)),
        }
    }

    /// Its definitions are reached by pointer, by anchor and by URI, and one is a resource.
    pub(super) fn document(&mut self) -> Value {
        let id = if self.draft == 0 { "id" } else { "$id" };
        let mut definitions = Map::new();
        for index in 0..3 {
            self.definitions = index;
            let mut definition = json!({"allOf": [self.schema(1)]});
            match index {
                0 if self.draft < 3 => definition[id] = "#first".into(),
                0 => definition["$anchor"] = "first".into(),
                1 => definition[id] = "/folder/second.json".into(),
                _ => {}
            }
            definitions.insert(index.to_string(), definition);
        }
        self.definitions = definitions.len();
        let mut root = json!({"allOf": [self.schema(3)], "definitions": definitions});
        root["$schema"] = DRAFTS[self.draft].into();
        root[id] = "https://example.test/root.json".into();
        for resource in ["", "/definitions/1"] {
            let resource = root.pointer_mut(resource).unwrap();
            match self.draft {
                3 => resource["$recursiveAnchor"] = self.rng.bool().into(),
                4 => resource[self.pick(&["$dynamicAnchor", "$anchor"])] = "node".into(),
                _ => {}
            }
        }
        root
    }

    fn schema(&mut self, depth: u32) -> Value {
        if self.draft > 0 && self.rng.u32(..8) == 0 {
            return self.rng.bool().into();
        }
        let keywords: Vec<_> = KEYWORDS.split_whitespace().collect();
        let mut schema = json!({});
        for _ in 0..self.rng.u32(1..=2 + depth) {
            let keyword = self.pick(&keywords);
            let is_reference = keyword.starts_with('$');
            if !is_reference && self.rng.u32(..self.malformed_one_in) == 0 {
                schema[keyword] = self.value(1);
            } else if let Some(value) = self.simple(keyword) {
                schema[keyword] = value;
            } else if !is_reference && depth > 0 {
                schema[keyword] = self.applicator(keyword, depth - 1);
            }
            // These do nothing alone.
            let partner = match keyword {
                "if" => self.pick(&["then", "else"]),
                "minContains" | "maxContains" => "contains",
                "additionalItems" => "items",
                "unevaluatedProperties" => self.pick(&["properties", "anyOf", "allOf"]),
                _ => continue,
            };
            if depth > 0 {
                schema[partner] = self.applicator(partner, depth - 1);
            }
        }
        schema
    }

    /// The value of a keyword that has no subschema.
    fn simple(&mut self, keyword: &str) -> Option<Value> {
        Some(match keyword {
            "type" if self.rng.bool() => self.pick(&TYPES).into(),
            "type" => self.distinct(&TYPES),
            "enum" => self.some(1, |random| random.value(1)),
            "const" => self.value(1),
            "exclusiveMinimum" | "exclusiveMaximum" if self.draft == 0 => self.rng.bool().into(),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => self.number(),
            "multipleOf" => self.number(),
            _ if keyword.starts_with("min") || keyword.starts_with("max") => {
                self.rng.u32(..4).into()
            }
            "pattern" => self.pick(&PATTERNS).into(),
            "format" => self.pick(&["email", "date", "regex", "uri", "other"]).into(),
            "contentEncoding" => self.pick(&["base64", "base16", "base32", "7bit"]).into(),
            "contentMediaType" => self.pick(&["application/json", "text/plain"]).into(),
            "title" => self.pick(&TEXTS).into(),
            "uniqueItems" => self.rng.bool().into(),
            "required" => self.distinct(&NAMES),
            "dependentRequired" => self.named(&NAMES, |random| random.distinct(&NAMES)),
            "$recursiveRef" if self.is_inside => "#".into(),
            "$dynamicRef" if self.is_inside && self.draft == 4 => "#node".into(),
            "$ref" if self.rng.u32(..20) == 0 => DRAFTS[self.draft].into(),
            "$ref" => {
                let targets =
                    ["/root.json#first", "/folder/second.json", "/root.json#/definitions/2"];
                match self.rng.usize(..=targets.len()) {
                    index if index < self.definitions => targets[index].into(),
                    _ if self.is_inside => self.pick(&["#", "/root.json"]).into(),
                    _ => return None,
                }
            }
            _ => return None,
        })
    }

    fn applicator(&mut self, keyword: &str, depth: u32) -> Value {
        let was_inside = self.is_inside;
        let in_place = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
        self.is_inside |= !in_place.contains(&keyword) && !keyword.starts_with("dependen");
        let schema = |random: &mut Self| random.schema(depth);
        let value =
            match keyword {
                "dependencies" if self.rng.bool() => self.named(&NAMES, |r| r.distinct(&NAMES)),
                "properties" | "dependencies" | "dependentSchemas" => self.named(&NAMES, schema),
                "patternProperties" => self.named(&PATTERNS, schema),
                "items" if self.draft < 4 && self.rng.bool() => self.some(1, schema),
                "allOf" | "anyOf" | "oneOf" | "prefixItems" => self.some(1, schema),
                _ if keyword.starts_with("add") || keyword.starts_with("uneval") => {
                    if self.rng.bool() { false.into() } else { schema(self) }
                }
                _ => schema(self),
            };
        self.is_inside = was_inside;
        value
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.rng.usize(..choices.len())]
    }

    fn number(&mut self) -> Value {
        let numbers: Vec<_> = NUMBERS.trim_matches(['[', ']']).split(',').collect();
        self.pick(&numbers).parse().unwrap()
    }

    fn distinct(&mut self, choices: &[&str]) -> Value {
        let count = self.rng.usize(1..=3);
        self.rng.choose_multiple(choices.iter().copied(), count).into()
    }

    fn some(&mut self, at_least: u32, make: impl Fn(&mut Self) -> Value) -> Value {
        (0..self.rng.u32(at_least..=3)).map(|_| make(self)).collect()
    }

    fn named(&mut self, names: &[&str], make: impl Fn(&mut Self) -> Value) -> Value {
        (0..self.rng.u32(..=3)).map(|_| (self.pick(names), make(self))).collect()
    }
}
