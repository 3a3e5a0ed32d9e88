//! Turns the keywords of one subschema into rules, as its draft defines them.

use referencing::{Draft, Uri, UriRef};
use serde_json::{Map, Number, Value};

use super::assertion::{Assertion, Counted, excerpt};
use super::compile::{Compiler, Place, describe, is_dynamic_anchor};
use super::content::Content;
use super::rule::{Contains, Fields, NodeId, Rule, by_length};
use super::{Pattern, order};
use crate::schema::Types;

pub(super) struct Keywords<'c, 'r> {
    compiler: &'c mut Compiler<'r>,
    place: &'c Place<'r>,
    fields: &'r Map<String, Value>,
    rules: Vec<Rule>,
}

type Read<T = ()> = Result<T, String>;

impl<'c, 'r> Keywords<'c, 'r> {
    /// The cheap rules come first, and those for unevaluated members last.
    pub(super) fn read(
        compiler: &'c mut Compiler<'r>,
        place: &'c Place<'r>,
        fields: &'r Map<String, Value>,
    ) -> Read<Vec<Rule>> {
        let mut keywords = Self { compiler, place, fields, rules: Vec::new() };
        // Up to draft 7, whatever stands beside a reference is ignored.
        if place.draft <= Draft::Draft7 && fields.contains_key("$ref") {
            keywords.references()?;
            return Ok(keywords.rules);
        }
        keywords.types_and_values()?;
        keywords.numbers()?;
        keywords.counts()?;
        keywords.strings()?;
        keywords.objects()?;
        keywords.dependencies()?;
        keywords.arrays()?;
        keywords.combinations()?;
        keywords.references()?;
        keywords.unevaluated()?;
        Ok(keywords.rules)
    }

    fn types_and_values(&mut self) -> Read {
        if let Some(types) = self.typed("type", "one or more names of types", Types::listed)? {
            let takes_whole_floats = self.place.draft > Draft::Draft4;
            self.assert(Assertion::Type { types, takes_whole_floats });
        }
        if let Some(only) = self.get("const") {
            self.assert(Assertion::Constant(only.clone()));
        }
        if let Some(choices) = self.typed("enum", "an array", Value::as_array)? {
            let mut choices = choices.clone();
            choices.sort_unstable_by(order::of_values);
            self.assert(Assertion::Enum(choices));
        }
        Ok(())
    }

    fn numbers(&mut self) -> Read {
        self.bound("minimum", Assertion::Minimum, "exclusiveMinimum", Assertion::ExclusiveMinimum)?;
        self.bound("maximum", Assertion::Maximum, "exclusiveMaximum", Assertion::ExclusiveMaximum)?;
        let positive = |value: &'r Value| value.as_number().filter(|n| n.as_f64() > Some(0.0));
        if let Some(divisor) = self.typed("multipleOf", "a number above zero", positive)? {
            self.assert(Assertion::MultipleOf(divisor.clone()));
        }
        Ok(())
    }

    fn bound(
        &mut self,
        keyword: &str,
        mut assertion: fn(Number) -> Assertion,
        exclusive_keyword: &str,
        exclusive_assertion: fn(Number) -> Assertion,
    ) -> Read {
        // In draft 4 the exclusive keyword is a flag, which changes the other one's meaning.
        if self.place.draft == Draft::Draft4 {
            if self.get(exclusive_keyword) == Some(&Value::Bool(true)) {
                assertion = exclusive_assertion;
            }
        } else if let Some(limit) = self.typed(exclusive_keyword, "a number", Value::as_number)? {
            self.assert(exclusive_assertion(limit.clone()));
        }
        if let Some(limit) = self.typed(keyword, "a number", Value::as_number)? {
            self.assert(assertion(limit.clone()));
        }
        Ok(())
    }

    fn counts(&mut self) -> Read {
        for (least, most, counted) in [
            ("minLength", "maxLength", Counted::Characters),
            ("minItems", "maxItems", Counted::Items),
            ("minProperties", "maxProperties", Counted::Fields),
        ] {
            if let Some(limit) = self.count(least)? {
                self.assert(Assertion::AtLeast(limit, counted));
            }
            if let Some(limit) = self.count(most)? {
                self.assert(Assertion::AtMost(limit, counted));
            }
        }
        Ok(())
    }

    fn strings(&mut self) -> Read {
        if let Some(source) = self.text("pattern")? {
            let pattern = (self.compiler.options.read_pattern)(source)?;
            self.assert(Assertion::Pattern(pattern));
        }
        if let Some(format) = self.text("format")?.and_then(meta_schema_format)
            && self.compiler.options.checks_formats
        {
            self.assert(format);
        }
        if self.place.draft == Draft::Draft7
            && let Some(content) =
                Content::new(self.text("contentEncoding")?, self.text("contentMediaType")?)
        {
            self.assert(Assertion::Content(content));
        }
        Ok(())
    }

    fn objects(&mut self) -> Read {
        if let Some(names) = self.typed("required", "an array of strings", strings)? {
            self.rules.push(Rule::Required(names));
        }
        let mut fields = Fields { others: self.one("additionalProperties")?, ..Fields::default() };
        for (name, schema) in self.object("properties")?.into_iter().flatten() {
            fields.named.push((name.clone(), self.subschema(schema)?));
        }
        fields.named.sort_unstable_by(|left, right| by_length(&left.0, &right.0));
        for (source, schema) in self.object("patternProperties")?.into_iter().flatten() {
            fields.patterned.push((Pattern::javascript(source)?, self.subschema(schema)?));
        }
        if !fields.named.is_empty() || !fields.patterned.is_empty() || fields.others.is_some() {
            self.rules.push(Rule::Fields(fields));
        }
        if let Some(schema) = self.one_if_schema("propertyNames")? {
            self.rules.push(Rule::FieldNames(schema));
        }
        Ok(())
    }

    fn dependencies(&mut self) -> Read {
        // Draft 2019-09 split the first of these into the others, but schemas still use it.
        for keyword in ["dependencies", "dependentRequired", "dependentSchemas"] {
            for (name, needs) in self.object(keyword)?.into_iter().flatten() {
                let rule = match strings(needs) {
                    Some(names) if keyword != "dependentSchemas" => Rule::Required(names),
                    None if keyword == "dependentRequired" => {
                        return Err(malformed(keyword, "an array of strings for each name", needs));
                    }
                    _ => Rule::AllOf(vec![self.subschema(needs)?]),
                };
                self.rules.push(Rule::IfPresent(name.clone(), Box::new(rule)));
            }
        }
        Ok(())
    }

    fn arrays(&mut self) -> Read {
        if self.get("uniqueItems") == Some(&Value::Bool(true)) {
            self.assert(Assertion::UniqueItems);
        }
        let mut first = self.list("prefixItems")?.unwrap_or_default();
        let rest = if self.get("items").is_some_and(Value::is_array) {
            first = self.list("items")?.unwrap_or_default();
            self.one("additionalItems")?
        } else {
            self.one_if_schema("items")?
        };
        if !first.is_empty() || rest.is_some() {
            self.rules.push(Rule::Items { first, rest });
        }
        if let Some(wanted) = self.get("contains") {
            let contains = Contains {
                schema: self.subschema(wanted)?,
                text: excerpt(wanted),
                at_least: self.count("minContains")?.unwrap_or(1),
                at_most: self.count("maxContains")?.unwrap_or(u64::MAX),
                evaluates: self.place.draft >= Draft::Draft202012,
            };
            self.rules.push(Rule::Contains(contains));
        }
        Ok(())
    }

    fn combinations(&mut self) -> Read {
        if let Some(all) = self.list("allOf")? {
            self.rules.push(Rule::AllOf(all));
        }
        if let Some(choices) = self.list("anyOf")? {
            self.rules.push(Rule::AnyOf(choices));
        }
        if let Some(choices) = self.list("oneOf")? {
            self.rules.push(Rule::OneOf(choices));
        }
        if let Some(forbidden) = self.get("not") {
            let schema = self.subschema(forbidden)?;
            self.rules.push(Rule::Not(schema, excerpt(forbidden)));
        }
        if let Some(condition) = self.one("if")? {
            let then = self.one("then")?;
            let otherwise = self.one("else")?;
            self.rules.push(Rule::If { condition, then, otherwise });
        }
        Ok(())
    }

    fn references(&mut self) -> Read {
        for keyword in ["$ref", "$dynamicRef", "$recursiveRef"] {
            let Some(reference) = self.text(keyword)? else { continue };
            if reference.is_empty() && keyword != "$recursiveRef" {
                continue;
            }
            let reference = if keyword == "$recursiveRef" { "#" } else { reference };
            let target = self.place.resolver.lookup(reference).map_err(describe)?;
            // A reference is dynamic only if its first target has the matching anchor.
            let name = reference.rsplit_once('#').map_or("", |(_, fragment)| fragment);
            let is_dynamic = keyword != "$ref"
                && name.is_empty() == (keyword == "$recursiveRef")
                && is_dynamic_anchor(target.contents(), name);
            let target = self.compiler.id_of(target.into());
            self.rules.push(if is_dynamic {
                Rule::DynamicReference { name: name.to_owned(), otherwise: target }
            } else {
                Rule::Reference(target)
            });
        }
        Ok(())
    }

    fn unevaluated(&mut self) -> Read {
        if let Some(schema) = self.one("unevaluatedProperties")? {
            self.rules.push(Rule::UnevaluatedFields(schema));
        }
        if let Some(schema) = self.one("unevaluatedItems")? {
            self.rules.push(Rule::UnevaluatedItems(schema));
        }
        Ok(())
    }

    fn assert(&mut self, assertion: Assertion) {
        self.rules.push(Rule::Assert(assertion));
    }

    /// A keyword's value, if the subschema has it and its draft knows it.
    fn get(&self, keyword: &str) -> Option<&'r Value> {
        let value = self.fields.get(keyword)?;
        let draft = self.place.draft;
        let is_known = match keyword {
            "const" | "contains" | "propertyNames" => draft >= Draft::Draft6,
            "if" => draft >= Draft::Draft7,
            "$recursiveRef" => draft == Draft::Draft201909,
            "dependentRequired" | "dependentSchemas" => draft >= Draft::Draft201909,
            "minContains" | "maxContains" => draft >= Draft::Draft201909,
            "unevaluatedItems" | "unevaluatedProperties" => draft >= Draft::Draft201909,
            "$dynamicRef" | "prefixItems" => draft >= Draft::Draft202012,
            _ => true,
        };
        is_known.then_some(value)
    }

    /// A reference can lead where the meta-schema did not look, so a value may still be malformed.
    fn typed<T>(
        &self,
        keyword: &str,
        wanted: &str,
        read: fn(&'r Value) -> Option<T>,
    ) -> Read<Option<T>> {
        let Some(value) = self.get(keyword) else { return Ok(None) };
        match read(value) {
            None => Err(malformed(keyword, wanted, value)),
            found => Ok(found),
        }
    }

    fn text(&self, keyword: &str) -> Read<Option<&'r str>> {
        self.typed(keyword, "a string", Value::as_str)
    }

    fn object(&self, keyword: &str) -> Read<Option<&'r Map<String, Value>>> {
        self.typed(keyword, "an object", Value::as_object)
    }

    fn count(&self, keyword: &str) -> Read<Option<u64>> {
        self.typed(keyword, "a whole number of zero or more", |value| {
            let count = value.as_f64().filter(|count| *count >= 0.0 && count.fract() == 0.0)?;
            Some(count as u64)
        })
    }

    fn one(&mut self, keyword: &str) -> Read<Option<NodeId>> {
        self.get(keyword).map(|schema| self.subschema(schema)).transpose()
    }

    /// For the keywords that are passed over when they hold no schema, as in `"items": "string"`.
    fn one_if_schema(&mut self, keyword: &str) -> Read<Option<NodeId>> {
        let is_schema = self.get(keyword).is_some_and(|it| it.is_object() || it.is_boolean());
        if is_schema { self.one(keyword) } else { Ok(None) }
    }

    fn list(&mut self, keyword: &str) -> Read<Option<Vec<NodeId>>> {
        let Some(schemas) = self.typed(keyword, "an array", Value::as_array)? else {
            return Ok(None);
        };
        let mut ids = Vec::new();
        for schema in schemas {
            ids.push(self.subschema(schema)?);
        }
        Ok(Some(ids))
    }

    fn subschema(&mut self, schema: &'r Value) -> Read<NodeId> {
        let draft = self.place.draft.detect(schema);
        let resource = draft.create_resource_ref(schema);
        let resolver = self.place.resolver.in_subresource(resource).map_err(describe)?;
        Ok(self.compiler.id_of(Place { schema, resolver, draft }))
    }
}

fn malformed(keyword: &str, wanted: &str, value: &Value) -> String {
    format!("`{keyword}` must be {wanted}, not {}", excerpt(value))
}

fn strings(value: &Value) -> Option<Vec<String>> {
    let mut strings = Vec::new();
    for item in value.as_array()? {
        strings.push(item.as_str()?.to_owned());
    }
    Some(strings)
}

/// The formats that the meta-schemas use.
fn meta_schema_format(name: &str) -> Option<Assertion> {
    Some(match name {
        "regex" => Assertion::Format("regex", jsonschema_regex::is_valid_ecma_regex),
        "uri" => Assertion::Format("uri", |text| Uri::parse(text).is_ok()),
        "uri-reference" => Assertion::Format("uri-reference", |text| UriRef::parse(text).is_ok()),
        _ => return None,
    })
}
