// Requests to the dashboard's own server.

// Unlike a cookie, the browser's storage is kept from other ports. A tab holds a token of its own,
// and shares it with the next tabs only once the dashboard has accepted it. A link with a wrong token
// thus cannot lock out a tab that keeps watch.

/** Move the token out of the address, and go on to the view `next`. Returns whether there was one. */
export function takeToken(next) {
  const given = location.hash.match(/^#token=(\w+)$/)?.[1];
  if (given) {
    sessionStorage.setItem("token", given);
    history.replaceState(null, "", next || "#/");
  }
  return Boolean(given);
}

export const token = () => sessionStorage.getItem("token") ?? localStorage.getItem("token") ?? "";

/** The dashboard has accepted this token. */
export function shareToken(accepted) {
  sessionStorage.setItem("token", accepted);
  localStorage.setItem("token", accepted);
}

/** The dashboard has refused this token. Resolves once another tab has had one accepted. */
export async function awaitOtherToken(refused) {
  while ([null, refused].includes(localStorage.getItem("token")))
    await new Promise((wake) => addEventListener("storage", wake, { once: true }));
  sessionStorage.removeItem("token");
}

export async function get(name, query) {
  return (await request(`${name}?${new URLSearchParams(query)}`)).json();
}

export async function videoUrl(id) {
  return URL.createObjectURL(await (await request(`video?id=${id}`)).blob());
}

export async function post(name, content) {
  await request(name, { method: "POST", body: JSON.stringify(content), priority: "high" });
}

async function request(path, options = {}) {
  const headers = { Authorization: `Bearer ${token()}` };
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(() => {
    throw new Error("The dashboard cannot be reached.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw new Error(error);
}
