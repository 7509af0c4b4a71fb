// A browser and an agreeable person: follows redirects with cookies, and submits each form that it is shown.

const cookies = new Map();
let [url, body] = [process.argv[2], undefined];

while (url) {
  const cookie = [...cookies.values()].join("; ");
  const response = await fetch(url, { redirect: "manual", headers: { cookie }, ...(body && { method: "POST", body }) });
  for (const [pair] of response.headers.getSetCookie().map((line) => line.split(";"))) cookies.set(pair.split("=")[0], pair);
  const page = await response.text();
  const [, action, inputs] = page.match(/<form[^>]* action="([^"]+)"(.*?)<\/form>/s) ?? [];
  const hidden = [...(inputs ?? "").matchAll(/type="hidden" name="(\w+)" value="([^"]*)"/g)].map(([, name, value]) => [name, value]);
  const next = response.headers.get("location") ?? (response.ok && action);
  body = action && new URLSearchParams([...hidden, ["login", "ada"], ["password", "any"]]);
  url = next && new URL(next, url);
}
