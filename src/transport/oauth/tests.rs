use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use url::Url;

use super::assertion::fixed_width;
use super::challenge::Challenge;
use super::discovery::{is_same_issuer, stands_for};
use super::scopes::Scopes;
use super::web::vetted;

fn url(text: &str) -> Url {
    text.parse().unwrap()
}

#[test]
fn finds_the_bearer_challenge_among_others() {
    let expected = Challenge {
        resource_metadata: Some("https://a.test/m?x=1".into()),
        scopes: Scopes::parse("read write"),
        lacks_scope: false,
    };
    for header in [
        r#"Bearer resource_metadata="https://a.test/m?x=1", scope="read write""#,
        r#"bearer Scope = "read  write read",resource_metadata=https://a.test/m?x=1"#,
        r#"Bearer realm="a, \"scope=x\"" scope="read write" resource_metadata="https://a.test/m?x=1""#,
        r#"Negotiate YQ==, Basic realm="Bearer", scope=no, Bearer scope="read write", resource_metadata="https://a.test/m?x=1", DPoP scope=no"#,
        r#"Bearer realm="gateway", Basic scope=no, Bearer scope="read write", resource_metadata="https://a.test/m?x=1""#,
    ] {
        assert_eq!(Challenge::parse(header).as_ref(), Some(&expected), "{header}");
    }
    assert_eq!(Challenge::parse(r#"Basic realm="Bearer x""#), None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_quoted_value_comes_out_as_it_went_in(value in r#"[a-c ,="\\é]{0,20}"#, noise in r#"[a-c ,="\\é\t]{0,20}"#) {
        let quoted = value.replace('\\', r"\\").replace('"', r#"\""#);
        let challenge = Challenge::parse(&format!(r#"Bearer resource_metadata="{quoted}", {noise}"#)).unwrap();
        prop_assert_eq!(challenge.resource_metadata, Some(value));
        prop_assert_eq!(Challenge::parse(&noise), None);
    }

    #[test]
    fn any_header_is_read_to_its_end(header in r#"(Bearer|Basic|scope|error|[ ,="\\\t\n\u{a0}\u{2003}]|\PC){0,24}"#) {
        prop_assert!(Challenge::parse(&header).is_none() || header.to_lowercase().contains("bearer"));
        // It may end inside a quoted string.
        let closed = ["", " \""].map(|end| Challenge::parse(&format!("{header}{end}, x=y, Bearer scope=last")));
        prop_assert!(closed.into_iter().flatten().any(|challenge| challenge.scopes.contains("last")));
    }
}

#[test]
fn endpoints_are_https_or_on_the_loopback_of_a_loopback_server() {
    let (remote, local) = (url("https://mcp.test/mcp"), url("http://127.0.0.1:1/mcp"));
    for text in
        ["http://localhost:2/a", "https://127.1/", "https://[::1]/", "https://0.0.0.0/", "https://a.localhost./"]
    {
        assert!(vetted(&local, text).is_ok() && vetted(&remote, text).is_err(), "{text}");
    }
    for text in ["http://as.test/", "file:///a", "javascript:a", "ms-word:a", "-a", "ftp://localhost/"] {
        assert!(vetted(&local, text).is_err() && vetted(&remote, text).is_err(), "{text}");
    }
    assert!(vetted(&remote, "https://as.test/token").is_ok());
}

#[test]
fn a_resource_is_the_server_or_a_folder_above_it() {
    let server = url("https://a.test/team/mcp?key=1");
    for resource in ["https://a.test/team/mcp", "HTTPS://A.test:443/team/mcp/", "https://a.test/team", "https://a.test"]
    {
        assert!(stands_for(resource, &server), "{resource}");
    }
    for resource in ["https://a.test/te", "https://a.test/team/mcp/x", "http://a.test", "https://a.test:1", "a.test"] {
        assert!(!stands_for(resource, &server), "{resource}");
    }
}

#[test]
fn only_a_bare_origin_may_differ_by_a_slash() {
    assert!(is_same_issuer("https://a.test", "https://a.test/") && is_same_issuer("https://a.test/", "https://a.test"));
    assert!(
        !is_same_issuer("https://a.test/t", "https://a.test/t/") && !is_same_issuer("https://a.test", "https://A.test")
    );
}

#[test]
fn short_and_signed_integers_get_the_width_of_the_curve() {
    assert_eq!(fixed_width(&[0x30, 8, 2, 3, 0, 0x80, 1, 2, 1, 7], 2).unwrap(), [0x80, 1, 0, 7]);
}
