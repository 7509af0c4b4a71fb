use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn resolve(options: &[(&str, &str)]) -> Result<Settings> {
    let mut given = Given::default();
    options.iter().for_each(|(flag, value)| given.push(flag, *value));
    given.resolve(&Variables { workspace: Some("/project".into()) })
}

fn error(options: &[(&str, &str)]) -> String {
    format!("{:#}", resolve(options).err().unwrap())
}

#[test]
fn a_url_with_no_scheme_is_http_only_on_loopback() {
    for (typed, meant) in [
        (" localhost:7000/mcp ", "http://localhost:7000/mcp"),
        ("[::1]:7000", "http://[::1]:7000/"),
        ("example.com/mcp?next=http://a", "https://example.com/mcp?next=http://a"),
        ("example.com:80/mcp", "https://example.com:80/mcp"),
        ("localhost.example.com", "https://localhost.example.com/"),
        ("HTTP://Example.com/Mcp", "http://example.com/Mcp"),
    ] {
        assert_eq!(parse_url(typed).unwrap().as_str(), meant);
    }
}

#[test]
fn credentials_move_from_the_url_to_a_header_and_the_query_is_masked() {
    let settings = resolve(&[("port", "81"), ("url", "http://a%40b:p%3Aw@example.com/mcp?key=k&bare")]).unwrap();
    assert_eq!(settings.headers["authorization"], "Basic YUBiOnA6dw==");
    assert_eq!(settings.url.as_str(), "http://example.com:81/mcp?key=k&bare");
    assert_eq!(redacted(&settings.url), "http://example.com:81/mcp?key=***&***");
}

#[test]
fn an_error_names_the_option_and_no_secret() {
    assert_eq!(error(&[("port", "0")]), "--port: '0' is not a port from 1 to 65535");
    assert_eq!(error(&[("url", "ftp://me:secret@host/?k=secret")]), "--url: 'ftp://host/' is not an http or https URL");
    assert!(!error(&[("url", "http://host:x/?k=a@secret")]).contains("secret"));
    assert_eq!(error(&[("header", "Bearer secret")]), "--header: write it as 'Name: value'");
    assert!(!error(&[("header", "A: secret\r\nB: c")]).contains("secret"));
    assert_eq!(error(&[("header", "A: ${NO_SUCH_VARIABLE}")]), "--header: the variable NO_SUCH_VARIABLE is not set");
}

#[test]
fn variables_are_filled_in_one_pass() {
    let variables = Variables { workspace: Some("${userHome}".into()) };
    assert_eq!(variables.fill("${workspaceFolder}/${env:NO_SUCH_VARIABLE:-b}/$c/${").unwrap(), "${userHome}/b/$c/${");
    assert!(variables.fill("${input:token}").unwrap_err().to_string().contains("not supported"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn text_changes_only_where_it_has_a_variable(text in r"(\$\{|\}|:-|env:|\$|\{|é|a| ){0,12}") {
        let filled = Variables::default().fill(&text);
        prop_assert_eq!(variables::references(&text).next().is_none(), filled.is_ok_and(|filled| filled == text));
    }
}
