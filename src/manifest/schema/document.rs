//! A document as the schema library reads it: the library's own view of JSON text, with every read
//! metered.

use std::{
    borrow::Cow,
    cell::Cell,
    collections::HashMap,
    hash::{BuildHasher, RandomState},
};

use jsonschema::{
    JsonType,
    json::{Array, Json, JsonText, JsonTextNode, Node, NodeIdentity, Object},
};
use jsonschema_value::LazyInstance;
use serde_json::Value;

use super::meter::{Stop, look, stop, tick, tick_for};

/// What one error takes, beside what it quotes.
const ERROR_BYTES: usize = 512;
/// How much larger than its text an array or an object can be as values.
const VALUE_BYTES_PER_BYTE: usize = 64;

thread_local! {
    /// The library matches member names against `patternProperties` with no pause.
    pub static MAX_NAME_BYTES: Cell<usize> = const { Cell::new(usize::MAX) };
    /// The library keeps the errors of all of an `anyOf`'s branches.
    pub static ERROR_BYTES_LEFT: Cell<usize> = const { Cell::new(usize::MAX) };
}

type TextObject<'a> = <JsonTextNode<'a> as Node<'a, JsonText>>::Object;
type TextArray<'a> = <JsonTextNode<'a> as Node<'a, JsonText>>::Array;

pub struct MeteredJson;

/// A value or an array.
#[derive(Clone, Copy)]
pub struct Metered<T>(pub T);

impl<T> Metered<T> {
    #[inline]
    fn read(&self) -> &T {
        tick();
        &self.0
    }
}

impl<'a> Metered<JsonTextNode<'a>> {
    /// For a read that may go through all of the value's text.
    #[inline]
    fn read_whole(&self) -> &JsonTextNode<'a> {
        tick_for(text_bytes(&self.0.lazy_value()));
        &self.0
    }
}

pub struct MeteredObject<'a> {
    object: TextObject<'a>,
    /// Of its text. To find one member, the library may go through all the names in it.
    bytes: usize,
}

impl Json for MeteredJson {
    type Node<'a> = Metered<JsonTextNode<'a>>;
    type PreparedKey = <JsonText as Json>::PreparedKey;
    type StringBuffer = <JsonText as Json>::StringBuffer;

    const KEYS_PER_LOOKUP: usize = JsonText::KEYS_PER_LOOKUP;
    const MEMBERS_PER_PROPERTY: usize = JsonText::MEMBERS_PER_PROPERTY;
    const ACYCLIC: bool = JsonText::ACYCLIC;

    /// It is called while a schema is compiled, which is metered too.
    fn prepare_key(key: &str) -> Self::PreparedKey {
        tick();
        JsonText::prepare_key(key)
    }

    fn with_string_node<T>(
        buffer: &mut Self::StringBuffer,
        string: &str,
        read: impl FnOnce(Self::Node<'_>) -> T,
    ) -> T {
        JsonText::with_string_node(buffer, string, |node| read(Metered(node)))
    }
}

impl<'a> Node<'a, MeteredJson> for Metered<JsonTextNode<'a>> {
    type Object = MeteredObject<'a>;
    type Array = Metered<TextArray<'a>>;
    type Number = <JsonTextNode<'a> as Node<'a, JsonText>>::Number;

    fn as_object(&self) -> Option<Self::Object> {
        let object = self.read().as_object()?;
        let bytes = text_bytes(&self.0.lazy_value());
        Some(MeteredObject { object, bytes })
    }

    fn as_array(&self) -> Option<Self::Array> {
        self.read().as_array().map(Metered)
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        self.read_whole().as_string()
    }

    fn as_number(&self) -> Option<Self::Number> {
        self.read_whole().as_number()
    }

    fn as_boolean(&self) -> Option<bool> {
        self.read().as_boolean()
    }

    fn is_null(&self) -> bool {
        self.read().is_null()
    }

    fn is_number(&self) -> bool {
        self.read().is_number()
    }

    fn json_type(&self) -> JsonType {
        self.read().json_type()
    }

    fn string_length(&self) -> Option<u64> {
        self.read_whole().string_length()
    }

    fn equals_value(&self, expected: &Value) -> bool {
        self.read_whole().equals_value(expected)
    }

    /// The library asks for this, and for `lazy_value`, only to make an error.
    fn to_value(&self) -> Cow<'a, Value> {
        let factor = match self.json_type() {
            JsonType::Array | JsonType::Object => VALUE_BYTES_PER_BYTE,
            _ => 1,
        };
        spend_on_error(factor * text_bytes(&self.0.lazy_value()));
        self.0.to_value()
    }

    fn lazy_value(&self) -> LazyInstance<'a> {
        let value = self.0.lazy_value();
        // An error about an object may list its names.
        let is_object = self.json_type() == JsonType::Object;
        spend_on_error(if is_object { text_bytes(&value) } else { 0 });
        value
    }

    fn identity(&self) -> Option<NodeIdentity> {
        self.read().identity()
    }
}

fn text_bytes(value: &LazyInstance) -> usize {
    match value {
        LazyInstance::Deferred { bytes, .. } => bytes.len(),
        LazyInstance::Ready(_) => 0,
    }
}

fn spend_on_error(bytes: usize) {
    match ERROR_BYTES_LEFT.get().checked_sub(ERROR_BYTES + bytes) {
        Some(left) => ERROR_BYTES_LEFT.set(left),
        None => stop(Stop::TooCostly),
    }
}

pub struct Members<'a>(<TextObject<'a> as Object<'a, JsonText>>::MembersIter);

impl<'a> Iterator for Members<'a> {
    type Item = (Cow<'a, str>, Metered<JsonTextNode<'a>>);

    fn next(&mut self) -> Option<Self::Item> {
        tick();
        let (name, value) = self.0.next()?;
        let limit = MAX_NAME_BYTES.get();
        if name.len() > limit {
            stop(Stop::TooCostly);
        }
        if name.len() > limit / 256 {
            look();
        }
        Some((name, Metered(value)))
    }
}

impl<'a> Object<'a, MeteredJson> for MeteredObject<'a> {
    type Node = Metered<JsonTextNode<'a>>;
    type MemberName = Cow<'a, str>;
    type MembersIter = Members<'a>;

    fn len(&self) -> usize {
        tick();
        self.object.len()
    }

    fn get(&self, key: &String) -> Option<Self::Node> {
        tick_for(self.bytes);
        self.object.get(key).map(Metered)
    }

    fn members(&self) -> Members<'a> {
        tick_for(self.bytes);
        Members(self.object.members())
    }
}

pub struct Elements<'a>(<TextArray<'a> as Array<'a, JsonText>>::ElementsIter);

impl<'a> Iterator for Elements<'a> {
    type Item = Metered<JsonTextNode<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        tick();
        self.0.next().map(Metered)
    }
}

impl<'a> Array<'a, MeteredJson> for Metered<TextArray<'a>> {
    type Node = Metered<JsonTextNode<'a>>;
    type ElementsIter = Elements<'a>;

    fn len(&self) -> usize {
        self.read().len()
    }

    fn elements(&self) -> Elements<'a> {
        Elements(self.read().elements())
    }

    /// The library's own would build every element at once, and with no pause.
    fn is_unique(&self) -> bool {
        let hasher = RandomState::new();
        let mut seen = HashMap::<u64, Vec<Self::Node>>::new();
        self.elements().all(|element| {
            let alike = seen.entry(hash(&hasher, element)).or_default();
            let is_new = !alike.iter().any(|other| are_equal(*other, element));
            alike.push(element);
            is_new
        })
    }
}

/// Equal values have equal hashes, whatever the order of their members or the form of their numbers.
fn hash(hasher: &RandomState, value: Metered<JsonTextNode>) -> u64 {
    let content = if let Some(array) = value.as_array() {
        let add = |sum, element| hasher.hash_one((sum, hash(hasher, element)));
        array.elements().fold(0, add)
    } else if let Some(object) = value.as_object() {
        let of_member = |(name, value)| hasher.hash_one((name, hash(hasher, value)));
        object.members().map(of_member).fold(0, u64::wrapping_add)
    } else if let Some(number) = value.as_number() {
        // Adding zero makes -0 into 0.
        (number.as_f64().unwrap_or_default() + 0.0).to_bits()
    } else {
        hasher.hash_one((value.as_string(), value.as_boolean()))
    };
    hasher.hash_one((value.json_type() as u8, content))
}

fn are_equal(a: Metered<JsonTextNode>, b: Metered<JsonTextNode>) -> bool {
    if let (Some(a), Some(b)) = (a.as_array(), b.as_array()) {
        return a.len() == b.len() && a.elements().zip(b.elements()).all(|(a, b)| are_equal(a, b));
    }
    if let (Some(a), Some(b)) = (a.as_object(), b.as_object()) {
        let b: HashMap<_, _> = b.members().collect();
        let is_in_b = |(name, a)| b.get(&name).is_some_and(|b| are_equal(a, *b));
        return a.len() == b.len() && a.members().all(is_in_b);
    }
    a.json_type() == b.json_type() && a.equals_value(&b.read_whole().to_value())
}
