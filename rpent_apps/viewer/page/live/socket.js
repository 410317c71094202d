// The socket on which the dashboard reports the robot. Each report is answered, as a heartbeat.

import { awaitOtherToken, shareToken, token } from "./api.js";

const SILENCE_MS = 3000;
const RETRY_MS = 1000;
const WRONG_TOKEN = 4401;

/** What the page asks to be sent. `watch` is the robot that is to stop if this page closes. */
export const subscription = { server: null, cameras: false, watch: null };

let report = { servers: [], link: "none" };
let socketState = "connecting";
let heardAt = 0;
let pictures = { images: {} };
let requestImages = {};
let latestRun = null;

export const live = {
  /** connecting, up, lost, closed or denied: the page's own connection. */
  get connection() {
    return socketState === "up" && performance.now() - heardAt > SILENCE_MS ? "lost" : socketState;
  },
  /** none, connecting, up or lost: the dashboard's connection to the robot's server. */
  get link() {
    return report.link;
  },
  /** The robot's status if it is current, and null otherwise. */
  get status() {
    return this.connection === "up" && report.link === "up" ? report.status : null;
  },
  /** The running or the latest run: `id` is null if its folder is on another machine. */
  get run() {
    return latestRun;
  },
  get pictures() {
    const age = (report.picture_age_s ?? Infinity) + (performance.now() - heardAt) / 1000;
    return { ...pictures, age };
  },
  get requestImages() {
    return requestImages;
  },
  /** Whether the robot is known to be a simulation. */
  get simulated() {
    return Boolean(report.simulated);
  },
  get server() {
    return report.server ?? null;
  },
  get servers() {
    return report.servers;
  },
  get problem() {
    return report.problem;
  },
  get keepsWatch() {
    return this.server !== null && subscription.watch === this.server;
  },
};

/** `onChange` is called for each report. `beforeClose` is awaited when the dashboard is ending. */
export function connect(onChange, beforeClose) {
  const socket = new WebSocket(new URL("live", location.href).href.replace(/^http/, "ws"));
  const offered = token();
  const answer = () => {
    socket.send(
      JSON.stringify({ ...subscription, cameras: subscription.cameras && !document.hidden }),
    );
  };
  socket.onopen = () => {
    socket.send(offered);
    answer();
  };
  socket.onmessage = async ({ data }) => {
    if (socketState !== "up") shareToken(offered);
    hear(JSON.parse(data));
    if (report.closing) {
      socketState = "closed";
      await beforeClose().finally(() => socket.close());
    } else {
      answer();
    }
    onChange();
  };
  socket.onclose = ({ code }) => {
    if (code === WRONG_TOKEN) {
      socketState = "denied";
      awaitOtherToken(offered).then(() => connect(onChange, beforeClose));
    } else if (socketState !== "closed") {
      socketState = "lost";
      setTimeout(connect, RETRY_MS, onChange, beforeClose);
    }
    onChange();
  };
}

function hear(news) {
  if (!news.servers.some(({ url }) => url === subscription.server))
    subscription.server = news.server ?? null;
  [report, socketState, heardAt] = [news, "up", performance.now()];
  pictures = news.pictures ?? pictures;
  requestImages = news.request_images ?? requestImages;
  const { server, status, run } = news;
  if (status) latestRun = { id: run, server, folder: status.output_dir };
  else if (news.link === "up" || (server && server !== latestRun?.server)) latestRun = null;
}
