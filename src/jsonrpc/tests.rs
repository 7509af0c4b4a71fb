use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;
use tokio::io::AsyncWriteExt;

use super::*;

fn parse(text: &str) -> Result<Message, Invalid> {
    Message::parse(text.to_owned())
}

/// The lines of `input`, when it arrives in pieces of `piece` bytes.
fn framed(input: Vec<u8>, piece: usize, limit: usize) -> Vec<Line> {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let (mut writer, reader) = tokio::io::duplex(piece);
        tokio::spawn(async move { writer.write_all(&input).await });
        let (mut lines, mut found) = (Lines::new(reader, limit), Vec::new());
        while let Some(line) = lines.next().await.unwrap() {
            found.push(line);
        }
        found
    })
}

/// JSON source that would not survive being parsed and written again.
fn awkward_json() -> impl Strategy<Value = String> {
    let literals =
        ["1.10", "-0", "1e400", "12345678901234567890123", r#""\u00e9\ud83d\/""#, r#""\\""#, r#""\"}]""#, "null"];
    let leaf = prop_oneof![
        proptest::sample::select(literals.to_vec()).prop_map(str::to_owned),
        any::<String>().prop_map(|text| json::quote(&text))
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        let member = ("(id|method|a|思)", inner.clone()).prop_map(|(key, value)| format!("\"{key}\" :\t{value}"));
        prop_oneof![
            proptest::collection::vec(inner, 0..4).prop_map(|items| format!("[{} ]", items.join(" , "))),
            proptest::collection::vec(member, 0..4).prop_map(|members| format!("{{ {}}}", members.join(", "))),
        ]
    })
}

fn awkward_request() -> impl Strategy<Value = String> {
    awkward_json().prop_map(|params| format!(r#"{{"params":{params}, "method":"x/y","id":"a\"b","jsonrpc":"2.0"}}"#))
}

/// A valid message with a few bytes changed.
fn damaged_request() -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![any::<u8>(), proptest::sample::select(b"\"\\{}[],:\n\r".to_vec())];
    (awkward_request(), proptest::collection::vec((any::<prop::sample::Index>(), byte), 1..4)).prop_map(
        |(text, edits)| {
            let mut bytes = text.into_bytes();
            for (at, byte) in edits {
                *at.get_mut(&mut bytes) = byte;
            }
            bytes
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_message_comes_out_as_it_went_in(texts in proptest::collection::vec(awkward_request(), 1..4), piece in 1..64usize, end in "\r?\n(\r?\n)?") {
        let lines = framed(format!("\u{feff}{}", texts.join(&end)).into_bytes(), piece, 1 << 20);
        let found: Vec<_> = lines.iter().map(|line| if let Line::Message(message) = line { message.text() } else { "" }).collect();
        prop_assert_eq!(found, texts);
    }

    #[test]
    fn a_message_over_the_limit_keeps_its_id_and_spares_the_next(text in awkward_request(), piece in 1..64usize) {
        let lines = framed(format!("{text}\n{{\"method\":\"next\"}}\n").into_bytes(), piece, 20);
        prop_assert!(matches!(&lines[..], [Line::TooLarge(Some(outline)), Line::Message(_)] if outline.id() == Some(r#""a\"b""#)), "{lines:?}");
    }

    #[test]
    fn damaged_input_gives_one_valid_line_or_an_error(bytes in damaged_request(), piece in 1..64usize, limit in 10..400usize) {
        for line in framed(bytes, piece, limit) {
            let message = match line {
                Line::Message(message) | Line::TooLarge(Some(message)) => message,
                Line::Invalid(invalid, _) => invalid.reply(),
                Line::TooLarge(None) => continue,
            };
            prop_assert!(!message.text().contains(['\r', '\n']));
            prop_assert!(serde_json::from_str::<serde::de::IgnoredAny>(message.text()).is_ok());
        }
    }

    #[test]
    fn a_splice_changes_one_field_and_no_other_byte(json in awkward_json(), key in "(id|a|new)", value in proptest::option::of(awkward_json())) {
        let spliced = json::splice(&json, &[&key], value.as_deref());
        let others = |json| json::members(json).into_iter().filter(|(own, _)| *own != key).collect::<Vec<_>>();
        prop_assert!(serde_json::from_str::<serde::de::IgnoredAny>(&spliced).is_ok(), "{spliced}");
        prop_assert_eq!(json::get(&spliced, &[&key]), value.as_deref());
        prop_assert_eq!(others(&spliced), others(&json));
    }
}

#[test]
fn a_splice_makes_the_objects_on_its_way_and_keeps_the_spacing() {
    assert_eq!(json::splice(r#"{ "a" : 1.0 }"#, &["b", "c"], Some("2")), r#"{ "a" : 1.0,"b":{"c":2} }"#);
    assert_eq!(json::splice(r#"{"a":1, "\u0061":2, "b":3}"#, &["a"], Some("4")), r#"{"\u0061":4, "b":3}"#);
}

#[test]
fn nesting_has_no_limit() {
    let deep = format!(r#"{{"id":1,"result":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    assert_eq!(parse(&deep).unwrap().with_id("2").text(), deep.replacen('1', "2", 1));
}

#[test]
fn line_breaks_go_only_from_between_tokens() {
    assert_eq!(parse("{\r\n \"method\": \"a\\nb\"\n}\n").unwrap().text(), r#"{ "method": "a\nb"}"#);
    for broken in ["{\"method\":\"a\nb\"}", "{\"method\":\"a\",\"id\":1\n2}"] {
        assert!(matches!(parse(broken), Err(Invalid::NotJson(_))));
    }
}

#[test]
fn a_null_id_is_an_id() {
    assert_eq!(parse(r#"{"id":null,"method":"a"}"#).unwrap().kind(), Kind::Request);
    assert_eq!(parse(r#"{"method":"a"}"#).unwrap().kind(), Kind::Notification);
}

#[test]
fn what_is_not_a_message_gets_the_right_code_and_id() {
    let cases: [(&[u8], i64, Value); 9] = [
        (b"{\"id\":1,", -32700, Value::Null),
        (b"{\"method\":\"a\",\"params\":\"\xff\"}", -32700, Value::Null),
        (b"{\"method\":\"a\"} {}", -32700, Value::Null),
        (b"42", -32600, Value::Null),
        (b"[]", -32600, Value::Null),
        (b"[\"2.0\",1,\"ping\"]", -32600, Value::Null),
        (b"{\"id\":{},\"method\":\"a\"}", -32600, Value::Null),
        (b"{\"error\":{\"code\":401}}", -32600, Value::Null),
        (b"{\"id\":7,\"method\":5}", -32600, 7.into()),
    ];
    for (bytes, code, id) in cases {
        let reply = Message::from_bytes(bytes.to_vec()).unwrap_err().reply();
        assert_eq!((reply.error_code(), reply.id()), (Some(code), Some(&*id.to_string())), "{}", bytes.escape_ascii());
    }
}

#[test]
fn each_request_of_a_batch_with_a_bad_member_is_refused() {
    let reply = parse(r#"[{"id":1,"method":"a"},{"foo":1},{"method":"b"}]"#).unwrap_err().reply();
    assert_eq!(reply.parts().iter().map(Message::id).collect::<Vec<_>>(), [Some("1"), Some("null")]);
}

#[test]
fn an_id_matches_its_rewritten_forms_only() {
    assert!(Id::new("1.0").matches("1") && Id::new(r#""\u0061""#).matches(r#""a""#));
    assert!(Id::new("12345678901234567890").matches("12345678901234567000"));
    assert!(!Id::new("12345678901234567891").matches("12345678901234567892"));
    assert!(!Id::new("9007199254740993").is("9007199254740992"));
    assert!(!Id::new("1").matches(r#""1""#) && !Id::new("1").matches("2"));
}
