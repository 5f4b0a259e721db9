// Removes credentials from a value before it is recorded.

const REDACTED = "[REDACTED]";

// The five keys that the format requires and a few more, alone or ending a longer
// key: `access_token` and `clientSecret` match, `max_tokens` does not.
const CREDENTIAL_KEY = /(password|passwd|secret|token|authorization|cookie|(api|private)[_-]?key)$/i;

// The user name and password (group 1) of a URL of any scheme, up to the last `@` before the host.
const URL_CREDENTIALS = /:\/\/[^:/?#\s]*(?::([^/?#\s]*))?@/g;

// Group 1 or 2 is a URL without its query and fragment. Inside text, a quote also ends a URL.
// `new URL` would drop a default port and rewrite the path.
const HTTP_URL = /^(https?:\/\/[^?#\s]+)\S*|(https?:\/\/[^?#\s"'<>]+)[^\s"'<>]*/gi;

// Groups: the key, the separator and the value of `"key": "value"`.
const JSON_MEMBER = /"([\w-]+)"(\s*:\s*)"([^"\\]*(?:\\.[^"\\]*)*)"/g;

/**
 * Returns a redacted copy, and does not modify `value`.
 * @param {unknown} value
 * @param {Set<string>} secrets Receives the removed values.
 * @returns {unknown}
 */
export function redact(value, secrets = new Set()) {
  if (typeof value === "string") return redactText(value, secrets);
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) {
    if (isCredentialPair(value)) return [value[0], maskSecret(value[1], secrets)];
    return value.map((item) => redact(item, secrets));
  }
  // Unlike an assignment, fromEntries keeps a key named `__proto__`.
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [
      key,
      CREDENTIAL_KEY.test(key) ? maskSecret(item, secrets) : redact(item, secrets),
    ]),
  );
}

/**
 * Replaces `secrets`, longest first. One of under 6 characters must be a whole word.
 * @param {string} text
 * @param {Set<string>} secrets
 */
export function removeSecrets(text, secrets) {
  const candidates = [...secrets].filter((secret) => secret && text.includes(secret));
  for (const secret of candidates.sort((left, right) => right.length - left.length)) {
    // Only a short secret becomes a regular expression, since V8 limits the size of one.
    const pattern = secret.length >= 6 ? secret : createWordPattern(secret);
    text = text.replaceAll(pattern, REDACTED);
  }
  return text;
}

/** @param {string} word */
function createWordPattern(word) {
  return new RegExp(`(?<!\\w)${word.replace(/\W/g, "\\$&")}(?!\\w)`, "g");
}

/**
 * Whether `items` is a header such as `["Authorization", "Bearer abc"]`.
 * @param {unknown[]} items
 */
function isCredentialPair(items) {
  const [name, value] = items;
  if (items.length !== 2 || typeof name !== "string" || typeof value !== "string") return false;
  return /^[\w-]+$/.test(name) && CREDENTIAL_KEY.test(name);
}

/**
 * Redacts the JSON and the URLs in `text`. Text without a credential keeps its formatting.
 * @param {string} text
 * @param {Set<string>} secrets
 */
function redactText(text, secrets) {
  if (/^\s*[{[]/.test(text)) {
    try {
      const document = JSON.parse(text);
      const redacted = JSON.stringify(redact(document, secrets));
      if (redacted !== JSON.stringify(document)) return redacted;
    } catch {
      // Invalid or too deeply nested JSON is redacted as text.
    }
  }
  for (const [, password] of text.matchAll(URL_CREDENTIALS)) maskSecret(password, secrets);
  return text
    .replace(JSON_MEMBER, (member, key, separator, value) =>
      CREDENTIAL_KEY.test(key) ? `"${key}"${separator}"${maskSecret(value, secrets)}"` : member,
    )
    .replace(URL_CREDENTIALS, "://")
    .replace(HTTP_URL, "$1$2");
}

/**
 * Adds each string and number in `value` to `secrets`, and returns the replacement.
 * @param {unknown} value
 * @param {Set<string>} secrets
 */
function maskSecret(value, secrets) {
  if (typeof value === "object" && value !== null) {
    for (const item of Object.values(value)) maskSecret(item, secrets);
  } else if (typeof value === "string" || typeof value === "number") {
    // An error message may repeat a token without its authentication scheme.
    secrets.add(String(value).replace(/^(basic|bearer) /i, "").trim());
  }
  return REDACTED;
}
