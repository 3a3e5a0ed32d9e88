//! What is known about the shell at one point of the line. Cloning it is cheap.

use std::rc::Rc;

use crate::value::{Base, Shape, Value};
use crate::{Anchor, Location, variables};

const MOST_NAMES: usize = 32;
const LONGEST_VALUE: usize = 1024;
const MOST_DIRECTORIES: usize = 8;
const LONGEST_DIRECTORY: usize = 512;

static START: [Location; 1] = [Location::at(Anchor::Start)];

type Variable = (Rc<str>, Rc<Value<'static>>);

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct State {
    /// The variables that the line has set, in order of name.
    variables: Option<Rc<Vec<Variable>>>,
    /// Something may have set any variable, or changed what setting one means.
    is_untracked: bool,
    /// The inherited variables that their names do not give away.
    inherited: Option<Rc<[String]>>,
    /// Functions that are surely defined.
    functions: Option<Rc<Vec<Rc<str>>>>,
    /// Where the shell may be; `None` for where it started.
    directories: Option<Rc<[Location]>>,
    /// This is a shell that the line has started.
    pub(crate) is_child: bool,
    pub(crate) has_moved: bool,
    pub(crate) has_exited: bool,
}

impl State {
    /// The state of a new shell that this one starts.
    pub(crate) fn child(&self) -> Self {
        let mut child = Self {
            directories: self.directories.clone(),
            is_untracked: self.is_untracked,
            is_child: true,
            inherited: self.inherited.clone(),
            ..Self::default()
        };
        // Any of them may be exported.
        for (name, _) in self.variables() {
            child.set(name, &Value::unknown());
        }
        child
    }

    /// The state for code that runs at some other time.
    pub(crate) fn unknown() -> Self {
        Self {
            is_untracked: true,
            directories: Some(Rc::new([Location::UNKNOWN])),
            ..Self::default()
        }
    }

    pub(crate) fn inherit(&mut self, names: &[String]) {
        let unusual = names.iter().filter(|name| !variables::may_be_inherited(name));
        let unusual: Rc<[String]> = unusual.cloned().collect();
        self.inherited = (!unusual.is_empty()).then_some(unusual);
    }

    /// Whether the line may find the variable already set.
    pub(crate) fn may_inherit(&self, name: &str) -> bool {
        let is_listed = |names: &Rc<[String]>| names.iter().any(|each| each == name);
        variables::may_be_inherited(name) || self.inherited.as_ref().is_some_and(is_listed)
    }

    fn variables(&self) -> &[Variable] {
        self.variables.as_ref().map_or(&[], |variables| variables)
    }

    /// `None` if the line has not set it, or if nothing is tracked.
    pub(crate) fn get(&self, name: &str) -> Option<&Value<'static>> {
        self.variables().iter().find(|(known, _)| **known == *name).map(|(_, value)| &**value)
    }

    /// Whether the variable surely still is as the line found it.
    pub(crate) fn is_untouched(&self, name: &str) -> bool {
        !self.is_untracked && self.get(name).is_none()
    }

    pub(crate) fn set(&mut self, name: &str, value: &Value<'_>) {
        if self.is_untracked || (self.variables().len() >= MOST_NAMES && self.get(name).is_none()) {
            return self.forget_variables();
        }
        let value = Rc::new(if value.text.len() > LONGEST_VALUE {
            Value::unknown()
        } else {
            value.detached()
        });
        let variables = Rc::make_mut(self.variables.get_or_insert_default());
        match variables.binary_search_by(|(known, _)| (**known).cmp(name)) {
            Ok(index) => variables[index].1 = value,
            Err(index) => variables.insert(index, (name.into(), value)),
        }
    }

    pub(crate) fn forget_variables(&mut self) {
        self.variables = None;
        self.is_untracked = true;
    }

    fn functions(&self) -> &[Rc<str>] {
        self.functions.as_ref().map_or(&[], |functions| functions)
    }

    pub(crate) fn has_function(&self, name: &str) -> bool {
        self.functions().iter().any(|known| **known == *name)
    }

    pub(crate) fn define_function(&mut self, name: &str) {
        if self.functions().len() < MOST_NAMES && !self.has_function(name) {
            Rc::make_mut(self.functions.get_or_insert_default()).push(name.into());
        }
    }

    pub(crate) fn forget_functions(&mut self) {
        self.functions = None;
    }

    pub(crate) fn directories(&self) -> &[Location] {
        self.directories.as_deref().unwrap_or(&START)
    }

    pub(crate) fn move_to(&mut self, directories: Vec<Location>) {
        self.set_directories(directories);
        self.has_moved = true;
        // A glob's matches were found in the old directory.
        for (name, value) in self.variables().to_vec() {
            if value.shape == Shape::Pattern {
                self.set(&name, &value.tree());
            }
        }
    }

    fn set_directories(&mut self, directories: Vec<Location>) {
        let mut distinct = Vec::with_capacity(directories.len());
        for directory in directories {
            if !distinct.contains(&directory) {
                distinct.push(directory);
            }
        }
        let is_lost = |place: &Location| {
            place.anchor == Anchor::Unknown || place.path.len() > LONGEST_DIRECTORY
        };
        if distinct.len() > MOST_DIRECTORIES || distinct.iter().any(is_lost) {
            distinct = vec![Location::UNKNOWN];
        }
        distinct.sort_by(|a, b| (a.anchor as u8, &a.path).cmp(&(b.anchor as u8, &b.path)));
        self.directories = (distinct != START).then(|| distinct.into());
    }

    /// The value of `$PWD`.
    pub(crate) fn working_directory(&self) -> Value<'static> {
        let [directory] = self.directories() else { return Value::new(Shape::Open, "/") };
        // The shell folds `..` away, and what is left could be any directory, even `/dev`.
        if directory.path.split('/').any(|name| name == "..") {
            return Value::new(Shape::Open, "/");
        }
        let base = match directory.anchor {
            Anchor::Start => Base::Start,
            Anchor::Home => Base::Home,
            Anchor::Root => return Value::exact(format!("/{}", directory.path)),
            Anchor::Unknown => return Value::new(Shape::Open, "/"),
        };
        let text =
            if directory.path.is_empty() { String::new() } else { format!("/{}", directory.path) };
        Value { base, ..Value::exact(text) }
    }

    /// Keeps what is true of both states.
    pub(crate) fn join(&mut self, other: &Self) {
        let has_moved = self.has_moved || other.has_moved;
        if self.has_exited && !other.has_exited {
            self.clone_from(other);
        } else if self.has_exited == other.has_exited {
            if self.directories != other.directories {
                self.set_directories([self.directories(), other.directories()].concat());
            }
            if self.functions != other.functions {
                let common = self.functions().iter().filter(|name| other.has_function(name));
                self.functions = Some(Rc::new(common.cloned().collect()));
            }
            self.join_variables(other);
        }
        self.has_moved = has_moved;
    }

    fn join_variables(&mut self, other: &Self) {
        if other.is_untracked {
            self.forget_variables();
        }
        if self.is_untracked || self.variables == other.variables {
            return;
        }
        let ours = self.clone();
        for (name, _) in ours.variables().iter().chain(other.variables()) {
            let left = ours.get(name);
            let right = other.get(name);
            if left != right {
                // An unset variable is empty, as a number may be.
                let is_numeric = [left, right]
                    .into_iter()
                    .all(|value| value.map_or(!ours.may_inherit(name), Value::is_numeric));
                let joined = if is_numeric {
                    Value { many: true, ..Value::number() }
                } else {
                    Value::unknown()
                };
                if self.get(name) != Some(&joined) {
                    self.set(name, &joined);
                }
            }
        }
    }
}

/// Adds a state to those from which control may arrive somewhere.
pub(crate) fn join_into(arrivals: &mut Option<State>, state: &State) {
    match arrivals {
        Some(joined) => joined.join(state),
        None => *arrivals = Some(state.clone()),
    }
}
