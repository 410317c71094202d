// The operator's commands. Each goes to the operator's server, which may refuse it.

import { post } from "./api.js";
import { live, subscription } from "./socket.js";

const STOP_PATIENCE_MS = 2000;
const underWay = new Set();

/** What went wrong with the latest command: `{kind, error}`, or null. */
export const trouble = { latest: null };

export const busy = () => underWay.size > 0;

/** Returns whether the command was carried out. */
export async function command(tool, args = {}) {
  const sent = post("command", { server: live.server, tool, arguments: args });
  underWay.add(sent);
  try {
    await sent;
    if (trouble.latest?.kind === "refused") trouble.latest = null;
    return true;
  } catch (error) {
    trouble.latest = { kind: "refused", error: error.message };
    return false;
  } finally {
    underWay.delete(sent);
  }
}

/** Stop at once, and again after any pending commands, in case one of them cleared it. */
export async function stop() {
  const server = live.server;
  if (server === null && live.connection === "up") {
    trouble.latest = { kind: "nothing_to_stop" };
    return;
  }
  const earlier = [...underWay];
  await sendStop(server);
  if (earlier.length) await Promise.allSettled(earlier).then(() => sendStop(server));
}

export function keepWatch() {
  subscription.watch = live.server;
}

async function sendStop(server) {
  const slow = setTimeout(() => (trouble.latest = { kind: "not_stopped" }), STOP_PATIENCE_MS);
  try {
    await post("command", { server: server ?? "", tool: "stop" });
    trouble.latest = null;
  } catch (error) {
    const idle = error.message === "No task is running.";
    trouble.latest = idle
      ? { kind: "nothing_to_stop" }
      : { kind: "not_stopped", error: error.message };
  } finally {
    clearTimeout(slow);
  }
}
