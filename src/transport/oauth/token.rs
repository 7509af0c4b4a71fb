//! The grants: requests that the oauth2 crate builds, sent as one client for one resource.

use std::pin::Pin;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Method, StatusCode};
use oauth2::basic::{BasicClient, BasicTokenResponse};
use oauth2::{
    AsyncHttpClient, AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, DeviceAuthorizationUrl,
    EndpointNotSet as Unset, EndpointSet, ErrorResponseType, HttpRequest, HttpResponse, PkceCodeChallenge,
    PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError, StandardDeviceAuthorizationResponse,
    StandardErrorResponse, TokenResponse, TokenUrl,
};
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use super::assertion::Key;
use super::scopes::{OFFLINE_ACCESS, Scopes};
use super::store::{AuthMethod, Client, Tokens, now};
use super::web::{self, Answer, Refusal};
use crate::settings::{Settings, redacted};

/// A token is renewed this long before its end, or halfway through a shorter life.
const RENEWAL_LEAD: Duration = Duration::from_secs(60);
const SHORTEST_POLL: Duration = Duration::from_millis(200);
const SECRET_FIELDS: [&str; 5] = ["code", "code_verifier", "refresh_token", "device_code", "client_assertion"];

pub type DeviceCode = StandardDeviceAuthorizationResponse;

/// An authorization request that awaits its code.
pub struct Authorization {
    pub url: Url,
    pub state: CsrfToken,
    verifier: PkceCodeVerifier,
    redirect_uri: RedirectUrl,
}

pub struct Endpoint<'a> {
    settings: &'a Settings,
    issuer: &'a str,
    resource: &'a str,
    oauth: BasicClient<Unset, Unset, Unset, Unset, EndpointSet>,
    secret: Option<&'a str>,
    key: Option<Key>,
}

impl<'a> Endpoint<'a> {
    pub fn new(
        settings: &'a Settings,
        issuer: &'a str,
        url: &str,
        resource: &'a str,
        client: &'a Client,
    ) -> Result<Self> {
        let url = TokenUrl::from_url(web::vetted(&settings.url, url)?);
        let mut oauth = BasicClient::new(ClientId::new(client.id.clone())).set_token_uri(url);
        let (mut secret, mut key) = (None, None);
        let lacking = |flag| format!("the sign-in was made with {flag}, which is missing here");
        match client.method {
            AuthMethod::None => {}
            AuthMethod::PrivateKeyJwt => {
                key = Some(Key::read(settings.oauth.client_key.as_ref().with_context(|| lacking("--client-key"))?)?);
            }
            AuthMethod::ClientSecretBasic | AuthMethod::ClientSecretPost => {
                let own = settings.oauth.client_id.as_ref().and(settings.oauth.client_secret.as_deref());
                let text = secret.insert(own.or(client.secret.as_deref()).with_context(|| lacking("--client-secret"))?);
                oauth = oauth.set_client_secret(ClientSecret::new((*text).to_owned()));
            }
        }
        if client.method == AuthMethod::ClientSecretPost {
            oauth = oauth.set_auth_type(AuthType::RequestBody);
        }
        Ok(Self { settings, issuer, resource, oauth, secret, key })
    }

    pub fn authorization(&self, url: Url, redirect_uri: String, scopes: &Scopes) -> Result<Authorization> {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let redirect_uri = RedirectUrl::new(redirect_uri)?;
        let oauth = self.oauth.clone().set_auth_uri(AuthUrl::from_url(url)).set_redirect_uri(redirect_uri.clone());
        let mut request = oauth.authorize_url(CsrfToken::new_random).set_pkce_challenge(challenge);
        request = request.add_scopes(scopes.each()).add_extra_param("resource", self.resource);
        if scopes.contains(OFFLINE_ACCESS) {
            // OpenID Connect ignores that scope otherwise.
            request = request.add_extra_param("prompt", "consent");
        }
        let (url, state) = request.url();
        Ok(Authorization { url, state, verifier, redirect_uri })
    }

    pub async fn exchange_code(&self, authorization: Authorization, code: String) -> Result<Tokens> {
        let request = self.oauth.exchange_code(AuthorizationCode::new(code)).set_pkce_verifier(authorization.verifier);
        let request = request.set_redirect_uri(std::borrow::Cow::Owned(authorization.redirect_uri));
        tokens(request.request_async(self).await.map_err(explain)?)
    }

    pub async fn refresh(&self, refresh_token: &str) -> Result<Tokens> {
        let old = RefreshToken::new(refresh_token.to_owned());
        let new = tokens(self.oauth.exchange_refresh_token(&old).request_async(self).await.map_err(explain)?)?;
        Ok(Tokens { refresh: new.refresh.or(Some(old.into_secret())), ..new })
    }

    pub async fn client_credentials(&self, scopes: &Scopes) -> Result<Tokens> {
        let request = self.oauth.exchange_client_credentials().add_scopes(scopes.each());
        tokens(request.request_async(self).await.map_err(explain)?)
    }

    pub async fn device_code(&self, url: Url, scopes: &Scopes) -> Result<DeviceCode> {
        let oauth = self.oauth.clone().set_device_authorization_url(DeviceAuthorizationUrl::from_url(url));
        oauth.exchange_device_code().add_scopes(scopes.each()).request_async(self).await.map_err(explain)
    }

    pub async fn await_device(&self, code: &DeviceCode) -> Result<Tokens> {
        let sleep = |interval: Duration| tokio::time::sleep(interval.max(SHORTEST_POLL));
        sleep(code.interval()).await;
        tokens(self.oauth.exchange_device_access_token(code).request_async(self, sleep, None).await.map_err(explain)?)
    }

    /// Adds what every request carries and the crate knows nothing of: the resource, and a fresh assertion.
    async fn post(&self, request: HttpRequest) -> Result<HttpResponse> {
        let url = Url::parse(&request.uri().to_string())?;
        let mut fields: Vec<(String, String)> = form_urlencoded::parse(request.body()).into_owned().collect();
        fields.push(("resource".into(), self.resource.into()));
        if let Some(key) = &self.key {
            fields.push((
                "client_assertion_type".into(),
                "urn:ietf:params:oauth:client-assertion-type:jwt-bearer".into(),
            ));
            fields.push(("client_assertion".into(), key.assertion(self.oauth.client_id(), self.issuer)?));
        }
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(&fields).finish();
        let mut post = web::request(self.settings, Method::POST, &url)?.body(body);
        post = post.header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let basic = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        if let Some(basic) = basic {
            post = post.header(AUTHORIZATION, basic);
        }
        let answer = web::ask(&url, post).await?;
        let secrets =
            fields.iter().filter(|(name, _)| SECRET_FIELDS.contains(&name.as_str())).map(|(_, value)| &**value);
        standard_response(
            &url,
            answer,
            secrets.chain(self.secret).chain(basic.and_then(|basic| basic.strip_prefix("Basic "))),
        )
    }
}

impl<'c> AsyncHttpClient<'c> for Endpoint<'_> {
    type Error = std::io::Error;
    type Future = Pin<Box<dyn Future<Output = std::io::Result<HttpResponse>> + Send + 'c>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async { self.post(request).await.map_err(|error| std::io::Error::other(format!("{error:#}"))) })
    }
}

/// An answer as RFC 6749 would have it. Real servers refuse with 200 or in words of their own, quote `expires_in`,
/// and echo secrets in errors.
fn standard_response<'a>(url: &Url, answer: Answer, secrets: impl Iterator<Item = &'a str>) -> Result<HttpResponse> {
    let code = answer.text("error");
    let is_passing = answer.is_passing() || matches!(code, Some("server_error" | "temporarily_unavailable"));
    let is_refusal = code == Some("slow_down") || code.is_some() && !is_passing;
    let (status, json) = match answer.status {
        _ if is_refusal => (StatusCode::BAD_REQUEST, answer.json),
        status @ (StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED) if !is_passing => {
            (status, json!({"error": format!("HTTP {status}")}))
        }
        status if status.is_success() && !is_passing => (StatusCode::OK, answer.json),
        status => bail!("{} answered HTTP {status}", redacted(url)),
    };
    let Value::Object(mut fields) = json else { bail!("{} sent no JSON", redacted(url)) };
    if let Some(lifetime) = fields.get_mut("expires_in") {
        *lifetime = lifetime.as_f64().or_else(|| lifetime.as_str()?.parse().ok()).map(|seconds| seconds as u64).into();
    }
    fields.entry("token_type").or_insert("Bearer".into());
    fields.remove("scope");
    for secret in secrets.filter(|secret| !secret.is_empty()) {
        if let Some(Value::String(description)) = fields.get_mut("error_description") {
            *description = description.replace(secret, "***");
        }
    }
    Ok(http::Response::builder().status(status).body(serde_json::to_vec(&fields)?)?)
}

fn explain<T>(error: RequestTokenError<std::io::Error, StandardErrorResponse<T>>) -> anyhow::Error
where
    T: ErrorResponseType + std::fmt::Display,
{
    match error {
        RequestTokenError::ServerResponse(said) => {
            Refusal { code: said.error().to_string(), description: said.error_description().cloned() }.into()
        }
        RequestTokenError::Request(error) => error.into(),
        // The parser's own message would quote the answer.
        RequestTokenError::Parse(error, _) => {
            anyhow!("the authorization server's answer is malformed at {}", error.path())
        }
        RequestTokenError::Other(cause) => anyhow!(cause),
    }
}

fn tokens(response: BasicTokenResponse) -> Result<Tokens> {
    let after = |time: Duration| now().saturating_add(time.as_millis().try_into().unwrap_or(u64::MAX));
    let lifetime = response.expires_in().filter(|lifetime| !lifetime.is_zero());
    let tokens = Tokens {
        access: response.access_token().secret().clone(),
        refresh: response.refresh_token().map(|token| token.secret().clone()).filter(|token| !token.is_empty()),
        renew_at: lifetime.map(|lifetime| after(lifetime - RENEWAL_LEAD.min(lifetime / 2))),
        expires_at: lifetime.map(after),
    };
    tokens.header()?;
    Ok(tokens)
}

impl Tokens {
    pub fn header(&self) -> Result<HeaderValue> {
        let header = HeaderValue::try_from(format!("Bearer {}", self.access)).ok().filter(|_| !self.access.is_empty());
        let mut header = header.context("the access token cannot go in a header")?;
        header.set_sensitive(true);
        Ok(header)
    }
}
