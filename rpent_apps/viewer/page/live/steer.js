// The box in which the operator writes to the agent.

import { command } from "./commands.js";
import { h } from "../dom.js";
import { keepText } from "../memory.js";
import { live } from "./socket.js";
import { t } from "../words.js";

export function steer() {
  const input = h("input", { maxLength: 2000, ariaLabel: t("steer"), autocomplete: "off" });
  keepText(input, ["steer", live.run.server]);
  const send = h("button.solid", t("send"));
  const node = h("form.steer", { onsubmit }, input, send);
  let sending = false;

  async function onsubmit(event) {
    event.preventDefault();
    const text = input.value.trim();
    if (!text || sending) return;
    sending = true;
    if ((await command("steer", { text })) && input.value.trim() === text) input.setText("");
    sending = false;
  }

  function update() {
    const heard = Boolean(live.status?.steerable);
    send.disabled = !heard;
    input.placeholder = t(heard ? "steer" : "steer_nobody");
  }
  return { node, update };
}
