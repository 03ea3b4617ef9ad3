// Asking the server. The token lives as long as the tab, and travels only in a header.

const TOKEN = "bergy.token";

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const setToken = (token) => sessionStorage.setItem(TOKEN, token);
export const forgetToken = () => sessionStorage.removeItem(TOKEN);

export class Refusal extends Error {
  /** `status` is 0 if no answer came. */
  constructor(status, message, hint, type) {
    super(message);
    this.status = status;
    this.hint = hint;
    this.type = type;
  }
}

function authorization() {
  if (!hasToken()) return {};
  const bytes = new TextEncoder().encode(sessionStorage.getItem(TOKEN)); // a header holds bytes, not characters
  return { Authorization: `Bearer ${String.fromCharCode(...bytes)}` };
}

async function send(route, query, { headers, ...options }) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  let response, text;
  try {
    const url = `api/${route}?${new URLSearchParams(given)}`;
    response = await fetch(url, { ...options, headers: { ...headers, ...authorization() } });
    text = await response.text();
  } catch {
    options.signal?.throwIfAborted();
    throw new Refusal(0, "the server does not answer", "see whether bergy serve is still running");
  }
  if (response.ok) return JSON.parse(text);
  if (response.status === 401) dispatchEvent(new Event("tokenrefused"));
  const { error } = response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : {};
  throw new Refusal(
    response.status,
    error?.message ?? `the server answered ${response.status}`,
    error?.hint,
    error?.type,
  );
}

export const get = (route, query, signal) => send(route, query, { signal });

export const post = (route, query, body, signal) =>
  send(route, query, {
    signal,
    method: "POST",
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json" },
  });
