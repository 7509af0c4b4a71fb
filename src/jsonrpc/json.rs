//! Reading and editing JSON as text, so that whatever is not edited keeps its bytes.
//!
//! Arguments and results named `json` are JSON source. Where a key is repeated the last one counts, as in JavaScript.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// Calls `each(key, value)` with the source of every member of an object, checking the syntax at any depth.
pub(super) fn scan<'a>(json: &'a str, each: impl FnMut(&'a str, &'a str)) -> serde_json::Result<()> {
    struct Members<F>(F);

    impl<'a, F: FnMut(&'a str, &'a str)> Visitor<'a> for Members<F> {
        type Value = ();

        fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
            out.write_str("an object")
        }

        fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<(), M::Error> {
            while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
                self.0(key.get(), value.get());
            }
            Ok(())
        }
    }

    let mut reader = serde_json::Deserializer::from_str(json);
    reader.deserialize_map(Members(each))?;
    reader.end()
}

/// Where `part`, a slice of `whole`, lies in it.
pub fn span(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

/// The members of an object, in order. Anything else has none.
pub fn members(json: &str) -> Vec<(Cow<'_, str>, &str)> {
    let mut found = Vec::new();
    let scanned = scan(json, |key, value| found.push((string(key).unwrap_or(key.into()), value)));
    scanned.map_or(Vec::new(), |()| found)
}

/// The items of an array. Anything else has none.
pub fn items(json: &str) -> Vec<&str> {
    serde_json::from_str::<Vec<&RawValue>>(json).unwrap_or_default().into_iter().map(RawValue::get).collect()
}

/// Several members of an object in one pass.
pub fn pick<'a, const N: usize>(json: &'a str, keys: [&str; N]) -> [Option<&'a str>; N] {
    let mut found = [None; N];
    let scanned = scan(json, |key, value| {
        let key = string(key);
        if let Some(at) = keys.iter().position(|wanted| key.as_deref() == Some(wanted)) {
            found[at] = Some(value);
        }
    });
    scanned.map_or([None; N], |()| found)
}

/// The value at a path of keys.
pub fn get<'a>(json: &'a str, path: &[&str]) -> Option<&'a str> {
    path.iter().try_fold(json, |json, key| pick(json, [key])[0])
}

/// The text of a JSON string.
pub fn string(json: &str) -> Option<Cow<'_, str>> {
    let inner = json.strip_prefix('"')?.strip_suffix('"')?;
    if inner.contains('\\') { serde_json::from_str(json).ok().map(Cow::Owned) } else { Some(inner.into()) }
}

/// The text of the string at a path of keys.
pub fn text<'a>(json: &'a str, path: &[&str]) -> Option<Cow<'a, str>> {
    string(get(json, path)?)
}

/// `text` as a JSON string.
pub fn quote(text: &str) -> String {
    serde_json::to_string(text).unwrap_or_default()
}

/// An array of the given JSON values.
pub fn array(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    enclose('[', items, ']')
}

/// An object of the given keys (plain text) and JSON values.
pub fn object(members: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> String {
    enclose('{', members.into_iter().map(|(key, value)| [&quote(key.as_ref()), ":", value.as_ref()].concat()), '}')
}

fn enclose(open: char, parts: impl IntoIterator<Item = impl AsRef<str>>, close: char) -> String {
    let mut json = String::from(open);
    for part in parts {
        json.push_str(if json.len() > 1 { "," } else { "" });
        json.push_str(part.as_ref());
    }
    json.push(close);
    json
}

/// Sets the value at a path, making objects on the way, or removes it (`None`). All else keeps its bytes.
///
/// Repeats of a key on the path are dropped, so that no reader can see the old value.
pub fn splice(json: &str, path: &[&str], value: Option<&str>) -> String {
    let keys: usize = path.iter().map(|key| key.len() + 6).sum();
    let mut out = String::with_capacity(json.len() + keys + value.map_or(0, str::len));
    write_spliced(&mut out, json, path, value);
    out
}

fn write_spliced(out: &mut String, json: &str, path: &[&str], value: Option<&str>) {
    let Some((key, rest)) = path.split_first() else { return out.push_str(value.unwrap_or("null")) };
    let mut all = Vec::new();
    if scan(json, |key, value| all.push((key, value))).is_err() {
        return if value.is_some() { write_spliced(out, "{}", path, value) } else { out.push_str(json) };
    }
    let is_key = |raw: &str| string(raw).as_deref() == Some(key);
    let last = all.iter().rposition(|(raw, _)| is_key(raw));
    let removing = value.is_none() && rest.is_empty();

    // Each member is copied with the separator before it, except the first one that stays.
    let mut end = all.first().map_or(json.rfind('}').unwrap_or(0), |(raw, _)| span(json, raw).start);
    out.push_str(&json[..end]);
    let opening = out.len();
    for (at, (raw, old)) in all.iter().enumerate() {
        let start = if out.len() == opening { span(json, raw).start } else { end };
        let old_span = span(json, old);
        end = old_span.end;
        if !is_key(raw) {
            out.push_str(&json[start..end]);
        } else if Some(at) == last && !removing {
            out.push_str(&json[start..old_span.start]);
            write_spliced(out, old, rest, value);
        }
    }
    if last.is_none() && value.is_some() {
        out.extend([if all.is_empty() { "" } else { "," }, &quote(key), ":"]);
        write_spliced(out, "{}", rest, value);
    }
    out.push_str(&json[end..]);
}
