//! A `cudnnBackendDescriptor_t`: a kind, and the attributes that have been set.

use std::sync::Arc;

use stand_in_library::{Error, Result};

use crate::names::{BAD_PARAM, BAD_PARAM_ATTRIBUTE_TYPE, BAD_PARAM_NOT_FINALIZED, Element, Kind};

#[derive(Clone)]
pub struct Descriptor {
    pub kind: Kind,
    pub is_finalized: bool,
    /// In the order that they were set.
    pub attributes: Vec<Attribute>,
}

#[derive(Clone)]
pub struct Attribute {
    pub name: u32,
    pub element: Element,
    pub values: Values,
}

#[derive(Clone)]
pub enum Values {
    /// Also enumerators, handles and pointers.
    Integers(Vec<i64>),
    Reals(Vec<f64>),
    Descriptors(Vec<Arc<Descriptor>>),
}

impl Values {
    pub fn len(&self) -> usize {
        match self {
            Self::Integers(values) => values.len(),
            Self::Reals(values) => values.len(),
            Self::Descriptors(values) => values.len(),
        }
    }
}

impl Descriptor {
    pub fn new(kind: Kind) -> Self {
        Self { kind, is_finalized: false, attributes: Vec::new() }
    }

    pub fn set(&mut self, attribute: Attribute) -> Result {
        let Attribute { name, element, .. } = attribute;
        match self.kind.accepts(name) {
            _ if self.is_finalized => Err(self.problem(name, "cannot be set once it is finalized")),
            [] => Err(self.problem(name, "cannot be set on the stand-in")),
            types if !types.contains(&element) => Err(BAD_PARAM_ATTRIBUTE_TYPE
                .because(format!("attribute {name} takes {types:?}, not {element:?}"))),
            _ => {
                self.attributes.retain(|earlier| earlier.name != name);
                self.attributes.push(attribute);
                Ok(())
            }
        }
    }

    pub fn check_finalized(&self) -> Result {
        match self.is_finalized {
            true => Ok(()),
            false => Err(BAD_PARAM_NOT_FINALIZED.because(format!("the {:?} is not finalized", self.kind))),
        }
    }

    pub fn check_kind(&self, kind: Kind) -> Result<&Self> {
        match self.kind == kind {
            true => Ok(self),
            false => {
                Err(BAD_PARAM.because(format!("expected a descriptor of {kind:?}, not of {:?}", self.kind)))
            }
        }
    }

    pub fn find(&self, name: u32) -> Option<&Values> {
        self.attributes.iter().find(|attribute| attribute.name == name).map(|attribute| &attribute.values)
    }

    pub fn list(&self, name: u32) -> Result<&[i64]> {
        match self.find(name) {
            Some(Values::Integers(values)) => Ok(values),
            _ => Err(self.problem(name, "is not set")),
        }
    }

    pub fn integer(&self, name: u32) -> Result<i64> {
        match self.list(name)? {
            &[value] => Ok(value),
            _ => Err(self.problem(name, "needs one value")),
        }
    }

    /// `N` numbers, of which none is below `least`.
    pub fn sizes<const N: usize>(&self, name: u32, least: usize) -> Result<[usize; N]> {
        let sizes =
            self.list(name)?.iter().map(|&size| usize::try_from(size).ok().filter(|&size| size >= least));
        (sizes.collect::<Option<Vec<_>>>().and_then(|sizes| sizes.try_into().ok()))
            .ok_or_else(|| self.problem(name, &format!("needs {N} values of at least {least}")))
    }

    pub fn real(&self, name: u32) -> Result<f64> {
        match self.find(name) {
            Some(Values::Reals(values)) if values.len() == 1 => Ok(values[0]),
            _ => Err(self.problem(name, "needs one value")),
        }
    }

    pub fn child(&self, name: u32) -> Result<&Arc<Self>> {
        match self.find(name) {
            Some(Values::Descriptors(children)) if children.len() == 1 => Ok(&children[0]),
            _ => Err(self.problem(name, "needs one descriptor")),
        }
    }

    pub fn problem(&self, name: u32, problem: &str) -> Error {
        BAD_PARAM.because(format!("attribute {name} of the {:?} {problem}", self.kind))
    }
}
