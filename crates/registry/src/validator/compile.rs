//! Finds each subschema that a check can reach, following references, and gives it a node.

use std::collections::{BTreeSet, HashMap};

use referencing::{Draft, Registry, Resolved, Resolver};
use serde_json::Value;
use toolyard_core::support::clip_bytes;

use super::assertion::{Assertion, excerpt};
use super::keywords::Keywords;
use super::rule::{Anchors, Node, NodeId, Rule};
use super::{Pattern, Validator};
use crate::schema::Types;

/// What references are relative to in a schema that has no `$id`.
const DEFAULT_BASE: &str = "json-schema:///";

#[derive(Clone, Copy)]
pub(super) struct Options {
    pub(super) read_pattern: fn(&str) -> Result<Pattern, String>,
    /// For the meta-schemas of drafts 4 to 7, which say by `format` what a pattern or a URI is.
    pub(super) checks_formats: bool,
}

/// A subschema, with what is needed to read it.
#[derive(Clone)]
pub(super) struct Place<'r> {
    pub(super) schema: &'r Value,
    pub(super) resolver: Resolver<'r>,
    pub(super) draft: Draft,
}

impl<'r> From<Resolved<'r>> for Place<'r> {
    fn from(resolved: Resolved<'r>) -> Self {
        let (schema, resolver, draft) = resolved.into_inner();
        Self { schema, resolver, draft }
    }
}

pub(super) struct Compiler<'r> {
    pub(super) options: Options,
    /// Each node's subschema. They are compiled in turn, so a long chain of references needs no stack.
    places: Vec<Place<'r>>,
    /// By the address of the subschema, and the URI of its resource.
    ids: HashMap<(*const Value, String), NodeId>,
    anchors: Vec<Anchors>,
    /// By the URI of a resource, its place in `anchors`.
    resources: HashMap<String, Option<usize>>,
    /// The names that a dynamic anchor may have.
    anchor_names: BTreeSet<&'r str>,
}

pub(super) fn compile(schema: &Value, options: Options) -> Result<Validator, String> {
    let draft = Draft::default().detect(schema);
    let resource = draft.create_resource_ref(schema);
    let id = resource.id().unwrap_or(DEFAULT_BASE);
    let mut base = referencing::uri::from_str(id).map_err(describe)?;
    // The registry's default retriever refuses every URI, so nothing is fetched.
    let registry = Registry::new()
        .add(base.as_str(), resource)
        .map_err(describe)?
        .draft(draft)
        .retrieve_known_draft_meta_schemas(true)
        .prepare()
        .map_err(describe)?;
    if !registry.contains_resource(base.as_str()) {
        base.set_fragment(None);
    }
    let mut compiler = Compiler {
        options,
        places: Vec::new(),
        ids: HashMap::new(),
        anchors: Vec::new(),
        resources: HashMap::new(),
        // The first is the one in the meta-schema, to which any schema may refer.
        anchor_names: BTreeSet::from(["meta", ""]),
    };
    find_anchor_names(schema, &mut compiler.anchor_names);
    compiler.id_of(Place { schema, resolver: registry.resolver(base), draft });
    let mut nodes = Vec::new();
    while let Some(place) = compiler.places.get(nodes.len()).cloned() {
        nodes.push(compiler.node(&place)?);
    }
    Ok(Validator { nodes, anchors: compiler.anchors })
}

pub(super) fn describe(error: referencing::Error) -> String {
    match error {
        referencing::Error::Unretrievable { uri, .. } => {
            format!("it refers to {}, and no other document is fetched", clip_bytes(&uri, 150))
        }
        other => clip_bytes(&other.to_string(), 200),
    }
}

fn find_anchor_names<'r>(value: &'r Value, names: &mut BTreeSet<&'r str>) {
    match value {
        Value::Object(fields) => {
            names.extend(value["$dynamicAnchor"].as_str());
            fields.values().for_each(|field| find_anchor_names(field, names));
        }
        Value::Array(items) => items.iter().for_each(|item| find_anchor_names(item, names)),
        _ => {}
    }
}

/// The empty name stands for `$recursiveAnchor`.
pub(super) fn is_dynamic_anchor(schema: &Value, name: &str) -> bool {
    if name.is_empty() {
        schema["$recursiveAnchor"] == true
    } else {
        schema["$dynamicAnchor"] == name
    }
}

impl<'r> Compiler<'r> {
    /// The node that a subschema has, or will have when its turn comes.
    pub(super) fn id_of(&mut self, place: Place<'r>) -> NodeId {
        let key = (std::ptr::from_ref(place.schema), place.resolver.base_uri().to_string());
        *self.ids.entry(key).or_insert_with(|| {
            self.places.push(place);
            self.places.len() - 1
        })
    }

    fn node(&mut self, place: &Place<'r>) -> Result<Node, String> {
        let rules = match place.schema {
            Value::Bool(true) => Vec::new(),
            Value::Bool(false) => vec![Rule::Assert(Assertion::Never)],
            Value::Object(fields) => Keywords::read(self, place, fields)?,
            other => return Err(format!("{} is not a schema", excerpt(other))),
        };
        let has_unevaluated =
            matches!(rules.last(), Some(Rule::UnevaluatedFields(_) | Rule::UnevaluatedItems(_)));
        let sure_types = match rules[..] {
            [] => Types::ANY,
            [Rule::Assert(Assertion::Type { types, .. })] => types,
            _ => Types::NONE,
        };
        Ok(Node { rules, sure_types, anchors: self.anchors_of(&place.resolver)?, has_unevaluated })
    }

    fn anchors_of(&mut self, resolver: &Resolver<'r>) -> Result<Option<usize>, String> {
        let uri = resolver.base_uri();
        if let Some(&known) = self.resources.get(uri.as_str()) {
            return Ok(known);
        }
        let mut found = Vec::new();
        for &name in &self.anchor_names {
            if let Ok(target) = resolver.lookup(&format!("#{name}"))
                && is_dynamic_anchor(target.contents(), name)
            {
                found.push((name, Place::from(target)));
            }
        }
        let mut anchors = Anchors::new();
        for (name, place) in found {
            anchors.push((name.to_owned(), self.id_of(place)));
        }
        let index = (!anchors.is_empty()).then_some(self.anchors.len());
        self.anchors.push(anchors);
        self.resources.insert(uri.to_string(), index);
        Ok(index)
    }
}
