// Requests to the dashboard's own server.

/** Move the token from the URL to storage, which unlike a cookie other ports cannot read. */
export function takeToken() {
  const given = location.hash.match(/^#token=(\w+)$/)?.[1];
  if (given) {
    sessionStorage.setItem("token", given);
    history.replaceState(null, "", "#/");
  }
  return Boolean(given);
}

export const token = () => sessionStorage.getItem("token") ?? "";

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
