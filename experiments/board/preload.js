// Node loads this before Omniboard, which has no options for what it changes.
"use strict";
const fs = require("fs");
const net = require("net");

const LOOPBACK = "127.0.0.1";
// The end of the path of Omniboard's script: omniboard/dist/start.js, with either kind of slash.
const OMNIBOARD_SCRIPT = /omniboard[\\/]dist[\\/]start\.js$/;
// The request for the table's rows, such as /sacred/api/v1/Runs?sort=-_id&select=_id,status
const TABLE_REQUEST = /\/api\/v1\/Runs\?.*select=/;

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

// Every server listens on loopback only, whatever it asks for, and puts our columns first.
function patchServers() {
  const originalListen = net.Server.prototype.listen;
  net.Server.prototype.listen = function (port, ...rest) {
    this.prependListener("request", putColumnsFirst);
    const callbacks = rest.filter((argument) => typeof argument === "function");
    return originalListen.call(this, port, LOOPBACK, ...callbacks);
  };
}

// The table orders its columns as their keys come in the first answer, which puts the result and
// the custom columns far off screen. Leading with their keys brings them into view.
function putColumnsFirst(request, response) {
  if (!TABLE_REQUEST.test(request.url)) return;
  response.json = (body) => {
    const originalJson = Object.getPrototypeOf(response).json;
    const reordered = Array.isArray(body) ? body.map(withColumnsFirst) : body;
    return originalJson.call(response, reordered);
  };
}

function withColumnsFirst(run) {
  const row = {};
  for (const name of settings.columns) {
    row[name] = null; // the page fills in the custom ones
  }
  const { host, ...otherFields } = run;
  Object.assign(row, otherFields);
  // The page puts a `host` third whatever its place, so it goes under another name.
  if (host) row.machine = host.hostname;
  return row;
}
