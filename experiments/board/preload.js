// Node loads this before Omniboard, which has no options for what it changes.
"use strict";
const fs = require("fs");
const net = require("net");
const path = require("path");

const LOOPBACK = "127.0.0.1";
// The end of the path of Omniboard's script: omniboard/dist/start.js, with either kind of slash.
const OMNIBOARD_SCRIPT = /omniboard[\\/]dist[\\/]start\.js$/;
// The request for the table's rows, such as /sacred/api/v1/Runs?select=_id,status&sort_by=_id
const TABLE_REQUEST = /\/api\/v1\/Runs\?.*sort_by=/;
const DIGITS = 4; // of a score

const settings = JSON.parse(process.env.EXPERIMENTS_BOARD);

// npx loads this file too. It listens on nothing, but it must not get Omniboard's arguments.
patchServers();
if (isOmniboard(process.argv[1])) {
  process.argv.push("--mu", settings.url, "-u", settings.login);
}

function isOmniboard(script) {
  if (!script || !fs.existsSync(script)) return false;
  return OMNIBOARD_SCRIPT.test(fs.realpathSync(script));
}

// Every server listens on loopback only, whatever it asks for, and its responses are adjusted.
function patchServers() {
  const originalListen = net.Server.prototype.listen;
  net.Server.prototype.listen = function (port, ...rest) {
    this.prependListener("request", adjustResponse);
    const callbacks = rest.filter((argument) => typeof argument === "function");
    return originalListen.call(this, port, LOOPBACK, ...callbacks);
  };
}

function adjustResponse(request, response) {
  response.sendFile = (file, ...rest) => {
    if (path.basename(file) === "index.html") return response.send(withOurScript(file));
    return Object.getPrototypeOf(response).sendFile.call(response, file, ...rest);
  };
  if (!TABLE_REQUEST.test(request.url)) return;
  response.json = (body) => {
    const runs = Array.isArray(body) ? body.map(withShortNumbers) : body;
    return Object.getPrototypeOf(response).json.call(response, runs);
  };
}

function withOurScript(page) {
  const columns = `const LEADING_COLUMNS = ${JSON.stringify(settings.columns)};`;
  const script = fs.readFileSync(path.join(__dirname, "page.js"), "utf8");
  const element = `<script>(() => {${columns}\n${script}})();</script>`;
  return fs.readFileSync(page, "utf8").replace("</body>", () => `${element}</body>`);
}

// Rounds numbers for display only: the database still sorts and filters by all of their digits.
function withShortNumbers(run) {
  const row = shortened(run);
  if ("config" in run) row.config = run.config; // a setting must stay as it was typed
  return row;
}

function shortened(value) {
  if (typeof value === "number") {
    return Number(Math.abs(value) < 1 ? value.toPrecision(DIGITS) : value.toFixed(DIGITS));
  }
  if (Array.isArray(value)) return value.map(shortened);
  if (value?.constructor !== Object) return value;
  const entries = Object.entries(value).map(([key, item]) => [key, shortened(item)]);
  return Object.fromEntries(entries);
}
